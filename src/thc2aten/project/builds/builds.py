"""The extensions that Python scripts declare, and which of them are torch's."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.project import Project, Source

_TORCH_BUILDERS = {"CUDAExtension", "CppExtension", "load", "load_inline"}
_PLAIN_BUILDER = re.compile(r"(?:setuptools|distutils|Cython)\.(?:.*\.)?Extension")
_SETUPS = {"setuptools.setup", "distutils.core.setup", "numpy.distutils.core.setup", "skbuild.setup"}
_RUNNER = re.compile(r"system|[pP]open|run|spawn|(?:check_)?call|check_output|get(?:status)?output")
_FLAG_KEYWORDS = {"extra_compile_args", "extra_cflags", "extra_cuda_cflags", "define_macros"}


class Build(NamedTuple):
    call: Value
    is_torch: bool
    builders: frozenset[str] = frozenset()  # those of torch's that the call may be

    @property
    def is_jit(self) -> bool:
        return not self.builders.isdisjoint(("load", "load_inline"))

    def argument(self, *keywords: str, without: str = "") -> Iterator[Value]:
        """The elements of some keyword arguments, also where they come through `**options`."""
        positional, named = self.call.source.module.arguments(self.call.node)
        if "load" in self.builders:
            named = dict(zip(("extra_cflags", "extra_cuda_cflags"), positional[2:], strict=False)) | named
        for keyword in keywords:
            if keyword in named:
                yield from flow.elements(self.call.at(named[keyword]), without)
        if "extra_compile_args" in keywords and not self.is_jit:  # a build_ext class may add more
            for added in flow.stores(self.call.source, "extra_compile_args"):
                yield from flow.elements(added, without)
        for splat in (node for node in positional if node.type == "dictionary_splat"):
            for origin in flow.origins(self.call.at(splat.named_children[0])):
                yield from _entries(origin, keywords, without)

    def flags(self) -> list[Value]:
        def distinct() -> list[Value]:
            return list({value.key: value for value in self.argument(*sorted(_FLAG_KEYWORDS))}.values())

        return self.call.source.project.remember(("flags", self.call.key), distinct)

    def nvcc_flags(self) -> list[Value]:
        if self.builders == {"CppExtension"}:
            return []
        return list(self.argument("extra_compile_args", "extra_cuda_cflags", without="cxx"))


def _entries(origin: Value, keywords: Sequence[str], without: str) -> Iterator[Value]:
    module = origin.source.module
    for entry in module.nodes("pair", "keyword_argument", within=origin.node):
        if (module.field(entry, "key") or module.field(entry, "name")).strip("\"'") in keywords:
            yield from flow.elements(origin.at(entry), without)
    owner = origin.node.parent
    if owner and any(
        keyword in module.field(owner, "left") + module.field(owner, "name") for keyword in keywords
    ):
        yield from flow.elements(origin, without)


def scripts(project: Project, selected: Sequence[Path]) -> list[Source]:
    """The build scripts among `selected`, and those that may take flags from a module among them."""
    return project.remember(("scripts", *map(str, selected)), lambda: list(_scripts(project, selected)))


def _scripts(project: Project, selected: Sequence[Path]) -> Iterator[Source]:
    chosen = [source for source in project.sources(selected) if source.language == "python"]
    yield from (source for source in chosen if "cpp_extension" in source.text)
    if project.is_all(selected, "python"):
        return
    flags = ("-std=", "std:c", "gencode", "-arch=", "CXX11_ABI")
    modules = {
        s.path.stem for s in chosen if "cpp_extension" not in s.text and any(flag in s.text for flag in flags)
    }
    if modules:
        for source in project.sources(sorted(set(project.files("python")) - set(selected))):
            if "cpp_extension" in source.text and not modules.isdisjoint(source.words):
                yield source


def builds(script: Source) -> list[Build]:
    return script.project.remember(("builds", script.path), lambda: list(_builds(script)))


def _builds(script: Source) -> Iterator[Build]:
    module = script.module
    for node in module.nodes("call"):
        positional, keywords = module.arguments(node)
        has_more = len(positional) > 1 or any(argument.type == "dictionary_splat" for argument in positional)
        if not has_more and not keywords.keys() & {*_FLAG_KEYWORDS, "sources", "include_dirs", "libraries"}:
            continue
        call = Value(script, node)
        names = set(_meanings(call.child("function"), set()))
        builders = {name.rpartition(".")[2] for name in names if "cpp_extension" in name} & _TORCH_BUILDERS
        if builders:
            yield Build(call, True, frozenset(builders))
        if any(_PLAIN_BUILDER.fullmatch(name) if builders else name.endswith("Extension") for name in names):
            # Before CUDAExtension, a plain Extension was given torch's include paths.
            folders = keywords.get("include_dirs")
            yield Build(call, bool(folders and mentions(call.at(folders), "include_paths")))


def commands(script: Source) -> Iterator[Value]:
    """The command lines that a script runs itself, each a string or a list."""
    module = script.module
    for call in module.nodes("call"):
        if _RUNNER.fullmatch(module.field(call, "function").rpartition(".")[2]):
            positional, keywords = module.arguments(call)
            if line := next(iter(positional), keywords.get("args")):
                yield Value(script, line)


def mentions(value: Value, name: str) -> bool:
    return any(name in leaf.text for leaf in flow.leaves(value))


def _meanings(callee: Value, seen: set[flow.Key]) -> Iterator[str]:
    """The dotted names that may be called, also where a condition, a table or a function chooses."""
    if callee.key in seen:
        return
    seen.add(callee.key)
    module, node = callee.source.module, callee.node
    if node.type in ("identifier", "attribute"):
        yield from _imported_as(callee)
    if node.type != "call":
        for part in flow.parts(callee):
            yield from _meanings(part, seen)
        return
    function, arguments = callee.child("function"), list(map(callee.at, module.arguments(node)[0]))
    if function.text == "getattr" and len(arguments) > 1:
        owners = _imported_as(arguments[0])
        yield from (f"{owner}.{name}" for owner in owners for name in flow.strings(arguments[1]))
    elif function.text.endswith("partial") and arguments:
        yield from _meanings(arguments[0], seen)
    else:
        for result in flow.origins(function):
            yield from _meanings(result, seen)


def _imported_as(name: Value) -> set[str]:
    head, dot, rest = name.text.partition(".")
    imports = name.source.module.imports()
    found = {path + dot + rest for bound, path, _ in imports if bound == head}
    return found or {name.text, *(path.rstrip("*") + name.text for bound, path, _ in imports if bound == "*")}


def setup_arguments(script: Source, *keywords: str) -> Iterator[Value]:
    """What the setup script of a project that uses torch gives `setup()` under some keywords."""
    if "torch" not in script.text or not script.may_name("setup"):
        return
    module = script.module
    for call in module.nodes("call"):
        if module.field(call, "function").rpartition(".")[2] != "setup":
            continue
        if not _SETUPS.isdisjoint(_imported_as(Value(script, call.children[0]))):
            named = module.arguments(call)[1]
            yield from (Value(script, named[keyword]) for keyword in keywords if keyword in named)
