"""The second names of intrinsics, which CUDA dropped. A header that cannot be read may define its own."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.fixers.native.cuda.device_code import is_device_code
from thc2aten.project import Source
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.native import reach
from thc2aten.project.native.facts import kept
from thc2aten.syntax.cpp import Call, nodes, replace, scopes

_INTRINSICS = {
    "saturate": "__saturatef",
    "mul24": "__mul24",
    "umul24": "__umul24",
    "float_as_int": "__float_as_int",
    "int_as_float": "__int_as_float",
    "float_as_uint": "__float_as_uint",
    "uint_as_float": "__uint_as_float",
    "float2int": "__float2int_rz",
    "int2float": "__int2float_rn",
    "syncthreads": "__syncthreads",
}


def _is_unknown(header: str) -> bool:
    return bool(reach.of_header(header).unknown)


@kept
def _may_define(source: Source, name: str) -> bool:
    """Whether a file defines the name, itself or through a macro that is handed it."""
    calls = (nodes.argument_of(source.code.at(offset))[0] for offset in source.code.find(name))
    return source.defines(name) or any(call and any(source.macros(call.name)) for call in calls)


def _may_be_seen(other: Source, source: Source) -> bool:
    """A flag may bring in any header, but not another translation unit."""
    is_unit = other.path.suffix in TRANSLATION_UNITS
    return not is_unit or other.path in source.project.includes.around([source.path])


@on_call(*_INTRINSICS)
def cuda_intrinsic(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    fits = len(call.arguments) < 2 or "mul" in call.name
    is_own = scopes.lookup(call.identifier) or any(source.declarations(call.name))
    if fits and is_device_code(source, call.node) and not is_own:
        is_sure = not source.sees_header(_is_unknown) and not reach.may_go_to_nvrtc(source)
        writers = (each for each in source.project.mentioning(call.name) if each.code.writes(call.name))
        others = (each for each in writers if _may_be_seen(each, source))
        is_sure = is_sure and not any(_may_define(each, call.name) for each in others)
        edit = replace(call.identifier, _INTRINSICS[call.name])
        message = f"CUDA no longer defines {call.name}"
        yield Site(call.start, [edit], message, is_sure, severity=None if is_sure else "warning")
