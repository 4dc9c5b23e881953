"""THC's cuBLAS and cuSPARSE handles become ATen's, whose getters also set the stream."""

from collections.abc import Iterator

from thc2aten.core.model import Site, Span
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.project.native.facts import kept
from thc2aten.syntax.cpp import Call, argument_of, function_at, nodes, replace, scopes, words_of

# The successor of each getter, and how the names of its library's functions start.
_HANDLES = {
    "THCState_getCurrentBlasHandle": ("getCurrentCUDABlasHandle", "cublas"),
    "THCState_getCurrentSparseHandle": ("getCurrentCUDASparseHandle", "cusparse"),
}
_CURRENT_STREAM = {"THCState_getCurrentStream", "getCurrentCUDAStream"}


@on_call(*_HANDLES)
def thc_handle(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if len(call.arguments) != 1 or source.is_read_as_c(call.start):
        return
    edits = [replace(call.node, f"at::cuda::{_HANDLES[call.name][0]}()")]
    if _is_on_another_stream(source, call):
        message = "torch's getter would undo the stream that was set: keep the handle in a variable"
        yield Site(call.start, edits, message, safe=False)
    else:
        yield Site(call.start, edits)


def _is_on_another_stream(source: Source, getter: Call) -> bool:
    """Whether the handle may have been given a stream of its own, which THC's getter left in place."""
    library_name, function = _HANDLES[getter.name][1], function_at(getter.node)
    settings = _stream_settings(source, library_name)
    taker, _ = argument_of(getter.node)
    if not function or any(taker and taker.node is each.node for each in settings):
        return False
    ahead = Span(function.node.start, getter.start)
    if earlier := [each for each in settings if each.start < getter.start and function.node.holds(each.node)]:
        return _leaves_current_stream(max(earlier, key=lambda each: each.start))
    others = filter(None, (function_at(each.node) for each in settings if _leaves_current_stream(each)))
    return any(
        any(nodes.calls(source.code, other.name, ahead))
        or any(nodes.calls(source.code, function.name, other.node.span))
        for other in others
    )


@kept
def _stream_settings(source: Source, library_name: str) -> list[Call]:
    """The calls that give a stream to any handle but one that this file creates."""

    def calls(name: str) -> Iterator[Call]:
        for suffix in ("", "_v2"):
            yield from nodes.calls(source.code, library_name + name + suffix)

    created = {address.spelling for each in calls("Create") for address in each.arguments}
    settings = (each for each in calls("SetStream") if len(each.arguments) == 2)
    return [each for each in settings if f"&{each.arguments[0].spelling}" not in created]


def _leaves_current_stream(setting: Call) -> bool:
    return _CURRENT_STREAM.isdisjoint(words_of(scopes.value_of(setting.arguments[1]).spelling))
