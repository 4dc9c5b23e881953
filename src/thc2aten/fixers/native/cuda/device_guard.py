"""A kernel runs on the current device, which need not be the one that holds its tensors."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.native import include_layout
from thc2aten.fixers.native.cuda import device_guard_tensor as tensors
from thc2aten.fixers.native.streams import work
from thc2aten.project import Project, Source
from thc2aten.project.native import entry_points, functions, reach
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.native.functions import Function
from thc2aten.project.operator import callers, current_device
from thc2aten.project.operator.callers import Caller
from thc2aten.syntax.cpp import Declaration, editing, nodes
from thc2aten.syntax.python import names

_HEADER = "ATen/ATen.h"
_NAMES = ("device_guard", "tensors_device_guard")
# What acts on the current device, besides a launch. ATen's operators go by their tensors.
_DEVICE_WORK = re.compile(
    r"cuda(?:Launch|Mem(?:cpy|set)|Malloc(?!Host))\w*|cu(?:blas|dnn|fft|solver|sparse)[A-Z]\w*(?<!_t)"
    r"|getCurrentCUDA\w+|THCudaBlas_\w+|THCudaMalloc|THCState_getCurrent\w+"
    r"|getDefaultCUDAStream|cuLaunchKernel\w*|curandGenerate\w*|CUDA_tensor_apply\d|gpu_kernel\w*"
)
_ALGORITHMS = ("thrust", "cub", "cutlass", "blas")
_CHOOSES_DEVICE = re.compile(
    r"\w*(?:Device|CUDA|Stream)Guard|(?:cuda|Maybe)?SetDevice|set_device|AutoGPU|setCurrentCUDAStream"
    r"|cuCtx(?:Set|Push)Current"
)
_UPLOADS = ("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync")


@on_project("c++")
def device_guard(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    for function, entries in entry_points.defined_in(project, selected).items():
        if site := _site(function, entries):
            yield site


def _site(function: Function, entries: list[EntryPoint]) -> Site | None:
    exported = [entry.exported for entry in entries]
    candidates = tensors.of(function)
    # A function for the CPU may share its code with a twin for the GPU.
    if not candidates or tensors.speak_only_of_the_cpu(exported):
        return None
    reached = functions.reached([function])
    if not _count_on_the_current_device(reached):
        return None
    python = [caller for entry in entries for caller in callers.of(entry)]
    careless = [caller for caller in python if not current_device.is_chosen_at(*caller)]
    if python and not careless:
        return None
    tensor = tensors.likeliest_on_the_gpu(function, candidates)
    message = f"{exported[0]} works on the current device, whichever holds {tensor.name}"
    symbol = _filled_beforehand(reached)
    return Site(
        function.offset,
        _edits(function, tensor),
        f"{message}; each GPU needs its own {symbol} filled first" if symbol else message,
        safe=not symbol,
        notice=_stray_buffer(careless),
        operators=exported,
        path=function.source.path,
    )


def _filled_beforehand(reached: list[Function]) -> str:
    """A variable on the device that only an earlier call may fill. On another GPU it would hold zeros."""
    filled, refilled = set[str](), set[str]()
    for source in {each.source for each in reached}:
        for call in source.calls(*_UPLOADS):
            symbols = {nodes.name_of(each).spelling for each in call.arguments[:1]}
            filled |= symbols
            is_conditional = any(outer.kind == "if_statement" for outer in call.node.enclosing())
            if not is_conditional and functions.around(source, call.node) in reached:
                refilled |= symbols
    on_device = [each for each in reached if not each.is_host]
    return min((name for name in filled - refilled for each in on_device if name in each.words), default="")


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
    return [*_includes(source, body.start), *editing.open_block(body, [guard])]


def _includes(source: Source, offset: int) -> Iterator[Edit]:
    """Lighter headers give tensors too, and not `device_of`."""
    conditions = source.code.conditions_at(offset)
    given = reach.ahead_of(source, offset, conditions) | (reach.from_includers(source) or reach.Reach())
    if _HEADER not in given.surely:
        yield from include_layout.place(source, [include_layout.Addition(_HEADER, [offset])], [])


def _count_on_the_current_device(reached: list[Function]) -> bool:
    hosts = [each for each in reached if each.is_host]
    if any(_CHOOSES_DEVICE.fullmatch(word) for each in hosts for word in each.words):
        return False
    return any(each.is_kernel for each in reached) or any(map(_works_on_the_device, hosts))


def _works_on_the_device(function: Function) -> bool:
    code, words = function.source.code, function.words
    if code.is_cuda and ("<<<" in code.mask[slice(*function.span)] or not words.isdisjoint(_ALGORITHMS)):
        return True
    # What `default-stream` would move counts, whether or not this run moves it.
    if any(each.is_default for each in work.within(function.source, function.span)):
        return True
    # A launcher may be generated by the build, or come in a library.
    return any(map(_DEVICE_WORK.fullmatch, words)) or tensors.speak_of_the_gpu(functions.undefined(function))
