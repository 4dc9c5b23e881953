"""The GPU architectures that a build names."""
