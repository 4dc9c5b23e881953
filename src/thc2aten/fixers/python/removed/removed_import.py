"""Names that torch, torchvision, NumPy, setuptools or the standard library no longer has."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import code_search
from thc2aten.fixers.python.python2.conversion import whole
from thc2aten.fixers.python.removed import (
    call_rows,
    context,
    import_purpose,
    name_rows,
    pickled_files,
    removed_call,
)
from thc2aten.fixers.python.removed.name_rows import Removed
from thc2aten.fixers.python.removed.successor_fit import depends_on_uses, lost_member, successor_fits
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.guards import attempts
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.project.python import imports, meanings, snippets, spelling
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items, member_of, owner_of, part

# A site, and whether its fix takes a Python 2 file a step towards Python 3.
Found = tuple[Site, bool]
# Its package deletes the attribute, so only `from ... import` gets at what is in it.
_HIDDEN_MODULE = "torch.optim.optimizer:"


@on_file(language="python")
def removed_import(source: Source, settings: Settings) -> Iterator[Site]:
    suspects = name_rows.suspects()
    words = suspects.builtins(source) | suspects.attributes(source)
    if not words and not any(map(name_rows.lookup, imports.paths(source))):
        return
    found = list(_uses(source, sorted(words)))
    in_imports = [each for s in source.module.nodes(*edits.IMPORTS) for each in _import(source, s)]
    if in_imports and (importer := _spared_importer(source, settings, found)):
        doubt = f"{importer.path.name} falls back while this fails, and other removed names stay here"
        in_imports = [(s._replace(message=f"{s.message}; {doubt}", safe=False), c) for s, c in in_imports]
    found += in_imports
    converting = [site for site, converts in found if converts]
    others = [site for site, converts in found if not converts]
    yield from throwing(source, settings, [*others, *whole(source, settings, converting)])


def _spared_importer(source: Source, settings: Settings, uses: list[Found]) -> Source | None:
    """A file that works by its fallback, and would run into what cannot be fixed once this module imports."""
    if is_on_path(source):
        return None
    sites = [*(site for site, _ in uses), *removed_call.removed_call(source, settings)]
    return None if all(map(settings.allows, sites)) else import_purpose.importer_with_fallback(source)


def _row(source: Source, dotted: str, node: Node) -> Removed | None:
    """The row of a name that fails here."""
    row = name_rows.lookup(dotted)
    if not row or context.is_expected(source, node) or context.is_own(source, dotted):
        return None
    return row


def _message(row: Removed, is_fixed: bool = False) -> str:
    message = f"{row.name.removeprefix('builtins.')} is gone"
    message += f" (it was still in {row.last_in})" if row.last_in else ""
    return f"{message}: {row.advice}" if row.advice and not is_fixed else message


def _doubted_builtin(source: Source, name: Node, site: Site) -> Site:
    """Code that works today may have the name as a variable, or may test for Python 2 with it."""
    module = source.module
    call = edits.call_of(name)
    if not call and _makes_globals(source):
        message = f"{site.message}, unless this is a variable that is set at run time"
        return site._replace(message=message, safe=False, severity="warning")
    if not call and name.parent and name.parent.type == "argument_list":
        call = name.parent.parent
    if call and module.field(call, "function") in (module[name], "isinstance", "issubclass", "type"):
        return import_purpose.counted_on(site) if import_purpose.is_only_probed(module, call) else site
    return site


def _makes_globals(source: Source) -> bool:
    module = source.module
    for call in code_search.calls_named(source, "globals", "locals", "vars"):
        if not module.arguments(call)[0] and call.parent:
            if call.parent.type == "subscript" or module.field(call.parent, "attribute") == "update":
                return True
    return any(
        meanings.callee(source, call) == "builtins.exec" for call in code_search.calls_named(source, "exec")
    )


def _uses(source: Source, words: list[str]) -> Iterator[Found]:
    """Attributes and built-in names. A name that was imported by itself is mended at its import."""
    module = source.module
    for node in (node for word in words for node in code_search.named(module, word)):
        is_variable = node.type == "identifier"
        if is_variable and not _may_be_builtin(module, node):
            continue
        dotted = meanings.of(source, node)
        if is_variable and dotted != f"builtins.{module[node]}":
            continue
        if not dotted and (site := _perhaps_replaced(source, node)):
            yield site, False
        row = _row(source, dotted, node) if dotted in name_rows.table() else None
        if not row or row.name != dotted or _is_covered(source, node, row):
            continue
        fix = _in_place(source, node, row) if successor_fits(source, row, [node]) else []
        site = Site(node.start_byte, fix, _message(row, bool(fix)), notice=row.notice if fix else "")
        site = context.doubted_if_supplied(source, dotted, context.doubted_if_hiding(source, site))
        site = context.doubted_if_borrowed(source, node, dotted, site)
        site = context.held_if_lent(source, node, dotted, site)
        if is_variable and site.has_fix:
            site = _doubted_builtin(source, node, site)
        elif not row.is_python_2:
            site = import_purpose.doubted_if_tried(source, node, site)
        yield site, row.is_python_2


def _perhaps_replaced(source: Source, attribute: Node) -> Site | None:
    """A removed member of what the file imports, where a star import may put something else in that name."""
    module = source.module
    head = next(module.nodes("identifier", within=attribute))
    binders = names.bindings(module, head) if names.stars(module) else []
    if len(binders) != 1 or binders[0].type not in edits.IMPORTS:
        return None
    for dotted in sorted(meanings.possible(source, attribute) & name_rows.table().keys()):
        if row := _row(source, dotted, attribute):
            message = f"{_message(row)}, unless a star import replaces {module[head]}"
            return Site(attribute.start_byte, message=message, severity="warning")
    return None


def _may_be_builtin(module: Module, name: Node) -> bool:
    word = module[name]
    return (
        f"builtins.{word}" in name_rows.table()
        and edits.is_reference(name)
        and names.is_free(module, word, name)
    )


def _is_covered(source: Source, node: Node, row: Removed) -> bool:
    """Whether a longer name, the import or a rewritten call stands for this use, or the code copes."""
    module = source.module
    longer, call = edits.attribute_of(node), edits.call_of(node)
    if longer and name_rows.lookup(meanings.of(source, longer)) != row:
        return True
    if call and call_rows.has_rows(row.name):
        return True
    if context.is_supplied(module, node) or _is_probe(module, node):
        return True
    if node.type != "attribute":
        return False
    if f"{meanings.of(source, owner_of(node))}.{module[member_of(node)]}" != row.name:
        return True  # a global of one of the project's modules, which is mended there under this name
    imported = name_rows.lookup(meanings.of(source, next(module.nodes("identifier", within=node))))
    if imported and (imported.is_replaceable or not row.is_replaceable):
        return True
    return context.has_optional_import(source, node)


def _is_probe(module: Module, node: Node) -> bool:
    """A name that is read only to see whether that fails, or a builtin that is taken if it is there."""
    catcher = attempts.catcher(module, node)
    if not catcher or not node.parent or edits.call_of(node):
        return False
    if node.parent.type == "expression_statement":
        return True
    is_all_that_is_tried = items(catcher.child_by_field_name("body")) == [edits.statement_of(node)]
    return node.type == "identifier" and (node.parent.type == "assignment" or is_all_that_is_tried)


def _in_place(source: Source, node: Node, row: Removed) -> list[Edit]:
    if row.value:
        fitted = snippets.expression(source, row.value, node, {})
        return [edits.replace(node, fitted.text)] if fitted else []
    if not row.successor or row.successor.startswith(_HIDDEN_MODULE):
        return []
    package, _, member = row.successor.partition(":")
    is_sibling = member and package == row.name.rpartition(".")[0]
    if is_sibling and node.type == "attribute" and context.is_borrowed(source, node, row.name):
        return [edits.replace(member_of(node), member)]
    if package == "builtins" and member and context.is_starred_in(source, member):
        spelled = spelling.spell(source, package, node)
        return [edits.replace(node, f"{spelled[0]}.{member}"), *spelled[1]] if spelled else []
    spelled = spelling.spell(source, row.successor, node)
    return [edits.replace(node, spelled[0]), *spelled[1]] if spelled else []


def _import(source: Source, statement: Node) -> Iterator[Found]:
    module = source.module
    if any(child.type == "wildcard_import" for child in statement.children):
        yield from _star_import(source, statement)
        return
    gone: dict[Node, Removed] = {}
    lines: list[str] = []
    besides: list[Edit] = []
    for node, path, bound in edits.imported(module, statement):
        row = _row(source, path, statement)
        if not row:
            continue
        if not row.is_replaceable and _is_only_tried(source, statement, path, bound):
            if not attempts.catcher(module, statement):
                yield Site(node.start_byte, message=_message(row)), False
            continue
        replacement = _replacement(source, statement, row, path, bound)
        modes = pickled_files.binary_modes(source) if row.name == "cPickle" else []
        if replacement is not None and modes is not None:
            gone[node] = row
            lines += replacement
            besides += modes
        elif not (call_rows.has_rows(path) and _is_only_called(module, statement, bound)):
            yield Site(node.start_byte, message=_message(row)), False
    if gone:
        if import_purpose.loads_torch_for_extension(source, statement):
            lines.insert(0, "import torch")
        fix = [*edits.rewrite_import(module, statement, list(gone), _joined(lines)), *besides]
        node, row = next(iter(gone.items()))
        site = Site(
            node.start_byte, fix, _message(row, True), notice=max(row.notice for row in gone.values())
        )
        for each in gone.values():
            site = context.doubted_if_supplied(source, each.name, site)
        is_renamed = any(row.is_replaceable for row in gone.values())
        converts = any(row.is_python_2 for row in gone.values())
        yield (_doubted_if_caught(module, statement, site) if is_renamed else site), converts


def _star_import(source: Source, statement: Node) -> Iterator[Found]:
    module, package = source.module, part(statement, "module_name")
    if row := _row(source, module[package], statement):
        is_module = row.name == module[package] and row.successor and ":" not in row.successor
        fix = [edits.replace(package, row.successor)] if is_module and successor_fits(source, row, []) else []
        site = Site(package.start_byte, fix, _message(row, bool(fix)))
        yield _doubted_if_caught(module, statement, site), row.is_python_2


def _doubted_if_caught(module: Module, statement: Node, site: Site) -> Site:
    """An import that stops failing sends the code down its other path."""
    catcher = attempts.catcher(module, statement)
    if not catcher or import_purpose.only_imports(module, catcher):
        return site
    return import_purpose.counted_on(site)


def _is_only_tried(source: Source, statement: Node, path: str, bound: str) -> bool:
    """Whether an import is there to see if it fails. One whose uses other fixes have just taken is not."""
    module, owner = source.module, statement.parent and statement.parent.parent
    is_tried = (owner and owner.type == "try_statement") or attempts.catcher(module, statement)
    if not is_tried and not import_purpose.is_in_probing_function(source, statement):
        return False
    if _is_used(module, statement, path, bound):
        return False
    original = source.project.original.source(source.path)
    if not original:
        return True
    before = original.module
    return not any(name == bound and _is_used(before, s, path, bound) for name, _, s in before.imports())


def _is_used(module: Module, statement: Node, path: str, bound: str) -> bool:
    if statement.type == "import_statement" and path.startswith(f"{bound}."):
        return any(module[node] == path for node in module.nodes("attribute"))
    return bool(names.uses(module, statement, bound))


def _is_only_called(module: Module, statement: Node, bound: str) -> bool:
    uses = names.uses(module, statement, bound)
    return bool(uses) and all(map(edits.call_of, uses))


def _replacement(source: Source, statement: Node, row: Removed, path: str, bound: str) -> list[str] | None:
    """The statements that give `bound` the meaning that `path` had. None if there are none to give."""
    module = source.module
    if statement.type == "import_statement" and path.startswith(f"{bound}."):  # it also imported the package
        return None if _is_used(module, statement, path, bound) else _package_import(module, statement, bound)
    uses = names.uses(module, statement, bound)
    if row.value:
        fitted = snippets.expression(source, row.value, statement, {})
        return [f"{bound} = {fitted.text}"] if fitted else None
    if not row.successor:
        return None if uses or import_purpose.is_taken_elsewhere(source, statement, bound) else []
    if not successor_fits(source, row, uses) or not _fits_elsewhere(source, statement, row, path, bound):
        return None
    if row.keywords is not None and import_purpose.is_taken_elsewhere(source, statement, bound):
        return None
    new = row.successor.replace(":", ".") + path.removeprefix(row.name)
    package, _, name = new.rpartition(".")
    if package == "builtins" and not context.is_starred_in(source, name):
        is_hidden = any(binder != statement for binder in names.in_scope(module, name, statement))
        if not is_hidden and bound != name:
            return [f"{bound} = {name}"]
        if not is_hidden and not import_purpose.is_taken_elsewhere(source, statement, bound):
            return []
    if not package or (":" not in row.successor and path == row.name):
        return [f"import {new}" if bound == new else f"import {new} as {bound}"]
    return [f"from {package} import {name}" if bound == name else f"from {package} import {name} as {bound}"]


def _fits_elsewhere(source: Source, statement: Node, row: Removed, path: str, bound: str) -> bool:
    """Whether the successor serves the files that take the name from this one, as they stand."""
    if not depends_on_uses(row) or not import_purpose.is_taken_elsewhere(source, statement, bound):
        return True
    for reader, uses in import_purpose.uses_elsewhere(source, bound, path):
        if not successor_fits(reader, row, uses):
            return False
        # The reader is judged by this import as it was, so only a second run would rename the member.
        if any(
            lost and lost.is_replaceable for lost in (lost_member(reader.module, row, use) for use in uses)
        ):
            return False
        if row.name == "cPickle" and pickled_files.binary_modes(reader) != []:
            return False
    return True


def _package_import(module: Module, statement: Node, package: str) -> list[str]:
    """What still binds the package once the import of a module in it has gone."""
    if name_rows.lookup(package):
        return []
    for bound, path, other in module.imports():
        if bound == path == package and other.parent == module.root and other.end_byte < statement.start_byte:
            if not any(name_rows.lookup(loaded) for _, loaded, _ in edits.imported(module, other)):
                return []
    return [f"import {package}"]


def _joined(lines: list[str]) -> list[str]:
    """One `from` statement for each module."""
    groups: dict[str, list[str]] = {}
    for line in lines:
        head, keyword, name = line.partition(" import ")
        groups.setdefault(head + keyword, []).append(name)
    return [head + ", ".join(members) for head, members in groups.items()]
