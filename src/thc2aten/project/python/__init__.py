"""What Python code means across files: imports, and the operator's path."""
