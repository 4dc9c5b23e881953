"""The flags that a Python script gives a compiler together, and the sites that a ruling on them leads to."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.model import Severity, Site
from thc2aten.fixers.build.dead_words import PREFIXES
from thc2aten.fixers.build.flags import PASS_ON, Mend
from thc2aten.fixers.build.scripts import flag_uses, script_words
from thc2aten.fixers.build.scripts.script_words import ScriptWord
from thc2aten.project import Project, Source
from thc2aten.project.builds import borrowers, builders, companions, flow, inventory
from thc2aten.project.builds.builds import Build, builds, commands, mentions, scripts
from thc2aten.project.builds.flow import Value
from thc2aten.project.wording import has_match, has_text
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import statement_of
from thc2aten.syntax.python.tree import items

_FLAG_PARTS = ("-std", "std:c", "CXX11_ABI", "ccbin", *PREFIXES)
_PASS_FLAGS = ("extra_compile_args", "extra_cflags", "extra_cuda_cflags", "nvcc")
_NVCC = re.compile("(?i)nvcc")


class Compilation(NamedTuple):
    """The flags that go to a compiler together."""

    script: Source
    words: list[ScriptWord]
    build: Build | None = None
    command: Value | None = None

    @property
    def by_torch(self) -> bool:
        return self.build is not None and self.build.is_torch

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def includes_torch(self) -> bool:
        command = self.command
        return command is not None and (mentions(command, "include_paths") or mentions(command, "torch"))


class Ruling(NamedTuple):
    """What a rule makes of one compilation."""

    mend: Mend
    notice: str = ""
    safe: bool = True


Judge = Callable[[Compilation], Ruling | None]


def compilations(script: Source) -> list[Compilation]:
    def find() -> list[Compilation]:
        declared = [Compilation(script, script_words.of_elements(b.flags()), build=b) for b in builds(script)]
        run = ((line, words) for line in commands(script) for words in script_words.of_commands(line))
        return declared + [Compilation(script, words, command=line) for line, words in run]

    return script.project.remember(("compilations", script.path), find)


def flag_scripts(project: Project, selected: Sequence[Path]) -> list[Source]:
    """The scripts whose flags are torch's business."""

    def find() -> list[Source]:
        found = [*scripts(project, selected), *_takers_of_flags(project, selected)]
        found += filter(_builds_through_another_module, project.sources(selected))
        return [*dict.fromkeys(found), *_nvcc_callers(project, selected)]

    return project.remember(("flag scripts", *map(str, selected)), find)


def sites(project: Project, selected: Sequence[Path], judge: Judge) -> Iterator[Site]:
    """One site for each file, with all its flags: a leftover would become the whole list."""
    found = flag_scripts(project, selected)
    judged = [(each, judge(each)) for script in found for each in compilations(script)]
    # A flag that only builds without torch's headers get has a site of its own, so that it can stay.
    needed = {word for each, ruling in judged if _is_needed(ruling) for word in _changes(each, ruling)}
    changes: dict[tuple[Source, bool], dict[ScriptWord, str]] = {}
    for compilation, ruling in judged:
        for word, text in _changes(compilation, ruling).items():
            known = changes.setdefault((word.value.source, word in needed), {})
            known[word] = known.get(word, text) and text  # a removal outweighs another change
    takers: dict[ScriptWord, list[int]] = {}
    for index, (compilation, _) in enumerate(judged):
        for word in compilation.words:
            takers.setdefault(word, []).append(index)
    for (source, _), changed in changes.items():
        users = sorted({index for word in changed for index in takers[word]})
        yield _combined(source, changed, [judged[index] for index in users])
    traced = {word.value.key for word in takers}
    for script in found:
        yield from _untraced(script, judge, traced)


def _takers_of_flags(project: Project, selected: Sequence[Path]) -> list[Source]:
    """The scripts that may import flags from a selected module, through any number of others."""
    if not project.is_all(selected, "python"):
        for source in project.sources(selected):
            if source.may_contain(*_FLAG_PARTS) and not builders.uses_cpp_extension(source):
                indirect = filter(_builds_through_another_module, project.containing("ext_modules"))
                return [*builders.cpp_extension_users(project), *indirect]
    return []


def _builds_through_another_module(source: Source) -> bool:
    """Whether a script with flags of its own leaves it to a module to name torch's builders."""
    if source.language != "python" or not source.may_contain(*_FLAG_PARTS):
        return False
    if borrowers.includes(source):
        return True
    script = inventory.script_at(source) if source.may_contain("ext_modules") else None
    return script is not None and any(map(builders.uses_cpp_extension, script.modules))


def _nvcc_callers(project: Project, selected: Sequence[Path]) -> Iterator[Source]:
    """The other scripts that choose architectures for a torch project."""
    for source in project.sources(selected):
        if source.may_contain(*PREFIXES) and has_match(source, _NVCC):
            if not builders.uses_cpp_extension(source) and companions.serves_torch(source):
                yield source


