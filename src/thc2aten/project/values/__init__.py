"""What a Python value is proven to be, what it looks like, and where it comes from."""
