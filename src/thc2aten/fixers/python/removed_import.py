"""Names that torch, torchvision, NumPy, setuptools or the standard library no longer has."""

import re
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import import_purpose, package_errors, pickled_files, removed, removed_call
from thc2aten.fixers.python.python2.conversion import whole
from thc2aten.fixers.python.removed import Removed
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source, flow
from thc2aten.project.operator_path import is_on_path
from thc2aten.project.written_for import is_older
from thc2aten.syntax.python import edits, names, snippets, validity
from thc2aten.syntax.python.tree import Module, items

# A site, and whether its fix takes a Python 2 file a step towards Python 3.
Found = tuple[Site, bool]
# Its package deletes the attribute, so only `from ... import` gets at what is in it.
_HIDDEN_MODULE = "torch.optim.optimizer:"
# They gave Python 2 a text, and "%s" of bytes does not fail.
_GAVE_TEXT = ("base64.decodestring", "base64.encodestring")
_TAKE_BYTES = ("BytesIO", "bytearray", "frombuffer", "fromstring", "loads", "unpack")
# Before torchvision 0.2.
_TOOK_OTHER_ARGUMENTS = ("torchvision.transforms.RandomSizedCrop", "torchvision.transforms.Scale")
_SETTINGS = (".ini", ".cfg", ".conf", ".config")
_SECTION = re.compile(r"^\[.+\]", re.MULTILINE)
_VALUE_READ_OTHERWISE = re.compile(r"^\w[^=:\n]*[=:].*(?:[ \t];|%(?!\())", re.MULTILINE)


@on_file("import", "def", "print", "xrange", "basestring", "raw_input", "unichr", language="python")
def removed_import(source: Source, settings: Settings) -> Iterator[Site]:
    if words := sorted(removed.suspects(source)):
        found = list(_uses(source, words))
        imports = [each for s in source.module.nodes(*edits.IMPORTS) for each in _import(source, s)]
        if imports and (importer := _spared_importer(source, settings, found)):
            doubt = f"{importer.path.name} falls back while this fails, and other removed names stay here"
            imports = [(s._replace(message=f"{s.message}; {doubt}", safe=False), c) for s, c in imports]
        found += imports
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
    row = removed.lookup(dotted)
    if not row or removed.is_expected(source.module, node) or removed.is_own(source, dotted):
        return None
    return row


def _message(row: Removed, is_fixed: bool = False) -> str:
    message = f"{row.name.removeprefix('builtins.')} is gone"
    message += f" (it was still in {row.last_in})" if row.last_in else ""
    return f"{message}: {row.advice}" if row.advice and not is_fixed else message


def _holds(source: Source, row: Removed, uses: list[Node]) -> bool:
    """Whether the successor does what these uses of the old name ask of it."""
    module = source.module
    if row.successor and removed.is_own(source, row.successor.partition(":")[0]):
        return False
    if any(_takes_lost_member(module, row, use) for use in uses):
        return False
    if row.name == "builtins.unicode":
        return all(_is_beside_str(module, use) for use in uses)
    if row.name == "ConfigParser":
        return not _has_values_read_otherwise(source)
    if row.name in _GAVE_TEXT:
        return validity.needs_python_3(module) or all(_is_taken_as_bytes(module, use) for use in uses)
    if row.name == "pkg_resources.DistributionNotFound":
        return not uses or package_errors.come_from_importlib(module)
    if row.name in _TOOK_OTHER_ARGUMENTS and any(map(_is_base_class, uses)):
        return is_older(source, (0, 4)) is False  # what it is given is out of sight
    if row.name == "torchvision.transforms.RandomSizedCrop":
        return not any(_may_pass_interpolation(module, use) for use in uses)
    if row.name == "torchvision.transforms.Scale" and any(_has_unequal_sides(source, use) for use in uses):
        return is_older(source, (0, 4)) is False
    if row.keywords is None:
        return True
    for use in uses:
        call = edits.call_of(use)
        if not call:
            return False
        positional, keywords = module.arguments(call)
        if any(argument.type in ("none", "dictionary_splat") for argument in positional):
            return False
        if not keywords.keys() <= set(row.keywords):
            return False
    return True


def _takes_lost_member(module: Module, row: Removed, use: Node) -> bool:
    """Whether a use asks a module for something that Python 3 left out when it renamed the module."""
    member = edits.attribute_of(use)
    lost = removed.table().get(f"{row.successor}.{module.field(member, 'attribute')}") if member else None
    return lost is not None and lost.is_python_2


def _has_values_read_otherwise(source: Source) -> bool:
    """Unlike ConfigParser, configparser keeps the comment of `a = b ; comment` and refuses a lone `%`."""
    project = source.project
    quoted = {Path(source.module[text]).name for text in source.module.nodes("string_content")}
    others = map(Path, project.finder.whole.others)
    files = project.sources(path for path in others if path.name.endswith(_SETTINGS) or path.name in quoted)
    return any(_VALUE_READ_OTHERWISE.search(file.text) and _SECTION.search(file.text) for file in files)


