"""Cython as statements of nested tokens. Python's tokenizer reads it, since it has no grammar on PyPI."""

import io
import keyword
import re
import tokenize
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import NamedTuple

from thc2aten.syntax.grammar import AS_ASCII
from thc2aten.syntax.layout import BOM

_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_KINDS = {tokenize.NAME: "name", tokenize.NUMBER: "number", tokenize.STRING: "string"}
_LAYOUT = (tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
_MAX_NESTING = 100
_KEYWORDS = ("def", "cdef", "cpdef", "ctypedef", "const", "public", "readonly", "inline", "volatile")
_QUALIFIERS = (*_KEYWORDS, "*", "**", "&")


class Lexeme(NamedTuple):
    """A token. A bracket stands for all up to its closer. So does the `<` of a cast."""

    kind: str  # name, keyword, number, string, operator, bracket, cast or comment
    text: str
    start: int
    end: int
    inner: tuple["Lexeme", ...] = ()

    @property
    def ends_value(self) -> bool:
        return self.kind in ("name", "number", "string", "bracket")


Row = tuple[Lexeme, ...]  # a statement, or what a bracket holds


class LogicalLine(NamedTuple):
    tokens: Row
    indent: int

    @property
    def words(self) -> list[str]:
        return [token.text for token in self.tokens]


class Cython(NamedTuple):
    statements: list[LogicalLine]
    header: list[Lexeme]  # the comments above all code, where directives stand
    fault: int | None  # where the reading stopped

    def rows(self) -> Iterator[tuple[LogicalLine, Lexeme | None, Row]]:
        """Each statement and the inside of each bracket, with that bracket."""
        for statement in self.statements:
            pending: list[tuple[Lexeme | None, Row]] = [(None, statement.tokens)]
            for bracket, row in pending:
                yield statement, bracket, row
                pending += ((token, token.inner) for token in row if token.inner)

    def imports(self) -> Iterator[tuple[Lexeme, str, str, str]]:
        """Where each module is named, with `import` or `cimport`, the dotted path, and the name bound."""
        for statement in self.statements:
            tokens, words = statement.tokens, statement.words
            verb = next((word for word in words if word in ("import", "cimport")), None)
            if not verb or words[0] not in ("from", verb):
                continue
            at = words.index(verb)
            package = "".join(words[1:at])
            prefix = package if not package or package.endswith(".") else f"{package}."
            listed = tokens[at + 1 :]
            for item in split(listed[0].inner if listed and listed[0].inner else listed, ","):
                path, *alias = ("".join(token.text for token in part) for part in split(item, "as") or [()])
                bound = alias[0] if alias else path.partition(".")[0]
                yield tokens[1] if package else item[0], verb, prefix + path, bound


def declarations(row: Row, are_parameters: bool = False) -> Iterator[tuple[str, str]]:
    """Each name that follows a type, with the last word of that type or of an array's element.

    A product reads like the declaration of a pointer, so ask only about words that are known to be types.
    """
    type_name = ""
    for part in split(row, ","):
        type_name = "" if are_parameters else type_name
        head = takewhile(lambda token: token.kind == "name" or token.text in (".", "[", *_QUALIFIERS), part)
        words = [token for token in head if token.text not in _QUALIFIERS]
        at = max((index for index, token in enumerate(words) if token.kind == "name"), default=None)
        if at is None or text_at(tuple(words), at - 1) == ".":
            continue
        for token in words[:at]:
            if token.kind == "name":
                type_name = token.text
            elif token.inner and type_name in ("ndarray", "vector"):
                type_name = split(token.inner, ",")[0][-1].text
        if type_name:
            yield words[at].text, type_name


def split(row: Sequence[Lexeme], separator: str) -> list[Row]:
    parts: list[list[Lexeme]] = [[]]
    for token in row:
        if token.text == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return [tuple(part) for part in parts if part]


def text_at(row: Row, index: int) -> str:
    return row[index].text if 0 <= index < len(row) else ""


@lru_cache(maxsize=16)
def read(text: str) -> Cython:
    statements: list[LogicalLine] = []
    header: list[Lexeme] = []
    openers: list[Lexeme] = []
    rows: list[list[Lexeme]] = [[]]
    indent = reached = 0
    try:
        for token, column in _tokens(text):
            row, reached = rows[-1], token.start
            is_first = not openers and not row
            indent = column if is_first else indent
            if token.kind == "comment":
                if is_first and not statements:
                    header.append(token)
            elif token.text in ("\n", ";"):
                if openers:
                    break
                if row:
                    statements.append(LogicalLine(tuple(row), indent))
                row.clear()
            elif openers and token.text == _CLOSERS[openers[-1].text]:
                inner = tuple(rows.pop())
                rows[-1].append(openers.pop()._replace(end=token.end, inner=inner))
            elif token.text in _CLOSERS and (token.text != "<" or not row or not row[-1].ends_value):
                if len(openers) == _MAX_NESTING:
                    break
                openers.append(token._replace(kind="cast" if token.text == "<" else "bracket"))
                rows.append([])
            else:
                row.append(token)
        else:
            return Cython(statements, header, None)
    except (tokenize.TokenError, SyntaxError):
        pass
    return Cython(statements, header, reached)


def _tokens(text: str) -> Iterator[tuple[Lexeme, int]]:
    """Each token with its column. The end of a statement is a line feed, and an f-string is one token."""
    plain = "\f\f\f" + text[len(BOM) :] if text.startswith(BOM) else text
    plain = re.sub(r"\r(?!\n)", "\n", plain).encode("latin-1").translate(AS_ASCII).decode()
    starts = [0, *accumulate(map(len, io.StringIO(plain, newline="\n"))), len(plain)]
    open_strings: list[int] = []
    for found in tokenize.generate_tokens(io.StringIO(plain, newline="\n").readline):
        start, end = (starts[row - 1] + column for row, column in (found.start, found.end))
        name, word = tokenize.tok_name[found.type], found.string
        if name.endswith("STRING_START"):
            open_strings.append(start)
        elif name.endswith("STRING_END"):
            start = open_strings.pop()
            if not open_strings:
                yield Lexeme("string", plain[start:end], start, end), found.start[1]
        elif found.type == tokenize.NEWLINE:
            yield Lexeme("operator", "\n", start, end), 0
        elif not open_strings and found.type not in _LAYOUT and word.strip():
            kind = "comment" if found.type == tokenize.COMMENT else _KINDS.get(found.type, "operator")
            is_keyword = keyword.iskeyword(word) and word not in ("None", "True", "False")
            yield Lexeme("keyword" if is_keyword else kind, word, start, end), found.start[1]
