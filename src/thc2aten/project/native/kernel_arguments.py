"""What an extension's native code does with one tensor that an entry point is given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from thc2aten.project.known import library
from thc2aten.project.known import tensor_members as members
from thc2aten.project.known.legacy import TORCH_NAMESPACES
from thc2aten.project.native import layout_checks, raw_memory
from thc2aten.project.native.facts import kept
from thc2aten.project.native.functions import Function
from thc2aten.project.native.handling import Handling
from thc2aten.project.native.trail import Calls, Trail, covers
from thc2aten.project.project import Source
from thc2aten.syntax.cpp import Call, Node, nodes, scopes, words_of

_WITH_TWO_RESULTS = ("sort_out", "topk_out", "max_out", "min_out", "kthvalue_out", "median_out", "mode_out")
_HARMLESS = ("device_of", "make_tuple", "make_pair", "save_for_backward", "mark_dirty")


class _Hold(NamedTuple):
    """How the tensor that an expression gives stands to the argument."""

    # Whether its strides are the caller's, surely or maybe, or in another order, or are seen to.
    strides: Literal["given", "maybe", "reordered", "settled"] = "given"
    memory: Literal["shared", "converted", "new"] = "shared"

    def with_strides(self, strides: Literal["maybe", "reordered"]) -> _Hold:
        is_settled = self.strides == "settled" or (self.strides == "maybe" and strides == "reordered")
        return self if is_settled else self._replace(strides=strides)


def handling(overloads: Iterable[Function], index: int) -> Handling:
    """What is done with one argument, by any of these functions. It is empty if there are none."""
    overloads = tuple(overloads)
    return _handling(overloads[0].source, overloads, index) if overloads else Handling(is_only_read=False)


@kept
def _handling(_: Source, overloads: tuple[Function, ...], index: int) -> Handling:
    trail = _Tensors()
    for function in overloads:
        for parameter in filter(lambda each: each.name, function.parameters[index : index + 1]):
            trail.add_variable(function.source, parameter, _Hold())
            checks = layout_checks.among(function.source, list(scopes.uses(parameter)))
            trail.found.must_be_contiguous |= any(each.refuses and each.is_certain for each in checks)
    return trail.follow()


class _Tensors(Trail[_Hold]):
    def __init__(self) -> None:
        super().__init__()
        self.found = Handling()
        self._memories: list[tuple[Source, Call, Calls, _Hold]] = []
        self._is_checked_by_name = False  # as a `TensorArg`, whose check may be far from the tensor's uses

    def follow(self) -> Handling:
        for source, node, hold in self:
            self._step(source, node, hold)
        for source, member, calls, hold in self._memories:
            is_vouched_for = self._is_checked_by_name and hold.strides == "given"
            self._memory(source, member, calls, hold.with_strides("maybe") if is_vouched_for else hold)
        return self.found

    def holding(self, source: Source, mentions: list[Node], state: _Hold) -> Iterator[tuple[Node, _Hold]]:
        """The mentions in the block of a check are seen to."""
        checks = [] if state.strides == "settled" else list(layout_checks.among(source, mentions))
        for mention, _ in super().holding(source, mentions, state):
            if any(covers(check.statement, mention) for check in checks):
                yield mention, state._replace(strides="settled")
            elif any(check.may_precede(mention) for check in checks):
                yield mention, state.with_strides("maybe")
            else:
                yield mention, state
        for check in checks if state == _Hold() else ():
            self.found.is_checked |= not check.is_buffer
            self.found.is_refused |= check.refuses
            self.found.is_copied_too_late |= check.is_premature
        self.found.has_own_layout |= bool(checks) and state.strides == "reordered"

    def _step(self, source: Source, node: Node, hold: _Hold) -> None:
        outer, (call, index) = node.parent or node, nodes.argument_of(node)
        is_target = node.role == "left" and node.inside("assignment_expression")
        if member := nodes.member_call_on(node):
            self._member(source, member, hold)
        elif is_target or (call and call.name == layout_checks.BUFFER):
            self._write(hold)
        elif _is_same_tensor(node):
            self.add(source, outer, hold)
        elif nodes.is_condition(node) or _is_compared_with_null(node):
            pass
        elif node.inside("binary_expression", "unary_expression"):
            self._computed_with(source, outer, hold)
        elif self.pass_on(source, node, hold) or node.inside("expression_statement"):
            pass
        elif node.inside("return_statement"):
            self.found.is_only_read &= hold.memory != "shared"
        elif call and _is_torchs(call):
            self._given_to_torch(source, call, index, hold)
        elif _is_assigned_to_a_view(node):
            self._computed_with(source, outer, hold)
        else:
            self._unseen(hold)

    def _member(self, source: Source, member: Call, hold: _Hold) -> None:
        found, name = self.found, member.name
        is_own = hold.memory == "shared"
        if is_own:
            found.members.add(name)
        if name in members.ABOUT_LAYOUT or _names_a_format(member):
            found.has_own_layout |= hold.strides != "settled" or is_own
        elif name in members.ACCESSORS or (name in members.POINTERS and not _gives_a_tensor(member)):
            self._memories.append((source, member, self.calls, hold))
        elif name in members.QUESTIONS:
            self._question(source, member, hold)
        elif name == "contiguous":
            found.is_copied |= is_own and hold.strides != "settled"
            found.shapes_a_buffer |= hold == _Hold("given", "new") and self._is_filled_in_vain(source, member)
            self.add(source, member.node, hold._replace(strides="settled"))
        elif name in (*members.VIEWS, *members.REORDERINGS, "data") and not _may_change_dtype(member):
            is_reordered = name in members.REORDERINGS
            self.add(source, member.node, hold.with_strides("reordered") if is_reordered else hold)
        else:
            found.is_only_read &= not is_own or _asks_for_device(member)
            if name not in members.ABOUT_TYPE and not (name == "storage" and nodes.is_condition(member.node)):
                self._operator(source, member, hold)

    def _is_filled_in_vain(self, source: Source, copy: Call) -> bool:
        """Whether a kernel writes to `buffer.contiguous().data_ptr()`, a copy that nothing keeps."""
        pointer = nodes.member_call_on(copy.node)
        if not pointer or pointer.name not in members.POINTERS or _gives_a_tensor(pointer):
            return False
        return raw_memory.access(source, pointer.node, self.calls, False).is_written

    def _operator(self, source: Source, call: Call, hold: _Hold) -> None:
        """One of ATen's, whose subject is the tensor."""
        name = call.name
        self.found.goes_unseen |= hold.memory == "shared"
        if _is_fresh(name) or "Contiguous" in words_of(call.argument_list.spelling):
            return
        if name in members.GRADIENTS:
            self._unseen(hold)
        elif name in members.CONVERSIONS:
            self.add(source, call.node, hold if hold.memory == "new" else hold._replace(memory="converted"))
        elif name == "clone" or name.endswith("_like"):
            self.add(source, call.node, hold._replace(memory="new"))
        elif name.removesuffix("_") in members.REORDERINGS:
            self.found.has_own_layout |= name.endswith("_") and hold.strides == "given"
            self.add(source, call.node, hold.with_strides("reordered"))
        elif name in (*members.VIEWS, *members.MAY_BE_VIEWS, *members.RESHAPINGS):
            self.add(source, call.node, hold)
        elif name.endswith(("_", "_out")) or name == "set_data":
            self._write(hold)
            self.add(source, call.node, hold)
        elif (result := library.member_result(library.TENSOR, name, ())) or not call.receiver:
            self.found.is_lost |= name == "storage" and hold.memory != "new"
            if not call.receiver or result in (library.TENSOR, library.TENSORS):
                self._computed_with(source, call.node, hold)
        else:
            self._unseen(hold)

    def _given_to_torch(self, source: Source, call: Call, index: int, hold: _Hold) -> None:
        name = call.name
        self.found.is_only_read &= hold.memory != "shared" or name == "device_of"
        if call.qualifier == "std":
            self.add(source, call.node, hold)
        elif name.endswith("Contiguous"):  # `at::checkContiguous` and its kin
            self._is_checked_by_name = self.found.is_checked = self.found.is_refused = True
        elif _is_harmless(name):
            pass
        elif index == 0 and not call.receiver:
            self._operator(source, call, hold)
        elif index == 1 and name in _WITH_TWO_RESULTS:
            self._write(hold)
        elif not name.endswith(("_", "_as", "_out")) and not _is_fresh(name):
            self._computed_with(source, call.node, hold)

    def _memory(self, source: Source, member: Call, calls: Calls, hold: _Hold) -> None:
        found, is_accessor = self.found, member.name in members.ACCESSORS
        access = raw_memory.access(source, member.node, calls, is_accessor)
        if hold.memory == "shared":
            found.is_launched |= access.is_launched
            found.is_only_read &= not is_accessor
            found.elements.update(node.spelling for node in member.template_arguments if not is_accessor)
        if hold.memory != "new":
            found.is_written |= access.is_written
            found.is_lost |= access.is_lost
        if access.is_indexed and hold.strides == "given":
            found.is_raw |= hold.memory == "shared"
            found.shapes_a_buffer |= hold.memory != "shared"
        found.may_matter |= access.is_indexed and hold.strides == "maybe"
        found.has_own_layout |= access.is_indexed and hold.strides == "reordered"

    def _question(self, source: Source, member: Call, hold: _Hold) -> None:
        found, dimension = self.found, _dimension(member)
        if member.name == "size" and dimension is not None:
            found.sizes.add(dimension)
        elif member.name == "is_contiguous":
            found.has_own_layout |= hold.strides == "reordered"
        elif member.name in ("stride", "strides") and hold.strides != "settled":
            uses = raw_memory.stride_uses(source, member.node)
            (found.strides if uses else found.idle_strides).add(dimension)
            found.has_own_layout |= any(map(raw_memory.is_compared, uses))

    def _computed_with(self, source: Source, result: Node, hold: _Hold) -> None:
        self.found.is_only_read &= hold.memory != "shared"
        if hold.strides != "settled":
            self.add(source, result, _Hold("maybe", "new"))

    def _write(self, hold: _Hold) -> None:
        self.found.is_written |= hold.memory != "new"

    def _unseen(self, hold: _Hold) -> None:
        found = self.found
        found.is_only_read &= hold.memory != "shared"
        found.goes_unseen |= hold.memory == "shared"
        found.may_matter |= hold.strides != "settled"
        found.is_lost |= hold.memory != "new"


