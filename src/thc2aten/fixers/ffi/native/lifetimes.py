"""C could leak a tensor to keep its data alive. A handle lets go when its scope ends or it is assigned."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from thc2aten.core.model import Span
from thc2aten.fixers.ffi.draft import Blocked
from thc2aten.fixers.ffi.native.parts import operand_of
from thc2aten.fixers.ffi.native.th_names import operation_of
from thc2aten.project import Source
from thc2aten.syntax.cpp import Declaration, Node, argument_of, as_call, bare, function_at, nodes, scopes

_LOOPS = ("for_statement", "while_statement", "do_statement")
_VIEWS = (
    *("newSelect", "newNarrow", "newTranspose", "newUnfold", "newView", "newExpand"),
    *("newWithTensor", "storage"),
)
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


class _Handle(NamedTuple):
    """What happens to one tensor variable."""

    given_at: list[int]  # where each of its values starts, sorted
    leaking_loops: list[Node]  # those in which it is given a tensor that is never freed
    outlasts: bool  # C kept some tensor of it for longer than the variable does


def _life(tensor: Declaration, pointer: Node) -> Span | None:
    """Where the handle surely holds what it does at `pointer`. None if that is as long as C held it."""
    handle = pointer.code.remember(("handle", tensor.offset), lambda: _handle(tensor))
    if not handle.outlasts:
        return None
    following = bisect_right(handle.given_at, pointer.start)
    ends = handle.given_at[following : following + 1]
    ends += [loop.end for loop in handle.leaking_loops if loop.holds(pointer)]
    scope = scopes.scope_of(tensor)
    if ends:
        return Span(pointer.statement.start, min(scope.end, *ends))
    return scope.span if is_local(tensor) or tensor.kind == "parameter" else None


def _handle(tensor: Declaration) -> _Handle:
    uses = list(scopes.uses(tensor))
    values = [value for value in (tensor.initializer, *map(nodes.assigned_value, uses)) if value]
    given_at = sorted(value.start for value in values)
    operations = {use: operation_of(argument_of(use)[0]) for use in uses}
    frees = sorted((use for use in uses if operations[use] in ("free", "freeCopyTo")), key=_start)
    leaked = [value for value in values if _may_be_own(value) and not _is_freed(value, given_at, frees)]
    loops = dict.fromkeys(map(_loop_around, leaked))
    return _Handle(
        given_at, [loop for loop in loops if loop], bool(leaked) or "retain" in operations.values()
    )


def _is_freed(value: Node, given_at: list[int], frees: list[Node]) -> bool:
    """Whether a later statement of the same block frees a value, before the variable is given another."""
    block = _block(value)
    following = bisect_right(given_at, value.start)
    replaced = given_at[following] if following < len(given_at) else block.end
    between = frees[bisect_right(frees, value.start, key=_start) : bisect_left(frees, replaced, key=_start)]
    return any(free.statement.parent is block for free in between)


def _start(node: Node) -> int:
    return node.start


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


def _is_confined(pointer: Node, life: Span) -> bool:
    """Whether a pointer is only read through, passed to calls, and kept in locals that are used in `life`."""
    pending = [(pointer, life)]
    followed: set[tuple[int, Span | None]] = set()  # the variables, each with the life that it was held to
    for use, span in pending:
        whole = _widest(use)
        if parameter := _parameter_for(whole):
            if (parameter.offset, None) not in followed:
                followed.add((parameter.offset, None))
                pending += (
                    (read, owner.node.span) for read in _reads(parameter) if (owner := function_at(read))
                )
        elif _is_stored(whole):
            holder = _holder(whole)
            if not holder or not (is_local(holder) or holder.kind == "parameter"):
                return False
            if (holder.offset, span) not in followed:
                followed.add((holder.offset, span))
                reads = _reads(holder)
                if not all(span.start <= read.start < span.end for read in reads):
                    return False
                pending += ((read, span) for read in reads)
        elif whole.inside("return_statement", "initializer_pair"):
            return False
    return True


def _reads(variable: Declaration) -> list[Node]:
    return [use for use in scopes.uses(variable) if not nodes.assigned_value(use)]


def _is_stored(value: Node) -> bool:
    is_assigned = value.role == "right" and value.inside("assignment_expression")
    return bool(is_assigned or value.inside("init_declarator"))


def _holder(value: Node) -> Declaration | None:
    """The variable or the local array that a value is stored in."""
    target = operand_of(value.parent) if value.parent and value.role == "right" else value
    return scopes.assigned_variable(value) or _array_of(target)


def _parameter_for(pointer: Node) -> Declaration | None:
    """What a function of this file calls a pointer that it is passed."""
    call, index = argument_of(pointer)
    if call:
        for function in scopes.outside_functions(pointer.code).get(call.name, ()):
            if function.kind == "function" and function.body and index < len(function.parameters):
                return function.parameters[index] if function.parameters[index].pointers else None
    return None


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
    array = scopes.variable(operand_of(element)) if element.kind == "subscript_expression" else None
    return array if array and is_local(array) and "[" in array.declarator.text.partition("=")[0] else None
