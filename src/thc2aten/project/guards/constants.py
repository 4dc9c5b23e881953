"""The value that an expression about versions has on the newest releases. It runs none of the code."""

from collections.abc import Callable, Mapping
from functools import total_ordering
from typing import Any, NamedTuple

from packaging.version import Version
from tree_sitter import Node

from thc2aten.project.guards.passage import COMPARISONS
from thc2aten.project.known import targets, torch_names
from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, callee_of, is_docstring, items, owner_of, part

_MAX_PARTS = 2000  # that one evaluation looks at
_UNKNOWN = object()
_LITERALS = {"true": True, "false": False, "none": None}
_FLAGS = {"PY2": False, "PY3": True, "TYPE_CHECKING": False}  # as six, future and typing have them
_SEQUENCES = {"tuple": tuple, "expression_list": tuple, "list": list}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **COMPARISONS,
    "in": lambda item, group: item in group,
    "not in": lambda item, group: item not in group,
}
_METHODS = ("split", "rsplit", "partition", "startswith", "endswith", "strip", "join", "isdigit")
_FIELDS = ("major", "minor", "micro", "release", "base_version")


class Unevaluated(Exception):
    """The expression is none of the forms that are understood."""


class _VersionInfo(NamedTuple):
    major: int
    minor: int
    micro: int


