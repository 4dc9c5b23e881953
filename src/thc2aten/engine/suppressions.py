"""`thc2aten: ignore[rule, ...]` comments."""

import re
from collections.abc import Iterator

from thc2aten.project import Source
from thc2aten.syntax.layout import first_line_start, line_end, line_start

_COMMENT = re.compile(r"(?://|/\*|#)[ \t]*thc2aten:[ \t]*ignore(-file)?(?![\w-])(?:[ \t]*\[([^]\r\n]*)\])?")
_ONLY_COMMENTS = {
    "c++": re.compile(r"(?:\s|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL),
    "python": re.compile(r"(?:\s|#[^\r\n]*)*"),
}


def is_suppressed(source: Source, rule: str, offset: int) -> bool:
    ranges = source.project.remember(("suppressions", source.text), lambda: list(_ranges(source)))
    return any(start <= offset <= end and (not rules or rule in rules) for start, end, rules in ranges)


def _ranges(source: Source) -> Iterator[tuple[int, int, set[str]]]:
    """A comment covers its own line; alone on a line, the next too; above all code, the file."""
    text = source.text
    if "thc2aten:" not in text:
        return
    comments = _ONLY_COMMENTS.get(source.language or "", _ONLY_COMMENTS["python"])
    head = comments.match(text, first_line_start(text))
    for match in _COMMENT.finditer(text):
        start, end = line_start(text, match.start()), line_end(text, match.end())
        if text.count('"', start, match.start()) % 2:
            continue
        if match[1] or (head and match.start() < head.end()):
            span = (0, len(text))
        elif text[start : match.start()].strip():
            span = (start, end.start)
        else:
            span = (start, line_end(text, end.end).start)
        yield *span, set(re.findall(r"[\w-]+", match[2] or ""))
