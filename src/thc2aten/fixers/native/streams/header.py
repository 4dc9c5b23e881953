"""Whether a file can ask torch for its stream in every build, and the `#include` lines that it needs."""

import re
from collections.abc import Iterator, Sequence

from thc2aten.core.model import Edit
from thc2aten.fixers.native.include_layout import Addition, place
from thc2aten.project import Source, wording
from thc2aten.project.builds import builders, compiled, inventory
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.native import reach
from thc2aten.syntax.cpp import scopes

STREAM, POLICY = "c10/cuda/CUDAStream.h", "thrust/execution_policy.h"
_TOP = -1  # an offset ahead of every directive
_ANY_OF_TORCH = "c10/util/Exception.h"
_FLAGS = (
    *("per-thread", "CUDA_API_PER_THREAD_DEFAULT_STREAM"),  # stream 0 is then not torch's default stream
    *("TORCH_STABLE_ONLY", "TORCH_TARGET_VERSION"),  # the header refuses these
    "THRUST_DEVICE_SYSTEM",
)
# The header uses such names, so a macro that has one would break it.
_RIVAL_NAME = re.compile(r"\w\w?|[a-z0-9_]+|[A-Z][a-z]+|CPU|CUDA|HIP|OPENCL|OPENGL|DEFAULT|FULL|MASK|THRESH")
_RIVAL_FLAG = re.compile(rf"""["' ]-D ?(?:{_RIVAL_NAME.pattern})\b""")
# What the header declares, or its standard headers do, that a kernel file might choose for its own.
_GLOBAL_NAMES = frozenset({"at", "c10", "caffe2", "torch", "half", "half2", "nv_bfloat16"})
_STD_NAMES = frozenset(
    """accumulate align any apply array atomic begin byte clamp complex copy count data dec deque distance
    empty end equal exchange fill find fixed format forward function gcd generate get greater hash hex
    identity ignore iota lcm left lerp less list lower_bound map max merge midpoint min minus move multiplies
    mutex negate next norm optional pair partition plus prev queue rank ratio reduce ref reverse right rotate
    sample search set shuffle size sort span stack string swap thread transform tuple unique upper_bound
    variant vector
    """.split()  # noqa: SIM905
)


def includes(source: Source, header: str, uses: Sequence[int]) -> list[Edit]:
    if all(_is_given(source, header, use) for use in uses):
        return []
    is_first = source.path.suffix == ".cu" and any(_rival_macros(source, uses))
    return list(place(source, [Addition(header, [_TOP] if is_first else list(uses))], []))


def obstacles(source: Source) -> Iterator[str]:
    name = source.path.name
    if source.is_c or reach.c_includer(source):
        yield f"{name} is read as C"
    elif includer := reach.nesting_includer(source):
        yield f"{includer.path.name} includes {name} inside braces, where no header can go"
    for script in dict.fromkeys(each.declarer for each in compiled.extensions_of(source)):
        for flag in _FLAGS:
            if wording.has_text(script, flag) or source.code.writes(flag):
                yield f"{name} is compiled with {flag}"


def doubts(source: Source, uses: Sequence[int]) -> Iterator[str]:
    """What the header may break."""
    name, code = source.path.name, source.code
    if all(_is_given(source, STREAM, use) for use in uses):
        return
    units = [each for each in source.with_includers() if each.path.suffix in TRANSLATION_UNITS]
    for unit in units:
        yield from _of_unit(unit)
    if source.path.suffix != ".cu" or len(units) > 1:
        for macro in _rival_macros(source, uses):
            yield f"the macro {macro} may break <{STREAM}> in {name}"
    is_optional = any(code.macro_at(use) or (code.is_cuda and code.conditions_at(use)) for use in uses)
    given = reach.of_source(source)
    if is_optional and not given.lost and "cuda_runtime_api.h" not in given.surely:
        for unit in (each for each in units if each.path.suffix != ".cu"):
            yield f"{unit.path.name} may be compiled without CUDA, and would get <{STREAM}>"


def _is_given(source: Source, header: str, use: int) -> bool:
    if header == POLICY:  # what one of thrust's headers brings of another shrinks from release to release
        return any(each.header == header and not each.conditions for each in source.code.includes)
    offset = len(source.text) if source.code.macro_at(use) else use
    given = reach.ahead_of(source, offset, source.code.conditions_at(use))
    return header in given.surely


def _of_unit(unit: Source) -> Iterator[str]:
    name, extensions, given = unit.path.name, compiled.extensions_of(unit), reach.of_source(unit)
    if not all(map(_links_cuda, extensions)):
        yield f"{name} is not built as a CUDAExtension, so c10_cuda may not be linked"
    if given.lost or _ANY_OF_TORCH in given.surely:
        return
    if not extensions and not unit.project.includes.includers(unit.path):
        yield f"{name} has no header of torch's, and torch's builder is not seen to compile it"
    # Imported here, since most hooks need no reader of build files.
    from thc2aten.fixers.native.streams import other_builds

    for build in other_builds.of(unit):
        yield f"{name} has no header of torch's, and {build.path.name} may compile it too"
    for script in (each.declarer for each in extensions if wording.has_match(each.declarer, _RIVAL_FLAG)):
        yield f"a macro that {script.path.name} defines with -D may break <{STREAM}> in {name}"
    taken = _GLOBAL_NAMES | _STD_NAMES if unit.opens("std") else _GLOBAL_NAMES
    for word in sorted(taken):
        if any(scopes.is_at_top(each) and each.kind != "import" for _, each in unit.declarations(word)):
            yield f"<{STREAM}> may clash with the `{word}` of {name}"


def _links_cuda(extension: inventory.Extension) -> bool:
    if extension.is_jit:
        return any(path.suffix == ".cu" for path in extension.sources)
    return builders.CUDA in extension.made_by or extension.kind == "native"


def _rival_macros(source: Source, uses: Sequence[int]) -> Iterator[str]:
    """Those that may be defined ahead of the header, with a name such as it uses: `N`, `real` or `CPU`."""
    last = max((each.start for each in source.code.includes if each.start < min(uses)), default=0)
    for owner in source.visible():
        for macro in owner.code.macros:
            is_ahead = owner is not source or macro.start < last
            if is_ahead and _RIVAL_NAME.fullmatch(macro.name):
                yield macro.name
