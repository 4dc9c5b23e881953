"""The sizes of C++ past which time would grow with the square. A file that is past one is not parsed."""

import re

from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.cpp.preprocess import blank_comments_and_literals

MAX_NESTING = 200
MAX_ELSE_IFS = 2_000  # in one chain, each of which nests in the one before
MAX_ELIFS = 500  # of one `#if`, for each of which the file may be read again

_ONE_KIND = bytes.maketrans(b"[{}]", b"(())")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"([{}])"))
_CHAIN_PART = re.compile(r"(?P<open>\{)|(?P<close>\})|(?P<link>\belse\s+if\b)|\bif\b")
_CONDITIONAL_PART = re.compile(r"#[ \t]*(?:(?P<open>if)|(?P<close>endif)|(?P<link>elif))")


def check(text: str) -> None:
    if _nests_too_deeply(text):
        raise TooLarge(f"nests brackets deeper than the limit of {MAX_NESTING}", text)
    if text.count("else") > MAX_ELSE_IFS and _longest_chain(text, _CHAIN_PART) > MAX_ELSE_IFS:
        raise TooLarge(f"chains more than the limit of {MAX_ELSE_IFS:,} `else if`", text)
    if text.count("elif") > MAX_ELIFS and _longest_chain(text, _CONDITIONAL_PART) > MAX_ELIFS:
        raise TooLarge(f"has an `#if` with more than the limit of {MAX_ELIFS} `#elif`", text)


def _nests_too_deeply(text: str) -> bool:
    """Each round peels off the innermost pairs; the rounds count the depth."""
    brackets = text.encode("latin-1").translate(_ONE_KIND, _NOT_BRACKETS)
    for _ in range(MAX_NESTING + 1):
        if b"()" not in brackets:
            return brackets.count(b"(") > 10 * MAX_NESTING
        brackets = brackets.replace(b"()", b"")
    return True


def _longest_chain(text: str, parts: re.Pattern[str]) -> int:
    """The most links in a row on one level. A part with no name starts a new chain."""
    links, longest = [0], 0
    for part in parts.finditer(blank_comments_and_literals(text)):
        if part.lastgroup == "open":
            links.append(0)
        elif part.lastgroup == "close" and len(links) > 1:
            links.pop()
        elif part.lastgroup == "link":
            links[-1] += 1
            longest = max(longest, links[-1])
        else:
            links[-1] = 0
    return longest
