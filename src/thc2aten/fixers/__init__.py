"""The rewrites that a pattern cannot express. A fixer yields sites; it never writes."""
