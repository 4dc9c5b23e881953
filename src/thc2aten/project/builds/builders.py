"""The one table of what declares an extension, and the calls of those in a Python file."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.builds.flow.writes import SELVES
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import owner_of

Kind = Literal["setuptools", "load", "load_inline", "ffi", "native"]

CPP_EXTENSION = "torch.utils.cpp_extension"


class Builder(NamedTuple):
    """A function or class whose call declares an extension. Its first parameter is the name."""

    module: str  # empty for a class that each project defines for itself
    name: str
    kind: Kind
    sources_at: int | None  # the position of `sources`, if it takes files

    @property
    def dotted(self) -> str:
        return f"{self.module}.{self.name}"

    @property
    def is_jit(self) -> bool:
        return self.kind in ("load", "load_inline")

    @property
    def word(self) -> str:
        """What a file must name to call it. `load` alone is too common to tell anything."""
        return self.module.rpartition(".")[2] if self.is_jit else self.name


CUDA = Builder(CPP_EXTENSION, "CUDAExtension", "setuptools", 1)
BUILDERS = (
    CUDA,
    Builder(CPP_EXTENSION, "CppExtension", "setuptools", 1),
    Builder(CPP_EXTENSION, "load", "load", 1),
    Builder(CPP_EXTENSION, "load_inline", "load_inline", None),
    Builder("torch.utils.ffi", "create_extension", "ffi", 2),
    Builder("", "CMakeExtension", "setuptools", None),
)
# The class of setuptools, distutils or Cython. It is torch's only where it is given torch's headers.
PLAIN = Builder("setuptools", "Extension", "setuptools", 1)
LOADERS = tuple(builder.dotted for builder in BUILDERS if builder.is_jit)
WORDS = tuple(dict.fromkeys(builder.word for builder in BUILDERS))
# Every one of WORDS has this in it, so one search of a file rules them all out.
SHARED_PART = "xtension"
# What makes native code reachable from Python.
BINDERS = ("PYBIND11_MODULE", "TORCH_LIBRARY", "RegisterOperators", "PyModule_Create")

_CPP_EXTENSION_WORDS = tuple(dict.fromkeys(b.word for b in BUILDERS if b.module == CPP_EXTENSION))
_NAME_ENDINGS = tuple(builder.name for builder in (*BUILDERS, PLAIN))
_PLAIN_CLASS = re.compile(r"(?:setuptools|distutils|Cython)\.(?:.*\.)?Extension")
_SETUPS = {"setuptools.setup", "distutils.core.setup", "numpy.distutils.core.setup", "skbuild.setup"}


class BuilderCall(NamedTuple):
    call: Value
    builders: tuple[Builder, ...]  # several where a condition chooses, in the order of the table


def uses_cpp_extension(source: Source) -> bool:
    """Whether the code of a Python file names `torch.utils.cpp_extension`, or a class of it."""
    return source.may_contain(SHARED_PART) and meanings.names_any(source, *_CPP_EXTENSION_WORDS)


def cpp_extension_users(project: Project) -> list[Source]:
    return project.remember(
        "cpp_extension users", lambda: list(filter(uses_cpp_extension, project.containing(SHARED_PART)))
    )


def binds(native: Source) -> bool:
    """Whether a native file makes a Python module, or registers operators."""
    return any(native.may_name(binder) and native.code.mentions(binder) for binder in BINDERS)


def imported_by(source: Source) -> list[Builder]:
    """The builders that a file imports by name. It may call them in a way that cannot be read."""
    if not source.may_contain(SHARED_PART):
        return []
    paths = imports.paths(source)
    return [builder for builder in BUILDERS if builder.dotted in paths]


def calls(source: Source) -> list[BuilderCall]:
    def find() -> list[BuilderCall]:
        own_names = _from_own_modules(source)
        # What a file means that imports nothing of the project's does not change with the other files.
        keeper, key = (source.project, source) if own_names else (source.project.original, source.content)
        found = keeper.remember(("builders by place", key), lambda: dict(_by_place(source, own_names)))
        nodes = (node for node in source.module.nodes("call") if node.byte_range in found)
        return [BuilderCall(Value(source, node), found[node.byte_range]) for node in nodes]

    return source.project.remember(("builder calls", source), find)


def _by_place(source: Source, own_names: set[str]) -> Iterator[tuple[tuple[int, int], tuple[Builder, ...]]]:
    for node in source.module.nodes("call"):
        callee = Value(source, node).child("function")
        if _is_plainly_another(callee, own_names) or not any(source.module.arguments(node)):
            continue
        if found := _builders(callee):
            yield node.byte_range, found


def _from_own_modules(source: Source) -> set[str]:
    """The names, and `*`, that a file imports from the project."""
    return {each.bound for each in imports.of(source) if imports.modules_along(source, each.path)}


def _is_plainly_another(callee: Value, own_names: set[str]) -> bool:
    """Whether a callee is a built-in, a method or a library's function that is not named like a builder."""
    module, node = callee.source.module, callee.node
    if node.type not in ("identifier", "attribute") or callee.text.endswith(_NAME_ENDINGS):
        return False
    if node.type == "identifier":
        return "*" not in own_names and not names.binders(module, callee.text)
    head = node
    while head.type == "attribute":
        head = owner_of(head)
    if module[head] in SELVES:
        return False
    if not own_names:
        return True
    # Any name but that of a library may stand for one of the project's modules.
    binders = list(chain.from_iterable(names.binders(module, module[head]).values()))
    is_imported = bool(binders) and all(binder.type in edits.IMPORTS for binder in binders)
    return is_imported and own_names.isdisjoint((module[head], "*"))


