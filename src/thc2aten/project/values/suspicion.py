"""What a Python expression looks like. It is a reason to report, and never makes a fix safe."""

from tree_sitter import Node

from thc2aten.project.builds.builders import names_any
from thc2aten.project.project import Source
from thc2aten.project.values import operations, variables, vocabulary
from thc2aten.project.values.operations import Operation, operation
from thc2aten.project.values.proof import Proof, agreed
from thc2aten.project.values.vocabulary import Dtype
from thc2aten.syntax.python import names

_OF_TENSORS = frozenset({*vocabulary.KEEPING, *vocabulary.WITH_INDICES, "sum"})


def suspected(source: Source, node: Node) -> Dtype:
    """The dtype that an expression seems to have. None unless it looks like a tensor."""
    return operations.remember(source, "suspicion", lambda: _Suspicion(source)).of(node)


class _Suspicion(Proof):
    """Takes for a tensor what has a tensor's methods, and believes the values that this file gives."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._has_look_alikes = names_any(source, "pandas")

    def _expression(self, node: Node) -> Dtype:
        if found := super()._expression(node):
            return found
        if node.type == "identifier":
            binders = names.bindings(self.module, node)
            if len(binders) > variables.MAX_BINDERS:
                return None
            return agreed([self._bound(binder, self.module[node]) for binder in binders])
        values = variables.possible_values(self.module, node)
        return agreed([self.of(value) for value in values]) if len(values) <= variables.MAX_BINDERS else None

    def _bound(self, binder: Node, name: str) -> Dtype:
        if found := super()._bound(binder, name):
            return found

        def look() -> bool:
            return any(map(self._is_treated_as_tensor, names.uses(self.module, binder, name)))

        return "any" if operations.remember(self.source, ("treated as tensor", binder, name), look) else None

    def _first_element(self, data: Node) -> Dtype:
        return self.of(data)

    def _is_treated_as_tensor(self, use: Node) -> bool:
        call = use.parent and use.parent.parent
        found = operation(self.source, call) if call else None
        if not found or found.subject != use:
            return False
        return found.name in (_OF_TENSORS if found.is_torch else vocabulary.TYPICAL)

    def _subject(self, found: Operation) -> Dtype:
        is_typical = found.name in vocabulary.TYPICAL and not self._has_look_alikes
        return super()._subject(found) or ("any" if is_typical else None)

    def _is_device(self, node: Node) -> bool:
        return super()._is_device(node) or self.module[node].endswith("device")

    def _compared(self, operator: str, left: Node, right: Node) -> Dtype:
        if operator not in vocabulary.COMPARISONS or {left.type, right.type} & {"none", "string"}:
            return None
        return "bool" if self.of(left) or self.of(right) else None

    def _with_unknown(self) -> Dtype:
        return "any"
