"""Hands pieces of code to the grammars. The latest trees are kept, since an edit leaves most pieces alone."""

from collections import OrderedDict
from functools import cache
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

from thc2aten.syntax.cpp import respell
from thc2aten.syntax.grammar import AS_ASCII, count_errors

Surrounding = tuple[str, str]  # what to put in front of a piece, and behind it

_KEPT_BYTES = 1_000_000  # of text
_KEPT_AT_LEAST = 4  # pieces, however long


class Fragment(NamedTuple):
    root: Node
    lead: int  # the length of what was put in front of the piece


class _Latest:
    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, bool, tuple[Surrounding, ...]], Fragment] = OrderedDict()
        self._bytes = 0

    def fragment(self, text: str, is_cuda: bool, *surroundings: Surrounding) -> Fragment:
        """The best reading of a piece of code. The surroundings are tried in order."""
        key = text, is_cuda, surroundings
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        found = self._kept[key] = _best(text, is_cuda, surroundings)
        self._bytes += len(text)
        while self._bytes > _KEPT_BYTES and len(self._kept) > _KEPT_AT_LEAST:
            (oldest, _, _), _ = self._kept.popitem(last=False)
            self._bytes -= len(oldest)
        return found


fragment = _Latest().fragment


def _best(text: str, is_cuda: bool, surroundings: tuple[Surrounding, ...]) -> Fragment:
    tried = []
    for before, after in surroundings:
        found = Fragment(_parse(f"{before}{text} {after}", is_cuda), len(before))
        if not found.root.has_error:
            return found
        tried.append(found)
    return min(tried, key=lambda each: count_errors(each.root))


def _parse(text: str, is_cuda: bool) -> Node:
    def read(code: str) -> Node:
        return _parser(is_cuda or "<<<" in code).parse(code.encode("latin-1").translate(AS_ASCII)).root_node

    text = respell.for_grammar(text)
    root = read(text)
    if root.has_error and (repaired := respell.repaired(text)) != text:
        return min(read(repaired), root, key=count_errors)
    return root


@cache
def _parser(is_cuda: bool) -> Parser:
    if is_cuda:
        import tree_sitter_cuda

        return Parser(Language(tree_sitter_cuda.language()))
    import tree_sitter_cpp

    return Parser(Language(tree_sitter_cpp.language()))
