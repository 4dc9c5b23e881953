"""Whether control gets to the end of a function's body."""

from collections.abc import Iterator

from thc2aten.project.native.facts import walk_of
from thc2aten.project.project import Source
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Call, Declaration, Node, nodes, scopes, words_of

_NEVER_RETURN = frozenset(
    """exit _exit _Exit quick_exit abort terminate unreachable __builtin_unreachable __builtin_trap __assume
    __assert_fail longjmp pthread_exit rethrow_exception throw_with_nested pybind11_fail Py_FatalError
    THError _THError AT_ERROR AT_INDEX_ERROR C10_THROW_ERROR CAFFE_THROW FATAL""".split()  # noqa: SIM905
)
_NO_RETURN_MARKS = frozenset({"noreturn", "__noreturn__", "_Noreturn"})
# Macros of the libraries that hide no `return`.
_LIBRARY_MACROS = ("AT_", "TORCH_", "C10_", "TH_", "THC", "THNN_", "CHECK", "DCHECK", "LOG")
_FALSE, _TRUE = ("false", "0", "NULL", "nullptr"), ("true", "1")
_LOOPS = ("while_statement", "for_statement", "for_range_loop", "do_statement")
_JUMPS = ("return_statement", "co_return_statement", "throw_statement", "goto_statement")


def can_end(source: Source, body: Node) -> bool:
    """Whether some way through a body is seen to reach its brace. What cannot be read ends every way."""
    return _completes(source, body, walk_of(source, "endings"))


def has_return(source: Source, body: Node) -> bool:
    """Whether the body may hold a `return` of its own: written, in a macro, or for another toolchain."""
    code = source.code
    if code.is_mentioned_unread("return", body.span):
        return True
    for statement in _own_statements(body):
        head = statement.first if statement.kind in ("expression_statement", "macro_statement") else None
        if head and "return" in source.expansion([code.after(head.start).text]):
            return True
    return not all(_is_in_lambda(code.at(at), body) for at in code.find("return", body.span))


def _is_in_lambda(node: Node, body: Node) -> bool:
    return any(outer.kind == "lambda_expression" and body.holds(outer) for outer in node.enclosing())


def _own_statements(top: Node, *closed: str) -> Iterator[Node]:
    """The statements below a node, less those of lambdas, local classes and the `closed` kinds."""
    pending = list(top.children)
    for node in pending:
        if node.is_statement:
            yield node
        if node.kind not in ("lambda_expression", "field_declaration_list", *closed):
            pending += node.children


def _completes(source: Source, node: Node | None, walk: Walk) -> bool:
    if not node:
        return True
    if node.kind in _JUMPS or node.kind == "ERROR" or node.is_damaged:
        return False
    match node.kind:
        case "compound_statement" | "else_clause" | "labeled_statement" | "attributed_statement":
            statements = [each for each in node.children if each.is_statement]
            return all(_completes(source, each, walk) for each in reversed(statements))
        case "if_statement":
            return _if_completes(source, node, walk)
        case "try_statement":
            blocks = [node.child("body"), *(each.child("body") for each in node.children[1:])]
            return any(_completes(source, block, walk) for block in blocks)
        case "switch_statement":
            return _switch_completes(source, node, walk)
        case "expression_statement" | "macro_statement":
            return not node.first or _gives_back(source, nodes.bare(node.first), walk)
    if node.kind not in _LOOPS or _breaks(node):
        return True
    if node.kind == "do_statement" and not _completes(source, node.child("body"), walk):
        return False
    return node.kind == "for_range_loop" or _test(source, node) not in ("", *_TRUE)


def _test(source: Source, statement: Node) -> str:
    """The condition as it is written, less parentheses. Of a macro, the word that it comes to."""
    condition = statement.child("condition")
    text = condition.spelling.strip("()") if condition else ""
    words = source.expansion([text]) if text.isidentifier() else {text}
    return words.pop() if len(words) == 1 else text


def _breaks(statement: Node) -> bool:
    return any(
        each.kind == "break_statement" for each in _own_statements(statement, *_LOOPS, "switch_statement")
    )


def _if_completes(source: Source, node: Node | None, walk: Walk) -> bool:
    while node and node.kind == "if_statement" and not node.is_damaged:  # a chain of `else if` can be long
        test = _test(source, node)
        if test not in _FALSE and _completes(source, node.child("consequence"), walk):
            return True
        if test in _TRUE:
            return False
        otherwise = node.child("alternative")
        node = otherwise.last if otherwise else None
    return _completes(source, node, walk)


def _switch_completes(source: Source, node: Node, walk: Walk) -> bool:
    """One with no `default` is taken to list every case."""
    body = node.child("body")
    last = body.last if body else None
    if _breaks(node) or not last:
        return True
    return all(_completes(source, each, walk) for each in last.children if each.is_statement)


def _gives_back(source: Source, expression: Node, walk: Walk) -> bool:
    """Whether an expression that is a statement hands control on."""
    while sides := nodes.operands(expression, "<<"):  # LOG(FATAL) << "text"
        expression = sides[0]
        if expression.kind == "identifier" and not expression.spelling.isupper():
            return True  # a stream
    call = nodes.as_call(expression)
    if not call and expression.kind != "identifier":
        return True
    name = call.name if call else expression.spelling
    if name in _NEVER_RETURN or (call and _is_failing_check(source, call)):
        return False
    bodies: Iterator[tuple[Source, Node]]
    if macros := list(source.macros(name)):
        bodies = ((owner, owner.code.block(macro)) for owner, macro in macros)
    elif not call or name.isupper():
        return name.startswith(_LIBRARY_MACROS)
    else:
        declared = [each for _, each in source.declarations(name)]
        if any(source.expansion(_head_words(each)) & _NO_RETURN_MARKS for each in declared):
            return False
        bodies = _definitions(source, name) if declared else iter(())
    return walk.ask(name, lambda: all(_leads_on(owner, body, walk) for owner, body in bodies), True)


def _head_words(declared: Declaration) -> set[str]:
    end = declared.body.start if declared.body else declared.node.end
    return words_of(declared.node.code.mask[declared.start : end])


def _leads_on(source: Source, body: Node, walk: Walk) -> bool:
    if body.inside("function_definition") and has_return(source, body):
        return True
    return _completes(source, body, walk)


def _definitions(source: Source, name: str) -> Iterator[tuple[Source, Node]]:
    for other in source.project.mentioning(name):
        for declared in scopes.outside_functions(other.code).get(name, ()):
            if declared.kind == "function" and declared.body:
                yield other, declared.body


def _is_failing_check(source: Source, call: Call) -> bool:
    """`assert(false)`, `TORCH_CHECK(0 && "text")`, `assert(!"text")` and `LOG(FATAL)`."""
    is_macro = call.name.isupper() or call.name in ("assert", "THAssert", "THArgCheck")
    if not call.arguments or not (is_macro or any(source.macros(call.name))):
        return False
    test = nodes.bare(call.arguments[0])
    parts = nodes.operands(test, "&&") or [test]
    return any(each.spelling in (*_FALSE, "FATAL") or each.spelling.startswith('!"') for each in parts)
