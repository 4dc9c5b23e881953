"""What a Python expression is proven to be: a tensor, of some dtype, or an integer.

Proof starts at one of torch's own functions, an annotation, or what autograd hands to a Function's
`backward`, and goes on through local variables and the methods of a proven tensor.
"""

from tree_sitter import Node

from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.project.values import autograd, operations, variables, vocabulary
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import Operation, operation
from thc2aten.project.values.vocabulary import Dtype
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import (
    Module,
    arms_of,
    callee_of,
    inner_of,
    items,
    left_of,
    owner_of,
    right_of,
)

_MAX_STEPS = 40  # a variable, an operator or a method takes one


@kept
def dtype(source: Source, node: Node) -> Dtype:
    """The proven dtype of an expression. None unless it is proven to be a tensor."""
    return _proof(source).of(node)


def is_integer(source: Source, node: Node) -> bool:
    """Whether an expression is proven to be a Python integer."""
    return _proof(source).is_integer(node)


def keeps_dtype(source: Source, found: Operation) -> bool:
    """Whether `to` is proven to be given a device, or `view` a shape. Both take a dtype as well."""
    return _proof(source).keeps_dtype(found)


def is_library_call(source: Source, found: Operation) -> bool:
    """Whether a call is proven to be torch's, or at least cannot be one of the project's own methods."""
    if found.is_torch or (found.subject and dtype(source, found.subject)):
        return True
    return source.module[found.subject] != "self" and not operations.has_namesake(source.project, found.name)


@kept
def _proof(source: Source) -> "Proof":
    return Proof(source)


def agreed(dtypes: list[Dtype]) -> Dtype:
    """The dtype of what may be any of several values."""
    if not dtypes or None in dtypes:
        return None
    return dtypes[0] if len(set(dtypes)) == 1 else "any"


