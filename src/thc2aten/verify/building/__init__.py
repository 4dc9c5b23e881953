"""Asks the scripts what they build, and compiles and links that."""
