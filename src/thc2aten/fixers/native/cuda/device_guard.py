"""A kernel runs on the current device, which need not be the one that holds its tensors."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.native import include_layout
from thc2aten.project import TENSOR, Project, Source
from thc2aten.project.native import entry_points, functions, kernel_arguments, reach, types
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.native.functions import Function
from thc2aten.project.operator import callers, current_device
from thc2aten.project.operator.callers import Caller
from thc2aten.syntax.cpp import Declaration, editing, scopes, words_of
from thc2aten.syntax.python import names

_HEADER = "ATen/ATen.h"
_NAMES = ("device_guard", "tensors_device_guard")
# What acts on the current device, besides a launch. ATen's operators go by their tensors.
_DEVICE_WORK = re.compile(
    r"cuda(?:Launch|Mem(?:cpy|set)|Malloc(?!Host))\w*|cu(?:blas|dnn|fft|solver|sparse)[A-Z]\w*(?<!_t)"
    r"|getCurrentCUDA\w+|THCudaBlas_\w+|THCudaMalloc|THCState_getCurrent\w+"
)
_ALGORITHMS = ("thrust", "cub")
_CHOOSES_DEVICE = re.compile(
    r"\w*(?:Device|CUDA|Stream)Guard|(?:cuda|Maybe)?SetDevice|set_device|AutoGPU|setCurrentCUDAStream"
    r"|cuCtx(?:Set|Push)Current"
)
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@on_project("c++")
def device_guard(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    paths = {source.path for source in project.sources(selected) if source.uses_torch}
    if not paths:
        return
    by_function: dict[Function, list[EntryPoint]] = {}
    for entry in entry_points.of_project(project):
        if entry.function.source.path in paths:
            by_function.setdefault(entry.function, []).append(entry)
    for function, entries in by_function.items():
        if site := _site(function, entries):
            yield site


def _site(function: Function, entries: list[EntryPoint]) -> Site | None:
    exported = [entry.exported for entry in entries]
    tensors = [each for each in function.parameters if _has_a_device(function.source, each)]
    # A function for the CPU may share its code with a twin for the GPU.
    if not tensors or _speak_only_of_the_cpu(exported) or not _counts_on_the_current_device(function):
        return None
    python = [caller for entry in entries for caller in callers.of(entry)]
    careless = [caller for caller in python if not current_device.is_chosen_at(*caller)]
    if python and not careless:
        return None
    # One that is on the CPU after all, or absent, leaves the device as it is.
    tensor = min(tensors, key=lambda each: _doubts(function, each))
    return Site(
        function.declared.offset if function.declared else function.span.start,
        _edits(function, tensor),
        f"{exported[0]} works on the current device, whichever holds {tensor.name}",
        notice=_stray_buffer(careless),
        operators=exported,
        path=function.source.path,
    )


def _stray_buffer(python: list[Caller]) -> str:
    """No guard in the extension can move a tensor that its wrapper has made on another GPU."""
    for caller in python:
        source, call = caller.source, caller.call
        if not call or names.scope_of(call).type != "function_definition":
            continue
        positional, _ = source.module.arguments(call)
        if any(current_device.is_made_on_it(source, each) for each in positional):
            return f"{source.path.name} still makes a tensor for it on the current device, not on an input's"
    return ""


def _edits(function: Function, tensor: Declaration) -> list[Edit]:
    """Unlike CUDA's own guard, this one accepts a CPU tensor, and links in a build without CUDA."""
    source, body = function.source, function.body
    taken = function.words | {each.name for each in function.parameters}
    taken |= source.expansion(taken)
    name = next((each for each in _NAMES if each not in taken and not any(source.macros(each))), None)
    if not name or body.kind != "compound_statement":
        return []
    guard = f"const at::OptionalDeviceGuard {name}(at::device_of({tensor.name}));"
    return [*_includes(source, body.start), editing.open_block(body, [guard])]


def _includes(source: Source, offset: int) -> Iterator[Edit]:
    """A file that knows tensors from a header of ours, or from none, has ATen's by the end of the run."""
    given = reach.ahead_of(source, offset) | (reach.from_includers(source) or reach.Reach())
    if "ATen/core/Tensor.h" in given.maybe and _HEADER not in given.maybe:
        yield from include_layout.place(source, [include_layout.Addition(_HEADER, [offset])], [])


def _counts_on_the_current_device(function: Function) -> bool:
    reached = functions.reached([function])
    hosts = [each for each in reached if each.is_host]
    if any(_CHOOSES_DEVICE.fullmatch(word) for each in hosts for word in each.words):
        return False
    return any(each.is_kernel for each in reached) or any(map(_works_on_the_device, hosts))


def _works_on_the_device(function: Function) -> bool:
    words = function.words
    has_algorithms = function.source.code.is_cuda and not words.isdisjoint(_ALGORITHMS)
    return has_algorithms or any(map(_DEVICE_WORK.fullmatch, words))


def _speak_only_of_the_cpu(words: Iterable[str]) -> bool:
    parts = {part.lower() for word in words for part in _NAME_PART.findall(word)}
    return "cpu" in parts and parts.isdisjoint(("cuda", "gpu"))


def _has_a_device(source: Source, parameter: Declaration) -> bool:
    """Whether `device_of` takes it: a tensor, an optional one, or a vector of them."""
    kind = types.declared_type(source, parameter)
    if not parameter.name or not kind or "TensorBase" in parameter.type_name:
        return False
    holder = kind.name.rpartition("::")[2]
    return kind == TENSOR or (holder in ("optional", "vector") and kind.is_holder and kind.element == TENSOR)


def _doubts(function: Function, tensor: Declaration) -> tuple[bool, ...]:
    """The signs against a tensor being on the GPU, the gravest first."""
    statements = [use.statement for use in scopes.uses(tensor)]
    is_for_the_host = any(_speak_only_of_the_cpu(words_of(each.spelling)) for each in statements)
    is_plain = types.declared_type(function.source, tensor) == TENSOR
    is_launched = kernel_arguments.handling([function], function.parameters.index(tensor)).is_launched
    return not statements, is_for_the_host, not is_plain, not is_launched