def _is_needed(ruling: Ruling | None) -> bool:
    return ruling is not None and (ruling.safe or ruling.mend.stops_the_build)


def _changes(compilation: Compilation, ruling: Ruling | None) -> dict[ScriptWord, str]:
    return {compilation.words[index]: text for index, text in ruling.mend.changes.items()} if ruling else {}


def _site(place: Value, ruling: Ruling) -> Site:
    severity: Severity | None = None if ruling.mend.stops_the_build else "warning"
    return Site(place.node.start_byte, (), ruling.mend.fault, ruling.safe, severity, path=place.source.path)


def _combined(
    source: Source, changes: Mapping[ScriptWord, str], users: list[tuple[Compilation, Ruling | None]]
) -> Site:
    rulings = [ruling for _, ruling in users if ruling]
    worst = max(rulings, key=lambda v: (v.mend.stops_the_build, not v.safe, v.mend.fault, v.notice))
    words = [word for compilation, _ in users for word in compilation.words if word.value.source is source]
    edits = script_words.edits(source.module, words, changes) or ()
    site = _site(min(changes, key=lambda word: word.value.key).value, worst)._replace(
        edits=edits, notice=worst.notice if edits else "", related=sorted({c.script.path for c, _ in users})
    )
    if any(_is_harmed(*user, changes) for user in users):
        return site._replace(safe=False, message=f"{site.message}; another build uses the same flag")
    if not flag_uses.followed((word.value for word in changes), _is_torch_build):
        return site._replace(safe=False, message=f"{site.message}; the script has other uses for the flag")
    if any(_takes_what_follows(word) for compilation, _ in users for word in compilation.words):
        return site._replace(safe=False, message=f"{site.message}; -Xcompiler may be left without its value")
    return site


def _is_harmed(compilation: Compilation, ruling: Ruling | None, changes: Mapping[ScriptWord, str]) -> bool:
    """Whether it loses a flag that only another compilation is better without."""
    own = _changes(compilation, ruling)
    lost = {word for word in compilation.words if changes.get(word) == ""}
    return not compilation.by_torch and any(own.get(word) != "" for word in lost)


def _is_torch_build(call: Value) -> bool:
    def find() -> set[Node]:
        return {build.call.node for build in builds(call.source) if build.is_torch}

    return call.node in call.source.module.remember(("torch builds", call.source), find)


def _takes_what_follows(word: ScriptWord) -> bool:
    """Whether it is an option such as `-Xcompiler`, whose value is not written beside it."""
    module, node = word.value.source.module, word.value.node
    if module.string_value(node) not in PASS_ON:
        return False
    if listed := flow.target(word.value):
        return not module[statement_of(node).next_named_sibling].startswith(f"{module[listed]}.append(")
    following = node.next_named_sibling
    while following and following.is_extra:
        following = following.next_named_sibling
    return not following or following.type == "list_splat"


def untraced(script: Source, traced: set[flow.Key]) -> Compilation:
    """The strings in a build script's lists that cannot be followed to a compiler, as if they went to one."""
    holders = list(script.module.nodes("list", "tuple"))
    holders += (node for node in script.module.nodes("argument_list") if _appends(script, node))
    listed = (Value(script, item) for node in holders for item in items(node))
    words = script_words.of_elements(v for v in listed if v.node.type == "string" and v.key not in traced)
    return Compilation(script, words, Build(Value(script, script.module.root), is_torch=True))


def may_be_used(word: ScriptWord) -> bool:
    """Whether an untraced flag is in a list that something reads, in a script that passes flags."""
    script, node = word.value.source, word.value.node
    passes_flags = any(has_text(script, part) for part in _PASS_FLAGS)
    holder = node.parent or node
    if _appends(script, holder):
        return passes_flags and not flow.branches_around(holder)
    return passes_flags and any(names.consumers(script.module, holder))


def _appends(script: Source, holder: Node) -> bool:
    """Whether it is the argument list of an `append`, which may be through another name for a list."""
    is_given = holder.type == "argument_list"
    return is_given and script.module.field(holder.parent or holder, "function").endswith(".append")


def _untraced(script: Source, judge: Judge, traced: set[flow.Key]) -> Iterator[Site]:
    supposed = untraced(script, traced)
    ruling = judge(supposed)
    if ruling and ruling.mend.stops_the_build and (changes := _changes(supposed, ruling)):
        yield _site(next(iter(changes)).value, ruling)._replace(
            edits=script_words.edits(script.module, supposed.words, changes) or (),
            message=f"{ruling.mend.fault}, if this list reaches a compiler",
            safe=False,
            severity=None if any(map(may_be_used, changes)) else "warning",
        )
