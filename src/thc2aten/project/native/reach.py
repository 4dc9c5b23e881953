"""What a file's includes give it, once TH and THC no longer do."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from itertools import accumulate
from operator import or_
from pathlib import Path
from typing import NamedTuple

from thc2aten.project import wording
from thc2aten.project.known import legacy
from thc2aten.project.native import mentions
from thc2aten.project.native.facts import kept
from thc2aten.project.project import Project, Source
from thc2aten.project.python import meanings
from thc2aten.syntax.cpp import Node
from thc2aten.syntax.cpp.preprocess import Include
from thc2aten.syntax.python import edits

_TORCH_BASE = "c10/util/Exception.h"  # without which torch must come through some unknown header
_FAMILIAR = (
    "cuda",
    "cublas",
    "cudnn",
    "curand",
    "cusparse",
    "cub/",
    "thrust/",
    "pybind11/",
    "Python.h",
    "sys/",
)
_INCLUDERS_FOLLOWED = 4  # levels above a header
_OF_TORCH = re.compile(r"(?i:torch)|ATen|c10")
_TEXT_COMPILERS = (
    *("load_inline", "_compile_kernel"),
    *("RawKernel", "RawModule", "compile_with_cache", "SourceModule"),
)


class Reach(NamedTuple):
    surely: frozenset[str] = frozenset()  # headers that are included whatever the `#if`s say
    maybe: frozenset[str] = frozenset()
    lost: frozenset[str] = frozenset()  # legacy headers, by file name
    unknown: frozenset[str] = frozenset()  # headers whose content is not known

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(*(own if own >= given else own | given for own, given in zip(self, other, strict=True)))

    def may_give(self, header: str) -> bool:
        """Whether a header may come along. One too many is harmless, so only a likely source counts."""
        if header in self.maybe:
            return True
        if not self.unknown or header.startswith("thrust/"):
            return False
        if legacy.is_torch_header(header):
            return _TORCH_BASE not in self.maybe or any(map(_OF_TORCH.search, self.unknown))
        return header != "float.h"


@cache
def of_header(header: str) -> Reach:
    table = legacy.header_table()
    if legacy.is_th_header(header) and header not in table.moved:
        return Reach(lost=frozenset({header.rpartition("/")[2]}))
    lost = frozenset({header} if legacy.is_legacy_header(header) else ())
    header = table.moved.get(header, header)
    brought = frozenset({header, *table.brings.get(header, ())})
    is_known = header in table.brings or header.startswith(legacy.HELPER_PREFIX)
    return Reach(brought, brought, lost, frozenset(() if is_known else [header]))


def is_foreign(header: str) -> bool:
    """Whether it may be another library's, and so define anything."""
    is_familiar = "." not in header or header.startswith(_FAMILIAR) or legacy.is_torch_header(header)
    return not is_familiar and bool(of_header(header).unknown)


def of_includes(source: Source, includes: Iterable[Include], conditions: Iterable[str] = ()) -> Reach:
    """What some of a file's `#include` lines give to code under `conditions`."""
    total, holding = Reach(), set(conditions)
    for include in includes:
        target = source.project.includes.resolve(source.path, include.header, include.quoted)
        reach = _of_file(source.project, target) if target else of_header(include.header)
        total |= reach if holding.issuperset(include.conditions) else reach._replace(surely=frozenset())
    return total


def of_source(source: Source, conditions: Iterable[str] = ()) -> Reach:
    """What all of a file's `#include` lines give to code under `conditions`."""
    return ahead_of(source, len(source.text), conditions)


def ahead_of(source: Source, offset: int, conditions: Iterable[str] = ()) -> Reach:
    """What the `#include` lines ahead of an offset give to code under `conditions`."""
    includes, holding = source.code.includes, set(conditions)
    count = bisect_left(includes, offset, key=lambda include: include.start)
    given = _running_totals(source)[count]
    if holding:
        met = [each for each in includes[:count] if each.conditions and holding.issuperset(each.conditions)]
        given |= of_includes(source, met, holding)
    return given


@kept
def _running_totals(source: Source) -> list[Reach]:
    """What the first n includes give to code under no condition."""
    each = (of_includes(source, [include]) for include in source.code.includes)
    return list(accumulate(each, or_, initial=Reach()))


def _of_file(project: Project, path: Path) -> Reach:
    graph = project.includes

    def certain(path: Path) -> list[str]:
        includes = (include for source in project.sources([path]) for include in source.code.includes)
        return [include.header for include in includes if not include.conditions]

    def given(path: Path, headers: Iterable[str]) -> Reach:
        return reduce(or_, (of_header(name) for name in headers if not graph.direct(path)[name]), Reach())

    def certain_targets(path: Path) -> list[Path]:
        return list(filter(None, map(graph.direct(path).get, certain(path))))

    possibly = graph.gather("reach", path, graph.targets, lambda p: given(p, graph.direct(p)))
    certainly = graph.gather("sure", path, certain_targets, lambda p: given(p, certain(p)))
    return possibly._replace(surely=certainly.surely)


def from_includers(source: Source) -> Reach | None:
    """What every includer that matters has included ahead of this file. None if nothing includes it."""
    return _from_includers(source.project, source.path, frozenset())


