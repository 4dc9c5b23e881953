"""The releases of torch that a project's requirements ask for."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from thc2aten.project import instructions
from thc2aten.project.age.dating import EARLIEST, NEVER, Mark
from thc2aten.project.builds import builds, flow
from thc2aten.project.instructions import IMAGES, INSTALLERS, MAKE, NOTEBOOKS, PROSE, SHELL, YAML
from thc2aten.project.project import Project, Source

# Where instructions may ask for a later torch than a pin beside them does, by folder.
_AT_TOP = (*PROSE, *NOTEBOOKS, *INSTALLERS, *IMAGES, *SHELL, *MAKE, *YAML)
_IN_SUBFOLDERS = {"docker": ("*",), "doc*": (*PROSE, *INSTALLERS), "script*": SHELL}
_WORKFLOWS = ".github/workflows"
# A pin in any other may be for the documentation, an extra, or an old release that is only also tested.
_MAIN_FILE = re.compile(r"setup\.py|(?:requirements|base|main|runtime)\.txt|env(?:ironment)?\.ya?ml")
_PIN = re.compile(
    r"^[^#\r\n]*?(?<![\w.-])"
    r"(?P<text>(?:py)?torch *(?P<sign>==?|~=|>=?) *(?P<major>\d+)\.(?P<minor>\d+)[\w.]*)"
    r"(?P<marker>[^#\r\n]*;)?",
    re.MULTILINE,
)
# A release in any spelling: in prose, or in the name of an image, a wheel or a nightly build.
_NAMED = re.compile(
    r"(?<![\w.-])(?P<text>(?:py)?torch(?:-nightly)?"
    r"(?:\]\([^)\s]*\))?"  # the rest of a link
    r"(?:[ *`]*(?:version|\|(?= *[>=v]*[0-2]\.)))?"  # the next cell of a table may also be a score
    r"(?P<sign>(?:[ *`(:=>~v-]|&g[te];|[\x80-\xff]){0,24})"  # text is read as bytes, so a sign may be three
    r"(?P<major>\d+)\.(?P<minor>\d+))",
    re.IGNORECASE | re.ASCII,
)
# The next release of a list or a range: "1.2, 1.5 and 1.7", "1.2~1.10".
_NAMED_NEXT = re.compile(
    r"(?:\.[\dx]+)?[ *`]*(?:(?:[,/~&-]|and|or|to)[ *`]*)+v?(?P<text>(?P<major>[0-2])\.(?P<minor>\d+))"
)
_ANY_RELEASE = re.compile(
    r"""^[ \t]*torch[ \t]*(?:[#<!@;\[].*|>=? *\d+|= *["']\*["'])?\r?$|["']torch(?: *[<!@;].*?|>=?\d+)?["']""",
    re.MULTILINE,
)
# In an environment file, `- pytorch` is also a channel.
_ANY_IN_ENVIRONMENT = re.compile(
    r"^dependencies:.*(?:\n(?:[ \t#\r-].*)?)*?\n[ \t]*- *(?:\w+::)?(?:py)?torch[ \t]*(?:[#<!].*)?\r?$",
    re.MULTILINE,
)
_VISION_PIN = re.compile(
    r"^[^#\r\n]*?(?<![\w.-])(?P<text>torchvision *(?:==?|~=|>=) *0\.(?P<minor>\d+))", re.MULTILINE
)
_POETRY_PIN = re.compile(
    r"""^(?P<text>torch *= *(?:\{.*?version *= *)?["'](?P<sign>[\^~>=]*) *(?P<major>\d+)\.(?P<minor>\d+))""",
    re.MULTILINE,
)


def pins(project: Project, folder: Path) -> list[Mark]:
    """What the nearest folder at or above this one requires of torch."""
    for place in _places_upward(project, folder):
        if found := project.remember(("pins", place), partial(_pins_at, project, place)):
            return found
    return []


def _pins_at(project: Project, place: Path) -> list[Mark]:
    found = [mark for source in project.sources(_requirements(project, place)) for mark in _pins_in(source)]
    if any(_MAIN_FILE.fullmatch(mark.source.path.name) for mark in found):
        return [*found, *_installed_later(project, place, found)]
    return [mark._replace(before=NEVER) for mark in found]


def unread(project: Project, folder: Path) -> list[Path]:
    """The files at or above a folder that may hold a pin, and cannot be read."""
    files = (path for place in _places_upward(project, folder) for path in _requirements(project, place))
    return [project.finder.real(path) for path in files if not project.source(path)]


def environment_files(project: Project, folder: Path) -> Iterator[Path]:
    """The requirements and instructions that bear on a folder."""
    for place in _places_upward(project, folder):
        yield from _requirements(project, place)
        yield from project.remember(("instructions", place), partial(_instructions, project, place))


def _places_upward(project: Project, folder: Path) -> Iterator[Path]:
    return (place for place in (folder, *folder.parents) if place.is_relative_to(project.root))


def _requirements(project: Project, place: Path) -> list[Path]:
    def find() -> list[Path]:
        found = instructions.in_folders(project, [place], instructions.REQUIREMENTS)
        return sorted(found + instructions.in_folders(project, [place / "requirements"], ("*.txt",)))

    return project.remember(("requirements", place), find)


def _instructions(project: Project, place: Path) -> list[Path]:
    found = instructions.in_folders(project, [place], _AT_TOP)
    for pattern, kind in _IN_SUBFOLDERS.items():
        found += instructions.in_folders(project, instructions.subfolders(project, place, pattern), kind)
    return sorted({*found, *instructions.in_folders(project, [place / _WORKFLOWS], YAML)})


def _installed_later(project: Project, place: Path, pinned: list[Mark]) -> Iterator[Mark]:
    """A pin is stale if the instructions, an image or torchvision ask for more. Alone those date nothing."""
    limit = max(mark.before for mark in pinned)
    for source in project.sources(_instructions(project, place)):
        yield from (mark for mark in _named_in(source) if mark.since >= limit)
    for source in {mark.source.path: mark.source for mark in pinned}.values():
        yield from (mark for mark in _needed_by_torchvision(source) if mark.since >= limit)


def _needed_by_torchvision(source: Source) -> Iterator[Mark]:
    """From 0.5, which came with torch 1.4, each release of torchvision has gone with one of torch."""
    for match in _VISION_PIN.finditer(source.text):
        if (minor := int(match["minor"])) >= 5:
            release = (1, minor - 1) if minor < 15 else (2, minor - 15)
            yield Mark(release, NEVER, match["text"], source, match.start("text"))


def _named_in(source: Source) -> Iterator[Mark]:
    for match in _NAMED.finditer(source.text):
        is_exact = match["sign"].isascii() and {">", "~", "&"}.isdisjoint(match["sign"])
        yield _mark(source, 0, match, is_exact)
        while following := _NAMED_NEXT.match(source.text, match.end()):
            match = following
            yield _mark(source, 0, match, is_exact=True)


def _pins_in(source: Source) -> Iterator[Mark]:
    if source.language != "python":
        yield from _pins_between(source, 0, len(source.text))
        unpinned = _ANY_IN_ENVIRONMENT if source.path.suffix in (".yml", ".yaml") else _ANY_RELEASE
        if match := unpinned.search(source.text):
            yield Mark(EARLIEST, NEVER, "torch", source, match.start())
        for match in _POETRY_PIN.finditer(source.text):
            yield _mark(source, 0, match, is_exact=match["sign"] in ("", "=="))
        return
    for argument in builds.setup_arguments(source, "install_requires"):
        for leaf in flow.leaves(argument):
            if leaf.node.type == "string":
                yield from _pins_between(leaf.source, *leaf.node.byte_range)
                if _ANY_RELEASE.fullmatch(leaf.text):
                    yield Mark(EARLIEST, NEVER, "torch", leaf.source, leaf.node.start_byte)


def _pins_between(source: Source, start: int, end: int) -> Iterator[Mark]:
    for match in _PIN.finditer(source.text[start:end]):
        yield _mark(source, start, match, is_exact=match["sign"] in ("=", "==") and not match["marker"])


def _mark(source: Source, start: int, match: re.Match[str], is_exact: bool) -> Mark:
    major, minor = int(match["major"]), int(match["minor"])
    before = (major, minor + 1) if is_exact else NEVER
    return Mark((major, minor), before, match["text"], source, start + match.start("text"))
