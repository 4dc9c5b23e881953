"""Cheaper compiler flags, and the signs that they may have changed a verdict."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from thc2aten.toolchain import build_log
from thc2aten.toolchain.advice import advise, missing_header
from thc2aten.toolchain.compilers import output_of
from thc2aten.verify.building.plans import BuildStep

_DEBUGGING = re.compile(r"-g(\d|gdb\d?)?|-lineinfo|--generate-line-info")
# Deprecations, the only warnings that are reported, need none of these.
_MORE_WARNINGS = ("-Wall", "-Wextra", "-Wsign-compare")
_OPTIMISING = re.compile(r"-O[\dsgz]?|-Ofast")
# The warnings that -Werror makes fatal differ with optimisation.
_FATAL_WARNINGS = re.compile(r"-Werror(?!=(format-security|implicit-function-declaration))")
_TAKES_A_FLAG = re.compile(r"-X\w+|--\w+-options")
# With its default heap, GCC spends a tenth of its time on collecting garbage.
_LARGER_HEAP = ["--param=ggc-min-heapsize=2000000", "--param=ggc-min-expand=30"]
_FROM_A_LIBRARY = re.compile(
    r"_Z(T[ISV]|GV)?Z?N?[KRO]*(S[tabsiod]|2at|3c10|5torch|8pybind11|9__gnu_cxx)|DW\.ref"
)


def cheaper_words(step: BuildStep, optimise: bool, is_gcc: bool) -> list[str] | None:
    """The command without debugging information and, unless it is to be run, without optimisation.

    nvcc's -O is for host code only, so kernels are compiled as they really are.
    """
    if re.search(r"[$`;&|<>]", step.command) or _FATAL_WARNINGS.search(step.command):
        return None
    try:
        words = shlex.split(step.command)
    except ValueError:
        return None
    kept = words[:1]
    for before, word in pairwise(words):
        needless = word in _MORE_WARNINGS or _DEBUGGING.fullmatch(word)
        costly = needless or (not optimise and _OPTIMISING.fullmatch(word))
        if not costly or _TAKES_A_FLAG.fullmatch(before):
            kept.append(word)
    if is_gcc:
        kept += [f"-Xcompiler={flag}" if step.is_cuda else flag for flag in _LARGER_HEAP]
    return kept


def is_optimised(step: BuildStep) -> bool:
    return bool(step.source) and any(map(_OPTIMISING.fullmatch, step.command.split()))


def fails_with_any_flags(output: str) -> bool:
    """Some code builds only when optimised: an intrinsic's operand, a call in a dead branch."""
    error = next(build_log.errors(output), None)
    return bool(error and (missing_header(error) or advise(error).rule))


def lend_inline_functions(objects: Sequence[Path]) -> set[Path]:
    """The objects whose inline function or template another one calls. Optimisation may remove it."""
    symbols = {path: _symbols(path) for path in objects} if len(objects) > 1 else {}
    needed = {name for table in symbols.values() for name, kind in table if kind == "U"}
    needed -= {name for table in symbols.values() for name, kind in table if kind in "TDBR"}
    needed = {name for name in needed if not _FROM_A_LIBRARY.match(name)}
    return {
        path for path, table in symbols.items() if any(kind == "W" and name in needed for name, kind in table)
    }


def _symbols(path: Path) -> list[tuple[str, str]]:
    return re.findall(r"^(\S+) (\w)\b", output_of("nm", "--portability", "--extern-only", path), re.MULTILINE)
