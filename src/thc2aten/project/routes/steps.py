"""What a route is made of."""

import re
import shlex
from pathlib import Path
from typing import Literal, NamedTuple

from thc2aten.project.builds.jobs import Job, python_script

Variables = tuple[tuple[str, str], ...]
Kind = Literal[
    "submodules",  # fetches them
    "cmake",
    "make",
    "shell",
    "tool",  # writes sources, as swig does
    "script",  # a Python script that takes no command
    "in place",  # `build_ext --inplace`
    "develop",  # builds in place, and puts the project's folder on the path
    "install",  # puts a copy into site-packages
]

# `setup.py develop` and `pip install -e` call one another, and only the environment reaches the inner one.
# It keeps torch in sight (pip reads this 0 as "no isolation") and the project's folder on `sys.path`.
# Tools from before either change ignore it, while they would refuse the flags.
AS_DEVELOP_WAS: Variables = (("PIP_NO_BUILD_ISOLATION", "0"), ("PIP_CONFIG_SETTINGS", "editable_mode=compat"))
WHEELS = re.compile(r"[\w./*-]+\*\.whl")  # a word that the shell is to expand
PIP_INSTALL = ("python", "-m", "pip", "install")


class Printed(NamedTuple):
    """A word that ends in what some Python prints."""

    start: str
    code: str


Words = tuple[str | Printed, ...]


class Step(NamedTuple):
    kind: Kind
    file: Path  # the Makefile, CMakeLists.txt, shell script or Python script that it runs
    folder: Path  # to run it in
    commands: tuple[Words, ...]  # `python` is the one that has torch
    variables: Variables = ()  # for each of the commands
    scripts: tuple[Path, ...] = ()  # the torch build scripts that it runs
    job: Job | None = None  # of the kinds cmake, make and shell

    @property
    def files(self) -> list[Path]:
        """The build files and the Python scripts that it runs."""
        return files_of(self.job) if self.job else [self.file]

    @property
    def command(self) -> str:
        """The whole step, for `sh -c`."""
        start = [assignments(self.variables)] if self.variables else []
        return " && ".join(" ".join([*start, *map(_for_sh, words)]) for words in self.commands)


class Route(NamedTuple):
    steps: list[Step]
    home: Path  # where the README stands, and a user with it

    @property
    def scripts(self) -> list[Path]:
        return list(dict.fromkeys(script for step in self.steps for script in step.scripts))


def files_of(job: Job) -> list[Path]:
    return [*job.files, *filter(None, map(python_script, job.commands))]


def assignments(variables: Variables) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in variables)


def _for_sh(word: str | Printed) -> str:
    if isinstance(word, Printed):
        return f'{word.start}"$(python -c {shlex.quote(word.code)})"'
    return word if WHEELS.fullmatch(word) else shlex.quote(word)
