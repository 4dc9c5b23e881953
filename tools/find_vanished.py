"""Writes the tables of names and headers, or of signatures, that old torch and CUDA had and the newest lack.

Each release is `LABEL=FOLDER`: its name and its unpacked `include` folder, oldest first.
A name has vanished if an old release declared it in public and no new header mentions it in code.
A signature has vanished if its function lives on, and no new overload takes every call that it took.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from signatures import changed_signatures

from thc2aten.core.toml_files import RULES_FOLDER
from thc2aten.project.known.legacy import is_th_header, is_th_name
from thc2aten.syntax.cpp.preprocess import blank_comments_and_literals
from thc2aten.syntax.cpp.words import words_of

# Names with no namespace count only if their prefix shows whose they are.
PREFIXED = re.compile(
    r"(?:AT|C10|TORCH|THC?|CUDNN|CUBLAS|CUB|THRUST)_[A-Z]\w+|THC?[A-Z][a-z]\w+|(?:cuda|cudnn|cublas)[A-Z]\w+"
)
CLASS = r"\b(?:class|struct)\s+(?:[A-Z0-9_]+_API\s+)?([A-Z]\w+)\s*(?:final\s*)?[:{]"
# Where names in a namespace are declared: the files, the namespace, and the shape of a declaration.
SCOPED = [
    ("ATen/Functions.h", "at", r"\b(?:inline|TORCH_API)\s[^(;{]*?\b(\w+)\("),
    ("ATen/NativeFunctions.h", "at::native", r"_API\s[^(;{]*?\b(\w+)\("),
    ("ATen/*.h", "at", CLASS),
    ("ATen/cuda/*.*h", "at::cuda", r"(?m)^\w[^(;{=\n]*\s(\w+)\("),
    ("c10/util/C++17.h", "at::guts", r"(?m)^(?:using|struct)\s+(\w+)"),
    ("c10/util/*.h", "at", CLASS),
    ("ATen/core/TensorBody.h", ".", r"(?m)^  \w[^(;{=\n]*\s(\w+)\([^\n]*const;"),
    ("thrust/*.h", "thrust", r"(?m)^\s*(?:class|struct)\s+(\w+)\s*[:{]"),
    ("thrust/*.h", "thrust", r"(?m)^\s*\w[^(;{=\n]*\s(\w+)\((?:const|Input|Forward)"),
    ("cub/iterator/*.cuh", "cub", CLASS),
    ("cub/thread/*.cuh", "cub", CLASS),
    ("cub/util_*.cuh", "cub", r"__forceinline__\s[^(;{]*?\b([A-Z]\w+)\("),
]
PUBLIC_FOLDERS = ("ATen/", "c10/", "torch/", "thrust/", "cub/")


def headers(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc"))


def code_of(path: Path) -> str:
    return blank_comments_and_literals(path.read_text("latin-1"))


def declared_names(folder: Path) -> Iterator[tuple[str, str]]:
    for path in headers(folder):
        name = path.relative_to(folder).as_posix()
        if not re.search(r"^caffe2/|/(?:detail|impl|hip|csrc|native|cpu|agent)/", name):
            words = words_of(code_of(path))
            yield from (
                (word, "")
                for word in words
                if PREFIXED.fullmatch(word) and not word.endswith(("_H", "_", "_INC"))
            )
    for pattern, namespace, shape in SCOPED:
        for path in folder.glob(pattern):
            yield from ((word, namespace) for word in re.findall(shape, code_of(path)))


def write_names(old: list[list[str]], new: list[list[str]], title: str) -> None:
    alive, present = set(), set()
    # An operator's name lingers in tables of strings long after its function has gone.
    operators = {"at": "ATen/ops/*.h", ".": "ATen/core/TensorB*.h"}
    callable_ = {
        namespace: {
            name
            for _, folder in new
            for path in Path(folder).glob(files)
            for name in re.findall(r"(\w+)\(", code_of(path))
        }
        for namespace, files in operators.items()
    }
    for _, folder in new:
        for path in headers(Path(folder)):
            alive |= words_of(code_of(path))
            present.add(path.relative_to(folder).as_posix().removeprefix("cccl/"))
    names: dict[str, tuple[str, str]] = {}
    gone = set()
    for label, folder in old:
        for name, namespace in declared_names(Path(folder)):
            is_operator = namespace in callable_ and name.islower()
            if name not in (callable_[namespace] if is_operator else alive) and not is_th_name(name):
                # An operator is also in at::native; the first namespace seen is the public one.
                names[name] = (names.get(name, (namespace,))[0], label)
        paths = {path.relative_to(folder).as_posix() for path in headers(Path(folder))}
        gone |= {
            path for path in paths - present if path.startswith(PUBLIC_FOLDERS) and not is_th_header(path)
        }
    rows = "".join(f"{name}\t{namespace}\t{label}\n" for name, (namespace, label) in sorted(names.items()))
    (RULES_FOLDER / "data/vanished-names.tsv").write_text(title + rows)
    listed = sorted(
        path for path in gone if not re.search(r"^(?:thrust|cub)/(?:.*/)?(?:detail|agent)/", path)
    )
    (RULES_FOLDER / "data/vanished-headers.txt").write_text(title + "".join(path + "\n" for path in listed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["names", "signatures"])
    parser.add_argument("--old", nargs="+", required=True)
    parser.add_argument("--new", nargs="+", required=True)
    parser.add_argument("-I", dest="toolkit", type=Path, action="append", default=[], help="CUDA's headers")
    arguments = parser.parse_args()
    old, new = ([item.split("=", 1) for item in items] for items in (arguments.old, arguments.new))
    sources = [", ".join(dict.fromkeys(label for label, _ in side)) for side in (old, new)]
    title = f"# Written by tools/find_vanished.py: in {sources[0]}, and not in {sources[1]}.\n"
    if arguments.table == "names":
        write_names(old, new, title)
    else:
        releases = [(label, Path(folder).absolute()) for label, folder in old]
        rows = changed_signatures(releases, [Path(folder).absolute() for _, folder in new], arguments.toolkit)
        (RULES_FOLDER / "data/vanished-signatures.tsv").write_text(title + "".join(rows))


if __name__ == "__main__":
    main()
