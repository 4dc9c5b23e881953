"""Finds the sources that can share a precompiled torch header: those that begin with it anyway."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from thc2aten.verify.building.plans import BuildStep

# The heaviest first.
_WORTH_IT = ("torch/extension.h", "torch/torch.h", "torch/serialize/tensor.h", "ATen/ATen.h")
# Precompiling costs what it saves three sources.
_FEWEST_SOURCES = 4
_TRIVIA = r"\s+|//[^\n\\]*\n|/\*.*?\*/|\#\s*pragma\s+once\b"
_GUARD = r"\#\s*ifndef\s+(?P<guard>\w+_H\w*)\s+\#\s*define\s+(?P=guard)[ \t\r]*\n"
_OPENING = re.compile(rf"{_TRIVIA}|{_GUARD}|\#\s*include\s*(?P<include><[^>\n]+>|\"[^\"\n]+\")", re.DOTALL)
# These mean the same before and after torch's.
_NEUTRAL = re.compile(r"\w+|(ATen|c10|torch|pybind11)/.+|(std\w+|math|assert|string|float|cuda\w*|Python)\.h")
_OWN_LINE, _END = "own line", "end"


def shared_headers(
    commands: Mapping[BuildStep, list[str]], tree: Path
) -> dict[tuple[str, ...], list[BuildStep]]:
    """Host sources, grouped by a header followed by the command, less its files, that would compile it."""
    groups: dict[tuple[str, ...], list[BuildStep]] = {}
    for step, words in commands.items():
        if not step.source or step.source.suffix not in (".cpp", ".cc", ".cxx"):
            continue
        if any(word.startswith(("-include", "-imacros")) for word in words):
            continue
        folders = [step.folder / word[2:] for word in words if word.startswith("-I")]
        own_folders = [folder for folder in folders if folder.is_relative_to(tree)]
        leading = _leading_includes(step.source, own_folders)
        if header := next((header for header in _WORTH_IT if header in leading), None):
            groups.setdefault((header, *_without_files(words, step)), []).append(step)
    return {key: steps for key, steps in groups.items() if len(steps) >= _FEWEST_SOURCES}


def _leading_includes(source: Path, own_folders: Sequence[Path]) -> set[str]:
    """The library headers that are read before any line of the project's own."""
    found: set[str] = set()
    seen = {source.resolve()}
    open_files = [(source, _opening(source))]
    while open_files:
        path, includes = open_files[-1]
        include = next(includes, _END)
        if include == _OWN_LINE:
            break
        if include == _END:
            open_files.pop()
            continue
        name = include[1:-1]
        folders = [path.parent, *own_folders] if include.startswith('"') else own_folders
        own = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if not own and not _NEUTRAL.fullmatch(name):
            break
        if not own:
            found.add(name)
        elif own.resolve() not in seen:
            seen.add(own.resolve())
            open_files.append((own, _opening(own)))
    return found


def _opening(path: Path) -> Iterator[str]:
    """The includes that a file begins with, as written, and then _OWN_LINE if anything follows."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    position = 0
    while match := _OPENING.match(text, position):
        position = match.end()
        if match["include"]:
            yield match["include"]
    if position < len(text):
        yield _OWN_LINE


def _without_files(words: list[str], step: BuildStep) -> Iterator[str]:
    for before, word in zip(["", *words], words, strict=False):
        names_a_file = before in ("-o", "-MF") or (step.folder / word) == step.source
        # torch's headers do not use the extension's name, so extensions can share.
        if not (names_a_file or word in ("-o", "-MF", "-MMD", "-c") or "TORCH_EXTENSION_NAME=" in word):
            yield word
