"""Which Python files import torch.utils.ffi. It is light, since every run asks."""

import re

from tree_sitter import Node

from thc2aten.project import Source
from thc2aten.project.python import imports

FFI = "torch.utils.ffi"
_WORD = re.compile(r"ffi(?<!\wffi)\b")  # many ordinary words hold "ffi"


def imports_ffi(source: Source) -> bool:
    return source.may_match(_WORD) and any(map(is_of_ffi, imports.paths(source)))


def ffi_imports(source: Source) -> list[Node]:
    """The statements that import it. A script may keep them for an old torch, behind a guard."""
    if not imports_ffi(source):
        return []
    return list(dict.fromkeys(node for node, each in imports.with_statements(source) if is_of_ffi(each.path)))


def is_of_ffi(path: str) -> bool:
    return f"{path}.".startswith(f"{FFI}.")
