"""The quotients of two C integers, which Cython floored until its release 3."""

from collections.abc import Iterator

from thc2aten.fixers.cython.declared import Declared, Type
from thc2aten.syntax.cython import Cython, Row, Statement, Token, split, text_at

_PRODUCTS = ("*", "/", "//", "%")


def of_integers(code: Cython) -> Iterator[Token]:
    """Each such `/` or `/=`. A quotient that `int()` takes at once is left out: that code expects a float."""
    declared = Declared(code)
    truncated = set()
    for statement, bracket, row in code.rows():
        operands = _Operands(declared, statement)
        for index, token in enumerate(row):
            if token.text == "(" and text_at(row, index - 1) == "int":
                truncated.add(token.start)
            if token.text in ("/", "/=") and not (bracket and bracket.start in truncated):
                right = row[index + 1 :] if token.text == "/=" else _factor(row[index + 1 :])
                if operands.are_integers(_term(row[:index])) and operands.are_integers(right):
                    yield token


def _term(before: Row) -> Row:
    """The product that a row ends in."""
    start = len(before)
    while start and (_is_of_factor(before[start - 1]) or before[start - 1].text in _PRODUCTS):
        start -= 1
    return before[start:]


def _factor(after: Row) -> Row:
    """The operand that a row starts with."""
    start = end = 1 if text_at(after, 0) == "-" else 0
    while end < len(after) and _is_of_factor(after[end]):
        end += 1
    return after[start:end]


def _is_of_factor(token: Token) -> bool:
    return token.ends_value or token.kind == "cast" or token.text in (".", "**")


class _Operands:
    def __init__(self, declared: Declared, statement: Statement) -> None:
        self._declared, self._statement = declared, statement

    def are_integers(self, row: Row) -> bool:
        """Whether a row is sums and products of C integers."""
        factors = [row]
        for operator in (*_PRODUCTS, "+", "-"):
            factors = [part for factor in factors for part in split(factor, operator)]
        return bool(factors) and all(map(self._is_integer, factors))

    def _is_integer(self, factor: Row) -> bool:
        first, words = factor[0], [token.text for token in factor]
        if first.kind == "cast":
            return "**" not in words and self._declared.is_integer(text_at(first.inner, len(first.inner) - 1))
        if first.kind == "number":
            return len(factor) == 1 and first.text.isdecimal()
        if words == ["("]:
            return self.are_integers(first.inner)
        if words in (["len", "("], ["sizeof", "("]):
            return True
        kind = self._declared.type_of(first.text, self._statement)
        if words[1:] == [".", "shape", "["]:
            return kind.dimensions > 0 or kind == Type("ndarray")
        if any(token.text != "[" or not self._are_indices(token.inner) for token in factor[1:]):
            return False
        indices = sum(len(split(token.inner, ",")) for token in factor[1:])
        return indices == kind.dimensions and self._declared.is_integer(kind.name)

    def _are_indices(self, row: Row) -> bool:
        """With any other index, a buffer gives a Python object."""
        return all(map(self.are_integers, split(row, ",")))
