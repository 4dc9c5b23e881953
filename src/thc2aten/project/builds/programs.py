"""The programs that a build file may run, and the gate that follows from them. It loads no grammar."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from thc2aten.core.model import Skip
from thc2aten.project.files.text import SHELL_SUFFIXES, Text, language_of
from thc2aten.project.project import Project, Source

# A program is known by its name in lower case, or by that of the variable which holds it.
_NVCC, _PLUS_PLUS = "nvcc", r"\+\+"
_COMPILER_NAMES = (r"g?cc[\d.-]*", "g?cxx", "gpp", "clang", r"\w*compiler?", "ld")
COMPILER = re.compile("|".join([rf".*{_NVCC}.*", rf".*{_PLUS_PLUS}[\d.-]*", *_COMPILER_NAMES]))
ARCHIVER = "ar"
MAKES = ("make", "gmake")
CMAKES = ("cmake", "cmake3")
SHELLS = ("sh", "bash")
PIP = re.compile(r"pip[\d.]*")
SETUP_SCRIPT = "setup.py"

_NAMES = "|".join([*_COMPILER_NAMES, ARCHIVER, *MAKES, *CMAKES, r"pip\w*", re.escape(SETUP_SCRIPT), "source"])
# What lets a shell script matter to a build, short of the name of a Python script.
TAKES_PART = re.compile(
    "|".join(
        [
            _NVCC,
            _PLUS_PLUS,
            rf"(?<![\w.-])(?:{_NAMES})(?![\w/])",
            rf"""(?<![\w.-])(?:{"|".join(SHELLS)})["')}}]*[ \t]+(?:-\S+[ \t]+)*[^-\s]""",  # but no `#!` line
            r"\.sh\b",
            r"(?:^|[;&|({]|\b(?:then|else|do))[ \t]*\.[ \t]",  # the short form of `source`
            r"""(?:\$\w+|[})"'`])[\w-]*\.py\b""",  # a computed name
            "TORCH_CUDA_ARCH_LIST",  # other builds are judged by how the project reads it
        ]
    ),
    re.IGNORECASE | re.MULTILINE,
)
BUILD_NAME = re.compile(r"(?i)make|build|compile|install|setup|init")  # of a script or a goal
_SHEBANG = re.compile(r"\A#!.*\b(?:ba)?sh\b")
_PYTHON_FILE = re.compile(r"(?<![\w.+-])[\w.+-]+\.py\b")


def may_build(project: Project, paths: Iterable[Path]) -> bool:
    """Whether any of some files may be read by a job. Most shell scripts only start a training."""
    texts = (project.text(path) for path in paths if language_of(path) == "build")
    files = [text for text in texts if text and text.language == "build"]
    if any(may_start_a_job(project, file) for file in files):
        return True
    if not files:
        return False
    # A script that only sets variables matters if another sources it.
    others = filter(None, map(project.text, project.files("build")))
    stems = [file.path.stem for file in files]
    return any(other.may_contain(*stems) for other in others if _may_run_a_tool(other))


def may_start_a_job(project: Project, file: Text) -> bool:
    if _may_run_a_tool(file):
        return True
    if not file.may_contain(".py"):
        return False
    from thc2aten.project.builds import builders  # most hook calls need not load it

    scripts = python_files_named(project, file.text)
    return any(script.may_contain(builders.SHARED_PART, "ext_modules") for script in scripts)


def scripts_without_ending(project: Project, folder: Path) -> Iterator[Skip]:
    """The shell scripts that may build something, though only their first line says what they are."""
    for other in project.finder.listing(folder).others:
        name = os.path.basename(other)
        if "." not in name and BUILD_NAME.search(name) and (text := project.text(Path(other))):
            if text.may_match(_SHEBANG) and text.may_match(TAKES_PART):
                yield Skip(Path(other), "is a shell script whose name does not end in .sh")


def python_files_named(project: Project, text: str) -> Iterator[Source]:
    """The project's Python files, in any folder, whose names stand in a text."""

    def index() -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in project.files("python"):
            found.setdefault(path.name, []).append(path)
        for link, target in project.links.items():
            found.setdefault(link.name, []).append(target)
        return found

    for name in dict.fromkeys(_PYTHON_FILE.findall(text)):
        yield from project.sources(project.remember("python files by name", index).get(name, ()))


def _may_run_a_tool(file: Text) -> bool:
    return file.path.suffix not in SHELL_SUFFIXES or file.may_match(TAKES_PART)
