"""Finds what a project does with a legacy Function."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from thc2aten.fixers.functions.classes import FunctionClass, definers, is_assigned, methods_of
from thc2aten.project import Project, Source
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import attribute_of, call_of
from thc2aten.syntax.python.tree import Module, ancestors


class Use(NamedTuple):
    kind: Literal["called", "stored", "apply", "subclass", "other"]
    source: Source
    node: Node  # the class's name, with its module if that is written

    @property
    def construction(self) -> Node:
        return call_of(self.node) or self.node

    @property
    def holder(self) -> Node | None:
        """The name or attribute that a stored instance is assigned to."""
        parent = self.construction.parent
        is_plain = (
            parent and parent.type == "assignment" and parent.parent and parent.parent.type != "assignment"
        )
        return parent.child_by_field_name("left") if parent and is_plain else None

    @property
    def heir(self) -> Node | None:
        return self.node.parent.parent if self.kind == "subclass" and self.node.parent else None

    def calls(self) -> list[Node]:
        """Where the instance is seen to be called."""
        instances = {"called": [self.construction], "stored": self.holder_uses()}.get(self.kind, [])
        return list(filter(None, map(call_of, instances)))

    def is_only_called(self) -> bool:
        mentions = self.holder_uses()
        elsewhere = (node for _, node in self._holder_uses_elsewhere())
        return bool(mentions) and all(map(call_of, (*mentions, *elsewhere))) and not any(self.members())

    def is_handed_on(self) -> bool:
        """Whether an instance is passed, returned, put in a container, or made where it is not followed."""
        if self.kind == "other" and self.node.type in ("identifier", "attribute"):
            return call_of(self.construction) is None
        if self.kind != "stored":
            return self.kind == "subclass"
        mentions = self.holder_uses() if self.holder else [self.construction]
        mentions += (node for _, node in self._holder_uses_elsewhere())
        return not all(call_of(node) or attribute_of(node) for node in mentions)

    def takers(self) -> Iterator[str]:
        """The names of the functions that are given a stored instance."""
        for node in (self.construction, *self.holder_uses()) if self.kind == "stored" else ():
            if node.parent and node.parent.type == "argument_list" and (call := node.parent.parent):
                yield self.source.module.field(call, "function").rpartition(".")[2]

    def holder_uses(self) -> list[Node]:
        """The other mentions of the holder: in its function if it is a local, else in its file."""
        holder, module = self.holder, self.source.module
        if not holder:
            return []
        if holder.type == "identifier":
            scope = next((n for n in ancestors(holder) if n.type == "function_definition"), None)
            found = python_edits.references(module, module[holder], scope)
        else:
            found = attributes(module, module.field(holder, "attribute"))
        return [node for node in found if not is_assigned(node)]

    def members(self) -> Iterator[tuple[str, Node]]:
        """The attributes that are taken from a stored instance, or from `self` in a subclass."""
        module = self.source.module
        if self.heir:
            for method in methods_of(module, self.heir).values():
                yield from method.attributes()
        if self.kind == "stored":
            for member in filter(None, map(attribute_of, [self.construction, *self.holder_uses()])):
                yield module.field(member, "attribute"), member
            for other, mention in self._holder_uses_elsewhere():
                members = (node for node in names.consumers(other, mention) if node.type == "attribute")
                yield from ((other.field(member, "attribute"), member) for member in members)

    def _holder_uses_elsewhere(self) -> Iterator[tuple[Module, Node]]:
        """Another file may reach the holder as `model.holder`, inherit it, or import it."""
        holder = self.holder
        if not holder or (holder.type == "identifier" and names.scope_of(holder).type != "module"):
            return
        name = self.source.module[holder].rpartition(".")[2]
        for file in self.source.project.containing(name):
            if file.path == self.source.path or not file.may_name(name):
                continue
            module = file.module
            mentions = [node for node in attributes(module, name) if not _is_own(module, node)]
            for local in sorted(_imported_as(module, name)) if holder.type == "identifier" else ():
                mentions += python_edits.references(module, local)
            yield from ((module, node) for node in mentions if not is_assigned(node))


def _imported_as(module: Module, name: str) -> set[str]:
    """The names that a file may have for another's global."""
    last_parts = ((bound, path.rpartition(".")[2]) for bound, path, _ in module.imports())
    return {name if bound == "*" else bound for bound, last in last_parts if last in (name, "*")}


def _is_own(module: Module, member: Node) -> bool:
    """Whether it is a `self.name` that its class sets."""
    return module.field(member, "object") == "self" and bool(names.values(module, member))


def attributes(module: Module, name: str) -> Iterator[Node]:
    """Every `something.name`."""
    for node in module.identifiers(name):
        parent = node.parent
        if parent and parent.type == "attribute" and parent.child_by_field_name("attribute") == node:
            yield parent


