"""What the project holds: its files, their includes, and the types in them."""
