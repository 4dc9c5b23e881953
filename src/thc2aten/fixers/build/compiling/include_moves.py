"""Moves the folder of an `-I` flag into the `include_dirs` of its extension."""

import re
from collections.abc import Collection
from functools import partial

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.build.compiling.include_flags import absolute, folder_of, option_before, prefix_of
from thc2aten.fixers.build.scripts import script_words
from thc2aten.project import Source
from thc2aten.project.builds import flow, toolkit_guards
from thc2aten.project.builds.builds import Build, setup_arguments
from thc2aten.project.builds.destinations import needs_the_same_list
from thc2aten.project.builds.flow import Value
from thc2aten.project.guards.branches import Condition
from thc2aten.syntax.python.edits import line_break, operand, references
from thc2aten.syntax.python.names import binders, in_scope
from thc2aten.syntax.python.tree import Module, ancestors, contains, items, left_of, owner_of, previous_item

_KEEP_EVERY_ENTRY = (
    "list",
    "list_splat",
    "pair",
    "dictionary",
    "binary_operator",
    "parenthesized_expression",
)
_TOOLKITS_FOLDER = re.compile(r"/cuda[\d.-]*/include/?$")


def can_move(flag: Value, build: Build) -> bool:
    """Whether the flag always applies, and means the same among the arguments of the call."""
    module, call = build.call.source.module, build.call.node
    option = option_before(flag)
    if flag.source is not build.call.source or (option and module.string_value(option) != "-I"):
        return False
    positional, keywords = module.arguments(call)
    if any(argument.type.endswith("splat") for argument in positional):
        return False
    if len(positional) > 2 or not set(toolkit_guards.tests(flag)) <= set(toolkit_guards.tests(build.call)):
        return False
    previous = previous_item(option or flag.node)
    if previous and (module.string_value(previous) or "").startswith(("-Xcompiler", "--compiler-options")):
        if not re.search("[= ]", module[previous]):  # it would take the next flag instead
            return False
    present = keywords.get("include_dirs")
    if (present and needs_the_same_list(module, present)) or any(flow.stores(flag.source, "include_dirs")):
        return False
    if flag.node.parent and flag.node.parent.type == "list_comprehension":
        return False
    names = {module[name] for name in module.nodes("identifier", within=flag.node)}
    variables = [flag.at(node) for name in names for node in references(module, name, flag.node)]
    if any(in_scope(module, each.text, call) != in_scope(module, each.text, each.node) for each in variables):
        return False
    if contains(call, flag.node):
        return True
    return _always_reaches(flag, build.call) and all(map(_is_constant, variables))


def _always_reaches(entry: Value, call: Value) -> bool:
    """Whether an entry is among the arguments whenever the call is made."""
    ways = entry.source.module.remember(("sure ways", entry), lambda: _sure_ways(entry))
    allowed = set(toolkit_guards.tests(call))
    return any(tests <= allowed for tests in ways.get(call.child("arguments").node, []))


def _sure_ways(entry: Value) -> dict[Node, list[set[Condition]]]:
    """The argument lists that an entry gets to through sums, and through variables that have no other value.

    With each are the tests on the way there.
    """
    module = entry.source.module
    found: dict[Node, list[set[Condition]]] = {}
    pending: list[tuple[Node, set[Condition]]] = [(entry.node, set())]
    followed = set()
    for node, earlier in pending:
        tests = earlier | set(toolkit_guards.tests(entry.at(node)))
        holder = next(outer for outer in ancestors(node) if outer.type not in _KEEP_EVERY_ENTRY)
        if holder.type == "keyword_argument" and holder.parent:
            found.setdefault(holder.parent, []).append(tests)
        elif holder.type == "assignment" and holder not in followed:
            followed.add(holder)
            reads = module.remember(("sure reads", holder), partial(_sure_reads, module, holder))
            pending += ((read, tests) for read in reads)
    return found


def _sure_reads(module: Module, assignment: Node) -> list[Node]:
    """The later reads of a variable, if nothing else assigns it or one of its entries."""
    name = module.field(assignment, "left")
    if [binder for own in binders(module, name).values() for binder in own] != [assignment]:
        return []
    mentions = list(references(module, name))
    for mention in mentions:
        entry = mention
        while entry.parent and entry.parent.type == "subscript" and owner_of(entry.parent) == entry:
            entry = entry.parent
        statement = entry.parent
        if entry != mention and statement and statement.type == "assignment" and left_of(statement) == entry:
            return []
    return [mention for mention in mentions if mention.start_byte > assignment.end_byte]


def would_overtake_a_folder(script: Source, declared: list[Build], relative: Collection[Value]) -> bool:
    """`include_dirs` goes ahead of that of `setup()` and of every `-I`, which may hold a namesake header."""
    if any(setup_arguments(script, "include_dirs")):
        return True
    others = (flag for build in declared for flag in build.flags() if flag not in relative)
    for flag in dict.fromkeys(others):
        for text in flow.strings(flag):
            if text.startswith(prefix_of(flag)) and text != "-I" and not _TOOLKITS_FOLDER.search(text):
                return True
    return False


def _is_constant(variable: Value) -> bool:
    """Whether a name is imported, or set once at the top level."""
    origins = list(flow.origins(variable))
    if not origins:
        return any(bound == variable.text for bound, _, _ in variable.source.module.imports())
    around = [outer.type for origin in origins for outer in ancestors(origin.node)]
    return around == ["assignment", "expression_statement", "module"]


def edits_for(script: Source, users: dict[Value, list[Build]]) -> list[Edit]:
    """torch takes any nvcc flag that holds "arch" for a choice of GPUs, and an absolute path may hold it."""
    options = [flag.at(option) for flag in users if (option := option_before(flag))]
    words = script_words.of_elements([*users, *options])
    removals = script_words.edits(script.module, words, dict.fromkeys(words, ""))
    if not removals or any(map(script_words.is_counted_on, users)):
        return []
    folders: dict[Value, dict[str, None]] = {}
    for flag, takers in users.items():
        for build in takers:
            folders.setdefault(build.call, {})[absolute(folder_of(flag))] = None
    return [
        *removals,
        *(edit for call, added in folders.items() for edit in _with_folders(call, ", ".join(added))),
    ]


def _with_folders(call: Value, folders: str) -> list[Edit]:
    module = call.source.module
    present = module.arguments(call.node)[1].get("include_dirs")
    if present and present.type == "list":
        end = items(present)[-1].end_byte if items(present) else present.start_byte + 1
        return [Edit(end, end, f", {folders}" if items(present) else folders)]
    if present:
        opener, closer = ("", "") if operand(module, present) == module[present] else "()"
        start, end = present.byte_range
        return [Edit(start, start, opener), Edit(end, end, f"{closer} + [{folders}]")]
    arguments = items(call.node.child_by_field_name("arguments"))
    end = arguments[-1].end_byte
    space = line_break(module, arguments[-1]).removeprefix(";")
    return [Edit(end, end, f",{space}include_dirs=[{folders}]")]
