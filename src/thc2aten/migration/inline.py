"""C++ and CUDA that `load_inline` takes from a Python string are migrated as a file of their own."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.changes import Revision
from thc2aten.core.errors import Unreadable
from thc2aten.core.model import Edit
from thc2aten.engine.draft import Draft
from thc2aten.migration.result import FileResult
from thc2aten.project import Project, Source, wording
from thc2aten.project.age.dating import releases
from thc2aten.project.builds import flow, inventory
from thc2aten.project.python import meanings
from thc2aten.syntax.cpp import Code, words_of
from thc2aten.syntax.cpp.declarations import defines
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import call_of
from thc2aten.syntax.python.tree import Module, ancestors, items, quotes_of

# By argument: its position, the file that torch makes of it, and what torch writes ahead of it.
_ARGUMENTS = {
    "cpp_sources": (1, ".cpp", "#include <torch/extension.h>\n"),
    "cuda_sources": (2, ".cu", "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>\n"),
}
_STATEMENT_END = ";"  # a string without one is not taken for code
_SPECIAL = "\\{}%"  # to Python, or to whatever fills the string in
_ESCAPE = re.compile(r"\\.")
_ESCAPED = {r"\n": " \n", r"\t": " \t", r"\"": ' "', r"\'": " '", r"\\": " \\"}


class _Argument(NamedTuple):
    name: str
    strings: list[flow.Value]


def migrate_strings(draft: Draft, path: Path, migrate: Callable[[Project, Path], FileResult]) -> None:
    source = draft.alone(path)
    if not source.may_contain(_STATEMENT_END):
        return
    project = source.project
    arguments = project.remember("inline sources", lambda: _inline_sources(project))
    if not any(holder == path for holder, _ in arguments):
        return
    for string in reversed(list(source.module.nodes("string"))):
        if argument := arguments.get((path, source.module[string])):
            _, suffix, preamble = _ARGUMENTS[argument.name]
            start = quotes_of(string)[0].end_byte
            native = path.with_name(f"{path.name}{suffix}")
            text = project.as_text(native, preamble + _as_compiled(source, string))
            result = migrate(project.changed({native: text}), native)
            if result.failure:
                raise Unreadable(result.failure)
            shift = start - len(preamble)
            edits = [
                Edit(max(e.start + shift, start), max(e.end + shift, start), e.text) for e in result.edits
            ]
            notes = [note._replace(offset=max(note.offset + shift, start)) for note in result.notes]
            if (
                result.helpers
                or not _fits(source, string, edits)
                or _changes_pattern(source, string, edits)
                or _may_nest_include(source, string, argument, edits)
                or _touches_shared_name(source, argument, edits)
                or _drops_shared_header(source, string, argument, edits)
            ):
                reason = "the fixes do not fit this Python string: move the code to a file for load()"
                edits = []
                notes = [n._replace(fix=None, fixed=False, message=f"{n.message} ({reason})") for n in notes]
            draft.adopt(path, edits, notes)


def _as_compiled(source: Source, string: Node) -> str:
    """The content, with each common escape turned into its character behind a space."""
    opening, closing = quotes_of(string)
    text = source.text[opening.end_byte : closing.start_byte]
    if "r" in source.module[opening].lower():
        return text
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[0], escape[0]), text)


def _inline_calls(project: Project) -> list[flow.Value]:
    return [each.call for each in inventory.declared(project) if each.call and each.kind == "load_inline"]


def _inline_sources(project: Project) -> dict[tuple[Path, str], _Argument]:
    """The argument that each string goes into. A string is known by its text, which edits nearby leave."""
    found: dict[tuple[Path, str], _Argument] = {}
    for call in _inline_calls(project):
        positional, keywords = call.source.module.arguments(call.node)
        for name, (position, *_) in _ARGUMENTS.items():
            for node in filter(None, [keywords.get(name), *positional[position : position + 1]]):
                argument = _Argument(name, list(_strings(call.at(node), set())))
                for string in argument.strings:
                    if _STATEMENT_END in string.text:
                        found[string.source.path, string.text] = argument
    return found


def _strings(value: flow.Value, seen: set[flow.Key]) -> Iterator[flow.Value]:
    """The strings that an argument is made of, also by way of the attributes of a class."""
    for leaf in flow.leaves(value, seen):
        module = leaf.source.module
        if leaf.node.type == "string":
            yield leaf
        elif leaf.node.type == "attribute":
            name = module.field(leaf.node, "attribute")
            for scope, binders in names.binders(module, name).items():
                if scope.type == "class_definition" and _may_be_of(leaf, scope):
                    for given in filter(None, (names.assigned(module, binder, name) for binder in binders)):
                        yield from _strings(leaf.at(given), seen)


def _may_be_of(attribute: flow.Value, definition: Node) -> bool:
    """Through `self` it may be that of this class, of one that it derives from, or of one derived from it."""
    module = attribute.source.module
    owner, name = module.field(attribute.node, "object"), module.field(definition, "name")
    if owner not in ("self", "cls", "type(self)", "self.__class__"):
        return owner == name
    for around in (outer for outer in ancestors(attribute.node) if outer.type == "class_definition"):
        is_base = name in _bases(module, around)
        return around == definition or is_base or module.field(around, "name") in _bases(module, definition)
    return False


def _bases(module: Module, definition: Node) -> list[str]:
    return [module[base] for base in items(definition.child_by_field_name("superclasses"))]


def _changes_pattern(source: Source, string: Node, edits: Sequence[Edit]) -> bool:
    """Whether the edits add or take away text that a `replace()` looks for, to make a variant of the code."""
    start = string.start_byte
    old = source.module[string]
    new = Revision(old).edited([Edit(e.start - start, e.end - start, e.text) for e in edits]).text
    callers = (call.source for call in _inline_calls(source.project))
    # A file may also hand its variant to a wrapper that is named after the function.
    for reader in dict.fromkeys([source, *callers, *wording.scripts_with(source.project, "load_inline")]):
        for call in filter(None, map(call_of, meanings.mentions(reader, "replace"))):
            for argument in reader.module.arguments(call)[0][:1]:
                pattern = reader.module.string_value(argument)
                if pattern and old.count(pattern) != new.count(pattern):
                    return True
    return False


def _may_nest_include(source: Source, string: Node, argument: _Argument, edits: Sequence[Edit]) -> bool:
    """Whether the edits bring the first `#include` to a string that another may put between braces."""
    text = source.module[string]
    if "#include" in text or not any("#include" in edit.text for edit in edits):
        return False
    if not any(Code(_as_compiled(source, string), is_cuda=True).nodes("function_definition")):
        return True  # it may be the body of one
    return any("{" in other.text for other in argument.strings if other.text != text)


def _touches_shared_name(source: Source, argument: _Argument, edits: Sequence[Edit]) -> bool:
    """Whether the edits take away a name that one of several strings defines, since each is read alone."""
    if len(argument.strings) < 2:
        return False
    taken = {word for e in edits for word in words_of(source.text[e.start : e.end]) - words_of(e.text)}
    for string in argument.strings:
        code = Code(_as_compiled(string.source, string.node))
        if any(defines(code, word) for word in taken & words_of(string.text)):
            return True
    return False


def _drops_shared_header(source: Source, string: Node, argument: _Argument, edits: Sequence[Edit]) -> bool:
    """Whether the edits take away a header that torch still has, and that another string may need."""
    if len(argument.strings) < 2:
        return False
    headers = [include.header for include in Code(_as_compiled(source, string)).includes]
    surviving = [header for header in headers if header in releases("refused")]
    return any(header in source.text[edit.start : edit.end] for header in surviving for edit in edits)


def _fits(source: Source, string: Node, edits: Sequence[Edit]) -> bool:
    """Whether Python will hand on what the edits write, and they take or reorder nothing that it fills in."""
    quotes = source.module[quotes_of(string)[1]]
    special = [*_SPECIAL, quotes, "\n"] if len(quotes) == 1 else [*_SPECIAL, quotes]
    within_escapes = {escape.start() + 1 for escape in _ESCAPE.finditer(source.text, *string.byte_range)}
    for edit in edits:
        old = source.text[edit.start : edit.end]
        if edit.start in within_escapes or edit.end in within_escapes:
            return False
        if "\n#" in edit.text and not edit.text.endswith("\n") and source.text[edit.end] not in "\r\n":
            return False  # what follows would become part of the directive
        if any(edit.text.count(sign) != old.count(sign) for sign in special):
            return False
        if old.count("%") > 1 or old.count("{}") > 1:
            return False
    return True
