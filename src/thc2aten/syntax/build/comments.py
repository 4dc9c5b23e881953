"""The text of a build file without its comments, for the questions that are asked of whole files."""

import re

_KEPT = r"""\A#!.*|\\.|"(?:\\.|[^"\\\n])*"|'[^'\n]*'"""
_COMMENT = re.compile(rf"{_KEPT}|(?P<comment>(?<![^\s;@])#[^\r\n]*)")
_CMAKE_COMMENT = re.compile(
    r"""\\.|"(?:\\.|[^"\\\n])*"|(?P<comment>#\[(?P<level>=*)\[(?s:.*?)(?:\](?P=level)\]|\Z)|#[^\r\n]*)"""
)
_NO_LINE_END = re.compile(r"[^\r\n]")


def without_comments(text: str, is_cmake: bool = False) -> str:
    """At the same length. It needs no grammar, so it serves for a file that cannot be read too."""
    return (_CMAKE_COMMENT if is_cmake else _COMMENT).sub(_blanked, text)


def _blanked(found: re.Match[str]) -> str:
    if not found["comment"]:
        return found[0]
    return _NO_LINE_END.sub(" ", found[0]) if "\n" in found[0] else " " * len(found[0])
