"""The strings that an expression may give. Wherever a limit is met, the answer holds UNKNOWN."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice, product

from thc2aten.project.builds.flow import joins
from thc2aten.project.builds.flow.contents import elements
from thc2aten.project.builds.flow.values import Value
from thc2aten.project.builds.flow.variables import READS, Variable, origins, variable_of
from thc2aten.project.python import meanings
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import arms_of, inner_of, items, quotes_of

UNKNOWN = "\0"  # stands for any part of a string that only running the script would tell

MAX_COMBINATIONS = 32  # of the values that are put together in one expression
MAX_HOLES = 3  # that are filled in one expression
_READ_THE_ENVIRONMENT = ("os.getenv", "os.environ.get")


def strings(value: Value) -> list[str]:
    """The strings that an expression may give, each once. There is at least one."""
    return _Evaluation().of(value)


def literal(value: Value) -> Value | None:
    """The one plain string that an expression stands for."""
    seen = set()
    while value.source.module.string_value(value.node) is None:
        if value.node.type not in READS or value in seen or not variable_of(value).is_complete:
            return None
        seen.add(value)
        found = list(islice(origins(value), 2))
        if len(found) != 1 or found[0].role != "value":
            return None
        [value] = found
    return value


def reads_environment(value: Value) -> bool:
    """Whether it is a call such as `os.getenv(name, default)`."""
    return value.node.type == "call" and meanings.callee(value.source, value.node) in _READ_THE_ENVIRONMENT


class _Evaluation:
    def __init__(self) -> None:
        self._walk = Walk()
        self._open: set[Variable] = set()

    def of(self, value: Value) -> list[str]:
        return self._walk.ask(value.node, lambda: self._work_out(value), [UNKNOWN])

    def _work_out(self, value: Value) -> list[str]:
        match value.node.type:
            case "string":
                return self._of_string(value)
            case "integer" | "float":
                return [value.text]
            case "concatenated_string":
                return self._joined(value)
            case "binary_operator":
                return self._of_operation(value)
            case "conditional_expression":
                return _distinct(self.of(value.at(arm)) for arm in arms_of(value.node))
            case "parenthesized_expression":
                return self.of(value.at(inner_of(value.node)))
            case "identifier":
                return self._of_variable(value)
            case "call":
                return self._of_call(value)
        return [UNKNOWN]

    def _of_string(self, value: Value) -> list[str]:
        text = value.source.text
        opener, closer = quotes_of(value.node)
        fixed, holes, start = [], [], opener.end_byte
        for part in items(value.node):
            if part.type == "interpolation":
                fixed.append(text[start : part.start_byte])
                holes.append(value.at(part).child("expression"))
                start = part.end_byte
        return self._filled([*fixed, text[start : closer.start_byte]], holes)

    def _joined(self, value: Value) -> list[str]:
        holes = [value.at(part) for part in items(value.node)]
        return self._filled([""] * (len(holes) + 1), holes)

    def _of_operation(self, value: Value) -> list[str]:
        if value.child("operator").text == "+":
            return self._joined(value)
        template = value.source.module.string_value(value.child("left").node)
        if template is None:
            return [UNKNOWN]
        right = value.child("right")
        holes = [value.at(item) for item in items(right.node)] if right.node.type == "tuple" else [right]
        return self._filled(re.split(r"%[sd]", template), holes)

    def _of_call(self, call: Value) -> list[str]:
        module, function = call.source.module, call.child("function")
        given = [call.at(argument) for argument in module.arguments(call.node)[0]]
        method = module.field(function.node, "attribute")
        if method == "replace" and [module.string_value(each.node) for each in given] == [".", ""]:
            # This turns 7.0 into the 70 of a flag.
            return _distinct([text.replace(".", "")] for text in self.of(function.child("object")))
        if (
            method == "format"
            and (template := module.string_value(function.child("object").node)) is not None
        ):
            fixed = re.split(r"\{\w*\}", template)
            named = list(map(call.at, module.arguments(call.node)[1].values()))
            if len(given) + len(named) == 1:
                given = (given + named) * (len(fixed) - 1)
            return self._filled(fixed, given)
        if function.text == "str" and len(given) == 1:
            return self.of(given[0])
        if reads_environment(call):
            return _distinct([[UNKNOWN], *map(self.of, given[1:])])
        if given and (parts := joins.parts(call)):
            return self._of_path(parts)
        return [UNKNOWN]

    def _of_path(self, parts: Sequence[Value]) -> list[str]:
        """A plain string takes up no hole, so that a long path keeps its file's name."""
        fixed, holes = [""], []
        for part in parts:
            if (text := part.source.module.string_value(part.node)) is None:
                holes.append(part)
                fixed.append("/")
            else:
                fixed[-1] += f"{text}/"
        fixed[-1] = fixed[-1].removesuffix("/")
        return self._filled(fixed, holes)

    def _filled(self, fixed: Sequence[str], holes: Sequence[Value]) -> list[str]:
        """The strings that have a value of each hole between two fixed parts."""
        if len(fixed) != len(holes) + 1:
            return [UNKNOWN.join(fixed)]
        options = [self.of(hole) for hole in holes[:MAX_HOLES]]
        options += ([UNKNOWN] for _ in holes[MAX_HOLES:])
        found = []
        for filling in islice(product(*options), MAX_COMBINATIONS + 1):
            found.append("".join(chain.from_iterable(zip(fixed, (*filling, ""), strict=True))))
        if len(found) > MAX_COMBINATIONS:
            found[-1] = UNKNOWN
        return _distinct([found])

    def _of_variable(self, read: Value) -> list[str]:
        variable = variable_of(read)
        if variable in self._open:
            # In `f = f + "..."` all the other writes may or may not have run, in any order.
            first = variable.reaching(read, variable.first_values[:MAX_COMBINATIONS])
            return _distinct([*map(self._of_origin, first), [UNKNOWN]])
        question = variable, variable.viewpoint(read)
        return self._walk.ask(question, lambda: self._of_writes(variable, read), [UNKNOWN])

    def _of_writes(self, variable: Variable, read: Value) -> list[str]:
        self._open.add(variable)
        found = [self._of_origin(origin) for origin in variable.reaching(read, variable.origins)]
        self._open.remove(variable)
        if not found or not variable.is_complete:
            found.append([UNKNOWN])
        return _distinct(found)

    def _of_origin(self, origin: Value) -> list[str]:
        if origin.role != "each":
            return self.of(origin)
        found: list[str] = []
        for member in elements(origin.at(origin.node)):
            method = edits.attribute_of(member.node)
            is_split = method is not None and member.source.module.field(method, "attribute") == "split"
            for text in self.of(member):
                found += re.split(r"[\s;,]+", text.strip()) if is_split else [text]
        return found or [UNKNOWN]


def _distinct(groups: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(groups))) or [UNKNOWN]
