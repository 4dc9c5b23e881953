"""Facts about torch and CUDA that are not rules: what vanished, and which header declares what."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.toml_files import RULES_FOLDER, read_toml

_DATA = RULES_FOLDER / "data"
_HELPERS = Path(__file__).parents[2] / "headers"
TORCH_NAMESPACES = frozenset({"at", "torch", "c10"})
HELPER_PREFIX = "thc2aten_"

_TYPE = "(?:Byte|Char|Short|Int|Long|Half|Float|Double|Bool)"
_TH_NAME = re.compile(
    rf"TH(?:C|Cuda|CS|S|NN_)?{_TYPE}?(?:Tensor|Storage|Blas|Lapack|Vector)(?:_\w*)?"
    r"|TH(?:C?State|C?Random|C?Generator|Cuda|CStream|NN|CUNN)(?:_\w*)?|THCuda[A-Z]\w*|THC[A-Z][a-z]\w*"
    r"|TH_(?:TENSOR_(?:DIM_)?APPLY\w*|CONCAT_\w+|API|EXTERNC|INDEX_BASE)|THC_API"
)
# How the names of TH's and THC's headers go on. Other libraries have headers such as THStack.h.
_TH_STEMS = """Allocator Apply Asm Atomic Blas Caching Device DiskFile File Genera Half Integer Lapack LogAdd
Math MemoryFile Numerics Random Reduce Scan Size Sleep Sort Storage Stream Tensor Thrust Vector"""
_TH_HEADER = re.compile(
    r"(?:.*/)?TH(?:C|CUNN|NN)?/.*\.(?:h|hpp|cuh|c|cpp|cu)"
    rf"|TH(?:C|CUNN|NN)?(?:(?:{'|'.join(_TH_STEMS.split())})[\w-]*)?\.(?:h|hpp|cuh)"
    r"|(?i:(THC?|THCUNN|THNN)/\1\w*\.(?:h|hpp|cuh))"  # Windows and macOS take any case
)


class HeaderTable(NamedTuple):
    needs: dict[str, dict[str, str]]  # by name, then by its namespace: the declaring header
    spellings: dict[str, list[str]]  # what to include for a declaring header, in C++ and in C
    moved: dict[str, str]
    moved_lately: list[str]  # the oldest torch that we aim at has only the old place
    namespaced: dict[str, list[str]]  # the names that went into a namespace when their header moved
    brings: dict[str, list[str]]  # the headers of `needs` that a known header makes unnecessary
    vanished: frozenset[str]


@cache
def header_table() -> HeaderTable:
    written = read_toml(_DATA / "headers.toml")
    needs: dict[str, dict[str, str]] = {}
    for header, names in written["declares"].items():
        for name in names.split():
            qualifier, _, word = name.rpartition("::")
            needs.setdefault(word, {})[qualifier] = header
    spellings = {header: names.split() for header, names in written["include"].items()}
    brings = json.loads((_DATA / "brings.json").read_bytes())
    return HeaderTable(
        needs=needs,
        spellings=spellings,
        moved=written["moved"],
        moved_lately=written["moved_lately"],
        namespaced={header: names.split() for header, names in written["namespaced"].items()},
        brings=brings,
        vanished=frozenset(table_lines("vanished-headers.txt")),
    )


@cache
def vanished_names() -> dict[str, tuple[str, str]]:
    """For each unqualified name: its namespace, if any, and the last compared release that had it."""
    rows = (line.split("\t") for line in table_lines("vanished-names.tsv"))
    return {name: (namespace, release) for name, namespace, release in rows}


@cache
def vanished_header_names() -> dict[str, list[str]]:
    """All that a vanished header gave beyond ATen/ATen.h, for the headers of which that is known."""
    rows = (line.partition("\t") for line in table_lines("vanished-header-names.tsv"))
    return {header: names.split() for header, _, names in rows}


def table_lines(name: str) -> list[str]:
    return [line for line in (_DATA / name).read_text().splitlines() if not line.startswith("#")]


@cache
def helper_names() -> list[str]:
    return os.listdir(_HELPERS)


def helper_text(name: str, newline: str) -> str:
    """One of the headers that we write into a project."""
    return (_HELPERS / name).read_text("latin-1").replace("\n", newline)


def is_th_name(word: str) -> bool:
    return _TH_NAME.fullmatch(word) is not None


def is_th_header(header: str) -> bool:
    return _TH_HEADER.fullmatch(header) is not None


def is_legacy_header(header: str) -> bool:
    return is_th_header(header) or header in header_table().moved or header in header_table().vanished


def is_thrust_header(header: str) -> bool:
    return header.startswith(("thrust/", "cub/"))


def is_torch_header(header: str) -> bool:
    return header.startswith(("torch/", "ATen/", "c10/")) or is_th_header(header)
