"""Finds where a Python script writes the architectures that its compilations are given."""

import re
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
from thc2aten.syntax.python.tree import ancestors, items

_VALUE = re.compile(r"[^\s;,]+")
_OF_WHOLE_STRINGS = (
    "identifier",
    "attribute",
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
    if literal.node.type == "integer":
        return [ScriptWord(literal.text, literal, Span(*literal.node.byte_range))]
    words = list(script_words.of_literal(literal))
    if any(word.text.startswith("-") or "=" in word.text for word in words):
        return words
    found = _VALUE.finditer(literal.source.text, *script_words.content(literal.node))
    return [ScriptWord(value[0], literal, Span(*value.span())) for value in found]


def nvcc_entries(words: list[ScriptWord], cuda: Toolkit) -> Iterator[Entry[ScriptWord]]:
    for flag in targets.nvcc_flags([word.text for word in words]):
        word = words[flag.position]
        if word.span or not flag.target.numbers:
            yield _entry(flag.target, word, word, _with_its_option(flag, words), cuda)
        else:
            yield from _computed(flag.target, word, cuda)


def _with_its_option(flag: Flag, words: list[ScriptWord]) -> tuple[ScriptWord, ...]:
    own = tuple(words[index] for index in flag.own_words)
    if all(word.span and _can_go(word) for word in own) and len({_group(word) for word in own}) == 1:
        return own
    return ()


def _computed(target: Target, flag: ScriptWord, cuda: Toolkit) -> Iterator[Entry[ScriptWord]]:
    """The literals that a flag such as f"-arch=sm_{number}" takes its number from."""
    words = [word for literal in _literals(flag.value, set()) for word in words_of(literal)]
    templates = [word for word in words if "code=" in word.text and UNKNOWN in word.text]
    is_traced = False
    for word in words:
        numbers = targets.written_numbers(word.text)
        if not numbers or not set(numbers) <= set(target.numbers):
            continue
        is_traced = True
        if "code=" in word.text:
            entry = _entry(target, word, word, (), cuda)
        else:
            # Where one variable fills two holes, `target` may pair two of its values.
            own = target._replace(numbers=tuple(numbers), is_specific=word.text.endswith(("a", "f")))
            is_listed = targets.is_bare(word.text) and _can_go(word)
            entry = _entry(
                own, word, templates[0] if len(templates) == 1 else word, (word,) if is_listed else (), cuda
            )
        yield replace(entry, reach=min(entry.reach, toolkit_guards.reach(flag.value, cuda)))
    if not is_traced:
        yield _entry(target, flag, flag, (), cuda)


def _literals(value: Value, seen: set[flow.Key]) -> Iterator[Value]:
    if value.key in seen:
        return
    seen.add(value.key)
    parts = flow.parts(value)
    if value.node.type in ("string", "integer"):
        yield value._replace(role="value")
        parts = [
            value.at(hole).child("expression") for hole in items(value.node) if hole.type == "interpolation"
        ]
    elif value.node.type == "attribute" and not parts:
        parts = [value.child("object")]
    for part in parts:
        yield from _literals(part, seen)


def value_entries(given: Value, read: Callable[[str], Target], cuda: Toolkit) -> Iterator[Entry[ScriptWord]]:
    """Those of a string such as "6.1;8.0", which may come from variables, branches or a `join`."""
    pieces = list(_whole_strings(given, set()))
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


def _whole_strings(value: Value, seen: set[flow.Key]) -> Iterator[Value]:
    """What an expression may stand for, followed as far as no string is cut on the way."""
    if value.key in seen:
        return
    seen.add(value.key)
    kind, parts = value.node.type, []
    function = value.source.module.field(value.node, "function")
    if kind in _OF_WHOLE_STRINGS or value.source.module.field(value.node, "operator") == "+":
        parts = flow.parts(value)
    elif function.endswith(("environ.get", "getenv")):
        parts = [value.at(default) for default in value.source.module.arguments(value.node)[0][1:]]
    elif function.endswith(("'.join", '".join')):
        parts = list(flow.elements(value))
    elif kind == "call":
        parts = list(flow.origins(value.child("function")))
    if not parts:
        yield value._replace(role="value")
    for part in parts:
        yield from _whole_strings(part, seen)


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
    earlier = readers.assignments(whole.source, whole.source.module[flow.target(whole)])
    starts = (value.node.start_byte for value in earlier)
    return max((start for start in starts if start <= whole.node.start_byte), default=-1)


def _group(word: ScriptWord) -> EntryGroup:
    value = word.value
    if value.node.type == "string" and word.span:
        # One string may hold several commands, each of which starts with a word that is no flag.
        others = (other for other in words_of(value) if other.span and other.span < word.span)
        starts = [other for other in others if not _is_flag_or_value(other.text)]
        if starts:
            return EntryGroup(starts[-1])
    whole = _whole_list(word)
    target = flow.target(whole)
    if not target:
        return EntryGroup(whole._replace(role="value").node)
    blocks: list[Node] = [outer for outer in ancestors(whole.node) if outer.type == "block"]
    return EntryGroup(
        (whole.source.path, whole.source.module[target], _first_value(word)), tuple(reversed(blocks))
    )


def _is_flag_or_value(text: str) -> bool:
    return (
        text.startswith(("-", "arch=", "sm_", "compute_"))
        or text.isdecimal()
        or bool(targets.torch_target(text).numbers)
    )
