"""Patterns that look like code: `old($state, $size)`, `$object.old<$T>()`.

`$name` stands for one argument, or for the object in front of a member. `$$name` stands for the
remaining arguments. Spaces and comments between tokens do not matter.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from thc2aten.core.model import Edit, Span
from thc2aten.syntax.cpp import nodes, scopes
from thc2aten.syntax.cpp.tree import Code, Node

_TOKEN = re.compile(r"\${0,2}\w+|::|->|[=!]=|\S")
_HOLE = re.compile(r"(\$\$?\w+)")
_HEAD = re.compile(r"\s*(?:(\$\w+)\s*\.\s*)?((?:\w+\s*::\s*)*)([A-Za-z_]\w*)")


class Match(NamedTuple):
    span: Span
    name: int
    holes: dict[str, list[Node]]
    spans: dict[str, Span]  # of the holes, which may be empty


class Pattern:
    """Raises ValueError, with the cause, if the pattern or its replacement is malformed."""

    def __init__(self, source: str, replacement: str | None = None) -> None:
        head = _HEAD.match(source)
        if not head:
            raise ValueError(f"pattern {source!r} must start with a name or with `$object.name`")
        self.receiver: str | None = head[1]
        self.qualifier = "".join(head[2].split()).rstrip(":")
        self.name = head[3]
        self.replacement = replacement
        self._tokens = _TOKEN.findall(source, head.end())
        holes = _HOLE.findall(source)
        if len(holes) != len(set(holes)):
            raise ValueError(f"pattern {source!r} uses a placeholder twice")
        for token, following in zip(self._tokens, [*self._tokens[1:], ""], strict=False):
            if token[0] == "$" and following not in (",", ")", ">", "]", "}"):
                raise ValueError(f"in pattern {source!r}, a comma or a closing bracket must follow {token}")
        if unknown := set(_HOLE.findall(replacement or "")) - set(holes):
            raise ValueError(f"replacement {replacement!r} uses {min(unknown)}, which its pattern lacks")

    @property
    def needs_tree(self) -> bool:
        return bool(self.receiver) or any(token[0] == "$" for token in self._tokens)

    def may_match(self, code: Code, offset: int) -> bool:
        """Judges a mention of `self.name` by the words ahead of the first placeholder."""
        head = list(takewhile(lambda token: token[0] != "$", self._tokens))
        end = code.end_of(head, offset + len(self.name))
        return end is not None and code.is_member(offset) == bool(self.receiver)

    def match(self, code: Code, offset: int) -> Match | None:
        """The match at a mention that `may_match`. The caller judges the qualifier and the receiver."""
        holes: dict[str, list[Node]] = {}
        spans: dict[str, Span] = {}
        start, position = code.qualified_start(offset), offset + len(self.name)
        if self.receiver:
            if not (receiver := nodes.receiver_of(code.at(offset))):
                return None
            holes[self.receiver], spans[self.receiver], start = [receiver], receiver.span, receiver.start
        for index, expected in enumerate(self._tokens):
            if expected[0] != "$":
                if not (position := code.end_of([expected], position) or 0):
                    return None
                continue
            items = _items_from(code, position)
            if not expected.startswith("$$") and not items:
                return None
            takes_all = expected.startswith("$$") and self._tokens[index + 1] != ","
            holes[expected] = items = items if takes_all else items[:1]
            spans[expected] = Span(items[0].start, items[-1].end) if items else Span(position, position)
            position = spans[expected].end
        return Match(Span(start, position), offset, holes, spans)

    def edits(self, code: Code, match: Match) -> list[Edit]:
        """The smallest edits that turn the match into the replacement."""
        if self.replacement is None:
            return []
        parts = _HOLE.split(self.replacement)
        holes = [match.spans[name] for name in parts[1::2]]
        wrapped = [_needs_parentheses(parts, index, match) for index in range(1, len(parts), 2)]
        if self.receiver:
            access = code.spelling(match.spans[self.receiver].end, match.name)
            if "<" not in self._tokens and _may_be_dependent(match.holes[self.receiver][0]):
                access += "template"
            _keep_access(parts, self.receiver, access)
        if any(wrapped) or holes != sorted(set(holes)):
            for index, (start, end) in enumerate(holes):
                parts[2 * index + 1] = ("({})" if wrapped[index] else "{}").format(code.text[start:end])
            return [Edit(*match.span, "".join(parts))]
        edges = [match.span.start, *(edge for hole in holes for edge in hole), match.span.end]
        gaps = [Span(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]
        return [
            _smallest(code, gap, text)
            for gap, text in zip(gaps, parts[::2], strict=True)
            if "".join(code.mask[gap.start : gap.end].split()) != "".join(text.split())
        ]


def _items_from(code: Code, position: int) -> list[Node]:
    """The item of a list that starts after a position, and those that follow it."""
    start = code.after(position).start
    node = code.at(start)
    if node.start != start:
        return []
    while node.parent and node.parent.start == start and not node.inside("comma_expression"):
        node = node.parent
    return node.parent.children[node.index :] if node.parent else []


def _needs_parentheses(parts: list[str], index: int, match: Match) -> bool:
    ahead, behind = parts[index - 1].rstrip()[-1:], parts[index + 1].lstrip()[:1]
    delimited = ahead in tuple("(,<[{") and behind in tuple(",)>]}")
    return not (delimited or parts[index].startswith("$$") or nodes.is_operand(match.holes[parts[index]][0]))


def _may_be_dependent(receiver: Node) -> bool:
    """Whether its type may wait for a template's arguments, so that a member template needs the keyword."""
    variable = scopes.variable(receiver)
    if variable and not variable.type_name.startswith(("auto", "decltype")):
        return False
    for outer in receiver.enclosing():
        head = outer.child("declarator") if outer.kind == "lambda_expression" else None
        if outer.kind == "template_declaration" or (head and any(head.walk("placeholder_type_specifier"))):
            return True
    return receiver.code.macro_at(receiver.start) is not None


def _keep_access(parts: list[str], receiver: str, access: str) -> None:
    """The pattern says `.` where the code may say `->`, or `.template`."""
    for index in (index for index, part in enumerate(parts) if part == receiver):
        if access.endswith("template"):
            parts[index + 1] = re.sub(r"^\.(?=\w+<)", ".template ", parts[index + 1])
        if access.startswith("->") and parts[index + 1].startswith("."):
            parts[index + 1] = "->" + parts[index + 1][1:]
        elif access.startswith("->"):
            parts[index - 1] += "*"


def _smallest(code: Code, gap: Span, text: str) -> Edit:
    """Keep the line break after an opening bracket or before a closing one."""
    old = code.mask[gap.start : gap.end]
    if text.endswith("(") and old.rstrip().endswith("("):
        return Edit(gap.start, gap.start + len(old.rstrip()), text)
    return Edit(*gap, text)
