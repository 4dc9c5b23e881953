"""Installs what was built, imports it, and runs the user's command."""
