"""What becomes of the value that a function of the project returns, in C++ and through its bindings."""

from collections.abc import Iterator
from enum import IntEnum

from tree_sitter import Node as SyntaxNode

from thc2aten.project import wording
from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Declaration, Node, function_at, nodes
from thc2aten.syntax.cpp.declarations import declaration_at
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import parent_of

_BINDERS = ("def", "def_static", "impl", "op", "RegisterOperators")
_UNREAD = (".mm", ".hip", ".i")


class ResultUse(IntEnum):
    NOT_CALLED = 0
    DROPPED = 1  # by every caller
    OFFERED = 2  # to Python, where no caller is in sight
    MAY_BE_READ = 3


def use_of(source: Source, function: Declaration) -> ResultUse:
    """Goes by the name alone, so the callers of every overload, override and namesake count."""
    return _use(source, function.name, Walk())


def _use(source: Source, name: str, walk: Walk) -> ResultUse:
    def work_out() -> ResultUse:
        worst = ResultUse.NOT_CALLED
        for use in _uses(source, name, walk):
            if (worst := max(worst, use)) is ResultUse.MAY_BE_READ:
                break
        return worst

    return walk.ask(name, work_out, ResultUse.MAY_BE_READ)


def _uses(source: Source, name: str, walk: Walk) -> Iterator[ResultUse]:
    project, is_exported = source.project, False
    for user in project.mentioning(name):
        for offset in user.code.find(name):
            declared = declaration_at(user.code, offset)
            if not declared:
                yield _use_at(user, user.code.at(offset), walk)
            elif declared.kind == "function":
                is_exported = is_exported or wording.has_text(user, 'extern "C"')
    if is_exported:
        yield from _in_python(source, name, may_be_method=False)
    unread = wording.in_other_languages(project, _UNREAD)
    if any(wording.has_word(each, name) for each in unread):
        yield ResultUse.MAY_BE_READ


def _use_at(source: Source, name: Node, walk: Walk) -> ResultUse:
    if name.statement.kind == "template_instantiation":
        return ResultUse.NOT_CALLED
    if name.is_damaged:
        return ResultUse.MAY_BE_READ
    call = nodes.call_at(source.code, name.start)
    if not call:
        return _through_binding(source, nodes.whole_name(name))
    value = nodes.with_parentheses(call.node)
    if (cast := value.parent and nodes.as_cast(value.parent)) and cast[0].spelling == "void":
        return ResultUse.DROPPED
    if statement := nodes.statement_of(value):
        macro = source.code.macro_at(value.start)
        may_be_value = macro and source.code.before(macro.end).end <= value.end  # it ends with no semicolon
        return ResultUse.MAY_BE_READ if may_be_value or _ends_an_expression(statement) else ResultUse.DROPPED
    if not value.inside("return_statement"):
        return ResultUse.MAY_BE_READ
    if closure := next((outer for outer in value.enclosing() if outer.kind == "lambda_expression"), None):
        return _through_binding(source, closure)
    caller = function_at(value)
    is_followed = caller and caller.name.isidentifier() and caller.name != "main"
    return _use(source, caller.name, walk) if caller and is_followed else ResultUse.MAY_BE_READ


def _through_binding(source: Source, function: Node) -> ResultUse:
    bound = _bound_as(function)
    may_be_method = source.code.mentions("class_")
    return (
        max(_in_python(source, bound, may_be_method), default=ResultUse.OFFERED)
        if bound
        else ResultUse.MAY_BE_READ
    )


def _ends_an_expression(statement: Node) -> bool:
    """The last statement of GNU's `({ ... })` is its value."""
    return bool(statement.parent and statement.parent.inside("parenthesized_expression"))


def _bound_as(function: Node) -> str:
    """The `name` of `m.def("name", &function)` and of `m.def("space::name(schema)", function)`."""
    address = function.parent if function.parent and nodes.unary(function.parent, "&") else function
    call, index = nodes.argument_of(address)
    if not call or call.name not in _BINDERS or index != 1 or call.arguments[0].kind != "string_literal":
        return ""
    name = call.arguments[0].text.strip('"').partition("(")[0].rpartition("::")[2]
    return name if name.isidentifier() and not name.startswith("__") else ""


def _in_python(source: Source, name: str, may_be_method: bool) -> Iterator[ResultUse]:
    """A mention counts unless it is seen to mean a function that is written in Python."""
    for script in source.project.containing(name):
        module = script.module
        for lookup in meanings.calls(script, "builtins.getattr"):
            if any(module[text] == name for text in module.nodes("string_content", within=lookup)):
                yield ResultUse.MAY_BE_READ
        for mention in meanings.mentions(script, name):
            found = meanings.definitions(script, mention)
            if all(each and each.node.type == "function_definition" for each in found):
                continue
            if not may_be_method and _is_own_method(script, mention):
                continue
            call = edits.call_of(mention)
            holder = parent_of(call) if call else None
            yield (
                ResultUse.DROPPED
                if holder and holder.type == "expression_statement"
                else ResultUse.MAY_BE_READ
            )


def _is_own_method(script: Source, mention: SyntaxNode) -> bool:
    """`super().name`, or `self.name` where the module defines a function of that name."""
    module, owner = script.module, mention.child_by_field_name("object")
    if owner and owner.type == "call":
        return meanings.callee(script, owner) == "builtins.super"
    defined = (module.field(each, "name") for each in module.nodes("function_definition"))
    return module[owner] == "self" and module.field(mention, "attribute") in defined
