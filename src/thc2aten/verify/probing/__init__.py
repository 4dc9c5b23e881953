"""Replays the calls that the user's command made."""
