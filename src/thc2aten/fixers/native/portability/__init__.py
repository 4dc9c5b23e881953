"""Code that a newer standard, another platform or NumPy 2 refuses."""
