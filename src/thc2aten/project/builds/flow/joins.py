"""The calls that join the parts of a path: `os.path.join`, and the project's own wrappers of it."""

from thc2aten.project.builds.flow import writes
from thc2aten.project.builds.flow.values import Value
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names

_JOINS = ("os.path.join", "posixpath.join")
_MAKE_ABSOLUTE = ("os.path.abspath", "os.path.realpath")


def parts(call: Value) -> list[Value]:
    """What a call joins with slashes. Empty if it is not known to."""
    if _calls(call, _JOINS):
        return _positional(call)
    found = meanings.definition(call.source, call.child("function").node)
    if not found:
        return []
    function, module = Value(*found), found.source.module
    if function.node.type == "assignment" and (right := function.node.child_by_field_name("right")):
        function = function.at(right)
    if function.node.type == "lambda":
        results = [function.child("body").node]
    elif function.node.type == "function_definition" and not writes.is_decorated(function):
        results = names.results(module, function.node)
    else:
        return []
    return _through(function, function.at(results[0]), call) if len(results) == 1 else []


def _through(function: Value, result: Value, call: Value) -> list[Value]:
    """The parts that a wrapper joins, with this call's arguments in the place of its parameters."""
    found = []
    if _calls(result, _MAKE_ABSOLUTE) and (inner := _positional(result)):
        found.append(result.child("function"))  # it is no string, so it reads as an unknown folder
        result = inner[0]
    if not _calls(result, _JOINS):
        return []
    given = _arguments(function, call)
    for part in _positional(result):
        found += given.get(part.text, [part])
    return found


def _arguments(function: Value, call: Value) -> dict[str, list[Value]]:
    """By `name` or `*name`, what a call gives the parameters that are read once and never changed."""
    module, positional = function.source.module, _positional(call)
    found = {}
    for index, parameter in enumerate(writes.parameters(module, function.node)):
        name = module[writes.name_of(parameter)]
        is_rest = module[parameter].startswith("*")
        if len(list(edits.references(module, name, function.child("body").node))) == 1:
            if is_rest:
                found[f"*{name}"] = positional[index:]
            elif index < len(positional):
                found[name] = [positional[index]]
        if is_rest:
            break
    return {} if any(each.node.type.endswith("splat") for each in positional[:-1]) else found


def _calls(value: Value, functions: tuple[str, ...]) -> bool:
    if value.node.type != "call":
        return False
    source, callee = value.source, value.child("function")
    if meanings.callee(source, value.node) in functions:
        return True
    # No star import is proven to bind a name, but these are known to be in `os.path`.
    if callee.node.type != "identifier" or not names.is_free(source.module, callee.text, callee.node):
        return False
    is_offered = not meanings.possible(source, callee.node).isdisjoint(functions)
    return is_offered and not any(meanings.definitions(source, callee.node))


def _positional(call: Value) -> list[Value]:
    return [call.at(argument) for argument in call.source.module.arguments(call.node)[0]]
