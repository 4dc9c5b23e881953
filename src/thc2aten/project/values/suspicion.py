"""What a Python expression looks like. It is a reason to report, and never makes a fix safe."""

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.project.python.meanings import names_any
from thc2aten.project.values import variables, vocabulary
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import Operation, operation
from thc2aten.project.values.proof import Proof, agreed
from thc2aten.project.values.vocabulary import Dtype
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import parent_of

_OF_TENSORS = frozenset({*vocabulary.KEEPING, *vocabulary.WITH_INDICES, "sum"})


@kept
def suspected(source: Source, node: Node) -> Dtype:
    """The dtype that an expression seems to have. None unless it looks like a tensor."""
    return _suspicion(source).of(node)


@kept
def _suspicion(source: Source) -> "_Suspicion":
    return _Suspicion(source)


@kept
def _is_treated_as_tensor(source: Source, binder: Node, name: str) -> bool:
    """Whether what a binder gives to a name is the subject of what only a tensor is likely to have."""
    for use in names.uses(source.module, binder, name):
        outer = parent_of(use)
        call = outer and parent_of(outer)
        found = call and operation(source, call)
        if (
            found
            and found.subject == use
            and found.name in (_OF_TENSORS if found.is_torch else vocabulary.TYPICAL)
        ):
            return True
    return False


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
        return "any" if _is_treated_as_tensor(self.source, binder, name) else None

    def _first_element(self, data: Node) -> Dtype:
        return self.of(data)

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
