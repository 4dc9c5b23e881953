"""The two THC headers that torch still has. Code that works today may lean on what they forward to."""

import re

from thc2aten.fixers.native.atomics.overloads import (
    atomic_adds,
    has_rival_overload,
    is_in_overload,
    is_served_by_forwarder,
    overloading,
    own_overloads,
    sees_gone_header,
)
from thc2aten.project import Source
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.known import legacy
from thc2aten.project.native import mentions, reach, types
from thc2aten.project.native.facts import visible_passing
from thc2aten.project.native.instantiation import UNKNOWN

ATOMICS = "ATen/cuda/Atomic.cuh"
TARGETS = {"THCAtomics.cuh": ATOMICS, "THCDeviceUtils.cuh": "ATen/cuda/DeviceUtils.cuh"}

# Their names, the stems from which a macro may paste those, and the types that come along.
_GIVEN = {
    ATOMICS: re.compile(
        r"\b(?:gpuAtomic|GPU_ATOMIC_|ATOMIC_INTEGER_|Atomic(?:FPOp|\w+IntegerImpl)|safe_m(?:ax|in)\b|atomic\s*##)"
        r"|nv_bfloat16"
    ),
    "ATen/cuda/DeviceUtils.cuh": re.compile(r"\b(?:WARP_(?:SHFL|BALLOT|SYNC|\s*##)|ACTIVE_MASK|doLdg)"),
}
_BASICS = re.compile(
    r"\b(?:(?:__)?half2?\b|__\w*2(?:half|float)|C10_|CUDA_KERNEL_ASSERT|(?:c10|at)::(?!ceil_div|round_up))"
)


def needed_target(source: Source, header: str) -> str | None:
    """The header that a forwarder must become. None if it is none, or if every use is accounted for."""
    target = TARGETS.get(header.rpartition("/")[2])
    if not target:
        return None
    is_header = source.path.suffix not in TRANSLATION_UNITS
    is_for_others = is_header and not source.project.includes.includers(source.path)
    if is_for_others or _builds_today(source, target) or _alone_brings_basics(source):
        return target
    return target if any(visible_passing(source, _may_use, target)) else None


def _builds_today(source: Source, target: str) -> bool:
    """Whether no header or function has gone, and no name of the project's clashes with the forwarder's."""
    if sees_gone_header(source) or (target == ATOMICS and not is_served_by_forwarder(source)):
        return False
    if any(visible_passing(source, _called_a_rounding_helper)):
        return False
    for other in visible_passing(source, _has_given_name, target):
        if any(map(source.defines, _given_names(other, target))):
            return False
    return source.path.suffix == ".cu" or source.path.suffix not in TRANSLATION_UNITS


def _called_a_rounding_helper(source: Source) -> bool:
    original = source.project.original.source(source.path)
    return original is not None and any(original.calls("THCCeilDiv", "THCRoundUp"))


def _given_names(source: Source, target: str) -> set[str]:
    code = source.code
    return {code.after(match.start()).text for match in _GIVEN[target].finditer(code.mask)}


def _has_given_name(source: Source, target: str) -> bool:
    return bool(_given_names(source, target))


def _names_basics(source: Source) -> bool:
    return _BASICS.search(source.code.mask) is not None


def _alone_brings_basics(source: Source) -> bool:
    """Whether code that builds today has no other source of the half types and c10's macros that it names."""
    given = reach.of_source(source) | (reach.from_includers(source) or reach.Reach())
    if "c10/util/Half.h" in given.surely or not given.lost <= TARGETS.keys():
        return False
    if any(overloading(source)):
        return False  # they may clash with the forwarder's
    return any(visible_passing(source, _names_basics))


def _may_use(source: Source, target: str) -> bool:
    code, graph = source.code, source.project.includes
    if source.path.name in legacy.helper_names():
        return False
    # A quoted header that cannot be found is likely the project's own, generated or kept elsewhere.
    absent = (i.header for i in code.includes if i.quoted and not graph.direct(source.path).get(i.header))
    if any(reach.of_header(header).unknown for header in absent):
        return True
    if not all(map(source.defines, _given_names(source, target))):
        return True
    return target == ATOMICS and mentions.in_file(source, "atomicAdd") and _has_unjudged_add(source)


def _has_unjudged_add(source: Source) -> bool:
    """Whether `half-atomic-add` passes over a use: one that is left, or that may go to a template."""
    for call in filter(is_in_overload, atomic_adds(source.code)):
        kind = types.type_of(source, call.arguments[0])
        is_served = kind and any(kind.name.endswith(own) for _, own in own_overloads(source))
        if kind and kind.name.endswith(("Half", "BFloat16")) and not is_served:
            return True
        # An overload for `Vector<T>` adds each `T`, which may be half.
        is_generic = any(outer.kind == "template_declaration" for outer in call.node.enclosing())
        if is_generic and (not kind or kind.is_parameter) and not has_rival_overload(source):
            return True
    overloads = [kind for _, kind in own_overloads(source)]
    judged = len(overloads) + sum(1 for _ in atomic_adds(source.code))
    written = sum(1 for _ in source.code.find("atomicAdd"))
    is_left = bool(source.project.finder.reason_to_leave(source.path))
    return written > judged or UNKNOWN in overloads or is_left
