"""An expression together with the file that it stands in."""

from pathlib import Path
from typing import Literal, NamedTuple

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.syntax.python.tree import part

Key = tuple[Path, int, int]
# How an expression gives a name its value: as a whole, as one element of its list, or by a loop over it.
Role = Literal["value", "element", "each"]


class Value(NamedTuple):
    source: Source
    node: Node
    role: Role = "value"

    @property
    def text(self) -> str:
        return self.source.module[self.node]

    @property
    def key(self) -> Key:
        return self.source.path, self.node.start_byte, self.node.end_byte

    def at(self, node: Node, role: Role = "value") -> "Value":
        return Value(self.source, node, role)

    def child(self, field: str) -> "Value":
        return self.at(part(self.node, field))
