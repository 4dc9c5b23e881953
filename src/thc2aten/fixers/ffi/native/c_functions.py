"""The functions of a C file, and their types as a C compiler on 64-bit Linux saw them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from thc2aten.project import Project, Source, Type
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Declaration, Node, scopes

# Linux is the only place where `long` and TH's Long were ever interchangeable.
_SYNONYMS = {
    "int8_t": "signed char",
    "uint8_t": "unsigned char",
    "int16_t": "short",
    "uint16_t": "unsigned short",
    "int32_t": "int",
    "uint32_t": "unsigned",
    "int64_t": "long",
    "uint64_t": "unsigned long",
    "size_t": "unsigned long",
    "ptrdiff_t": "long",
    "_Bool": "bool",
}


_ARITHMETIC = {"bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"}


def functions(source: Source) -> list[Declaration]:
    """Prototypes and definitions, in the order of the file."""

    def find() -> list[Declaration]:
        found = (each for named in scopes.outside_functions(source.code).values() for each in named)
        outside = (each for each in found if each.kind == "function" and each.type and not each.owner)
        return sorted(outside, key=lambda function: function.offset)

    return source.code.remember("C functions", find)


def in_files(project: Project, paths: Iterable[Path]) -> Iterator[tuple[Source, Declaration]]:
    return ((source, function) for source in project.sources(paths) for function in functions(source))


def visible(source: Source) -> dict[str, tuple[Source, Declaration]]:
    """By name, the functions that a file declares itself or through its includes."""
    project = source.project

    def find() -> dict[str, tuple[Source, Declaration]]:
        paths = [*project.includes.below(source.path), source.path]
        return {function.name: (owner, function) for owner, function in in_files(project, paths)}

    return project.remember(("visible", source), find)


def overloads(source: Source) -> dict[str, list[Declaration]]:
    """Like `visible`, with every declaration of each name: a kernel's file is C++."""
    found: dict[str, list[Declaration]] = {}
    for _, function in in_files(source.project, [*source.project.includes.below(source.path), source.path]):
        found.setdefault(function.name, []).append(function)
    return found


def has_c_linkage(node: Node) -> bool:
    return any(outer.kind == "linkage_specification" for outer in node.enclosing())


def canonical(kind: Type | None) -> Type:
    """In one spelling, so that equal types compare equal."""
    kind = kind or Type("?")
    words = _SYNONYMS.get(kind.name, kind.name).split()
    if len(words) > 1 and "char" not in words:
        words = [word for word in words if word not in ("int", "signed")] or ["int"]
    return kind._replace(name=" ".join(sorted(words, key=lambda word: "signed" not in word)))


def c_type(source: Source, declared: Declaration) -> Type:
    return canonical(types.declared_type(source, declared))


def is_arithmetic(kind: Type) -> bool:
    """Whether a canonical type is, or points to one that is."""
    return set(kind.name.split()) <= _ARITHMETIC


def spelled(name: str, stars: int, is_const: bool) -> str:
    if stars <= 0:
        return name
    pointer = f"{name} {'*' * stars}"
    return f"const {pointer}" if is_const else pointer


def as_written(declared: Declaration, dereferenced: int = 0) -> str:
    return spelled(declared.type_name, declared.pointers - dereferenced, declared.is_const)
