"""Whether a Python script uses a value only with another toolkit, which is then its own business."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from tree_sitter import Node

from thc2aten.project.builds import flow, readers
from thc2aten.project.builds.flow import Value
from thc2aten.project.guards import branches, toolkit_numbers
from thc2aten.project.guards.branches import Condition, Evaluator
from thc2aten.project.guards.leads import leads_to
from thc2aten.project.guards.passage import COMPARISONS, Passage, of_answer
from thc2aten.project.guards.toolkit_numbers import release_in
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.project.project import Source
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python.edits import statement_of
from thc2aten.syntax.python.tree import ancestors, items

# What names suggest only ever withholds a fix.
_VERSION = re.compile(r"(?i)vers|_ver\b|major|minor|release|legacy|(?<![a-z])old|cu(?:da)?_?\d")
_TOOLKIT = re.compile(r"(?i)cuda|nvcc|metal|toolkit|ctk|^major$|\(major\b")
_PRESENCE = ("version.cuda", "version.hip")  # these are None in a torch that lacks the toolkit
_WHOLE_TESTS = ("comparison_operator", "boolean_operator")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def tests(value: Value) -> Iterator[Condition]:
    """The conditions on the way to a value."""
    yield from branches.conditions(value.source.module, value.node)
    for test in _filters(value):
        yield Condition(test, True)


def _filters(value: Value) -> Iterator[Node]:
    """The tests of the list comprehensions that a value goes through."""
    for outer in ancestors(value.node):
        if outer.type == "list_comprehension":
            yield from (items(clause)[0] for clause in items(outer) if clause.type == "if_clause")


def is_tested_for(value: Value, subject: str) -> bool:
    """Whether a test on the way to a value matches a regular expression."""
    module = value.source.module

    def matches(test: Node) -> bool:
        return re.search(subject, module[test]) is not None

    return branches.has_test(module, value.node, subject, matches) or any(map(matches, _filters(value)))


def may_be_for_others(value: Value) -> bool:
    """Whether a value may be meant for an older toolkit, or for a GPU that the user has."""
    return _by_tests(value, Toolkit()) < Passage.TAKEN


def reach(value: Value, cuda: Toolkit) -> Passage:
    """Whether the toolkit is given a value, going by where it stands and where its variable is read."""
    source = value.source
    found = min(_where_it_stands(value, cuda), _where_it_is_read(source, readers.holder_name(value), cuda))
    if source.project.remember(("provides for", source.path, cuda), lambda: _provides_for(source, cuda)):
        return min(found, Passage.UNSURE)
    return found


def _by_tests(value: Value, cuda: Toolkit) -> Passage:
    evaluator = _ToolkitTests(value.source, cuda)
    return min([evaluator.to(value.node), *(evaluator.of_test(test, True) for test in _filters(value))])


def _where_it_stands(value: Value, cuda: Toolkit) -> Passage:
    found = _by_tests(value, cuda)
    if _is_selected_from(value) or _is_in_a_test(value) or _is_overridden(value, cuda):
        return min(found, Passage.UNSURE)
    return found


def _where_it_is_read(source: Source, name: str, cuda: Toolkit) -> Passage:
    """The widest passage from a variable, through those that it goes into, to a last reader."""

    def receivers(least: Passage, giver: str) -> Iterator[str]:
        for use in readers.uses(source, giver):
            if _where_it_stands(use, cuda) >= least:
                yield readers.holder_name(use)

    def gets_through(least: Passage) -> bool:
        known: dict[str, bool] = source.project.remember(("readers", source, cuda, least), dict)
        return leads_to(name, lambda last: not readers.uses(source, last), partial(receivers, least), known)

    # Where variables only feed each other, no last reader is known, and so nothing stands in the way.
    if gets_through(Passage.TAKEN) or not gets_through(Passage.BARRED):
        return Passage.TAKEN
    return Passage.UNSURE if gets_through(Passage.UNSURE) else Passage.BARRED


def _is_selected_from(value: Value) -> bool:
    """Whether it stands in a table by version, or goes through a filter."""
    module = value.source.module
    for outer in ancestors(value.node):
        if outer.type == "pair" and release_in(module.field(outer, "key")):
            return True
        if outer.type in ("list_comprehension", "generator_expression"):
            if any(clause.type == "if_clause" for clause in items(outer)):
                return True
        if outer.type == "for_statement" and any(module.nodes("continue_statement", within=outer)):
            return True
        if outer.type == "case_clause" or module.field(outer, "function") == "filter":
            return True
    return False


def _is_in_a_test(value: Value) -> bool:
    module = value.source.module
    functions = (outer for outer in ancestors(value.node) if outer.type == "function_definition")
    return any(module.field(function, "name").startswith(("test_", "setUp")) for function in functions)


def _is_overridden(value: Value, cuda: Toolkit) -> bool:
    """Whether a later assignment gives its variable another value, with certain toolkits."""
    end = statement_of(value.node).end_byte
    for deciding, given in _assigned_by_toolkit(value.source, readers.target_of(value), cuda).items():
        if given[-1].node.start_byte > end and not deciding.issubset(tests(value)):
            later = takewhile(lambda each: each.node.start_byte > end, reversed(given))
            if any(not flow.are_exclusive(value.node, each.node) for each in later):
                return True
    return False


def _assigned_by_toolkit(
    source: Source, target: str, cuda: Toolkit
) -> dict[frozenset[Condition], list[Value]]:
    """The values that a target is given under tests of the toolkit, in order and by those tests."""

    def group() -> dict[frozenset[Condition], list[Value]]:
        found: dict[frozenset[Condition], list[Value]] = {}
        for value in readers.assignments(source, target):
            deciding = frozenset(
                each for each in tests(value) if _is_about_toolkit(value.at(each.test), cuda)
            )
            if deciding:
                found.setdefault(deciding, []).append(value)
        return found

    return source.module.remember(("assigned by toolkit", source, target, cuda), group)


def _provides_for(source: Source, cuda: Toolkit) -> bool:
    """Whether the script knows of this toolkit, and so may well keep its dead entries away from it."""
    module = source.module
    if source.may_contain(*toolkit_numbers.ASKS_THE_COMPILER):
        for node in module.nodes("identifier", "string"):
            if any(question in module[node] for question in toolkit_numbers.ASKS_THE_COMPILER):
                return True
    for node in module.nodes("comparison_operator"):
        if comparison := _toolkit_comparison(Value(source, node)):
            sign, literal = comparison
            if toolkit_numbers.provides_for(cuda, sign, release_in(literal.text)):
                return True
    return False


class _ToolkitTests(Evaluator):
    def __init__(self, source: Source, cuda: Toolkit) -> None:
        super().__init__(source.module, cuda, source.project.remember(("toolkit walk", cuda), Walk))
        self._source, self._cuda = source, cuda

    def of_plain_test(self, test: Node, wanted: bool) -> Passage:
        value = Value(self._source, test)
        if test.type == "comparison_operator":
            return _compared(value, wanted, self._cuda)
        if not _is_named(value):
            return Passage.TAKEN
        if _is_given_a_release(value):
            return Passage.UNSURE
        origins = _origins(value)
        if len(origins) == 1 and origins[0].node.type in _WHOLE_TESTS:
            return _ToolkitTests(origins[0].source, self._cuda).of_test(origins[0].node, wanted)
        return Passage.UNSURE if _is_about_toolkit(value, self._cuda) else Passage.TAKEN


def _is_about_toolkit(test: Value, cuda: Toolkit) -> bool:
    """Whether the toolkit may decide a part of a test, or the value of a name in it."""
    known: dict[Value, bool] = test.source.project.remember(("about toolkit", cuda), dict)
    parts = map(test.at, branches.plain_tests(test.node))
    return any(leads_to(part, partial(_shows_toolkit, cuda=cuda), _deciding, known) for part in parts)


def _shows_toolkit(test: Value, cuda: Toolkit) -> bool:
    if test.node.type == "comparison_operator":
        return min(_compared(test, True, cuda), _compared(test, False, cuda)) < Passage.TAKEN
    if not _is_named(test):
        return False
    if _is_given_a_release(test):
        return True
    origins = _origins(test)
    is_plain_alias = len(origins) == 1 and origins[0].node.type in _WHOLE_TESTS
    return not is_plain_alias and _VERSION.search(test.text) is not None


def _deciding(test: Value) -> Iterator[Value]:
    """The plain tests that decide the value of a name: those that it is given, and those that choose them."""
    if not _is_named(test):
        return
    origins = _origins(test)
    for origin in origins:
        deciding = [origin.node]
        if len(origins) > 1 or origin.node.type not in _WHOLE_TESTS:
            deciding += [condition.test for condition in tests(origin)]
        for each in deciding:
            yield from map(origin.at, branches.plain_tests(each))


def _is_named(test: Value) -> bool:
    return test.node.type in ("identifier", "attribute", "call") and not test.text.endswith(_PRESENCE)


def _is_given_a_release(test: Value) -> bool:
    positional, _ = test.source.module.arguments(test.node)
    return any(toolkit_numbers.may_choose(_literal(test.at(argument))) for argument in positional)


def _origins(test: Value) -> list[Value]:
    return list(flow.origins(test.child("function") if test.node.type == "call" else test))


def _compared(test: Value, wanted: bool, cuda: Toolkit) -> Passage:
    operands = [test.at(part) for part in items(test.node)]
    if comparison := _toolkit_comparison(test):
        sign, literal = comparison
        actual = toolkit_numbers.compare(cuda, sign, release_in(literal.text), literal.node.type == "string")
        return of_answer(actual, wanted)
    if operands[-1].node.type == "none":
        return Passage.TAKEN
    is_asked_for = test.child("operators").text == "in" and re.fullmatch(
        r"""["'][\d.]+[af]?["']""", operands[0].text
    )
    if wanted and is_asked_for and not release_in(operands[0].text.replace(".", "")):
        return Passage.BARRED
    if "capabilit" in test.text or _VERSION.search(test.text):
        return Passage.UNSURE
    if any(toolkit_numbers.may_choose(_literal(operand)) for operand in operands):
        return Passage.UNSURE
    return Passage.TAKEN


