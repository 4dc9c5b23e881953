"""A function that runs off its end. Old compilers returned garbage; g++ now leaves out the `ret`."""

import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Edit, Site, Span
from thc2aten.engine import Settings, on_file
from thc2aten.project import TENSOR, Source
from thc2aten.project.builds import inventory
from thc2aten.project.known import library
from thc2aten.project.native import endings, results, types
from thc2aten.project.native.results import ResultUse
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import Code, Declaration, Node, declared_by, editing, insert, nodes, words_of

_ASSIGNMENTS = tuple(f"operator{sign}=" for sign in ("", *"+-*/%&|^"))
_STREAMS = ("std::ostream", "std::istream", "ostream", "istream")
_MADE_EMPTY = (TENSOR.name, "std::vector", "std::string")
_KNOWN_CLASSES = (*_MADE_EMPTY, "std::tuple", "std::pair")
_OF_HOST_CODE = words_of(
    "static inline extern const constexpr virtual friend __host__ __forceinline__"
    " __inline__ __attribute__ always_inline visibility __declspec dllexport dllimport TORCH_API"
)
# Gates, on the mask: a head with no result or for the GPU, and a body that ends in a plain `return`.
_NO_RESULT = re.compile(r"void [\w~]|__device__|^(?:\w+ ?: )?(?:explicit )?[\w:~]+ ?\(")
_ENDS_IN_RETURN = re.compile(r"[;{}]\s*return\b[^;]*;\s*\}$")


