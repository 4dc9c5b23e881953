"""The way up a tree. tree-sitter finds each parent by a search from the root, so each is asked for once."""

from typing import ClassVar
from weakref import WeakValueDictionary, ref

from tree_sitter import Node

_DEEP = 200  # levels, past which one walk of the whole tree is cheaper than a search for each parent


class Ancestry:
    """The parents found so far in one tree. It lives as long as the Module that made it."""

    _by_root: ClassVar["WeakValueDictionary[Node, Ancestry]"] = WeakValueDictionary()
    # A node does not name its tree, but questions about one tree come in runs.
    _latest: ClassVar["ref[Ancestry] | None"] = None

    def __init__(self, root: Node) -> None:
        self._root, self._is_complete = root, False
        self.parents: dict[Node, Node | None] = {root: None}
        self._below: dict[tuple[str, ...], dict[Node, Node | None]] = {}
        Ancestry._by_root[root] = self

    @staticmethod
    def latest() -> "Ancestry | None":
        return Ancestry._latest() if Ancestry._latest else None

    @staticmethod
    def of(node: Node) -> "Ancestry":
        """The ancestry of a node's tree, with all the ancestors of that node in it."""
        ancestry, climbed = Ancestry.latest(), {}
        while not ancestry or node not in ancestry.parents:
            if parent := node.parent:
                climbed[node] = parent
                node = parent
            else:
                ancestry = Ancestry._by_root.get(node) or Ancestry(node)
                Ancestry._latest = ref(ancestry)
        ancestry.parents.update(climbed)
        if len(climbed) > _DEEP and not ancestry._is_complete:
            ancestry._complete()
        return ancestry

    def _complete(self) -> None:
        self._is_complete = True
        pending = [self._root]
        while pending:
            parent = pending.pop()
            children = parent.children
            self.parents.update(dict.fromkeys(children, parent))
            pending += children

    def below(self, node: Node, types: tuple[str, ...]) -> Node | None:
        """The node itself or its nearest ancestor whose parent is of one of these types."""
        known = self._below.setdefault(types, {})
        passed = []
        while node not in known:
            parent = self.parents[node]
            if not parent or parent.type in types:
                known[node] = node if parent else None
            else:
                passed.append(node)
                node = parent
        for each in passed:
            known[each] = known[node]
        return known[node]
