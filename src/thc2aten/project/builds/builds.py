"""What a Python script hands to the compiler: the arguments of its builders, and its own command lines."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.project import Project, Source
from thc2aten.syntax.python.tree import items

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
        for argument in positional:
            if argument.type == "dictionary_splat":
                options, *_ = items(argument)
                for origin in flow.origins(self.call.at(options)):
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
    target = module.field(owner, "left") + module.field(owner, "name") if owner else ""
    if any(keyword in target for keyword in keywords):
        yield from flow.elements(origin, without)


def scripts(project: Project, selected: Sequence[Path]) -> list[Source]:
    """The build scripts among `selected`."""

    def find() -> list[Source]:
        return list(filter(builders.uses_cpp_extension, project.sources(selected)))

    return project.remember(("scripts", *map(str, selected)), find)


def builds(script: Source) -> list[Build]:
    """The calls that are given sources or flags to compile with, torch's or not."""
    return script.project.remember(("builds", script.path), lambda: list(_builds(script)))


def _builds(script: Source) -> Iterator[Build]:
    for call, possible in builders.calls(script):
        if not _has_more_than_a_name(call):
            continue
        if names := frozenset(each.name for each in possible if each.module == builders.CPP_EXTENSION):
            yield Build(call, True, names)
        if builders.PLAIN in possible:
            yield Build(call, has_torch_headers(call))


def _has_more_than_a_name(call: Value) -> bool:
    positional, keywords = call.source.module.arguments(call.node)
    if len(positional) > 1 or any(argument.type == "dictionary_splat" for argument in positional):
        return True
    return not keywords.keys().isdisjoint((*_FLAG_KEYWORDS, "sources", "include_dirs", "libraries"))


def has_torch_headers(call: Value) -> bool:
    """Before CUDAExtension, a plain Extension was given torch's include paths."""
    folders = call.source.module.arguments(call.node)[1].get("include_dirs")
    return folders is not None and mentions(call.at(folders), "include_paths")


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


def setup_arguments(script: Source, *keywords: str) -> Iterator[Value]:
    """What the setup script of a project that uses torch gives `setup()` under some keywords."""
    if not script.may_name("setup") or not _names_torch(script):
        return
    for call in builders.setup_calls(script):
        named = script.module.arguments(call.node)[1]
        yield from (call.at(named[keyword]) for keyword in keywords if keyword in named)


def _names_torch(script: Source) -> bool:
    """In a name or a string, as a requirement does."""
    if not script.may_contain("torch"):
        return False
    return any("torch" in script.module[node] for node in script.module.nodes("identifier", "string"))
