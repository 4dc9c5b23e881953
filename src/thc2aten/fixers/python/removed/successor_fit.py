"""Whether the successor of a removed name does what the code asks of the old one."""

import re
from pathlib import Path

from tree_sitter import Node

from thc2aten.fixers.python.removed import context, name_rows, package_errors
from thc2aten.fixers.python.removed.name_rows import Removed
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.builds import flow
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names, validity
from thc2aten.syntax.python.tree import Module, items, owner_of

# They gave Python 2 a text, and "%s" of bytes does not fail.
_GAVE_TEXT = ("base64.decodestring", "base64.encodestring")
_TAKE_BYTES = ("BytesIO", "bytearray", "frombuffer", "fromstring", "loads", "unpack")
# Before torchvision 0.2.
_TOOK_OTHER_ARGUMENTS = ("torchvision.transforms.RandomSizedCrop", "torchvision.transforms.Scale")
_SETTINGS = (".ini", ".cfg", ".conf", ".config")
_SECTION = re.compile(r"^\[.+\]", re.MULTILINE)
_VALUE_READ_OTHERWISE = re.compile(r"^\w[^=:\n]*[=:].*(?:[ \t];|%(?!\())", re.MULTILINE)


def depends_on_uses(row: Removed) -> bool:
    """Whether the successor may quietly do something else for some uses of the old name."""
    return row.is_python_2 or row.name in (*_GAVE_TEXT, *_TOOK_OTHER_ARGUMENTS)


def successor_fits(source: Source, row: Removed, uses: list[Node]) -> bool:
    """Whether the successor does what these uses of the old name ask of it."""
    module = source.module
    if row.successor and context.is_own(source, row.successor.partition(":")[0]):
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
        return not uses or package_errors.come_from_importlib(source)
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
    lost = lost_member(module, row, use)
    return lost is not None and lost.is_python_2


def lost_member(module: Module, row: Removed, use: Node) -> Removed | None:
    """The row of what a use takes from a renamed module, if that is gone from the successor."""
    member = edits.attribute_of(use)
    return name_rows.table().get(f"{row.successor}.{module.field(member, 'attribute')}") if member else None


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
    makers = names.values(module, owner_of(value.node))
    calls = (call for maker in makers for call in module.nodes("call", within=maker))
    return any(meanings.callee(value.source, call).startswith("PIL.") for call in calls)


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
