"""Runs the project on its copy: its own build steps, its imports, and the user's command."""
