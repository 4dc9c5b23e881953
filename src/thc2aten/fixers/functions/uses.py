"""Finds what a project does with a legacy Function."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tree_sitter import Node

from thc2aten.fixers.functions.classes import FunctionClass, is_class, methods_of
from thc2aten.fixers.functions.holders import Holder, attributes, taker
from thc2aten.fixers.functions.lineage import SHARED_PART
from thc2aten.fixers.python import code_search
from thc2aten.project import Project, Source, instructions
from thc2aten.project.python import imports, meanings, top_level
from thc2aten.project.python.meanings import Definition
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import attribute_of, call_of
from thc2aten.syntax.python.outline import Import
from thc2aten.syntax.python.tree import owner_of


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

    @property
    def held(self) -> Holder | None:
        """What becomes of a stored instance that has a holder."""
        return Holder.of(self.source, self.holder) if self.kind == "stored" and self.holder else None

    def calls(self) -> list[Node]:
        """Where the instance is seen to be called."""
        if self.kind == "called" and (call := call_of(self.construction)):
            return [call]
        return self.held.calls if self.held else []

    def is_only_called(self) -> bool:
        return self.held is not None and self.held.is_only_called

    def is_handed_on(self) -> bool:
        """Whether an instance is passed, returned, put in a container, or made where it is not followed."""
        if self.kind == "other" and self.node.type in ("identifier", "attribute"):
            return call_of(self.construction) is None
        if self.kind != "stored":
            return self.kind == "subclass"
        return self.held.is_handed_on if self.held else not attribute_of(self.construction)

    def takers(self) -> set[str]:
        """The names of the functions that are given a stored instance."""
        if self.held:
            return self.held.takers
        name = taker(self.source.module, self.construction) if self.kind == "stored" else ""
        return {name} if name else set()

    def members(self) -> Iterator[tuple[str, Node]]:
        """The attributes that are taken from a stored instance, or from `self` in a subclass."""
        module = self.source.module
        if self.heir:
            for method in methods_of(module, self.heir).values():
                yield from method.attributes()
        elif self.held:
            yield from self.held.members
        elif self.kind == "stored" and (member := attribute_of(self.construction)):
            yield module.field(member, "attribute"), member


def find(legacy: FunctionClass) -> Iterator[Use]:
    project = legacy.source.project
    spellings = _spellings(legacy)
    files = {file.path: file for spelling in spellings for file in _naming(project, spelling)}
    for file in files.values():
        yield from in_file(legacy, file, spellings)
    word = re.compile(rf"{re.escape(legacy.name)}(?![\w-])")  # an escape such as \n may stand ahead of it
    notebooks = project.remember("notebooks", lambda: _notebooks(project))
    is_shown = any(notebook.may_match(word) for notebook in notebooks) or _is_documented(legacy)
    if is_shown or _is_reached_unnamed(legacy):
        yield Use("other", legacy.source, legacy.node)


def _is_documented(legacy: FunctionClass) -> bool:
    """Whether a README beside or above it tells its readers to make an instance."""
    guides = instructions.above(legacy.source, instructions.GUIDES)
    made = re.compile(rf"\b{re.escape(legacy.name)}\((?!(?:\w+\.)*Function\))")
    return any(guide.may_match(made) for guide in guides)


def _naming(project: Project, word: str) -> list[Source]:
    return [
        file
        for file in project.containing(SHARED_PART if SHARED_PART in word else word)
        if file.may_name(word)
    ]


def _spellings(legacy: FunctionClass) -> list[str]:
    """The name of a class, and those that imports give it, under which further files may take it."""
    found = [legacy.name]
    for spelling in found:
        for file in _naming(legacy.source.project, spelling):
            renamed = (each.alias for each in imports.of(file) if each.member == spelling and each.alias)
            found += [alias for alias in dict.fromkeys(renamed) if alias not in found]
    return found


def _is_reached_unnamed(legacy: FunctionClass) -> bool:
    """Whether a decorator, a lookup in its module, or a package that exports all of that may reach it."""
    source = legacy.source
    if legacy.node.parent and legacy.node.parent.type == "decorated_definition":
        return True
    return source.project.remember(("is open module", source.path), lambda: _is_open(source))


def _is_open(source: Source) -> bool:
    """Whether the globals of a module may be taken by code that does not name them."""
    if source.path.name == "__init__.py" or meanings.calls(source, "builtins.globals"):
        return True
    holders = [source, *imports.star_importers(source)]
    if any(holder.path.name == "__init__.py" for holder in holders):
        return True
    project = source.project
    return any(_looks_into(file, each) for each in holders for file in project.containing(each.path.stem))


def _looks_into(file: Source, looked_at: Source) -> bool:
    """Whether a file calls `getattr` on a module, or on something of that module's name."""
    if not file.may_name("getattr") or not file.may_name(looked_at.path.stem):
        return False
    for call in meanings.calls(file, "builtins.getattr"):
        for owner in file.module.arguments(call)[0][:1]:
            if file.module[owner] == looked_at.path.stem:
                return True
            if any(each and each.node == looked_at.module.root for each in meanings.definitions(file, owner)):
                return True
    return False


