"""A constant that does not fit the template parameter that takes it. Old nvcc converted it as a cast does."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.native import constants, types
from thc2aten.syntax.cpp import Declaration, Node, declared_by, nodes, scopes, words_of, wrap

_FITS_ANY_TYPE = range(2**7)
_LISTS = ("template_argument_list", "template_parameter_list")
# Gates. A wide parameter is far too common to be one, so for those it is the constant, written or named.
_ODD = r"(?:[-~]\s*\(?\s*\d\w*|0[xX]\w{8,}|\d{10}\w*)\)*"
_ODD_ARGUMENT = re.compile(rf"[<,=]\s*\(*{_ODD}\s*(?:[>/]|,[^<(){{}};]{{0,200}}>)")
# Each captures a text that holds the name of a template with a narrow parameter, or of an odd constant.
_DECLARATIONS = (
    re.compile(r"template\s*<[^{};>]*?\b(?:char|short|u?int(?:8|16)_t)\b(?=([^{;]{0,400}))"),
    re.compile(rf"define\s+(\w+)\s+\(*{_ODD}(?![.\w])"),
    re.compile(rf"const(?:expr)?\s[\w\s:]{{0,80}}?\b(\w+)\s*=\s*\(*{_ODD}\s*;"),
)


@on_file()
def narrowing_argument(source: Source, settings: Settings) -> Iterator[Site]:
    for listed in _lists(source):
        for index, item in enumerate(listed.children):
            given = item.child("default_value") if listed.kind == "template_parameter_list" else item
            if not given or given.is_damaged:
                continue
            value = constants.integer(source, given)
            if value is None or value in _FITS_ANY_TYPE:
                continue
            taking = _parameters(source, listed, index) if given is item else _types_of(source, item)
            name = taking.pop() if len(taking) == 1 else ""
            if name in constants.RANGES and value not in constants.RANGES[name]:
                message = f"{given.spelling} does not fit a parameter of type {name}"
                yield Site(given.start, wrap(given, f"static_cast<{name}>(", ")"), message)


def _lists(source: Source) -> list[Node]:
    """The lists of template arguments and parameters that the gates let through."""
    offsets = [match.start() for match in _ODD_ARGUMENT.finditer(source.text)]
    names = set().union(*map(_suspect_names, _declarers(source))) & source.words
    if not (offsets or names) or not any(user.code.is_cuda for user in source.with_includers()):
        return []  # g++ has refused it since C++11
    code = source.code
    offsets += (match.end() - 1 for match in _DECLARATIONS[0].finditer(source.text))
    for name in names:
        for start in code.find(name):
            following = code.after(start + len(name))
            if following.text == "<":
                offsets.append(following.start)
            elif following.text in (",", ">") and code.before(start).text in ("<", ",", "=", "::"):
                offsets.append(start)
    nearby = (each for at in sorted(offsets) for each in (code.at(at), *code.at(at).enclosing()))
    return list(dict.fromkeys(each for each in nearby if each.kind in _LISTS))


def _declarers(source: Source) -> Iterator[Source]:
    """A header may lean on its includers. To look for those of a source would slow every hook call."""
    if source.path.suffix in TRANSLATION_UNITS:
        return source.project.sources([source.path, *source.project.includes.below(source.path)])
    return source.visible_where(_DECLARATIONS, lambda text: any(map(text.may_match, _DECLARATIONS)))


def _suspect_names(source: Source) -> set[str]:
    found = (each for gate in _DECLARATIONS for each in gate.findall(source.text))
    return source.project.remember((_suspect_names, source.content), lambda: words_of(" ".join(found)))


def _parameters(source: Source, arguments: Node, index: int) -> set[str]:
    """The types that the templates of this name take at a place. Empty text stands for any other."""
    name = nodes.name_of(arguments.parent or arguments)
    qualifier = source.code.qualifier(name.start)
    found: set[str] = set()
    for owner, declared in source.declarations(name.spelling):
        if not qualifier or scopes.is_reached_by(declared, qualifier):
            head = declared.node.inside("template_declaration")
            listed = head.child("parameters") if head else None
            parameters = listed.children if listed else []
            if parameters and not _is_specialisation(declared):
                found |= _types_of(owner, parameters[index]) if index < len(parameters) else {""}
    return found


def _is_specialisation(declared: Declaration) -> bool:
    return bool(nodes.template_arguments(declared.identifier))


def _types_of(source: Source, parameter: Node) -> set[str]:
    kinds = (types.declared_type(source, each) for each in declared_by(parameter))
    return {kind.name.removeprefix("std::") if kind and not kind.pointers else "" for kind in kinds} or {""}
