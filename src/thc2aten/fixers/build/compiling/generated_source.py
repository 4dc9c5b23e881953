"""A script that compiles the C of an old Cython, where it could compile the Cython file."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source, wording
from thc2aten.project.builds import builders, flow, generated, inventory, naming
from thc2aten.project.builds.flow import Value
from thc2aten.project.builds.generated import Generated
from thc2aten.project.guards import python as guards
from thc2aten.project.operator import operator_path
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits

_CYTHON = re.compile(r"\b[Cc]ython")


@on_file(builders.PLAIN.name, "CppExtension", builders.CUDA.name, language="python")
def generated_source(source: Source, settings: Settings) -> Iterator[Site]:
    return editable(source, _sites(source))


def _sites(script: Source) -> Iterator[Site]:
    for entry, path in naming.listed_files(script):
        file = generated.at(script.project, path)
        if not file or not file.stale_version or entry.source is not script:
            continue
        if script.project.finder.reason_to_leave(path):
            continue
        stale = f"{path.name} is the output of Cython {file.stale_version}, and no longer compiles"
        if file.origin and wording.has_text(script, file.origin.name) and wording.has_match(script, _CYTHON):
            continue  # it falls back on the C where there is no Cython
        if file.origin and _can_respell(entry, file):
            text = script.module.string_value(entry.node) or ""
            edit = edits.with_content(entry.node, text.removesuffix(path.suffix) + file.origin.suffix)
            yield Site(entry.node.start_byte, [edit], stale)
        else:
            site = Site(entry.node.start_byte, message=f"{stale}; {file.advice}")
            yield site._replace(severity="error") if _is_needed(script, file) else site


def _can_respell(entry: Value, file: Generated) -> bool:
    """Whether the entry is a plain string, and Cython is sure to turn the `.pyx` into that very file."""
    script, call = entry.source, entry.node.parent
    if (
        entry.node.type != "string"
        or file.origin != file.path.with_suffix(".pyx")
        or not _runs_cython(script)
    ):
        return False
    if not (script.module.string_value(entry.node) or "").endswith(file.path.name):
        return False
    while call and call.type in ("list", "keyword_argument", "argument_list"):
        call = call.parent
    if not call or all(each.call.node != call for each in builders.calls(script)):
        return False  # the list may have other uses
    language = script.module.arguments(call)[1].get("language")
    is_cpp = flow.strings(entry.at(language)) == ["c++"] if language else False
    is_plain = meanings.callee(script, call) not in {builder.dotted for builder in builders.BUILDERS}
    return is_plain and file.path.suffix == (".cpp" if is_cpp else ".c")


def _runs_cython(script: Source) -> bool:
    """Whether all that `setup()` is given has gone through `cythonize`."""
    for call in builders.setup_calls(script):
        listed = script.module.arguments(call.node)[1].get("ext_modules")
        if listed and listed.type == "call" and not guards.may_be_guarded(script, listed):
            return (meanings.callee(script, listed) or "").startswith("Cython.Build")
    return False


def _is_needed(script: Source, file: Generated) -> bool:
    """Whether the script builds the operator too, or the operator's path imports the module."""
    imported = operator_path.imported_names(script.project)
    return inventory.script_at(script) is not None or file.path.stem in imported
