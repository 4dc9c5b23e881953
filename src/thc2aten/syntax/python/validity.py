"""Whether Python itself can parse a file. The grammar is laxer: it reads Python 2, and any indentation."""

import ast
import warnings
from functools import partial

from tree_sitter import Node

from thc2aten.syntax.layout import line_end
from thc2aten.syntax.python.tree import Module

_OLDEST = (3, 8)  # that edited code must run on


def fault(module: Module) -> tuple[int, str] | None:
    """The offset of the first line that Python refuses, and its reason."""
    return module.remember("fault", partial(_fault, module))


def _fault(module: Module) -> tuple[int, str] | None:
    error = _error(module)
    if not error:
        return None
    row = (getattr(error, "lineno", None) or 1) - 1
    start = sum(map(len, module.text.encode("latin-1").splitlines(keepends=True)[:row]))
    return None if _is_newer(module, start) else (start, getattr(error, "msg", str(error)))


def _error(module: Module, version: tuple[int, int] | None = None) -> SyntaxError | ValueError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(module.text.encode("latin-1"), feature_version=version)
    except (SyntaxError, ValueError) as error:
        return error
    return None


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


def is_harmed(before: Module, after: Module) -> bool:
    """Whether an edit brings in what the oldest Python refuses, whichever Python runs us."""
    if added := _new_style_fields(after):
        if added > _new_style_fields(before):
            return True
    for version in (_OLDEST, None):
        if not _error(after, version):
            return False
        if not _error(before, version):
            return True
    return False


def _new_style_fields(module: Module) -> int:
    """How many fields of f-strings need Python 3.12, whose parser has no way to act as an older one here."""
    return sum(1 for field in module.nodes("interpolation") if _is_new_style(module, field))


def _is_new_style(module: Module, field: Node) -> bool:
    quote = module[field.parent.children[-1]] if field.parent else ""
    expression = module.field(field, "expression")
    if quote in module[field] or "\\" in expression or "#" in expression:
        return True
    return len(quote) == 1 and "\n" in expression
