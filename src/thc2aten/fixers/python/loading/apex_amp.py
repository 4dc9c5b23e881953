"""`apex.amp` decorators, which keep an operator from importing where NVIDIA's apex is not installed."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.removed import call_rows, import_purpose
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.guards import attempts
from thc2aten.project.guards import python as guards
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.project.python import imports, meanings, snippets
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import items

_CASTS = {"apex.amp.float_function": "float32", "apex.amp.half_function": "float16"}
# torch's own custom_fwd takes its first argument for a ctx, and has no one spelling for every release.
DECORATOR = "_autocast_to"
_NOTICE = "operators now cast their inputs under torch.autocast, and no longer under apex.amp"


@on_file("apex", language="python")
def apex_amp(source: Source, settings: Settings) -> Iterator[Site]:
    if source.words.isdisjoint(name.rpartition(".")[2] for name in _CASTS):
        return
    if not _imports_apex(source) or not any(_uses(source).values()):
        return
    if not is_on_path(source) or imports.find_module(source, "apex"):
        return
    first = min(_uses(source), key=lambda node: node.start_byte)
    others = (
        s
        for s in source.project.containing("apex")
        if s.path != source.path and is_on_path(s) and _imports_apex(s)
    )
    if user := next((s for s in (source, *others) if _needs_apex(s)), None):
        message = f"this needs NVIDIA's apex, built from its source, since {user.path.name} uses more of it"
        yield Site(first.start_byte, message=message, severity="warning")
    else:
        yield from throwing(source, settings, [_replaced(source, first)])


def _imports(source: Source) -> list[tuple[Node, Node, str]]:
    """The names that importing this module takes from apex with no fallback: statement, node and variable."""
    module = source.module
    found = []
    for statement in module.nodes(*edits.IMPORTS):
        taken = [(node, bound) for node, path, bound in edits.imported(module, statement) if _is_apex(path)]
        if (
            taken
            and names.scope_of(statement) == module.root
            and not guards.may_be_guarded(source, statement)
        ):
            found += [(statement, node, bound) for node, bound in taken]
    return found


def _is_apex(path: str) -> bool:
    return path.partition(".")[0] == "apex"


def _imports_apex(source: Source) -> bool:
    return any(_is_apex(each.path) for each in imports.at_once(source))


def _uses(source: Source) -> dict[Node, str]:
    """Each use of those names, with the dtype that it casts to if it is one of the decorators."""
    found = {}
    for statement, _, bound in _imports(source):
        for node in names.uses(source.module, statement, bound):
            while meanings.of(source, node) not in _CASTS and (longer := edits.attribute_of(node)):
                node = longer
            found[node] = _CASTS.get(meanings.of(source, node), "")
    return found


def _needs_apex(source: Source) -> bool:
    return bool(_imports(source)) and not (_uses(source) and all(_uses(source).values()))


def _replaced(source: Source, first: Node) -> Site:
    module = source.module
    fix: list[Edit] = []
    for node, dtype in _uses(source).items():
        definition = snippets.define(source, call_rows.helpers()[DECORATOR], first, node)
        if definition is None:
            return Site(first.start_byte)
        fix += [*definition, edits.replace(node, f'{DECORATOR}("{dtype}")')]
    gone: dict[Node, list[Node]] = {}
    for statement, node, bound in _imports(source):
        if import_purpose.is_taken_elsewhere(source, statement, bound):
            return Site(
                first.start_byte, message=f"this needs NVIDIA's apex; another file takes {bound} from here"
            )
        gone.setdefault(statement, []).append(node)
    for statement, nodes in gone.items():
        wrapper = statement.parent and statement.parent.parent
        lines = ["import torch"] if import_purpose.loads_torch_for_extension(source, statement) else []
        if wrapper and _only_explains(wrapper) and nodes == statement.children_by_field_name("name"):
            fix.append(edits.replace(wrapper, *lines) if lines else module.remove_statement(wrapper))
        elif attempts.catcher(module, statement):
            return Site(first.start_byte)
        else:
            fix += edits.rewrite_import(module, statement, nodes, lines)
    return Site(first.start_byte, fix, notice=_NOTICE)


def _only_explains(statement: Node) -> bool:
    """Whether this is a `try` around one statement, with nothing to it but what to do if that fails."""
    if statement.type != "try_statement":
        return False
    body, *clauses = items(statement)
    return len(items(body)) == 1 and all(clause.type == "except_clause" for clause in clauses)
