"""Lines of a project's instructions that install a torch, CUDA or Python too old for the migrated code."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build.installing import requirements
from thc2aten.project import Project, Source, instructions
from thc2aten.project.age import pins
from thc2aten.project.builds import arch_variable
from thc2aten.project.builds.builds import scripts
from thc2aten.project.known import targets
from thc2aten.project.known.toolkit import Toolkit

_READ = (
    *instructions.GUIDES,
    *instructions.IMAGES,
    *instructions.SHELL,
    "*.txt",
    "*env*.y*ml",
)
_TORCH, _CUDA, _PYTHON = "torch", "CUDA", "Python"
_NEEDED = {_TORCH: targets.OLDEST_TORCH, _CUDA: targets.OLDEST_CUDA, _PYTHON: targets.OLDEST_PYTHON}
# What each package brings with it, and its first release that brings enough.
_PACKAGES = {
    "torch": (_TORCH, targets.OLDEST_TORCH),
    "pytorch": (_TORCH, targets.OLDEST_TORCH),
    "pytorch-cpu": (_TORCH, targets.OLDEST_TORCH),
    "torchvision": (_TORCH, targets.OLDEST_TORCHVISION),
    "torchaudio": (_TORCH, targets.OLDEST_TORCHAUDIO),
    "cuda": (_CUDA, targets.OLDEST_CUDA),
    "cudatoolkit": (_CUDA, targets.OLDEST_CUDA),
    "cudatoolkit-dev": (_CUDA, targets.OLDEST_CUDA),
    "cuda-toolkit": (_CUDA, targets.OLDEST_CUDA),
    "pytorch-cuda": (_CUDA, targets.OLDEST_CUDA),
    "python": (_PYTHON, targets.OLDEST_PYTHON),
}
_RELEASE = r"(?P<major>\d{1,2})\.(?P<minor>\d{1,2})(?P<patch>\.\d{1,3})?(?!\d)"
_NAME = rf"(?<![\w.-])(?P<name>{'|'.join(_PACKAGES)})"
# Not "1.1+", "1.1 or later" or the first of "3.5/3.6". In "1.7+cu110" the sign only names a build.
_NOT_A_FLOOR = r"(?![\w.]*[ *`)]*(?:\+(?!c)|[,(]? *(?:or|and|to|[&,/~-]) *(?:later|high|new|above|up|v?\d)))"
_LIST_ENTRY = r"^ *(?:[-*+]|\d+\.) +(?:install +)?[*`\[]*"
# Each has the groups `name`, `major`, `minor` and `patch`, and may have `sign`.
_SPELLINGS = tuple(
    re.compile(spelling, re.IGNORECASE)
    for spelling in (
        # A requirement of pip or conda, past any lower bound.
        rf"{_NAME} *(?:(?:>=?|!=) *[\d.*]+ *, *)*(?P<sign>===?|=|~=|<=?) *{_RELEASE}{_NOT_A_FLOOR}",
        # An image, or the name of a wheel.
        rf"(?:pytorch|nvidia)/(?P<name>pytorch(?=:[0-2]\.)|cuda):{_RELEASE}",
        rf"/(?P<name>torch)-{_RELEASE}\S*\.whl",
        # An argument of a Dockerfile.
        rf"^(?:ARG|ENV) +(?P<name>pytorch|torch|cuda)(?:_VERSION)?[= ]\"?{_RELEASE}",
        # An entry of a list of what is needed.
        rf"{_LIST_ENTRY}{_NAME}(?:\]\([^)\s]*\))?[*`,:( ]+v?{_RELEASE}{_NOT_A_FLOOR}",
        # conda's packages `cuda92`, and the builds and indexes of pip's `cu101`.
        r"(?:install .* |^ *- |/whl/)(?P<name>cu)(?:da)?(?P<major>[89]|1\d)(?P<minor>\d)(?P<patch>)\b",
    )
)
_INSTALLS_FILE = re.compile(
    r"(?:pip3?|conda|mamba) .*? (?:-r|--requirement|-f|--file)[ =]+(?:\S*/)?(?P<file>[\w.-]*\w)"
)
_GPU_LIST = re.compile(rf"{arch_variable.NAME}[= ]\W?(?P<gpus>[\d. ;+PTX]+)")
_LINE = re.compile(r"[^\r\n]{1,1000}")
_COMMENT = re.compile(r"(?:^|\s)#.*")


@on_project("python")
def environment_pins(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    builders = scripts(project, selected)
    # What pip reads as it installs the project is the matter of `setup-torch-pin`.
    installed = {(each.source, each.start) for script in builders for each in requirements.of_package(script)}
    users: dict[Path, list[Path]] = {}
    for script in builders:
        for path in pins.environment_files(project, script.path.parent):
            if instructions.is_of(_READ, path.name):
                users.setdefault(path, []).append(script.path)
    found = {source: dict(_old_pins(source)) for source in project.sources(users)}
    pinning = {source.path.name for source, lines in found.items() if lines}
    for source, lines in found.items():
        lines.update(_installs_of(pinning, source))
        if source.language is None:  # the flags of a build file are mended
            lines.update(_dead_gpus(source, settings.cuda))
        for offset, message in lines.items():
            if (source, offset) not in installed:
                yield Site(offset, message=message, path=source.path, related=users.get(source.path, ()))


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    return ((line.start(), _COMMENT.sub("", line[0])) for line in _LINE.finditer(source.text))


def _old_pins(source: Source) -> Iterator[tuple[int, str]]:
    for start, text in _lines(source):
        old = [pin for spelling in _SPELLINGS for pin in spelling.finditer(text) if _is_too_old(pin)]
        if old:
            old.sort(key=lambda pin: pin.start("name"))
            products = dict.fromkeys(_package(pin)[0] for pin in old)
            needs = " and ".join(f"{each} older than {targets.dotted(_NEEDED[each])}" for each in products)
            yield start + old[0].start("name"), f"this asks for {needs}"


def _installs_of(pinning: Collection[str], source: Source) -> Iterator[tuple[int, str]]:
    for start, text in _lines(source):
        if (command := _INSTALLS_FILE.search(text)) and command["file"] in pinning:
            yield start + command.start(), f"this installs the old pins of {command['file']}"


def _dead_gpus(source: Source, cuda: Toolkit) -> Iterator[tuple[int, str]]:
    for start, text in _lines(source):
        if listed := _GPU_LIST.search(text):
            gpus = re.findall(r"(\d+)\.(\d)", listed["gpus"])
            if dead := [f"{major}.{minor}" for major, minor in gpus if cuda.refuses(int(major + minor))]:
                yield start + listed.start(), f"this builds for {', '.join(dead)}, which {cuda} refuses"


def _package(pin: re.Match[str]) -> tuple[str, tuple[int, int]]:
    name = pin["name"].lower()
    return _PACKAGES["cuda" if name == "cu" else name]


def _is_too_old(pin: re.Match[str]) -> bool:
    """Whether the newest release that it admits is older than the one that is needed."""
    _, needed = _package(pin)
    release = int(pin["major"]), int(pin["minor"])
    sign = pin.groupdict().get("sign")
    if sign == "<" and pin["patch"] in (None, ".0"):
        return release <= needed
    if sign == "~=" and not pin["patch"]:
        return release[0] < needed[0]
    return release < needed
