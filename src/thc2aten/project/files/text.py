"""A file's content and what has been parsed of it, which outlasts changes to other files."""

import os
import re
from functools import cache
from pathlib import Path

from thc2aten.project.files.memory import ModuleSlot, Slot
from thc2aten.project.known import targets
from thc2aten.syntax.cpp import Code, words_of
from thc2aten.syntax.grammar import count_errors
from thc2aten.syntax.python.tree import Module

NATIVE_SUFFIXES = frozenset({".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp", ".hh", ".hxx", ".inl"})
TRANSLATION_UNITS = (".cu", ".cpp", ".cc", ".cxx", ".c")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_BUILD_NAMES = frozenset({*MAKEFILES, "CMakeLists.txt"})
SHELL_SUFFIXES = (".sh", ".bash")
_BUILD_SUFFIXES = frozenset({".mk", ".cmake", *SHELL_SUFFIXES})
_CYTHON_SUFFIXES = (".pyx", ".pxd", ".pxi")
_WORDS_PER_TREE = 8  # how much less memory the words of a file take than its tree


def module_name(path: Path) -> str:
    """The last part of the name by which a Python file is imported."""
    return path.parent.name if path.stem == "__init__" else path.stem


def language_of(name: Path | str) -> str | None:
    suffix = "." + str(name).rpartition(".")[2].lower()
    if suffix in _BUILD_SUFFIXES or os.path.basename(name) in _BUILD_NAMES:
        return "build"
    if suffix in _CYTHON_SUFFIXES:
        return "cython"
    return "c++" if suffix in NATIVE_SUFFIXES else "python" if suffix == ".py" else None


@cache
def _longest_word(part: str) -> str:
    return max(words_of(part), key=len, default="")


class Text:
    """`words` and the `may_` methods are the gates. They see comments too, so only their "no" is final."""

    def __init__(self, path: Path, text: str, language: str | None) -> None:
        self.path, self.text, self.language = path, text, language
        self._words: Slot[set[str]] = Slot(is_cheap=True)
        self._vocabulary = ""  # each word once, between spaces: far smaller than the set, and than the text
        self._code: Slot[Code] = Slot()
        self._module = ModuleSlot()

    def __reduce__(self) -> tuple[type["Text"], tuple[Path, str, str | None]]:
        """A tree cannot be sent to a worker."""
        return Text, (self.path, self.text, self.language)

    @property
    def words(self) -> set[str]:
        """Every word, comments included: enough to rule a file out without reading it as code."""
        if self._words.value is not None:
            return self._words.value
        return self._words.fill(self._read_words, len(self.text) // _WORDS_PER_TREE)

    def _read_words(self) -> set[str]:
        if self._vocabulary:
            return set(self._vocabulary.split())
        words = words_of(self.text)
        self._vocabulary = f" {' '.join(words)} "
        return words

    def may_name(self, word: str) -> bool:
        """Whether `words` holds the word. It is cheap for a file that nothing else will look at."""
        if self._words.value is not None:
            return word in self._words.value
        return word in (self._vocabulary or self.text) and word in self.words

    def may_contain(self, *parts: str) -> bool:
        for part in parts:
            if self._vocabulary and _longest_word(part) not in self._vocabulary:
                continue
            if part in self.text:
                return True
        return False

    def may_match(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self.text) is not None

    @property
    def code(self) -> Code:
        return self._code.value or self._code.fill(self._read_as_code, len(self.text))

    def _read_as_code(self) -> Code:
        return Code(self.text, targets.TOOLCHAINS, self.path.suffix in (".cu", ".cuh"))

    @property
    def module(self) -> Module:
        return self._module.value or self._module.fill(lambda: self._module.parse(self.text), len(self.text))

    def parses_worse_than(self, before: "Text") -> bool:
        if self.language == "build":
            from thc2aten.syntax.build.reading import reads_worse

            return reads_worse(self.path, before.text, self.text)
        if self.language == "python":
            return count_errors(self.module.root) > count_errors(before.module.root)
        return self.language == "c++" and self.code.parses_worse_than(before.code)
