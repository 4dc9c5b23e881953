"""Whether a Python script uses a value only with another toolkit, which is then its own business."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from tree_sitter import Node

from thc2aten.fixers.build import toolkit_tests
from thc2aten.fixers.build.toolkit_tests import COMPARISONS, Reach, release_in
from thc2aten.project import Source
from thc2aten.project.builds import flow, readers
from thc2aten.project.builds.flow import Value
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.python.guards import conditions
from thc2aten.syntax.python.tree import ancestors, items

# What names suggest only ever withholds a fix.
_VERSION = re.compile(r"(?i)vers|_ver\b|major|minor|release|legacy|(?<![a-z])old|cu(?:da)?_?\d")
_TOOLKIT = re.compile(r"(?i)cuda|nvcc|metal|toolkit|ctk|^major$|\(major\b")
_PRESENCE = ("version.cuda", "version.hip")  # these are None in a torch that lacks the toolkit
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_DEEPEST_NAME = 4


def tests(value: Value) -> Iterator[tuple[Node, bool]]:
    """The conditions on the way to a value, each with the answer that leads there."""
    for inner, outer in pairwise([value.node, *ancestors(value.node)]):
        yield from conditions(value.source.module, inner, outer)
        if outer.type == "list_comprehension":
            yield from ((items(clause)[0], True) for clause in items(outer) if clause.type == "if_clause")


def is_tested_for(value: Value, subject: str) -> bool:
    return any(re.search(subject, value.source.module[test]) for test, _ in tests(value))


def may_be_for_others(value: Value) -> bool:
    """Whether it may be meant for an older toolkit, or for a GPU that the user has."""
    return _by_tests(value, Toolkit()) < Reach.TAKEN


def reach(value: Value, cuda: Toolkit) -> Reach:
    """Whether the toolkit is given a value, going by where it stands and where its variable is read."""
    found = _on_the_way(value, cuda, {})
    source = value.source
    if source.project.remember(("provides for", source.path, cuda), lambda: _provides_for(source, cuda)):
        return min(found, Reach.UNSURE)
    return found


def _on_the_way(value: Value, cuda: Toolkit, by_name: dict[str, Reach]) -> Reach:
    found = _by_tests(value, cuda)
    if _is_selected_from(value) or _is_in_a_test(value) or _is_overridden(value, cuda):
        found = min(found, Reach.UNSURE)
    name = readers.holder_name(value)
    if name not in by_name:
        by_name[name] = Reach.TAKEN  # while it is under way
        uses = [_on_the_way(use, cuda, by_name) for use in readers.uses(value.source, name)]
        by_name[name] = max(uses, default=Reach.TAKEN)
    return min(found, by_name[name])


def _by_tests(value: Value, cuda: Toolkit) -> Reach:
    return min((_passes(value.at(test), answer, cuda) for test, answer in tests(value)), default=Reach.TAKEN)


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
    for later in readers.later_assignments(value):
        for test, _ in set(tests(later)) - set(tests(value)):
            if _is_about_toolkit(later.at(test), cuda):
                return True
    return False


def _is_about_toolkit(test: Value, cuda: Toolkit, depth: int = 0) -> bool:
    return min(_passes(test, True, cuda, depth), _passes(test, False, cuda, depth)) < Reach.TAKEN


def _provides_for(source: Source, cuda: Toolkit) -> bool:
    """Whether the script knows of this toolkit, and so may well keep its dead entries away from it."""
    if any(question in source.text for question in toolkit_tests.ASKS_THE_COMPILER):
        return True
    for node in source.module.nodes("comparison_operator"):
        if comparison := _toolkit_comparison(Value(source, node)):
            sign, literal = comparison
            if toolkit_tests.provides_for(cuda, sign, release_in(literal.text)):
                return True
    return False


def _passes(test: Value, answer: bool, cuda: Toolkit, depth: int = 0) -> Reach:
    key = ("passes", test.key, answer, cuda, depth)
    return test.source.project.remember(key, lambda: _evaluate(test, answer, cuda, depth))


def _evaluate(test: Value, answer: bool, cuda: Toolkit, depth: int) -> Reach:
    kind, parts = test.node.type, [test.at(part) for part in items(test.node)]
    if kind in ("parenthesized_expression", "not_operator") and parts:
        return _passes(parts[0], answer != (kind == "not_operator"), cuda, depth)
    if kind == "boolean_operator":
        is_and = test.child("operator").text == "and"
        return toolkit_tests.joined(
            [partial(_passes, part, cuda=cuda, depth=depth) for part in parts], answer, is_and
        )
    if kind == "comparison_operator":
        return _compared(test, answer, cuda)
    if kind not in ("identifier", "attribute", "call") or test.text.endswith(_PRESENCE):
        return Reach.TAKEN
    given = test.source.module.arguments(test.node)[0] if kind == "call" else []
    if any(toolkit_tests.may_choose(_literal(test.at(node))) for node in given):
        return Reach.UNSURE
    origins = list(flow.origins(test.child("function") if kind == "call" else test))
    if depth < _DEEPEST_NAME:
        if len(origins) == 1 and origins[0].node.type in ("comparison_operator", "boolean_operator"):
            return _passes(origins[0], answer, cuda, depth + 1)
        for origin in origins:
            around = [origin.at(node) for node, _ in tests(origin)]
            if any(_is_about_toolkit(each, cuda, depth + 1) for each in (origin, *around)):
                return Reach.UNSURE
    return Reach.UNSURE if _VERSION.search(test.text) else Reach.TAKEN


def _compared(test: Value, answer: bool, cuda: Toolkit) -> Reach:
    operands = [test.at(part) for part in items(test.node)]
    if comparison := _toolkit_comparison(test):
        sign, literal = comparison
        actual = toolkit_tests.compare(cuda, sign, release_in(literal.text), literal.node.type == "string")
        return toolkit_tests.of_answer(actual, answer)
    if operands[-1].node.type == "none":
        return Reach.TAKEN
    is_asked_for = test.child("operators").text == "in" and re.fullmatch(
        r"""["'][\d.]+[af]?["']""", operands[0].text
    )
    if answer and is_asked_for and not release_in(operands[0].text.replace(".", "")):
        return Reach.OTHER_TOOLKIT
    if "capabilit" in test.text or _VERSION.search(test.text):
        return Reach.UNSURE
    if any(toolkit_tests.may_choose(_literal(operand)) for operand in operands):
        return Reach.UNSURE
    return Reach.TAKEN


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
