"""The C types that a Cython file declares for its variables."""

from collections.abc import Iterator
from typing import NamedTuple

from thc2aten.syntax.cython import Cython, Row, Statement, split, text_at

_DEFINERS = ("def", "cdef", "cpdef")
_QUALIFIERS = (*_DEFINERS, "ctypedef", "const", "public", "readonly", "inline", "volatile")
_SIZES = ("", "8", "16", "32", "64", "p")
_INTEGERS = frozenset(
    {"char", "short", "int", "long", "signed", "unsigned", "size_t", "ssize_t", "Py_ssize_t", "ptrdiff_t"}
    | {f"{sign}int{size}_t" for sign in ("", "u") for size in _SIZES}
    | {f"npy_{sign}int{size}" for sign in ("", "u") for size in _SIZES}
    | {"long_t", "ulong_t", "longlong_t", "ulonglong_t", "npy_long", "npy_ulong"}
)


class Type(NamedTuple):
    name: str = ""  # its last word or, for an array or a pointer, that of an element
    dimensions: int = 0


class Declared:
    """A name is known only if all its declarations in a function, or else outside any, agree."""

    def __init__(self, code: Cython) -> None:
        self._types: dict[tuple[int | None, str], Type] = {}
        self._functions: dict[int, int | None] = {}  # by the offsets of a statement and of its function
        self._aliases: dict[str, Type] = {}
        blocks: list[Statement] = []
        for statement in code.statements:
            while blocks and blocks[-1].indent >= statement.indent:
                blocks.pop()
            is_in_cdef = bool(blocks) and blocks[-1].words == ["cdef", ":"]
            if statement.words[-1] == ":":
                blocks.append(statement)
            function = next((each.tokens[0].start for each in reversed(blocks) if _is_function(each)), None)
            self._functions[statement.tokens[0].start] = function
            self._read(statement, function, is_in_cdef)

    def _read(self, statement: Statement, function: int | None, is_in_cdef: bool) -> None:
        tokens, words = statement.tokens, statement.words
        found: list[tuple[str, Type]] = []
        if _is_function(statement):
            parameters = next(token for token in tokens if token.text == "(")
            found = [each for parameter in split(parameters.inner, ",") for each in _declarators(parameter)]
        elif words[0] == "ctypedef" and words[-1] != ":":
            self._aliases.update(_declarators(tokens))
        elif (words[0] == "cdef" or is_in_cdef) and words[-1] != ":":
            found = list(_declarators(tokens))
        elif function is not None and text_at(tokens, 1) == "=":
            self._types.setdefault((function, words[0]), Type())  # a local, which hides any global
        for name, kind in found:
            if self._types.setdefault((function, name), kind) != kind:
                self._types[function, name] = Type()

    def type_of(self, name: str, at: Statement) -> Type:
        function = self._functions[at.tokens[0].start]
        return self._types.get((function, name)) or self._types.get((None, name), Type())

    def is_integer(self, type_name: str) -> bool:
        seen = set()
        while type_name in self._aliases and type_name not in seen:
            seen.add(type_name)
            type_name, dimensions = self._aliases[type_name]
            if dimensions:
                return False
        return type_name in _INTEGERS


def _is_function(statement: Statement) -> bool:
    words = statement.words
    return words[0] in _DEFINERS and words[-1] == ":" and "(" in words and "class" not in words


def _declarators(row: Row) -> Iterator[tuple[str, Type]]:
    """`a` and `b` of `cdef np.ndarray[T, ndim=2] a = ..., b`."""
    base = None
    for part in split(row, ","):
        words = [token.text for token in part]
        end = next((index for index, word in enumerate(words) if word in ("=", "not", "or", ":")), None)
        head = tuple(token for token in part[:end] if token.text not in _QUALIFIERS)
        at = max((index for index, token in enumerate(head) if token.kind == "name"), default=None)
        if at is None:
            continue
        base = base or _base(head[:at])
        depth = sum(token.text.count("*") for token in head) + len(head[at + 1 :])
        yield head[at].text, base._replace(dimensions=base.dimensions + depth)


def _base(row: Row) -> Type:
    name = next((token.text for token in reversed(row) if token.kind == "name"), "")
    if not row or row[-1].text != "[":
        return Type(name)
    options = split(row[-1].inner, ",")
    if name == "ndarray" and options:
        given = next((text_at(option, 2) for option in options if option[0].text == "ndim"), "1")
        return Type(options[0][-1].text, int(given)) if given.isdecimal() else Type()
    is_view = any(token.text == ":" for token in row[-1].inner)
    return Type(name, len(options)) if is_view else Type()
