"""The entries of a list of architectures in its three spellings, read from plain words and written again."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from thc2aten.fixers.build.flags import UNKNOWN
from thc2aten.project.known.toolkit import Toolkit

Spelling = Literal["nvcc", "torch", "cmake"]

MAY_BE_FOR_A_CUBIN = "the flag may serve a cubin too, which takes no PTX"

_CODE_OPTIONS = ("-code", "--gpu-code")
_ARCH_OPTIONS = ("-arch", "--gpu-architecture")
_OPTIONS = ("-gencode", "--gencode", "--generate-code", *_ARCH_OPTIONS, *_CODE_OPTIONS)
_RELOCATABLE = ("-dc", "--device-c", "-rdc", "-rdc=true", "--relocatable-device-code=true")
_NVCC_VALUE = re.compile(r"arch=.*|\W*(?:sm|compute|lto)_.*")
_NVCC_NUMBER = re.compile(r"(?:(?<=sm_)|(?<=compute_)|(?<=lto_))\d+(?![\d\0]|\.\d)")
_REPEATED_CODE = re.compile(r"\b((?:sm|compute)_\d+)(?:,\1\b)+")
# The same number or variable on both sides, so that it can be written a third time.
_ONE_GPU = re.compile(r"""(.*arch=compute_([^,]+),code=)(\[|\\?["']|)sm_\2(\]|\\?["']|)""")
_BARE_NUMBER = re.compile(r"\d\d?\.?\d[af]?")
_TORCH_ENTRY = re.compile(r"(\d+)\.(\d)([af]?)(\+PTX)?")
_CMAKE_ENTRY = re.compile(r"(\d+)([af]?)(-real|-virtual)?")
_TORCH_NAMES = {
    "Fermi": 21,
    "Kepler": 35,
    "Kepler+Tesla": 37,
    "Maxwell": 52,
    "Maxwell+Tegra": 53,
    "Pascal": 61,
    "Volta": 70,
    "Volta+Tegra": 72,
    "Turing": 75,
    "Ampere": 86,
    "Ada": 89,
    "Hopper": 90,
    "Blackwell": 120,
}


class Target(NamedTuple):
    spelling: Spelling
    numbers: tuple[int, ...] = ()  # none if only the build knows them
    has_ptx: bool = False
    is_specific: bool = False  # such as sm_90a, whose instructions no other target has
    is_cubin: bool = False  # of `nvcc -cubin`, which takes one real target and no PTX
    is_relocatable: bool = False  # of `nvcc -dc`
    is_device_link: bool = False  # of `nvcc -dlink`, whose objects must have been compiled for it

    def refused(self, cuda: Toolkit) -> list[int]:
        return [number for number in self.numbers if cuda.refuses(number)]


class Flag(NamedTuple):
    """A target among the words of a command."""

    target: Target
    position: int
    # The words that could go with it. None can if it shares its option, or is half of `-arch` and `-code`.
    own_words: tuple[int, ...] = ()


def nvcc_flags(words: Sequence[str]) -> Iterator[Flag]:
    """The targets of `-gencode`, `-arch` and `-code`."""
    names_its_code = any(word.partition("=")[0] in _CODE_OPTIONS for word in words)
    is_cubin = "-cubin" in words or "--cubin" in words
    is_relocatable = any(word in _RELOCATABLE for word in words)
    is_device_link = "-dlink" in words or "--device-link" in words
    pending = ""  # an option that is a word of its own; a script may give it one of several values
    for index, word in enumerate(words):
        if word in _OPTIONS:
            pending = word
            continue
        option, _, value = word.partition("=")
        first: int | None = index
        if option not in _OPTIONS:
            option, value = pending, word
            first = index - 1 if pending and words[index - 1] == pending else None
        if _NVCC_VALUE.fullmatch(value) and (option or value.startswith("arch=")):
            is_half = names_its_code and option in (*_ARCH_OPTIONS, *_CODE_OPTIONS)
            target = _nvcc_target(value, implies_ptx=option in _ARCH_OPTIONS and not is_half)
            target = target._replace(
                is_cubin=is_cubin, is_relocatable=is_relocatable, is_device_link=is_device_link
            )
            if is_half and option in _ARCH_OPTIONS:  # -code alone says what is kept
                target = target._replace(has_ptx=False)
            if first is None or is_half or (first > 0 and _hands_on(words[first - 1])):
                yield Flag(target, index)
            else:
                yield Flag(target, index, tuple(range(first, index + 1)))
            continue
        if first is not None and value.startswith((UNKNOWN, "native", "all")):  # clang's -arch names a CPU
            yield Flag(Target("nvcc"), index)
        pending = ""


def _hands_on(word: str) -> bool:
    """Whether it is an option such as `-Xptxas`, whose value is the next word."""
    return "=" not in word and (word.startswith("-X") or word.endswith("-options"))


def _nvcc_target(value: str, implies_ptx: bool) -> Target:
    numbers = tuple(map(int, _NVCC_NUMBER.findall(value)))
    code = value.rpartition("code=")[2]
    has_ptx = implies_ptx or "compute_" in code or "lto_" in code
    return Target("nvcc", numbers, has_ptx, is_specific=bool(re.search(r"_\d+[af]\b", value)))


def keeps_warps_in_step(written: str) -> bool:
    """Whether it is CUDA's way to turn off independent thread scheduling, which no live target can."""
    return bool(re.search(r"arch=compute_60,code=sm_[7-9]\d", written))


def chooses_gpus(word: str) -> bool:
    """Whether a word is meant to choose GPUs, for nvcc or for HIP."""
    return word in _OPTIONS or word.startswith("--offload-arch=") or any(nvcc_flags([word]))


def torch_target(word: str) -> Target:
    """An entry of TORCH_CUDA_ARCH_LIST, such as `6.1`, `8.6+PTX` or `Pascal`."""
    if entry := _TORCH_ENTRY.fullmatch(word):
        return Target("torch", (int(entry[1] + entry[2]),), bool(entry[4]), bool(entry[3]))
    if (name := word.removesuffix("+PTX")) in _TORCH_NAMES:  # only FindCUDA puts that after a name
        return Target("torch", (_TORCH_NAMES[name],), has_ptx="+" not in name)
    return Target("torch")


def find_cuda_target(word: str) -> Target:
    """FindCUDA takes torch's entries, but gives a name such as `Turing` no PTX."""
    return torch_target(word)._replace(has_ptx=word.endswith("+PTX"))


def cmake_target(word: str) -> Target:
    """An entry of CUDA_ARCHITECTURES, such as `61` or `86-real`."""
    if entry := _CMAKE_ENTRY.fullmatch(word):
        return Target("cmake", (int(entry[1]),), entry[3] != "-real", bool(entry[2]))
    return Target("cmake")


def is_bare(written: str) -> bool:
    """Whether it is a value such as `70`, `7.0` or `sm_70`, which goes into a flag."""
    return bool(_BARE_NUMBER.fullmatch(written.removeprefix("sm_").removeprefix("compute_")))


def is_value(written: str) -> bool:
    """Whether it is a bare value, or an entry of torch's or CMake's list."""
    return is_bare(written) or bool(torch_target(written).numbers or cmake_target(written).numbers)


def written_numbers(written: str) -> list[int]:
    """The architectures that a flag spells out, or the bare number that goes into one."""
    if _BARE_NUMBER.fullmatch(written):
        return [int(written.rstrip("af").replace(".", ""))]
    return [int(number) for number in _NVCC_NUMBER.findall(written)]


def raised(written: str, target: Target, cuda: Toolkit) -> str:
    """The text with the nearest live architecture in the place of each dead one that it spells out."""
    if target.spelling == "torch":
        own = torch_target(written)
        if not own.numbers:
            return written
        suffix = entry[3] if (entry := _TORCH_ENTRY.fullmatch(written)) else ""
        ptx = "+PTX" if own.has_ptx and target.has_ptx else ""
        return _dotted(cuda.nearest(own.numbers[0])) + suffix + ptx
    if _BARE_NUMBER.fullmatch(written):
        number = cuda.nearest(written_numbers(written)[0])
        return (_dotted(number) if "." in written else str(number)) + written.lstrip("0123456789.")
    if entry := _CMAKE_ENTRY.fullmatch(written):
        return f"{cuda.nearest(int(entry[1]))}{entry[2]}{entry[3] or ''}"
    text = _NVCC_NUMBER.sub(lambda found: str(cuda.nearest(int(found[0]))), written)
    return _REPEATED_CODE.sub(r"\1", text)


def _dotted(number: int) -> str:
    return f"{number // 10}.{number % 10}"


def with_ptx(written: str, target: Target, cuda: Toolkit) -> str | None:
    """The text that asks for PTX as well. None if there is no plain way to write it."""
    if target.spelling == "torch":
        return f"{written}+PTX" if _TORCH_ENTRY.fullmatch(written) or written.isalpha() else None
    if target.spelling == "cmake":
        return written.removesuffix("-real") if written.endswith("-real") else None
    if flag := _ONE_GPU.fullmatch(written):
        start, number, opening, closing = flag.groups()
        if "%" in number.replace("%(", "") or number == "{}":  # each of these takes an argument of its own
            return None
        # Brackets take the place of the value's own quotes, which a shell may strip before nvcc sees them.
        if opening and closing != opening.replace("[", "]"):
            return None
        return f"{start}[sm_{number},compute_{number}]{'' if opening else closing}"
    oldest = cuda.oldest_target
    if written.rpartition("=")[2] == f"sm_{oldest}" and "arch=" not in written:  # the value of -code
        return f"{written},compute_{oldest}"
    return None


def gains_ptx(old: str, new: str) -> bool:
    """Whether a flag, or an entry of CMake's list, is rewritten to ask for PTX."""
    return bool(new) and (
        new.count("compute_") > old.count("compute_") or new.count("-real") < old.count("-real")
    )


def gains_torchs_ptx(old: str, new: str) -> bool:
    return new.endswith("+PTX") and not old.endswith("+PTX")


def as_ptx_alone(template: str) -> str | None:
    """The PTX form of a template with no room for a third number, such as `arch=compute_%d,code=sm_%d`."""
    if template.endswith(("%d,code=sm_%d", "%s,code=sm_%s", "{},code=sm_{}")) or template == ",code=sm_":
        return template.replace("code=sm_", "code=compute_")
    return None
