"""What becomes of an instance that is kept in a variable or an attribute."""

import re
from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from thc2aten.fixers.functions.classes import is_assigned
from thc2aten.project import Source
from thc2aten.project.python import imports
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.edits import attribute_of, call_of
from thc2aten.syntax.python.tree import Module, arguments_of, callee_of, enclosing, items, left_of


class Holder:
    """The variable or attribute. All the instances that go by one name share one."""

    def __init__(self, source: Source, node: Node, function: Node | None) -> None:
        self._source, self._node, self._function = source, node, function

    @staticmethod
    def of(source: Source, node: Node) -> "Holder":
        function = enclosing(node, "function_definition") if node.type == "identifier" else None
        key = ("holder", source.project, source.module[node], function, names.scope_of(node).type)
        return source.module.remember(key, lambda: Holder(source, node, function))

    @cached_property
    def mentions(self) -> list[Node]:
        """Where it is read: in its function if it is a local, else in its file."""
        module = self._source.module
        if self._node.type == "identifier":
            found = edits.references(module, module[self._node], self._function)
        else:
            found = attributes(module, module.field(self._node, "attribute"))
        return [node for node in found if not is_assigned(node)]

    @cached_property
    def calls(self) -> list[Node]:
        return [call for node in self.mentions if (call := call_of(node))]

    @cached_property
    def is_only_called(self) -> bool:
        return bool(self.mentions) and all(map(call_of, self._all_mentions)) and not self.members

    @cached_property
    def is_handed_on(self) -> bool:
        return not all(call_of(node) or attribute_of(node) for node in self._all_mentions)

    @cached_property
    def takers(self) -> set[str]:
        """The names of the functions that are given it."""
        return {name for node in self.mentions if (name := taker(self._source.module, node))}

    @cached_property
    def members(self) -> list[tuple[str, Node]]:
        """The attributes that are taken from it: the first read and the first write of each."""
        module = self._source.module
        found = [(module, member) for node in self.mentions if (member := attribute_of(node))]
        for other, mention in self._elsewhere:
            found += [(other, node) for node in names.consumers(other, mention) if node.type == "attribute"]
        firsts: dict[tuple[str, bool], Node] = {}
        for module, member in found:
            firsts.setdefault((module.field(member, "attribute"), is_assigned(member)), member)
        return [(name, member) for (name, _), member in firsts.items()]

    @property
    def _all_mentions(self) -> list[Node]:
        return [*self.mentions, *(node for _, node in self._elsewhere)]

    @cached_property
    def _elsewhere(self) -> list[tuple[Module, Node]]:
        """Another file may reach it as `model.holder`, inherit it, or import it."""
        is_variable = self._node.type == "identifier"
        if is_variable and names.scope_of(self._node).type != "module":
            return []
        name = self._source.module[self._node].rpartition(".")[2]
        return list(_read_elsewhere(self._source, name, is_global=is_variable))


def is_plainly_stored(module: Module, construction: Node) -> bool:
    """`f = F()`, or an `f = F(options)` that the next statement calls.

    A run that is given one file alone looks only these up, so no others may need an edit in that file.
    """
    assignment = construction.parent
    if not assignment or assignment.type != "assignment" or callee_of(construction).type != "identifier":
        return False
    holder = left_of(assignment)
    if not items(arguments_of(construction)):
        name = module[holder].rpartition(".")[2]
        return any(call_of(node) or call_of(node.parent or node) for node in module.identifiers(name))
    following = edits.statement_of(assignment).next_named_sibling
    return bool(following) and any(map(call_of, edits.references(module, module[holder], following)))


def taker(module: Module, node: Node) -> str:
    """The name of the function that is given a node. Empty if there is none."""
    if node.parent and node.parent.type == "argument_list" and (call := node.parent.parent):
        return module.field(call, "function").rpartition(".")[2]
    return ""


def attributes(module: Module, name: str) -> Iterator[Node]:
    """Every `something.name`."""
    for node in module.identifiers(name):
        parent = node.parent
        if parent and parent.type == "attribute" and parent.child_by_field_name("attribute") == node:
            yield parent


def _read_elsewhere(source: Source, name: str, is_global: bool) -> Iterator[tuple[Module, Node]]:
    """Where the other files read an attribute of this name, or a global of this name that they import."""
    as_attribute = re.compile(rf"\.[\s\\]*{re.escape(name)}\b")
    for file in source.project.containing(name):
        if file.path == source.path:
            continue
        mentions = []
        if file.may_match(as_attribute):
            mentions += [node for node in attributes(file.module, name) if not _is_own(file.module, node)]
        if is_global:
            for local in sorted(_imported_as(file, name)):
                mentions += edits.references(file.module, local)
        yield from ((file.module, node) for node in mentions if not is_assigned(node))


def _imported_as(source: Source, name: str) -> set[str]:
    """The names that a file may have for another's global."""
    return {name if each.is_star else each.bound for each in imports.of(source) if each.member in (name, "*")}


def _is_own(module: Module, member: Node) -> bool:
    """Whether it is a `self.name` that its class sets."""
    return module.field(member, "object") == "self" and bool(names.values(module, member))
