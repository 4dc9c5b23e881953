"""Writes what each vanished header of torch gave beyond ATen/ATen.h, so that an unused include of it can go.

Each release is `LABEL=FOLDER`: its name and its unpacked `include` folder. A header gets no row if it brings
another library's, or so many names that nearly any file would seem to use one.
"""

import argparse
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from thc2aten.core.toml_files import RULES_FOLDER
from thc2aten.project.known import legacy
from thc2aten.syntax.cpp import Code, scopes

MOST_NAMES = 80
BASE = "ATen/ATen.h"
STANDARD = re.compile(r"\w+|(?:std\w+|assert|math|string|limits|float|inttypes|errno|time)\.h")


@cache
def code_of(path: Path) -> Code:
    return Code(path.read_text("latin-1"))


@cache
def brought(folder: Path, header: str, given: frozenset[str], surely: bool = False) -> frozenset[str]:
    """A header and all that it includes, short of those that are `given`."""
    found = [header]
    for each in found:
        if (folder / each).is_file():
            includes = (one for one in code_of(folder / each).includes if not (surely and one.conditions))
            found += {one.header for one in includes}.difference(found, given)
    return frozenset(found)


def declared_in(code: Code) -> Iterator[str]:
    """Macros, and the names in namespaces. What the grammar could not read counts too."""
    yield from code.macros_named
    for name, declarations in scopes.outside_functions(code).items():
        if name.isidentifier() and name != "TORCH_API" and not all(each.owner for each in declarations):
            yield name


def names_of(header: str, folders: list[Path], given: frozenset[str]) -> set[str] | None:
    names: set[str] = set()
    having = [folder for folder in folders if (folder / header).is_file()]
    for folder in having:
        came_anyway = brought(folder, BASE, given) - legacy.header_table().vanished
        for each in brought(folder, header, given | came_anyway):
            if (folder / each).is_file():
                names.update(declared_in(code_of(folder / each)))
            elif not STANDARD.fullmatch(each):
                return None
    return names if having and len(names) <= MOST_NAMES else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--old", nargs="+", required=True)
    parser.add_argument("--new", required=True)
    arguments = parser.parse_args()
    old = dict(item.split("=", 1) for item in arguments.old)
    label, new = arguments.new.split("=", 1)
    given = brought(Path(new), BASE, frozenset(), surely=True)
    rows = [f"# Written by tools/find_header_names.py: in {', '.join(old)}, beyond {BASE} of {label}.\n"]
    table = legacy.header_table()
    for header in sorted(table.vanished - table.moved.keys()):
        if (names := names_of(header, list(map(Path, old.values())), given)) is not None:
            rows.append(f"{header}\t{' '.join(sorted(names))}\n")
    (RULES_FOLDER / "data/vanished-header-names.tsv").write_text("".join(rows))


if __name__ == "__main__":
    main()
