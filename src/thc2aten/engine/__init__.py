"""Runs the rules to a fixed point, merges their edits and guards the result."""