def _is_same_tensor(node: Node) -> bool:
    """Whether what is around a node gives the tensor, a part of it, its address, or a list that holds it."""
    is_indexed = node.role == "argument" and node.inside("subscript_expression")
    outer = node.parent or node
    return bool(is_indexed or node.inside("initializer_list") or nodes.unary(outer, "*", "&"))


def _is_compared_with_null(node: Node) -> bool:
    other = nodes.other_operand(node, "==", "!=")
    return other is not None and other.spelling.endswith(("NULL", "nullptr", "nullopt"))


def _is_assigned_to_a_view(node: Node) -> bool:
    """As in `out[0] = node`, or `out += node`, which copy."""
    assignment = node.inside("assignment_expression")
    if not assignment:
        return False
    return assignment.operator != "=" or assignment.children[0].kind == "subscript_expression"


def _is_torchs(call: Call) -> bool:
    """Whether a call that the project does not define is known to keep no pointer."""
    if _is_harmless(call.name):
        return True
    if call.receiver:
        return library.member_result(library.TENSOR, call.name, ()) is not None
    if call.qualifier == "std":
        return call.name in ("move", "get")
    is_known = library.function_result("at", call.name, len(call.arguments)) is not None
    return call.qualifier.partition("::")[0] in (*TORCH_NAMESPACES, "thc2aten") or is_known


