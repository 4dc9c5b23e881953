"""What all tree-sitter grammars have in common."""

from tree_sitter import Node

# Any encoding parses once its other bytes look like letters; offsets do not move.
AS_ASCII = bytes(range(128)) + b"_" * 128


def count_errors(root: Node) -> int:
    pending = [root] if root.has_error else []
    errors = 0
    while pending:
        node = pending.pop()
        errors += node.is_error or node.is_missing
        pending += (child for child in node.children if child.has_error)
    return errors
