"""Until toolchain/rule_links.py asks `removed.call_rows`."""

from thc2aten.fixers.python.removed.call_rows import has_rows

__all__ = ["has_rows"]
