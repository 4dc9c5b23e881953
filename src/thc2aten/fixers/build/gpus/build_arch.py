"""Architectures in Python scripts: in nvcc's flags, and in TORCH_CUDA_ARCH_LIST."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Edit, Severity, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.dead_words import PREFIXES, refused_in
from thc2aten.fixers.build.gpus import loops, script_lists, script_uses, targets
from thc2aten.fixers.build.gpus.lists import Entry, ListMend, Mender
from thc2aten.fixers.build.scripts import flag_uses, script_words
from thc2aten.fixers.build.scripts.compilations import (
    Compilation,
    compilations,
    flag_scripts,
    may_be_used,
    untraced,
)
from thc2aten.fixers.build.scripts.script_words import ScriptWord
from thc2aten.project import Project, Source
from thc2aten.project.builds import arch_variable, flow, toolkit_guards
from thc2aten.project.builds.builds import builds, mentions
from thc2aten.project.builds.flow import UNKNOWN, Value
from thc2aten.project.builds.programs import CMAKES, MAKES
from thc2aten.project.guards.passage import Passage
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.project.wording import has_match, has_text
from thc2aten.syntax.python.edits import statement_of

_CUBIN = re.compile("(?i)cubin")
_BUILD_TOOLS = frozenset((*MAKES, *CMAKES))
_LISTS = {"CUDA_ARCHITECTURES": targets.cmake_target, arch_variable.NAME: targets.torch_target}
_HANDLE_TEXT = ("echo", "printf", "sed", "grep", "perl", "awk")


@on_project("python")
def build_arch(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    cuda = settings.cuda
    mender = Mender(cuda, script_lists.written)
    scripts = flag_scripts(project, selected)
    by_script = {script: list(_lists(script, cuda)) for script in scripts}
    users: dict[ScriptWord, set[Path]] = {}
    for script, lists in by_script.items():
        for entry in chain.from_iterable(lists):
            for word in (entry.word, entry.flag):
                users.setdefault(word, set()).add(script.path)
    for mend in mender.mends(entries for lists in by_script.values() for entries in lists):
        yield _site(mend)._replace(related=sorted(users[mend.place]))
    traced = {word.value.key for word in users}
    given = {word.value.key for script in scripts for each in compilations(script) for word in each.words}
    for script in scripts:
        yield from _untraced(script, mender, traced | given)
        yield from loops.sites(script, cuda, traced)
        for compilation in compilations(script):
            yield from _hidden_in_a_command(compilation, cuda)
            yield from _choice_turned_off(compilation)
            yield from _given_to_a_build_tool(compilation, cuda)


def _lists(script: Source, cuda: Toolkit) -> Iterator[list[Entry[ScriptWord]]]:
    for compilation in filter(_compiles, compilations(script)):
        yield list(script_lists.nvcc_entries(compilation.words, cuda))
    for given in arch_variable.given_values(script):
        values = (given, *arch_variable.added_values(script))
        entries = [e for each in values for e in script_lists.value_entries(each, targets.torch_target, cuda)]
        if not builds(script) and script.path.name != "setup.py":  # it may only ask torch about the list
            entries = [replace(entry, reach=min(entry.reach, Passage.UNSURE)) for entry in entries]
        yield entries


def _compiles(compilation: Compilation) -> bool:
    """Whether it is more than a command that merely prints, seeks or replaces a flag."""
    if not compilation.command:
        return True
    if not compilation.words or compilation.texts[0] in _HANDLE_TEXT:
        return False
    return any("nvcc" in leaf.text.lower() or ".cu" in leaf.text for leaf in flow.leaves(compilation.command))


def _site(mend: ListMend[ScriptWord]) -> Site:
    place = mend.place.value
    site = mend.site(place.node.start_byte, _edits(mend.changes))._replace(path=place.source.path)
    if doubt := _doubt(mend.changes):
        return site._replace(safe=False, message=f"{site.message}; {doubt}")
    return site


def _is_torchs_list_parsed(project: Project) -> bool:
    # Imported here, since it loads the readers of Make, CMake and shell, which few runs need.
    from thc2aten.fixers.build.files import other_uses

    return project.remember("torch's list is parsed", lambda: other_uses.parse_torchs_list(project))


def _doubt(changes: dict[ScriptWord, str]) -> str:
    if any(word.text.startswith("code=") and UNKNOWN not in word.text for word in changes):
        return "the flag is written in pieces"
    values = {word: text for word, text in changes.items() if targets.is_value(word.text)}
    for word, text in values.items():
        gains_ptx = targets.gains_torchs_ptx(word.text, text)
        is_parsed = gains_ptx and _is_torchs_list_parsed(word.value.source.project)
        if is_parsed or script_uses.is_read_otherwise(word.value, gains_ptx):
            return "the script has other uses for the number"
    scripts = flag_uses.followed((word.value for word in changes if word not in values), _is_compiler)
    if scripts is None:
        return "the script has other uses for the flag"
    if any(targets.gains_ptx(script_lists.written(word), text) for word, text in changes.items()):
        if any(has_match(script, _CUBIN) for script in scripts):
            return targets.MAY_BE_FOR_A_CUBIN
    return ""


def _is_compiler(call: Value) -> bool:
    def find() -> set[Node]:
        found = set()
        for compilation in filter(_compiles, compilations(call.source)):
            if compilation.build:
                found.add(compilation.build.call.child("arguments").node)
            elif compilation.command and compilation.command.node.parent:
                found.add(compilation.command.node.parent)
        return found

    return call.child("arguments").node in call.source.module.remember(("compilers", call.source), find)


def _edits(changes: dict[ScriptWord, str]) -> list[Edit]:
    """The edits for some changes. There are none unless all can be written."""
    if not all(word.span for word in changes):
        return []
    found = []
    for source in dict.fromkeys(word.value.source for word in changes):
        own = {word: text for word, text in changes.items() if word.value.source is source}
        literals = dict.fromkeys(word.value for word in own)
        words = [word for literal in literals for word in script_lists.words_of(literal)]
        edits = script_words.edits(source.module, words, own)
        if edits is None:
            return []
        found += [edit._replace(path=source.path) for edit in edits]
    return found


def _untraced(script: Source, mender: Mender[ScriptWord], traced: set[flow.Key]) -> Iterator[Site]:
    """Flags in a build script's lists that cannot be followed to a compiler."""
    if not script.may_contain(*PREFIXES):
        return
    words = untraced(script, traced).words
    for mend in mender.mends([list(script_lists.nvcc_entries(words, mender.cuda))]):
        if refused_in(mend.place.text, mender.cuda):
            is_likely = mend.is_error and may_be_used(mend.place)
            message = f"{mend.message}, if this list reaches a compiler" if mend.is_error else mend.message
            yield _site(replace(mend, message=message, is_safe=False, is_error=is_likely))


