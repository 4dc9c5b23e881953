"""What may come to race with work that has moved, though it is no device work that we can see."""

from collections.abc import Iterator, Sequence

from thc2aten.core.model import Span
from thc2aten.fixers.native.streams import algorithms, work
from thc2aten.project import Source
from thc2aten.project.known import library
from thc2aten.project.native import functions, reach, types
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.native.facts import kept
from thc2aten.project.native.functions import Function
from thc2aten.syntax.cpp import Declaration, declarations_of, declared_by, function_at, scopes

_THREADS = frozenset({"parallel_for", "parallel_reduce", "pthread_create"})
_STD_THREADS = frozenset({"thread", "jthread", "async"})
# Prefixes of unfamiliar headers that hide no device work: the toolkit's own, and some for the host.
_HARMLESS_HEADERS = (
    *("device_", "driver_", "vector_", "math_", "sm_", "helper_", "cooperative_groups", "mma.h"),
    *("cuComplex.h", "cufft", "cusolver"),
    *("Eigen/", "eigen3/", "glm/", "numpy/", "boost/", "omp.h", "unistd.h", "windows.h"),
)


def place(function: Function) -> str:
    file = function.source.path.name
    return f"{function.name} ({file})" if function.name else file


def obstacles(reached: Sequence[Function]) -> Iterator[str]:
    """These leave no fix to offer."""
    for function in filter(lambda each: each.is_host, reached):
        for name in functions.undefined(function):
            yield f"{place(function)} calls {name}, whose source is not in sight"
        if _starts_threads(function) and any(map(_has_work, functions.reached([function]))):
            yield f"{place(function)} starts threads, and each has a current stream of its own"


def doubts(entries: Sequence[EntryPoint], reached: Sequence[Function]) -> Iterator[str]:
    """These make the fix unsafe. The default stream ran all calls in turn, and two side streams do not."""
    for entry in entries:
        if _is_method(entry.function):
            yield f"calls of {entry.exported} on two streams may share the buffers of its object"
    for function in reached:
        for name in _lasting_buffers(function):
            yield f"calls on two streams would share `{name}`, which {place(function)} uses"
        directives = function.source.code.directives_in(function.span) if function.is_host else []
        for included in (each.argument for each in directives if each.keyword == "include"):
            yield f"{place(function)} includes {included}, whose work would stay behind"
    for source in dict.fromkeys(each.source for each in reached if each.is_host and not each.macro):
        if source.sees(algorithms.is_renamed, algorithms.is_renamed):
            yield f"{source.path.name} may call thrust without naming it"
        for header in sorted(reach.of_source(source).unknown):
            if reach.is_foreign(header) and not header.startswith(_HARMLESS_HEADERS):
                yield f"{source.path.name} includes {header}, which may work on the default stream"


def strays(entries: Sequence[EntryPoint], reached: Sequence[Function], bound: set[Function]) -> Iterator[str]:
    """Work that may run though no entry point is seen to lead to it. `bound` is all that those do lead to."""
    sources = dict.fromkeys([*(each.binder for each in entries), *(each.source for each in reached)])
    pastes_names = any(each.macro and "##" in each.source.code.body_spelling(each.macro) for each in reached)
    for source in sources:
        for name in sorted(map(place, _work_from_roots(source, pastes_names) - bound)):
            yield f"{name} would stay behind, and it is not known what calls it"
    for owner in dict.fromkeys(owner for source in sources for owner in source.visible()):
        if any(_is_left(owner, offset, bound) for offset in _out_of_reach(owner)):
            yield f"{owner.path.name} has work outside any named function, which would stay behind"


@kept
def _work_from_roots(source: Source, is_any_name_called: bool) -> set[Function]:
    roots = [Function(source, "", span) for span in _root_spans(source, is_any_name_called)]
    return {each for each in functions.reached(roots) if each.name and _has_work(each)}


def _root_spans(source: Source, is_any_name_called: bool) -> Iterator[Span]:
    """The blocks that bind, and the initialisers of globals."""
    code = source.code
    if is_any_name_called:
        yield Span(0, len(code.text))
    yield from (body for body in code.function_bodies if code.mentions("def", body))
    for named in scopes.outside_functions(code).values():
        yield from (each.initializer.span for each in named if each.kind == "variable" and each.initializer)


@kept
def _out_of_reach(source: Source) -> list[int]:
    """No name leads to a member's type, to a global lambda, or to a function that a macro defines."""
    code = source.code
    offsets = (each.offset for each in work.in_file(source) if each.is_default)
    return [at for at in offsets if bool(code.macro_at(at)) == bool(function_at(code.at(at)))]


def _is_left(source: Source, offset: int, bound: set[Function]) -> bool:
    return not any(each.source is source and each.span.start <= offset < each.span.end for each in bound)


def _has_work(function: Function) -> bool:
    return any(each.is_default for each in work.within(function.source, function.span))


def _starts_threads(function: Function) -> bool:
    source, words = function.source, function.words
    if any(each.argument.startswith("omp ") for each in source.code.directives_in(function.span)):
        return True
    named = (at for word in _STD_THREADS & words for at in source.code.find(word, function.span))
    return not _THREADS.isdisjoint(words) or any(source.is_written_as(at, "std") for at in named)


def _is_method(function: Function) -> bool:
    source = function.source
    namesakes = [each for _, each in source.declarations(function.name) if each.owner]
    owner = source.code.qualifier(function.declared.offset) if function.declared else ""
    is_member = function.declared and (function.declared.owner or ">" in owner or any(source.classes(owner)))
    return bool(is_member) and not all("static" in each.specifiers for each in namesakes)


def _lasting_buffers(function: Function) -> Iterator[str]:
    """Its static variables and the globals that it names, if they may hold device memory."""
    source, words, is_host = function.source, function.words, function.is_host
    for word in sorted(words & _global_buffers(source, is_host)):
        is_parameter = any(each.name == word for each in function.parameters)
        if not is_parameter and not any(declarations_of(source.code, word, function.span)):
            yield word
    for offset in source.code.find("static", function.span):
        declared = declared_by(source.code.at(offset).statement)
        yield from (each.name for each in declared if _may_hold_device_memory(source, each, is_host))


@kept
def _global_buffers(source: Source, is_for_host: bool) -> set[str]:
    return set().union(*(_declared_buffers(owner, is_for_host) for owner in source.visible()))


@kept
def _declared_buffers(source: Source, is_for_host: bool) -> set[str]:
    outside = (each for named in scopes.outside_functions(source.code).values() for each in named)
    return {
        each.name for each in outside if not each.owner and _may_hold_device_memory(source, each, is_for_host)
    }


def _may_hold_device_memory(source: Source, declared: Declaration, is_for_host: bool) -> bool:
    if declared.kind != "variable" or declared.is_const or "constexpr" in declared.specifiers:
        return False
    if not declared.specifiers.isdisjoint(("__device__", "__managed__", "__constant__")):
        is_table = declared.pointers and declared.initializer
        return is_for_host or not (is_table or "__constant__" in declared.specifiers)
    if not is_for_host or declared.type_name in ("THCState", "dim3"):
        return False
    return not library.is_number(types.declared_type(source, declared))
