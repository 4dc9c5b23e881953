"""Keeps calls linking once C files are C++: C linkage for kernel launchers, and missing prototypes."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.native.c_functions import functions, has_c_linkage, in_files
from thc2aten.project import Source
from thc2aten.project.known import legacy
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import declarations_of, function_at, insert, scopes

_UNDEFINE_MIN_MAX = ("math.h", "stdlib.h")  # as libstdc++ has them


def _included(source: Source) -> set[str]:
    return {f.name for _, f in in_files(source.project, source.project.includes.below(source.path))}


def prototypes(source: Source, files: Collection[Path]) -> Iterator[Edit]:
    """C let a function be called before, or without, its declaration."""
    code, included = source.code, _included(source)
    for name, function in {f.name: f for _, f in in_files(source.project, files) if f.body}.items():
        first = next(code.find(name), None)
        caller = function_at(code.at(first)) if first is not None else None
        if caller and caller.offset != first and name not in included and not any(source.macros(name)):
            written = function.node.code.text[function.start : function.declarator.end]
            newline = layout.newline(source.text, caller.start)
            yield insert(_above_comments(source, caller.start), f"{written};{newline}{newline}")


def _above_comments(source: Source, position: int) -> int:
    """The start of the line of `position`, or of the comment that stands right above it."""
    start = layout.line_start(source.text, position)
    if source.code.mask[start:position].strip():
        return position
    while start > 0:
        line_end = start - 2 if source.text.endswith("\r\n", 0, start) else start - 1
        above = layout.line_start(source.text, line_end)
        if not source.text[above:start].lstrip().startswith("//"):
            break
        start = above
    return start


def c_linkage(source: Source, files: Collection[Path]) -> Iterator[Edit | Blocker]:
    """A function that has C linkage in one file must have it in all."""
    with_c_linkage = {f.name for _, f in in_files(source.project, files) if has_c_linkage(f.node)}
    declared = _included(source)
    for function in functions(source):
        is_shared = function.name in with_c_linkage and "static" not in function.specifiers
        if is_shared and not has_c_linkage(function.node) and function.name not in declared:
            end = source.code.end_of(["extern"], function.start)
            yield Edit(function.start, source.code.after(end).start if end else function.start, 'extern "C" ')
        declared.add(function.name)
    for name in sorted((with_c_linkage & source.words) - declared):
        for local in declarations_of(source.code, name):
            message = f"{name} needs C linkage; declare it outside the function"
            yield Blocker(source.path, local.offset, message)


def shared_constants(source: Source, files: Collection[Path]) -> Iterator[Edit]:
    """C++ keeps a constant to its own file, unless it is declared `extern` there."""
    project, starts = source.project, set()
    own = list(project.sources([source.path, *project.includes.below(source.path)]))
    for name, declarations in scopes.outside_functions(source.code).items():
        for each in declarations:
            is_constant = each.kind == "variable" and each.is_const and each.initializer and not each.owner
            if is_constant and "static" not in each.specifiers and not _is_extern(own, name):
                if _is_extern(project.sources(files), name):
                    starts.add(each.start)
    return (insert(start, "extern ") for start in sorted(starts))


def _is_extern(sources: Iterable[Source], name: str) -> bool:
    return any("extern" in each.specifiers for file in sources for each in declarations_of(file.code, name))


def includes_above_macros(source: Source) -> Iterator[Edit]:
    """C's headers could follow a macro such as `N` or `max`; the templates that replace them cannot."""
    code, graph = source.code, source.project.includes
    included: set[str] = set()
    seen: set[str] = set()
    moved: list[str] = []
    for include in code.includes:
        macros = included | set(_valued_macros(source, include.start))
        target = graph.resolve(source.path, include.header, include.quoted)
        paths = [target, *graph.below(target)] if target else []
        headers = (
            [header for path in paths for header in graph.external(path)] if target else [include.header]
        )
        late = [header for header in headers if macros and legacy.is_th_header(header)]
        if not macros.isdisjoint(("min", "max")) and not any(map(legacy.is_th_header, seen)):
            late += [header for header in headers if header in _UNDEFINE_MIN_MAX]
        late = [header for header in late if header not in seen]
        if late and not include.conditions:
            moved += late
            if not target:
                yield layout.remove_lines(source.text, include.start, include.end)
        seen.update(headers)
        for file in source.project.sources(paths):
            included.update(_valued_macros(file, len(file.text)))
    if moved:
        yield include_first(source, *(f"<{header}>" for header in dict.fromkeys(moved)))


def _valued_macros(source: Source, before: int) -> Iterator[str]:
    """The macros ahead of a place that have a value, unlike include guards and switches."""
    for macro in source.code.macros:
        if macro.start < before and source.code.mask[slice(*macro.body)].strip():
            if not macro.name.startswith("_"):
                yield macro.name


def includes_outside_c_linkage(source: Source) -> Iterator[Edit]:
    """TH's headers could stand inside `extern "C"`; the templates that replace them cannot."""
    code, graph = source.code, source.project.includes
    moved: list[str] = []
    for include in code.includes:
        if not has_c_linkage(code.at(include.start)):
            continue
        if target := graph.resolve(source.path, include.header, include.quoted):
            inner = (header for path in (target, *graph.below(target)) for header in graph.external(path))
            moved += filter(legacy.is_th_header, inner)
        elif legacy.is_th_header(include.header):
            moved.append(include.header)
            yield layout.remove_lines(source.text, include.start, include.end)
    if moved:
        yield include_first(source, *(f"<{header}>" for header in dict.fromkeys(moved)))


def include_first(source: Source, *headers: str) -> Edit:
    """Includes that go above all code and directives, below an opening comment."""
    code = source.code
    firsts = [code.after(0).start, *(d.start for d in code.directives)]
    firsts += [include.start for include in code.includes] + [macro.start for macro in code.macros]

    start = layout.line_start(source.text, min(firsts))
    return insert(start, "".join(f"#include {h}{layout.newline(source.text)}" for h in headers))
