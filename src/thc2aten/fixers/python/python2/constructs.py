"""The syntax that is proven to mean the same in Python 2 and 3. Any other holds a conversion back."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python.python2.difference import Difference, word_set
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, enclosing, items

_STATEMENTS = word_set(
    """assert break continue delete expression for future_import global if import import_from pass print raise
    return try while with"""
)
# The neighbouring modules judge the names, strings, operators and loops among these.
_PARTS = word_set(
    """aliased_import argument_list as_pattern as_pattern_target assignment attribute augmented_assignment
    binary_operator block boolean_operator call chevron class_definition comment comparison_operator
    concatenated_string conditional_expression decorated_definition decorator default_parameter dictionary
    dictionary_comprehension dictionary_splat dictionary_splat_pattern dotted_name elif_clause ellipsis
    else_clause escape_sequence except_clause expression_list false finally_clause float for_in_clause
    function_definition generator_expression identifier if_clause import_prefix integer keyword_argument
    lambda lambda_parameters line_continuation list list_comprehension list_pattern list_splat
    list_splat_pattern module none not_operator pair parameters parenthesized_expression pattern_list
    relative_import slice string string_content string_end string_start subscript true tuple tuple_pattern
    unary_operator wildcard_import with_clause with_item yield"""
)
# Where Python 3 refuses what Python 2 took, it raises none of these.
_ALIKE_ERRORS = word_set("AssertionError ImportError IndexError KeyError KeyboardInterrupt")
_SYSTEM_ERRORS = word_set("EnvironmentError IOError OSError")  # they are one class now
_COMPUTING = word_set("attribute augmented_assignment binary_operator call comparison_operator subscript")


def differences(module: Module) -> Iterator[Difference]:
    pending = [module.root]
    while pending:
        node = pending.pop()
        pending += node.named_children
        if node.type not in _PARTS and node.type.removesuffix("_statement") not in _STATEMENTS:
            yield Difference.unproven(node, f"this {node.type.replace('_', ' ')}")
        elif node.type == "except_clause" and not _catches_the_same(module, node):
            yield Difference(node.start_byte, "this handler may hide an error that only Python 3 raises")
        elif node.type == "list_comprehension":
            yield from _leaked_variables(module, node)
            yield from _class_variables(module, node)
        elif node.type == "decorator" and _is_old_style_setter(module, node):
            yield Difference(node.start_byte, "Python 2 never ran a setter in a class without a base")


def _is_old_style_setter(module: Module, decorator: Node) -> bool:
    owner = enclosing(decorator, "class_definition")
    has_no_base = owner is not None and not items(owner.child_by_field_name("superclasses"))
    return has_no_base and module.field(items(decorator)[0], "attribute") == "setter"


def _catches_the_same(module: Module, handler: Node) -> bool:
    *header, body = items(handler)
    statement = handler.parent or handler
    tried = statement.child_by_field_name("body")
    if not any(module.nodes(*_COMPUTING, within=tried)) or items(body)[-1].type == "raise_statement":
        return True
    if not header:
        return False
    if _only_asks_for_headers(module, tried):
        return True
    classes = edits.unwrapped(items(header[0])[0] if header[0].type == "as_pattern" else header[0])
    caught = {module[each] for each in (items(classes) if classes.type == "tuple" else [classes])}
    is_alone = sum(part.type == "except_clause" for part in items(statement)) == 1
    return caught <= _ALIKE_ERRORS or (is_alone and caught <= _ALIKE_ERRORS | _SYSTEM_ERRORS)


def _only_asks_for_headers(module: Module, tried: Node | None) -> bool:
    """Many build scripts try `np.get_include()`, and fall back on its name of before NumPy 1."""
    computed = [module[node] for node in module.nodes(*_COMPUTING, within=tried)]
    return len(computed) == 2 and computed[0].endswith(".get_include()")


def _leaked_variables(module: Module, comprehension: Node) -> Iterator[Difference]:
    for clause in (part for part in items(comprehension) if part.type == "for_in_clause"):
        for name in module.nodes("identifier", within=clause.child_by_field_name("left")):
            if not names.is_free(module, module[name], comprehension):
                message = f"in Python 2, this also changed the {module[name]} outside the comprehension"
                yield Difference(name.start_byte, message)


def _class_variables(module: Module, comprehension: Node) -> Iterator[Difference]:
    """Only the first sequence of a comprehension still sees the body of a class."""
    scopes = (outer for outer in ancestors(comprehension) if outer.type.endswith("_definition"))
    if (scope := next(scopes, None)) and scope.type == "class_definition":
        element, _, *later = items(comprehension)
        for name in (name for part in (element, *later) for name in module.nodes("identifier", within=part)):
            if edits.is_reference(name) and scope in names.binders(module, module[name]):
                yield Difference(
                    name.start_byte, f"only Python 2 looked for this {module[name]} in the class"
                )