def _hidden_in_a_command(compilation: Compilation, cuda: Toolkit) -> Iterator[Site]:
    """The pieces of a command may hide what it shows once they are put together."""
    command = compilation.command
    if not command or not _compiles(compilation):
        return
    computed = [f.position for f in targets.nvcc_flags(compilation.texts) if not f.target.numbers]
    if not computed or (reach := toolkit_guards.reach(command, cuda)) is Passage.BARRED:
        return
    texts = (text for part in (command, *flow.elements(command)) for text in flow.strings(part))
    refused = {n for flag in targets.nvcc_flags(" ".join(texts).split()) for n in flag.target.refused(cuda)}
    refused -= {n for flag in targets.nvcc_flags(compilation.texts) for n in flag.target.refused(cuda)}
    if refused:
        is_a_probe = statement_of(command.node).type == "return_statement"
        place = compilation.words[computed[0]].value
        message = f"{cuda} refuses the architecture sm_{min(refused)}"
        severity: Severity | None = None if reach is Passage.TAKEN and not is_a_probe else "warning"
        yield Site(place.node.start_byte, message=message, severity=severity, path=place.source.path)


def _given_to_a_build_tool(compilation: Compilation, cuda: Toolkit) -> Iterator[Site]:
    """A setting such as `make ARCH=sm_52` or `cmake -DCMAKE_CUDA_ARCHITECTURES=52`."""
    if not compilation.command or _BUILD_TOOLS.isdisjoint(compilation.texts[:1]) or _compiles(compilation):
        return
    for word in chain.from_iterable(map(script_words.filled_in, compilation.words)):
        name, _, value = word.text.partition("=")
        refused = refused_in(value, cuda)
        for ending, read in _LISTS.items():
            if name.partition(":")[0].endswith(ending):
                refused += (n for entry in value.strip("\"'\\").split(";") for n in read(entry).refused(cuda))
        if refused and (reach := toolkit_guards.reach(word.value, cuda)) > Passage.BARRED:
            message = (
                f"{cuda} refuses the architecture sm_{refused[0]}, which is handed to {compilation.texts[0]}"
            )
            severity: Severity | None = None if reach is Passage.TAKEN else "warning"
            place = word.value
            yield Site(place.node.start_byte, message=message, severity=severity, path=place.source.path)


def _other_arch_words(compilation: Compilation) -> Iterator[ScriptWord]:
    """The nvcc flags that torch mistakes for a choice of architectures, because they hold "arch"."""
    if not compilation.build or not compilation.by_torch:
        return
    for word in script_words.of_elements(compilation.build.nvcc_flags()):
        if word.text.startswith("-I" + UNKNOWN):
            if "arch" in word.text + str(compilation.script.path.parent) and mentions(word.value, "__file__"):
                yield word
        elif "arch" in word.text and not targets.chooses_gpus(word.text):
            if not flags.is_relative(word.text, "-I"):  # which another rule moves
                yield word


def _choice_turned_off(compilation: Compilation) -> Iterator[Site]:
    word = next(_other_arch_words(compilation), None)
    if word and not has_text(compilation.script, "_get_cuda_arch_flags"):
        if not any(targets.nvcc_flags(compilation.texts)):
            message = (
                'this nvcc flag holds "arch", so torch ignores the GPU and TORCH_CUDA_ARCH_LIST, and nvcc '
                "builds for its oldest default. Move a folder to include_dirs, "
                "and a host flag to the cxx list"
            )
            place = word.value
            yield Site(place.node.start_byte, message=message, severity="warning", path=place.source.path)
