"""What Make's grammar is shown of a Makefile, at the same length: it stumbles over nearly all else.

Names and values become letters, comments go, and a line that it need not read poses as an assignment.
"""

import re
from collections.abc import Iterator

from thc2aten.syntax.build.grammar import as_ascii, blank
from thc2aten.syntax.build.limits import MAX_NESTING, NotUnderstood, too_deep

_CONTINUATION = re.compile(r"(\\\\)|\\\r?\n|\r")
_REFERENCE = re.compile(r"\$\$(?:\w+|\{\w+\})?|\$[({]|\$\S")
_REFERENCE_OR_COMMENT = re.compile(rf"(?<!\\)#|{_REFERENCE.pattern}")
_BRACKET = re.compile(r"[(){},]")
_SHELLS_OPENING = re.compile(r"\$\$(\(\(?|\{)?")
_CONDITIONAL = re.compile(r"( *(?:else +)?)ifn?(?:eq|def)(?=[ (\"'])(?! *[+?!:]*=)")
_BRANCH_OR_END = re.compile(r" *(?:else|endif)(?= |$)(?! *[+?!:]*=)")
_DEFINE = re.compile(r" *(?:(?:export|override|private) +)*define +(?![+?!:]*=)\S")
_ENDEF = re.compile(r" *endef(?![^\s#])")
_ASSIGNMENT = re.compile(
    r"(?:(?P<targets>[^=;:]+)::?(?![:=]))? *(?:(?:export|override|private) +)*[^=;: ]+(?: +[+?!]?)?:*="
)
_INCLUDE = re.compile(r" *[-s]?include +")
_OTHER_DIRECTIVE = re.compile(r" *(?:(?:un)?export|(?:override +)?undefine|vpath|-?load|[-s]?include)(?: |$)")
_RULE = re.compile(r"(?P<targets>[^:;]*)(?P<colon>::?)(?:(?P<pattern>[^:;]*%[^:;]*):)?(?P<needs>[^;]*)")
_ONE_SHELL = re.compile(r"(?m)^\.ONESHELL *:")


def arguments(text: str, opening: int, end: int) -> list[int]:
    """Where each comma of a reference stands, and then its closing bracket."""
    pair, depth = "()" if text[opening] == "(" else "{}", 0
    ends: list[int] = []
    for bracket in _BRACKET.finditer(text, opening, end):
        if bracket[0] in pair:
            depth += 1 if bracket[0] == pair[0] else -1
        if depth > MAX_NESTING:
            raise too_deep(bracket.start())
        if not depth:
            return [*ends, bracket.start()]
        if depth == 1 and bracket[0] == ",":
            ends.append(bracket.start())
    raise NotUnderstood(opening, "this bracket is never closed")


def references(text: str, start: int, end: int, has_comments: bool = False) -> Iterator[tuple[int, int]]:
    """The spans of the outermost references, which Make too finds by counting brackets."""
    marks = _REFERENCE_OR_COMMENT if has_comments else _REFERENCE
    while (found := marks.search(text, start, end)) and found[0] != "#":
        start = arguments(text, found.end() - 1, end)[-1] + 1 if found[0] in ("$(", "${") else found.end()
        yield found.start(), start


