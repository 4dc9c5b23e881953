"""Whether Python itself can parse a file. The grammar is laxer: it reads Python 2, and any indentation."""

import ast
import re
import symtable
import warnings
from functools import lru_cache, partial
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.layout import line_end
from thc2aten.syntax.python.tree import Module, parent_of, quotes_of

Release = tuple[int, int]

_F_STRING = re.compile(r"""[fFtT][rR]?["']""")


class _Refusal(NamedTuple):
    row: int
    reason: str


def fault(module: Module) -> tuple[int, str] | None:
    """The offset of the first line that Python refuses, and its reason."""
    return module.remember("fault", partial(_fault, module))


def _fault(module: Module) -> tuple[int, str] | None:
    refusal = None if is_accepted(module.text) else _refusal(module)
    if not refusal:
        return None
    start = sum(map(len, module.text.encode("latin-1").splitlines(keepends=True)[: refusal.row]))
    return None if _is_newer(module, start) else (start, refusal.reason)


@lru_cache(maxsize=4)
def is_accepted(text: str) -> bool:
    """Whether a file surely parses. It is twice as quick as `ast.parse`, and refuses a little more."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symtable.symtable(text.encode("latin-1"), "", "exec")  # type: ignore[arg-type]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _refusal(module: Module, release: Release | None = None) -> _Refusal | None:
    def parse() -> _Refusal | None:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                ast.parse(module.text.encode("latin-1"), feature_version=release)
        except SyntaxError as error:
            return _Refusal((error.lineno or 1) - 1, error.msg)
        except ValueError as error:
            return _Refusal(0, str(error))
        except (RecursionError, MemoryError):  # the parser's own stack overflows as the latter
            raise TooLarge("has an expression nested too deeply for Python's parser", module.text) from None
        return None

    return module.remember(("refusal", release), parse)


def _is_newer(module: Module, start: int) -> bool:
    """Whether a line holds syntax that may be too new for the Python that runs us."""
    end = line_end(module.text, start).start
    nodes = module.nodes("type_alias_statement", "type_parameter", "interpolation")
    return not module.root.has_error and any(
        node.start_byte < end and start < node.end_byte for node in nodes
    )


def needs_python_3(module: Module) -> bool:
    """Whether a file has syntax that Python 2 refused: an f-string, an annotation or the like."""
    return any(module.nodes("interpolation", "type", "nonlocal_statement", "keyword_separator"))


def is_harmed(before: Module, after: Module, oldest: Release) -> bool:
    """Whether an edit brings in what the oldest Python refuses, whichever Python runs us."""
    if added := _new_style_fields(after):
        if added > _new_style_fields(before):
            return True
    for release in (oldest, None):
        if not _refusal(after, release):
            return False
        if not _refusal(before, release):
            return True
    return False


def _new_style_fields(module: Module) -> int:
    """How many fields of f-strings need Python 3.12, whose parser has no way to act as an older one here."""
    if not _F_STRING.search(module.text):
        return 0
    return sum(1 for field in module.nodes("interpolation") if _is_new_style(module, field))


def _is_new_style(module: Module, field: Node) -> bool:
    _, closing = quotes_of(parent_of(field) or field)
    quote = module[closing]
    expression = module.field(field, "expression")
    if quote in module[field] or "\\" in expression or "#" in expression:
        return True
    return len(quote) == 1 and "\n" in expression
