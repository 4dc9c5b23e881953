"""Respells a script for the port to read: one call makes each extension, and names all its arguments."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings
from thc2aten.fixers.ffi.draft import Port
from thc2aten.fixers.ffi.script import FfiScript, calls
from thc2aten.fixers.ffi.users import imports_ffi
from thc2aten.project import Project, Source
from thc2aten.project.python import imports, meanings
from thc2aten.syntax import layout
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import attribute_of, call_of, line_break, references, replace, statement_of
from thc2aten.syntax.python.tree import (
    Module,
    ancestors,
    arguments_of,
    inner_of,
    items,
    left_of,
    owner_of,
    part,
    right_of,
)

Entries = dict[str, Node]

# What an entry that only some runs set is in the others. Any other argument is a list.
_DEFAULTS = {"with_cuda": "False", "package": "False", "verbose": "True", "language": "None"}
_WITHOUT_DEFAULT = ("name", "relative_to")
_SAME_EXTENSION = ("package", "verbose")  # these chose how cffi built it, and not what


def with_plain_calls(
    project: Project, settings: Settings, find: Callable[[Project], Iterable[Site]]
) -> Iterator[Site]:
    """The sites that `find` gives for the respelled scripts. A script is respelled only along with a fix."""
    draft = Port(project, settings)
    scripts = [source.path for source in project.containing("ffi") if imports_ffi(source)]
    draft.run(_without_tables, scripts)
    draft.run(_without_repeats, scripts)
    for site in find(draft.project):
        edits: list[Edit] = []
        for path, own in site.edits_by_file().items():
            whole = draft.files[path].revision.edited(own).edits if path in draft.files else own
            edits += (edit._replace(path=path) for edit in whole)
        offset = draft.first_offset(site.path, site.offset) if site.path in draft.files else site.offset
        yield site._replace(offset=offset, edits=edits)


def _without_tables(source: Source) -> Iterator[Edit]:
    """Keywords in the place of each `**options` that can be read."""
    by_table: dict[Node, list[Node]] = {}
    for call in calls(source):
        for splat in (each for each in items(arguments_of(call)) if each.type == "dictionary_splat"):
            table = inner_of(splat)
            if entries := _entries(source, table):
                yield _keywords(source.module, splat, {key: source.module[entries[key]] for key in entries})
            elif table.type == "identifier" and len(found := names.bindings(source.module, table)) == 1:
                by_table.setdefault(found[0], []).append(splat)
    for assignment, splats in by_table.items():
        yield from _dissolved(source, assignment, splats)


def _entries(source: Source, table: Node) -> Entries | None:
    """The entries of `{'key': value}` or `dict(key=value)`."""
    module = source.module
    if table.type == "call" and meanings.callee(source, table) == "builtins.dict":
        return _arguments(source, table)
    if table.type != "dictionary" or any(pair.type != "pair" for pair in items(table)):
        return None
    found = {module.string_value(part(pair, "key")) or "": part(pair, "value") for pair in items(table)}
    return found if all(map(str.isidentifier, found)) else None


def _arguments(source: Source, call: Node) -> Entries | None:
    """The entries that `dict` or `update` is given."""
    positional, keywords = source.module.arguments(call)
    first = _entries(source, positional[0]) if positional else {}
    return None if first is None or len(positional) > 1 else first | keywords


def _keywords(module: Module, splat: Node, values: dict[str, str]) -> Edit:
    separator = "," + line_break(module, splat).replace("; ", " ")
    return replace(splat, separator.join(f"{key}={value}" for key, value in values.items()))


def _dissolved(source: Source, assignment: Node, splats: Sequence[Node]) -> list[Edit]:
    """The entries go into the calls or, if they can still change, each into a variable. All or none."""
    module, statement = source.module, statement_of(assignment)
    name = module[inner_of(splats[0])]
    is_plain = assignment.type == "assignment" and assignment.parent == statement
    entries = _entries(source, right_of(assignment)) if is_plain else None
    if entries is None or module[left_of(assignment)] != name:
        return []
    if any(meanings.names_any(other, name) for other in imports.importers(source)):
        return []
    uses = [
        use for use in references(module, name) if use != left_of(assignment) and use.parent not in splats
    ]
    if uses or not entries or not all(_stays(module, value) for value in entries.values()):
        return _as_variables(source, assignment, entries, uses, splats)
    values = {key: module[value] for key, value in entries.items()}
    removal = _in_place_of(module, statement, entries, [])
    return [removal, *(_keywords(module, splat, values) for splat in splats)]


def _stays(module: Module, value: Node) -> bool:
    """Whether an expression's names mean the same further down."""
    read = {module[name] for name in module.nodes("identifier", within=value)}
    binders = (each for name in read for found in names.binders(module, name).values() for each in found)
    return all(binder.start_byte < value.end_byte for binder in binders)


