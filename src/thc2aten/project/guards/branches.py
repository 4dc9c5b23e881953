"""The tests on the way to a piece of Python, and the one evaluator of `and`, `or` and `not` among them."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.guards.passage import Passage, joined
from thc2aten.project.guards.way_out import through
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python.tree import Module, items

_CONNECTIVES = ("parenthesized_expression", "not_operator", "boolean_operator")
_DECIDING = ("block", "if_statement", "elif_clause", "conditional_expression", "boolean_operator")
_MAX_OPERANDS = 200  # of one chain. The grammar nests them, so a name in it costs as much as its length


class Condition(NamedTuple):
    test: Node
    wanted: bool  # the answer that leads to the place


def conditions(module: Module, node: Node) -> Iterator[Condition]:
    """Every test that decides whether a node runs, from the innermost outward."""
    for inner, outer in through(node, *_DECIDING):
        yield from _own_conditions(module, inner, outer)
        tests, count = _declined_before(module, inner, outer)
        for test in tests[:count]:
            yield Condition(test, False)


def own_conditions(module: Module, node: Node) -> Iterator[Condition]:
    """The tests of the branches that hold a node, without those of earlier branches and early returns."""
    for inner, outer in through(node, *_DECIDING):
        yield from _own_conditions(module, inner, outer)


def has_test(
    module: Module, node: Node, key: Hashable, holds: Callable[[Node], bool], early_returns: bool = True
) -> bool:
    """Whether `holds`, which `key` names, is true of any test on the way to a node."""

    def judge(condition: Condition) -> Passage:
        return Passage.BARRED if holds(condition.test) else Passage.TAKEN

    tallies: dict[Node, list[Passage]] = module.remember(("tallies", key), dict)
    return _narrowest(module, node, judge, tallies, early_returns) is Passage.BARRED


def _narrowest(
    module: Module,
    node: Node,
    judge: Callable[[Condition], Passage],
    tallies: dict[Node, list[Passage]],
    early_returns: bool = True,
) -> Passage:
    """`tallies` keeps the passage past the first n tests of each block and `if`, so none is judged twice."""
    found = Passage.TAKEN
    for inner, outer in through(node, *_DECIDING):
        for condition in _own_conditions(module, inner, outer):
            found = min(found, judge(condition))
        tests, count = _declined_before(module, inner, outer)
        if count and (early_returns or outer.type != "block"):
            tally = tallies.setdefault(outer, [])
            while (index := len(tally)) < count:
                passage = judge(Condition(tests[index], False))
                tally[index : index + 1] = [min([passage, *tally[index - 1 : index]])]
            found = min(found, tally[count - 1])
        if found is Passage.BARRED:
            break
    return found


def _own_conditions(module: Module, inner: Node, outer: Node) -> Iterator[Condition]:
    if outer.type in ("if_statement", "elif_clause"):
        test = outer.child_by_field_name("condition")
        if test and inner != test:
            yield Condition(test, inner.type == "block")
    elif outer.type == "conditional_expression":
        chosen, test, *_ = items(outer)
        if inner != test:
            yield Condition(test, inner == chosen)
    elif outer.type == "boolean_operator":
        test = outer.child_by_field_name("left")
        if test and inner != test:
            yield Condition(test, module.field(outer, "operator") == "and")


def _declined_before(module: Module, inner: Node, outer: Node) -> tuple[list[Node], int]:
    """The tests of the `elif`s or early returns of `outer`, and how many of them fail before `inner` runs."""
    if outer.type not in ("block", "if_statement"):
        return [], 0
    ends, tests = module.remember(("ways out", outer), partial(_ways_out, outer))
    return tests, bisect_right(ends, inner.start_byte)


def _ways_out(outer: Node) -> tuple[list[int], list[Node]]:
    ends, tests = [], []
    for part in items(outer):
        is_way_out = part.type == "elif_clause" or (part.type == "if_statement" and _returns(part))
        if is_way_out and (test := part.child_by_field_name("condition")):
            ends.append(part.end_byte)
            tests.append(test)
    return ends, tests


def _returns(choice: Node) -> bool:
    body = items(choice.child_by_field_name("consequence"))
    return bool(body) and body[-1].type == "return_statement"


def plain_tests(test: Node) -> Iterator[Node]:
    """The parts of a test, without its `and`, `or`, `not` and parentheses."""
    pending = [test]
    while pending:
        part = pending.pop()
        if part.type in _CONNECTIVES:
            pending += reversed(items(part))
        else:
            yield part


class Evaluator(ABC):
    """Evaluates the tests of one module. A subclass knows a subject, such as the toolkit."""

    mixed = Passage.UNSURE  # see `joined`

    def __init__(self, module: Module, subject: Hashable, walk: Walk) -> None:
        """Answers are kept under `subject`. Evaluators that follow names into each other share a walk."""
        self.module = module
        self._walk = walk
        self._tallies: dict[Node, list[Passage]] = module.remember(("passages", subject), dict)

    @abstractmethod
    def of_plain_test(self, test: Node, wanted: bool) -> Passage:
        """Whether a test with no `and`, `or` or `not` can give the wanted answer."""

    def to(self, node: Node) -> Passage:
        """Whether a run gets past every test on the way to a node."""
        return _narrowest(self.module, node, lambda condition: self.of_test(*condition), self._tallies)

    def of_test(self, test: Node, wanted: bool) -> Passage:
        return self._walk.ask((test, wanted), partial(self._of_test, test, wanted), Passage.UNSURE)

    def _of_test(self, test: Node, wanted: bool) -> Passage:
        while test.type in ("parenthesized_expression", "not_operator") and (inside := items(test)):
            if test.type == "not_operator":
                wanted = not wanted
            test = inside[0]
        if test.type != "boolean_operator":
            return self.of_plain_test(test, wanted)
        parts = [partial(self.of_test, operand) for operand in self._operands(test)]
        if len(parts) > _MAX_OPERANDS:
            return Passage.UNSURE
        return joined(parts, wanted, self.module.field(test, "operator") == "and", self.mixed)

    def _operands(self, chain: Node) -> Iterator[Node]:
        """All three of `a and b and c`, so that a long chain is not a deep one."""
        word = self.module.field(chain, "operator")
        pending = [chain]
        while pending:
            part = pending.pop()
            if part.type == "boolean_operator" and self.module.field(part, "operator") == word:
                pending += reversed(items(part))
            else:
                yield part