@total_ordering
class _Lenient:
    """A version that also compares with strings and tuples, as `torch.__version__` does."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        is_word = isinstance(other, str) and other.isalpha()  # the name of a fork
        return not is_word and Version(self.text) == _version(other)

    def __lt__(self, other: object) -> bool:
        return Version(self.text) < _version(other)

    def __contains__(self, part: str) -> bool:
        if not part.replace(".", "").isdigit():
            raise Unevaluated  # such as "+cpu", which depends on the wheel
        return part in self.text


def _version(value: object) -> Version:
    return Version(".".join(map(str, value)) if isinstance(value, tuple) else str(value))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"builtins.{f.__name__}": f for f in (int, float, str, bool, tuple, list, len, any, all)},
    "packaging.version.parse": _version,
    "packaging.version.Version": _version,
    "pkg_resources.parse_version": _version,
    "distutils.version.LooseVersion": _Lenient,
    "distutils.version.StrictVersion": _Lenient,
    "looseversion.LooseVersion": _Lenient,
    "numpy.lib.NumpyVersion": _Lenient,
}


def value_of(source: Source, node: Node) -> object:
    """The value of an expression. Raises Unevaluated."""
    try:
        return _Evaluation(source).of(node, {})
    except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise Unevaluated from error


def _result_of(module: Module, callee: Node) -> Node | None:
    """The expression that a call gives, if it is of a function here that does nothing but return it."""
    binders = names.bindings(module, callee) if callee.type == "identifier" else []
    if len(binders) != 1 or binders[0].type != "function_definition":
        return None
    body = [each for each in items(part(binders[0], "body")) if not is_docstring(each)]
    if len(body) != 1 or body[0].type != "return_statement":
        return None
    return next(iter(items(body[0])), None)


class _Evaluation:
    def __init__(self, source: Source) -> None:
        self.source, self.module = source, source.module
        self.parts_seen = 0
        self.under_way: set[Node] = set()

    def of(self, node: Node, local: Mapping[str, Any]) -> Any:
        """`local` holds the variables of comprehensions and the parameters of a function."""
        self.parts_seen += 1
        if self.parts_seen > _MAX_PARTS or node in self.under_way:
            raise Unevaluated
        self.under_way.add(node)
        value = self._form(node, local)
        self.under_way.remove(node)
        return value

    def _form(self, node: Node, local: Mapping[str, Any]) -> Any:
        module, kind, parts = self.module, node.type, items(node)
        if kind in _LITERALS:
            return _LITERALS[kind]
        if kind == "integer":
            return int(module[node])
        if kind == "float":
            return float(module[node])
        if kind == "string" and (text := module.string_value(node)) is not None:
            return text
        if kind in _SEQUENCES:
            return _SEQUENCES[kind](self.of(each, local) for each in parts)
        if kind == "parenthesized_expression":
            return self.of(parts[0], local)
        if kind == "not_operator":
            return not self.of(parts[0], local)
        if kind == "boolean_operator":
            left = self.of(parts[0], local)
            is_settled = bool(left) == (module.field(node, "operator") == "or")
            return left if is_settled else self.of(parts[1], local)
        if kind == "comparison_operator":
            return self._comparison(node, local)
        if kind == "subscript" and len(parts) == 2:
            return _plain(self.of(parts[0], local))[self._index(parts[1], local)]
        if kind in ("generator_expression", "list_comprehension") and len(parts) == 2:
            variable, values = items(parts[1])
            return [self.of(parts[0], {**local, module[variable]: each}) for each in self.of(values, local)]
        if kind in ("identifier", "attribute"):
            return local[module[node]] if module[node] in local else self._name(node, local)
        if kind == "call":
            return self._call(node, local)
        raise Unevaluated

    def _comparison(self, node: Node, local: Mapping[str, Any]) -> bool:
        values = [self.of(each, local) for each in items(node)]
        signs = (" ".join(self.module[sign].split()) for sign in node.children_by_field_name("operators"))
        return all(_OPERATORS[sign](values[index], values[index + 1]) for index, sign in enumerate(signs))

    def _index(self, node: Node, local: Mapping[str, Any]) -> Any:
        if node.type != "slice":
            return self.of(node, local)
        bounds: list[Any] = [None]
        for child in node.children:
            if child.type == ":":
                bounds.append(None)
            else:
                bounds[-1] = self.of(child, local)
        return slice(*bounds)

    def _name(self, node: Node, local: Mapping[str, Any]) -> Any:
        module = self.module
        if node.type == "identifier" and _only_assignment(module, node):
            return self._variable(node)
        dotted = meanings.of(self.source, node)
        library, _, member = dotted.partition(".")
        if library == "torch" and member == "__version__":
            return _Lenient(targets.NEWEST_PACKAGES["torch"])
        if library in targets.NEWEST_PACKAGES and member in ("__version__", "version", "version.__version__"):
            return targets.NEWEST_PACKAGES[library]
        if dotted == "sys.version":
            return targets.dotted(targets.NEWEST_PYTHON)
        if dotted == "sys.version_info":
            return _VersionInfo(*targets.NEWEST_PYTHON)
        if (last := dotted.rpartition(".")[2]) in _FLAGS:
            return _FLAGS[last]
        if (field := module.field(node, "attribute")) in _FIELDS:
            return getattr(self.of(owner_of(node), local), field)
        raise Unevaluated

    def _variable(self, node: Node) -> Any:
        def work_out() -> object:
            try:
                return _Evaluation(self.source).given_to(node)
            except Unevaluated:
                return _UNKNOWN

        value = self.module.remember("values of versions", Walk).ask(node, work_out, _UNKNOWN)
        if value is _UNKNOWN:
            raise Unevaluated
        return value

    def given_to(self, node: Node) -> Any:
        """The value of a variable that is assigned once."""
        module, name = self.module, self.module[node]
        assignment = _only_assignment(module, node)
        if not assignment or _is_updated(module, name):
            raise Unevaluated
        if value := names.assigned(module, assignment, name):
            return self.of(value, {})
        targets, values = items(assignment)
        unpacked = dict(zip(map(module.__getitem__, items(targets)), self.of(values, {}), strict=True))
        return unpacked[name]

    def _call(self, call: Node, local: Mapping[str, Any]) -> Any:
        module, callee = self.module, callee_of(call)
        given = part(call, "arguments")
        arguments = [given] if given.type == "generator_expression" else items(given)
        function = meanings.of(self.source, callee)
        if function == "builtins.hasattr":
            owner, name = arguments
            exists = torch_names.has(f"{meanings.of(self.source, owner)}.{self.of(name, local)}")
            if exists is None:
                raise Unevaluated
            return exists
        if function == "builtins.map":
            mapped, values = arguments
            return list(map(_FUNCTIONS[meanings.of(self.source, mapped)], self.of(values, local)))
        passed = [_plain(self.of(argument, local)) for argument in arguments]
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*passed)
        if (method := module.field(callee, "attribute")) in _METHODS:
            return getattr(_plain(self.of(owner_of(callee), local)), method)(*passed)
        if result := _result_of(module, callee):
            parameters = items(names.scope_of(result).child_by_field_name("parameters"))
            return self.of(result, dict(zip(map(module.__getitem__, parameters), passed, strict=True)))
        raise Unevaluated


def _only_assignment(module: Module, name: Node) -> Node | None:
    binders = names.bindings(module, name)
    return binders[0] if len(binders) == 1 and binders[0].type == "assignment" else None


def _plain(value: Any) -> Any:
    return value.text if isinstance(value, _Lenient) else value


def _is_updated(module: Module, name: str) -> bool:
    def find() -> set[str]:
        return {module.field(update, "left") for update in module.nodes("augmented_assignment")}

    return name in module.remember("updated names", find)
