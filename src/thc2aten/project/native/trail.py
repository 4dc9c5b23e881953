"""Follows a value through variables, choices, and the project's own functions and macros."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from thc2aten.project.native import functions
from thc2aten.project.native.facts import kept
from thc2aten.project.native.functions import Function
from thc2aten.project.project import Source
from thc2aten.syntax.cpp import Call, Declaration, Node, declared_by, nodes, scopes, words_of
from thc2aten.syntax.cpp.preprocess import Macro

Calls = tuple[tuple[Source, Node], ...]  # the innermost is last

_MAX_CALLS = 3  # that a value is followed back out of
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
_State = TypeVar("_State", bound=Hashable)


class Trail(Generic[_State]):
    """Gives each expression that has the value, once for each state. The reader adds what only it knows."""

    def __init__(self, calls: Calls = ()) -> None:
        self.calls = calls  # those that the expression in hand is within
        self._pending: list[tuple[Source, Node, _State, Calls]] = []
        self._seen: set[tuple[Node, _State, Calls]] = set()

    def __iter__(self) -> Iterator[tuple[Source, Node, _State]]:
        while self._pending:
            source, node, state, self.calls = self._pending.pop()
            yield source, node, state

    def add(self, source: Source, node: Node, state: _State) -> None:
        node = nodes.with_parentheses(node)
        if (node, state, self.calls) not in self._seen:
            self._seen.add((node, state, self.calls))
            self._pending.append((source, node, state, self.calls))

    def add_variable(self, source: Source, declared: Declaration, state: _State, after: int = 0) -> None:
        """Takes the mentions of a variable that gets the value, those in the macros that it meets too."""
        hidden = _in_macros(source, declared)
        mentions = sorted((*scopes.uses(declared), *hidden), key=lambda each: each.start)
        for mention, held in self.holding(source, [each for each in mentions if each.start > after], state):
            if mention not in hidden:
                self.add(source, mention, held)
                continue
            call = nodes.call_at(source.code, mention.start)
            with self._within((*self.calls, (source, call.node if call else mention))):
                for owner, node in hidden[mention]:
                    self.add(owner, node, held)

    def holding(self, source: Source, mentions: list[Node], state: _State) -> Iterator[tuple[Node, _State]]:
        """Those mentions of a variable that may give the value, each with its state there."""
        return ((mention, state) for mention in _until_rebound(source, mentions))

    def receiving(self, declared: Declaration, state: _State) -> _State:
        """The state of a value once a variable or a parameter has taken it."""
        return state

    def pass_on(self, source: Source, node: Node, state: _State) -> bool:
        """Follows the value one step, if that step is the same for values of any kind."""
        call, index = nodes.argument_of(node)
        if (choice := node.inside("conditional_expression")) and node.role != "condition":
            self.add(source, choice, state)
        elif (declared := scopes.assigned_variable(node)) and scopes.is_local(declared):
            # A loop brings the value back to the mentions above it.
            loops = (
                each for each in node.enclosing() if each.kind in _LOOPS and each.start > declared.offset
            )
            for start in (node.start, *(each.start for each in loops)):
                self.add_variable(source, declared, self.receiving(declared, state), after=start)
        elif node.role == "right" and (loop := node.inside("for_range_loop")):
            for each in declared_by(loop):
                self.add_variable(source, each, state)
        elif call and (callees := functions.called(source, call)):
            entered = [self._enter(source, call, callee, index, state) for callee in callees]
            return all(entered)
        elif self.calls and (node.inside("return_statement") or _is_value_of_macro(node)):
            caller, result = self.calls[-1]
            with self._within(self.calls[:-1]):
                self.add(caller, result, state)
        else:
            return False
        return True

    def _enter(self, source: Source, call: Call, callee: Function, index: int, state: _State) -> bool:
        mentions = parameter_uses(callee, index)
        if mentions is None:
            return False
        is_result_used = not nodes.statement_of(call.node) or _is_value_of_macro(call.node)
        with self._within((*self.calls, (source, call.node)) if is_result_used else ()):
            if callee.macro:
                for mention, held in self.holding(callee.source, mentions, state):
                    self.add(callee.source, mention, held)
            elif (parameter := callee.parameters[index]).name:
                self.add_variable(callee.source, parameter, self.receiving(parameter, state))
        return True

    @contextmanager
    def _within(self, calls: Calls) -> Iterator[None]:
        before, self.calls = self.calls, calls[-_MAX_CALLS:]
        yield
        self.calls = before


def parameter_uses(function: Function, index: int) -> list[Node] | None:
    """None if no named parameter has that place, as with `...`."""
    if macro := function.macro:
        code, names = function.source.code, macro.parameters or ()
        if index >= len(names) or not names[index].isidentifier():
            return None
        named = (at for at in code.find(names[index], macro.body) if code.before(at).text != "#")
        return [code.at(offset) for offset in named if not code.is_member(offset)]
    parameters = function.parameters
    if index >= len(parameters) or parameters[index].node.kind == "variadic_parameter_declaration":
        return None
    return list(scopes.uses(parameters[index])) if parameters[index].name else []


def covers(statement: Node, other: Node) -> bool:
    """Whether a statement is in a block that holds the other node, under no further `#if`."""
    block, code = statement.inside("compound_statement"), statement.code
    if not block or not block.holds(other):
        return False
    return set(code.conditions_at(statement.start)) <= set(code.conditions_at(other.start))


def _until_rebound(source: Source, mentions: Iterable[Node]) -> Iterator[Node]:
    """The mentions of a variable that may read the value that it had before the first."""
    rebindings: list[Node] = []
    for mention in mentions:
        if any(each.end <= mention.start and covers(each, mention) for each in rebindings):
            continue
        if not nodes.assigned_value(mention) or any(source.macros(mention.spelling)):
            yield mention
        elif mention.parent and (statement := nodes.statement_of(mention.parent)):
            rebindings.append(_if_present(statement, mention.spelling) or statement)


def _if_present(statement: Node, name: str) -> Node | None:
    """The `if (name)` around a statement. Where that fails, there is no value to follow."""
    choice = statement.inside("if_statement")
    condition = choice.child("condition") if choice and not choice.child("alternative") else None
    tests = (f"({name})", f"({name}.has_value())", f"({name}.defined())")
    return choice if condition and condition.spelling in tests else None


@kept
def _in_macros(source: Source, declared: Declaration) -> dict[Node, list[tuple[Source, Node]]]:
    """For each use of a macro that is defined outside a variable's scope, where it names the variable."""
    scope, name, code = scopes.scope_of(declared), declared.name, source.code
    found: dict[Node, list[tuple[Source, Node]]] = {}
    for word, macros in _macros_used(source, scope).items():
        named = [
            (owner, owner.code.at(offset))
            for owner, macro in macros
            if name in owner.code.free_words(macro)
            for offset in owner.code.find(name, macro.body)
            if not owner.code.is_member(offset)
        ]
        found.update((code.at(offset), named) for offset in (code.find(word, scope.span) if named else ()))
    return found


@kept
def _macros_used(source: Source, scope: Node) -> dict[str, list[tuple[Source, Macro]]]:
    """By each word of a scope, the macros from outside it that the word leads to."""
    found: dict[str, list[tuple[Source, Macro]]] = {}
    for word in sorted(
        words_of(source.code.mask[scope.start : scope.end]) & functions.names_in_sight(source)
    ):
        macros = list(source.macros(word))
        for owner, macro in macros:
            inner = (each for name in owner.code.free_words(macro) for each in source.macros(name))
            macros += [each for each in inner if each not in macros]
        found[word] = [(o, m) for o, m in macros if o is not source or not scope.start < m.end < scope.end]
    return {word: macros for word, macros in found.items() if macros}


def _is_value_of_macro(node: Node) -> bool:
    macro = node.code.macro_at(node.start)
    value = node.code.as_value(macro) if macro else None
    return value is not None and value.span == node.span
