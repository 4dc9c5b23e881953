"""`atomicAdd` on half, bfloat16 and the integers that CUDA lacks."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Severity, Site
from thc2aten.engine import Settings, on_file, unreadable
from thc2aten.fixers.native.atomics.overloads import (
    HEADER,
    HELPER,
    ODD_INTEGER,
    TORCH_HALF,
    atomic_adds,
    family,
    half_test,
    is_in_overload,
    is_served_by_forwarder,
    overloading,
    own_overloads,
)
from thc2aten.project import Source, Text
from thc2aten.project.guards import cpp as guards
from thc2aten.project.known import legacy
from thc2aten.project.native import reach, types
from thc2aten.project.native.facts import kept
from thc2aten.project.native.instantiation import UNKNOWN, possible_types
from thc2aten.syntax.cpp import Call, replace, scopes

_CUDAS_OWN = re.compile(r"float[24]?|double|int|unsigned[\w ]*|u?int\d+_t|__\w+|half2?|nv_\w+")
_ACCUMULATORS = {"acc_type", "at::acc_type"}  # never half, but int64_t for every integer
_HALF_TAGS = {"Half", "kHalf", "BFloat16", "kBFloat16", "kFloat16"}
_ON_DEVICE = {"__device__", "C10_DEVICE", "C10_HOST_DEVICE"}
_SERVING_HEADERS = (
    "ATen/cuda/Atomic.cuh",
    "ATen/cuda/CUDAApplyUtils.cuh",
    "ATen/native/cuda/KernelUtils.cuh",
)


def _came_with_atomics(header: str) -> bool:
    return legacy.is_th_header(header) and any(part in header for part in ("Atomics", "Apply", "Reduce"))


def _names_half(text: Text) -> bool:
    is_tagged = any(map(text.code.mentions, text.words & _HALF_TAGS))
    return is_tagged or "_AND_HALF" in text.code.mask or "REDUCED_FLOATING" in text.code.mask


@on_file("atomicAdd")
def half_atomic_add(source: Source, settings: Settings) -> Iterator[Site]:
    if not is_served_by_forwarder(source):
        yield from lacking_overloads(source, settings)


def lacking_overloads(source: Source, settings: Settings) -> Iterator[Site]:
    """The calls that may find no overload once THC's headers have gone."""
    if not source.uses_torch or source.sees_header(_SERVING_HEADERS.__contains__):
        return
    leaned = source.sees_header(_came_with_atomics)
    may_lack = leaned or source.sees("half", _names_half)
    if not may_lack or source.sees("gpuAtomic", lambda text: "gpuAtomic" in text.code.mask):
        return
    served = {kind for other in overloading(source) for _, kind in own_overloads(other)}
    if UNKNOWN in served or any(source.macros("atomicAdd")):
        return
    has_host_overload = any(map(_adds_on_host, overloading(source)))
    for offset in source.code.find("atomicAdd"):
        if source.code.at(offset).is_damaged:
            yield unreadable(source, offset, settings)
    for call in atomic_adds(source.code):
        if is_in_overload(call):
            continue
        if (own := scopes.lookup(call.identifier)) and own.owner:
            continue  # a member hides CUDA's
        address = types.type_of(source, call.arguments[0])
        is_object = address and not address.pointers and any(source.classes(address.name))
        if is_object or call.arguments[1].kind == "initializer_list":
            continue  # the helper deduces the types of both
        kinds = possible_types(source, address, call.node)
        if not leaned:
            kinds = kinds - _ACCUMULATORS
        if set(map(family, kinds)) <= served:
            continue
        lacking = {kind for kind in kinds if TORCH_HALF.fullmatch(kind) or ODD_INTEGER.fullmatch(kind)}
        is_safe = not has_host_overload and not any(source.macros("atomic_add"))  # it would rename the helper
        if not all(map(_CUDAS_OWN.fullmatch, kinds - lacking)):
            is_safe = is_safe and not any(map(_adds_other_things, overloading(source)))
            if any("::" in kind for kind in kinds - lacking - _ACCUMULATORS):
                is_safe = is_safe and not source.sees_header(reach.is_foreign)
            if leaned or _is_used_with_half(source):
                lacking.add("Half")
        if set(map(family, lacking)) - served and not _excludes_half(call):
            edit = replace(call.callee, HELPER)
            severity: Severity | None = "warning" if leaned or not is_safe else None
            yield Site(call.start, [edit], safe=is_safe, includes=[HEADER], severity=severity)


@kept
def _is_used_with_half(source: Source) -> bool:
    return any(_names_half(user.content) for user in source.with_includers())


def _adds_on_host(source: Source) -> bool:
    """Whether a file has an overload for the CPU, where the helper is only declared."""
    for function, _ in own_overloads(source):
        if source.expansion(function.specifiers).isdisjoint(_ON_DEVICE):
            return True
        if guards.is_hidden_from_nvcc(source.code, function.offset):
            return True
    return False


def _adds_other_things(source: Source) -> bool:
    """Whether a file has an overload that the helper cannot stand in for, as it can for numbers."""
    for function, kind in own_overloads(source):
        is_number = any(each.fullmatch(kind) for each in (TORCH_HALF, ODD_INTEGER, _CUDAS_OWN))
        if not is_number or function.parameters[0].pointers != 1:
            return True
    return False


def _excludes_half(call: Call) -> bool:
    """Whether the call stands in the `else` of an `if constexpr` that takes half away."""
    code = call.node.code
    for outer in call.node.enclosing():
        branch = outer.parent if outer.kind == "else_clause" else None
        if branch and code.end_of(("if", "constexpr"), branch.start):
            if (condition := branch.child("condition")) and half_test(condition):
                return "BFloat16" not in code.mask
    return False
