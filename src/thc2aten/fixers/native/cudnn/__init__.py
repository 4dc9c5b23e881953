"""What cuDNN no longer takes."""
