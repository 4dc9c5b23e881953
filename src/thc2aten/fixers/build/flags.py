"""Judges and mends the flags for the C++ standard and ABI as plain words, in any kind of build file.

A word has no quotes around it, and holds UNKNOWN wherever only running the build would tell its text.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from thc2aten.project.known import legacy, targets

UNKNOWN = "\0"
WRONG_ABI = "the C++ ABI must be the one that torch was built with"
# Of CUDA and of torch, with what takes their place.
DROPPED_LIBRARIES = {
    "nvToolsExt": "",
    "cublas_device": "",
    "caffe2": "torch_cpu",
    "caffe2_gpu": "torch_cuda",
    "ATen": "torch_cpu",
}

PASS_ON = ("-Xcompiler", "--compiler-options", "-Xclang", "-Xpreprocessor")
PASS_TO_LINKER = ("-Xlinker", "--linker-options")
_NAMES_HOST = ("-ccbin", "--compiler-bindir")
_OLD_COMPILER = r"(?:.*/)?(?:gcc|g\+\+|clang|clang\+\+)-[3-8](?:\.\d+)*"
_OLD_STANDARD = r"(?:c|gnu)\+\+(?:98|03|0x|1[147yz])"


class Mend(NamedTuple):
    fault: str
    changes: Mapping[int, str]  # by a word's index, its new text; "" removes it. Empty if there is no fix
    stops_the_build: bool = True


def is_relative(word: str, option: str) -> bool:
    """Whether a word is the option, such as `-I`, joined to a relative path."""
    return bool(re.match(rf"{option}(?![A-Za-z]:)[\w.]", word))


def needs_new_standard(header: str) -> bool:
    """Whether it is torch's, or of the toolkit's C++ library, which refuses an old standard too."""
    if header.startswith(("torch/csrc/stable/", "torch/headeronly/")):  # the stable ABI still takes C++17
        return False
    is_toolkits = legacy.is_thrust_header(header) or header.startswith(("cuda/", "cooperative_groups"))
    return is_toolkits or legacy.is_torch_header(header)


def mend_standards(words: Sequence[str]) -> Mend | None:
    fault = f"today's torch refuses a standard below C++{targets.NEWEST_STANDARD}"
    return _remove(words, r"--?std=|[/-]std:", ("-std", "--std"), _OLD_STANDARD, fault)


def mend_host_compiler(words: Sequence[str]) -> Mend | None:
    """nvcc takes the default compiler in the place of one that has no C++20, and is in no recent system."""
    fault = "nvcc is told to use a host compiler that is too old for today's torch"
    return _remove(words, "|".join(f"{each}=" for each in _NAMES_HOST), _NAMES_HOST, _OLD_COMPILER, fault)


def mend_abi(words: Sequence[str]) -> Mend | None:
    mend = _remove(words, "-D", ("-D",), "_GLIBCXX_USE_CXX11_ABI=[01]", WRONG_ABI)
    return mend and mend._replace(stops_the_build=any(words[index].endswith("=0") for index in mend.changes))


def _remove(words: Sequence[str], joined: str, apart: Sequence[str], value: str, fault: str) -> Mend | None:
    """Removes an option, whose value is `joined` to it or stands `apart` in the next word."""
    whole = re.compile(rf"(?:(?:{'|'.join(PASS_ON)})=)?(?:{joined}){value}")
    doomed: list[int] = []
    for index, word in enumerate(words):
        if whole.fullmatch(word):
            doomed += [index - 1, index] if _before(words, index) in PASS_ON else [index]
        elif _before(words, index) in apart and re.fullmatch(value, word):
            doomed += [index - 1, index]
    return Mend(fault, dict.fromkeys(doomed, "")) if doomed else None


def _before(words: Sequence[str], index: int) -> str:
    return words[index - 1] if index else ""