@on_file()
def missing_return(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for span in code.function_bodies:
        if (
            _may_lack_one(code, span)
            and not source.is_read_as_c(span.start)
            and _is_part_of_an_extension(source)
        ):
            body = code.at(span.start)
            definition = body.inside("function_definition")
            function = next(iter(declared_by(definition)), None) if definition else None
            if function and body.span == span and _needs_a_value(source, function):
                if site := _site(source, function, body):
                    yield site


def _may_lack_one(code: Code, body: Span) -> bool:
    mask = code.mask
    head = max(mask.rfind(sign, max(0, body.start - 4000), body.start) for sign in ";}{\x02") + 1
    if _NO_RESULT.search(" ".join(mask[head : body.start].split()).partition("(")[0] + "("):
        return False
    last = mask.rfind("return", *body)
    return last < 0 or not _ENDS_IN_RETURN.match(mask, code.before(last).start, body.end)


def _is_part_of_an_extension(source: Source) -> bool:
    def find() -> set[Path]:
        return {path for extension in inventory.extensions(source.project) for path in extension.sources}

    if source.uses_torch:
        return True
    built = source.project.remember("sources of extensions", find)
    return any(user.path in built for user in source.with_includers())


def _needs_a_value(source: Source, function: Declaration) -> bool:
    """nvcc lets device code end as it always did, and an unknown macro in the head may say `__device__`."""
    if function.name == "main" or not function.type or function.node.is_damaged:
        return False
    marks = function.specifiers - words_of(source.code.mask[function.whole.start : function.node.start])
    marks -= words_of(function.type.spelling)
    marks -= words_of(source.code.mask[function.declarator.start : function.offset])
    if not source.expansion(marks) <= _OF_HOST_CODE:
        return False
    if _stream(function):
        return True
    kind = types.declared_type(source, function)
    if not kind or kind.is_parameter:
        return False
    is_known = library.is_number(kind) or kind.name in _KNOWN_CLASSES or any(source.classes(kind.name))
    return bool(kind.pointers) or is_known


def _site(source: Source, function: Declaration, body: Node) -> Site | None:
    is_sure = not endings.has_return(source, body)
    # Unless they are early ways out or give a status, the `return`s are cases that may cover everything.
    goes_on = is_sure or _ends_in_work(body)
    if not (goes_on or _returns_only_literals(body)) or not endings.can_end(source, body):
        return None
    fault = "has no `return`" if is_sure else "can end with no `return`"
    site = Site(function.offset, message=f"{function.name} {fault}, which now crashes")
    if not function.name.isidentifier():
        value = "*this" if _gives_itself(function) else _stream(function)
        edits = [_returning(body, value)] if value else []
        return site._replace(edits=edits, severity="warning") if goes_on else None
    use, value = results.use_of(source, function), _neutral_value(source, function)
    site = site._replace(edits=[_returning(body, value)] if value else [])
    if value and (
        use is ResultUse.DROPPED or (use is ResultUse.OFFERED and _gave_garbage(source, function, body))
    ):
        return site
    if use is ResultUse.NOT_CALLED or not goes_on:
        return None
    is_error = is_sure and use is not ResultUse.OFFERED and _once_worked(source, function, body)
    if use is not ResultUse.DROPPED:
        site = site._replace(message=f"{site.message}, and a caller may read its result")
    return site._replace(safe=False, severity=None if is_error else "warning")


def _ends_in_work(statement: Node | None) -> bool:
    """Whether the last step of some branch is one with no `return` in it."""
    pending = [statement]
    for each in filter(None, pending):
        if each.kind in ("compound_statement", "else_clause"):
            pending += [one for one in each.children if one.spelling != ";"][-1:]
        elif each.kind != "static_assert_declaration" and not each.code.mentions("return", each.span):
            return True
        elif each.kind == "if_statement":
            pending += (each.child("consequence"), each.child("alternative"))
    return False


def _gave_garbage(source: Source, function: Declaration, body: Node) -> bool:
    """Whether no unseen caller can have relied on the result. That of a last call used to come through."""
    kind = types.declared_type(source, function)
    if not kind or kind.pointers or kind.name not in ("int", "bool"):
        return False  # more than a status was meant
    last = nodes.as_call(body.last.first) if body.last else None
    return not last or all(each.type_name == "void" for _, each in source.declarations(last.name))


def _returns_only_literals(body: Node) -> bool:
    values = [each.first for each in body.walk("return_statement")]
    return bool(values) and all(each and each.kind in ("number_literal", "true", "false") for each in values)


def _once_worked(source: Source, function: Declaration, body: Node) -> bool:
    """Whether working code is likely to get there. Garbage that is taken for an object always crashed."""
    if function.owner or source.code.qualifier(function.offset):
        return False  # the callers of a member cannot be told from those of its namesakes
    if not body.last or _says_something(body.last):
        return False  # a stub, or a library's way to fail
    return library.is_number(types.declared_type(source, function)) or bool(function.pointers)


def _says_something(statement: Node) -> bool:
    """`fail(1, "text")` or `stream << "text"`. A dispatch macro has a text too, and then a lambda."""
    is_plain = statement.kind == "expression_statement" and "{" not in statement.spelling
    return is_plain and any(True for _ in statement.walk("string_literal"))


def _stream(function: Declaration) -> str:
    """The first parameter of `std::ostream& operator<<(std::ostream& out, ...)`."""
    if function.name not in ("operator<<", "operator>>") or len(function.parameters) != 2:
        return ""
    first = function.parameters[0]
    is_passed_on = all(each.declarator.kind == "reference_declarator" for each in (function, first))
    return first.name if is_passed_on and first.type_name == function.type_name in _STREAMS else ""


def _gives_itself(function: Declaration) -> bool:
    """Whether it is an assignment that returns a reference to its own class."""
    qualified = function.identifier.inside("qualified_identifier")
    owner = function.owner.child("name") if function.owner else qualified and qualified.child("scope")
    if function.name not in _ASSIGNMENTS or not owner or not function.type:
        return False
    is_own = nodes.name_of(owner).spelling == nodes.name_of(function.type).spelling
    return is_own and function.declarator.kind == "reference_declarator"


def _neutral_value(source: Source, function: Declaration) -> str:
    kind = types.declared_type(source, function)
    if not kind or function.declarator.kind == "reference_declarator":
        return ""
    if kind.pointers:
        return "nullptr"
    if library.is_number(kind):
        if kind.name == "bool":
            return "false"
        is_plain = not kind.name.startswith(("cuda", "__", "half")) and kind.name[-1] not in "234"
        return "0" if is_plain else "{}"
    return "{}" if kind.name in _MADE_EMPTY else ""


def _returning(body: Node, value: str) -> Edit:
    """Just ahead of the brace, it is outside any comment or `#if` around the last statement."""
    text, brace = body.code.text, body.end - 1
    end = body.start + len(text[body.start : brace].rstrip())
    if layout.line_start(text, brace) <= end:
        return insert(end, f" return {value}; " if end == brace else f" return {value};")
    if body.last:
        return insert(end, f"{editing.line_break(body.last)}return {value};")
    return insert(end, f"{editing.line_break(body)}  return {value};")