class MakeOutline:
    def __init__(self, text: str) -> None:
        self.joined = _CONTINUATION.sub(lambda found: found[1] or blank(found), as_ascii(text).decode())
        # These three are by where a line's code starts.
        self.ends: dict[int, int] = {}
        self.recipes: dict[int, str] = {}  # as the shell's grammar is to see them
        self.opaque: set[int] = set()  # each `define`, call of a function and unknown directive
        self._is_one_shell = bool(_ONE_SHELL.search(self.joined))
        self._in_rule = False
        lines, start = [], 0
        while start < len(self.joined):
            line = self._line(start)
            lines.append(line + "\n")
            start += len(line) + 1
        self.text = "".join(lines)

    def _line_end(self, start: int) -> int:
        end = self.joined.find("\n", start)
        return end if end >= 0 else len(self.joined)

    def _line(self, start: int) -> str:
        """Blanks after the code become line breaks, since the grammar refuses them in a conditional."""
        end = self._line_end(start)
        if self._in_rule and self.joined.startswith("\t", start):
            return self._recipe(start, end)
        plain = self._without_references(start, end, has_comments=True).replace("\t", " ")
        whole = re.split(r"(?<!\\)#", plain)[0].rstrip()
        code = whole.lstrip()
        first = start + len(whole) - len(code)
        self.ends[first] = first + len(code)
        if _DEFINE.match(code):
            self.ends[first] = self._definition_end(first)
            end = self._line_end(self.ends[first])
            shown = self._as_opaque(first)
        else:
            shown = self._code(first, code, end)
        return ("\n" * (first - start) + shown).ljust(end - start, "\n")

    def _code(self, start: int, code: str, line_end: int) -> str:
        if not code:
            return ""
        if conditional := _CONDITIONAL.match(code):
            return f"{conditional[1]}ifdef ".ljust(len(code), "x")
        if keyword := _BRANCH_OR_END.match(code):
            return keyword[0]
        if assignment := _ASSIGNMENT.match(code):
            self._in_rule = False
            targets = f"{_as_names(assignment['targets'])}:" if assignment["targets"] else ""
            return (targets.ljust(assignment.end() - 1, "x") + "=").ljust(len(code), "x")
        if include := _INCLUDE.match(code):
            return "include".ljust(include.end()) + _as_names(code[include.end() :])
        if not _OTHER_DIRECTIVE.match(code) and (rule := _RULE.match(code)):
            self._in_rule = True
            pattern = f"{_as_names(rule['pattern'])}:" if rule["pattern"] else ""
            head = _as_names(rule["targets"]) + rule["colon"] + pattern + _as_names(rule["needs"])
            if rule.end() == len(code):
                return head
            return head + self._recipe(start + rule.end(), line_end, is_inline=True)
        is_indented = self.joined[start - 1 : start] == "\t"  # the recipe of a rule that a function gives
        if code.startswith("_") or is_indented or _OTHER_DIRECTIVE.match(code):
            return self._as_opaque(start)
        raise NotUnderstood(start, "this line is no rule, assignment or directive")

    def _as_opaque(self, start: int) -> str:
        self.opaque.add(start)
        return _posing(self.ends[start] - start)

    def _definition_end(self, start: int) -> int:
        depth, position = 0, start
        while position < len(self.joined):
            if _DEFINE.match(self.joined, position):
                depth += 1
            elif closing := _ENDEF.match(self.joined, position):
                depth -= 1
                if not depth:
                    return closing.end()
            position = self._line_end(position) + 1
        raise NotUnderstood(start, "this `define` is never closed")

    def _recipe(self, start: int, end: int, is_inline: bool = False) -> str:
        while self._is_one_shell and self.joined.startswith("\n\t", end):
            end = self._line_end(end + 1)
        if is_inline:  # its semicolon ends the rule's line
            return "\n" + self._recipe(start + 1, end)
        if self.joined[start:end].lstrip(" \t@+-")[:1] in ("", "#") and "\n" not in self.joined[start:end]:
            return "\n" * (end - start)
        script = _SHELLS_OPENING.sub(_as_the_shells, self._without_references(start, end))
        self.recipes[start] = re.sub(r"(?m)^[ \t@+-]+", blank, script)
        return _posing(end - start)

    def _without_references(self, start: int, end: int, has_comments: bool = False) -> str:
        """With a name in the place of each of Make's references, and of the shell's plain variables."""
        plain = list(self.joined[start:end])
        for first, last in references(self.joined, start, end, has_comments):
            if self.joined[first:last] != "$$":
                plain[first - start : last - start] = "_" * (last - first)
        return "".join(plain)


def _as_the_shells(opening: re.Match[str]) -> str:
    """Make hands on one dollar of two. The spare place goes inside the bracket, where it changes nothing."""
    if not opening[1]:
        return "__"
    return "${_" if opening[1] == "{" else f"${opening[1]} "


def _posing(length: int) -> str:
    return "x=".ljust(length, "x") if length > 1 else "\n" * length


def _as_names(text: str) -> str:
    return re.sub(r"[^ ]", "x", text)
