"""From the text of a CMake file to its statements."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from cmake_parser import CMakeParseError, parse_raw
from cmake_parser.ast import Command

from thc2aten.syntax.build.grammar import as_ascii
from thc2aten.syntax.build.limits import MAX_NESTING, NotUnderstood, too_deep
from thc2aten.syntax.build.model import Block, BuildFile, Reference, Statement, Word, split

_OPENERS = ("if", "foreach", "while", "function", "macro", "block")
_CLOSERS = tuple(f"end{name}" for name in _OPENERS)
_BRANCHES = ("elseif", "else")
_REFERENCE_MARK = re.compile(r"\\.|\$(?:ENV|CACHE)?\{|\}")
_COMMENT_WITH_BRACKET = re.compile(r"#\[(?!=*\[)")  # the parser takes it for an unfinished bracket comment


class _Construct(NamedTuple):
    end: int
    has_branches: bool


def read(file: BuildFile) -> None:
    commands = _commands(file.text)
    constructs = _constructs(commands)
    blocks: list[Block] = []
    for command in commands:
        name, start = command.identifier.lower(), command.span.start
        if name == "if":
            end, has_branches = constructs[start]
            blocks.append(Block.first_branch(start, end, _test(file, command), not has_branches))
        elif name in _OPENERS:
            blocks.append(Block(start, constructs[start].end))
        elif name in _BRANCHES:
            blocks[-1] = blocks[-1].next_branch(start, _test(file, command) if name == "elseif" else "")
        elif name in _CLOSERS:
            blocks.pop()
        if name == "foreach" or name not in (*_OPENERS, *_BRANCHES, *_CLOSERS):
            file.statements.append(_statement(file, command, tuple(blocks)))


def _commands(text: str) -> list[Command]:
    plain = _COMMENT_WITH_BRACKET.sub("# ", as_ascii(text).decode())
    commands, position = [], 0
    try:
        for node in parse_raw(plain):
            position = node.span.stop
            if isinstance(node, Command):
                commands.append(node)
    except (CMakeParseError, RecursionError) as error:
        offset = len(plain) - len(plain[position:].lstrip())
        raise NotUnderstood(offset, "the cmake grammar cannot read this line") from error
    return commands


def _constructs(commands: list[Command]) -> dict[int, _Construct]:
    """Each `if`, loop and function, by where it starts."""
    constructs = {}
    unclosed: list[Command] = []
    branched = set()
    for command in commands:
        name = command.identifier.lower()
        if name in _OPENERS:
            unclosed.append(command)
            if len(unclosed) > MAX_NESTING:
                raise too_deep(command.span.start)
        elif name in (*_BRANCHES, *_CLOSERS):
            opener = "if" if name in _BRANCHES else name.removeprefix("end")
            if not unclosed or unclosed[-1].identifier.lower() != opener:
                raise NotUnderstood(command.span.start, f"this {name}() belongs to no {opener}()")
            start = unclosed[-1].span.start
            if name in _BRANCHES:
                branched.add(start)
            else:
                unclosed.pop()
                constructs[start] = _Construct(command.span.stop, start in branched)
    if unclosed:
        raise NotUnderstood(unclosed[-1].span.start, f"this {unclosed[-1].identifier}() is never closed")
    return constructs


def _test(file: BuildFile, command: Command) -> str:
    return file.text[file.text.index("(", command.span.start) + 1 : command.span.stop - 1]


def _statement(file: BuildFile, command: Command, blocks: tuple[Block, ...]) -> Statement:
    start = command.span.start
    statement = Statement(file, start, command.span.stop, blocks)
    words = [Word(statement, start, start + len(command.identifier), command.identifier)]
    for span in _arguments(command):
        words += split(statement, *span, _references(file.text, *span))
    name, *texts = [words[0].text.lower(), *(word.text for word in words[1:])]
    has_mode = name in ("list", "string", "file") and texts[:1] in (["APPEND"], ["GLOB"], ["GLOB_RECURSE"])
    place = 2 if has_mode else 1  # of the variable's name
    if (has_mode or name in ("set", "foreach")) and len(words) > place:
        statement.kind = "loop" if name == "foreach" else "assignment"
        statement.variable, statement.appends = words[place].text, texts[0] == "APPEND"
        statement.operator = "+=" if statement.appends else "="
        words = [*takewhile(lambda word: word.text not in ("CACHE", "PARENT_SCOPE"), words[place + 1 :])]
    statement.words = list(_loop_values(words)) if name == "foreach" else words
    return statement


def _loop_values(words: list[Word]) -> Iterator[Word]:
    """After `IN LISTS`, a bare name stands for its variable."""
    if not words or words[0].text != "IN":
        yield from words
        return
    keyword = ""
    for word in words[1:]:
        if word.text in ("LISTS", "ITEMS", "ZIP_LISTS"):
            keyword = word.text
        elif keyword == "LISTS" and not word.references:
            yield word._replace(references=(Reference(word.start, word.end, word.text),))
        else:
            yield word


def _arguments(command: Command) -> list[tuple[int, int]]:
    """Tokens that touch are one argument, as in -DNAME="value"."""
    spans: list[tuple[int, int]] = []
    for token in command.args:
        if token.kind in ("RAW", "QUOTED", "BRACKETED"):
            start = spans.pop()[0] if spans and spans[-1][1] == token.span.start else token.span.start
            spans.append((start, token.span.stop))
    return spans


def _references(text: str, start: int, end: int) -> Iterator[Reference]:
    """The outermost ones. That of the environment, or with a computed name, has no name here."""
    opened = []
    for mark in _REFERENCE_MARK.finditer(text, start, end):
        if mark[0].startswith("$"):
            opened.append(mark.start())
        elif mark[0] == "}" and opened:
            first = opened.pop()
            if not opened:
                named = re.fullmatch(r"\$\{(\w+)\}", text[first : mark.end()])
                yield Reference(first, mark.end(), named[1] if named else "")
