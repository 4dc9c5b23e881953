"""What Python code means across files: the index of imports, and the resolver of names."""