def _from_includers(project: Project, path: Path, below: frozenset[Path]) -> Reach | None:
    """`below` are the files on the way here. Which they are matters only in a circle of includes."""
    if len(below) >= _INCLUDERS_FOLLOWED:
        return None
    in_circle = below & _near_above(project, path, _INCLUDERS_FOLLOWED - len(below)) if below else below
    key = ("from includers", path, len(below), in_circle)
    return project.remember(key, lambda: _shared_by_includers(project, path, below))


def _near_above(project: Project, path: Path, levels: int) -> frozenset[Path]:
    """The files that include this one through no more than so many levels."""

    def find() -> frozenset[Path]:
        includers = project.includes.includers(path)
        return frozenset(includers).union(*(_near_above(project, each, levels - 1) for each in includers))

    return project.remember(("near above", path, levels), find) if levels else frozenset()


def _shared_by_includers(project: Project, path: Path, below: frozenset[Path]) -> Reach | None:
    given: list[Reach] = []
    for includer in project.sources(each for each in project.includes.includers(path) if each not in below):
        for include in _includes_by_target(includer).get(path, [])[:1]:
            reach = ahead_of(includer, include.start, include.conditions) | implicit(includer)
            given.append(reach | (_from_includers(project, includer.path, below | {path}) or Reach()))
    if not given:
        return None
    # An includer that loses nothing gets along as it did.
    given = [reach for reach in given if reach.lost] or given
    if len(given) == 1:
        return given[0]
    return Reach(
        frozenset.intersection(*(reach.surely for reach in given)),
        frozenset.intersection(*(reach.maybe for reach in given)),
        frozenset().union(*(reach.lost for reach in given)),
        frozenset().union(*(reach.unknown for reach in given)),
    )


@kept
def _includes_by_target(source: Source) -> dict[Path, list[Include]]:
    found: dict[Path, list[Include]] = {}
    for include in source.code.includes:
        if target := source.project.includes.resolve(source.path, include.header, include.quoted):
            found.setdefault(target, []).append(include)
    return found


def beside_lost(source: Source) -> frozenset[str]:
    """What other files include wherever they include TH: code that had the one has the other."""
    if any(legacy.is_th_header(include.header) for include in source.code.includes):
        return frozenset()
    given = [
        of_source(other, include.conditions).surely
        for other in source.visible()
        for include in other.code.includes
        if legacy.is_th_header(include.header)
    ]
    return frozenset.intersection(*given) if given else frozenset()


@kept
def c_includer(source: Source) -> Source | None:
    """A file that reads this one as C, or inside `extern "C"`, where templates cannot go."""
    project, graph = source.project, source.project.includes

    def if_c(path: Path) -> frozenset[Path]:
        return frozenset(path for each in project.sources([path]) if each.is_c)

    if c_files := graph.gather("C includers", source.path, graph.includers, if_c) - {source.path}:
        return project.source(min(c_files, key=str))
    for includer, around in _included_amid_code(source):
        if around.inside("linkage_specification"):
            return includer
    return None


@kept
def nesting_includer(source: Source) -> Source | None:
    """A file that includes this one inside a namespace, class or function, where no library header can go."""
    for includer, around in _included_amid_code(source):
        if around.parent and not around.inside("linkage_specification"):
            return includer
    return None


def included_at(source: Source) -> Iterator[tuple[Source, int]]:
    """Each `#include` of this file, with its offset."""
    graph = source.project.includes
    for includer in source.project.sources(graph.includers(source.path)):
        for include in _includes_by_target(includer).get(source.path, ()):
            yield includer, include.start


def _included_amid_code(source: Source) -> Iterator[tuple[Source, Node]]:
    """Each file that includes this one below its first code, with the node around the line if it parses."""
    for includer, offset in included_at(source):
        if offset > includer.code.first_token.start and not (around := includer.code.at(offset)).is_damaged:
            yield includer, around


@kept
def may_go_to_nvrtc(source: Source) -> bool:
    """Whether the program may compile this code as it runs, with no standard headers."""
    project = source.project
    if not any(map(_holds_only_kernels, source.with_includers())):
        return False
    in_python = wording.scripts_with(project, "cupy", "nvrtc", "_compile_kernel")
    return bool(in_python) or mentions.in_project(project, "nvrtcCreateProgram", "jitify")


@kept
def text_compiler(source: Source) -> Source | None:
    """A script that names the file and compiles text, which then has no folder to find headers in."""
    for script in source.project.containing(source.path.name):
        module = script.module
        if _calls_one(script, *_TEXT_COMPILERS) and _calls_one(script, "read", "read_text"):
            last_names = (module[part].rpartition("/")[2] for part in module.nodes("string_content"))
            if source.path.name in last_names:
                return script
    return None


def _calls_one(script: Source, *last_names: str) -> bool:
    return any(map(edits.call_of, meanings.mentions(script, *last_names)))


def _holds_only_kernels(source: Source) -> bool:
    if source.path.suffix not in (".cu", ".cuh") or source.uses_torch or "<<<" in source.code.mask:
        return False
    return not source.project.includes.includers(source.path)


def implicit(source: Source) -> Reach:
    """What a file gets with no `#include`: nvcc brings the CUDA runtime by itself."""
    return of_header(".cu") if source.path.suffix in (".cu", ".cuh") else Reach()
