"""Removes a THCState parameter from all declarations of a function and from all its calls, or from none."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.native.thc import states
from thc2aten.project import Project, Source, Type, wording
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.known import library
from thc2aten.project.native import types
from thc2aten.project.native.facts import kept
from thc2aten.project.native.macro_scopes import uses_in_macros
from thc2aten.syntax.cpp import (
    NULLS,
    Call,
    Declaration,
    Node,
    argument_of,
    as_call,
    declared_by,
    editing,
    nodes,
    replace,
    scopes,
    words_of,
)
from thc2aten.syntax.cpp.declarations import declaration_at


class _Function(NamedTuple):
    name: str
    unit: Path | None = None  # where each file that has the name defines a function of its own


_Declarations = list[tuple[Source, Declaration]]
_Place = tuple[_Function, int]  # with the index of its THCState parameter

# Functions of the C library that helpers get named after, each with the number of its parameters.
_OF_LIBC = {"sync": 0, "rand": 0, "random": 0, "clock": 0, "srand": 1, "sleep": 1}
_OF_LIBC |= {"malloc": 1, "free": 1, "calloc": 2, "realloc": 2, "memcpy": 3, "memset": 3}
_OF_LIBC |= {"min": 2, "max": 2}  # CUDA's additions to it


@on_project("c++")
def thc_state_parameter(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    """One fix for each function. The closing scan reports the parameters that stay."""
    if not any(map(_may_have_a_state, project.sources(selected))):
        return
    takers = _takers(project)
    if not takers or not _may_take_part(project, selected, takers):
        return
    fixes = {place: _edits(project, place, found) for place, found in takers.items()}
    blocked = _blocked(takers, {taker for (taker, _), edits in fixes.items() if not edits}, settings)
    for (taker, index), found in takers.items():
        if taker not in blocked:
            source, function = found[0]
            offset = next(source.code.find("THCState", function.parameters[index].node.span))
            message = f"{taker.name} no longer needs a THCState"
            yield Site(offset, fixes[taker, index], message, path=source.path)


def _may_have_a_state(source: Source) -> bool:
    """A gate that spares a hook the search of the whole project. A header may see any includer's state."""
    if source.path.suffix not in TRANSLATION_UNITS:
        return True
    project = source.project
    in_sight = (source, *project.sources(project.includes.below(source.path)))
    return any(
        each.may_name(word) for each in in_sight for word in ("THCState", "thc_state", *states.GETTERS)
    )


def _may_take_part(project: Project, selected: Sequence[Path], takers: Iterable[_Place]) -> bool:
    """A caller need not name THCState, nor include a declaration that can be found."""
    words = {"THCState", *(taker.name for taker, _ in takers)}
    return any(not source.words.isdisjoint(words) for source in project.sources(selected))


def _function(source: Source, name: str) -> _Function:
    """Helpers that were copied from one extension to the next share a name, and are mended apart."""
    project = source.project

    def is_alone(user: Source) -> bool:
        if user.path.suffix not in TRANSLATION_UNITS or project.includes.includers(user.path):
            return False
        declared = (each for _, each in user.declarations(name) if each.kind == "function")
        return any(each.node.statement.kind == "function_definition" for each in declared)

    is_local = project.remember(
        ("local function", name), lambda: all(map(is_alone, project.mentioning(name)))
    )
    return _Function(name, source.path if is_local else None)


def _takers(project: Project) -> dict[_Place, _Declarations]:
    takers: dict[_Place, _Declarations] = {}
    for source in filter(states.is_torchs, project.mentioning("THCState")):
        for _, declared in states.declared_states(source.code):
            if declared.kind != "parameter":
                continue
            for function in declared_by(declared.node.statement):
                if declared in function.parameters:
                    place = _function(source, function.name), function.parameters.index(declared)
                    takers.setdefault(place, []).append((source, function))
    return takers


