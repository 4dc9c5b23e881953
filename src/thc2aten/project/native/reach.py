"""What a file's includes give it, once TH and THC no longer do."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.known import legacy
from thc2aten.project.project import Project, Source
from thc2aten.syntax.cpp import Node
from thc2aten.syntax.cpp.preprocess import Include
from thc2aten.syntax.python import names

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
        return Reach(*map(or_, self, other))

    def may_give(self, header: str) -> bool:
        """An include too many is harmless, so an unknown header counts only where it is a likely source."""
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


def from_includers(source: Source, seen: frozenset[Path] = frozenset()) -> Reach | None:
    """What every includer that matters has included ahead of this file. None if nothing includes it."""
    project, graph = source.project, source.project.includes
    given: list[Reach] = []
    for includer in project.sources(
        p for p in graph.includers(source.path) if p not in seen and len(seen) < 4
    ):
        includes = includer.code.includes
        index = next(
            n
            for n, i in enumerate(includes)
            if graph.resolve(includer.path, i.header, i.quoted) == source.path
        )
        reach = of_includes(includer, includes[:index], includes[index].conditions) | implicit(includer)
        given.append(reach | (from_includers(includer, seen | {source.path}) or Reach()))
    if not given:
        return None
    # An includer that loses nothing gets along as it did.
    given = [reach for reach in given if reach.lost] or given
    return Reach(
        frozenset.intersection(*(reach.surely for reach in given)),
        frozenset.intersection(*(reach.maybe for reach in given)),
        frozenset().union(*(reach.lost for reach in given)),
        frozenset().union(*(reach.unknown for reach in given)),
    )


def beside_lost(source: Source) -> frozenset[str]:
    """What other files include wherever they include TH: code that had the one has the other."""
    given = [
        of_includes(other, other.code.includes, include.conditions).surely
        if other is not source
        else frozenset()
        for other in source.visible()
        for include in other.code.includes
        if legacy.is_th_header(include.header)
    ]
    return frozenset.intersection(*given) if given else frozenset()


def c_includer(source: Source) -> Source | None:
    """A file that reads this one as C, or inside `extern "C"`, where templates cannot go."""
    graph = source.project.includes
    for includer in source.project.sources(graph.above(source.path)):
        if includer.is_c:
            return includer
    for includer, around in _included_amid_code(source):
        if around.inside("linkage_specification"):
            return includer
    return None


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
        for include in includer.code.includes:
            if graph.direct(includer.path)[include.header] == source.path:
                yield includer, include.start


def _included_amid_code(source: Source) -> Iterator[tuple[Source, Node]]:
    """With the node around each such `#include`, where that parses."""
    for includer, offset in included_at(source):
        if offset > includer.code.first_token.start and not (around := includer.code.at(offset)).is_damaged:
            yield includer, around


def may_go_to_nvrtc(source: Source) -> bool:
    """Whether the program may compile this code as it runs, with no standard headers."""
    project = source.project
    if not any(map(_holds_only_kernels, source.with_includers())):
        return False
    in_python = any(map(project.containing, ("cupy", "nvrtc", "_compile_kernel")))
    return in_python or any(map(project.mentioning, ("nvrtcCreateProgram", "jitify")))


def text_compiler(source: Source) -> Source | None:
    """A script that names the file and compiles text, which then has no folder to find headers in."""
    for script in source.project.containing(source.path.name):
        module = script.module
        if any(names.calls(module, *_TEXT_COMPILERS)) and any(names.calls(module, "read", "read_text")):
            last_names = (module[part].rpartition("/")[2] for part in module.nodes("string_content"))
            if source.path.name in last_names:
                return script
    return None


def _holds_only_kernels(source: Source) -> bool:
    if source.path.suffix not in (".cu", ".cuh") or source.uses_torch or "<<<" in source.code.mask:
        return False
    return not source.project.includes.includers(source.path)


def implicit(source: Source) -> Reach:
    """nvcc includes the CUDA runtime by itself."""
    return of_header(".cu") if source.path.suffix in (".cu", ".cuh") else Reach()
