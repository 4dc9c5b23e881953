"""Which headers the names in a file call for."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from thc2aten.engine import Settings
from thc2aten.fixers.native import forwarders
from thc2aten.fixers.native.atomics.half_atomic_add import half_atomic_add
from thc2aten.project import Source
from thc2aten.project.guards import cpp as guards
from thc2aten.project.known import legacy
from thc2aten.project.native import mentions, reach
from thc2aten.syntax.cpp import Code
from thc2aten.syntax.cpp.words import Words, words_of

Uses = dict[str, list[int]]  # for each declaring header, where its names stand

# THC.h gave whole libraries, of which the table lists only the commonest names.
_FAMILIES = {
    "ATen/ATen.h": re.compile(
        r"at::(?!cuda|native|ceil_div|round_up|numeric_limits|acc_type)[a-z]\w+|AT_DISPATCH_"
    ),
    "ATen/cuda/CUDAContext.h": re.compile(r"at::cuda::(?:getNumGPUs|is_available|warp_size|\w+Handle)"),
    # It includes CUDAFunctions.h, and most such files have it already.
    "c10/cuda/CUDAStream.h": re.compile(r"(?:at|c10)::cuda::(?:current_device|set_device|device_count)"),
    "cuda_runtime_api.h": re.compile(r"cuda[A-Z]\w+\s*\(|\b(?:dim3|cudaSuccess|cudaError)\b"),
    "cublas_v2.h": re.compile(r"cublas[A-Z]\w+"),
    "cusparse.h": re.compile(r"cusparse[A-Z]\w+"),
}
_GONE_INTRINSICS = ("__shfl", "__shfl_up", "__shfl_down", "__shfl_xor", "__any", "__all", "__ballot")
# The standard library has these too. Where both namespaces are open, a new header would take the name over.
_ALSO_IN_STD = re.compile(
    r"numeric_limits|(?:make_)?(?:pair|tuple)|(?:stable_)?sort|(?:copy|count|remove|fill)(?:_if|_n)?|for_each"
    r"|(?:lower|upper)_bound|binary_search|\w+_element|plus|greater|equal_to|(?:transform_)?reduce|transform"
    r"|(?:in|ex)clusive_scan|unique(?:_copy)?"
)


def declared(source: Source, is_provided: Callable[[str], bool]) -> Uses:
    """The uses of the names in the table of headers."""
    code, needs = source.code, legacy.header_table().needs
    found: Uses = {}
    for word in sorted(needs.keys() & source.words):
        for qualifier, header in needs[word].items():
            if is_provided(header) or (
                header.startswith("thrust/") and not mentions.in_file(source, "thrust")
            ):
                continue
            offsets = [offset for offset in code.find(word) if _is_use(source, offset, qualifier, header)]
            if word == "CUDA_VERSION":
                offsets += _version_tests(source)
            if offsets:
                found.setdefault(header, []).extend(offsets)
    return found


def _version_tests(source: Source) -> list[int]:
    """The directives that count on CUDA_VERSION, which `#if` silently takes for 0 if it is undefined."""
    tests = [d for d in source.code.directives if "if" in d.keyword and "CUDA_VERSION" in d.argument]
    if source.sees_header(_is_thcs):
        return [test.start for test in tests]
    tests = [test for test in tests if test.keyword.endswith("if")]
    if not tests or not _fails_without_version(source):
        return []  # the branches that are compiled today must stay the same
    # A host file may be built with no CUDA, and a test that asks whether it is defined does without it.
    return [test.start for test in tests if source.code.is_cuda and "defined" not in test.argument]


def _fails_without_version(source: Source) -> bool:
    """Whether a branch for old toolkits holds what no longer builds."""
    code = Code(source.text)  # `source.code` leaves those branches out
    if any(map(code.mentions, _GONE_INTRINSICS)):
        return True
    suspects = [*code.find("atomicAdd"), *(each.start for each in code.directives if each.keyword == "error")]
    return any("CUDA_VERSION" in guards.tested_words(code, offset) for offset in suspects)


def _is_thcs(header: str) -> bool:
    return legacy.is_th_header(header) and "THC" in header


def _is_use(source: Source, offset: int, qualifier: str, header: str) -> bool:
    name = source.code.after(offset)
    is_function = header in ("assert.h", "math.h", "stdlib.h", "string.h") and name.text.islower()
    if is_function and source.code.after(name.end).text != "(":
        return False
    if (
        qualifier in ("at", "thrust")
        and _ALSO_IN_STD.fullmatch(name.text)
        and not source.code.qualifier(offset)
    ):
        if source.opens("std") or any(source.declarations(name.text)):
            return False
    return source.is_written_as(offset, qualifier)


def after_loss(source: Source, lost: frozenset[str], provided: frozenset[str]) -> Uses:
    """All that a file may have had through the legacy headers that it has `lost`."""
    sure = provided if "ATen/ATen.h" in provided else provided - {"ATen/core/Tensor.h"}
    uses = declared(source, sure.__contains__)
    for forwarder in lost & forwarders.TARGETS.keys():
        uses.pop(forwarders.TARGETS[forwarder], None)  # such a use makes the forwarder become its target
    for header, offset in _in_families(source, provided):
        uses.setdefault(header, []).append(offset)
    if "THCAtomics.cuh" in lost and "atomicAdd" in source.words:
        # These are the calls that their own rule was not allowed to rewrite.
        for site in half_atomic_add(source, Settings(frozenset())):
            uses.setdefault(forwarders.ATOMICS, []).append(site.offset)
    for header, offset in _in_left_files(source):
        uses.setdefault(header, []).append(offset)
    return uses


def _in_families(source: Source, provided: frozenset[str]) -> Iterator[tuple[str, int]]:
    code = source.code
    for header, family in _FAMILIES.items():
        if header in provided:
            continue
        for start in (match.start() for match in family.finditer(code.mask)):
            if not code.mask[start - 1].isalnum():
                if "::" in family.pattern or not source.defines(code.after(start).text):
                    yield header, start


def _in_left_files(source: Source) -> Iterator[tuple[str, int]]:
    """What headers that must not be edited need. They get it from their includer, as they did before."""
    project = source.project
    for include in source.code.includes:
        target = project.includes.resolve(source.path, include.header, include.quoted)
        if target and project.finder.reason_to_leave(target):
            given = reach.of_includes(source, [include])
            for left in project.sources([target, *project.includes.below(target)]):
                yield from ((header, include.start) for header in declared(left, given.may_give))


def of_wanted(source: Source, header: str) -> list[int]:
    """Where a header that a fix asked for is needed; if that is unknown, from the start."""
    code, offsets = source.code, []
    if header.startswith(legacy.HELPER_PREFIX):  # each helper is needed for its own names alone
        names = _names_in_helper(header)
        offsets = [at for at in code.find("thc2aten") if code.after(at + len("thc2aten::")).text in names]
    return offsets or [code.first_token.start or len(source.text)]


@cache
def _names_in_helper(header: str) -> frozenset[str]:
    return frozenset(words_of(Words(legacy.helper_text(header, "\n")).mask))