def _notebooks(project: Project) -> list[Source]:
    """The notebooks beside Python files, or at most one folder below the top. None is edited."""
    folders = {project.root, *(path.parent for path in project.files("python"))}
    found = [
        *project.root.glob("*/*.ipynb"),
        *(path for folder in folders for path in folder.glob("*.ipynb")),
    ]
    return list(project.sources(found))


def in_file(legacy: FunctionClass, source: Source, spellings: Sequence[str] = ()) -> Iterator[Use]:
    """The uses of a class in one file. `spellings` are the names that other files hand it on under."""
    module = source.module
    spellings = spellings or _spellings(legacy)
    imported = [each for each in imports.of(source) if each.path.rpartition(".")[2] in spellings]
    variables = [node for name in sorted(spellings) for node in python_edits.references(module, name)]
    own_spellings = {legacy.name, *(each.bound for each in imported)}
    for node in (*variables, *(member for name in spellings for member in attributes(module, name))):
        if module[node].rpartition(".")[2] not in own_spellings and not _may_be(legacy, source, node):
            continue  # another file's alias, which is any word to this one
        if _is_mere_mention(source, node) or _is_another(legacy, source, node):
            continue
        use = _classified(source, node) if _is_settled(legacy, source, node) else Use("other", source, node)
        yield use
        if use.kind == "stored" and any(name == "apply" for name, _ in use.members()):
            yield Use("apply", source, node)
    # A name that a package exports, or that is looked up by a string, has callers that cannot be seen.
    is_exported = source.path.name == "__init__.py" and any(_may_import(legacy, source, i) for i in imported)
    unused_aliases = {each.bound for each in imported} - {legacy.name} - {module[node] for node in variables}
    if is_exported or unused_aliases or code_search.quotes(source, legacy.name):
        yield Use("other", source, module.root)


def _may_be(legacy: FunctionClass, source: Source, node: Node) -> bool:
    return any(each and each.node == legacy.node for each in meanings.definitions(source, node))


def _may_import(legacy: FunctionClass, source: Source, imported: Import) -> bool:
    found = meanings.global_definitions(source, imported.bound)
    return not _are_namesakes(legacy, found)


def _are_namesakes(legacy: FunctionClass, definitions: Sequence[Definition | None]) -> bool:
    return all(each and is_class(each) and each.source.path != legacy.source.path for each in definitions)


def _is_another(legacy: FunctionClass, source: Source, node: Node) -> bool:
    """Whether a name surely means something else: an attribute of `self`, or a class of another file."""
    module = source.module
    if module[node].startswith("self."):
        return True
    if node.type == "identifier" and source.path != legacy.source.path:
        binders = names.at_top(module, module[node])
        is_imported = any(binder.type in python_edits.IMPORTS for binder in binders)
        if not is_imported and any(binder.type == "class_definition" for binder in binders):
            return not any(binder.type in python_edits.IMPORTS for binder in names.bindings(module, node))
    return _are_namesakes(legacy, meanings.definitions(source, node))


def _is_settled(legacy: FunctionClass, source: Source, node: Node) -> bool:
    """Whether a name is bound to the class and to nothing else, such as a parameter or a namesake."""
    head = node
    while head.type == "attribute":
        head = owner_of(head)
    binders = names.bindings(source.module, head)
    if source.path == legacy.source.path and source.module[head] == legacy.name:
        return head == node and binders == [legacy.node]
    if names.at_top(legacy.module, legacy.name) != [legacy.node]:
        return False
    if any(binder.type not in python_edits.IMPORTS for binder in binders):
        return False
    definition = meanings.definition(source, node)
    return definition is not None and definition.node == legacy.node and not _may_be_wrapped(source, node)


def _may_be_wrapped(source: Source, node: Node) -> bool:
    """Whether some module assigns to this name, as `F = partial(ops.F, 2)` does."""
    project, name = source.project, source.module[node].rpartition(".")[2]
    return project.remember(
        ("is assigned somewhere", name),
        lambda: any(name in top_level.aliases(file) for file in _naming(project, name)),
    )


def _is_mere_mention(source: Source, node: Node) -> bool:
    """Whether a name is only that of a `class` line, or the first argument of `super`."""
    parent = node.parent
    if not parent or parent.type == "class_definition":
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
