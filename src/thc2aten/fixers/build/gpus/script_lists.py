"""Finds where a Python script writes the architectures that its compilations are given."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace

from tree_sitter import Node

from thc2aten.core.model import Span
from thc2aten.fixers.build.gpus import script_uses, targets
from thc2aten.fixers.build.gpus.lists import Entry, EntryGroup
from thc2aten.fixers.build.gpus.targets import Flag, Target
from thc2aten.fixers.build.scripts import script_words
from thc2aten.fixers.build.scripts.script_words import ScriptWord
from thc2aten.project.builds import flow, readers, toolkit_guards
from thc2aten.project.builds.flow import UNKNOWN, Value
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.python.tree import ancestors

_VALUE = re.compile(r"[^\s;,]+")
_OF_WHOLE_STRINGS = (
    "conditional_expression",
    "parenthesized_expression",
    "boolean_operator",
    "concatenated_string",
)
_JOINS_LISTS = ("binary_operator", "parenthesized_expression")


def written(word: ScriptWord) -> str:
    return word.value.source.text[slice(*word.span)] if word.span else word.text


def words_of(literal: Value) -> list[ScriptWord]:
    """The words of a string or a number. Bare values are parted by semicolons and commas as well."""
    return literal.source.module.remember(("words of", literal), lambda: _split(literal))


def _split(literal: Value) -> list[ScriptWord]:
    if literal.node.type == "integer":
        return [ScriptWord(literal.text, literal, Span(*literal.node.byte_range))]
    words = list(script_words.of_literal(literal))
    if any(word.text.startswith("-") or "=" in word.text for word in words):
        return words
    found = _VALUE.finditer(literal.source.text, *script_words.content(literal.node))
    return [ScriptWord(value[0], literal, Span(*value.span())) for value in found]


def nvcc_entries(words: list[ScriptWord], cuda: Toolkit) -> Iterator[Entry[ScriptWord]]:
    traced = set()
    for flag in targets.nvcc_flags([word.text for word in words]):
        word = words[flag.position]
        if word.span or not flag.target.numbers:
            yield _entry(flag.target, word, word, _with_its_option(flag, words), cuda)
        elif (flag.target, word) not in traced:
            traced.add((flag.target, word))
            yield from _computed(flag.target, word, cuda)


def _with_its_option(flag: Flag, words: list[ScriptWord]) -> tuple[ScriptWord, ...]:
    own = tuple(words[index] for index in flag.own_words)
    if all(word.span and _can_go(word) for word in own) and len({_group(word) for word in own}) == 1:
        return own
    return ()


def _computed(target: Target, flag: ScriptWord, cuda: Toolkit) -> list[Entry[ScriptWord]]:
    """The literals that a flag such as f"-arch=sm_{number}" takes its number from."""
    words = [word for literal in _literals(flag.value) for word in words_of(literal)]
    templates = [word for word in words if "code=" in word.text and UNKNOWN in word.text]
    found = []
    for word in words:
        numbers = targets.written_numbers(word.text)
        if not numbers or not set(numbers) <= set(target.numbers):
            continue
        if "code=" in word.text:
            entry = _entry(target, word, word, (), cuda)
        else:
            # Where one variable fills two holes, `target` may pair two of its values.
            own = target._replace(numbers=tuple(numbers), is_specific=word.text.endswith(("a", "f")))
            is_listed = targets.is_bare(word.text) and _can_go(word)
            entry = _entry(
                own, word, templates[0] if len(templates) == 1 else word, (word,) if is_listed else (), cuda
            )
        found.append(replace(entry, reach=min(entry.reach, toolkit_guards.reach(flag.value, cuda))))
    return found or [_entry(target, flag, flag, (), cuda)]


def _literals(value: Value) -> Iterator[Value]:
    """The strings and numbers that an expression is made of."""
    for piece in flow.trace(value, flow.pieces):
        if piece.node.type in ("string", "integer"):
            yield piece.at(piece.node)


def value_entries(given: Value, read: Callable[[str], Target], cuda: Toolkit) -> Iterator[Entry[ScriptWord]]:
    """The entries of a string such as "6.1;8.0", which may come from variables, branches or a `join`."""
    pieces = list(_whole_strings(given))
    appends_ptx = any(piece.text.strip("\"'") == "+PTX" for piece in pieces)
    appends_ptx = appends_ptx or script_uses.append_ptx(given.source.project)
    for literal in pieces:
        if literal.source.module.string_value(literal.node) is None:
            yield _entry(read(UNKNOWN), ScriptWord(UNKNOWN, literal), ScriptWord(UNKNOWN, literal), (), cuda)
            continue
        for word in words_of(literal):
            target = read(word.text)._replace(has_ptx=True) if appends_ptx else read(word.text)
            entry = _entry(target, word, word, (word,) if _can_go(word) else (), cuda)
            yield replace(entry, reach=min(entry.reach, toolkit_guards.reach(given, cuda)))


def _whole_strings(value: Value) -> Iterator[Value]:
    """What an expression may stand for, followed as far as no string is cut on the way."""
    for piece in flow.trace(value, _uncut_parts):
        is_read = piece.node.type in ("identifier", "attribute")
        if not (flow.is_traced(piece) if is_read else _uncut_parts(piece)):
            yield piece.at(piece.node)


def _uncut_parts(value: Value) -> list[Value]:
    module, node = value.source.module, value.node
    if node.type in _OF_WHOLE_STRINGS or module.field(node, "operator") == "+":
        return flow.parts(value)
    if node.type != "call":
        return []
    if flow.reads_environment(value):
        return [value.at(default) for default in module.arguments(node)[0][1:]]
    function = value.child("function")
    if module.field(function.node, "attribute") == "join" and function.child("object").node.type == "string":
        return list(flow.elements(value))
    return list(flow.origins(function))


def _entry(
    target: Target, word: ScriptWord, flag: ScriptWord, removal: tuple[ScriptWord, ...], cuda: Toolkit
) -> Entry[ScriptWord]:
    group = _group(word)
    is_added = isinstance(group.owner, tuple) and _first_value(word) != _whole_list(word).node.start_byte
    return Entry(target, word, flag, group, removal, toolkit_guards.reach(word.value, cuda), is_added)


def _can_go(word: ScriptWord) -> bool:
    if word.value.node.type == "string" and len(words_of(word.value)) > 1:
        return True
    return script_words.is_removable(word.value)


def _whole_list(word: ScriptWord) -> Value:
    """The list that holds a word, with those that are added to it in the same expression."""
    node, parent = word.value.node, word.value.node.parent
    if parent and parent.type in ("list", "tuple"):
        node = parent
        while node.parent and node.parent.type in _JOINS_LISTS:
            node = node.parent
    return word.value.at(node)


def _first_value(word: ScriptWord) -> int:
    """Where the variable that holds a word was last given a value of its own, or -1."""
    whole = _whole_list(word)
    given = readers.last_assignment(whole, whole.source.module[flow.target(whole)])
    return given.node.start_byte if given else -1


def _group(word: ScriptWord) -> EntryGroup:
    value = word.value
    if value.node.type == "string" and word.span:
        # One string may hold several commands, each of which starts with a word that is no flag.
        starts = value.source.module.remember(("command starts", value), lambda: _command_starts(value))
        if count := bisect_left(starts, word.span, key=lambda start: start.span or Span(0, 0)):
            return EntryGroup(starts[count - 1])
    whole = _whole_list(word)
    target = flow.target(whole)
    if not target:
        return EntryGroup(whole._replace(role="value").node)
    blocks: list[Node] = [outer for outer in ancestors(whole.node) if outer.type == "block"]
    return EntryGroup(
        (whole.source.path, whole.source.module[target], _first_value(word)), tuple(reversed(blocks))
    )


def _command_starts(literal: Value) -> list[ScriptWord]:
    return [word for word in words_of(literal) if not _is_flag_or_value(word.text)]


def _is_flag_or_value(text: str) -> bool:
    return (
        text.startswith(("-", "arch=", "sm_", "compute_"))
        or text.isdecimal()
        or bool(targets.torch_target(text).numbers)
    )
