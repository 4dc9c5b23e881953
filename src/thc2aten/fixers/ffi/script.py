"""Reads what a `create_extension` call builds, without running the script."""

import os
import re
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.fixers.ffi.draft import Blocked
from thc2aten.project import Source
from thc2aten.project.builds import flow, inventory
from thc2aten.project.builds.flow import Value
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import ancestors, items

_PARAMETERS = ("name", "headers", "sources", "verbose", "with_cuda", "package", "relative_to")
_BRANCHING = ("if_statement", "elif_clause", "else_clause")
_SOURCES = (".c", ".cc", ".cpp", ".cxx")


class Named(NamedTuple):
    """A string of the script, and the files that it names."""

    node: Node
    text: str
    paths: list[Path]

    @property
    def branch(self) -> Node | None:
        """The innermost `if` branch that holds the string."""
        return _branch_around(self.node)


def _branch_around(node: Node) -> Node | None:
    for inner, outer in pairwise(ancestors(node)):
        if inner.type == "conditional_expression" or outer.type in _BRANCHING:
            return inner
    return None


def calls(source: Source) -> list[Node]:
    """The calls of `create_extension` in a file."""
    return [each.call.node for each in inventory.declared_in(source) if each.kind == "ffi" and each.call]


class FfiScript:
    """The arguments of one `create_extension` call, with the places where their strings are written."""

    def __init__(self, source: Source, call: Node) -> None:
        self.source, self.module, self.call = source, source.module, call
        self.path, self.folder = source.path, source.path.parent
        positional, keywords = self.module.arguments(call)
        self.arguments = {**dict(zip(_PARAMETERS, positional, strict=False)), **keywords}

    def blocked(self, node: Node, message: str) -> Blocked:
        return Blocked(self.path, node.start_byte, message)

    def quoted(self, text: str) -> str:
        quote = next((c for c in self.module[self.arguments.get("name")] if c in "\"'"), "'")
        return quote + text + quote

    @cached_property
    def name(self) -> str:
        node = self.arguments.get("name")
        values = set(flow.strings(Value(self.source, node))) if node else set()
        if len(values) != 1 or not re.fullmatch(r"[\w.]+", name := values.pop()):
            raise self.blocked(self.call, "the extension's name is known only by running the script")
        return name

    @cached_property
    def variable(self) -> Node:
        """The name that holds the result of the call."""
        parent = self.call.parent
        left = parent.child_by_field_name("left") if parent and parent.type == "assignment" else None
        if not left or left.type != "identifier":
            raise self.blocked(self.call, "the result of create_extension is not kept in a variable")
        return left

    @cached_property
    def is_alone(self) -> bool:
        """Whether the script makes no other extension."""
        return len(calls(self.source)) == 1

    def uses(self) -> list[Node]:
        """The mentions of `variable`, until it is given another extension."""
        name = self.module[self.variable]
        later = (other.parent for other in calls(self.source) if other.start_byte > self.call.start_byte)
        ends = [node.start_byte for node in later if node and self.module.field(node, "left") == name]
        start = 0 if self.is_alone else self.variable.start_byte
        found = python_edits.references(self.module, name)
        return [use for use in found if start <= use.start_byte < min(ends, default=len(self.module.text))]

    def _origins(self, name: Node) -> list[Node]:
        """Where several extensions reuse a variable, only what it holds at this point."""
        found = [o.node for o in flow.origins(Value(self.source, name)) if o.source.path == self.path]
        if self.is_alone:
            return found
        earlier = [node for node in found if node.end_byte <= name.start_byte]
        resets = [
            node.start_byte
            for node in earlier
            if node.parent and node.parent.type == "assignment" and not _branch_around(node)
        ]
        return [node for node in earlier if node.start_byte >= max(resets, default=0)]

    def reaching(self, argument: str) -> list[Node]:
        """The expressions of this script that an argument is made from."""
        if argument not in self.arguments:
            return []
        found = [self.arguments[argument]]
        seen, read = set(found), set()
        for expression in found:
            for name in self.module.nodes("identifier", within=expression):
                if self._is_local(name) or (key := self._reading(name)) in read:
                    continue
                read.add(key)
                for origin in self._origins(name):
                    if origin not in seen:
                        seen.add(origin)
                        found.append(origin)
        return found

    def _reading(self, name: Node) -> Hashable:
        """A key that mentions with the same origins share, so that a variable is followed once."""
        return (self.module[name], names.scope_of(name), _branch_around(name)) if self.is_alone else name

    def _is_local(self, name: Node) -> bool:
        """Whether a name is an attribute or a comprehension's variable, which other statements do not set."""
        if not python_edits.is_reference(name):
            return True
        owner = names.owner(self.module, self.module[name], name)
        return owner is not None and owner.type.endswith(("_comprehension", "generator_expression"))

    def strings(self, argument: str) -> list[tuple[Node, str]]:
        """The literal strings that an argument is made from, in source order."""
        found: dict[Node, str] = {}
        for expression in self.reaching(argument):
            found.update(python_edits.literal_strings(self.module, expression))
        return sorted(found.items(), key=lambda string: string[0].start_byte)

    def named(self, argument: str, suffixes: tuple[str, ...]) -> list[Named]:
        return [
            Named(node, text, self._existing(node, text))
            for node, text in self.strings(argument)
            if text.endswith(suffixes)
        ]

    @cached_property
    def sources(self) -> list[Named]:
        return self.named("sources", _SOURCES)

    @cached_property
    def headers(self) -> list[Named]:
        return self.named("headers", (".h", ".hpp"))

    def place(self, node: Node, text: str) -> Path:
        """The path that a string stands for, with the strings that `os.path.join` puts in front of it."""
        parts, sibling = [text], node.prev_named_sibling
        while node.parent and node.parent.type == "argument_list" and sibling:
            if (earlier := self.module.string_value(sibling)) is None:
                break
            parts, sibling = [earlier, *parts], sibling.prev_named_sibling
        relative = os.fsdecode("/".join(parts).encode("latin-1")).replace("\\\\", "/").lstrip("/")
        return Path(os.path.normpath(self.folder / relative))

    def _existing(self, node: Node, text: str) -> list[Path]:
        path = self.place(node, text)
        found = sorted(self.folder.glob(os.path.relpath(path, self.folder))) if "*" in text else [path]
        real = [self.source.project.finder.real(file.parent) / file.name for file in found]
        return real if "*" in text or self.source.project.holds(path) else self.only_file_ending(text)

    def is_named_from_above(self, named: Named) -> bool:
        """Whether the script had to be run from another folder. The port builds in the script's own."""
        is_bare = named.node.parent is not None and named.node.parent.type == "list"
        is_found_above = any([folder / named.text] == named.paths for folder in self.folder.parents)
        return is_bare and is_found_above and "relative_to" not in self.arguments

    def only_file_ending(self, tail: str) -> list[Path]:
        below = (path for path in self.source.project.files("c++") if path.is_relative_to(self.folder))
        fitting = [path for path in below if path.as_posix().endswith("/" + tail.lstrip("/"))]
        return fitting if len(fitting) == 1 else []

    @cached_property
    def macros(self) -> list[Named]:
        """The names in `define_macros`, without their values."""
        strings = self.strings("define_macros")
        return [Named(node, text, []) for node, text in strings if items(node.parent or node)[0] == node]

    def macros_beside(self, header: Named) -> Iterator[str]:
        """The macros that are defined exactly when the script takes the branch that names the header."""
        for macro in self.macros:
            if all(m.branch == header.branch for m in self.macros if m.text == macro.text):
                yield macro.text