def find(legacy: FunctionClass) -> Iterator[Use]:
    project = legacy.source.project
    # Most such classes are named SomethingFunction, so one search narrows it down for them all.
    for source in project.containing("Function" if "Function" in legacy.name else legacy.name):
        if source.may_name(legacy.name):
            yield from in_file(legacy, source)
    notebooks = project.remember("notebooks", lambda: _notebooks(project))
    if any(legacy.name in notebook.text for notebook in notebooks) or _is_reached_unnamed(legacy):
        yield Use("other", legacy.source, legacy.node)


def _is_reached_unnamed(legacy: FunctionClass) -> bool:
    """Through a decorator, a lookup in its module, or a package that exports all of that."""
    source, project = legacy.source, legacy.source.project
    is_decorated = legacy.node.parent and legacy.node.parent.type == "decorated_definition"
    if is_decorated or source.path.name == "__init__.py" or "globals()" in source.text:
        return True
    for file in project.containing(f"{source.path.stem} import *"):
        is_ours = any(definer and definer.path == source.path for definer, _ in definers(file, legacy.name))
        if file.path.name == "__init__.py" and is_ours:
            return True
    return bool(project.containing(f"getattr({source.path.stem},"))


def _notebooks(project: Project) -> list[Source]:
    """Those beside Python files, or at most one folder below the top. They are read, but never edited."""
    folders = {project.root, *(path.parent for path in project.files("python"))}
    found = [
        *project.root.glob("*/*.ipynb"),
        *(path for folder in folders for path in folder.glob("*.ipynb")),
    ]
    return list(project.sources(found))


def in_file(legacy: FunctionClass, source: Source) -> Iterator[Use]:
    module = source.module
    imports = list(module.imports())
    aliases = {bound for bound, path, _ in imports if path.rpartition(".")[2] == legacy.name}
    nodes = [
        node for name in sorted({legacy.name, *aliases}) for node in python_edits.references(module, name)
    ]
    nodes += attributes(module, legacy.name)
    meanings = {text: list(definers(source, text)) for text in {*map(module.__getitem__, nodes), *aliases}}

    def is_ours(text: str) -> bool | None:
        found = meanings[text]
        if found and all(file and file.path == legacy.source.path for file, _ in found):
            return True
        is_own_attribute = text.startswith("self.")
        is_another = found and all(file and file.path != legacy.source.path for file, _ in found)
        return False if is_own_attribute or is_another else None

    for node in nodes:
        verdict = is_ours(module[node])
        if verdict is False or _is_mere_mention(legacy, source, node):
            continue
        use = _classified(source, node) if verdict and _is_settled(legacy, source, node) else None
        yield use or Use("other", source, node)
        if use and use.kind == "stored" and any(name == "apply" for name, _ in use.members()):
            yield Use("apply", source, node)
    # A name that a package exports, or that is looked up by a string, has callers that cannot be seen.
    is_exported = source.path.name == "__init__.py" and any(is_ours(alias) is not False for alias in aliases)
    strings = (text for _, text in python_edits.literal_strings(module, module.root))
    if is_exported or aliases - {legacy.name} - set(map(module.__getitem__, nodes)) or legacy.name in strings:
        yield Use("other", source, module.root)


def _is_settled(legacy: FunctionClass, source: Source, node: Node) -> bool:
    """Whether a name is bound to the class and to nothing else, such as a parameter or a namesake."""
    while node.type == "attribute":
        node = node.children[0]
    binders = names.bindings(source.module, node)
    if source.path == legacy.source.path and source.module[node] == legacy.name:
        return binders == [legacy.node]
    is_only_definition = names.binders(legacy.module, legacy.name).get(legacy.module.root) == [legacy.node]
    return is_only_definition and all(binder.type in python_edits.IMPORTS for binder in binders)


def _is_mere_mention(legacy: FunctionClass, source: Source, node: Node) -> bool:
    """Its own `class` line, or the first argument of `super`."""
    parent = node.parent
    if not parent or parent == legacy.node:
        return True
    return (
        parent.type == "argument_list" and source.module.field(parent.parent or parent, "function") == "super"
    )


def _classified(source: Source, node: Node) -> Use:
    parent = node.parent
    if construction := call_of(node):
        member = attribute_of(construction)
        if member and source.module.field(member, "attribute") == "apply":
            return Use("apply", source, node)
        return Use("called" if call_of(construction) else "stored", source, node)
    if (member := attribute_of(node)) and source.module.field(member, "attribute") == "apply":
        return Use("apply", source, node)
    is_base = (
        parent
        and parent.type == "argument_list"
        and parent.parent
        and parent.parent.type == "class_definition"
    )
    return Use("subclass" if is_base else "other", source, node)