def _edits(project: Project, place: _Place, found: _Declarations) -> list[Edit]:
    """The edits for one function: none at all unless every mention of its name is understood."""
    (name, unit), index = place
    if not name.isidentifier():
        return []  # an operator is called without its name
    edits = []
    for source, function in found:
        if function.parameter_list and "..." in function.parameter_list.spelling:
            return []  # its calls cannot be told from another function's by their length
        if function.whole.kind == "linkage_specification" and _may_be_loaded_by_name(project, name):
            return []
        macro = source.code.macro_at(function.offset)
        if macro and name in (macro.parameters or ()):
            return []  # each use of the macro gives it another name
        if _may_be_pasted(source, name) or _would_rival_libc(source, function):
            return []
        parameters = [each.node for each in function.parameters]
        edits.append(editing.remove_item(parameters, parameters[index])._replace(path=source.path))
        for call, _ in map(argument_of, scopes.uses(function.parameters[index])):
            if call and states.is_stream_getter(source, call):
                edits.append(replace(call.arguments[0], "")._replace(path=source.path))
    most = max(len(function.parameters) for _, function in found)
    taking = {function.identifier for _, function in found}
    for user in project.sources([unit]) if unit else project.mentioning(name):
        for identifier in map(user.code.at, user.code.find(name)):
            call = _call_of(identifier)
            if identifier in taking:
                continue
            if any(user.classes(name)) and _may_construct_unseen(identifier, call):
                return []
            if listed := _instantiated_parameters(identifier):
                if index < len(listed) and "THCState" in words_of(listed[index].spelling):
                    edits.append(editing.remove_item(listed, listed[index])._replace(path=user.path))
            elif not call:
                if _stops_the_fix(user, identifier, found):
                    return []
            elif _is_call_of_library(user, call, index) or _would_find_atens(call, found):
                return []
            elif index < len(call.arguments) <= most:
                is_ours = _passes_state(user, call, index)
                if is_ours is None:
                    return []
                if is_ours:
                    edits.append(_remove_argument(call, index)._replace(path=user.path))
    return edits


def _may_be_pasted(source: Source, name: str) -> bool:
    """Whether a macro may spell the name with `##`, and so call the function unseen."""
    prefixes, suffixes = _pasted_words(source)
    return name.startswith(prefixes) or name.endswith(suffixes)


@kept
def _pasted_words(source: Source) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words that stand before a `##`, and those that stand after one."""
    prefixes, suffixes = set(), set()
    for user in source.with_includers():
        for macro in user.code.macros:
            if "##" in (body := user.code.body_spelling(macro)):
                words = user.code.free_words(macro)
                prefixes |= {word for word in words if f"{word}##" in body}
                suffixes |= {word for word in words if f"##{word}" in body}
    return tuple(prefixes), tuple(suffixes)


def _would_rival_libc(source: Source, function: Declaration) -> bool:
    """Without its state it would clash with the C library's function, or silently take its place."""
    others = [each for each in function.parameters if each.type_name != "THCState"]
    is_free = scopes.is_at_top(function) and not source.code.qualifier(function.offset)
    if _OF_LIBC.get(function.name) != len(others) or not is_free:
        return False
    kinds = (types.declared_type(source, each) for each in others)
    return all(kind == Type("void", 1) or library.is_number(kind) for kind in kinds)


def _would_find_atens(call: Call, found: _Declarations) -> bool:
    """A plain call with a tensor also finds ATen's operator of that name. Only the state told them apart."""
    tensors = (library.TENSOR, library.TENSORS)
    is_plain = not call.receiver and call.node.code.before(call.identifier.start).text != "::"
    if not is_plain or library.function_result("at", call.name, len(call.arguments) - 1) not in tensors:
        return False
    taken = (
        (source, each) for source, function in found if not function.owner for each in function.parameters
    )
    return any(types.declared_type(*each) in tensors for each in taken)


def _is_call_of_library(source: Source, call: Call, index: int) -> bool:
    """Whether a call with no state fits none of the project's functions, one of which could capture it."""
    functions = [each for _, each in source.declarations(call.name) if each.kind == "function"]
    if call.receiver or call.qualifier or not functions or any(each.owner for each in functions):
        return False
    if not all(any(p.type_name == "THCState" for p in each.parameters) for each in functions):
        return False
    if index < len(call.arguments):
        return _passes_state(source, call, index) is False
    return not any(len(call.arguments) in _arities(each) for each in functions)


def _instantiated_parameters(name: Node) -> list[Node]:
    """The parameters of `template void name<float>(...);`, which is not among a function's declarations."""
    if name.statement.kind != "template_instantiation":
        return []
    listed = next(name.statement.walk("parameter_list"), None)
    return listed.children if listed and name.end <= listed.start else []


def _may_be_loaded_by_name(project: Project, name: str) -> bool:
    return any(wording.has_word(script, name) for script in wording.scripts_with(project, "ctypes"))


