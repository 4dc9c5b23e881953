"""The build commands that a project's READMEs give, in their order. Prose is read leniently."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from thc2aten.project import instructions
from thc2aten.project.builds import inventory, programs
from thc2aten.project.files.text import MAKEFILES, SHELL_SUFFIXES
from thc2aten.project.project import Project
from thc2aten.project.routes.steps import Variables

_SEPARATOR = re.compile(r"`|&&|[;|]|(?<!\S)#|</?(?:code|pre)>")
_BLANKED = re.compile(r"\\\r?\n|\0")  # what continues a line, and what no path may hold
_BULLET = re.compile(r"^(?:[\s$>%*+(-]|\d+\.\s)+")
_PLACEHOLDER = re.compile(r"<[^<>]*>")
_SETTING = re.compile(r"(?:-D)?([A-Z_][A-Z\d_]*)(?::BOOL)?=(\w+)")
_ON = ("1", "true", "on", "yes", "auto", "force")
_OFF = re.compile(r"(?i)(?:^|_)(?:no|without|skip|disable|cpu)(?:$|_)")
_OPTIONAL_HEADING = re.compile(r"(?i)\b(?:optional|viewer|tensorrt)\b")
# What is said ahead of a step that not every user takes, or that is for one release of torch.
_OPTIONAL_NOTE = re.compile(r"(?i)\boptional|\bif you (?:want|need|wish)|^\W*(?:for|if)\b.*torch\W*v?\d")
_SCRIPT_ENDINGS = (".py", *SHELL_SUFFIXES)
_MAY_GIVE_A_COMMAND = re.compile(r"\b(?:cd|clone|c?make|export|install|py|sh|bash)\b")
CMAKE_LISTS = "CMakeLists.txt"


class Mention(NamedTuple):
    name: str  # of the file that it runs. For pip it is setup.py
    file: Path | None  # None if there is no telling which one is meant
    arguments: tuple[str, ...]
    variables: Variables
    home: Path  # the folder that its guide is about
    is_optional: bool = False  # going by the heading above it, or the last line of prose or comment
    folder: Path | None = None  # from which it runs a script by its path


def mentions(project: Project) -> list[Mention]:
    """From the top guides, and then from those on the way to each build script."""

    def read() -> list[Mention]:
        root = project.root
        below = {folder for script in inventory.scripts(project) for folder in script.path.parents}
        inner = sorted(folder for folder in below if root in folder.parents)
        manuals = (
            each for name in ("doc*", "readme*") for each in instructions.subfolders(project, root, name)
        )
        folders = [root, *manuals, *inner]
        return [
            mention
            for folder in dict.fromkeys(folders)
            for guide in sorted(instructions.in_folders(project, [folder], instructions.GUIDES), key=_rank)
            for mention in _Reader(project, guide, folder if folder in inner else root).read()
        ]

    return project.remember("commands of the guides", read)


def turned_on(given: Iterable[Mention]) -> dict[str, str]:
    """The variables by which some commands ask for more, and not for less."""
    settings = (setting for each in given for setting in each.variables)
    return {name: value for name, value in settings if value.lower() in _ON and not is_negative(name)}


def is_negative(switch: str) -> bool:
    return _OFF.search(switch.replace("-", "_")) is not None


def _rank(guide: Path) -> tuple[bool, int]:
    """The README comes first, and ahead of its translations."""
    return not guide.name.lower().startswith("readme"), len(guide.name)


class _Reader:
    def __init__(self, project: Project, guide: Path, home: Path) -> None:
        self.project, self.guide, self.home = project, guide, home
        self.folder: Path | None = home  # None in the clone of another project
        self.clones: set[str] = set()
        text = project.text(guide)
        prose = text.text.encode("latin-1").decode("utf-8", "replace") if text else ""
        self.lines = _BLANKED.sub(" ", prose).splitlines()

    def read(self) -> Iterator[Mention]:
        commands = [list(self._commands(line)) for line in self.lines]
        self.clones = {name for line in commands for words in line if (name := _cloned(words))}
        is_fenced, heading, note = False, "", ""
        exported: Variables = ()
        for line, found in zip(self.lines, commands, strict=True):
            if line.count("```") % 2 == 1:
                is_fenced = not is_fenced
            elif line.startswith("#") and not is_fenced:  # a new section starts afresh
                self.folder, heading, note, exported = self.home, line, line, ()
            elif line.lstrip().startswith("#") or (line[:4].strip() and line[0] != "\t" and not is_fenced):
                note = line
            for words in found:
                if words[0] in ("cd", "pushd"):
                    self.folder = self._entered("".join(words[1:2]))
                elif words[0] == "export":
                    exported += _settings(words)
                elif self.folder and (mention := self._mention(words, self.folder)):
                    is_optional = bool(_OPTIONAL_HEADING.search(heading) or _OPTIONAL_NOTE.search(note))
                    yield mention._replace(variables=exported + mention.variables, is_optional=is_optional)

    def _commands(self, line: str) -> Iterator[list[str]]:
        if _MAY_GIVE_A_COMMAND.search(line):
            for part in _SEPARATOR.split(line):
                words = [
                    word.strip("\"'*(),:") for word in _PLACEHOLDER.sub("$", _BULLET.sub("", part)).split()
                ]
                if words := [word for word in words if word not in ("", "sudo")]:
                    yield words

    def _entered(self, written: str) -> Path | None:
        """A path may start with the name of the clone, or with whatever stands for its place."""
        parts = [part for part in written.split("/") if part]
        if not parts:
            return self.home
        for start in range(len(parts)):
            if parts[start] in self.clones and not self._is_own(parts[start]):
                return self._existing(parts[start:], self.folder, self.home)
            bases = (self.project.root, self.home) if start else (self.folder, self.home, self.project.root)
            if found := self._existing(parts[start:], *bases):
                # `cd name` after the clone does not lead into the package of that name.
                return self.project.root if len(parts) == 1 and parts[0] in self.clones else found
        if parts[-1] == ".." and self.folder is None:
            return self.home
        if parts[-1].lower().startswith("build") and self.folder:  # CMake's, which is yet to be made
            return self.folder / parts[-1]
        return self.project.root

    def _existing(self, parts: list[str], *bases: Path | None) -> Path | None:
        paths = (Path(os.path.normpath(base.joinpath(*parts))) for base in bases if base)
        return next((p for p in paths if p.is_relative_to(self.project.root) and os.path.isdir(p)), None)

    def _is_own(self, clone: str) -> bool:
        """Going by the name of the project's folder, its remote, or the README's title."""
        root = self.project.root
        guides = sorted(instructions.in_folders(self.project, [root], instructions.GUIDES), key=_rank)
        texts = filter(None, map(self.project.text, [*guides[:1], root / ".git/config"]))
        titles = (line for text in texts for line in re.findall(r"(?m)\A\s*.*|^\s*url = .*", text.text))
        return any(_letters(clone) in _letters(name) for name in (root.name, *titles))

    def _mention(self, words: list[str], folder: Path) -> Mention | None:
        variables = _settings(words)
        words = list(dropwhile(_SETTING.fullmatch, words)) or words
        if words[0] == "cmake":
            return Mention(CMAKE_LISTS, None, (), variables, self.home)
        if words[0] == "make":
            makefiles = (base / name for base in (folder, self.home) for name in MAKEFILES)
            file = next(filter(self.project.holds, makefiles), None)
            return Mention("Makefile", file, tuple(words[1:]), variables, self.home)
        for index, word in enumerate(words):
            rest = tuple(words[index + 1 :])
            if programs.PIP.fullmatch(word) and rest[:1] == ("install",):
                for place in (each.partition("[")[0] for each in rest[1:]):
                    if (file := self._package(place, folder)) or place in (".", "./"):
                        return Mention(programs.SETUP_SCRIPT, file, rest, variables, self.home)
            elif word.endswith(_SCRIPT_ENDINGS):
                arguments = tuple(each.rstrip(".") for each in rest)
                name, file = word.rpartition("/")[2], self._file(word, folder)
                return Mention(name, file, arguments, variables, self.home, folder=folder)
        return None

    def _package(self, place: str, folder: Path) -> Path | None:
        """What describes the package in a folder that pip is given."""
        if not place.startswith(".") and "/" not in place:
            return None
        names = (f"{place}/{name}" for name in (programs.SETUP_SCRIPT, "pyproject.toml"))
        return next(filter(None, (self._file(name, folder) for name in names)), None)

    def _file(self, written: str, folder: Path) -> Path | None:
        """Where the guide stands, or else the only file of that name."""
        paths = (Path(os.path.normpath(base / written)) for base in (folder, self.home))
        if found := next(filter(self.project.holds, paths), None):
            return self.project.finder.real(found)
        ending = os.sep + os.path.normpath(written)
        language = "python" if written.endswith(".py") else "build"
        named = self._named(language).get(os.path.basename(ending), ())
        namesakes = [path for path in named if str(path).endswith(ending) and self.home in path.parents]
        return namesakes[0] if len(namesakes) == 1 else None

    def _named(self, language: str) -> dict[str, list[Path]]:
        def index() -> dict[str, list[Path]]:
            found: dict[str, list[Path]] = {}
            for path in self.project.files(language):
                found.setdefault(path.name, []).append(path)
            return found

        return self.project.remember(("files by name", language), index)


def _settings(words: list[str]) -> Variables:
    return tuple((found[1], found[2]) for found in map(_SETTING.fullmatch, words) if found)


def _cloned(words: list[str]) -> str | None:
    """The folder that `git clone` makes."""
    if "clone" not in words:
        return None
    address = next((word for word in words if "://" in word or "@" in word), "")
    return address.rstrip("/").rpartition("/")[2].removesuffix(".git") or None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
