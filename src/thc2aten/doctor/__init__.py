"""Explains why a built extension will not load, or why this machine cannot build one.

Nothing is imported here, because `migrate` uses `leftovers` and must start fast.
"""
