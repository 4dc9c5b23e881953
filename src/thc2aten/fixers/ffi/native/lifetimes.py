"""C could leak a tensor to keep its data alive. A handle lets go when its scope ends or it is assigned."""

from thc2aten.core.model import Span
from thc2aten.fixers.ffi.draft import Blocked
from thc2aten.fixers.ffi.native.th_names import operation_of
from thc2aten.project import Source
from thc2aten.syntax.cpp import Declaration, Node, argument_of, as_call, bare, function_at, nodes, scopes

_LOOPS = ("for_statement", "while_statement", "do_statement")
_VIEWS = ("newSelect", "newNarrow", "newTranspose", "newUnfold", "newView", "newWithTensor", "storage")
_PASS_ON = ("parenthesized_expression", "cast_expression", "initializer_list", "comma_expression")


def check_lifetime(source: Source, pointer: Node, tensor: Node) -> None:
    if _may_dangle(pointer, tensor):
        message = "this pointer may outlive its tensor; keep the tensor in a variable as long"
        raise Blocked(source.path, pointer.start, message)


def _may_dangle(pointer: Node, tensor: Node) -> bool:
    """Whether `pointer`, the data of `tensor`, may be used after its last handle is gone."""
    tensor = bare(tensor)
    if as_call(tensor):
        return _may_be_own(tensor) and not _is_confined(pointer, pointer.statement.span)
    declared = scopes.variable(tensor)
    life = _life(declared, pointer) if declared else None
    return bool(life and not _is_confined(pointer, life))


def _life(tensor: Declaration, pointer: Node) -> Span | None:
    """Where the handle surely holds what it does at `pointer`. None if that is as long as C held it."""
    uses = list(scopes.uses(tensor))
    values = [value for value in (tensor.initializer, *map(nodes.assigned_value, uses)) if value]
    made = [value for value in values if _may_be_own(value)]
    operations = {use: operation_of(argument_of(use)[0]) for use in uses}
    frees = [use for use in uses if operations[use] in ("free", "freeCopyTo")]
    leaked = [value for value in made if not _is_freed(value, values, frees)]
    if not leaked and "retain" not in operations.values():
        return None
    ends = [value.start for value in values if value.start > pointer.start]
    ends += [loop.end for value in leaked if (loop := _loop_around(value)) and loop.holds(pointer)]
    scope = scopes.scope_of(tensor)
    if ends:
        return Span(pointer.statement.start, min(scope.end, *ends))
    return scope.span if is_local(tensor) or tensor.kind == "parameter" else None


def _is_freed(value: Node, values: list[Node], frees: list[Node]) -> bool:
    """Whether a later statement of the same block frees a value, before the variable is given another."""
    block = _block(value)
    replaced = min((other.start for other in values if other.start > value.start), default=block.end)
    return any(value.start < free.start < replaced and free.statement.parent is block for free in frees)


def _may_be_own(tensor: Node) -> bool:
    """The caller's tensor, or a view of it, needs no handle here to stay alive."""
    call = as_call(bare(tensor))
    if call and operation_of(call) in _VIEWS:
        named = (
            each for each in call.arguments[:2] if (v := scopes.variable(each)) and "Tensor" in v.type_name
        )
        return _may_be_own(viewed) if (viewed := next(named, None)) else True
    variable = scopes.variable(bare(tensor))
    return variable.kind != "parameter" if variable else tensor.spelling not in nodes.NULLS


def is_local(declared: Declaration) -> bool:
    is_lasting = scopes.is_global(declared) or "static" in declared.specifiers
    return declared.kind == "variable" and not is_lasting


def _block(node: Node) -> Node:
    return next((outer for outer in node.enclosing() if outer.kind == "compound_statement"), node)


def _loop_around(node: Node) -> Node | None:
    return next((outer for outer in node.enclosing() if outer.kind in _LOOPS), None)


def _is_confined(pointer: Node, life: Span, seen: frozenset[int] = frozenset()) -> bool:
    """Whether it is only read through, passed to calls, and kept in locals that are used within `life`."""
    pointer = _widest(pointer)
    target = pointer.parent.children[0] if pointer.parent and pointer.role == "right" else pointer
    is_assigned = pointer.role == "right" and pointer.inside("assignment_expression")
    if parameter := _parameter_for(pointer):
        return parameter.offset in seen or all(
            _is_only_lent(use, seen | {parameter.offset}) for use in scopes.uses(parameter)
        )
    if not is_assigned and not pointer.inside("init_declarator"):
        return not pointer.inside("return_statement", "initializer_pair")
    holder = scopes.assigned_variable(pointer) or _array_of(target)
    if not holder or not (is_local(holder) or holder.kind == "parameter"):
        return False
    uses = [] if holder.offset in seen else [u for u in scopes.uses(holder) if not nodes.assigned_value(u)]
    return all(
        life.start <= u.start < life.end and _is_confined(u, life, seen | {holder.offset}) for u in uses
    )


def _parameter_for(pointer: Node) -> Declaration | None:
    """What a function of this file calls a pointer that it is passed."""
    call, index = argument_of(pointer)
    if call:
        for function in scopes.outside_functions(pointer.code).get(call.name, ()):
            if function.kind == "function" and function.body and index < len(function.parameters):
                return function.parameters[index] if function.parameters[index].pointers else None
    return None


def _is_only_lent(use: Node, seen: frozenset[int]) -> bool:
    function = function_at(use)
    return bool(nodes.assigned_value(use)) or not function or _is_confined(use, function.node.span, seen)


def _widest(pointer: Node) -> Node:
    """The largest expression around a pointer that still points into the same memory."""
    while outer := pointer.parent:
        is_offset = outer.kind == "binary_expression" and outer.operator in ("+", "-")
        is_chosen = outer.kind == "conditional_expression" and pointer.role != "condition"
        if outer.kind == "subscript_expression" and outer.parent and nodes.unary(outer.parent, "&"):
            outer = outer.parent
        elif not (outer.kind in _PASS_ON or is_offset or is_chosen or nodes.unary(outer, "++", "--")):
            break
        pointer = outer
    return pointer


def _array_of(element: Node) -> Declaration | None:
    """The local array, if that is what is subscripted. What a pointer leads to may last any time."""
    array = scopes.variable(element.children[0]) if element.kind == "subscript_expression" else None
    return array if array and is_local(array) and "[" in array.declarator.text.partition("=")[0] else None
