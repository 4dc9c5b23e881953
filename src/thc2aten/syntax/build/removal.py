"""The text that goes with a removed word or statement, so that what is left reads as it did."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from thc2aten.core.model import Edit
from thc2aten.syntax import layout
from thc2aten.syntax.build.grammar import blank
from thc2aten.syntax.build.model import BuildFile, Statement

_QUOTES = ('"', "'")
_GAP = re.compile(r"(?:\s|;|\\\r?\n)*")
_BLANKS = re.compile(r"(?:[ \t]|\\\r?\n)*")
_IN_ONE_LIST = re.compile(rf"{_BLANKS.pattern}(?:&&(?:\s|\\\r?\n)*|;{_BLANKS.pattern})?")
_NEXT_IN_LINE = re.compile(rf"{_BLANKS.pattern}(?:&&(?:\s|\\\r?\n)*|;(?![;&]){_BLANKS.pattern})")
_ENDS_A_COMMAND = re.compile(rf"{_BLANKS.pattern}(?:&&|[;#)\r\n]|\Z)")
_CLOSES = re.compile(r"(?:\s|;(?!;)|\\\r?\n|#.*)*(?:(?:fi|done|else|elif|esac|then|do)(?![\w=.-])|[})]|;;)")
_OPENS = re.compile(r"(?:(?<![^\s;])(?:then|do|else|if|elif|while|until)|[{()])\Z")
_NO_CODE = re.compile(r"(?m)(?:^|[ \t])#.*|\\\r?$")
_CONTINUES_INTO_NOTHING = re.compile(r"[ \t]*\\\r?\n(?=[ \t]*\r?\n)")
_COMMENTS_ABOVE = re.compile(r"\n[ \t]*\r?\n((?:[ \t]*#(?! ?[#=-]{3}).*\n)+)\Z")  # but no banner
_COMMENTS_BELOW = re.compile(r"(?:[ \t]*#.*\n)*(?=[ \t]*\r?\n|\Z)")
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")
_SETS = re.compile(r"(?i)set\s*\(\s*\w+\s+")
_PAIRS = re.compile(r"(?i)set_\w+_properties\b")

Span = tuple[int, int]


def _runs(text: str, spans: Iterable[Span], gap: re.Pattern[str]) -> list[Span]:
    """The spans, joined where only a gap parts them."""
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and (start <= runs[-1][1] or gap.fullmatch(text, runs[-1][1], start)):
            start, before = runs.pop()
            end = max(end, before)
        runs.append((start, end))
    return runs


def _is_alone(text: str, start: int, end: int) -> bool:
    """Whether a span has its lines to itself, but for a comment, and no line is continued into them."""
    first = layout.line_start(text, start)
    if text[first:start].strip() or text.endswith(("\\\n", "\\\r\n"), 0, first):
        return False
    return text[end : layout.line_end(text, end).start].lstrip()[:1] in ("", "#")


def of_words(file: BuildFile, spans: Iterable[Span]) -> Iterator[Edit]:
    text = file.text
    whole = [_with_quotes(text, *run) for run in _runs(text, spans, _GAP)]
    for start, end in _runs(text, whole, _GAP):
        around = file.statements_at(start)
        yield _of_words(min(around, key=lambda statement: statement.end - statement.start), start, end)


def _with_quotes(text: str, start: int, end: int) -> Span:
    """An empty argument is not the same as none."""
    quote = text[start - 1 : start]
    if quote in _QUOTES and text.startswith(quote, end) and text[start - 2] != "=":
        return start - 1, end + 1
    return start, end


def _of_words(statement: Statement, start: int, end: int) -> Edit:
    text = statement.file.text
    if statement.file.language == "cmake" and _PAIRS.match(text, statement.start):
        is_in_quotes = text.count('"', statement.start, start) % 2
        if not is_in_quotes and text[start - 1].isspace() and text[end] != ";":
            return Edit(start, end, '""')  # a property has to keep a value
    if statement.file.language == "cmake" and _SETS.fullmatch(text, statement.start, start):
        if text[end : statement.end].strip() == ")":
            return Edit(start, end, '""')  # with no value it would be unset, and the cache's would show
    if _is_alone(text, start, end):
        return layout.remove_lines(text, start, end)
    words = [*statement.words, *statement.prerequisites] if statement.prerequisites else statement.words
    if earlier := bisect_right(words, start, key=lambda word: word.end):
        before = words[earlier - 1].end
        if before < start and text[before] in _QUOTES:
            before += 1
        if _GAP.fullmatch(text, before, start):
            return Edit(before, end, "")
    if (later := bisect_left(words, end, key=lambda word: word.start)) < len(words):
        after = words[later].start
        if after > end and text[after - 1] in _QUOTES:
            after -= 1
        if _GAP.fullmatch(text, end, after):
            return Edit(start, after, "")
    return Edit(_blanks_start(text, start), end, "")


def _blanks_start(text: str, position: int) -> int:
    """The start of the blanks and continuations that end at a position."""
    while True:
        if text.endswith((" ", "\t"), 0, position):
            position -= 1
        elif text.endswith(("\\\n", "\\\r\n"), 0, position):
            position = text.rindex("\\", 0, position)
        else:
            return position


def of_statements(file: BuildFile, spans: Iterable[Span]) -> Iterator[Edit]:
    """Each span is that of a statement or a block."""
    text, position = file.text, 0
    left = ""  # the last of the code that stays, up to `position`
    for start, end in _statement_runs(text, spans):
        first = _start_of_last_code(text, position, start)
        left = (left if first == position else "") + _NO_CODE.sub(blank, text[first:start])
        removal = _of_statement(file, start, end, left.rstrip())
        if not removal.text and (start, end) != (wide := _with_comments(text, start, end)):
            removal = layout.remove_lines(text, *wide)
        yield removal._replace(start=max(removal.start, position))
        left = left[: len(left) - max(start - max(removal.start, position), 0)] + removal.text
        position = removal.end


def _start_of_last_code(text: str, floor: int, end: int) -> int:
    """The start of the last two lines of code before `end`, which tell all that a removal has to know."""
    start, lines = end, 0
    while start > floor and lines < 2:
        line_end, start = start, max(text.rfind("\n", floor, start - 1) + 1, floor)
        if _NO_CODE.sub("", text[start:line_end]).strip():
            lines += 1
    return start


def _statement_runs(text: str, spans: Iterable[Span]) -> list[Span]:
    """Neighbours in one list are joined, and so are whole lines."""
    runs: list[Span] = []
    for start, end in _runs(text, spans, _IN_ONE_LIST):
        is_next_line = runs and not text[runs[-1][1] : start].strip()
        if is_next_line and _is_alone(text, *runs[-1]) and _is_alone(text, start, end):
            start, _ = runs.pop()
        runs.append((start, end))
    return runs


def _with_comments(text: str, start: int, end: int) -> Span:
    """A paragraph that loses all its code loses its comments. Above a `cd`, they head what follows too."""
    first, last = layout.line_start(text, start), layout.line_end(text, end)
    above = _COMMENTS_ABOVE.search(text, _start_of_last_code(text, 0, first), first)
    below = _COMMENTS_BELOW.match(text, last.end)
    is_alone = not text[first:start].strip() and not text[end : last.start].strip()
    if not above or not is_alone or text.startswith("cd ", start):
        return start, end
    if _BLANK_LINE.search(text, start, end):
        return above.start(1), end
    return (above.start(1), len(text[: below.end()].rstrip())) if below else (start, end)


def _of_statement(file: BuildFile, start: int, end: int, code_before: str) -> Edit:
    text = file.text
    inside = file.statements_within(start, end)
    if inside and all(statement.shares_its_command for statement in inside):
        following = _BLANKS.match(text, end)
        if following and not _ENDS_A_COMMAND.match(text, end):
            return Edit(start, following.end(), "")
        return Edit(_blanks_start(text, start), end, "")
    if dangling := _CONTINUES_INTO_NOTHING.match(text, end):
        end = dangling.end()
    if file.language == "cmake" or (file.language == "make" and not _is_in_a_recipe_line(inside, start, end)):
        return layout.remove_lines(text, start, end)
    return _of_shell_command(text, start, end, code_before, inside)


def _is_in_a_recipe_line(inside: list[Statement], start: int, end: int) -> bool:
    """Whether the span is a part of one, and not whole lines."""
    if not inside:
        return False
    for block in inside[0].blocks:
        if block.is_subshell:
            return block.start <= start and end <= block.end and (start, end) != (block.start, block.end)
    return False


def _of_shell_command(text: str, start: int, end: int, code_before: str, inside: list[Statement]) -> Edit:
    """`true` stands in wherever the shell needs a command, or looks at its status."""
    stand_in = Edit(start, end, "true")
    if not _ENDS_A_COMMAND.match(text, end) or code_before.endswith(("|", "!")):
        return stand_in
    if code_before.endswith("&&"):
        # Under `set -e`, a test that is left alone ends the script when it fails.
        follows_a_test = any(s.variable or any(b.tests and b.end == s.end for b in s.blocks) for s in inside)
        operator = text.rindex("&&", 0, start)
        if follows_a_test or not _IN_ONE_LIST.fullmatch(text, operator, start):
            return stand_in
        return Edit(_blanks_start(text, operator), end, "")
    if _OPENS.search(code_before[-10:]) and _CLOSES.match(text, end):
        return stand_in
    if following := _NEXT_IN_LINE.match(text, end):
        is_last_in_line = text[following.end() : following.end() + 1] in ("", "\r", "\n", "#")
        if is_last_in_line:
            return layout.remove_lines(text, start, following.end())
        return Edit(start, following.end(), "")
    return layout.remove_lines(text, start, end)
