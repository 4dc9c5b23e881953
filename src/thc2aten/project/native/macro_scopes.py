"""What macros and other toolchains' branches may do with a name or an argument, unseen by a tree."""

from collections.abc import Iterable, Iterator
from functools import partial

from thc2aten.project.native.facts import kept, walk_of
from thc2aten.project.project import Source
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Declaration, Node, declared_by, nodes, scopes, words_of
from thc2aten.syntax.cpp.declarations import declarations_of, hidden_in
from thc2aten.syntax.cpp.preprocess import Macro

_ANY_ARGUMENT = "__VA_ARGS__"


def may_be_redeclared(source: Source, use: Node, declared: Declaration) -> bool:
    """Whether a macro may declare the name between a use and the declaration that was found."""
    scope = scopes.scope_of(declared)
    for outer in use.enclosing():
        if outer is scope:
            break
        if declared.name in _declared_in(source, outer):
            return True
    return False


@kept
def _declared_in(source: Source, outer: Node) -> frozenset[str]:
    """What macros may declare for the code that a node holds."""
    walk = walk_of(source, "declared by macros")
    names: set[str] = set()
    if outer.kind == "compound_statement":
        for statement in outer.children:
            if statement.kind == "expression_statement" and statement.first:
                names |= _declared_by_use(source, statement.first, walk, reaches_inside=False)
    elif outer.kind == "macro_statement" and outer.first:
        names |= _declared_by_use(source, outer.first, walk, reaches_inside=True)
    elif outer.kind == "lambda_expression" and (call := nodes.argument_of(outer)[0]):
        if any(source.macros(call.name)):
            names |= _declared_by_use(source, call.node, walk, reaches_inside=True)
    if outer.is_statement and (head := _head_with_no_semicolon(outer)):
        names |= _declared_by_use(source, head, walk, reaches_inside=True)
    return frozenset(names)


def _head_with_no_semicolon(statement: Node) -> Node | None:
    """The `LOOP(i)` of `LOOP(i) statement`, which the tree holds as a statement of its own."""
    previous = statement.code.before(statement.start)
    if previous.text != ")":
        return None
    ahead = statement.code.at(previous.start).statement
    is_sibling = ahead.kind == "expression_statement" and not ahead.holds(statement)
    return ahead.first if is_sibling else None


def _declared_by_use(source: Source, use: Node, walk: Walk, reaches_inside: bool) -> set[str]:
    """What a use of a macro may declare. `reaches_inside` says that code may land anywhere in its body."""
    call = nodes.as_call(use)
    if not call and use.kind != "identifier":
        return set()
    name = call.name if call else use.spelling
    around = use.code.macro_at(use.start)
    definitions = [] if around and around.name == name else _definitions(source, name)
    if not (definitions or name.isupper() or use.inside("macro_statement")):
        return set()
    arguments = [argument.spelling for argument in call.arguments] if call else []
    if not definitions:
        return set(arguments)
    names: set[str] = set()
    for owner, macro in definitions:
        given = dict(zip(macro.parameters or (), arguments, strict=False))
        work_out = partial(_declared_in_body, owner, macro, walk, reaches_inside)
        for found in walk.ask((owner, macro, reaches_inside), work_out, {_ANY_ARGUMENT}):
            if found == _ANY_ARGUMENT or (macro.parameters is None and call):
                names.update(arguments)
            names.add(given.get(found, found))
    return names


@kept
def _definitions(source: Source, name: str) -> list[tuple[Source, Macro]]:
    return list(source.macros(name))


def _declared_in_body(source: Source, macro: Macro, walk: Walk, reaches_inside: bool) -> set[str]:
    block = source.code.block(macro)
    if reaches_inside:
        parts = list(block.walk())
        names = {each.name for node in parts for each in declared_by(node)}
    else:
        parts = block.children
        names = {each.name for each in scopes.declared_in(parts)}
    for node in parts:
        if node.kind == "ERROR":
            names.update(each.name for each in hidden_in(node))
        elif node.kind in ("expression_statement", "macro_statement") and node.first:
            names |= _declared_by_use(source, node.first, walk, reaches_inside)
    return names


def may_be_several(source: Source, argument: Node) -> bool:
    """Whether one written argument may expand to more than one."""
    first = source.code.after(argument.start).text
    if argument.kind == "parameter_pack_expansion" or first == "__VA_ARGS__":
        return True
    for owner, macro in _definitions(source, first):
        body = owner.code.mask[slice(*macro.body)]
        if "__VA_ARGS__" in body or ("," in body and not owner.code.as_value(macro)):
            return True
    return False


def is_expanded(source: Source, node: Node) -> bool:
    """Whether an expression holds a macro or a macro's parameter, and so may be other than it reads."""
    macro = source.code.macro_at(node.start)
    words = words_of(node.spelling)
    if macro and not words.isdisjoint(macro.parameters or ()):
        return True
    return any(any(source.macros(word)) for word in words)


def may_be_spelled_out(source: Source, name: Node) -> bool:
    """Whether a name is the argument of a macro that may quote it or paste it, however indirectly."""
    call, _ = nodes.argument_of(name)
    if not call:
        return False
    if not any(source.macros(call.name)):
        return call.name.isupper()
    return _quotes_or_pastes(source, call.name)


@kept
def _quotes_or_pastes(source: Source, name: str) -> bool:
    return any("#" in owner.code.body_spelling(macro) for owner, macro in _reached(source, [name]))


def _reached(source: Source, words: Iterable[str]) -> Iterator[tuple[Source, Macro]]:
    """The macros that some words use, however indirectly."""
    pending = sorted(words)
    seen = set(pending)
    for word in pending:
        for owner, macro in source.macros(word):
            yield owner, macro
            new = owner.code.free_words(macro) - seen
            seen |= new
            pending += sorted(new)


def has_hidden_uses(source: Source, declared: Declaration) -> bool:
    """Whether a variable may have mentions that `scopes.uses` does not give."""
    if declared.owner or scopes.is_global(declared):
        return True
    code, scope = source.code, scopes.scope_of(declared)
    if code.is_mentioned_unread(declared.name, scope.span):
        return True
    macro = code.macro_at(declared.offset)
    if macro and scope is code.block(macro):
        return True  # it lives on in the code that follows the macro's use
    if code.conditions_at(declared.offset) != code.conditions_at(scope.start):
        namesakes = declarations_of(code, declared.name, scope.span)
        if any(each.offset != declared.offset and scopes.scope_of(each) is scope for each in namesakes):
            return True  # the declarations of several `#if` branches share their uses
    return declared.name in _free_names(source, scope)


@kept
def _free_names(source: Source, scope: Node) -> dict[str, list[tuple[Source, Macro]]]:
    """Each word that the macros of a scope bring into it, with those macros."""
    found: dict[str, list[tuple[Source, Macro]]] = {}
    for owner, macro in _reached(source, words_of(scope.code.mask[scope.start : scope.end])):
        for word in owner.code.free_words(macro):
            found.setdefault(word, []).append((owner, macro))
    return found


def uses_in_macros(source: Source, declared: Declaration) -> Iterator[tuple[Source, Node]]:
    """The mentions of a variable in the bodies of the macros that its scope uses, however indirectly."""
    for owner, macro in _free_names(source, scopes.scope_of(declared)).get(declared.name, ()):
        for offset in owner.code.find(declared.name, macro.body):
            if not owner.code.is_member(offset) and not scopes.lookup(owner.code.at(offset)):
                yield owner, owner.code.at(offset)
