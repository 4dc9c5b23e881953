"""The rules for what stops pip or setuptools from running a setup script."""
