"""Turns what scripts, compilers and imports printed into verdicts."""
