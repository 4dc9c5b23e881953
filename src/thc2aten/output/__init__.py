"""Patches, file writing and reports."""

JOURNAL = ".thc2aten-journal"  # what a run that is killed as it writes leaves in the project
