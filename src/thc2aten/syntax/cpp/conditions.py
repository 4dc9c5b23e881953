"""Evaluates `#if` conditions when only some macros are known."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence

# A macro's value, or None if it is known to be undefined. Macros not listed are unknown.
Environment = Mapping[str, int | None]

_TOKEN = re.compile(r"\w+|&&|\|\||[<>=!]=|<<|\S")
_NUMBER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|[1-9]\d{0,18}|0)[uUlL]*")
_WORD_OPERATORS = {"and": "&&", "or": "||", "not": "!"}
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", ">", "<=", ">="), ("<<",), ("+", "-"), ("*", "/", "%"))
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "||": lambda left, right: bool(left or right),
    "&&": lambda left, right: bool(left and right),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "<<": lambda value, places: value << min(places, 64),
}


def evaluate(condition: str, environments: Sequence[Environment]) -> bool | None:
    """The condition's truth if it is the same in every environment, else None."""
    values = (value_of(condition, environment) for environment in environments)
    results = {None if value is None else bool(value) for value in values}
    return results.pop() if len(results) == 1 else None


def value_of(expression: str, environment: Environment) -> int | None:
    pending = [_WORD_OPERATORS.get(token, token) for token in reversed(_TOKEN.findall(expression))]
    try:
        value = _binary(pending, environment, 0)
    except (IndexError, RecursionError, ZeroDivisionError, ValueError):
        return None
    return None if pending else value


def _binary(pending: list[str], environment: Environment, level: int) -> int | None:
    if level == len(_LEVELS):
        return _unary(pending, environment)
    left = _binary(pending, environment, level + 1)
    while pending and pending[-1] in _LEVELS[level]:
        symbol = pending.pop()
        right = _binary(pending, environment, level + 1)
        left = _combined(symbol, left, right)
    return left


def _combined(symbol: str, left: int | None, right: int | None) -> int | None:
    """One side may settle `||` or `&&`, though the other is unknown."""
    if symbol == "||" and (left or right):
        return 1
    if symbol == "&&" and 0 in (left, right):
        return 0
    if left is None or right is None:
        return None
    return int(_OPERATIONS[symbol](left, right))


def _unary(pending: list[str], environment: Environment) -> int | None:
    token = pending.pop()
    if token == "!":
        value = _unary(pending, environment)
        return None if value is None else int(not value)
    if token == "(":
        value = _binary(pending, environment, 0)
        return value if pending.pop() == ")" else None
    if token == "defined":
        name = pending.pop()
        if name == "(":
            name = pending.pop()
            pending.pop()
        return int(environment[name] is not None) if name in environment else None
    if number := _NUMBER.fullmatch(token):
        return int(number[1], 0)
    if token.isidentifier() and pending[-1:] == ["("]:
        _skip_arguments(pending)
        return None
    return (environment[token] or 0) if token in environment else None


def _skip_arguments(pending: list[str]) -> None:
    """Skips the arguments of a macro or of `__has_include`, whose value is unknown."""
    pending.pop()
    depth = 1
    while depth:
        depth += {"(": 1, ")": -1}.get(pending.pop(), 0)
