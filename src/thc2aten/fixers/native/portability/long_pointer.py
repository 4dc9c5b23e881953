"""`data_ptr<long>` does not link on Windows or macOS, where int64_t is `long long`.

The type changes along the whole chain of pointers, or not at all.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.project import Project, Source
from thc2aten.project.native import reach, types
from thc2aten.project.native.facts import kept, walk_of
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import (
    NULLS,
    Call,
    Declaration,
    Node,
    argument_of,
    as_call,
    declarations_of,
    function_at,
    nodes,
    scopes,
)

_LONG = ("long", "long int")
_SIXTY_FOUR_BITS = (*_LONG, "int64_t")
_DECLARES_INT64 = "bits/stdint-intn.h"
# Two gates. A comment or a continuation may stand between any two words.
_DATA = re.compile(r"data(?:_ptr)?\s*(?:[/\\]|<\s*(?:long\b|[/\\]))")
_LONG_POINTER = re.compile(r"long(?:\s+int)?\s*(?:const\s*)?[*/\\]")
_TAKES_ANY_POINTER = ("memcpy", "memset", "cudaMem", "printf")
_KEEP_NO_POINTER = ("==", "!=", "+=", "-=", "++", "--", "*", "!")
_START_WITH_A_POINTER = ("binary_expression", "subscript_expression", "parenthesized_expression")
_MAX_ORIGINS = 300  # of one chain, since the site of each carries all of its edits
_HIDDEN = "data_ptr<long> links only on Linux, and its pointer cannot be followed"


class _Hidden(Exception):
    """The pointer goes where it cannot be followed."""


@on_project("c++")
def long_pointer(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    if not any(s.may_match(_DATA) or s.may_match(_LONG_POINTER) for s in project.sources(selected)):
        return
    fixes: dict[Node, list[Edit]] = {}  # by each origin of a chain
    for source in project.sources(project.files("c++")):
        for call in _origins(source):
            if types.receiver_is_tensor(source, call.identifier):
                if call.node not in fixes:
                    fixes.update(_chain_from(source, call))
                message = "" if fixes[call.node] else _HIDDEN
                yield Site(call.start, fixes[call.node], message, path=source.path)


def _origins(source: Source) -> Iterator[Call]:
    if not source.may_match(_DATA):
        return
    code = source.code
    for offset in source.callees(".data<", ".data_ptr<"):
        if code.end_of(("<", "long"), code.after(offset).end):  # which spares other functions a parse
            if (call := nodes.call_at(code, offset)) and _is_origin(call):
                yield call


def _chain_from(source: Source, origin: Call) -> dict[Node, list[Edit]]:
    chain = _Chain()
    try:
        chain.follow_from(source, origin)
    except _Hidden:
        return {origin.node: []}
    return dict.fromkeys(chain.seen, sorted(chain.edits) if chain.origins <= _MAX_ORIGINS else [])


def _is_origin(call: Call) -> bool:
    written = "".join(each.spelling for each in call.template_arguments)
    return call.name in ("data", "data_ptr") and written in _LONG


def _may_point_to_long(variable: Declaration) -> bool:
    return variable.type_name == "auto" or (variable.pointers > 0 and variable.type_name in _SIXTY_FOUR_BITS)


def _has_int64(source: Source, offset: int, walk: Walk) -> bool:
    """Whether it is surely declared at this place: by nvcc, by the file's includes, or by every includer."""
    code, conditions = source.code, set(source.code.conditions_at(offset))
    if source.path.suffix == ".cu":
        return True
    index = bisect_left(code.includes, offset, key=lambda include: include.start)
    next_include = code.includes[index].start if index < len(code.includes) else len(code.text)
    for needed, use in _first_uses_of_int64(source).items():
        if use < next_include and conditions.issuperset(needed):
            return True
    if _DECLARES_INT64 in reach.ahead_of(source, offset, conditions).surely:
        return True
    return walk.ask(source, partial(_includers_have_int64, source, walk), False)


def _includers_have_int64(source: Source, walk: Walk) -> bool:
    places = list(reach.included_at(source))
    return bool(places) and all(_has_int64(includer, offset, walk) for includer, offset in places)


@kept
def _first_uses_of_int64(source: Source) -> dict[tuple[str, ...], int]:
    """Under each set of `#if` conditions, the first code that counts on int64_t or on a tensor."""
    code = source.code
    first: dict[tuple[str, ...], int] = {}
    for use in sorted((*code.find("int64_t"), *code.find("Tensor"))):
        conditions = code.conditions_at(use)
        if conditions not in first and not code.macro_at(use):
            if code.after(use).text == "int64_t" or source.is_written_as(use, "at"):
                first[conditions] = use
    return first


def _will_get_int64(source: Source) -> bool:
    """Whether the rule for missing includes will add it, which it does only where no header may bring it."""
    given = reach.of_source(source) | reach.implicit(source)
    given |= reach.from_includers(source) or reach.Reach()
    return source.uses_torch and not given.may_give(_DECLARES_INT64) and not reach.nesting_includer(source)


