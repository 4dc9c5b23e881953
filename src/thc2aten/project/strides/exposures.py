"""Which tensors of an entry point must be made contiguous, given its native code and its Python callers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from thc2aten.project.known import library
from thc2aten.project.native import entry_points, functions, kernel_arguments, types
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.native.facts import kept
from thc2aten.project.native.functions import Function
from thc2aten.project.native.handling import Handling
from thc2aten.project.operator import callers
from thc2aten.project.operator.callers import Caller
from thc2aten.project.project import Source
from thc2aten.project.strides import doubts, layouts
from thc2aten.project.values import operations
from thc2aten.syntax.cpp import Call, Declaration, nodes

_OWN_LAYOUT = "the code sees to layouts in its own way"
_NATIVE_LAYOUTS = ("channelslast", "channels_last", "nhwc", "suggest_memory_format")


class Argument(NamedTuple):
    place: int
    declared: Declaration
    handling: Handling
    is_optional: bool

    @property
    def needs_buffer(self) -> bool:
        """Whether a copy has to be written back. Where that is unknown, `const` is taken at its word."""
        return self.handling.is_written or (self.handling.is_lost and not self.declared.is_const)


class Exposure(NamedTuple):
    """The tensors of a call change together or not at all."""

    arguments: list[Argument]  # empty if nothing is at fault
    doubt: str = ""  # why the change may be wrong
    is_of_gradients: bool = False  # a copy at the top of `backward` would see to all of them

    def has(self, place: int) -> bool:
        return any(each.place == place for each in self.arguments)


def of(entry: EntryPoint) -> Exposure:
    return _exposure(entry.binder, entry.function)


def once_mended(handling: Handling) -> Handling:
    """What is done with an exposed argument when its entry point has made it contiguous."""
    is_buffered = handling.is_written
    settled = replace(handling, is_raw=False, shapes_a_buffer=False, may_matter=False, strides=set())
    return replace(
        settled, is_copied=not is_buffered, is_checked=False, is_refused=is_buffered, must_be_contiguous=False
    )


@kept
def _exposure(binder: Source, function: Function) -> Exposure:
    tensors = list(_tensors(function))
    if any(each.handling.has_own_layout for each in tensors):
        return Exposure([], _OWN_LAYOUT)
    if not any(_is_at_fault(each.handling) for each in tensors):
        return Exposure([])
    bound = (each for each in entry_points.bound_in(binder) if each.function == function)
    calling = [caller for entry in bound for caller in callers.of(entry)]
    native_calls = list(_native_calls(function))
    needs = {
        each.place: None if native_calls else _gradients_needed(calling, each.place)
        for each in tensors
        if _matters(each.handling)
    }
    exposed = [each for each in tensors if needs.get(each.place, set()) != set()]
    if not any(_is_at_fault(each.handling) for each in exposed):
        return Exposure([])
    if _names_a_layout(function):
        return Exposure([], _OWN_LAYOUT)
    reasons = chain(
        doubts.in_function(function, {each.place: each.handling for each in exposed}),
        doubts.in_native_callers(native_calls),
        doubts.in_python_callers(function, calling, [each.place for each in exposed]),
    )
    return Exposure(exposed, next(reasons, ""), all(needs[each.place] for each in exposed))


def _tensors(function: Function) -> Iterator[Argument]:
    for place, declared in enumerate(function.parameters):
        kind = types.declared_type(function.source, declared)
        if declared.name and doubts.is_a_tensor(kind):
            is_optional = kind != library.TENSOR
            yield Argument(place, declared, kernel_arguments.handling([function], place), is_optional)


def _is_at_fault(handling: Handling) -> bool:
    is_indexed = handling.is_raw or handling.shapes_a_buffer
    return (is_indexed and not handling.follows_strides) or handling.is_copied_too_late


def _matters(handling: Handling) -> bool:
    is_indexed = handling.is_raw or handling.shapes_a_buffer or handling.may_matter
    # A warning or a branch lets a strided tensor through, and so does `assert` in a build with NDEBUG.
    is_let_through = handling.is_checked and not handling.is_refused and "contiguous" not in handling.members
    return is_indexed or is_let_through or bool(handling.strides) or handling.is_copied_too_late


def _gradients_needed(calling: list[Caller], place: int) -> set[str] | None:
    """Over all callers. None if one may give a strided tensor that is no gradient."""
    needed: set[str] = set()
    for caller in calling:
        given = operations.argument_at(caller.source, caller.call, place)
        gradients = layouts.gradients_needed(caller.source, given) if given else None
        if gradients is None:
            return None
        needed |= gradients
    return needed if calling else None


def _native_calls(function: Function) -> Iterator[Call]:
    for source in function.source.project.mentioning(function.name) if function.name else ():
        for call in nodes.calls(source.code, function.name):
            if function in functions.called(source, call):
                yield call


def _names_a_layout(function: Function) -> bool:
    """Whether the host code is written for channels-last, by the names of its functions and constants."""
    hosts = (each for each in functions.reached([function]) if each.is_host)
    words = " ".join([function.name, *(word for each in hosts for word in each.words)]).lower()
    return any(layout in words for layout in _NATIVE_LAYOUTS)
