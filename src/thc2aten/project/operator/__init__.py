"""The operator's path: the Python modules that an extension needs, and how they import each other."""
