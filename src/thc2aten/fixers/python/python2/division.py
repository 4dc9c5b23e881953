"""Python 2's `/`, which rounded the quotient of two integers down."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from tree_sitter import Node

from thc2aten.fixers.python import code_search
from thc2aten.fixers.python.python2.difference import Difference, has_future, receiving_call
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import callee_of, items

# "real" is a float, or an array or tensor of them. None is unknown.
Kind = Literal["integer", "real"] | None

_INTEGER_FUNCTIONS = {"builtins.len", "builtins.int", "builtins.long", "builtins.ord"}
_REAL_MATHS = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "tanh")
_REAL_FUNCTIONS = {
    *("builtins.float", "time.time", "math.pow", "random.random", "random.uniform"),
    *(f"{library}.{name}" for library in ("math", "numpy", "torch") for name in _REAL_MATHS),
    *(f"{library}.{name}" for library in ("numpy", "torch") for name in ("mean", "std", "var")),
    *("numpy.float", "numpy.float32", "numpy.float64", "numpy.linalg.norm", "numpy.random.rand"),
    *("torch.norm", "torch.rand", "torch.randn", "torch.FloatTensor", "torch.DoubleTensor"),
}
_REAL_CONSTANTS = {"math.pi", "math.e", "numpy.pi", "numpy.e"}
_REAL_METHODS = {"float", "double", "half", "mean", "std", "norm", "sqrt", "exp"}
_RANGES = ("builtins.range", "builtins.xrange")
_MAX_STEPS = 30


def differences(source: Source) -> Iterator[Difference]:
    module = source.module
    if has_future(module, "division"):
        return
    kinds = Kinds(source)
    for node in module.with_tokens("/", "/="):
        operator = node.child_by_field_name("operator")
        if not operator:
            continue
        sides = {kinds.of(node.child_by_field_name(side)) for side in ("left", "right")}
        floored = [edits.replace(operator, "/" + module[operator])]
        message = "Python 2 rounded this quotient of integers down"
        if "real" in sides:
            continue
        if _must_be_integer(source, node):
            yield Difference(operator.start_byte, message, floored, is_quiet=False)
        elif sides == {"integer"}:
            yield Difference(operator.start_byte, message, floored, changes_python_3=True)
        else:
            advice = "write `//`, or make one side a float"
            yield Difference(
                operator.start_byte, f"Python 2 rounded down if both sides are integers: {advice}"
            )


def _must_be_integer(source: Source, node: Node) -> bool:
    """Whether a value goes into the bound of a slice or a range, where a float was refused."""
    module, outer = source.module, edits.wrapped(node).parent
    if not outer:
        return False
    if outer.type == "slice":
        # NumPy's grids take floats for bounds.
        sliced = outer.parent.child_by_field_name("value") if outer.parent else None
        return not meanings.of(source, sliced)
    if outer.type == "unary_operator" or module.field(outer, "operator") in ("+", "-", "*"):
        return outer.type != "augmented_assignment" and _must_be_integer(source, outer)
    call = receiving_call(node)
    return call is not None and meanings.callee(source, call) in _RANGES


class Kinds:
    def __init__(self, source: Source) -> None:
        self.source, self.module = source, source.module
        self._walk = Walk(_MAX_STEPS)

    def of(self, node: Node | None) -> Kind:
        if not node:
            return None
        return self._walk.ask(node, lambda: self._expression(edits.unwrapped(node)), None)

    def _expression(self, node: Node) -> Kind:
        match node.type:
            case "integer":
                return "real" if self.module[node].endswith(("j", "J")) else "integer"
            case "float":
                return "real"
            case "unary_operator":
                return self.of(items(node)[0])
            case "binary_operator":
                return self._arithmetic(node)
            case "identifier":
                return self._variable(node)
            case "attribute" if meanings.of(self.source, node) in _REAL_CONSTANTS:
                return "real"
            case "subscript" if self._is_extent(node):
                return "integer"
            case "call":
                return self._result(node)
        return None

    def _arithmetic(self, node: Node) -> Kind:
        operator, right = self.module.field(node, "operator"), node.child_by_field_name("right")
        sides = {self.of(node.child_by_field_name("left")), self.of(right)}
        if "real" in sides:
            return "real"
        may_be_fraction = operator == "**" and right is not None and right.type != "integer"
        return "integer" if sides == {"integer"} and not may_be_fraction else None

    def _variable(self, node: Node) -> Kind:
        module, name = self.module, self.module[node]
        if meanings.of(self.source, node) in _REAL_CONSTANTS:
            return "real"
        if name in self._globals:
            return None
        found = {self._bound(binder, name) for binder in names.bindings(module, node)}
        if found == {"real"}:
            return "real"
        if found == {"integer"} and all(
            self._keeps_integer(step) for step in code_search.steps(module, name)
        ):
            return "integer"
        return None

    @cached_property
    def _globals(self) -> set[str]:
        """The names that some function declares global."""
        return {self.module[name] for s in self.module.nodes("global_statement") for name in items(s)}

    def _bound(self, binder: Node, name: str) -> Kind:
        if binder.type not in ("for_statement", "for_in_clause"):
            return self.of(names.assigned(self.module, binder, name))
        sequence = binder.child_by_field_name("right")
        is_range = sequence and sequence.type == "call" and meanings.callee(self.source, sequence) in _RANGES
        return "integer" if is_range else None

    def _keeps_integer(self, step: Node) -> bool:
        is_power = self.module.field(step, "operator") == "**="
        return not is_power and self.of(step.child_by_field_name("right")) == "integer"

    def _result(self, call: Node) -> Kind:
        callee = meanings.callee(self.source, call)
        if callee in _INTEGER_FUNCTIONS:
            return "integer"
        positional, keywords = self.module.arguments(call)
        if "dtype" in keywords:
            return None
        if callee in _REAL_FUNCTIONS or (callee in ("numpy.zeros", "numpy.ones") and len(positional) == 1):
            return "real"
        method = "" if callee else self.module.field(callee_of(call), "attribute")
        if method in _REAL_METHODS and self._is_foreign(method):
            return "real"
        if method == "size" and [argument.type for argument in positional] == ["integer"]:
            return "integer" if self._is_foreign(method) else None
        return None

    def _is_extent(self, subscript: Node) -> bool:
        owner, *indices = items(subscript)
        is_shape = self.module.field(owner, "attribute") == "shape"
        return is_shape and [index.type for index in indices] == ["integer"] and self._is_foreign("shape")

    def _is_foreign(self, member: str) -> bool:
        """Whether no class of the project can be what has a member, which leaves arrays and tensors."""
        project = self.source.project
        return not code_search.is_defined(project, member) and not code_search.sets_attribute(project, member)
