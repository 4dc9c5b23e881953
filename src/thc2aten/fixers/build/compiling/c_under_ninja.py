"""With ninja, BuildExtension hands every source to the C++ compiler, those of a module written in C too."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.builds import builders, flow, generated, source_lists
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits

_COMMAND = "BuildExtension"
_OPTION = "use_ninja"
_NEEDS_NINJA = "dlink"
_NINJA_SINCE = (1, 5)
_C_STANDARD = re.compile(r"-std=(?:c|gnu)\d")


@on_file(_COMMAND, language="python")
def c_under_ninja(source: Source, settings: Settings) -> Iterator[Site]:
    return editable(source, _sites(source))


def _sites(script: Source) -> Iterator[Site]:
    if not script.may_contain(".c'", '.c"') or meanings.names_any(script, _OPTION, _NEEDS_NINJA):
        return
    calls = builders.calls(script)
    plain = [call for call, possible in calls if possible == (builders.PLAIN,)]
    sure = (_file_of_c(call) for call in plain if _was_compiled_as_c(call))
    doubtful = chain(map(_file_of_c, plain), (_c_among_cpp(call) for call, each in calls if _is_set_up(each)))
    if name := next(filter(None, sure), None):
        yield from _without_ninja(script, name)
    elif name := next(filter(None, doubtful), None):
        yield from (site._replace(safe=False, severity="warning") for site in _without_ninja(script, name))


def _is_set_up(possible: Sequence[builders.Builder]) -> bool:
    return all(builder.kind == "setuptools" for builder in possible)


def _was_compiled_as_c(call: Value) -> bool:
    """C that was written under ninja may lean on C++, and gets torch's `-std=c++` unless it has its own."""
    given = call.source.module.arguments(call.node)[1].get("extra_compile_args")
    flags = (text for each in flow.elements(call.at(given)) for text in flow.strings(each)) if given else ()
    return bool(is_older(call.source, _NINJA_SINCE)) or any(map(_C_STANDARD.match, flags))


def _without_ninja(script: Source, name: str) -> Iterator[Site]:
    message = f"ninja would compile {name} as C++"
    for node in meanings.mentions(script, _COMMAND):
        if meanings.of(script, node) != f"{builders.CPP_EXTENSION}.{_COMMAND}" or not node.parent:
            continue
        member = edits.attribute_of(node)
        call = edits.call_of(member) if member else None
        if member and call and script.module.field(member, "attribute") == "with_options":
            yield Site(node.start_byte, [edits.add_argument(call, f"{_OPTION}=False")], message)
        elif node.parent.type in ("pair", "keyword_argument") or _is_stored_by_key(node):
            yield Site(node.start_byte, edits.add_method(node, f"with_options({_OPTION}=False)"), message)
        elif node.parent.type == "argument_list":
            yield Site(node.start_byte, message=message, severity="warning")


def _is_stored_by_key(node: Node) -> bool:
    """As in `cmdclass["build_ext"] = BuildExtension`."""
    target = node.parent.child_by_field_name("left") if node.parent else None
    return target is not None and target.type == "subscript"


def _c_among_cpp(call: Value) -> str | None:
    """An old C file that is not ready for a C++ compiler. It may compile all the same."""
    script, listed = call.source, builders.argument(call, "sources", 1)
    if not listed:
        return None
    for file in script.project.sources(source_lists.trace(listed, script.path.parent)):
        if file.is_c and not file.uses_torch and not generated.at(script.project, file.path):
            is_ready = any(each.may_contain("__cplusplus") for each in file.visible())
            if not is_ready and is_older(script, _NINJA_SINCE):
                return file.path.name
    return None


def _file_of_c(call: Value) -> str | None:
    """A hand-written source of an extension that is proven to be all C."""
    script, listed = call.source, builders.argument(call, "sources", 1)
    if not listed or not source_lists.has_known_endings(listed):
        return None
    texts = (text for each in flow.elements(listed) for text in flow.strings(each))
    if not all(text.endswith((".c", ".pyx")) for text in texts):
        return None
    files = list(script.project.sources(source_lists.trace(listed, script.path.parent)))
    own = [file for file in files if not generated.at(script.project, file.path)]
    if not own or not all(file.is_c and not file.uses_torch for file in own):
        return None
    language = script.module.arguments(call.node)[1].get("language")
    is_older_than_ninja = is_older(script, _NINJA_SINCE)
    if language:
        is_c = flow.strings(call.at(language)) == ["c"] and is_older_than_ninja is not False
    else:
        is_c = bool(is_older_than_ninja)
    return own[0].path.name if is_c else None