def _call_of(identifier: Node) -> Call | None:
    """The call or the construction that a name heads."""
    whole = nodes.whole_name(identifier)
    candidates = [whole.parent, *whole.parent.children] if whole.parent else []
    return next((call for call in map(as_call, candidates) if call and call.identifier is identifier), None)


def _may_construct_unseen(mention: Node, call: Call | None) -> bool:
    """Whether a class may be constructed out of sight: by an alias, a member, braces or a template."""
    code, whole = mention.code, nodes.whole_name(mention)
    if not whole.parent or whole.parent.kind == "using_declaration":
        return True
    if whole.role == "type" and (declared := declared_by(whole.parent)):
        constructed = [each for each in declared if not each.pointers and each.kind != "parameter"]
        is_alias = declared[0].kind == "alias"
        return is_alias or any(not call or call.node is not each.declarator for each in constructed)
    is_declared = whole.role in ("name", "declarator") or code.before(mention.start).text == "~"
    is_scope = code.after(mention.end).text == "::" or mention.role == "scope" or whole.role == "scope"
    return not (call or is_declared or is_scope or whole.inside("base_class_clause"))


def _stops_the_fix(user: Source, mention: Node, found: _Declarations) -> bool:
    """An overload that the function would come to rival, or a use of the function as a value."""
    if not any(owner in user.mentioning(mention.text) for owner, _ in found):
        return False
    if declared := declaration_at(user.code, mention.start):
        takes_state = any(each.type_name == "THCState" for each in declared.parameters)
        if declared.kind != "function" or takes_state:
            return False
        rivals = (each for _, each in found if each.owner is declared.owner)
        return any(count - 1 in _arities(declared) for each in rivals for count in _arities(each))
    if mention.kind != "identifier" or mention.statement.kind == "template_instantiation":
        return False
    return not scopes.variable(mention) and not any(user.classes(mention.text))


def _arities(function: Declaration) -> range:
    required = [each for each in function.parameters if each.node.kind != "optional_parameter_declaration"]
    return range(len(required), len(function.parameters) + 1)


def _passes_state(source: Source, call: Call, index: int) -> bool | None:
    """Another function of the same name may take something else in that place."""
    argument = call.arguments[index]
    is_state = states.is_state(source, argument)
    if is_state is None or argument.spelling in NULLS:
        declarations = [each for _, each in source.declarations(call.name) if each.kind == "function"]
        taking = [any(p.type_name == "THCState" for p in each.parameters) for each in declarations]
        if not any(taking):
            return False
        is_state = True if all(taking) and _surely_calls(source, call, declarations) else None
    if is_state and (not states.has_no_effect(argument) or states.sets_up_allocator(source, argument)):
        return None
    return is_state


def _surely_calls(source: Source, call: Call, functions: list[Declaration]) -> bool:
    """Whether a call is of one of these, and not of a library's function or member of that name."""
    fitting = [each for each in functions if len(call.arguments) in _arities(each)]
    if call.receiver:
        kind = types.type_of(source, call.receiver)
        owners = [each.node for each in source.classes(kind.name)] if kind else []
        return any(each.owner in owners for each in fitting)
    if not call.qualifier and any(map(source.opens, ("std", "thrust"))):
        return False
    return any(scopes.is_reached_by(each, call.qualifier) for each in fitting)


def _remove_argument(call: Call, index: int) -> Edit:
    if call.node.kind == "init_declarator" and len(call.arguments) == 1:
        return replace(call.argument_list, "")  # `Op op()` would declare a function
    return editing.remove_item(call.arguments, call.arguments[index])


def _blocked(
    takers: dict[_Place, _Declarations], unfixable: set[_Function], settings: Settings
) -> set[_Function]:
    """The unfixable functions, and those that hand their state to something that is not rewritten."""
    givers: dict[_Function, set[_Function]] = {}  # by the function that they hand their state to
    for (taker, index), found in takers.items():
        for source, function in found:
            state = function.parameters[index]
            for user, use in (*((source, use) for use in scopes.uses(state)), *uses_in_macros(source, state)):
                if not states.goes_with_its_call(user, use, settings):
                    call, _ = argument_of(use)
                    givers.setdefault(_function(user, call.name) if call else _Function(""), set()).add(taker)
    blocked = unfixable | (givers.keys() - {taker for taker, _ in takers})
    pending = list(blocked)
    for receiver in pending:
        stuck = givers.get(receiver, set()) - blocked
        blocked |= stuck
        pending += stuck
    return blocked
