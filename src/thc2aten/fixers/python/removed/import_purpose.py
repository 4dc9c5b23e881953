"""What an import is for, other than the code of its own module: a probe, a library, or a shared name."""

import re
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.fixers.python import code_search
from thc2aten.fixers.python.removed import name_rows
from thc2aten.project import Project, Source
from thc2aten.project.guards import attempts
from thc2aten.project.operator.binaries import builders_of
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, callee_of, items, owner_of

_CATCH_ATTRIBUTES = attempts.ANY_ERROR | {"AttributeError"}
# Some removed functions are still there, and only throw.
_CATCH_CALLS = _CATCH_ATTRIBUTES | {"RuntimeError"}
_FAIL_IF_SINGULAR = ("torch.solve", "torch.gesv", "torch.cholesky", "torch.potrf")
_LOAD_TORCH = ("torch", "torchvision", "apex")


def is_in_probing_function(source: Source, statement: Node) -> bool:
    """Whether the function around it does nothing but import, or is called where its failure is caught."""
    module = source.module
    function = names.scope_of(statement)
    if function.type != "function_definition":
        return False
    if all(part.type in edits.IMPORTS for part in items(function.child_by_field_name("body"))):
        return True
    calls = code_search.calls_named(source, module.field(function, "name"))
    return any(attempts.catcher(module, call, attempts.IMPORT_ERRORS) for call in calls)


def importer_with_fallback(source: Source) -> Source | None:
    """Another file that imports this module, and goes on without it if that fails."""
    for other in imports.importers(source):
        if not other.may_name("except"):
            continue
        for statement, imported in imports.with_statements(other):
            is_ours = any(each.path == source.path for each in imports.modules_along(other, imported.path))
            if is_ours and attempts.catcher(other.module, statement):
                return other
    return None


def loads_torch_for_extension(source: Source, statement: Node) -> bool:
    """Whether no import that stays loads torch's libraries before an extension needs them."""
    return statement == source.module.remember(("loader of torch", source.project), lambda: _loader(source))


def _loader(source: Source) -> Node | None:
    """The first import that loads torch ahead of an extension, if all that do are to go."""
    first = None
    for statement, imported in imports.with_statements(source):
        if names.scope_of(statement) != source.module.root:
            continue
        library = imported.path.partition(".")[0]
        if library in _LOAD_TORCH:
            if library != "apex" and not name_rows.lookup(imported.path):
                return None
            first = first or statement
        elif builders_of(source, imported.path):
            return first
    return None


def doubted_if_tried(source: Source, use: Node, site: Site) -> Site:
    """Code that survives the failure of a call or a name goes down another path once that stops failing."""
    module = source.module
    errors = _CATCH_CALLS if use.type == "call" else _CATCH_ATTRIBUTES
    if (
        use.type == "call"
        and meanings.callee(source, use) in _FAIL_IF_SINGULAR
        and _is_error_read(module, use)
    ):
        message = f"{site.message}; a handler tests the text of its error, which has changed"
        return site._replace(message=message, safe=False)
    attempt = attempts.catcher(module, use, errors)
    if attempt and not _fails_again(module, attempt, use) and not _awaits_singular(source, attempt, use):
        return counted_on(site)
    function = names.scope_of(use)
    if function.type == "function_definition":
        for call in code_search.calls_named(source, module.field(function, "name")):
            attempt = attempts.catcher(module, call, errors)
            if attempt and _has_other_result(module, attempt) and not _fails_again(module, attempt, call):
                return counted_on(site)
    return site


def counted_on(site: Site) -> Site:
    message = f"{site.message}; the code may count on that"
    return site._replace(message=message, safe=False, severity="warning")


def _is_error_read(module: Module, call: Node) -> bool:
    """Whether a handler around the call branches on what it caught, as `"singular" in str(e)` does."""
    for handler in (handler for outer in ancestors(call) for handler in attempts.handlers(outer)):
        caught = items(handler)[0]
        if caught.type == "as_pattern" and call.end_byte <= handler.start_byte:
            choices = module.nodes("if_statement", "elif_clause", "assert_statement", within=handler)
            if any(any(edits.references(module, module[items(caught)[-1]], items(c)[0])) for c in choices):
                return True
    return False


def _fails_again(module: Module, attempt: Node, use: Node) -> bool:
    """Whether a handler uses the same name with no net, as a second try on other data does."""
    name = callee_of(use) if use.type == "call" else use
    for handler in attempts.handlers(attempt):
        for other in module.nodes(name.type, within=handler):
            if module[other] == module[name] and not attempts.catcher(module, other, _CATCH_CALLS):
                return True
    return False


