"""What the newest releases answer when code asks for their version, or whether they have a name."""

from functools import cache
from typing import NamedTuple

from thc2aten.core.toml_files import RULES_FOLDER


class _Names(NamedTuple):
    since: dict[str, str]  # by `owner.name`, or `function.keyword=`
    owners: frozenset[str]  # those whose public names are all listed


@cache
def versions() -> dict[str, str]:
    """By top-level module. Python's is under `sys`."""
    return {
        "torch": "2.14.1",
        "torchvision": "0.29.1",
        "numpy": "2.5.0",
        "setuptools": "84.2.1",
        "sys": "3.15.0",
    }


@cache
def _names() -> _Names:
    since, owners = {}, set()
    for line in (RULES_FOLDER / "data/torch-names.tsv").read_text().splitlines()[1:]:
        owner, release, names = line.split("\t")
        since.update({f"{owner}.{name}": release for name in names.split()})
        if not names.endswith("="):
            owners.add(owner)
    return _Names(since, frozenset(owners))


def introduced() -> dict[str, str]:
    """The first release that may have each `owner.name` or take each `function.keyword=`."""
    return _names().since


def has(dotted: str) -> bool | None:
    """Whether the attribute exists, be it only to raise. None if no table tells."""
    owner, _, name = dotted.rpartition(".")
    if owner not in _names().owners or name.startswith("_"):
        return None
    return dotted in _names().since
