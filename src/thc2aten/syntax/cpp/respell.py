"""Respells, at the same length, what a grammar cannot read: attributes, and code that needs its macros."""

import re
import string
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from thc2aten.syntax.cpp.words import Token

_ATTRIBUTE = re.compile(
    r"__(?:(?:host|device|global|shared|constant|managed|forceinline|noinline|inline|restrict|grid_constant)__\b"
    r"|(?:launch_bounds__|align__|declspec)\s*\((?:[^()]|\([^()]*\))*\))"
)
_LAUNCH = re.compile(r"(<<\s*<)([^;]*?)(>\s*>\s*>)(?=\s*\()")
_NO_BRACES = str.maketrans("{}", "()")
_RAW_STRING = re.compile(r'R"(?<![^\W8uUL]R")')
_PASTE = re.compile(r"(,?)(?<!\s)\s*##\s*|#\s*\w+")

_BUILT_IN = r"(?:void|bool|char|short|int|long|float|double|signed|unsigned|size_t|u?int\d+_t)\b"
_CAPITALS = r"[A-Z_](?<![\w.:].)[A-Z\d_]+\b"
_NO_QUALIFIER = r"(?!(?:const|volatile|final|override)\b)"
_DECLARATION = (
    rf"~|operator\b|(?:const\s+)?{_NO_QUALIFIER}\w[\w:]*(?:<[^;{{}}()]*>[\w:]*)?[\s*&]+\w"
    rf"|\w+\s*\([^;{{}}]*\)\s*:\s*\w+[({{]"
)
_END_OF_TYPE = rf"(?:{_BUILT_IN}|class|struct|[A-Z]\w*[a-z]\w*|\*)"
_WORD_CHARACTERS = string.ascii_letters + string.digits + "_"
_REACH = 200  # how far back a neighbour is looked for
# What may stand before a word in capitals, and what after it, for it to be blanked.
_HIDDEN = (
    (r".*", rf"\s+(?:{_DECLARATION})"),  # API void f()
    (_END_OF_TYPE, rf"\s+{_NO_QUALIFIER}[A-Za-z_]"),  # float* RESTRICT p
    (r"[;{}]?", r"\s*(?:template\b|namespace\b|$)"),  # BEGIN_NAMESPACE
    (r"if|while", r"\s*\("),  # if IN_BOUNDS(i)
)
_NO_EXPRESSION = rf"(?:const\s|{_BUILT_IN})[\w\s:<>*&]*|[\w\s:<>]+[*&]|[-+*/%<>=!&|^]+"


class _Parentheses(NamedTuple):
    edges: list[int]  # the offsets of the two, with those of their own commas between them
    has_statements: bool


def for_grammar(code: str) -> str:
    """Changes no meaning that a fixer could ask the tree about."""
    code = _RAW_STRING.sub('" ', _ATTRIBUTE.sub(lambda match: " " * len(match[0]), code))
    return _LAUNCH.sub(
        lambda m: "<<<".ljust(len(m[1])) + m[2].translate(_NO_BRACES) + ">>>".ljust(len(m[3])), code
    )


def without_operators(body: str) -> str:
    """In a macro's body, `a ## b` reads as one name and `#a` as a string."""

    def respelled(match: re.Match[str]) -> str:
        if "##" not in match[0]:
            return '"'.ljust(len(match[0]) - 1) + '"'
        return match[1].ljust(len(match[0]), " " if match[1] else "_")

    return _PASTE.sub(respelled, body)


def repaired(code: str) -> str:
    """For code that did not parse. Takes a word in capitals for a macro where nothing else could stand."""
    for before, after in _HIDDEN:
        code = re.sub(f"{_CAPITALS}(?={after})", partial(_blank_after, before), code)
    code = re.sub(r"operator\s*\(\s+\)", lambda match: "operator()".ljust(len(match[0])), code)
    code = re.sub(r"(~\w+)\s*<[^;(){}]*>", lambda match: match[1].ljust(len(match[0])), code)  # ~Grid<T>()
    code = re.sub(r"""(" *"\s*)\w(\w*)\w(?=\s*[",)])""", r'\1"\2"', code)  # "%" PRId64
    result = bytearray(code, "latin-1")
    classes = set(re.findall(r"(?:class|struct)\s+(\w+)", code))
    for found in _parenthesized(code):
        start, _, word = _token_before(code, found.edges[0])
        if len(word) > 1 and word.isupper() and word not in classes:
            repairs = _macro_repairs(code, found, start, _token_before(code, start).text)
        else:
            repairs = _other_repairs(code, found.edges, is_group=word == "return" or not word.isidentifier())
        for position, text in repairs:
            result[position : position + len(text)] = text.encode()
    return result.decode("latin-1")


