"""Finds the device work in a stretch of host code that is not known to be on the current stream."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Span
from thc2aten.fixers.native.streams import algorithms, arguments, runtime
from thc2aten.fixers.native.streams.model import CURRENT, Work, unknown
from thc2aten.project import Source
from thc2aten.project.guards.cpp import is_for_amd
from thc2aten.project.native import functions
from thc2aten.project.native.facts import kept
from thc2aten.syntax.cpp import Call, Node, function_at, nodes, scopes, words_of

_LAUNCH = re.compile(r"<<\s*<")  # a gate
_OTHER_STREAMS = frozenset(
    {"getDefaultCUDAStream", "getStreamFromPool", "getStreamFromExternal", "setCurrentCUDAStream"}
    | {"CUDAStreamGuard", "OptionalCUDAStreamGuard", "CUDAMultiStreamGuard", "StreamGuard"}
)


@kept
def within(source: Source, span: Span) -> list[Work]:
    words = words_of(source.code.mask[span.start : span.end])
    found = [*_launches(source, span), *algorithms.dereferences(source, span)]
    for word in filter(_is_of_a_library, words):
        found += (each for at in source.code.find(word, span) for each in _of_library(source, word, at))
    for name in words & _stream_takers(source):
        found += (each for at in source.code.find(name, span) for each in _of_stream_taker(source, at))
    return sorted(filter(None, (_on_the_host(source, each) for each in found)))


def in_file(source: Source) -> list[Work]:
    return within(source, Span(0, len(source.text)))


def _launches(source: Source, span: Span) -> Iterator[Work]:
    code = source.code
    for opening in _LAUNCH.finditer(code.mask, *span):
        if (configuration := code.at(opening.start())).kind == "kernel_call_syntax":
            yield from arguments.at_index(source, configuration, 3, ("0",))
        elif code.before(opening.start()).text != "operator":
            yield unknown(opening.start(), "a launch that cannot be read")


def _is_of_a_library(word: str) -> bool:
    is_named = word == "thrust" or word in _OTHER_STREAMS
    return is_named or bool(runtime.NAME.fullmatch(word) or algorithms.CUB_CLASS.fullmatch(word))


def _of_library(source: Source, word: str, offset: int) -> Iterator[Work]:
    code = source.code
    if word in _OTHER_STREAMS:
        yield unknown(offset, word)
    elif word == "thrust":
        if end := code.end_of((word, "::"), offset):
            yield from algorithms.of_thrust(source, code.after(end).start)
    elif code.is_member(offset) or (source.defines(word) and not runtime.is_listed(word)):
        return
    elif algorithms.CUB_CLASS.fullmatch(word):
        yield from algorithms.of_cub(source, offset)
    elif (call := nodes.call_at(code, offset)) and not functions.called(source, call):
        yield from runtime.work_of(source, call)
    elif runtime.is_listed(word):
        yield unknown(offset, word)


@kept
def _stream_takers(source: Source) -> set[str]:
    """The project's functions in sight that have a stream among their parameters."""
    owners = {owner for name in arguments.STREAM_TYPES for owner in source.mentioning(name)}
    return set().union(*map(_stream_takers_of, owners))


@kept
def _stream_takers_of(owner: Source) -> set[str]:
    declared = (each for named in scopes.outside_functions(owner.code).values() for each in named)
    return {each.name for each in declared if any(map(arguments.is_stream, each.parameters))}


def _of_stream_taker(source: Source, offset: int) -> Iterator[Work]:
    name = source.code.at(offset)
    if call := nodes.call_at(source.code, offset):
        yield from _of_own(source, call)
    elif any(each.declared and not each.declared.owner for each in functions.meant_by(source, name)):
        # A call through a pointer or a macro is trusted only where the current stream is at hand.
        if not scopes.variable(name) and arguments.current_at(source, name) == CURRENT:
            yield unknown(offset, f"the stream of {name.spelling}")


def _of_own(source: Source, call: Call) -> Iterator[Work]:
    """What a function of the project's is given for its stream."""
    if any(arguments.is_current(source, each) for each in call.arguments):
        return
    declared = (each.parameters for _, each in source.declarations(call.name) if each.kind == "function")
    fitting = [each for each in declared if len(each) >= len(call.arguments)]
    indexes = {tuple(i for i, each in enumerate(listed) if arguments.is_stream(each)) for listed in fitting}
    if len(indexes) != 1 or call.receiver or not functions.called(source, call):
        yield unknown(call.start, f"the stream of {call.name}")
        return
    for index in indexes.pop():
        defaults = [each for listed in fitting if (each := listed[index].initializer)]
        if index < len(call.arguments) or (defaults and all(map(arguments.is_zero, defaults))):
            yield from arguments.at_index(source, call.argument_list, index)
        elif not (defaults and all(arguments.is_current(source, each) for each in defaults)):
            yield unknown(call.start, f"the stream of {call.name}")


def _on_the_host(source: Source, work: Work) -> Work | None:
    """The device has streams of its own, and cannot ask torch for one."""
    if is_for_amd(source.code, work.offset):
        return None
    specifiers = source.expansion(_specifiers_around(source.code.at(work.offset)))
    if specifiers.isdisjoint(("__global__", "__device__")):
        return work
    return unknown(work.offset, "code for both host and device") if "__host__" in specifiers else None


def _specifiers_around(node: Node) -> Iterator[str]:
    if function := function_at(node):
        yield from function.specifiers
    for outer in node.enclosing():
        captures, body = outer.child("captures"), outer.child("body")
        if captures and body:
            yield from words_of(node.code.mask[captures.end : body.start])
