"""Patches, file writing and reports."""
