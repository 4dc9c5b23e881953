"""A library that a script links, and that the toolkit or torch no longer has."""

import re
from collections.abc import Iterator
from itertools import pairwise

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.build.dropped import has_own_copy, is_dropped, may_be_needed
from thc2aten.fixers.build.flags import DROPPED_LIBRARIES, PASS_ON, PASS_TO_LINKER
from thc2aten.fixers.build.scripts import script_words
from thc2aten.project import Source
from thc2aten.project.builds import flow, toolkit_guards
from thc2aten.project.builds.builds import builds
from thc2aten.project.builds.destinations import destinations

_LINKER_OPTIONS = {"libraries", "extra_link_args", "extra_ldflags"}


@on_file("cpp_extension", language="python")
def dropped_library(source: Source, settings: Settings) -> Iterator[Site]:
    if not re.search(f"""["'l](?:{"|".join(DROPPED_LIBRARIES)})["' ]""", source.text):
        return
    declared = [build for build in builds(source) if build.is_torch]
    named = [value for build in declared for value in build.argument("libraries")]
    flags = [value for build in declared for value in build.argument("extra_link_args", "extra_ldflags")]
    words = [word for word in script_words.of_elements([*named, *flags]) if word.value.source is source]
    bare = {value.key for value in named}  # elsewhere a library's name comes after -l
    changes = {}
    for word in words:
        name = word.text.removeprefix("-l")
        if not is_dropped(name, settings.cuda) or toolkit_guards.may_be_for_others(word.value):
            continue
        if toolkit_guards.is_tested_for(word.value, name):
            continue
        if word.value.key in bare or name != word.text:
            successor = DROPPED_LIBRARIES[name]
            changes[word] = word.text.replace(name, successor) if successor else ""
    if changes:
        first = next(iter(changes))
        fix = script_words.edits(source.module, words, changes) or ()
        is_safe = all(destinations(source.module, word.value.node) <= _LINKER_OPTIONS for word in changes)
        if any(may_be_needed(source.project, word.text.removeprefix("-l")) for word in changes):
            is_safe = False
        given = (value for build in declared for value in build.argument("library_dirs"))
        folders = [text for value in given for text in flow.strings(value)]
        folders += (word.text.removeprefix("-L") for word in words if word.text.startswith("-L"))
        if any(_may_be_own(source, word.text.removeprefix("-l"), folders) for word in changes):
            is_safe = False
        if any(
            option.text in (*PASS_ON, *PASS_TO_LINKER) and word in changes for option, word in pairwise(words)
        ):
            fix = ()
        message = f"the library {first.text.removeprefix('-l')} is gone"
        yield Site(first.value.node.start_byte, fix, message, is_safe)


def _may_be_own(script: Source, library: str, folders: list[str]) -> bool:
    """Whether a folder that the linker searches is named after it, or holds it."""
    if any(library in folder.split("/") for folder in folders):
        return True
    # A computed start is mostly the script's folder.
    searched = (script.path.parent / folder.replace(flow.UNKNOWN, ".") for folder in folders)
    return has_own_copy(script.project, library, searched)
