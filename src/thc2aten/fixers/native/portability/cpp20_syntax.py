"""Code that was valid C++11 and is not valid C++20, which torch now requires."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.syntax.cpp import Code, Node, declared_by, nodes, replace

# What may stand in front of a constructor's or a destructor's name in its class.
_BEFORE_A_CONSTRUCTOR = (";", "{", "}", ":", "~", ">", "explicit", "inline", "constexpr")
# What follows that name if it has template arguments. Most other mentions fail this, and need no parse.
_ARGUMENTS_THEN_PARAMETERS = re.compile(r"\s*<[^;{}]*>\s*\(")
_ATTRIBUTES = ("__host__", "__device__", "__forceinline__", "__inline__")


@on_file("throw", "template")
def cpp20_syntax(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for offset in code.find("throw"):
        node = code.at(offset) if code.after(offset + len("throw")).text == "(" else None
        if node and node.kind == "throw_specifier" and node.children and source.uses_torch:
            if _follows_a_macro_call(source, node):
                continue
            yield Site(offset, [_without_specification(node)], "C++17 removed exception specifications")
    if not code.mentions("template"):
        return
    for name in {code.after(at + len(word)).text for word in ("class", "struct") for at in code.find(word)}:
        for offset in code.find(name):
            if (site := _constructor_with_arguments(code, name, offset)) and source.uses_torch:
                yield site


def _follows_a_macro_call(source: Source, specifier: Node) -> bool:
    """`unless(ok) throw(error)` reads like a constructor's declaration, and is a statement."""
    function = specifier.parent.child("declarator") if specifier.parent else None
    return function is not None and any(source.macros(function.spelling))


def _without_specification(specifier: Node) -> Edit:
    """A destructor that says nothing may not throw."""
    function = specifier.parent.child("declarator") if specifier.parent else None
    if function and "~" in function.spelling:
        return replace(specifier, "noexcept(false)")
    return Edit(specifier.code.before(specifier.start).end, specifier.end, "")


def _constructor_with_arguments(code: Code, name: str, offset: int) -> Site | None:
    end = offset + len(name)
    if not _ARGUMENTS_THEN_PARAMETERS.match(code.mask, end):
        return None
    previous = code.before(offset).text
    if previous not in (*_BEFORE_A_CONSTRUCTOR, *_ATTRIBUTES) and not previous.isupper():
        return None
    identifier = code.at(offset)
    function = next(iter(declared_by(identifier.statement)), None)
    if not function or function.type or not function.parameter_list or not function.owner:
        return None
    owner = function.owner.child("name")
    if not owner or nodes.name_of(owner).text != name or not function.identifier.holds(identifier):
        return None
    if function.identifier.kind not in ("identifier", "destructor_name"):
        return None
    edit = Edit(end, code.before(function.parameter_list.start).end, "")
    return Site(offset, [edit], "C++20 refuses template arguments in a constructor's name")
