"""Device work that ignores torch's current stream."""
