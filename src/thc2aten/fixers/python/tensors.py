"""What a Python expression is proven to be: a tensor, of some dtype, or an integer.

Proof starts at one of torch's own functions, an annotation, or what autograd hands to a Function's
`backward`, and goes on through local variables and the methods of a proven tensor.
"""

from typing import Literal, NamedTuple

from tree_sitter import Node

from thc2aten.fixers.python import autograd, variables
from thc2aten.project import Source
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

# The dtype on today's torch. "any" is a tensor of unknown dtype. None is what may be no tensor at all.
Dtype = Literal["bool", "byte", "int", "float", "any"] | None


def _words(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


def _each(dtype: Dtype, *lines: str) -> dict[str, Dtype]:
    return dict.fromkeys(_words(*lines), dtype)


_NAMESPACES = ("torch", "torch.cuda", "torch.autograd", "torch.nn", "torch.nn.functional")
_DTYPES = {
    **_each("bool", "bool BoolTensor"),
    **_each("byte", "byte uint8 ByteTensor"),
    **_each("int", "long int short char int8 int16 int32 int64 LongTensor IntTensor ShortTensor CharTensor"),
    **_each("float", "float double half float16 float32 float64 FloatTensor DoubleTensor HalfTensor"),
}
LOSSES = _words(
    "cross_entropy nll_loss mse_loss l1_loss smooth_l1_loss kl_div",
    "binary_cross_entropy binary_cross_entropy_with_logits",
)
COMPARING = _words("eq ne lt le gt ge bool")
_RESULTS = {
    **_each("bool", *COMPARING, "isnan isinf isfinite logical_not logical_and logical_or"),
    **_each("int", "argmax argmin argsort randperm"),
    **_each("float", "mean norm std var sqrt exp log sin cos sigmoid tanh softmax"),
    **_each("float", "rand randn linspace zeros ones eye", *LOSSES),
    **_each("any", "type_as mm bmm matmul inverse clamp pow add sub cat stack"),
    **_each("any", "tensor as_tensor from_numpy Tensor arange empty full"),
}
# The result has its subject's elements, or some of them.
REARRANGING = _words(
    "view view_as reshape expand expand_as repeat unsqueeze squeeze permute transpose t",
    "flatten narrow select gather index_select flip contiguous clone detach cuda cpu to Variable",
)
_KEEP = REARRANGING | _words(
    "unsqueeze_ squeeze_ masked_select masked_fill masked_fill_ scatter_ scatter_add_ triu tril diag abs",
    "fill_ zero_ resize_ resize_as_ copy_ uniform_ normal_ random_ requires_grad_ Parameter",
    "new new_zeros new_ones new_full new_empty new_tensor zeros_like ones_like empty_like full_like",
)
_ALWAYS_WITH_INDICES = _words("topk sort kthvalue mode")
_WITH_INDICES = _ALWAYS_WITH_INDICES | _words("max min median")
# NumPy's arrays and Python's own types have none of these, but any class may.
_TYPICAL = _words(
    "bool byte long int short char float double half cuda cpu unsqueeze contiguous expand_as view_as type_as",
    "dim numel size detach permute clamp clone numpy new_zeros new_ones new_full topk eq ne lt le gt ge",
    "masked_fill masked_fill_ masked_select",
)
_TOTALS = _words("sum mean norm max min prod std var")
_ORDERINGS = ("<", "<=", ">", ">=")
_MAX_DEPTH = 40


class Operation(NamedTuple):
    """`torch.name(subject, ...)` or `subject.name(...)`."""

    name: str
    subject: Node | None
    arguments: list[Node]
    keywords: dict[str, Node]
    is_torch: bool  # a function of torch's, as against a method of what may be anything

    @property
    def is_unpacked(self) -> bool:
        return any(node and node.type.endswith("splat") for node in (self.subject, *self.arguments))

    @property
    def has_arguments(self) -> bool:
        return bool(self.arguments or self.keywords) or self.is_unpacked

    @property
    def targets(self) -> list[Node]:
        """The arguments of `to`, `type` or `view` that may name a dtype."""
        return [*self.arguments, *(self.keywords[key] for key in ("dtype", "other") if key in self.keywords)]


def operation(module: Module, call: Node) -> Operation | None:
    if call.type != "call":
        return None
    callee, (positional, keywords) = call.children[0], module.arguments(call)
    dotted = names.resolve(module, callee)
    namespace, _, name = dotted.rpartition(".")
    if namespace in _NAMESPACES:
        subject = positional[0] if positional else keywords.get("input")
        return Operation(name, subject, positional[1:], keywords, True)
    if callee.type == "attribute" and not dotted:
        return Operation(module.field(callee, "attribute"), callee.children[0], positional, keywords, False)
    return None


def lacks(module: Module, call: Node, position: int, keyword: str) -> bool:
    """Whether a call surely leaves out an argument."""
    positional, keywords = module.arguments(call)
    is_unpacked = any(node.type.endswith("splat") for node in positional)
    return not is_unpacked and len(positional) <= position and keyword not in keywords


def dtype(module: Module, node: Node) -> Dtype:
    """What is proven."""
    return _proof(module).of(node)


def is_library_call(source: Source, found: Operation) -> bool:
    """Whether a call is proven to be torch's, or at least cannot be one of the project's own methods."""
    if found.is_torch or (found.subject and dtype(source.module, found.subject)):
        return True
    if source.module[found.subject] == "self":
        return False
    others = (other for other in source.project.containing(f"def {found.name}") if other.may_name(found.name))
    return not any(names.binders(other.module, found.name) for other in others)


def is_integer(module: Module, node: Node) -> bool:
    """Whether an expression is proven to be a Python integer."""
    return _proof(module).is_integer(node)


def is_total(module: Module, node: Node) -> bool:
    """Whether it looks like a reduction over every dimension."""
    found = operation(module, edits.unwrapped(node))
    return found is not None and found.name in _TOTALS and not found.has_arguments


def keeps_dtype(module: Module, found: Operation) -> bool:
    """Whether `to` is proven to be given a device, or `view` a shape. Both take a dtype as well."""
    return _proof(module).keeps_dtype(found)


def suspected(module: Module, node: Node) -> Dtype:
    """What an expression looks like. It is a reason to report, and never makes a fix safe."""
    return module.remember("suspected dtypes", lambda: _Suspicion(module)).of(node)


def _proof(module: Module) -> "_Proof":
    return module.remember("proven dtypes", lambda: _Proof(module))


def _agreed(dtypes: list[Dtype]) -> Dtype:
    if not dtypes or None in dtypes:
        return None
    return dtypes[0] if len(set(dtypes)) == 1 else "any"


class _Proof:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._dtypes: dict[Node, Dtype] = {}
        self._integers: dict[Node, bool] = {}
        self._depth = 0

    def of(self, node: Node | None) -> Dtype:
        if not node or self._depth > _MAX_DEPTH:
            return None
        if node not in self._dtypes:
            self._dtypes[node] = None  # what depends on itself is unknown
            self._depth += 1
            self._dtypes[node] = self._expression(edits.unwrapped(node))
            self._depth -= 1
        return self._dtypes[node]

    def is_integer(self, node: Node) -> bool:
        if self._depth > _MAX_DEPTH:
            return False
        if node not in self._integers:
            self._integers[node] = False
            self._depth += 1
            self._integers[node] = self._integer(edits.unwrapped(node))
            self._depth -= 1
        return self._integers[node]

    def _expression(self, node: Node) -> Dtype:
        module, parts = self.module, items(node)
        match node.type:
            case "identifier":
                return self._variable(node)
            case "attribute" if module.field(node, "attribute") in ("data", "T"):
                return self.of(parts[0])
            case "subscript" if module[node].endswith(".data[0]"):
                return self._first_element(parts[0])
            case "subscript" if len(parts) == 2 and parts[1].type == "integer":
                return self._item(parts[0], module[parts[1]]) or self.of(parts[0])
            case "subscript" | "unary_operator":
                return self.of(parts[0])
            case "call":
                return self._result(node)
            case "comparison_operator" if len(parts) == 2:
                return self._compared(module.field(node, "operators"), *parts)
            case "binary_operator":
                return self._promoted(module.field(node, "operator"), parts[0], parts[-1])
            case "conditional_expression":
                return _agreed([self.of(arm) for arm in parts[::2]])
        return None

    def _first_element(self, data: Node) -> Dtype:
        """`x.data[0]` was a Python number before torch 0.4, and may be rewritten to give one again."""
        return None

    def _variable(self, use: Node) -> Dtype:
        module, name = self.module, self.module[use]
        found = _agreed([self._bound(binder, name) for binder in variables.sure_binders(module, use)])
        if not found:
            return None
        is_replaced: bool = module.remember(("data replaced", name), lambda: _is_data_replaced(module, name))
        return "any" if is_replaced else found

    def _bound(self, binder: Node, name: str) -> Dtype:
        module = self.module
        if value := variables.assigned(module, binder, name):
            return self.of(value)
        if unpacked := variables.unpacked_from(module, binder, name):
            return self._item(unpacked[0], str(unpacked[1]))
        if binder.type == "typed_parameter" and module[binder.children[0]] == name:
            annotation = items(binder.children[-1])[0]
            return "any" if names.resolve(module, annotation) == "torch.Tensor" else None
        function = names.scope_of(binder)
        if binder.type == "parameters" and autograd.is_method(module, function, "backward"):
            gradients = autograd.parameters(module, function)[1:]
            return "any" if any(module[gradient] == name for gradient in gradients) else None
        return None

    def _item(self, whole: Node, index: str) -> Dtype:
        """An item of the saved tensors, or of the values and indices that `max` and its kin give."""
        module = self.module
        if module.field(whole, "attribute") in ("saved_tensors", "saved_variables"):
            return "any" if autograd.is_context(module, whole.children[0], "backward") else None
        found = operation(module, whole)
        if not found or found.name not in _WITH_INDICES or not (subject := self._subject(found)):
            return None
        has_dimension = "dim" in found.keywords or any(map(self.is_integer, found.arguments[:1]))
        if not has_dimension and found.name not in _ALWAYS_WITH_INDICES:
            return None
        return "int" if index == "1" else subject

    def _subject(self, found: Operation) -> Dtype:
        return self.of(found.subject) or ("any" if found.is_torch else None)

    def _result(self, call: Node) -> Dtype:
        found = operation(self.module, call)
        subject = self._subject(found) if found else None
        if not found or not subject:
            return None
        if found.name in _DTYPES:
            return _DTYPES[found.name]
        if found.name in ("to", "type", "view") and found.has_arguments:
            return self._converted(found, subject)
        result = self._plain_result(found, subject)
        if result and "dtype" in found.keywords:
            return self._named(found.keywords["dtype"]) or "any"
        has_more_keywords = any(node.type == "dictionary_splat" for node in self.module.arguments(call)[0])
        return "any" if result and (has_more_keywords or "out" in found.keywords) else result

    def _plain_result(self, found: Operation, subject: Dtype) -> Dtype:
        name = found.name
        if name in ("sum", "cumsum", "prod"):
            return "int" if subject in ("bool", "byte") else subject
        if name in ("max", "min") and not found.has_arguments:
            return subject
        if name == "nonzero" and not found.has_arguments:
            return "int"
        if name == "where" and len(found.arguments) == 2:
            return "any"
        if name in ("any", "all"):
            return subject if subject in ("byte", "any") else "bool"
        if name in ("div", "mul") and found.subject and found.arguments:
            is_rounded = self.module.string_value(found.keywords.get("rounding_mode", found.subject))
            operator = "*" if name == "mul" or is_rounded else "/"
            return self._promoted(operator, found.subject, found.arguments[0]) or "any"
        if name in ("arange", "tensor") and found.subject:
            if all(map(self._are_integers, (found.subject, *found.arguments))):
                return "any" if found.keywords.keys() & {"end", "step"} else "int"
        return subject if name in _KEEP else _RESULTS.get(name)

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
        namespace, _, name = names.resolve(self.module, node).rpartition(".")
        return _DTYPES.get(name) if namespace in _NAMESPACES else None

    def _is_device(self, node: Node) -> bool:
        if node.type == "call":
            return names.callee(self.module, node) == "torch.device"
        return node.type == "string" or self.module.field(node, "attribute") == "device"

    def _is_shape(self, node: Node) -> bool:
        member = node.children[0] if node.type == "call" else node
        is_size = self.module.field(member, "attribute") in ("shape", "size")
        return is_size or node.type in ("tuple", "list", "list_splat") or self.is_integer(node)

    def _compared(self, operator: str, left: Node, right: Node) -> Dtype:
        if operator in _ORDERINGS:
            return "bool" if self.of(left) or self.of(right) else None
        # A tensor that is compared with None, or with a string, gives a plain False.
        return "bool" if operator in ("==", "!=") and self._promoted("*", left, right) else None

    def _promoted(self, operator: str, left: Node, right: Node) -> Dtype:
        dtypes = {self.of(left), self.of(right)}
        others = [edits.unwrapped(side) for side in (left, right) if not self.of(side)]
        if len(others) == 2:
            return None
        if others and not self.is_integer(others[0]):
            return "float" if self._is_float(others[0]) else self._with_unknown()
        if "float" in dtypes or operator == "/":
            return "float"
        if "any" in dtypes or (operator == "-" and "bool" in dtypes):
            return "any"
        if "int" in dtypes or (others and "bool" in dtypes):
            return "int"
        return "byte" if "byte" in dtypes else "bool"

    def _with_unknown(self) -> Dtype:
        """Arithmetic with an object of another class gives whatever that class likes."""
        return None

    def _is_float(self, node: Node) -> bool:
        if node.type == "unary_operator":
            return self._is_float(items(node)[0])
        if node.type == "call":
            return names.callee(self.module, node) == "builtins.float"
        return node.type == "float"

    def _integer(self, node: Node) -> bool:
        module, parts = self.module, items(node)
        match node.type:
            case "integer":
                return not module[node].endswith(("j", "J"))
            case "identifier":
                binders = variables.sure_binders(module, node)
                is_bound = bool(binders) and all(self._binds_integer(b, module[node]) for b in binders)
                return is_bound and not variables.is_stepped(module, node)
            case "binary_operator" | "unary_operator":
                return module.field(node, "operator") not in ("/", "**") and all(map(self.is_integer, parts))
            case "subscript":
                return self._is_size(parts[0]) and self.is_integer(parts[-1])
            case "call" if found := operation(module, node):
                if found.name == "item":
                    return self.of(found.subject) in ("int", "byte")
                is_count = found.name in ("numel", "dim") or (found.name == "size" and found.has_arguments)
                return is_count and bool(self._subject(found))
            case "call":
                return names.callee(module, node) in ("builtins.len", "builtins.int")
        return False

    def _binds_integer(self, binder: Node, name: str) -> bool:
        if value := variables.assigned(self.module, binder, name):
            return self.is_integer(value)
        unpacked = variables.unpacked_from(self.module, binder, name)
        return unpacked is not None and self._is_size(unpacked[0])

    def _are_integers(self, node: Node) -> bool:
        if node.type in ("list", "tuple"):
            return bool(items(node)) and all(map(self._are_integers, items(node)))
        return self.is_integer(node)

    def _is_size(self, node: Node) -> bool:
        """Whether it is the shape of a tensor, or a slice of that."""
        if node.type == "subscript" and items(node)[-1].type == "slice":
            return self._is_size(node.children[0])
        if found := operation(self.module, node):
            return found.name == "size" and not found.has_arguments and bool(self._subject(found))
        return self.module.field(node, "attribute") == "shape" and bool(self.of(node.children[0]))


class _Suspicion(_Proof):
    """Takes for a tensor what has a tensor's methods, and believes the values that this file gives."""

    def _expression(self, node: Node) -> Dtype:
        if found := super()._expression(node):
            return found
        if node.type == "identifier":
            return _agreed([self._bound(b, self.module[node]) for b in names.bindings(self.module, node)])
        return _agreed([self.of(value) for value in variables.possible_values(self.module, node)])

    def _bound(self, binder: Node, name: str) -> Dtype:
        if found := super()._bound(binder, name):
            return found
        return "any" if any(map(self._is_treated_as_tensor, names.uses(self.module, binder, name))) else None

    def _first_element(self, data: Node) -> Dtype:
        return self.of(data)

    def _is_treated_as_tensor(self, use: Node) -> bool:
        call = use.parent and use.parent.parent
        found = operation(self.module, call) if call else None
        if not found or found.subject != use:
            return False
        return found.name in (*_KEEP, *_WITH_INDICES, "sum") if found.is_torch else found.name in _TYPICAL

    def _subject(self, found: Operation) -> Dtype:
        is_typical = found.name in _TYPICAL and "pandas" not in self.module.text
        return super()._subject(found) or ("any" if is_typical else None)

    def _is_device(self, node: Node) -> bool:
        return super()._is_device(node) or self.module[node].endswith("device")

    def _compared(self, operator: str, left: Node, right: Node) -> Dtype:
        if operator not in (*_ORDERINGS, "==", "!=") or {left.type, right.type} & {"none", "string"}:
            return None
        return "bool" if self.of(left) or self.of(right) else None

    def _with_unknown(self) -> Dtype:
        return "any"


def _is_data_replaced(module: Module, name: str) -> bool:
    """`x.data = other` gives a tensor another dtype."""
    for member in filter(None, map(edits.attribute_of, edits.references(module, name))):
        outer = member.parent
        if outer and outer.type == "assignment" and outer.children[0] == member:
            if module.field(member, "attribute") == "data":
                return True
    return False
