"""The project's own native functions, and which of them a call or a body may lead to, across files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from thc2aten.core.model import Span
from thc2aten.project.builds import compiled
from thc2aten.project.native.facts import kept
from thc2aten.project.project import Source
from thc2aten.syntax.cpp import Call, Declaration, Node, declared_by, function_at, nodes, scopes, words_of
from thc2aten.syntax.cpp.preprocess import Macro


@dataclass(frozen=True)
class Function:
    """The definition of a function, a method or a kernel; or a lambda, or a macro."""

    source: Source
    name: str  # empty for a lambda
    span: Span  # the body, and a constructor's initialisers
    declared: Declaration | None = field(default=None, compare=False)
    macro: Macro | None = field(default=None, compare=False)

    @staticmethod
    def of(source: Source, declared: Declaration) -> Function:
        return Function(source, declared.name, Span(declared.declarator.end, declared.node.end), declared)

    @staticmethod
    def of_lambda(source: Source, expression: Node) -> Function:
        return Function(source, "", (expression.child("body") or expression).span)

    @property
    def offset(self) -> int:
        """Where a finding about it stands."""
        return self.declared.offset if self.declared else self.span.start

    @property
    def body(self) -> Node:
        if self.macro:
            return self.source.code.block(self.macro)
        return (self.declared and self.declared.body) or self.source.code.at(self.span.start)

    @cached_property
    def parameters(self) -> list[Declaration]:
        """Empty for a macro, whose own are plain names."""
        if self.declared:
            return self.declared.parameters
        expression = self.body.inside("lambda_expression")
        head = expression.child("declarator") if expression else None
        listed = head.child("parameters") if head else None
        return [each for node in listed.children for each in declared_by(node)] if listed else []

    @cached_property
    def words(self) -> set[str]:
        """The words of its body. Asking costs no parse."""
        return words_of(self.source.code.mask[self.span.start : self.span.end])

    @property
    def is_kernel(self) -> bool:
        return "__global__" in self._specifiers

    @property
    def is_host(self) -> bool:
        """Whether the host may run it."""
        return "__host__" in self._specifiers or self._specifiers.isdisjoint(("__global__", "__device__"))

    @cached_property
    def _specifiers(self) -> set[str]:
        return self.source.expansion(self.declared.specifiers) if self.declared else set()


def around(source: Source, node: Node) -> Function | None:
    """The named function or the macro that holds a node."""
    if macro := source.code.macro_at(node.start):
        return _of_macro(source, macro)
    declared = function_at(node)
    return Function.of(source, declared) if declared else None


def called(source: Source, call: Call) -> list[Function]:
    """The definitions that a call or a launch may mean, in any `#if` branch. Empty for a library's.

    Overloads are told apart only by how many arguments they take.
    """
    if not call.receiver and (macros := _macros(source, call.name)):
        return macros
    if not call.receiver and scopes.variable(call.identifier):
        return []
    return [each for each in meant_by(source, call.identifier) if _takes(each, len(call.arguments))]


def meant_by(source: Source, identifier: Node) -> list[Function]:
    """The functions that a name may mean, with the qualifier or the receiver that it has."""
    found = _named(source, identifier.spelling)
    if nodes.receiver_of(identifier):
        return [each for each in found if each.declared and _may_be_a_method(each.declared)]
    if qualifier := source.code.qualifier(identifier.start):
        return [each for each in found if each.declared and _may_be_in(each.declared, qualifier)]
    return found


def reached(roots: Iterable[Function]) -> list[Function]:
    """The roots, and all that the host code among them may lead to. It errs toward too many.

    A name leads to its functions whether or not it is called, and a class to all of its methods.
    """
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for function in found:
        if function.is_host:
            new = [each for each in mentioned(function) if each not in seen]
            seen.update(new)
            found += new
    return found


def mentioned(function: Function) -> list[Function]:
    """The functions and macros that one body names, and the methods of the classes that it handles."""
    return _mentioned(function.source, function)


@kept
def _mentioned(source: Source, function: Function) -> list[Function]:
    declared = function.declared
    named = (each for name in _own_names_in(function) for each in _behind(source, name))
    types = _type_words([declared, *declared.parameters]) if declared else []
    unnamed = (each for word in types for each in _methods(source, word) if _runs_unnamed(each))
    return list(dict.fromkeys([*named, *unnamed]))


def undefined(function: Function) -> list[str]:
    """The functions that a body names, which the project declares and does not define: a binary has them."""
    source = function.source
    return [
        name for name in _own_names_in(function) if _prototypes(source, name) and not _named(source, name)
    ]


def nearest(path: Path, sources: Iterable[Source]) -> list[Source]:
    """Those whose folders have the most in common with a path."""
    nearness = {source: len(os.path.commonpath([source.path, path])) for source in sources}
    best = max(nearness.values(), default=0)
    return [source for source in nearness if nearness[source] == best]


def _of_macro(source: Source, macro: Macro) -> Function:
    return Function(source, macro.name, macro.body, macro=macro)


def _macros(source: Source, name: str) -> list[Function]:
    return [_of_macro(owner, macro) for owner, macro in source.macros(name)]


def _own_names_in(function: Function) -> list[str]:
    return sorted(function.words & names_in_sight(function.source))


@kept
def names_in_sight(source: Source) -> set[str]:
    """All that the project declares outside functions, or defines as a macro."""
    codes = [each.code for each in source.visible()]
    return set().union(*map(scopes.outside_functions, codes), *(code.macros_named for code in codes))


@kept
def _behind(source: Source, name: str) -> list[Function]:
    return [*_macros(source, name), *_named(source, name), *_methods(source, name)]


@kept
def _named(source: Source, name: str) -> list[Function]:
    """The definitions in sight, and those that a prototype in sight may be linked to."""
    in_sight = [
        Function.of(owner, each)
        for owner, each in source.declarations(name)
        if each.kind == "function" and each.body
    ]
    return list(dict.fromkeys([*in_sight, *(_linked(source, name) if _prototypes(source, name) else ())]))


def _prototypes(source: Source, name: str) -> list[Declaration]:
    return [each for _, each in source.declarations(name) if each.kind == "function" and not each.body]


def _linked(user: Source, name: str) -> list[Function]:
    """Extensions are often copies of each other, so the user's own files come first, and then the nearest."""
    candidates = user.project.mentioning(min(words_of(name), default=name))  # `~A` is not a word
    definitions = {source: found for source in candidates if (found := _exported_by(source, name))}
    if len(definitions) < 2:
        return [each for found in definitions.values() for each in found]
    extensions = set(compiled.extensions_of(user))
    own = [source for source in definitions if not extensions.isdisjoint(compiled.extensions_of(source))]
    return [each for source in own or nearest(user.path, definitions) for each in definitions[source]]


