"""A function that reads from `locals()` what `exec` defined, which Python 3.13 no longer keeps there."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.builds.builds import setup_arguments
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, items


@on_file("locals", language="python")
def setup_exec_locals(source: Source, settings: Settings) -> Iterator[Site]:
    if not source.may_name("exec") or not any(setup_arguments(source, "version", "name")):
        return
    module = source.module
    for function in module.nodes("function_definition"):
        runs = [call for call in _calls(source, function, "exec") if len(module.arguments(call)[0]) == 1]
        if not runs:
            continue
        reads = [call for call in _calls(source, function, "locals") if call.start_byte > runs[0].end_byte]
        if not any(map(_is_looked_into, reads)):
            continue
        if any(module.identifiers("namespace", function)) or any(module.arguments(run)[1] for run in runs):
            yield Site(reads[0].start_byte)
            continue
        body = function.child_by_field_name("body")
        first = next(outer for outer in ancestors(runs[0]) if outer.parent == body)
        code = [argument for run in runs for argument in module.arguments(run)[0]]
        fix = [
            edits.insert_before(module, first, "namespace = locals()"),
            *(Edit(each.end_byte, each.end_byte, ", globals(), namespace") for each in code),
            *(edits.replace(read, "namespace") for read in reads),
        ]
        # Code that is written here, and not read from a file, may use variables that the snapshot lacks.
        is_from_a_file = all(each.type in ("call", "identifier") for each in code)
        is_safe = is_from_a_file and not any(_reads_variable(module, read) for read in reads)
        has_other_reader = any(_calls(source, function, builtin) for builtin in ("eval", "vars", "dir"))
        yield Site(reads[0].start_byte, fix, safe=is_safe and not has_other_reader)


def _calls(source: Source, function: Node, builtin: str) -> list[Node]:
    found = filter(None, map(edits.call_of, source.module.identifiers(builtin, function)))
    own = (call for call in found if names.scope_of(call) == function)
    return [call for call in own if meanings.callee(source, call) == f"builtins.{builtin}"]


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
