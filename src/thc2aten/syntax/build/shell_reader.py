"""From the text of a shell script, or of a line of Make's recipes, to its statements."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.syntax.build import grammar
from thc2aten.syntax.build.grammar import text_of
from thc2aten.syntax.build.limits import NotUnderstood
from thc2aten.syntax.build.model import Block, BuildFile, Reference, Statement, Word, opaque, split

_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")
_BRANCHES = ("elif_clause", "else_clause")
_VARIABLE = re.compile(r"\$\{?(\w+)(?:\[[@*]\])?(?:\}?|:?[-=](?P<default>.*)\})", re.DOTALL)
_DANGLING_BACKSLASH = re.compile(r"(?<!\\)\\(?=\n[ \t]*(?:\n|\Z)|\Z)")  # it continues into nothing
_COMMENT_IN_BACKTICKS = re.compile(r"`[ \t]*#[^`\n]*`")
_HEREDOC = re.compile(
    r"""(?m)(?<!<)(?P<opening><<-?[ \t]*[\\'"]?(?P<name>[A-Za-z_]\w*)['"]?)(?P<rest>.*\n)"""
    r"(?P<body>(?:.*\n)*?\t*(?P=name) ?$)"
)
_LOOP_OVER_ARGUMENTS = re.compile(r"(\bfor +\w+) (?= *do\s)")
_OPERANDS = re.compile(  # of a test, and all of an arithmetic expansion
    r"(?:(?<=(?<![^\s;&|(!])\[ )|(?<=(?<![^\s;&|(!])\[\[ ))(?:\\\n|[^\n]){1,500}?(?= \]\]?(?![^\s;&|)]))"
    r"|\$\(\((?:[^()\n]|\([^()\n]*\))*\)\)"
)
_ADJACENT_KEYWORDS = re.compile(  # the shell needs no semicolon between them
    r"((?<![^\s;])(?:fi|done|esac|\})|\))[ \t]"
    r"(?=(?:[ \t]|\\\n)*(?:fi|done|esac|else|elif|then|do|\})(?![^\s;)]))"
)
_RUNS_OR_SAVES = re.compile(r"(?:sh|bash|tee)\b|cat\b.*(?:\|\s*(?:sh|bash|tee)\b|>(?!&))")
_STARTS_WITH_A_TEST = re.compile(r"(?:! +)?(?:\[\[?|test) ")


def read(file: BuildFile) -> None:
    with_plain_ends = file.text.replace("\\\r\n", " \\\n").replace("\r", " ")
    file.statements += Reader(file).statements(parse(with_plain_ends), ())


def parse(script: str) -> Node:
    script = _DANGLING_BACKSLASH.sub(" ", script)
    try:
        return grammar.parse("bash", script)
    except NotUnderstood:
        return grammar.parse("bash", _respelled(script))


def _respelled(script: str) -> str:
    """At the same length, without the valid forms that the grammar lacks."""
    script = _COMMENT_IN_BACKTICKS.sub(grammar.blank, script)
    script = _HEREDOC.sub(
        lambda found: "<".ljust(len(found["opening"]), "x") + found["rest"] + " " * len(found["body"]), script
    )
    script = _LOOP_OVER_ARGUMENTS.sub(r"\1;", script)
    script = _OPERANDS.sub(lambda found: "x" * len(found[0]), script)
    return _ADJACENT_KEYWORDS.sub(r"\1;", script)


class _Holder(NamedTuple):
    """What stands around a statement and belongs to it: a redirection, an `export`, or its command."""

    node: Node
    is_shared: bool  # with other statements
    exports: bool


class Reader:
    def __init__(self, file: BuildFile, offset: int = 0, outer: Sequence[Reference] = ()) -> None:
        """A recipe line starts at `offset`, and its `outer` references are Make's."""
        self.file, self.offset, self.outer = file, offset, outer
        self._outer_starts = [reference.start for reference in outer]

    def statements(
        self, node: Node, blocks: tuple[Block, ...], holder: _Holder | None = None
    ) -> Iterator[Statement]:
        if node.type == "variable_assignment":
            yield self._assignment(node, blocks, holder)
        elif node.type == "command":
            if prefixes := [child for child in node.children if child.type == "variable_assignment"]:
                command = _Holder(node, is_shared=True, exports=True)
                yield from (self._assignment(prefix, blocks, command) for prefix in prefixes)
            statement = self._statement(node, blocks, holder)
            written = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            statement.words = self._words(statement, written)
            yield statement
        elif _only_names_variables(node):
            statement = self._statement(node, blocks, holder)
            statement.words = self._words(statement, node.children)
            yield statement
        elif node.type == "heredoc_body" and _is_run_or_saved(node):
            yield opaque(self.file, *self._span(node), blocks)
        else:
            yield from self._statements_inside(node, blocks)

    def _statements_inside(self, node: Node, blocks: tuple[Block, ...]) -> Iterator[Statement]:
        inner = blocks + self._block(node)
        if node.type == "for_statement":
            loop = self._statement(node, inner, None)
            loop.kind, loop.variable = "loop", text_of(node.child_by_field_name("variable"))
            loop.words = self._words(loop, node.children_by_field_name("value"))
            yield loop
        holder, children = _as_holder(node), node.named_children
        for child in children:
            if child.type in _BRANCHES:
                inner = (*blocks, inner[-1].next_branch(self._span(child)[0], self._test(child)))
            if node.type == "list" and child.end_byte == node.end_byte:
                inner += self._short_circuit(node)
            yield from self.statements(child, inner, holder)

    def _written(self, node: Node) -> str:
        return self.file.text[slice(*self._span(node))]

    def _span(self, node: Node) -> tuple[int, int]:
        return self.offset + node.start_byte, self.offset + node.end_byte

    def _test(self, node: Node) -> str:
        """What stands between `if` or `elif` and `then`. An `else` has none."""
        keyword, *rest = node.children
        for child in rest:
            if child.type == "then":
                return self.file.text[self._span(keyword)[1] : self._span(child)[0]].strip()
        return ""

    def _short_circuit(self, whole: Node) -> tuple[Block, ...]:
        """The block of what follows a test and `&&` or `||`."""
        first, operator, *_ = whole.children
        test = self._written(first)
        if not _STARTS_WITH_A_TEST.match(test):
            return ()
        is_passed = operator.type == "&&"
        return (Block(*self._span(whole), test if is_passed else f"not {test}", tests=((test, is_passed),)),)

    def _block(self, node: Node) -> tuple[Block, ...]:
        start, end = self._span(node)
        if node.type == "if_statement":
            tests = [test.type for test in node.children_by_field_name("condition") if test.is_named]
            has_no_effect = tests == ["test_command"] and not re.search(r"\$\(|`", self._test(node))
            is_plain = has_no_effect and all(child.type not in _BRANCHES for child in node.children)
            return (Block.first_branch(start, end, self._test(node), is_plain),)
        if node.type == "case_statement":
            return (Block(start, end),)
        if node.type == "case_item" and node.parent:
            subject = "".join(map(self._written, node.parent.children_by_field_name("value")))
            patterns = "|".join(map(self._written, node.children_by_field_name("value")))
            return (Block(start, end, "case", tests=((f"{subject} == {patterns}", True),)),)
        if node.type in ("for_statement", "subshell"):
            return (Block(start, end, "", node.type == "for_statement", node.type == "subshell"),)
        if node.type in (
            "while_statement",
            "c_style_for_statement",
            "compound_statement",
            "function_definition",
        ):
            return (Block(start, end),)
        return ()

    def _statement(self, node: Node, blocks: tuple[Block, ...], holder: _Holder | None) -> Statement:
        if holder and not holder.is_shared:
            return Statement(self.file, *self._span(holder.node), blocks)
        return Statement(self.file, *self._span(node), blocks, shares_its_command=holder is not None)

    def _assignment(self, node: Node, blocks: tuple[Block, ...], holder: _Holder | None) -> Statement:
        statement = self._statement(node, blocks, holder)
        statement.kind, statement.variable = "assignment", text_of(node.child_by_field_name("name"))
        statement.appends = any(child.type == "+=" for child in node.children)
        statement.operator = "+=" if statement.appends else "="
        statement.is_exported = holder is not None and holder.exports
        values = node.children_by_field_name("value")
        if values and values[0].type == "array":
            values = [element for element in values[0].named_children if element.type != "comment"]
        statement.words = self._words(statement, values)
        return statement

    def _words(self, statement: Statement, nodes: Iterable[Node]) -> list[Word]:
        words = []
        for node in nodes:
            own = [self._reference(statement, found) for found in grammar.outermost(node, *_EXPANSIONS)]
            start, end = self._span(node)
            nearby = self.outer[bisect_left(self._outer_starts, start) : bisect_left(self._outer_starts, end)]
            outer = [r for r in nearby if not any(mine.start <= r.start < mine.end for mine in own)]
            words += split(statement, start, end, [*own, *outer])
        return words

    def _reference(self, statement: Statement, node: Node) -> Reference:
        start, end = self._span(node)
        start += len(text_of(node)) - len(text_of(node).lstrip())  # in a string, the grammar takes blanks in
        variable = _VARIABLE.fullmatch(self.file.text, start, end)
        if not variable:
            return Reference(start, end)
        if variable["default"] is None:
            return Reference(start, end, variable[1])
        nested = (found for child in node.children for found in grammar.outermost(child, *_EXPANSIONS))
        inner = [self._reference(statement, found) for found in nested]
        return Reference(start, end, variable[1], tuple(split(statement, *variable.span("default"), inner)))


def _as_holder(node: Node) -> _Holder | None:
    if node.type == "redirected_statement":
        return _Holder(node, is_shared=False, exports=False)
    if node.type == "declaration_command":
        declared = [
            child for child in node.children if child.type in ("variable_assignment", "variable_name")
        ]
        return _Holder(node, len(declared) > 1, bool(re.match(r"export|\w+ +-\w*x", text_of(node))))
    return None


def _only_names_variables(node: Node) -> bool:
    """`unset A` and `export A`, which the grammar does not count among the commands."""
    if node.type not in ("unset_command", "declaration_command"):
        return False
    return all(child.type != "variable_assignment" for child in node.children)


def _is_run_or_saved(body: Node) -> bool:
    """Other here-documents are messages, or comments."""
    statement = body.parent.parent if body.parent else None
    return bool(_RUNS_OR_SAVES.match(text_of(statement)))
