"""Writes the table of the Python names that the newest torch has, each with the release that brought it.

Each argument is an interpreter with torch, oldest first. A name or keyword is dated to the release after
the last one ahead of its first sighting, so a gap among the interpreters errs toward too early.
"""

import argparse
import json
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from thc2aten.core.toml_files import RULES_FOLDER

PROBE = Path(__file__).with_name("torch_names_probe.py")
LAST_MINORS = {"1.13": "2.0"}


class Torch(NamedTuple):
    release: str
    names: dict[str, Any]
    words: set[str]  # of all its names, signatures and documentation

    @property
    def successor(self) -> str:
        major, minor = self.release.split(".")
        return LAST_MINORS.get(self.release, f"{major}.{int(minor) + 1}")

    def may_take(self, function: str, keyword: str) -> bool:
        """A built-in function takes more than its own documentation tells, so any mention counts."""
        known = self.names.get(function)
        if not known:
            return False
        return keyword in (known["parameters"] if known["exact"] else self.words)


def probe(python: str, asked: Iterable[str] = ()) -> Torch:
    command = [python, "-B", "-I", str(PROBE)]
    done = subprocess.run(
        command, input=json.dumps(list(asked)), text=True, stdout=subprocess.PIPE, check=True
    )
    answer = json.loads(done.stdout.splitlines()[-1])  # an import may print ahead of it
    words = {word for each in answer["names"].values() for word in (*each["words"], *each["parameters"])}
    words.update(dotted.rpartition(".")[2] for dotted in answer["names"])
    return Torch(".".join(answer["version"].split(".")[:2]), answer["names"], words)


def since(old: list[Torch], sightings: list[bool]) -> str:
    first = sightings.index(True) if any(sightings) else len(old)
    return old[first - 1].successor if first else "0.0"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    *older, newest_python = parser.parse_args().pythons
    # What a module makes on demand is in no listing, so each release is asked for the others' names too.
    listed = probe(newest_python).names
    old = [probe(python, listed) for python in older]
    newest = probe(newest_python, {name for torch in old for name in torch.names})
    rows: dict[tuple[str, str], list[str]] = defaultdict(list)
    for dotted, known in sorted(newest.names.items()):
        owner, _, name = dotted.rpartition(".")
        release = since(old, [dotted in torch.names for torch in old])
        rows[owner, release].append(name)
        for keyword in known["parameters"]:
            later = since(old, [torch.may_take(dotted, keyword) for torch in old])
            if later != release:
                rows[dotted, later].append(f"{keyword}=")
    releases = " ".join(torch.release for torch in (*old, newest))
    lines = [
        f"# Written by tools/date_torch_names.py from torch {releases}: owner, since, names or keywords."
    ]
    lines += (f"{owner}\t{release}\t{' '.join(names)}" for (owner, release), names in sorted(rows.items()))
    (RULES_FOLDER / "data/torch-names.tsv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
