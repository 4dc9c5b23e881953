"""Turns a printf format and its values into a list of things to concatenate."""

import re
from collections.abc import Callable, Sequence

from thc2aten.syntax.cpp.tree import Node

_LITERAL = re.compile(r'" *"')
_SPECIFIER = re.compile(
    r"%(?:%|[-+#0]*(\*|\d*)(?:\.(\*|\d*))?(?:hh|ll|[hlLzjt]|I64)?"
    r'(?:([diuoxXfFeEgGcsp])|"\s*(?:PRI(\w)\w+)(?:\s*")?))'
)
_BASES = {"x": "std::hex", "X": "std::hex", "o": "std::oct"}


def is_meant_as_format(text: Node, values: Sequence[Node]) -> bool:
    """Whether a message is a format. A `%` may be prose: `"size%groups must be 0, got ", n`."""
    leads_to_value = text.text.rstrip('"').endswith((" ", ":", "=", "("))
    ends = (match.end() for match in _SPECIFIER.finditer(text.text))
    is_in_a_word = any(re.match(r"(?!x%)[A-Za-z_]", text.text[end:]) for end in ends)
    has_more_text = sum(value.kind == "string_literal" for value in values) > text.text.count("%s")
    return bool(values) and not (leads_to_value or is_in_a_word or has_more_text)


def _as_written(value: Node, conversion: str) -> str:
    return value.text


def concatenation(
    format_: Node, values: Sequence[Node], write: Callable[[Node, str], str] = _as_written
) -> str | None:
    """`"n=%d!", n` as `"n=", n, "!"`; None if the format is no literal or does not fit the values.

    `write` is given each value with the letter of its conversion.
    """
    code = format_.code
    literals = [match.span() for match in _LITERAL.finditer(code.mask, *format_.span)]
    if not literals or 'R"' in code.mask[format_.start : format_.end]:
        return None
    pending = list(values)
    parts: list[str] = []
    text, position = "", format_.start
    for match in _SPECIFIER.finditer(code.text, *format_.span):
        if not any(start < match.start() < end for start, end in literals):
            continue
        text, position = text + code.text[position : match.start()], match.end()
        if match[0] == "%%":
            text += "%"
            continue
        # A width passed as a value only pads; a precision may cut a string short.
        if match[1] == "*" and pending:
            pending.pop(0)
        if match[2] == "*" or not pending:
            return None
        conversion = match[3] or match[4]
        base, value = _BASES.get(conversion), write(pending.pop(0), conversion)
        parts += [text + '"', f"{base}, {value}, std::dec" if base else value]
        text = '"' if match[3] or match[0].endswith('"') else ""
    if pending:
        return None
    parts.append(text + code.text[position : format_.end])
    joined = ""
    for part in parts:
        if broken := re.match(r'""(\s*\\?\s*)(?=\S)', part):
            joined += ("," + (broken[1] or " ") if joined else "") + part[broken.end() :]
        elif part.strip() not in ("", '""'):
            joined += (", " if joined else "") + part
    return joined or '""'
