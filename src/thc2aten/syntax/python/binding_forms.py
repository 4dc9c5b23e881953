"""The constructs of the grammar that give a name a value."""

from tree_sitter import Node

from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import parent_of

PATTERNS = (
    "pattern_list",
    "tuple_pattern",
    "list_pattern",
    "list_splat_pattern",
    "dictionary_splat_pattern",
)
_CAPTURES = ("case_pattern", "keyword_pattern")
_ALWAYS_BIND = ("parameters", "lambda_parameters", "typed_parameter", "as_pattern_target", *edits.IMPORTS)
_BINDING_FIELDS = {
    **dict.fromkeys(("assignment", "for_statement", "for_in_clause"), "left"),
    **dict.fromkeys(("function_definition", "class_definition", "named_expression"), "name"),
    **dict.fromkeys(("default_parameter", "typed_default_parameter"), "name"),
}


def binder_of(name: Node) -> Node | None:
    """The construct in which this identifier is given a value, if it is."""
    node, outer = name, parent_of(name)
    if not outer:
        return None
    if outer.type in ("dotted_name", "aliased_import"):
        return _dotted_binder(name, outer)
    if outer.type == "as_pattern" and not name.next_sibling:  # in a `case`
        return outer
    while outer and outer.type in (*PATTERNS, "tuple", "list"):  # those two after `with ... as`
        node, outer = outer, parent_of(outer)
    if outer and outer.type in _BINDING_FIELDS:
        return outer if outer.child_by_field_name(_BINDING_FIELDS[outer.type]) == node else None
    return outer if outer and outer.type in _ALWAYS_BIND else None


def _dotted_binder(name: Node, path: Node) -> Node | None:
    """The import or the capture in a `case` that binds a part of a dotted name, or an alias."""
    outer = parent_of(path)
    if not outer or path.type == "aliased_import":
        return outer
    if outer.type in _CAPTURES:
        return path if path.child_count == 1 else None
    is_imported = outer.type.endswith("_statement") and outer.child_by_field_name("module_name") != path
    return outer if is_imported and name.start_byte == path.start_byte else None
