"""A library that a script links, and that the toolkit or torch no longer has."""

from collections.abc import Iterator
from itertools import pairwise

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.build.dropped import has_own_copy, is_dropped, may_be_needed
from thc2aten.fixers.build.flags import DROPPED_LIBRARIES, PASS_ON, PASS_TO_LINKER
from thc2aten.fixers.build.scripts import script_words
from thc2aten.fixers.build.scripts.script_words import ScriptWord
from thc2aten.project import Source
from thc2aten.project.builds import builders, flow, toolkit_guards
from thc2aten.project.builds.builds import Build, builds
from thc2aten.project.builds.destinations import reached_by

_LINKER_OPTIONS = {"libraries", "extra_link_args", "extra_ldflags"}


@on_file(*builders.WORDS, language="python")
def dropped_library(source: Source, settings: Settings) -> Iterator[Site]:
    if not builders.uses_cpp_extension(source):
        return
    declared = [build for build in builds(source) if build.is_torch]
    named = [value for build in declared for value in build.argument("libraries")]
    flags = [value for build in declared for value in build.argument("extra_link_args", "extra_ldflags")]
    words = [word for word in script_words.of_elements([*named, *flags]) if word.value.source is source]
    bare = {value.key for value in named}  # elsewhere a library's name comes after -l
    changes = {}
    for word in words:
        name = _library(word)
        is_linked = word.value.key in bare or name != word.text
        if is_linked and is_dropped(name, settings.cuda) and not _is_chosen(word):
            successor = DROPPED_LIBRARIES[name]
            changes[word] = word.text.replace(name, successor) if successor else ""
    if not changes:
        return
    first = next(iter(changes))
    fix = script_words.edits(source.module, words, changes) or ()
    if any(
        option.text in (*PASS_ON, *PASS_TO_LINKER) and word in changes for option, word in pairwise(words)
    ):
        fix = ()
    folders = _searched_folders(declared, words)
    is_safe = all(reached_by(word.value) <= _LINKER_OPTIONS for word in changes) and not any(
        may_be_needed(source.project, name) or _may_be_own(source, name, folders)
        for name in set(map(_library, changes))
    )
    yield Site(first.value.node.start_byte, fix, f"the library {_library(first)} is gone", is_safe)


def _library(word: ScriptWord) -> str:
    return word.text.removeprefix("-l")


def _is_chosen(word: ScriptWord) -> bool:
    """Whether the script links the library only with some toolkits, or where it is found."""
    value = word.value
    return toolkit_guards.may_be_for_others(value) or toolkit_guards.is_tested_for(value, _library(word))


def _searched_folders(declared: list[Build], words: list[ScriptWord]) -> list[str]:
    given = (value for build in declared for value in build.argument("library_dirs"))
    folders = [text for value in given for text in flow.strings(value)]
    return folders + [word.text.removeprefix("-L") for word in words if word.text.startswith("-L")]


def _may_be_own(script: Source, library: str, folders: list[str]) -> bool:
    """Whether a folder that the linker searches is named after it, or holds it."""
    if any(library in folder.split("/") for folder in folders):
        return True
    # A computed start is mostly the script's folder.
    searched = (script.path.parent / folder.replace(flow.UNKNOWN, ".") for folder in folders)
    return has_own_copy(script.project, library, searched)