class _Chain:
    def __init__(self) -> None:
        self.edits: set[Edit] = set()
        self.seen: set[Node] = set()
        self.origins = 0
        self._pending: list[Callable[[], None]] = []  # not recursion, since a chain has any length

    def follow_from(self, source: Source, origin: Call) -> None:
        self._add_origin(source, origin)
        while self._pending:
            self._pending.pop()()

    def _retype(self, source: Source, written: Node) -> None:
        if not (_has_int64(source, written.start, walk_of(source, "int64_t")) or _will_get_int64(source)):
            raise _Hidden
        self.edits.add(Edit(*written.span, "int64_t", source.path))

    def _add_origin(self, source: Source, call: Call) -> None:
        if call.node not in self.seen:
            self.seen.add(call.node)
            self.origins += 1
            self._retype(source, call.template_arguments[0])
            self._follow(source, call.node)

    def _follow(self, source: Source, node: Node) -> None:
        """Where the pointer that a node evaluates to goes next."""
        parent = node.parent
        if not parent or node.is_damaged:
            raise _Hidden
        call, index = argument_of(node)
        if parent.kind == "subscript_expression":
            if parent.parent and nodes.unary(parent.parent, "&"):
                self._follow(source, parent.parent)
        elif nodes.other_operand(node, "+", "-") or parent.kind == "parenthesized_expression":
            self._follow(source, parent)
        elif value := nodes.assigned_value(node):
            self._trace_back(source, value)
        elif variable := scopes.assigned_variable(node):
            self._add_variable(source, variable)
        elif call and not nodes.as_cast(call.node):
            if any(each.spelling in _LONG for each in call.template_arguments):
                raise _Hidden
            if not call.name.startswith(_TAKES_ANY_POINTER):
                self._add_parameter(source, call.name, len(call.arguments), index)
            elif call.name != "printf":
                self._follow_size(source, call)
        elif not (call or parent.kind == "cast_expression" or parent.operator in _KEEP_NO_POINTER):
            raise _Hidden

    def _follow_size(self, source: Source, call: Call) -> None:
        """Bytes counted in `sizeof(long)` would be half of the buffer on Windows."""
        function = function_at(call.node)
        sizes = (function.node if function else call.node).walk("sizeof_expression")
        longs = [each for size in sizes for each in size.children if each.spelling in _LONG]
        counted = list(filter(call.node.holds, longs))
        is_sized_apart = not any(call.node.walk("sizeof_expression"))
        if (counted and "memset" not in call.name.lower()) or (longs and is_sized_apart):
            raise _Hidden  # the other side of a copy may be a buffer of long
        for written in counted:
            self._retype(source, written)

    def _add_variable(self, source: Source, variable: Declaration) -> None:
        if variable.identifier in self.seen or variable.type_name in ("int64_t", "void"):
            return
        self.seen.add(variable.identifier)
        if variable.type and variable.type_name in _LONG and variable.pointers == 1:
            if not variable.is_alone or scopes.is_global(variable):
                raise _Hidden
            self._retype(source, variable.type)
            if variable.initializer:
                self._pending.append(partial(self._trace_back, source, variable.initializer))
        elif variable.type_name != "auto":
            raise _Hidden
        for use in scopes.uses(variable):
            self._pending.append(partial(self._follow, source, use))

    def _add_parameter(self, caller: Source, name: str, count: int, index: int) -> None:
        users = caller.project.mentioning(name)
        declared = ((user, function) for user in users for function in declarations_of(user.code, name))
        functions = [(user, function) for user, function in declared if len(function.parameters) == count]
        if not any(function.body for _, function in functions):
            raise _Hidden
        retyped = False
        for source, parameter in ((source, function.parameters[index]) for source, function in functions):
            retyped |= parameter.type_name in _LONG and parameter.identifier not in self.seen
            kind = types.declared_type(source, parameter)
            if not (kind and kind.is_parameter):
                self._add_variable(source, parameter)
        if not retyped:
            return
        for source in users:
            for call in nodes.calls(source.code, name):
                if len(call.arguments) == count:
                    self._pending.append(partial(self._trace_back, source, call.arguments[index]))

    def _trace_back(self, source: Source, node: Node) -> None:
        """Whatever else feeds a retyped pointer has to be part of the chain too."""
        while node.first and (node.kind in _START_WITH_A_POINTER or nodes.unary(node, "&")):
            node = node.first
        call, variable, function = as_call(node), scopes.variable(node), function_at(node)
        if call and _is_origin(call):
            self._add_origin(source, call)
        elif variable and _may_point_to_long(variable):
            if function and variable in function.parameters and variable.identifier not in self.seen:
                parameters = function.parameters
                self._add_parameter(source, function.name, len(parameters), parameters.index(variable))
            else:
                self._add_variable(source, variable)
        elif node.spelling not in NULLS:
            raise _Hidden