def _is_taken_as_bytes(module: Module, function: Node) -> bool:
    def takes_bytes(outer: Node) -> bool:
        if outer.type == "argument_list":
            return module[outer.prev_sibling].rpartition(".")[2] in _TAKE_BYTES
        return module.field(outer, "attribute") == "decode"

    call = edits.call_of(function)
    consumers = list(names.consumers(module, call)) if call else []
    return bool(consumers) and all(map(takes_bytes, consumers))


def _has_unequal_sides(source: Source, use: Node) -> bool:
    """Before torchvision 0.2, which came with torch 0.3, a pair was (width, height)."""
    call = edits.call_of(use)
    positional, keywords = source.module.arguments(call) if call else ([], {})
    size = next(iter(positional), keywords.get("size"))
    values = [flow.Value(source, size)] if size else []
    for value in values:
        if value.node.type in ("tuple", "list", "expression_list"):
            if len({side.text for side in flow.parts(value)}) > 1:
                return True
        elif _is_size_of_image(value):
            return True
        elif _hands_on_a_pair(value):
            values += [part for part in flow.parts(value) if part not in values]
    return False


def _is_base_class(use: Node) -> bool:
    owner = use.parent and use.parent.parent
    return bool(owner and owner.child_by_field_name("superclasses") == use.parent)


def _is_size_of_image(value: flow.Value) -> bool:
    """PIL gives that as (width, height)."""
    module = value.source.module
    if module.field(value.node, "attribute") != "size":
        return False
    makers = names.values(module, value.node.children[0])
    calls = (call for maker in makers for call in module.nodes("call", within=maker))
    return any(names.callee(module, call).startswith("PIL.") for call in calls)


def _hands_on_a_pair(value: flow.Value) -> bool:
    """As against `size[0]` or `min(size)`, which make one number of it."""
    if value.node.type == "call":
        return value.child("function").text in ("tuple", "list")
    if value.node.type == "subscript":
        return value.child("subscript").node.type == "slice"
    return value.node.type in ("identifier", "attribute", "conditional_expression", "boolean_operator")


def _may_pass_interpolation(module: Module, use: Node) -> bool:
    """Before torchvision 0.2 that was the second argument, which is now a range of scales."""
    call = edits.call_of(use)
    positional = module.arguments(call)[0] if call else []
    return len(positional) == 2 and positional[1].type not in ("tuple", "list")


def _is_beside_str(module: Module, use: Node) -> bool:
    types = use.parent
    return bool(types and types.type == "tuple" and any(module[item] == "str" for item in items(types)))


def _doubted_builtin(module: Module, name: Node, site: Site) -> Site:
    """Code that works today may have the name as a variable, or may test for Python 2 with it."""
    call = edits.call_of(name)
    if not call and _makes_globals(module):
        message = f"{site.message}, unless this is a variable that is set at run time"
        return site._replace(message=message, safe=False, severity="warning")
    if not call and name.parent and name.parent.type == "argument_list":
        call = name.parent.parent
    if call and module.field(call, "function") in (module[name], "isinstance", "issubclass", "type"):
        return import_purpose.counted_on(site) if import_purpose.is_only_probed(module, call) else site
    return site


def _makes_globals(module: Module) -> bool:
    for call in names.calls(module, "globals", "locals", "vars"):
        if not module.arguments(call)[0] and call.parent:
            if call.parent.type == "subscript" or module.field(call.parent, "attribute") == "update":
                return True
    return any(names.callee(module, call) == "builtins.exec" for call in names.calls(module, "exec"))


def _uses(source: Source, words: list[str]) -> Iterator[Found]:
    """Attributes and built-in names. A name that was imported by itself is mended at its import."""
    module = source.module
    for name in (name for word in words for name in module.identifiers(word)):
        node = name.parent if name.parent and name.parent.child_by_field_name("attribute") == name else name
        dotted = names.resolve(module, node)
        if node == name and not _is_builtin(module, name, dotted):
            continue
        row = _row(source, dotted, node) if dotted in removed.table() else None
        if not row or row.name != dotted or _is_covered(module, node, row):
            continue
        fix = _in_place(source, node, row) if _holds(source, row, [node]) else []
        site = Site(node.start_byte, fix, _message(row, bool(fix)), notice=row.notice if fix else "")
        site = removed.doubted_if_supplied(source, dotted, removed.doubted_if_hiding(source, site))
        if node == name and fix:
            site = _doubted_builtin(module, name, site)
        elif not row.is_python_2:
            site = import_purpose.doubted_if_tried(module, node, site)
        yield site, row.is_python_2


def _is_builtin(module: Module, name: Node, dotted: str) -> bool:
    word = module[name]
    return dotted == f"builtins.{word}" and edits.is_reference(name) and names.is_free(module, word, name)


def _is_covered(module: Module, node: Node, row: Removed) -> bool:
    """Whether a longer name, the import or a rewritten call stands for this use, or the code copes."""
    longer, call = edits.attribute_of(node), edits.call_of(node)
    if longer and removed.lookup(names.resolve(module, longer)) != row:
        return True
    if call and removed_call.has_rows(row.name):
        return True
    if removed.is_supplied(module, node) or _is_probe(module, node):
        return True
    if node.type != "attribute":
        return False
    imported = removed.lookup(names.resolve(module, next(module.nodes("identifier", within=node))))
    if imported and (imported.is_replaceable or not row.is_replaceable):
        return True
    return removed.has_optional_import(module, node)