def _is_fresh(name: str) -> bool:
    return name.removeprefix("_sparse_") in members.FRESH


def _is_harmless(name: str) -> bool:
    return name in (*_HARMLESS, *layout_checks.CHECKS) or name.startswith(("check", "AT_"))


def _dimension(member: Call) -> int | None:
    written = member.arguments[0].spelling if member.arguments else ""
    return int(written) if written.isdigit() else None


def _names_a_format(member: Call) -> bool:
    takes_one = member.name in ("is_contiguous", "contiguous") and bool(member.arguments)
    return takes_one and "Contiguous" not in words_of(member.argument_list.spelling)


def _gives_a_tensor(member: Call) -> bool:
    return member.name == "data" and not member.template_arguments


def _may_change_dtype(member: Call) -> bool:
    """Whether a call may be of the `view` that takes a dtype, and not a shape."""
    if member.name != "view" or len(member.arguments) != 1:
        return False
    target = member.arguments[0]
    is_shape = target.kind in ("initializer_list", "number_literal", "unary_expression")
    return not is_shape and "sizes" not in words_of(target.text)


def _asks_for_device(member: Call) -> bool:
    """Whether a call is the first of `type().is_cuda()`."""
    question = nodes.member_call_on(member.node)
    return member.name == "type" and question is not None and question.name == "is_cuda"
