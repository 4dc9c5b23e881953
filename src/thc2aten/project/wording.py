"""Whether a file of any language holds a text outside its comments. Each question has its gate."""

import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Span
from thc2aten.project.project import Project, Source
from thc2aten.syntax.cpp.preprocess import comments
from thc2aten.syntax.layout import line_start
from thc2aten.syntax.python.edits import literal_strings

_LIKE_CPP = (".hip", ".m", ".mm", ".i", ".metal", ".cl")
_LIKE_PYTHON = (".txt", ".toml", ".cfg", ".yml", ".yaml")


def scripts_with(project: Project, *parts: str) -> list[Source]:
    """The Python files whose code or strings hold one of the texts."""

    def find() -> list[Source]:
        return [script for part in parts for script in project.containing(part) if has_text(script, part)]

    return project.remember(("scripts with", parts), find)


def strings_in(script: Source) -> list[str]:
    """The texts of a Python file's plain strings, in order."""
    return [text for _, text in literal_strings(script.module, script.module.root)]


def in_other_languages(project: Project, endings: tuple[str, ...]) -> Iterator[Source]:
    """The Cython files and those with the endings: they may use a C++ name, and are not read as C++."""
    others = (Path(file) for file in project.finder.whole.others if file.endswith(endings))
    return project.sources([*others, *project.files("cython")])


def has_text(source: Source, part: str) -> bool:
    """Whether a file of any language holds the text outside its comments. Strings count."""
    return source.may_contain(part) and has_match(source, re.compile(re.escape(part)))


def has_word(source: Source, word: str) -> bool:
    """Whether a file of any language holds the word outside its comments. Strings count."""
    return source.may_name(word) and has_match(source, re.compile(rf"\b{word}\b", re.ASCII))


def has_match(source: Source, pattern: re.Pattern[str]) -> bool:
    """Whether a match starts outside the comments of a file in any language."""
    starts = [match.start() for match in pattern.finditer(source.text)]
    if not starts:
        return False
    spans = iter(_comments(source, starts))
    comment = next(spans, None)
    for start in starts:
        while comment and comment.end <= start:
            comment = next(spans, None)
        if not comment or start < comment.start:
            return True
    return False


def _comments(source: Source, near: list[int]) -> list[Span]:
    """In order, and at least the comments that hold one of the offsets."""
    text = source.text
    if source.language == "c++" or source.path.suffix in _LIKE_CPP:
        return [Span(*match.span()) for match in comments(text, Span(0, len(text)))]
    if source.language is None and source.path.suffix not in _LIKE_PYTHON:
        return []
    heads = [Span(line_start(text, offset), offset + 1) for offset in near]
    if source.language == "python" and any("#" in text[start:end] for start, end in heads):
        return [Span(*node.byte_range) for node in source.module.nodes("comment")]
    # Of Cython and of a build file, only whole lines are known to be comments.
    return [Span(start, end) for start, end in heads if re.match(r"\s*#(?!\s*include)", text[start:end])]
