"""The library functions that no longer take every call that they once did."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from thc2aten.project.known.legacy import table_lines

DEBUG_SWITCH = "debug_synchronous"  # cub's last parameter, which never changed a result

# The literals that each kind of parameter takes. An argument that is no literal has the kind "".
_TAKES = {
    "number": ("", "zero", "number"),
    "text": ("", "zero", "text"),
    "pointer": ("", "zero"),
    "object": ("",),
    "any": ("", "zero", "number", "text", "bool"),
}


class Parameter(NamedTuple):
    name: str
    kind: str
    optional: bool

    @classmethod
    def parse(cls, text: str) -> "Parameter":
        name, _, kind = text.removesuffix("?").partition(":")
        return cls(name, kind or "any", text.endswith("?"))

    def __str__(self) -> str:
        written = f"{self.name}:{self.kind}".removesuffix(":any")
        return f"{written}?" if self.optional else written

    @property
    def literals(self) -> Sequence[str]:
        return _TAKES[self.kind]


Overload = tuple[Parameter, ...]


def takes(overload: Overload, arguments: Sequence[str]) -> bool:
    """Whether an overload takes a call. `arguments` has the kind of each literal."""
    if len(arguments) > len(overload) or not all(left.optional for left in overload[len(arguments) :]):
        return False
    return all(kind in parameter.literals for parameter, kind in zip(overload, arguments, strict=False))


@cache
def changed_functions() -> dict[str, list[str]]:
    """The table's rows by qualified name, or `.name` for a member of Tensor."""
    rows: dict[str, list[str]] = {}
    for line in table_lines("vanished-signatures.tsv"):
        name, _, row = line.partition("\t")
        rows.setdefault(name, []).append(row)
    return rows


def overloads_of(name: str) -> dict[Overload, str]:
    """The overloads of a function, each with the last compared release that had it, or "" if present."""
    rows = (row.split("\t") for row in changed_functions()[name])
    # The present ones go last: an old overload may read the same once its unnamed parameters are left out.
    ordered = sorted(rows, key=lambda row: not row[0])
    return {tuple(map(Parameter.parse, listed.split())): release for release, listed in ordered}