def _is_probe(module: Module, node: Node) -> bool:
    """A name that is read only to see whether that fails, or a builtin that is taken if it is there."""
    catcher = import_purpose.catcher(module, node)
    if not catcher or not node.parent or edits.call_of(node):
        return False
    if node.parent.type == "expression_statement":
        return True
    is_all_that_is_tried = items(catcher.child_by_field_name("body")) == [edits.statement_of(node)]
    return node.type == "identifier" and (node.parent.type == "assignment" or is_all_that_is_tried)


def _in_place(source: Source, node: Node, row: Removed) -> list[Edit]:
    module = source.module
    if row.value:
        fitted = snippets.expression(module, row.value, node, {})
        return [edits.replace(node, fitted.text)] if fitted else []
    if not row.successor or row.successor.startswith(_HIDDEN_MODULE):
        return []
    package, _, member = row.successor.partition(":")
    if package == "builtins" and member and removed.is_starred_in(source, member):
        spelled = names.spell(module, package, node)
        return [edits.replace(node, f"{spelled[0]}.{member}"), *spelled[1]] if spelled else []
    spelled = names.spell(module, row.successor, node)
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
            if not import_purpose.catcher(module, statement):
                yield Site(node.start_byte, message=_message(row)), False
            continue
        replacement = _replacement(source, statement, row, path, bound)
        modes = pickled_files.binary_modes(module) if row.name == "cPickle" else []
        if replacement is not None and modes is not None:
            gone[node] = row
            lines += replacement
            besides += modes
        elif not (removed_call.has_rows(path) and _is_only_called(module, statement, bound)):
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
            site = removed.doubted_if_supplied(source, each.name, site)
        is_renamed = any(row.is_replaceable for row in gone.values())
        converts = any(row.is_python_2 for row in gone.values())
        yield (_doubted_if_caught(module, statement, site) if is_renamed else site), converts


def _star_import(source: Source, statement: Node) -> Iterator[Found]:
    module, package = source.module, statement.children[1]
    if row := _row(source, module[package], statement):
        is_module = row.name == module[package] and row.successor and ":" not in row.successor
        fix = [edits.replace(package, row.successor)] if is_module and _holds(source, row, []) else []
        site = Site(package.start_byte, fix, _message(row, bool(fix)))
        yield _doubted_if_caught(module, statement, site), row.is_python_2


def _doubted_if_caught(module: Module, statement: Node, site: Site) -> Site:
    """An import that stops failing sends the code down its other path."""
    catcher = import_purpose.catcher(module, statement)
    if not catcher or import_purpose.only_imports(module, catcher):
        return site
    return import_purpose.counted_on(site)


def _is_only_tried(source: Source, statement: Node, path: str, bound: str) -> bool:
    """Whether an import is there to see if it fails. One whose uses other fixes have just taken is not."""
    module, owner = source.module, statement.parent and statement.parent.parent
    is_tried = (owner and owner.type == "try_statement") or import_purpose.catcher(module, statement)
    if not is_tried and not import_purpose.is_in_probing_function(module, statement):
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
        fitted = snippets.expression(module, row.value, statement, {})
        return [f"{bound} = {fitted.text}"] if fitted else None
    if not row.successor:
        return None if uses or import_purpose.is_taken_elsewhere(source, statement, bound) else []
    if not _holds(source, row, uses):
        return None
    if row.keywords is not None and import_purpose.is_taken_elsewhere(source, statement, bound):
        return None
    new = row.successor.replace(":", ".") + path.removeprefix(row.name)
    package, _, name = new.rpartition(".")
    if package == "builtins" and not removed.is_starred_in(source, name):
        is_hidden = any(binder != statement for binder in names.in_scope(module, name, statement))
        if not is_hidden and bound != name:
            return [f"{bound} = {name}"]
        if not is_hidden and not import_purpose.is_taken_elsewhere(source, statement, bound):
            return []
    if not package or (":" not in row.successor and path == row.name):
        return [f"import {new}" if bound == new else f"import {new} as {bound}"]
    return [f"from {package} import {name}" if bound == name else f"from {package} import {name} as {bound}"]


def _package_import(module: Module, statement: Node, package: str) -> list[str]:
    """What still binds the package once the import of a module in it has gone."""
    if removed.lookup(package):
        return []
    for bound, path, other in module.imports():
        if bound == path == package and other.parent == module.root and other.end_byte < statement.start_byte:
            if not any(removed.lookup(loaded) for _, loaded, _ in edits.imported(module, other)):
                return []
    return [f"import {package}"]


def _joined(lines: list[str]) -> list[str]:
    """One `from` statement for each module."""
    groups: dict[str, list[str]] = {}
    for line in lines:
        head, keyword, name = line.partition(" import ")
        groups.setdefault(head + keyword, []).append(name)
    return [head + ", ".join(members) for head, members in groups.items()]
