"""What stops a setup script on today's setuptools, Python or toolkit, apart from its compiler flags."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.build import guards, script_words
from thc2aten.fixers.build.dropped import has_own_copy, is_dropped, may_be_needed
from thc2aten.fixers.build.flags import DROPPED_LIBRARIES, PASS_ON, PASS_TO_LINKER
from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.builds import builds, setup_arguments
from thc2aten.project.builds.destinations import destinations
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, items

_NUMBERS = re.compile(r"[vV]?(\d+(?:\.\d+)*)?(.*)", re.DOTALL)
_LINKER_OPTIONS = {"libraries", "extra_link_args", "extra_ldflags"}
_WRITTEN_OUT = re.compile(r"[\w.+ -]*", re.ASCII)


@on_file("setuptools", "distutils", language="python")
def setup_version(source: Source, settings: Settings) -> Iterator[Site]:
    for given in setup_arguments(source, "version"):
        literal = flow.literal(given)
        text = literal.source.module.string_value(literal.node) if literal else None
        if not literal or text is None or (mended := _as_pep_440(text)) == text:
            continue
        fix = [edits.with_content(literal.node, mended)] if literal.source is source else []
        site = Site(given.node.start_byte, fix, f"setuptools refuses the version {text!r}")
        is_template = not _WRITTEN_OUT.fullmatch(text) or "VERSION" in text  # a release script may fill it in
        if is_template or (literal != given and _may_be_placeholder(literal.source.module, text)):
            yield site._replace(safe=False, severity="warning")
        else:  # elsewhere the text may be shown or compared
            yield site._replace(safe=destinations(literal.source.module, literal.node) == {"version"})


def _may_be_placeholder(module: Module, text: str) -> bool:
    """A script may test a variable for being empty, and `exec` or `import *` may give it the real version."""
    if re.search(r"\d", text):
        return False
    return not text or any(module.identifiers("exec")) or any(module.nodes("wildcard_import"))


def _as_pep_440(text: str) -> str:
    """Whatever follows the numbers becomes a local label."""
    [(numbers, rest)] = _NUMBERS.findall(text)[:1]
    if numbers and not rest:
        return text
    from packaging.version import InvalidVersion, Version

    try:
        Version(text)
    except InvalidVersion:
        return "+".join(filter(None, (numbers or "0", ".".join(re.findall(r"[A-Za-z0-9]+", rest)))))
    return text


@on_file("locals", language="python")
def setup_exec_locals(source: Source, settings: Settings) -> Iterator[Site]:
    if not source.may_name("exec") or not any(setup_arguments(source, "version", "name")):
        return
    module = source.module
    for function in module.nodes("function_definition"):
        runs = [call for call in _calls(module, function, "exec") if len(module.arguments(call)[0]) == 1]
        copies = _calls(module, function, "locals")
        reads = [call for call in copies if runs and call.start_byte > runs[0].end_byte]
        if not any(map(_is_looked_into, reads)):
            continue
        if any(module.identifiers("namespace", function)) or any(module.arguments(run)[1] for run in runs):
            yield Site(reads[0].start_byte)
            continue
        body = function.child_by_field_name("body")
        first = next(outer for outer in ancestors(runs[0]) if outer.parent == body)
        ends = [module.arguments(run)[0][0].end_byte for run in runs]
        fix = [
            edits.insert_before(module, first, "namespace = locals()"),
            *(Edit(end, end, ", globals(), namespace") for end in ends),
            *(edits.replace(read, "namespace") for read in reads),
        ]
        # Code that is written here, and not read from a file, may use variables that the snapshot lacks.
        is_from_a_file = all(module.arguments(run)[0][0].type in ("call", "identifier") for run in runs)
        is_safe = is_from_a_file and not any(_reads_variable(module, read) for read in reads)
        has_other_reader = any(_calls(module, function, builtin) for builtin in ("eval", "vars", "dir"))
        yield Site(reads[0].start_byte, fix, safe=is_safe and not has_other_reader)


def _calls(module: Module, function: Node, builtin: str) -> list[Node]:
    found = filter(None, map(edits.call_of, module.identifiers(builtin, function)))
    own = (call for call in found if names.scope_of(call) == function)
    return [call for call in own if names.callee(module, call) == f"builtins.{builtin}"]


def _is_looked_into(call: Node) -> bool:
    return call.parent is not None and call.parent.type in ("subscript", "attribute")


def _reads_variable(module: Module, read: Node) -> bool:
    """Whether the key may be a variable of the function, which the earlier snapshot would lack."""
    if not _is_looked_into(read):
        return True
    use = read.parent
    arguments = use.parent.child_by_field_name("arguments") if use and use.parent else None
    keys = items(arguments if use and use.type == "attribute" else use)
    key = next((text for node in keys if (text := module.string_value(node))), None)
    return not key or any(module.identifiers(key, names.scope_of(read)))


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
        if not is_dropped(name, settings.cuda) or guards.may_be_for_others(word.value):
            continue
        if guards.is_tested_for(word.value, name):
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
