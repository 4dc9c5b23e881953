"""The Python names and calls that are gone, and what takes their place."""

from thc2aten.fixers.python.removed.context import is_expected, supplier_of
from thc2aten.fixers.python.removed.name_rows import by_last_word, lookup, table

__all__ = ["by_last_word", "is_expected", "lookup", "supplier_of", "table"]