def _builders(callee: Value) -> tuple[Builder, ...]:
    meant = _may_be(callee)
    found = tuple(builder for builder in BUILDERS if any(is_meant(builder, name) for name in meant))
    if any(builder.module == CPP_EXTENSION for builder in found):
        is_plain = any(map(_PLAIN_CLASS.fullmatch, meant))
    else:  # any such class may derive from the plain one
        is_plain = any(name.endswith(PLAIN.name) for name in meant)
    return (*found, PLAIN) if is_plain else found


def is_meant(builder: Builder, dotted: str) -> bool:
    owner, _, name = dotted.rpartition(".")
    if builder.module == CPP_EXTENSION:  # a project may keep a copy of that module
        return name == builder.name and "cpp_extension" in owner
    return name == builder.name and builder.module in ("", owner)


def _may_be(callee: Value) -> set[str]:
    """The names that a callee may have, also where it is a parameter or a loop's variable."""
    found: set[str] = set()
    for value in flow.trace(callee, _toward_callee, stop=_is_settled):
        meant = meanings.possible(value.source, value.node)
        found |= meant
        if meanings.UNKNOWN in meant and value.node.type in ("identifier", "attribute"):
            found.add(value.text)  # a class of this file has no other name
    return found


def _toward_callee(value: Value) -> list[Value]:
    """What a call gives is what the function returns, and never the function itself."""
    return list(flow.origins(value.child("function"))) if value.node.type == "call" else flow.parts(value)


def _is_settled(value: Value) -> bool:
    """Whether a value is a library's, or a function or class of the project's own."""
    source, node = value.source, value.node
    found = meanings.definitions(source, node)
    if not any(found):
        return meanings.UNKNOWN not in meanings.possible(source, node)
    return all(each and each.node.type in ("function_definition", "class_definition") for each in found)


def argument(call: Value, keyword: str, position: int) -> Value | None:
    """What a call gives for a parameter, by its keyword or at its position."""
    positional, keywords = call.source.module.arguments(call.node)
    if keyword in keywords:
        return call.at(keywords[keyword])
    return call.at(positional[position]) if position < len(positional) else None


def setup_calls(source: Source) -> list[Value]:
    """The calls that may be of the `setup()` of setuptools, or of one of its like."""
    calls = calls_named(source, "setup")
    return [call for call in calls if _SETUPS & meanings.possible(source, call.child("function").node)]


def calls_named(source: Source, last_name: str) -> list[Value]:
    """The calls of anything by this name or an alias of it, whoever defines it."""
    calls = map(edits.call_of, meanings.mentions(source, last_name))
    return [Value(source, call) for call in calls if call]