def _awaits_singular(source: Source, attempt: Node, call: Node) -> bool:
    """Whether the handlers compute nothing, and only put a ready value in place of a solver's result."""
    module = source.module
    if (
        call.type != "call"
        or meanings.callee(source, call) not in _FAIL_IF_SINGULAR
        or not attempts.handlers(attempt)
    ):
        return False
    left = module.field(items(edits.statement_of(call))[0], "left")
    result = left.partition(",")[0]
    for handler in attempts.handlers(attempt):
        for statement in items(attempts.body_of(handler)):
            if any(module.nodes("call", within=statement)) or not module[statement].startswith(f"{result} ="):
                return False
    return True


def _has_other_result(module: Module, attempt: Node) -> bool:
    return any(
        any(module.nodes("assignment", "return_statement", within=h)) for h in attempts.handlers(attempt)
    )


def is_only_probed(module: Module, call: Node) -> bool:
    """Whether a call's failure is caught and its result is dropped."""
    outer = call.parent
    if not outer or not attempts.catcher(module, call):
        return False
    return outer.type == "expression_statement" or module.field(outer, "left") == "_"


def only_imports(module: Module, statement: Node) -> bool:
    """Whether a `try` has no outcome but the names that it imports."""
    if statement.type != "try_statement":
        return False
    body, *clauses = items(statement)
    if any(part.type not in edits.IMPORTS for part in items(body)):
        return False
    if any(clause.type != "except_clause" for clause in clauses):
        return False
    exits = ("return_statement", "break_statement", "continue_statement", "assignment")
    return not any(module.nodes(*exits, within=statement))


def is_taken_elsewhere(source: Source, statement: Node, name: str) -> bool:
    """Whether the module offers a name that it imports, or another file reads the name from it."""
    module = source.module
    if names.scope_of(statement).type == "function_definition":
        return any(use.parent and use.parent.type == "global_statement" for use in module.identifiers(name))
    if names.scope_of(statement) != module.root:
        return True  # an attribute of a class
    for offer in module.identifiers("__all__"):
        if any(text == name for _, text in edits.literal_strings(module, edits.statement_of(offer))):
            return True
    owners = source.project.remember(("taken from", name), lambda: _taken_from(source.project, name))
    # A module with a star import passes on names that it never mentions.
    return any(owner.path == source.path or _has_star(owner) for owner in owners)


def uses_elsewhere(source: Source, name: str, path: str) -> Iterator[tuple[Source, list[Node]]]:
    """The other files that may have `path` only by this one's import of it as `name`, with their uses."""
    project = source.project
    files = {
        file.path: file for word in imports.spellings(project, name) for file in project.containing(word)
    }
    for reader in files.values():
        if reader.path != source.path and path not in imports.paths(reader):
            candidates = meanings.mentions(reader, name)
            if uses := [node for node in candidates if _comes_from(source, path, reader, node)]:
                yield reader, uses


def _comes_from(lender: Source, path: str, reader: Source, node: Node) -> bool:
    return any(
        (each.source.path, each.path) == (lender.path, path) for each in meanings.origins(reader, node)
    )


def _has_star(source: Source) -> bool:
    return any(each.is_star for each in imports.of(source))


def _taken_from(project: Project, name: str) -> list[Source]:
    """The project's modules from which some file reads this name."""
    owners: dict[Path, Source] = {}
    word = re.compile(rf"{re.escape(name)}(?<!\w{re.escape(name)})\b", re.ASCII)
    for reader in project.containing(name):
        if reader.may_match(word):
            for package in _packages(reader, name):
                if owner := imports.find_module(reader, package):
                    owners[owner.path] = owner
    return list(owners.values())


def _packages(reader: Source, name: str) -> Iterator[str]:
    """The modules from which a file may take a name: by an import, as an attribute, or with a star."""
    yield from (each.module for each in imports.of(reader) if each.member == name)
    if not _has_star(reader) and not reader.may_match(re.compile(rf"\.[\s\\]*{re.escape(name)}\b")):
        return
    module = reader.module
    for node in module.identifiers(name):
        if node.parent and node.parent.child_by_field_name("attribute") == node:
            yield from meanings.possible(reader, owner_of(node.parent)) - {meanings.UNKNOWN}
    if any(names.is_free(module, name, use) for use in edits.references(module, name)):
        yield from (each.module for each in imports.of(reader) if each.is_star)
