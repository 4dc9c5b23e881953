"""Which operators may work on C numbers. Scopes are ignored: the answer only calls for a directive."""

from collections.abc import Iterable, Iterator
from typing import Literal

from thc2aten.syntax.cython import Cython, Lexeme, Row, declarations, split, text_at

Kind = Literal["integer", "float"] | None

_SIZES = ("", "8", "16", "32", "64", "p")
_INTEGERS = (
    *("char", "short", "int", "long", "signed", "unsigned", "size_t", "ssize_t", "Py_ssize_t", "ptrdiff_t"),
    *(f"{sign}int{size}_t" for sign in ("", "u") for size in _SIZES),
    *(f"npy_{sign}int{size}" for sign in ("", "u") for size in _SIZES),
    *("long_t", "ulong_t", "longlong_t", "ulonglong_t", "npy_long", "npy_ulong"),
)
_FLOATS = ("float", "double", "float_t", "double_t", "float32_t", "float64_t")
_PRODUCTS = ("*", "/", "//", "%", "**")


class Operands:
    def __init__(self, files: Iterable[Cython]) -> None:
        self._types: dict[str, Kind] = dict.fromkeys(_INTEGERS, "integer")
        self._types.update(dict.fromkeys(_FLOATS, "float"))
        self._values: dict[str, Kind] = {}  # all that have a type
        for _, bracket, row in (each for code in files for each in code.rows()):
            if text_at(row, 0) == "DEF":
                self._values[text_at(row, 1)] = self.kind(row[3:])
            table = self._types if text_at(row, 0) == "ctypedef" else self._values
            for name, type_name in declarations(row, are_parameters=bracket is not None):
                if table.get(name) != "integer":
                    table[name] = self._types.get(type_name) or table.get(name)

    def kind(self, row: Row) -> Kind:
        """The kind of a sum or a product. None if a Python object may be among them."""
        factors = [row]
        for operator in (*_PRODUCTS, "+", "-"):
            factors = [part for factor in factors for part in split(factor, operator)]
        kinds = set(map(self._of_factor, factors))
        if not kinds or None in kinds:
            return None
        return "float" if "float" in kinds else "integer"

    def _of_factor(self, factor: Row) -> Kind:
        first, words = factor[0], [token.text for token in factor]
        if first.kind == "cast":
            return self._types.get(text_at(first.inner, len(first.inner) - 1))
        if first.kind == "number":
            return "integer" if first.text.isdecimal() else "float"
        if words == ["("]:
            return self.kind(first.inner)
        if words in (["len", "("], ["sizeof", "("]):
            return "integer"
        if words[-2:] in (["shape", "["], ["size", "("]):
            return "integer" if text_at(factor, len(factor) - 4) in self._values else None
        last = next((token.text for token in reversed(factor) if token.kind == "name"), "")
        return "float" if words == ["float", "("] else self._values.get(last)


def left(row: Row, index: int) -> Row:
    """The operand before an operator: for a quotient, a whole product."""
    start, passed = index, () if row[index].text == "**" else _PRODUCTS
    while start and (_is_of_factor(row[start - 1]) or row[start - 1].text in passed):
        start -= 1
    return row[start:index]


def right(row: Row, index: int) -> Row:
    if row[index].text.endswith("="):
        return row[index + 1 :]
    end = index + (2 if text_at(row, index + 1) == "-" else 1)
    while end < len(row) and (_is_of_factor(row[end]) or row[end].text == "**"):
        end += 1
    return row[index + 1 : end]


def places(code: Cython, *operators: str) -> Iterator[tuple[Row, int]]:
    for _, _, row in code.rows():
        yield from ((row, index) for index, token in enumerate(row) if token.text in operators)


def _is_of_factor(token: Lexeme) -> bool:
    return token.ends_value or token.kind == "cast" or token.text == "."
