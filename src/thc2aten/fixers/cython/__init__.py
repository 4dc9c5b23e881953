"""Cython modules that are built along with an extension."""
