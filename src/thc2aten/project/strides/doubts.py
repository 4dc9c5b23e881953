"""Why it may be wrong to hand a kernel contiguous copies of some of its tensors."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from thc2aten.core.model import Span
from thc2aten.project.age.written_for import is_older
from thc2aten.project.known import library, tensor_members
from thc2aten.project.known.library import Type
from thc2aten.project.native import types
from thc2aten.project.native.functions import Function
from thc2aten.project.native.handling import Handling
from thc2aten.project.operator.callers import Caller
from thc2aten.project.project import Source
from thc2aten.project.strides import layouts
from thc2aten.project.values import operations, variables
from thc2aten.syntax.cpp import Call, nodes, scopes, words_of
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import contains, enclosing, items, owner_of, parent_of

_MEMORY_FORMATS = (1, 5)  # before this release, little code meant any layout but the contiguous one
_ABOUT_LAYOUT = (
    "stride",
    "as_strided",
    "empty_strided",
    "storage_offset",
    "data_ptr",
    "transpose_",
    "t_",
    "set_",
)
_PYTHONS_CONTAINERS = ("object", "list", "tuple", "dict", "args", "kwargs", "sequence", "IValue")
_REORDERED = "a transposed or expanded tensor, whose layout may be meant"


def is_a_tensor(kind: Type | None) -> bool:
    """Or an optional one."""
    is_optional = kind and kind.name.endswith("optional") and kind.arguments == (library.TENSOR,)
    return bool(is_optional) or kind == library.TENSOR


def in_function(function: Function, copied: Mapping[int, Handling]) -> Iterator[str]:
    """`copied` has the tensors by their place among the parameters."""
    for place, declared in enumerate(function.parameters):
        name, handling = declared.name, copied.get(place)
        if not handling:
            kind = types.declared_type(function.source, declared)
            if not is_a_tensor(kind) and _may_hold_tensors(function.source, kind):
                yield f"the tensors in {name} would keep their strides"
        elif handling.is_lost:
            yield f"{name} goes where it cannot be followed, and may be written to or kept there"
        elif handling.strides and not is_older(function.source, _MEMORY_FORMATS):
            yield f"some strides of {name} are followed, so a copy of it may be needless"
        elif "&" in declared.declarator.spelling and any(map(nodes.assigned_value, scopes.uses(declared))):
            yield f"{name} is a reference that is assigned to"
        elif "const" in words_of(declared.node.text.partition("<")[2].rpartition(">")[0]):
            yield f"{name} holds a const tensor, which cannot be replaced"
    if function.declared and function.source.code.directives_in(
        Span(function.declared.offset, function.body.start)
    ):
        yield "its parameters depend on an #if"
    if _is_method(function):
        yield "the object's own tensors would keep their strides"


def in_native_callers(calls: list[Call]) -> Iterator[str]:
    for argument in (each for call in calls for each in call.arguments):
        made_by = filter(None, map(nodes.as_call, scopes.value_of(argument).walk("call_expression")))
        members = [call.name for call in made_by]  # the last to be called comes first
        if members[:1] != ["contiguous"] and not set(members).isdisjoint(tensor_members.REORDERINGS):
            yield f"native code hands over {_REORDERED}"


def in_python_callers(function: Function, calling: list[Caller], places: list[int]) -> Iterator[str]:
    for caller in calling:
        source, name = caller.source, caller.source.path.name
        if word := _layout_spoken_of(caller):
            yield f"{name} uses {word}, so another layout may be meant"
        given = [*filter(None, (operations.argument_at(source, caller.call, place) for place in places))]
        given += source.module.arguments(caller.call)[1].values() if caller.call else ()
        if any(layouts.may_be_reordered(source, node) for node in (*given, *_given_to_wrapper(caller))):
            yield f"{name} hands over {_REORDERED}"
        if caller.call and any(_comes_with_its_pitch(source, caller.call, node) for node in given):
            yield f"{name} hands over a slice with a size of the whole, which may be its pitch"
    if not any(each.call for each in calling) and is_older(function.source, _MEMORY_FORMATS) is False:
        yield "its callers cannot be read, and may see to that or mean another layout"


def _comes_with_its_pitch(source: Source, call: Node, argument: Node) -> bool:
    """As in `kernel(whole[:, 2:], whole.size(1))`. The first size of the whole is no pitch."""
    module = source.module
    wholes = {module[each] for value in names.values(module, argument) if (each := _sliced(source, value))}
    variables_given = (each for each in operations.by_position(module, call) if each.type == "identifier")
    places = [call, *(binder for each in variables_given for binder in names.bindings(module, each))]
    for member in (*module.identifiers("size"), *module.identifiers("shape")) if wholes else ():
        size = parent_of(member)
        if size and module.field(size, "object") in wholes and any(contains(each, size) for each in places):
            if not module[parent_of(size) or size].endswith(("(0)", "[0]")):
                return True
    return False


def _sliced(source: Source, value: Node) -> Node | None:
    """The tensor that a value is a block of."""
    if value.type == "subscript":
        return owner_of(value) if len(items(value)) > 2 else None
    found = operations.operation(source, value)
    return found.subject if found and found.name in ("narrow", "select") else None


def _is_method(function: Function) -> bool:
    declared = function.declared
    if not declared or "static" in declared.specifiers:
        return False
    owner = declared.node.code.qualifier(declared.offset).rpartition("::")[2]
    return bool(declared.owner) or ">" in owner or any(function.source.classes(owner))


def _may_hold_tensors(source: Source, kind: Type | None) -> bool:
    """A container of tensors at any depth, one of Python's, or an object of a class that has some."""
    if not kind:
        return False
    name = kind.name.rpartition("::")[2]
    if kind.name == library.TENSOR.name or (name in _PYTHONS_CONTAINERS and not kind.arguments):
        return True
    has_members = any("Tensor" in words_of(each.node.text) for each in source.classes(name))
    return has_members or any(_may_hold_tensors(source, each) for each in kind.arguments)


def _layout_spoken_of(caller: Caller) -> str:
    module, wrapper = caller.source.module, _wrapper(caller)
    if any(module.identifiers("channels_last")):
        return "channels_last"
    for word in _ABOUT_LAYOUT:
        if any(contains(wrapper, each) and edits.call_of(each) for each in variables.members(module, word)):
            return word
    return ""


def _given_to_wrapper(caller: Caller) -> Iterator[Node]:
    """The arguments that the same file calls the wrapper with."""
    module = caller.source.module
    if name := module.field(_wrapper(caller), "name"):
        for mention in edits.references(module, name):
            if call := edits.call_of(edits.attribute_of(mention) or mention):
                yield from operations.by_position(module, call)


def _wrapper(caller: Caller) -> Node:
    """The class around a call, or else its function."""
    return enclosing(caller.mention, "class_definition") or names.scope_of(caller.mention)
