"""Where an entry of a list in a build script ends up. Only plain ways of handing it on are followed."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, callee_of, enclosing, items, left_of, owner_of, part

ELSEWHERE = ""  # code that may do anything with the entry

_HOLDERS = ("list", "tuple", "list_splat", "dictionary", "dictionary_splat", "parenthesized_expression")
_CHOICES = ("boolean_operator", "conditional_expression")
_TESTS = ("if_statement", "elif_clause", "not_operator")
_TAKE_NO_VALUE = ("parameters", "pattern_list", "global_statement", "expression_statement")
_COPIERS = ("builtins.list", "builtins.tuple", "builtins.dict", "copy.copy", "copy.deepcopy")
_ONLY_SHOW = ("builtins.print", "builtins.len")
_OPTIONS = ("include_dirs", "extra_compile_args", "libraries", "extra_link_args", "package_data")


class _Held(NamedTuple):
    """A variable that has taken the entry."""

    name: str
    scope: Node


_Step = Node | _Held | str  # an expression or a variable that holds the entry next, or a destination


def reached_by(entry: Value) -> set[str]:
    """The keywords under which calls to other modules get an entry unchanged, or `ELSEWHERE`."""
    source = entry.source
    return source.module.remember(("destinations", source), lambda: _Routes(source)).from_entry(entry.node)


def needs_the_same_list(module: Module, given: Node) -> bool:
    """Whether a copy would miss what the script adds afterwards, or what torch adds for another builder."""
    if given.type != "identifier":
        return False
    held = _Held(module[given], names.scope_of(given))
    takers, last_addition = module.remember(("sharing", held), lambda: _sharing(module, held))
    return last_addition > given.start_byte or not takers <= {"", _builder(module, given)}


def _sharing(module: Module, held: _Held) -> tuple[set[str], int]:
    """The functions that get a variable as `include_dirs`, and where it is last added to."""
    takers, last_addition = set(), -1
    for mention in edits.references(module, held.name, held.scope):
        takers.add(_builder(module, mention))
        outer = mention.parent or mention
        is_extended = outer.type == "augmented_assignment" and left_of(outer) == mention
        if is_extended or module.field(outer, "attribute") in flow.ADDERS:
            last_addition = mention.start_byte
    return takers, last_addition


def _builder(module: Module, folders: Node) -> str:
    """The function that is given this expression as `include_dirs`."""
    keyword = folders.parent
    if not keyword or keyword.type != "keyword_argument" or part(keyword, "value") != folders:
        return ""
    call = keyword.parent.parent if keyword.parent else None
    return module.field(call, "function") if call and module.field(keyword, "name") == "include_dirs" else ""


class _Routes:
    """The ways through one module. What a variable leads to is worked out once for all its entries."""

    def __init__(self, source: Source) -> None:
        self._source, self._module = source, source.module
        self._next: dict[Node | _Held, list[_Step]] = {}
        self._from_variable: dict[_Held, set[str]] = {}

    def from_entry(self, entry: Node) -> set[str]:
        found: set[str] = set()
        for step in self._reachable(entry, lambda step: isinstance(step, Node)):
            if isinstance(step, str):
                found.add(step)
            elif isinstance(step, _Held):
                found |= self._ends(step)
        return found

    def _ends(self, variable: _Held) -> set[str]:
        known = self._from_variable
        if variable not in known:
            found: set[str] = set()
            for step in self._reachable(variable, lambda step: step not in known):
                if isinstance(step, str):
                    found.add(step)
                elif isinstance(step, _Held):
                    found.update(known.get(step, ()))
            known[variable] = found
        return known[variable]

    def _reachable(self, start: _Step, enters: Callable[[_Step], bool]) -> list[_Step]:
        found, seen = [start], {start}
        for step in found:
            if isinstance(step, str) or not enters(step):
                continue
            if step not in self._next:
                self._next[step] = list(self._steps(step))
            for following in self._next[step]:
                if following not in seen:
                    seen.add(following)
                    found.append(following)
        return found

    def _steps(self, node: Node | _Held) -> Iterator[_Step]:
        module = self._module
        if isinstance(node, _Held):
            yield from edits.references(module, node.name, node.scope)
            return
        outer = node.parent
        if not outer or outer.type in _TESTS:
            return
        kind, operator = outer.type, module.field(outer, "operator")
        if kind in _HOLDERS or kind in _CHOICES or (kind == "binary_operator" and operator == "+"):
            yield outer
        elif kind == "pair" and outer.parent:
            key = module.string_value(part(outer, "key"))
            yield key if key in _OPTIONS else outer.parent
        elif kind == "subscript":
            is_of_a_table = owner_of(outer) == node and items(outer)[-1].type == "string"
            yield outer if is_of_a_table else ELSEWHERE
        elif kind == "list_comprehension":  # of which it is the body
            yield outer
        elif kind in ("assignment", "augmented_assignment"):
            if left_of(outer) != node:
                yield self._stored_in(left_of(outer))
            if outer.parent and outer.parent.type == "assignment":
                yield outer
        elif kind == "default_parameter":
            yield self._stored_in(part(outer, "name"))
        elif kind == "attribute" and (call := edits.call_of(outer)):
            method = module.field(outer, "attribute")
            if method == "copy":
                yield call
            elif method not in flow.ADDERS:
                yield ELSEWHERE
        elif kind in ("argument_list", "keyword_argument"):
            yield from self._passed(node)
        elif kind == "return_statement":
            yield from _calls_of(module, names.scope_of(outer))
        elif kind not in _TAKE_NO_VALUE:
            yield ELSEWHERE

    def _stored_in(self, target: Node) -> _Step:
        module = self._module
        while target.type == "subscript":
            if (key := module.string_value(items(target)[-1])) in _OPTIONS:
                return str(key)
            target = owner_of(target)
        if target.type == "attribute" and module.field(target, "attribute") in _OPTIONS:
            return module.field(target, "attribute")
        if target.type != "identifier" or names.scope_of(target).type == "class_definition":
            return ELSEWHERE
        return _Held(module[target], names.owner(module, module[target], target))

    def _passed(self, argument: Node) -> Iterator[_Step]:
        module = self._module
        call = enclosing(argument, "call")
        if not call or not argument.parent:
            yield ELSEWHERE
            return
        keyword, function = module.field(argument.parent, "name"), callee_of(call)
        own = names.bindings(module, function) if function.type == "identifier" else []
        if own and all(binder.type == "function_definition" for binder in own):
            for definition in own:
                if parameter := _parameter(module, definition, call, argument):
                    yield self._stored_in(parameter)
                else:
                    yield keyword if keyword in _OPTIONS else ELSEWHERE
        elif keyword in _OPTIONS:
            yield keyword
        elif meanings.callee(self._source, call) in _COPIERS:
            yield call
        elif module.field(function, "attribute") in flow.ADDERS:
            yield self._stored_in(owner_of(function))
        elif keyword == "version" and module[function].rpartition(".")[2] != "setup":
            yield ELSEWHERE
        elif meanings.callee(self._source, call) not in _ONLY_SHOW:
            yield keyword or ELSEWHERE


def _parameter(module: Module, definition: Node, call: Node, argument: Node) -> Node | None:
    """The name under which a function of the script takes an argument."""
    parameters = items(definition.child_by_field_name("parameters"))
    plain = [p if p.type == "identifier" else p.child_by_field_name("name") for p in parameters]
    positional, keywords = module.arguments(call)
    if argument in positional:
        index = positional.index(argument)
        is_in_place = not any(each.type.endswith("splat") for each in positional[: index + 1])
        return plain[index] if is_in_place and index < len(plain) else None
    return next((name for name in plain if name and keywords.get(module[name]) == argument), None)


def _calls_of(module: Module, function: Node) -> Iterator[_Step]:
    if names.scope_of(function).type == "class_definition":
        yield ELSEWHERE
        return
    for mention in edits.references(module, module.field(function, "name")):
        if mention.parent != function:
            yield edits.call_of(mention) or ELSEWHERE
