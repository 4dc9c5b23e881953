"""The Python names that are gone, and what takes their place."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from thc2aten.core.toml_files import RULES_FOLDER, read_toml
from thc2aten.fixers.python.removed.suspects import Suspects

_PYTHON_2 = "Python 2.7"


class Removed(NamedTuple):
    name: str
    last_in: str = ""
    successor: str = ""  # `module` or `module:member`
    value: str = ""
    advice: str = ""
    notice: str = ""
    keywords: Sequence[str] | None = None  # if given, the successor holds only for calls with no others

    @property
    def is_replaceable(self) -> bool:
        return bool(self.successor or self.value)

    @property
    def is_python_2(self) -> bool:
        return self.last_in == _PYTHON_2


@cache
def table() -> dict[str, Removed]:
    lines = (RULES_FOLDER / "data/removed-python.tsv").read_text().splitlines()[1:]
    rows = {cells[0]: Removed(*cells) for cells in (line.split("\t") for line in lines)}
    written = read_toml(RULES_FOLDER / "data/python-successors.toml")
    rows |= {name: Removed(name) for name in written.pop("gone")}
    rows |= {name: Removed(name, _PYTHON_2) for name in written.pop("gone_with_python_2")}
    rows |= {name: rows[name]._replace(successor="") for name in written.pop("without_successor")}
    fields = {
        "renames": "successor",
        "values": "value",
        "advice": "advice",
        "notices": "notice",
        "keywords": "keywords",
    }
    for section, field in fields.items():
        for name, text in written[section].items():
            owner = rows.get(name.rpartition(".")[0])  # a member went with its module
            row = rows.get(name, Removed(name, owner.last_in if owner else ""))
            rows[name] = row._replace(**{field: text})
    return rows


@cache
def by_last_word() -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for name in table():
        index.setdefault(name.rpartition(".")[2], []).append(name)
    return index


@cache
def suspects() -> Suspects:
    return Suspects(table())


@lru_cache(maxsize=1 << 14)
def lookup(dotted: str) -> Removed | None:
    """The row for a name or for what it lies under: the longest that can be replaced, else the longest."""
    parts = dotted.split(".")
    prefixes = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
    rows = [table()[prefix] for prefix in prefixes if prefix in table()]
    return next((row for row in rows if row.is_replaceable), rows[0] if rows else None)