def _toolkit_comparison(test: Value) -> tuple[str, Value] | None:
    """The sign and the literal of `VERSION < 13`, where the version is the toolkit's."""
    operands = [test.at(part) for part in items(test.node)]
    sign = test.child("operators").text
    if len(operands) != 2 or sign not in COMPARISONS:
        return None
    subject, literal = operands
    if _literal(subject):
        subject, literal, sign = literal, subject, _MIRRORED.get(sign, sign)
    if not release_in(_literal(literal)) or re.search(r"(?i)minor|\[1\]|count", subject.text):
        return None
    texts = [subject.text, *(leaf.text for leaf in flow.leaves(subject))]
    if any(map(_TOOLKIT.search, texts)) and any(map(_VERSION.search, texts)):
        return sign, literal
    return None


def _literal(value: Value) -> str:
    """The text of a number, a string, a tuple of such, or `Version("11.1")`. Empty for anything else."""
    node = value.node
    if node.type in ("integer", "float", "string"):
        return value.text
    if node.type in ("tuple", "list", "set") and all(_literal(value.at(item)) for item in items(node)):
        return value.text
    if node.type == "call" and re.search(r"(?i)(?:version|parse)$", value.child("function").text):
        given = items(node.child_by_field_name("arguments"))
        return _literal(value.at(given[0])) if len(given) == 1 else ""
    return ""