def _blank_after(allowed: str, match: re.Match[str]) -> str:
    previous = _token_before(match.string, match.start())
    if previous.text == "const" and _token_before(match.string, previous.start).text == "*":
        previous = _token_before(match.string, previous.start)
    return " " * len(match[0]) if re.fullmatch(allowed, previous.text) else match[0]


def _token_before(code: str, position: int) -> Token:
    ahead = code[max(0, position - _REACH) : position]
    end = position - len(ahead) + len(ahead := ahead.rstrip())
    text = ahead[len(ahead.rstrip(_WORD_CHARACTERS)) :] or ahead[-1:]
    return Token(end - len(text), end, text)


def _parenthesized(code: str) -> Iterator[_Parentheses]:
    stack: list[list[int]] = []
    with_statements = set()
    for match in re.finditer(r"[][(){},;]", code):
        symbol = match[0]
        if symbol in "([{":
            stack.append([match.start()])
        elif stack and symbol == ";":
            with_statements.add(stack[-1][0])
        elif stack and symbol == ",":
            stack[-1].append(match.start())
        elif stack and code[(edges := stack.pop())[0]] + symbol == "()":
            yield _Parentheses([*edges, match.start()], edges[0] in with_statements)
            if stack and edges[0] in with_statements:
                with_statements.add(stack[-1][0])


def _other_repairs(code: str, edges: list[int], is_group: bool) -> Iterator[tuple[int, str]]:
    """Two gaps of the grammars: `(a = b, c)`, and `f(T a = {})`."""
    equals = is_group and len(edges) > 2 and re.match(r"\([\w\s*&().]+?=(?!=)", code[edges[0] : edges[1]])
    if equals:
        yield edges[0] + equals.end() - 1, ","
    for start, end in pairwise(edges):
        if code[end - 1] == "}" and (default := re.search(r"=\s*(\{[^{}]*\})$", code[start:end])):
            yield start + default.start(1), "0".ljust(len(default[1]))


def _macro_repairs(code: str, found: _Parentheses, start: int, previous: str) -> Iterator[tuple[int, str]]:
    """A macro that heads statements is spelled as a loop; the tree puts the call back."""
    edges, closer = found.edges, found.edges[-1]
    items = [(left, code[left + 1 : right]) for left, right in pairwise(edges)]
    loop = ("while" if edges[0] - start >= len("while") else "if").ljust(edges[0] - start)
    following = re.compile(r"\s*(.?)").match(code, closer + 1)
    symbol = following[1] if following else ""
    if found.has_statements:
        index = [";" in item or item.count("<") > item.count(">") for _, item in items].index(True)
        comma, first = items[index]
        items = items[:index]
        if items and first[0].isspace():
            end = "} " if code.startswith(";", closer + 1) else "}"
            yield from ((start, loop), (comma, "){"), (closer, end))
    elif previous in (">", "void", "static", "inline", "struct", "class") and symbol.isidentifier():
        yield start, " " * (closer + 1 - start)  # LAUNCH_BOUNDS(256)
        return
    elif previous in ("", ";", "{", "}", ")", "else") and symbol == "{":
        if previous in (")", "else") or not all(item.strip().isidentifier() for _, item in items):
            yield start, loop
    elif previous in ("", ";", "{", "}", ")", "else") and (symbol in "}" or symbol.isidentifier()):
        if code[closer + 1 : closer + 2].isspace():
            yield closer + 1, ";"
    for left, item in items:
        if re.fullmatch(_NO_EXPRESSION, item.strip()):
            yield left + 1 + len(item) - len(item.lstrip()), "_" * len(item.strip())
