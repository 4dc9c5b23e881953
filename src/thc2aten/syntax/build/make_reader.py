"""From the text of a Makefile to its statements. The shell's grammar reads the recipes."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.syntax.build import grammar, make_outline, shell_reader
from thc2aten.syntax.build.grammar import text_of
from thc2aten.syntax.build.limits import NotUnderstood
from thc2aten.syntax.build.model import Block, BuildFile, Reference, Statement, Word, opaque, split

_KEEP_THEIR_ARGUMENT = ("wildcard", "strip", "sort", "abspath", "realpath")
_BRANCHES = ("elsif_directive", "else_directive")


def read(file: BuildFile) -> None:
    reader = _Reader(file)
    file.statements += reader.statements(grammar.parse("make", reader.outline.text), ())


class _Reader:
    def __init__(self, file: BuildFile) -> None:
        self.file = file
        self.outline = make_outline.MakeOutline(file.text)
        self.joined = self.outline.joined
        self.rule: Statement | None = None
        self.has_one_shell = file.has(".ONESHELL")

    def statements(self, node: Node, blocks: tuple[Block, ...]) -> Iterator[Statement]:
        start = node.start_byte
        if node.type == "variable_assignment":
            if start in self.outline.recipes:
                yield from self._recipe(start, blocks)
            elif start in self.outline.opaque:
                yield opaque(self.file, start, self.outline.ends[start], blocks)
            else:
                yield self._assignment(node, blocks)
        elif node.type == "include_directive":
            include = Statement(self.file, start, self.outline.ends[start], blocks, "include")
            include.words = self._field(include, node, "filenames")
            yield include
        elif node.type == "conditional":
            yield from self._conditional(node, blocks)
        else:
            if node.type == "rule":
                self.rule = self._head(node, blocks)
                yield self.rule
            for child in node.named_children:
                yield from self.statements(child, blocks)

    def _conditional(self, node: Node, blocks: tuple[Block, ...]) -> Iterator[Statement]:
        start = node.start_byte
        is_plain = all(child.type not in _BRANCHES for child in node.children)
        branch = Block.first_branch(
            start, start + len(text_of(node).rstrip()), self._code_at(start), is_plain
        )
        for child in node.named_children:
            if child.type in _BRANCHES:
                test = self._code_at(child.start_byte).removeprefix("else").lstrip()
                branch = branch.next_branch(child.start_byte, test)
            yield from self.statements(child, (*blocks, branch))

    def _code_at(self, start: int) -> str:
        return self.joined[start : self.outline.ends[start]]

    def _assignment(self, node: Node, blocks: tuple[Block, ...]) -> Statement:
        start = node.start_byte
        statement = Statement(self.file, start, self.outline.ends[start], blocks, "assignment")
        name, operator = (node.children_by_field_name(field)[0] for field in ("name", "operator"))
        written = self.joined[name.start_byte : operator.start_byte]
        declared = written.rstrip("+?!:")
        *modifiers, statement.variable = declared.lstrip(":").split() or [""]
        is_for_targets = bool(node.child_by_field_name("target_or_pattern"))
        statement.operator = written[len(declared) :][-1:] + "="
        statement.appends = statement.operator in ("+=", "?=") or is_for_targets
        statement.is_lazy = statement.operator != ":="
        statement.is_exported = "export" in modifiers
        value = operator.end_byte, statement.end
        if statement.operator == "!=":  # the value is what the command prints
            statement.words = split(statement, *value, [Reference(*value)])
        else:
            statement.words = self._words(statement, *value)
        return statement

    def _head(self, node: Node, blocks: tuple[Block, ...]) -> Statement:
        rule = Statement(self.file, node.start_byte, self.outline.ends[node.start_byte], blocks, "rule")
        targets = next(child for child in node.children if child.type == "targets")
        rule.words = self._field(rule, node, "target") or self._words(rule, *targets.byte_range)
        for name in ("normal", "prerequisite"):
            rule.prerequisites += (word for word in self._field(rule, node, name) if word.text != "|")
        return rule

    def _recipe(self, start: int, blocks: tuple[Block, ...]) -> Iterator[Statement]:
        script = self.outline.recipes[start]
        end = start + len(script.rstrip())
        if self.rule and self.rule.blocks == blocks:
            self.rule.end = end
        # Under .ONESHELL, one shell runs all the lines of a recipe.
        inner = (*blocks, Block(start, end, is_removable=True, is_subshell=not self.has_one_shell))
        references = self._references(Statement(self.file, start, end, blocks, rule=self.rule), start, end)
        reader = shell_reader.Reader(self.file, start, references)
        try:
            statements = list(reader.statements(shell_reader.parse(script), inner))
        except NotUnderstood:  # it is for another shell, or a variable holds a part of its syntax
            statements = [opaque(self.file, start, end, inner)]
        for statement in statements:
            statement.rule = self.rule
            yield statement

    def _field(self, statement: Statement, node: Node, name: str) -> list[Word]:
        found = node.children_by_field_name(name)
        return [word for child in found for word in self._words(statement, *child.byte_range)]

    def _words(self, statement: Statement, start: int, end: int) -> list[Word]:
        return split(statement, start, end, self._references(statement, start, end))

    def _references(self, statement: Statement, start: int, end: int) -> list[Reference]:
        spans = make_outline.references(self.joined, start, end)
        return [self._reference(statement, *span) for span in spans if self.joined[slice(*span)] != "$$"]

    def _reference(self, statement: Statement, start: int, end: int) -> Reference:
        name = self.joined[start:end].strip("$(){}")
        function = name.partition(" ")[0]
        if function == name:
            return Reference(start, end, name if re.fullmatch(r"[\w@<^?*.-]+", name) else "")
        ends = make_outline.arguments(self.joined, start + 1, end)
        starts = [start + 2 + len(function), *(comma + 1 for comma in ends)]
        spans = list(zip(starts, ends, strict=False))

        def words(first: int, last: int) -> tuple[Word, ...]:
            return tuple(self._words(statement, first, last))

        if function in _KEEP_THEIR_ARGUMENT:
            return Reference(start, end, fallback=words(*spans[0]))
        if function == "foreach" and len(spans) > 2 and (variable := words(*spans[0])):
            body = words(starts[2], ends[-1])
            return Reference(start, end, fallback=body, loop=(variable[0].text, words(*spans[1])))
        if function == "if" and len(spans) > 1:
            return Reference(start, end, fallback=tuple(word for span in spans[1:] for word in words(*span)))
        return Reference(start, end)