class Proof:
    """Works out dtypes in one file. `spread` must know every way in which one is passed on here."""

    def __init__(self, source: Source) -> None:
        self.source, self.module = source, source.module
        self._walk = Walk(_MAX_STEPS)

    def of(self, node: Node | None) -> Dtype:
        if not node:
            return None
        inner = edits.unwrapped(node)
        return self._walk.ask(inner, lambda: self._expression(inner), None)

    def is_integer(self, node: Node) -> bool:
        inner = edits.unwrapped(node)
        return self._walk.ask(("integer", inner), lambda: self._integer(inner), False)

    def _expression(self, node: Node) -> Dtype:
        module = self.module
        match node.type:
            case "identifier":
                return self._variable(node)
            case "attribute" if module.field(node, "attribute") in vocabulary.SAME_ELEMENTS:
                return self.of(owner_of(node))
            case "subscript":
                return self._indexed(node)
            case "unary_operator":
                return self.of(inner_of(node))
            case "call":
                return self._result(node)
            case "comparison_operator" if len(items(node)) == 2:
                return self._compared(module.field(node, "operators"), *items(node))
            case "binary_operator":
                return self._promoted(module.field(node, "operator"), left_of(node), right_of(node))
            case "conditional_expression":
                return agreed([self.of(arm) for arm in arms_of(node)])
        return None

    def _indexed(self, subscript: Node) -> Dtype:
        whole, *indices = items(subscript)
        if len(indices) != 1 or indices[0].type != "integer":
            return self.of(whole)
        index = self.module[indices[0]]
        if index == "0" and self.module.field(whole, "attribute") == "data":
            return self._first_element(whole)
        return self._item(whole, index) or self.of(whole)

    def _first_element(self, data: Node) -> Dtype:
        """`x.data[0]` was a Python number before torch 0.4, and may be rewritten to give one again."""
        return None

    def _variable(self, use: Node) -> Dtype:
        module, name = self.module, self.module[use]
        found = agreed([self._bound(binder, name) for binder in variables.sure_binders(module, use)])
        if found and name in module.remember("data replaced", lambda: _with_data_replaced(module)):
            return "any"
        return found

    def _bound(self, binder: Node, name: str) -> Dtype:
        module = self.module
        if value := variables.assigned(module, binder, name):
            return self.of(value)
        if unpacked := variables.unpacked_from(module, binder, name):
            whole, place = unpacked
            return self._item(whole, str(place))
        if binder.type == "typed_parameter":
            parameter, *_, annotation = items(binder)
            is_tensor = meanings.of(self.source, inner_of(annotation)) == "torch.Tensor"
            return "any" if is_tensor and module[parameter] == name else None
        if binder.type == "parameters":
            function = names.scope_of(binder)
            if autograd.is_method(self.source, function, "backward"):
                gradients = autograd.parameters(module, function)[1:]
                return "any" if any(module[gradient] == name for gradient in gradients) else None
        return None

    def _item(self, whole: Node, index: str) -> Dtype:
        """An item of the saved tensors, or of the values and indices that `max` and its kin give."""
        if self.module.field(whole, "attribute") in ("saved_tensors", "saved_variables"):
            return "any" if autograd.is_context(self.source, owner_of(whole), "backward") else None
        found = operation(self.source, whole)
        if not found or found.name not in vocabulary.WITH_INDICES or not (subject := self._subject(found)):
            return None
        has_dimension = "dim" in found.keywords or any(map(self.is_integer, found.arguments[:1]))
        if not has_dimension and found.name not in vocabulary.ALWAYS_WITH_INDICES:
            return None
        return "int" if index == "1" else subject

    def _subject(self, found: Operation) -> Dtype:
        return self.of(found.subject) or ("any" if found.is_torch else None)

    def _result(self, call: Node) -> Dtype:
        found = operation(self.source, call)
        if not found or not (subject := self._subject(found)):
            return None
        if found.name in vocabulary.DTYPES:
            return vocabulary.DTYPES[found.name]
        if found.name in vocabulary.CONVERTING and found.has_arguments:
            return self._converted(found, subject)
        result = self._plain_result(found, subject)
        if not result:
            return None
        if "dtype" in found.keywords:
            return self._named(found.keywords["dtype"]) or "any"
        positional, _ = self.module.arguments(call)
        has_more_keywords = any(node.type == "dictionary_splat" for node in positional)
        return "any" if has_more_keywords or "out" in found.keywords else result

    def _plain_result(self, found: Operation, subject: Dtype) -> Dtype:
        name = found.name
        if name in vocabulary.ACCUMULATING:
            return "int" if subject in ("bool", "byte") else subject
        if name in vocabulary.EXTREMES and not found.has_arguments:
            return subject
        if name in vocabulary.POSITIONS and not found.has_arguments:
            return "int"
        if name == "where" and len(found.arguments) == 2:
            return "any"
        if name in vocabulary.QUANTIFIERS:
            return subject if subject in ("byte", "any") else "bool"
        if name in vocabulary.SCALING and found.subject and found.arguments:
            mode = found.keywords.get("rounding_mode")
            is_rounded = mode and self.module.string_value(mode)
            operator = "*" if name == "mul" or is_rounded else "/"
            return self._promoted(operator, found.subject, found.arguments[0]) or "any"
        if name in vocabulary.OF_ITS_NUMBERS and found.subject:
            if self._are_integers([found.subject, *found.arguments]):
                return "any" if found.keywords.keys() & {"end", "step"} else "int"
        return subject if name in vocabulary.KEEPING else vocabulary.RESULTS.get(name)

    def _converted(self, found: Operation, subject: Dtype) -> Dtype:
        targets = found.targets
        for target in targets:
            if named := self._named(target):
                return named
        if self.keeps_dtype(found):
            return subject
        return "any" if targets or found.name != "type" else None

    def keeps_dtype(self, found: Operation) -> bool:
        targets = found.targets
        if found.name == "view":
            return len(targets) > 1 or all(map(self._is_shape, targets))
        return found.name == "to" and all(map(self._is_device, targets))

    def _named(self, node: Node) -> Dtype:
        namespace, _, name = meanings.of(self.source, node).rpartition(".")
        return vocabulary.DTYPES.get(name) if namespace in vocabulary.NAMESPACES else None

    def _is_device(self, node: Node) -> bool:
        if node.type == "call":
            return meanings.callee(self.source, node) == "torch.device"
        return node.type == "string" or self.module.field(node, "attribute") == "device"

    def _is_shape(self, node: Node) -> bool:
        member = callee_of(node) if node.type == "call" else node
        is_size = self.module.field(member, "attribute") in ("shape", "size")
        return is_size or node.type in ("tuple", "list", "list_splat") or self.is_integer(node)

    def _compared(self, operator: str, left: Node, right: Node) -> Dtype:
        if operator in vocabulary.ORDERINGS:
            return "bool" if self.of(left) or self.of(right) else None
        # A tensor that is compared with None, or with a string, gives a plain False.
        return "bool" if operator in vocabulary.COMPARISONS and self._promoted("*", left, right) else None

    def _promoted(self, operator: str, left: Node, right: Node) -> Dtype:
        dtypes = (self.of(left), self.of(right))
        if not any(dtypes):
            return None
        if None in dtypes:
            other = edits.unwrapped(right if dtypes[0] else left)
            if not self.is_integer(other):
                return "float" if self._is_float(other) else self._with_unknown()
        if "float" in dtypes or operator == "/":
            return "float"
        if "any" in dtypes or (operator == "-" and "bool" in dtypes):
            return "any"
        if "int" in dtypes or (None in dtypes and "bool" in dtypes):
            return "int"
        return "byte" if "byte" in dtypes else "bool"

    def _with_unknown(self) -> Dtype:
        """Arithmetic with an object of another class gives whatever that class likes."""
        return None

    def _is_float(self, node: Node) -> bool:
        while node.type == "unary_operator":
            node = inner_of(node)
        if node.type == "call":
            return meanings.callee(self.source, node) == "builtins.float"
        return node.type == "float"

    def _integer(self, node: Node) -> bool:
        module = self.module
        match node.type:
            case "integer":
                return not module[node].endswith(("j", "J"))
            case "identifier":
                binders = variables.sure_binders(module, node)
                is_bound = bool(binders) and all(self._binds_integer(b, module[node]) for b in binders)
                return is_bound and not variables.is_stepped(module, node)
            case "binary_operator" | "unary_operator":
                is_whole = module.field(node, "operator") not in ("/", "**")
                return is_whole and all(map(self.is_integer, items(node)))
            case "subscript":
                return self._is_size(owner_of(node)) and self.is_integer(items(node)[-1])
            case "call" if found := operation(self.source, node):
                if found.name == "item":
                    return self.of(found.subject) in ("int", "byte")
                is_count = found.name in ("numel", "dim") or (found.name == "size" and found.has_arguments)
                return is_count and bool(self._subject(found))
            case "call":
                return meanings.callee(self.source, node) in ("builtins.len", "builtins.int")
        return False

    def _binds_integer(self, binder: Node, name: str) -> bool:
        if value := variables.assigned(self.module, binder, name):
            return self.is_integer(value)
        unpacked = variables.unpacked_from(self.module, binder, name)
        return unpacked is not None and self._is_size(unpacked[0])

    def _are_integers(self, pending: list[Node]) -> bool:
        """Whether each is an integer, or a list or tuple of some, however deep."""
        for node in pending:
            if node.type in ("list", "tuple") and items(node):
                pending += items(node)
            elif not self.is_integer(node):
                return False
        return True

    def _is_size(self, node: Node) -> bool:
        """Whether it is the shape of a tensor, or a slice of that."""
        while node.type == "subscript" and items(node)[-1].type == "slice":
            node = owner_of(node)
        if found := operation(self.source, node):
            return found.name == "size" and not found.has_arguments and bool(self._subject(found))
        return self.module.field(node, "attribute") == "shape" and bool(self.of(owner_of(node)))


def _with_data_replaced(module: Module) -> set[str]:
    """The `x` of each `x.data = other`, which gives a tensor another dtype."""
    found = set()
    for member in variables.members(module, "data"):
        outer = member.parent
        if outer and outer.type == "assignment" and left_of(outer) == member:
            found.add(module[owner_of(member)])
    return found
