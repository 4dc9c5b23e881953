"""What Python 2 spelled or meant otherwise, and the conversion of a file as a whole."""
