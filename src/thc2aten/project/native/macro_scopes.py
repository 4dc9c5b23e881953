"""What macros and other toolchains' branches may do with a name or an argument, unseen by a tree."""

from collections.abc import Iterator
from functools import partial

from thc2aten.project.project import Source
from thc2aten.syntax.cpp import Declaration, Node, declared_by, nodes, scopes, words_of
from thc2aten.syntax.cpp.declarations import declarations_of, hidden_in
from thc2aten.syntax.cpp.preprocess import Macro

_MAX_NESTING = 6


def may_be_redeclared(source: Source, use: Node, declared: Declaration) -> bool:
    """Whether a macro may declare the name between a use and the declaration that was found."""
    scope = scopes.scope_of(declared)
    for outer in use.enclosing():
        if outer is scope:
            break
        if declared.name in source.project.remember((outer, "macros"), partial(_declared_in, source, outer)):
            return True
    return False


def _declared_in(source: Source, outer: Node) -> set[str]:
    """What macros may declare for the code that a node holds."""
    names: set[str] = set()
    if outer.kind == "compound_statement":
        for statement in outer.children:
            if statement.kind == "expression_statement" and statement.children:
                names |= _declared_by_use(source, statement.children[0], reaches_inside=False)
    elif outer.kind == "macro_statement":
        names |= _declared_by_use(source, outer.children[0], reaches_inside=True)
    elif outer.kind == "lambda_expression" and (call := nodes.argument_of(outer)[0]):
        if any(source.macros(call.name)):
            names |= _declared_by_use(source, call.node, reaches_inside=True)
    if outer.is_statement and (head := _head_with_no_semicolon(outer)):
        names |= _declared_by_use(source, head, reaches_inside=True)
    return names


def _head_with_no_semicolon(statement: Node) -> Node | None:
    """The `LOOP(i)` of `LOOP(i) statement`, which the tree holds as a statement of its own."""
    previous = statement.code.before(statement.start)
    if previous.text != ")":
        return None
    ahead = statement.code.at(previous.start).statement
    is_sibling = ahead.kind == "expression_statement" and not ahead.holds(statement)
    return ahead.children[0] if is_sibling and ahead.children else None


def _declared_by_use(source: Source, use: Node, reaches_inside: bool, depth: int = 0) -> set[str]:
    """`reaches_inside` says that the code in question may land anywhere in the macro's body."""
    call = nodes.as_call(use)
    if not call and use.kind != "identifier":
        return set()
    name = call.name if call else use.spelling
    arguments = [argument.spelling for argument in call.arguments] if call else []
    definitions = list(source.macros(name))
    if not definitions or depth > _MAX_NESTING:
        return set(arguments) if name.isupper() or use.inside("macro_statement") else set()
    names: set[str] = set()
    for owner, macro in definitions:
        given = dict(zip(macro.parameters or (), arguments, strict=False))
        for found in _declared_in_body(owner, macro, reaches_inside, depth):
            if found == "__VA_ARGS__" or (macro.parameters is None and call):
                names.update(arguments)
            names.add(given.get(found, found))
    return names


def _declared_in_body(source: Source, macro: Macro, reaches_inside: bool, depth: int) -> Iterator[str]:
    top = source.code.body(macro).children[0]
    if not reaches_inside:
        yield from (each.name for each in scopes.declared_in(top.children))
    for node in top.walk() if reaches_inside else top.children:
        if reaches_inside:
            yield from (each.name for each in declared_by(node))
        if node.kind == "ERROR":
            yield from (each.name for each in hidden_in(node))
        elif node.kind in ("expression_statement", "macro_statement") and node.children:
            yield from _declared_by_use(source, node.children[0], reaches_inside, depth + 1)


def may_be_several(source: Source, argument: Node) -> bool:
    """Whether one written argument may expand to more than one."""
    first = source.code.after(argument.start).text
    if argument.kind == "parameter_pack_expansion" or first == "__VA_ARGS__":
        return True
    for owner, macro in source.macros(first):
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
    pending = [call.name]
    for each in pending:
        for owner, macro in source.macros(each):
            body = owner.code.spelling(*macro.body)
            if "#" in body:
                return True
            pending += sorted(words_of(body) - set(pending))
    return False


def has_hidden_uses(source: Source, declared: Declaration) -> bool:
    """Whether a variable may have mentions that `scopes.uses` does not give."""
    if declared.owner or scopes.is_global(declared):
        return True
    code, scope = source.code, scopes.scope_of(declared)
    if code.is_mentioned_unread(declared.name, scope.span):
        return True
    macro = code.macro_at(declared.offset)
    if macro and scope is code.body(macro).children[0]:
        return True  # it lives on in the code that follows the macro's use
    if code.conditions_at(declared.offset) != code.conditions_at(scope.start):
        namesakes = declarations_of(code, declared.name, scope.span)
        if any(each.offset != declared.offset and scopes.scope_of(each) is scope for each in namesakes):
            return True  # the declarations of several `#if` branches share their uses

    def free_names() -> set[str]:
        used = words_of(code.mask[scope.start : scope.end])
        return source.expansion(word for word in sorted(used) if any(source.macros(word)))

    return declared.name in source.project.remember((scope, "free names"), free_names)


def uses_in_macros(source: Source, declared: Declaration) -> Iterator[tuple[Source, Node]]:
    """The mentions of a variable in the bodies of the macros that its scope uses, however indirectly."""
    pending = sorted(words_of(scopes.scope_of(declared).spelling))
    for word in pending:
        for owner, macro in source.macros(word):
            free = words_of(owner.code.spelling(*macro.body)) - set(macro.parameters or ())
            pending += sorted(free - set(pending))
            for offset in owner.code.find(declared.name, macro.body) if declared.name in free else ():
                if not owner.code.is_member(offset) and not scopes.lookup(owner.code.at(offset)):
                    yield owner, owner.code.at(offset)
