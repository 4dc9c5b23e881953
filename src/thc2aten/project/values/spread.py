"""Where bools, bytes and integer tensors may get to, from the few places in a file that make them.

Rules start here and not at every operator. Whatever is proven or suspected to have a dtype is among its
holders, and so is much that is not: `proof` or `suspicion` decides.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.project.python import exports, imports, meanings
from thc2aten.project.values import glance, operations, variables, vocabulary
from thc2aten.project.values.facts import kept
from thc2aten.project.values.vocabulary import Dtype
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import (
    Module,
    callee_of,
    condition_of,
    items,
    left_of,
    owner_of,
    parent_of,
    right_of,
)

# A comparison gives no value to keep while it stands in the test that starts a line, outside any parentheses.
_TEST = re.compile(r"\n[ \t]*(?:if|elif|while|assert)\b(?:(?!else)[^\r\n():;]|\([^\r\n()<>=]*\))*")
_SIGNS = ("==", "!=", "<", ">")
_ENCLOSING = (
    *("parenthesized_expression", "unary_operator", "expression_list", "tuple"),
    *("keyword_argument", "argument_list"),
)
# Sums and products of masks are integers.
_MADE_OF: dict[Dtype, tuple[Dtype, ...]] = {
    "bool": ("bool",),
    "byte": ("byte",),
    "int": ("int", "byte", "bool"),
}
_WORDS = {
    dtype: [word for each in makers for word in vocabulary.introducing(each)]
    for dtype, makers in _MADE_OF.items()
}


def may_have(source: Source, dtype: Dtype) -> bool:
    """A gate: whether a file may have holders of bools, of bytes, or of integers of any size."""
    words = _WORDS[dtype]
    if named := [word for word in words if source.may_name(word)]:
        # Without a dot or an import, `max` and `any` are Python's own.
        if glance.code_of(source).may_match(_as_member(dtype)):
            return True
        if any(each.is_star or each.member in named for each in imports.of(source)):
            return True
    if "bool" in _MADE_OF[dtype] and source.may_contain(*_SIGNS):
        outside_tests = _TEST.sub("", glance.code_of(source).text).replace("->", "")
        if any(sign in outside_tests for sign in _SIGNS):
            return True
    return not exports.borrowed(source).keys().isdisjoint(words)


@cache
def _as_member(dtype: Dtype) -> re.Pattern[str]:
    return re.compile(rf"\.[\s\\]*(?:{'|'.join(_WORDS[dtype])})\b")


@kept
def holders(source: Source, dtype: Dtype) -> set[Node]:
    """The expressions that may have bools, bytes, or integers of any size."""
    return _Spread(source).all_from(_seeds(source, dtype))


def operators_on(source: Source, dtype: Dtype, *operators: str) -> list[Node]:
    """The uses of these operators that have a holder for an operand, in source order."""
    if not source.may_contain(*operators) or not glance.code_of(source).may_contain(*operators):
        return []
    if not may_have(source, dtype):
        return []
    found = set()
    for holder in holders(source, dtype):
        outer = parent_of(holder)
        if outer and source.module.field(outer, "operator") in operators:
            found.add(outer)
    return sorted(found, key=lambda node: (node.start_byte, -node.end_byte))


def _seeds(source: Source, dtype: Dtype) -> Iterator[Node]:
    for node in meanings.mentions(source, *_WORDS[dtype]):
        if node.type == "attribute" or meanings.of(source, node).startswith("torch."):
            yield node
            if call := edits.call_of(node):
                yield call
    if "bool" in _MADE_OF[dtype]:
        yield from source.module.with_tokens(*vocabulary.COMPARISONS)


class _Spread:
    def __init__(self, source: Source) -> None:
        self._source, self._module = source, source.module
        self._followed: set[tuple[str, str]] = set()
        self._buffers = {v: name for name, values in variables.buffers(self._module).items() for v in values}

    def all_from(self, seeds: Iterable[Node]) -> set[Node]:
        pending = list(seeds)
        found = set(pending)
        while pending:
            for node in self._takers(pending.pop()):
                if node not in found:
                    found.add(node)
                    pending.append(node)
        return found

    def _takers(self, value: Node) -> Iterable[Node]:
        """The expressions that may have their dtype from this one."""
        module, outer = self._module, parent_of(value)
        if value in self._buffers:
            return self._members(self._buffers[value])
        if not outer:
            return []
        match outer.type:
            case "assignment" if right_of(outer) == value:
                return [outer, *self._readers(outer)]
            case "return_statement":
                return self._calls(module.field(names.scope_of(outer), "name"))
            case "attribute":
                member = module.field(outer, "attribute")
                is_passed = member in vocabulary.PASSING_ON or member in vocabulary.SAME_ELEMENTS
            case "call" if callee_of(outer) == value:
                is_passed = True
            case "call":
                is_passed = self._passes_arguments_on(outer)
            case "subscript":
                is_passed = owner_of(outer) == value
            case "binary_operator":
                is_passed = module.field(outer, "operator") != "/"
            case "conditional_expression":
                is_passed = condition_of(outer) != value
            case kind:
                is_passed = kind in _ENCLOSING
        return [outer] if is_passed else []

    def _passes_arguments_on(self, call: Node) -> bool:
        found = operations.operation(self._source, call)
        return found is not None and (found.name in vocabulary.PASSING_ON or "dtype" in found.keywords)

    def _readers(self, assignment: Node) -> Iterator[Node]:
        module, whole = self._module, left_of(assignment)
        for target in _targets(module, whole):
            if target.type == "identifier":
                yield from names.uses(module, assignment, module[target])
            else:
                yield from self._members(module.field(target, "attribute"))

    def _members(self, name: str) -> list[Node]:
        return variables.members(self._module, name) if self._is_new("member", name) else []

    def _calls(self, name: str) -> list[Node]:
        if not name or not self._is_new("function", name):
            return []
        callees = [*self._module.identifiers(name), *variables.members(self._module, name)]
        return [call for callee in callees if (call := edits.call_of(callee))]

    def _is_new(self, kind: str, name: str) -> bool:
        is_new = (kind, name) not in self._followed
        self._followed.add((kind, name))
        return is_new


def _targets(module: Module, left: Node) -> list[Node]:
    """The variables, and the members of `self` or `ctx`, that the left side of an assignment names."""
    parts = items(left) if left.type.endswith(("pattern_list", "_pattern")) else [left]
    return [part for part in parts if part.type == "identifier" or variables.is_own_member(module, part)]
