"""What the fixes left with no purpose in a setup script: an empty list, an unused import."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.changes import Revision
from thc2aten.core.model import Edit
from thc2aten.fixers.cleanup import effects
from thc2aten.project import Source, wording
from thc2aten.project.builds import builders
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items, left_of

_FLAGS = "extra_compile_args"
# The last is their name in a compiler's methods.
_READ_FLAGS_BACK = (f".{_FLAGS}", f'"{_FLAGS}"', f"'{_FLAGS}'", "extra_postargs")
_BUILDERS = [
    each.dotted for each in builders.BUILDERS if each.module == builders.CPP_EXTENSION and not each.is_jit
]
_INERT_PACKAGES = ("distutils", "packaging", "platform", "os", "sys", "glob", "subprocess", "re")


def empty_lists(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    """`gencode = []`, where all that is done with it is to add it to other lists or give it as flags."""
    if source.path.name != "setup.py":
        return
    module = source.module
    statements: list[Node] = []  # together, since the last of a block has to leave a `pass`
    others: list[Edit] = []
    for assignment in module.nodes("assignment"):
        name, statement = module.field(assignment, "left"), edits.statement_of(assignment)
        if module[statement] != f"{name} = []" or not revision.wrote(*assignment.byte_range):
            continue
        if not name.isidentifier() or names.scope_of(assignment).type == "class_definition":
            continue
        if list(names.binders(module, name).values()) != [[assignment]]:  # an import may replace it
            continue
        uses = [use for use in edits.references(module, name) if use.parent != assignment]
        additions = [use for use in uses if _is_added_in_place(source, use)]
        reads = [use for use in uses if use not in additions]
        rest = [_without_sum(module, use) or _inlined(source, use, len(reads) > 1) for use in reads]
        if all(rest) and effects.keeps_its_names(source):
            statements += [statement, *map(edits.statement_of, additions)]
            others += filter(None, rest)
    yield [*module.remove_statements(statements), *others]


def _is_added_in_place(source: Source, use: Node) -> bool:
    outer = use.parent
    if not outer or source.module.field(outer, "operator") != "+=" or left_of(outer) == use:
        return False
    return effects.is_inert(source, left_of(outer))


def _inlined(source: Source, use: Node, is_shared: bool) -> Edit | None:
    holder = use.parent
    if holder and holder.type == "pair" and holder.parent:
        holder = holder.parent.parent
    if not holder or source.module.field(holder, "name") != _FLAGS:
        return None
    return edits.replace(use, "[]") if not is_shared or _only_torch_reads(source, holder) else None


def _only_torch_reads(source: Source, flags: Node) -> bool:
    """Other code may look a list up in this keyword argument, or add to one that two compilers share."""
    call = flags.parent.parent if flags.parent else None
    is_torchs = call is not None and meanings.callee(source, call) in _BUILDERS
    return is_torchs and not wording.scripts_with(source.project, *_READ_FLAGS_BACK)


def empty_flags(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    """`extra_compile_args={"cxx": [], "nvcc": []}`, unless some file reads that back."""
    if source.path.name != "setup.py":
        return
    module = source.module
    for given in filter(None, (name.parent for name in module.identifiers(_FLAGS))):
        arguments = given.parent
        if given.type != "keyword_argument" or not revision.wrote(*given.byte_range) or "#" in module[given]:
            continue
        value = items(given)[-1]
        lists = [items(pair)[-1] for pair in items(value)] if value.type == "dictionary" else [value]
        if arguments and all(module[each] == "[]" for each in lists) and _only_torch_reads(source, given):
            yield module.remove_items(arguments, [given])


def _without_sum(module: Module, use: Node) -> Edit | None:
    outer = use.parent
    if not outer or module.field(outer, "operator") != "+":
        return None
    left, right = items(outer)
    # Beside a variable, the sum is also a copy.
    if (left if use == right else right).type not in ("list", "binary_operator"):
        return None
    if use == right:
        return Edit(left.end_byte, right.end_byte, "")
    return Edit(use.start_byte, right.start_byte, "")


def unused_imports(source: Source, revision: Revision) -> Iterator[list[Edit]]:
    if source.path.name != "setup.py":
        return
    module = source.module
    replaced = {word for edit in revision.edits for word in re.findall(r"\w+", revision.replaced(edit))}
    for statement in module.nodes(*edits.IMPORTS):
        unused = [
            node
            for node, path, name in edits.imported(module, statement)
            if path.partition(".")[0] in _INERT_PACKAGES
            if name in replaced and not any(edits.references(module, name))
        ]
        if unused and statement.parent == module.root and effects.keeps_its_names(source):
            yield edits.rewrite_import(module, statement, unused, ())
