"""A real CUDA grammar, as a second opinion on a rewritten statement."""

from functools import cache

import tree_sitter_cuda
from tree_sitter import Language, Parser


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_cuda.language()))


def count_errors(statement: str) -> int:
    pending = [_parser().parse(f"void f() {{\n{statement};\n}}".encode("latin-1")).root_node]
    errors = 0
    while pending:
        node = pending.pop()
        errors += node.is_error or node.is_missing
        pending += (child for child in node.children if child.has_error)
    return errors
