"""Writes the table of what torch's functions and the members of Tensor return.

Each FOLDER is the unpacked `include` folder of a release. A name is listed only if all its overloads,
in every release, give the same kind of result.
"""

import argparse
import re
from pathlib import Path

from clang.cindex import Type
from signatures import public_functions

from thc2aten.core.toml_files import RULES_FOLDER

# By the spelling of a result, with no reference or const. The first that fits counts.
KINDS = {
    "tensor": r"at::Tensor(?:Base)?|torch::autograd::Variable|std::tuple<at::Tensor(?:, at::Tensor)*>",
    "list": r"std::vector<at::Tensor>",
    "integer": r"long",
    "unknown": r".*(?:\bTensor\b|TensorBase|type-parameter|\bauto\b|decltype|typename).*",
    "other": r".*",
}
RARELY_A_VALUE = re.compile(r"(?:\.|at::)_.*|.*_(?:out|outf|symint)")


def kind_of(result: Type) -> str:
    spelling = re.sub(r"\bconst | ?&+", "", result.get_canonical().spelling)
    return next(kind for kind, spellings in KINDS.items() if re.fullmatch(spellings, spelling))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="+", metavar="LABEL=FOLDER")
    parser.add_argument("-I", dest="toolkit", type=Path, action="append", default=[], help="CUDA's headers")
    arguments = parser.parse_args()
    releases = dict(release.split("=", 1) for release in arguments.releases)
    kinds: dict[str, set[str]] = {}
    for folder in releases.values():
        for name, function in public_functions(Path(folder).absolute(), arguments.toolkit):
            if re.fullmatch(r"(?:\.|at::)\w+", name) and not RARELY_A_VALUE.fullmatch(name):
                kinds.setdefault(name, set()).add(kind_of(function.result_type))
    lines = [f"# Written by tools/find_results.py, from {', '.join(releases)}.\n"]
    for name, found in sorted(kinds.items()):
        if len(found) == 1 and found != {"unknown"}:
            lines.append(f"{name}\t{min(found)}\n")
    (RULES_FOLDER / "data/results.tsv").write_text("".join(lines))


if __name__ == "__main__":
    main()