def _in_place_of(module: Module, statement: Node, entries: Entries, lines: Sequence[str]) -> Edit:
    """The comments between the entries stay. If nothing does, the blank lines ahead go where more follow."""
    moved = {each for value in entries.values() for each in module.nodes("comment", within=value)}
    comments = [
        module[each].rstrip() for each in module.nodes("comment", within=statement) if each not in moved
    ]
    if comments or lines:
        return replace(statement, line_break(module, statement).join((*comments, *lines)))
    edit, text = module.remove_statement(statement), module.text
    if edit.text or text[edit.end : edit.end + 1] not in "\r\n" or not text[: edit.start].strip():
        return edit
    return edit._replace(start=min(edit.start, layout.line_end(text, len(text[: edit.start].rstrip())).end))


def _as_variables(
    source: Source, assignment: Node, entries: Entries, uses: Sequence[Node], splats: Sequence[Node]
) -> list[Edit]:
    module, table, statement = source.module, source.module[left_of(assignment)], statement_of(assignment)
    variables: dict[str, str] = {}

    def variable(key: str) -> str:
        name = key
        while any(references(module, name)) or names.binders(module, name):
            name = f"{table}_{name}"
        return variables.setdefault(key, name)

    def assignments(given: Entries) -> list[str]:
        return [f"{variable(key)} = {_standing_alone(module, value)}" for key, value in given.items()]

    opening, edits, known = assignments(entries), [], set(entries)
    for use in uses:
        node, own = use.parent or use, statement_of(use)
        call = call_of(node) if attribute_of(use) and module.field(node, "attribute") == "update" else None
        key = module.string_value(part(node, "subscript")) if node.type == "subscript" else None
        if names.scope_of(use) != names.scope_of(assignment) or own.type == "delete_statement":
            return []
        if call and call.parent == own and (given := _arguments(source, call)):
            if any(any(references(module, table, value)) for value in given.values()):
                return []
            edits.append(replace(own, line_break(module, own).join(assignments(given))))
            keys, is_set = list(given), True
        elif key and key.isidentifier() and owner_of(node) == use:
            edits.append(replace(node, variable(key)))
            keys, is_set = [key], bool(node.parent and node.parent.type == "assignment")
        else:
            return []
        for key in (key for key in keys if key not in known):
            if not (is_set and own.parent == statement.parent and own.end_byte < splats[0].start_byte):
                if key in _WITHOUT_DEFAULT:
                    return []
                opening.append(f"{variable(key)} = {_DEFAULTS.get(key, '[]')}")
        known.update(keys)
    if not variables:
        return []
    edits.append(_in_place_of(module, statement, entries, opening))
    return [*edits, *(_keywords(module, splat, variables) for splat in splats)]


def _standing_alone(module: Module, value: Node) -> str:
    """A value that spans lines may have leant on the brackets of its table."""
    is_closed = "\n" not in module[value] or value.type in ("list", "tuple", "list_comprehension")
    return module[value] if is_closed else f"({module[value]})"


def _without_repeats(source: Source) -> Iterator[Edit]:
    """A script may make its extension once for a setup script, and again for a build of its own."""
    module = source.module
    for first, second in pairwise(FfiScript(source, call) for call in calls(source)):
        earlier, later = statement_of(first.call), statement_of(second.call)
        if _made(first) != _made(second) or not earlier.parent or earlier.parent not in ancestors(later):
            continue
        between = module.nodes("expression_statement", within=earlier.parent)
        if not any(earlier.end_byte <= each.start_byte < later.start_byte for each in between):
            yield module.remove_statement(later)


def _made(script: FfiScript) -> object:
    """What two calls share if they put the same extension in the same variable."""
    module, assignment = script.module, script.call.parent
    if not assignment or assignment.type != "assignment":
        return script.call
    given = {key: module[value] for key, value in script.arguments.items() if key not in _SAME_EXTENSION}
    splats = [module[each] for each in items(arguments_of(script.call)) if each.type.endswith("_splat")]
    return module[left_of(assignment)], given, splats
