"""Shell scripts, and the lines of Make's recipes."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from tree_sitter import Node

from thc2aten.syntax.build import grammar
from thc2aten.syntax.build.grammar import text_of
from thc2aten.syntax.build.model import (
    Block,
    BuildFile,
    Command,
    Loader,
    NotUnderstood,
    Reference,
    Statement,
    Variables,
    Word,
    opaque,
    resolve,
    split,
)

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


class Reader:
    def __init__(self, file: BuildFile, offset: int = 0, outer: Sequence[Reference] = ()) -> None:
        """A recipe line starts at `offset`, and its `outer` references are Make's."""
        self.file, self.offset, self.outer = file, offset, outer

    def statements(self, node: Node, blocks: tuple[Block, ...]) -> Iterator[Statement]:
        if node.type == "variable_assignment":
            yield self._assignment(node, blocks)
        elif node.type == "command":
            prefixes = [child for child in node.children if child.type == "variable_assignment"]
            yield from (self._assignment(prefix, blocks) for prefix in prefixes)
            statement = self._statement(node, blocks)
            written = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            statement.words = self._words(statement, written)
            yield statement
        elif _only_names_variables(node):
            statement = self._statement(node, blocks)
            statement.words = self._words(statement, node.children)
            yield statement
        elif node.type == "heredoc_body" and _is_run_or_saved(node):
            yield opaque(self.file, *self._span(node), blocks)
        else:
            inner = blocks + self._block(node)
            if node.type == "for_statement":
                loop = self._statement(node, inner)
                loop.kind, loop.variable = "loop", text_of(node.child_by_field_name("variable"))
                loop.words = self._words(loop, node.children_by_field_name("value"))
                yield loop
            for child in node.named_children:
                if child.type in _BRANCHES:
                    inner = (*blocks, inner[-1].next_branch(self._span(child)[0], self._test(child)))
                yield from self.statements(child, inner + self._short_circuit(child))

    def _written(self, node: Node) -> str:
        return self.file.text[slice(*self._span(node))]

    def _span(self, node: Node) -> tuple[int, int]:
        return self.offset + node.start_byte, self.offset + node.end_byte

    def _test(self, node: Node) -> str:
        """What stands between `if` or `elif` and `then`. An `else` has none."""
        for child in node.children:
            if child.type == "then":
                return self.file.text[self._span(node.children[0])[1] : self._span(child)[0]].strip()
        return ""

    def _short_circuit(self, node: Node) -> tuple[Block, ...]:
        """The block of what follows a test and `&&` or `||`."""
        whole = node.parent
        if not whole or whole.type != "list" or node != whole.children[-1]:
            return ()
        first, operator = whole.children[:2]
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

    def _statement(self, node: Node, blocks: tuple[Block, ...]) -> Statement:
        parent = node.parent
        if parent and parent.type in ("redirected_statement", "declaration_command"):
            if len([c for c in parent.children if c.type in (node.type, "variable_name")]) == 1:
                return Statement(self.file, *self._span(parent), blocks)
        statement = Statement(self.file, *self._span(node), blocks)
        statement.shares_its_command = bool(parent and parent.type in ("command", "declaration_command"))
        return statement

    def _assignment(self, node: Node, blocks: tuple[Block, ...]) -> Statement:
        statement = self._statement(node, blocks)
        statement.kind, statement.variable = "assignment", text_of(node.child_by_field_name("name"))
        statement.appends = any(child.type == "+=" for child in node.children)
        statement.operator = "+=" if statement.appends else "="
        if parent := node.parent:
            statement.is_exported = parent.type == "command" or _exports(parent)
        values = node.children_by_field_name("value")
        if values and values[0].type == "array":
            values = [element for element in values[0].named_children if element.type != "comment"]
        statement.words = self._words(statement, values)
        return statement

    def _words(self, statement: Statement, nodes: Iterable[Node]) -> list[Word]:
        words = []
        for node in nodes:
            own = [self._reference(statement, found) for found in grammar.outermost(node, *_EXPANSIONS)]
            outer = [r for r in self.outer if not any(mine.start <= r.start < mine.end for mine in own)]
            words += split(statement, *self._span(node), [*own, *outer])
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


def _exports(node: Node) -> bool:
    return node.type == "declaration_command" and bool(re.match(r"export|\w+ +-\w*x", text_of(node)))


def _only_names_variables(node: Node) -> bool:
    """`unset A` and `export A`, which the grammar does not count among the commands."""
    if node.type not in ("unset_command", "declaration_command"):
        return False
    return all(child.type != "variable_assignment" for child in node.children)


def _is_run_or_saved(body: Node) -> bool:
    """Other here-documents are messages, or comments."""
    statement = body.parent.parent if body.parent else None
    return bool(_RUNS_OR_SAVES.match(text_of(statement)))


def commands(
    file: BuildFile, folder: Path, given: Mapping[str, list[Word]], load: Loader
) -> Iterator[Command]:
    return Shell(folder, Variables(given), load).run(file.statements)


class Shell:
    """Follows variables and `cd`. A loop may leave it in several folders at once."""

    def __init__(self, folder: Path, variables: Variables, load: Loader) -> None:
        self.variables, self.load = variables, load
        self._history: dict[tuple[Block, ...], list[list[Path]]] = {(): [[folder]]}
        self._sourced: set[Path] = set()

    def run(self, statements: Iterable[Statement]) -> Iterator[Command]:
        for statement in statements:
            if statement.variable:
                self.variables.assign(statement)
                continue
            history = self._folders(tuple(block for block in statement.blocks if block.is_subshell))
            if statement.kind == "opaque":
                head = Word(statement, statement.start, statement.start, "")
                yield Command(statement, head, "", [], history[-1][0])
                continue
            words = self.variables.expand(statement.words)
            commands = [c for folder in history[-1] for c in Command.of(statement, words, folder)]
            yield from commands
            if commands and commands[0].program in ("cd", "pushd", "popd", "source", "."):
                yield from self._follow(commands, history)

    def _folders(self, subshells: tuple[Block, ...]) -> list[list[Path]]:
        if subshells not in self._history:
            self._history[subshells] = list(self._folders(subshells[:-1]))
        return self._history[subshells]

    def _follow(self, commands: list[Command], history: list[list[Path]]) -> Iterator[Command]:
        first = commands[0]
        named = [resolve(word, command.folder) for command in commands for word in command.arguments]
        if first.program == "popd" or (first.program, first.texts) == ("cd", ["-"]):
            history[:] = history[:-1] or history
        elif first.program in ("cd", "pushd") and named:
            history.append(list(dict.fromkeys(named))[:64])
        elif first.program in ("source", ".") and named and named[0] not in self._sourced:
            self._sourced.add(named[0])
            if sourced := self.load(named[0], "shell"):
                yield from self.run(sourced.statements)
