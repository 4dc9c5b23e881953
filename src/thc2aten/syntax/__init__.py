"""Text, brackets, declarations and patterns. Knows nothing of PyTorch."""
