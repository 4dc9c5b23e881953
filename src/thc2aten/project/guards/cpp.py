"""Whether a compiler gets to a place in C++, going by the `#if` conditions around it.

What no new toolchain compiles is masked before any rule looks. These questions are about the rest.
"""

import re
from functools import cache

from thc2aten.project.known import targets
from thc2aten.syntax.cpp import Code, words_of
from thc2aten.syntax.cpp.conditions import Environment, evaluate

_NVCC: Environment = {"__NVCC__": 1, "__CUDACC__": 1}
_VERSION_WORD = re.compile(r"(?<![A-Za-z])(?:VERSION|VER|MAJOR|MINOR)(?![A-Za-z])|__has_include")
_AMD_SWITCH = re.compile(r"(?<![A-Z])HIP|ROCM|AMDGCN|AMDGPU|__HCC__|__gfx|__GFX")


def is_hidden_from(code: Code, offset: int, macros: Environment) -> bool:
    """Whether a compiler with these macros surely skips the place."""
    known = tuple(macros.items())
    return any(_is_false(condition, known) for condition in code.conditions_at(offset))


def is_hidden_from_nvcc(code: Code, offset: int) -> bool:
    return is_hidden_from(code, offset, _NVCC)


def is_hidden_from_newest_standard(code: Code, offset: int) -> bool:
    return is_hidden_from(code, offset, targets.NEWEST_STANDARD_MACROS)


def is_for_amd(code: Code, offset: int) -> bool:
    """Whether the place is compiled only for HIP or ROCm, whatever the project calls its switch."""
    return any(_needs_amd(condition, with_newest=False) for condition in code.conditions_at(offset))


def is_for_amd_or_old(code: Code, offset: int) -> bool:
    """Whether the place is in a branch that HIP shares with releases that are past."""
    return any(_needs_amd(condition, with_newest=True) for condition in code.conditions_at(offset))


def is_behind_unknown_version(code: Code, offset: int) -> bool:
    """Whether a condition around the place asks for a version, or for a header, that we do not know."""
    return any(map(_asks_for_unknown_version, code.conditions_at(offset)))


def tested_words(code: Code, offset: int) -> set[str]:
    """The words of the conditions around the place."""
    return {word for condition in code.conditions_at(offset) for word in words_of(condition)}


# One condition stands around many places, so each answer is kept.
@cache
def _is_false(condition: str, macros: tuple[tuple[str, int | None], ...]) -> bool:
    return evaluate(condition, [dict(macros)]) is False


@cache
def _needs_amd(condition: str, with_newest: bool) -> bool:
    switches = dict.fromkeys(filter(_AMD_SWITCH.search, words_of(condition)))
    macros = targets.NEWEST_MACROS | switches if with_newest else switches
    return bool(switches) and evaluate(condition, [macros]) is False


@cache
def _asks_for_unknown_version(condition: str) -> bool:
    return any(map(_VERSION_WORD.search, words_of(condition) - targets.NEWEST_MACROS.keys()))