def _exported_by(source: Source, name: str) -> list[Function]:
    declared = scopes.outside_functions(source.code).get(name, ())
    defined = [each for each in declared if each.kind == "function" and each.body]
    return [Function.of(source, each) for each in defined if each.owner or "static" not in each.specifiers]


@kept
def _methods(source: Source, type_name: str) -> list[Function]:
    """Also those of what it is an alias of, derives from or holds, whose constructors run with no mention."""
    found: list[Function] = []
    names = [type_name]
    for name in names:
        for owner, definition in source.declarations(name):
            parts = []
            if definition.kind == "alias" and not definition.owner:
                parts = _type_words([definition])
            elif definition.kind == "class" and definition.body:
                members = list(scopes.declared_in(definition.body.children))
                found += (each for member in members for each in _definitions(owner, name, member))
                parts = _type_words(each for each in members if each.kind == "variable")
                parts += (nodes.name_of(base).spelling for base in scopes.base_names(definition.node))
            names += (part for part in parts if part not in names)
    return found


def _definitions(source: Source, class_name: str, member: Declaration) -> Iterator[Function]:
    if member.kind == "function" and member.body:
        yield Function.of(source, member)
    elif member.kind == "function":
        for each in _linked(source, member.name):
            if each.declared and class_name in each.declared.specifiers:  # the `A::` ahead of its name
                yield each


def _runs_unnamed(method: Function) -> bool:
    """A constructor, a destructor or an operator."""
    return not (method.declared and method.declared.type and method.name.isidentifier())


def _type_words(declarations: Iterable[Declaration]) -> list[str]:
    return sorted({word for each in declarations if each.type for word in words_of(each.type_name)})


def _may_be_a_method(declared: Declaration) -> bool:
    return bool(declared.owner or declared.node.code.qualifier(declared.offset))


def _may_be_in(declared: Declaration, qualifier: str) -> bool:
    is_of_a_template = ">" in qualifier or ">" in declared.node.code.qualifier(declared.offset)
    return scopes.is_reached_by(declared, qualifier) or (is_of_a_template and _may_be_a_method(declared))


def _takes(function: Function, count: int) -> bool:
    """A prototype may give defaults, so any later parameter may be left out."""
    listed = function.declared.parameter_list if function.declared else None
    return count <= len(function.parameters) or (listed is not None and "..." in listed.spelling)
