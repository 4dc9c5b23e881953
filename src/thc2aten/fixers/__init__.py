"""The rewrites that a pattern cannot express. Each lies in its family's folder, in a module of its name."""
