"""Which extensions a project has, what each compiles, and which script builds it.

`migrate`, `verify` and `doctor` all ask here. A function that takes a file reads that file and what it
imports, unless it has to ask `borrowers`. One that takes the project searches every file once, and parses
those that may declare something. The commands that build an extension are in `routes`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

from thc2aten.project.builds import borrowers, builders, builds, flow, source_lists
from thc2aten.project.builds.builders import Builder, Kind
from thc2aten.project.builds.flow import Value
from thc2aten.project.guards import python as guards
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits

ScriptKind = Literal["setuptools", "jit", "ffi"]

_EXT_MODULES = "ext_modules"
_USUAL_NAMES = ("setup.py", "build.py")
_PYBIND = "PYBIND11_MODULE"
_BOUND_NAME = re.compile(rf"{_PYBIND}\s*\(\s*(?!TORCH_EXTENSION_NAME\b)(\w+)")
_KERNEL_ENDING = re.compile(r"""\.cu\b|["'*]cu["']""")


class Extension:
    """One call of a builder, or one native file that binds itself to Python with no script to declare it.

    A call in a loop or in a helper function is one Extension with several names.
    """

    def __init__(self, declarer: Source, call: Value | None = None, made_by: Sequence[Builder] = ()) -> None:
        self.declarer = declarer
        self.call = call
        self.made_by = made_by  # several where a condition chooses
        self.kind: Kind = made_by[0].kind if made_by else "native"

    @property
    def is_jit(self) -> bool:
        return self.kind in ("load", "load_inline")

    @cached_property
    def names(self) -> list[str]:
        """The dotted names that it may have, with `flow.UNKNOWN` for a part that only a run would tell."""
        if not self.call:
            return _BOUND_NAME.findall(self.declarer.code.mask)
        name = builders.argument(self.call, "name", 0)
        return list(dict.fromkeys(flow.strings(name))) if name else []

    @cached_property
    def script(self) -> Script | None:
        """What is run to build it. None if no script is seen to, as where CMake or Make does."""
        if not self.call:
            return None
        if own := script_at(self.declarer):
            return own
        return next((each for each in scripts(self.declarer.project) if self.declarer in each.modules), None)

    @property
    def folder(self) -> Path:
        return folder_of(self.declarer.project, self.declarer.path) or self.declarer.path.parent

    @cached_property
    def sources(self) -> list[Path]:
        """The files that it is seen to compile. There may be more: those that are guarded or not traced."""
        if not self.call:
            return [self.declarer.path]
        position = self.made_by[0].sources_at
        listed = None if position is None else builders.argument(self.call, "sources", position)
        if not listed or guards.may_be_guarded(self.declarer, self.call.node):
            return []
        found = source_lists.trace(listed, self.declarer.path.parent)
        if not found and self.script and self.script.source is not self.declarer:
            return source_lists.trace(listed, self.script.folder)
        return found


class Script:
    """A Python file that builds extensions when it is run or, for the kind "jit", imported."""

    def __init__(self, source: Source, kind: ScriptKind) -> None:
        self.source, self.path = source, source.path
        self.folder = source.path.parent
        self.kind = kind

    @cached_property
    def modules(self) -> list[Source]:
        """The other files that declare its extensions: those that a setup script imports or runs."""
        return list(_helpers(self.source)) if self.kind == "setuptools" else []

    @cached_property
    def extensions(self) -> list[Extension]:
        """Empty where it makes them in a way that cannot be read."""
        taken = [each for module in self.modules for each in declared_in(module) if not each.is_jit]
        return [*declared_in(self.source), *taken]

    @property
    def takes_commands(self) -> bool:
        """Whether it must be told what to do, as with `build_ext`."""
        return self.kind == "setuptools" and not meanings.names_any(self.source, "script_args")

    @property
    def files(self) -> list[Source]:
        return [self.source, *self.modules]

    def builds_all_of(self, other: Script) -> bool:
        """Whether another script need not be run. To import a flag or a function from it is not enough."""
        if other.source not in self.modules:
            return False
        if any(other.source in _run_by(file) for file in self.files):
            return True
        statements = (edits.statement_of(call.node) for call in builders.setup_calls(other.source))
        if other.folder == self.folder and any(s.parent == other.source.module.root for s in statements):
            return True  # the import runs its `setup()`
        return bool(other._handed_to_setup) and other._handed_to_setup <= self._handed_to_setup

    @cached_property
    def _handed_to_setup(self) -> set[flow.Key]:
        """The calls that make the entries of its `ext_modules`."""
        entries: list[Value] = []
        for call in builders.calls_named(self.source, "setup"):
            if listed := self.source.module.arguments(call.node)[1].get(_EXT_MODULES):
                entries += flow.elements(call.at(listed))
        values = (value for entry in entries for value in flow.trace(entry, lambda _: ()))
        return {value.key for value in values if value.node.type == "call"}

    @property
    def names_cuda(self) -> bool:
        return any(map(names_cuda, self.files))


def declared_in(source: Source) -> list[Extension]:
    """The torch extensions that the calls in one Python file declare, in source order."""
    return list(_declared(source).values())


def declared_by(call: Value) -> Extension | None:
    return _declared(call.source).get(call.key)


def script_at(source: Source) -> Script | None:
    """The file as a script, if running it builds a torch extension."""

    def classify() -> Script | None:
        kind = _script_kind(source)
        return Script(source, kind) if kind else None

    if not _may_declare(source) and not source.may_contain(_EXT_MODULES):
        return None
    return source.project.remember(("script at", source), classify)


def names_cuda(source: Source) -> bool:
    """Whether a Python file calls CUDAExtension or hands it on, or names kernels."""
    if any(builders.CUDA in each.made_by for each in declared_in(source)) or names_kernels(source):
        return True
    mentions = meanings.mentions(source, builders.CUDA.name)
    return any(builders.CUDA.dotted in meanings.possible(source, node) for node in mentions)


def names_kernels(source: Source) -> bool:
    """Whether a string of a Python file holds the ending `cu`."""
    return any(_KERNEL_ENDING.search(source.module[node]) for node in source.module.nodes("string"))


def speaks_of_a_build(source: Source) -> bool:
    """Whether a file's own code names a builder or `ext_modules`.

    Ask this first in a folder that may be no project, since `script_at` may search all that lies below it.
    """
    return meanings.names_any(source, *builders.WORDS) or _names_ext_modules(source)


def script_in(project: Project, folder: Path) -> Script | None:
    """The script that builds the extensions of a folder ahead of time. None if there is no telling which."""

    def among(paths: Iterable[Path]) -> list[Script]:
        found = map(script_at, filter(speaks_of_a_build, project.sources(filter(project.holds, paths))))
        return [script for script in found if script and script.kind != "jit"]

    if usual := among(folder / name for name in _USUAL_NAMES):
        return usual[0]
    others = among(folder.glob("*.py"))
    return others[0] if len(others) == 1 else None


def scripts(project: Project) -> list[Script]:
    def find() -> list[Script]:
        candidates = {*_possible_declarers(project), *project.containing(_EXT_MODULES)}
        found = map(script_at, sorted(candidates, key=lambda source: source.path))
        return [script for script in found if script]

    return project.remember("build scripts", find)


def extensions(project: Project) -> list[Extension]:
    def find() -> list[Extension]:
        return [*declared(project), *_named_natives(project), *_other_natives(project)]

    return project.remember("extensions", find)


def declared(project: Project) -> list[Extension]:
    """The extensions that Python files declare. Unlike `extensions`, it reads no native file."""

    def find() -> list[Extension]:
        return [each for source in _possible_declarers(project) for each in declared_in(source)]

    return project.remember("declared extensions", find)


def importable(project: Project) -> dict[str, list[tuple[str, Extension]]]:
    """By the last part of its name, each module that is built ahead of time, with the name in full."""

    def index() -> dict[str, list[tuple[str, Extension]]]:
        found: dict[str, list[tuple[str, Extension]]] = {}
        for extension in (*declared(project), *_named_natives(project)):
            if extension.is_jit:
                continue
            for name in extension.names:
                for last in _imported_as(name):
                    found.setdefault(last, []).append((name, extension))
        return found

    return project.remember("importable extensions", index)


def folders(project: Project) -> dict[Path, list[Source]]:
    """The folder of each extension, with the scripts and the declaring files that stand in it."""

    def find() -> dict[Path, list[Source]]:
        sources = [script.source for script in scripts(project)]
        sources += [extension.declarer for extension in declared(project)]
        sources += filter(builders.imported_by, project.containing(builders.SHARED_PART))
        found: dict[Path, list[Source]] = {}
        for source in dict.fromkeys(sources):
            found.setdefault(source.path.parent, []).append(source)
        # A loader that has no sources of its own is part of the extension around it.
        native_folders = {path.parent for path in project.files("c++")}
        with_sources = {above for folder in native_folders for above in (folder, *folder.parents)}
        return {f: found[f] for f in found if f in with_sources or found.keys().isdisjoint(f.parents)}

    return project.remember("extension folders", find)


def folder_of(project: Project, path: Path) -> Path | None:
    """The folder of the innermost extension around a file."""

    def find() -> Path | None:
        known = folders(project)
        return next((folder for folder in path.parents if folder in known), None)

    return project.remember(("folder of", os.path.dirname(path)), find)


def _may_declare(source: Source) -> bool:
    return source.may_contain(builders.SHARED_PART) or borrowers.includes(source)


def _possible_declarers(project: Project) -> list[Source]:
    borrowing = project.sources(sorted(borrowers.paths(project)))
    return list(dict.fromkeys([*project.containing(builders.SHARED_PART), *borrowing]))


def _declared(source: Source) -> dict[flow.Key, Extension]:
    def find() -> dict[flow.Key, Extension]:
        found: dict[flow.Key, Extension] = {}
        if not meanings.names_any(source, *builders.WORDS) and not borrowers.includes(source):
            return found
        for call, possible in builders.calls(source):
            if possible != (builders.PLAIN,) or builds.has_torch_headers(call):
                found[call.key] = Extension(source, call, possible)
        return found

    if not _may_declare(source):
        return {}
    return source.project.remember(("declared in", source), find)


def _imported_as(name: str) -> list[str]:
    package, _, last = name.rpartition(".")
    inner = package.rpartition(".")[2]
    # The package `nms` of a ported ffi extension hands on what its `_nms` has.
    spellings = [last, inner] if inner and last == f"_{inner}" else [last]
    return [spelling for spelling in spellings if spelling.isidentifier()]


def _script_kind(source: Source) -> ScriptKind | None:
    if source.language != "python":
        return None
    own = declared_in(source)
    # A script that has both ways chooses between them when it runs.
    if any(extension.kind == "ffi" for extension in own) and not builders.uses_cpp_extension(source):
        return "ffi"
    if (own or _names_ext_modules(source)) and _calls_setup(source):
        return "setuptools" if _is_for_torch(source) else None
    return "jit" if any(extension.is_jit for extension in own) else None


def _calls_setup(source: Source) -> bool:
    """A function of that name counts whoever defines it, if it is handed the extensions."""
    calls = builders.calls_named(source, "setup")
    is_handed = any(_EXT_MODULES in source.module.arguments(call.node)[1] for call in calls)
    return is_handed or bool(builders.setup_calls(source))


def _names_ext_modules(source: Source) -> bool:
    if not source.may_name(_EXT_MODULES):
        return False
    strings = (text for _, text in edits.literal_strings(source.module, source.module.root))
    return meanings.names_any(source, _EXT_MODULES) or _EXT_MODULES in strings


def _is_for_torch(setup: Source) -> bool:
    if (
        builders.uses_cpp_extension(setup)
        or _imports_torch(setup)
        or any(map(_imports_torch, _helpers(setup)))
    ):
        return True
    if not _runs_cmake(setup):
        return False
    units = source_lists.units_under(setup.project, setup.path.parent)
    return any(unit.uses_torch for unit in setup.project.sources(units))


def _imports_torch(source: Source) -> bool:
    return any(path.partition(".")[0] == "torch" for path in imports.paths(source))


def _runs_cmake(setup: Source) -> bool:
    words = (setup.module[node] for node in setup.module.nodes("identifier", "string"))
    has_lists = setup.project.holds(setup.path.with_name("CMakeLists.txt"))
    return has_lists and any("cmake" in word.lower() for word in words)


def _helpers(setup: Source) -> Iterator[Source]:
    """The files that declare an extension for setuptools, of those that a script reaches."""
    reached, seen = [setup], {setup}
    for source in reached:
        for other in (*_imported(source), *_run_by(source)):
            if other not in seen:
                seen.add(other)
                reached.append(other)
                kinds = [each.kind for each in builders.imported_by(other)]
                if "setuptools" in kinds or any(each.kind == "setuptools" for each in declared_in(other)):
                    yield other


def _imported(source: Source) -> Iterator[Source]:
    for path in imports.paths(source):
        yield from imports.modules_along(source, path)


def _run_by(source: Source) -> Iterator[Source]:
    """The files beside it that it runs with `runpy`, as the setup.py of a ported ffi extension does."""
    project = source.project
    if not source.may_name("run_path"):
        return
    for call in meanings.calls(source, "runpy.run_path"):
        paths = [source.path.parent / text for _, text in edits.literal_strings(source.module, call)]
        yield from project.sources(path for path in paths if path.suffix == ".py" and project.holds(path))


def _named_natives(project: Project) -> list[Extension]:
    """The files that give their module a name which no script around them declares."""

    def find() -> Iterator[Extension]:
        declared_names: set[tuple[Path, str]] = set()
        for each in declared(project):
            declared_names.update((each.declarer.path.parent, name.rpartition(".")[2]) for name in each.names)
        for source in project.mentioning(_PYBIND):
            if source.may_match(_BOUND_NAME) and source.uses_torch:
                extension = Extension(source)
                if any(declared_names.isdisjoint(product(source.path.parents, [n])) for n in extension.names):
                    yield extension

    return project.remember("named native extensions", lambda: list(find()))


def _other_natives(project: Project) -> Iterator[Extension]:
    """The files that bind themselves under no name of their own, outside all that scripts declare."""
    around = {extension.declarer.path.parent for extension in declared(project)}
    known = {path for each in (*declared(project), *_named_natives(project)) for path in each.sources}
    for binder in builders.BINDERS:
        for source in project.mentioning(binder):
            if source.path not in known and around.isdisjoint(source.path.parents):
                if builders.binds(source) and source.uses_torch:
                    known.add(source.path)
                    yield Extension(source)
