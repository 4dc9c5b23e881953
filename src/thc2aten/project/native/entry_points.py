"""The native functions that are bound to Python, or registered as operators."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.native import functions
from thc2aten.project.native.facts import kept
from thc2aten.project.native.functions import Function
from thc2aten.project.project import Project, Source
from thc2aten.syntax.cpp import Node, as_call, nodes

_BINDING_WORDS = ("def", "def_static", "impl", "RegisterOperators")
_BINDING_CALLS = (
    ".def",
    ".def_static",
    ".impl",
    ".op",
    "at::RegisterOperators",
    "at::jit::RegisterOperators",
)
# It may have a namespace before it, and a schema after it.
_QUOTED_NAME = re.compile(r'"(?:\w+::)?(\w+) ?[(."]')
# These hand on the function that they are given last, with its parameters.
_ADAPTERS = ("TORCH_FN", "dispatch", "overload_cast", "wrap_pybind_function", "wrap_pybind_function_no_gil")


class EntryPoint(NamedTuple):
    exported: str  # the name by which Python calls it
    binder: Source
    function: Function


def binders(project: Project) -> list[Source]:
    """A gate: the files that may bind a function."""

    def find() -> list[Source]:
        mentioning = {source for word in _BINDING_WORDS for source in project.mentioning(word)}
        return sorted(mentioning, key=lambda source: source.path)

    return project.remember("binders", find)


def of_project(project: Project) -> Iterator[EntryPoint]:
    """Those of torch's extensions. A function that has two names is there twice."""
    return (entry for binder in _torchs_binders(project) for entry in bound_in(binder))


def defined_in(project: Project, paths: Iterable[Path]) -> dict[Function, list[EntryPoint]]:
    """The bound functions of some files, each with all of its names."""
    sources = {source for source in project.sources(paths) if source.uses_torch}
    words = set().union(*(source.words for source in sources))
    found: dict[Function, list[EntryPoint]] = {}
    for binder in _torchs_binders(project) if sources else ():
        for exported, bound in _bindings(binder).items():
            if binder in sources or any(nodes.name_of(_unwrapped(each)).text in words for each in bound):
                for entry in bound_as(binder, exported):
                    if entry.function.source in sources:
                        found.setdefault(entry.function, []).append(entry)
    return found


def _torchs_binders(project: Project) -> Iterator[Source]:
    return (each for each in binders(project) if any(each.callees(*_BINDING_CALLS)) and each.uses_torch)


@kept
def bound_in(binder: Source) -> list[EntryPoint]:
    return [entry for exported in _bindings(binder) for entry in bound_as(binder, exported)]


@kept
def bound_as(binder: Source, exported: str) -> list[EntryPoint]:
    """Several if the function has overloads, or a definition for each `#if` branch."""
    found = (each for bound in _bindings(binder).get(exported, ()) for each in _functions(binder, bound))
    return [EntryPoint(exported, binder, function) for function in dict.fromkeys(found) if function.is_host]


def all_exported_names(project: Project) -> set[str]:
    return project.remember("exported names", lambda: set().union(*map(exported_names, binders(project))))


def exported_names(binder: Source) -> list[str]:
    return list(_bindings(binder))


@kept
def _bindings(binder: Source) -> dict[str, list[Node]]:
    """The expressions that are bound to each name."""
    found: dict[str, list[Node]] = {}
    for call in binder.calls(*_BINDING_CALLS):
        if len(call.arguments) < 2:
            continue
        # `impl` may take a dispatch key ahead of the function.
        name, bound = call.arguments[0], call.arguments[-1 if call.name == "impl" else 1]
        if quoted := _QUOTED_NAME.search(name.text):
            found.setdefault(quoted[1], []).append(bound)
        else:
            for exported, argument in _given_to_macro(binder, name, bound):
                found.setdefault(exported, []).append(argument)
    return found


def _given_to_macro(binder: Source, name: Node, bound: Node) -> Iterator[tuple[str, Node]]:
    """What each use of `#define BIND(f) m.def(#f, &f)`, or of `BIND(name, f)`, binds, and as what."""
    macro = binder.code.macro_at(name.start)
    naming, function = name.text.removeprefix("#"), _unwrapped(bound).spelling
    for use in nodes.calls(binder.code, macro.name) if macro else ():
        given = dict(zip((macro and macro.parameters) or (), use.arguments, strict=False))
        if naming in given and function in given:
            yield given[naming].text.strip('"'), given[function]


def _functions(binder: Source, bound: Node) -> list[Function]:
    target = _unwrapped(bound)
    if target.kind == "lambda_expression":
        return [Function.of_lambda(binder, target)]
    return functions.meant_by(binder, nodes.name_of(target))


def _unwrapped(bound: Node) -> Node:
    """The function, without `&`, casts and adapters."""
    while True:
        bound = nodes.bare(bound)
        cast, call = nodes.as_cast(bound), as_call(bound)
        if operand := nodes.unary(bound, "&", "+"):
            bound = operand
        elif cast:
            _, bound = cast
        elif call and call.name in _ADAPTERS and call.arguments:
            bound = call.arguments[-1]
        else:
            return bound
