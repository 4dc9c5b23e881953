"""The files that cPickle read and wrote in text mode, which pickle refuses."""

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.python import code_search
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, callee_of, items

_OPENERS = ("builtins.open", "io.open")
# Where each takes its file.
_FILE_POSITIONS = {"cPickle.load": 0, "cPickle.Unpickler": 0, "cPickle.dump": 1, "cPickle.Pickler": 0}


def binary_modes(source: Source) -> list[Edit] | None:
    """The edits that open them as bytes. None if one of them also serves as text, or is opened elsewhere."""
    module = source.module
    files = []
    for call in code_search.calls_named(source, *(name.rpartition(".")[2] for name in _FILE_POSITIONS)):
        positional, keywords = module.arguments(call)
        for name in sorted(meanings.possible(source, callee_of(call)) & _FILE_POSITIONS.keys()):
            position = _FILE_POSITIONS[name]
            files += [keywords["file"]] if "file" in keywords else positional[position : position + 1]
    fix = []
    for file in files:
        openings = _openings(module, file)
        if not openings:
            return None
        for opening, uses in openings:
            if edit := _as_binary(source, opening):
                if any(use not in files and not _is_closing(module, use) for use in uses):
                    return None
                fix.append(edit)
            elif _may_be_text(source, opening):
                return None
    return fix


def _openings(module: Module, file: Node) -> list[tuple[Node, list[Node]]]:
    """The expressions that a file may come from, each with all that reads it."""
    if file.type != "identifier":
        return [(file, [file])]
    found = []
    for binder in names.bindings(module, file):
        value = names.assigned(module, binder, module[file])
        if binder.type == "as_pattern_target":
            value = items(binder.parent)[0]
        if value:
            # A `with` further up gives the same name to another file.
            uses = names.uses(module, binder, module[file])
            block = edits.statement_of(binder)
            if block.type == "with_statement":
                uses = [use for use in uses if block.start_byte < use.start_byte < block.end_byte]
            if file in uses:
                found.append((value, uses))
    return found


def _is_closing(module: Module, use: Node) -> bool:
    method = edits.attribute_of(use)
    return bool(method and module.field(method, "attribute") in ("close", "flush"))


def _may_be_text(source: Source, file: Node) -> bool:
    """For a file whose mode cannot be edited. A call of anything but `open` is taken to give bytes."""
    module = source.module
    values = names.values(module, file)
    for value in values:
        if value.type == "call" and meanings.callee(source, value) in _OPENERS:
            positional, keywords = module.arguments(value)
            mode = positional[1] if len(positional) > 1 else keywords.get("mode")
            if not mode or "b" not in (module.string_value(mode) or ""):
                return True
        elif value.type not in ("call", "none"):
            return True
    return not values


def _as_binary(source: Source, opening: Node) -> Edit | None:
    module = source.module
    if opening.type != "call" or meanings.callee(source, opening) != "builtins.open":
        return None
    positional, keywords = module.arguments(opening)
    if any(argument.type.endswith("splat") for argument in positional):
        return None
    mode = positional[1] if len(positional) > 1 else keywords.get("mode")
    if not mode:
        return edits.add_argument(opening, 'mode="rb"' if keywords else '"rb"')
    text = module.string_value(mode)
    return edits.with_content(mode, text.strip("tU") + "b") if text and "b" not in text else None
