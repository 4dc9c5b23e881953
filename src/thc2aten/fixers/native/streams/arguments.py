"""The stream that a launch or a call is given, and how to give it the current one."""

from collections.abc import Iterator, Sequence

from thc2aten.fixers.native.streams.model import CURRENT, Work, unknown
from thc2aten.project import Source
from thc2aten.project.native.facts import walk_of
from thc2aten.syntax.cpp import NULLS, Declaration, Node, as_call, insert, nodes, replace, scopes, words_of

STREAM_TYPES = ("cudaStream_t", "CUDAStream")
_ZEROS = (*NULLS, "cudaStreamDefault")
_GETTERS = frozenset(
    {"getCurrentCUDAStream", "getCurrentCUDAStreamOnDevice"}
    | {"THCState_getCurrentStream", "THCState_getCurrentStreamOnDevice"}
)
_DEVICE_SETTERS = frozenset(
    {"cudaSetDevice", "set_device", "CUDAGuard", "OptionalCUDAGuard", "DeviceGuard", "OptionalDeviceGuard"}
)


def at_index(source: Source, listed: Node, index: int, defaults: Sequence[str] = ()) -> Iterator[Work]:
    """The work of a list that has its stream at an index. `defaults` are the arguments just before that."""
    given = listed.children
    missing = index - len(given)
    if given and is_current(source, given[-1]):
        return
    if missing > len(defaults) or listed.is_damaged or any(_may_be_several(source, each) for each in given):
        yield unknown(listed.start, "a call whose arguments cannot be counted")
    elif source.code.directives_in(listed.span):
        yield Work(listed.start, obstacle="a directive among a call's arguments", is_default=missing >= 0)
    elif missing < 0:
        yield from given_as(source, given[index])
    else:
        added = ", ".join([*defaults[len(defaults) - missing :], current_at(source, listed)])
        edit = insert(given[-1].end, f", {added}") if given else insert(listed.end - 1, added)
        yield Work(listed.start, [edit])


def given_as(source: Source, stream: Node) -> Iterator[Work]:
    if zero := _zero(source, stream):
        yield Work(stream.start, [replace(zero, current_at(source, zero))])
    elif not is_current(source, stream):
        yield unknown(stream.start, f"the stream `{stream.spelling}`")


def current_at(source: Source, place: Node) -> str:
    """The function's own `stream` if that will do. A kernel file may then need no header of torch's."""
    declared = scopes.lookup(place, "stream")
    if not declared or not (declared.kind == "parameter" or declared.initializer):
        return CURRENT
    code = source.code
    lambdas = (each for each in place.enclosing() if each.kind == "lambda_expression")
    is_captured = all(each.holds(declared.node) or _captures_all(each) for each in lambdas)
    is_compiled = set(code.conditions_at(declared.offset)) <= set(code.conditions_at(place.start))
    is_usable = is_captured and is_compiled and not any(_assigned_to(declared))
    is_usable = is_usable and not _outlives_its_device(source, declared)
    return declared.name if is_usable and _holds_current(source, declared) else CURRENT


def is_current(source: Source, stream: Node) -> bool:
    """A parameter counts, since each call of its function is judged by what it passes."""
    stream = _uncast(stream)
    if declared := scopes.variable(stream):
        return _holds_current(source, declared)
    call = as_call(stream)
    if call and call.name == "stream" and call.receiver:
        return is_current(source, call.receiver)
    return not _GETTERS.isdisjoint(source.expansion([call.name if call else stream.spelling]))


def is_zero(stream: Node) -> bool:
    return _uncast(stream).spelling in _ZEROS


def is_stream(declared: Declaration) -> bool:
    return not declared.pointers and declared.type_name.rpartition("::")[2] in STREAM_TYPES


def _holds_current(source: Source, declared: Declaration) -> bool:
    if not scopes.is_local(declared):
        return False
    values = list(_assigned_to(declared))
    if declared.kind == "parameter":
        is_judged = scopes.scope_of(declared).kind != "lambda_expression"
        return is_judged and is_stream(declared) and not values
    if declared.initializer:
        values.append(_first_value(declared.initializer))

    def work_out() -> bool:
        return bool(values) and all(is_current(source, each) for each in values)

    return walk_of(source, "current stream").ask(declared.identifier, work_out, False)


def _first_value(initializer: Node) -> Node:
    is_listed = initializer.kind in ("argument_list", "initializer_list")
    return (is_listed and initializer.first) or initializer


def _assigned_to(declared: Declaration) -> Iterator[Node]:
    """Each later value of a variable. Where its address is taken, that is the variable itself."""
    return (nodes.assigned_value(use) or use for use in scopes.uses(declared) if nodes.is_written(use))


def _outlives_its_device(source: Source, declared: Declaration) -> bool:
    """A stream belongs to the device that was current when it was asked for."""
    rest = source.code.mask[declared.offset : scopes.scope_of(declared).end]
    return not _DEVICE_SETTERS.isdisjoint(source.expansion(words_of(rest)))


def _zero(source: Source, stream: Node) -> Node | None:
    """The null that a stream is written as, where its variable is declared if that will do."""
    declared = scopes.variable(stream)
    if (
        declared
        and is_stream(declared)
        and scopes.is_local(declared)
        and "constexpr" not in declared.specifiers
    ):
        if not any(_assigned_to(declared)) and is_zero(value := scopes.value_of(stream)):
            return stream if _outlives_its_device(source, declared) else value
    return stream if is_zero(stream) else None


def _uncast(node: Node) -> Node:
    while cast := nodes.as_cast(node := nodes.bare(node)):
        _, node = cast
    return node


def _captures_all(closure: Node) -> bool:
    captures = closure.child("captures")
    return captures is not None and any(captures.walk("lambda_default_capture"))


def _may_be_several(source: Source, argument: Node) -> bool:
    call = as_call(argument)
    name = call.name if call else argument.spelling
    if name == "__VA_ARGS__" or argument.kind == "parameter_pack_expansion":
        return True
    macros = source.macros(name) if name.isidentifier() else ()
    return any(not owner.code.as_value(macro) for owner, macro in macros)
