"""The torch that the code was written for."""
