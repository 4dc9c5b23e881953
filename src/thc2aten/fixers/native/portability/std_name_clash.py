"""A name of the project's that C++20 took. It changes in every file that shares it, or in none."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.native.cuda.device_code import is_device_code
from thc2aten.project import TENSOR, Project, Source, Type, wording
from thc2aten.project.guards import cpp as guards
from thc2aten.project.known import library, targets
from thc2aten.project.native import macro_scopes, mentions, reach, types
from thc2aten.syntax.cpp import Call, Declaration, Node, declarations_of, nodes, scopes
from thc2aten.syntax.cpp.conditions import evaluate
from thc2aten.syntax.cpp.declarations import declaration_at

_KEYWORDS = ("concept", "requires", "consteval", "constinit")
# After `using namespace std`, a global type or variable of one of these names is ambiguous.
_NEW_IN_STD = ("byte", "span", "barrier", "latch", "identity", "sample")
_AFTER_A_VARIABLE = ("=", ",", ";", ")", "[", ":")
# These may include a header, and are not migrated: Objective-C++, HIP, SWIG and templates.
_UNREAD = (".mm", ".hip", ".i", ".in", ".jinja", ".j2")


@on_project("c++")
def std_name_clash(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    sources = list(project.sources(selected))
    for name in ("lerp", *_KEYWORDS, *_NEW_IN_STD):
        if not any(source.may_name(name) for source in sources):
            continue
        done: set[Source] = set()
        for source in project.mentioning(name):
            offset = None if source in done else _clash(source, name)
            if offset is not None:
                users = _sharing(source, name)
                done.update(users)
                yield _rename(source, name, offset, users)


def _clash(source: Source, name: str) -> int | None:
    code = source.code
    if name in _KEYWORDS:  # no grammar reads these as names
        declared = filter(code.may_declare, code.find(name))
        found = [offset for offset in declared if code.after(offset + len(name)).text in _AFTER_A_VARIABLE]
    elif any(map(code.may_declare, code.find(name))) and (name == "lerp" or source.opens("std")):
        found = _clashing(source, name)
    else:
        return None
    is_cuda = (user.path.suffix in (".cu", ".cuh") for user in source.with_includers())
    return found[0] if found and (source.uses_torch or any(is_cuda)) else None


def _clashing(source: Source, name: str) -> list[int]:
    """The ambiguous declarations, but for those that the project keeps for older standards."""
    offsets = (each.offset for each in declarations_of(source.code, name) if _is_ambiguous(each))
    return [offset for offset in offsets if not guards.is_hidden_from_newest_standard(source.code, offset)]


def _is_ambiguous(declared: Declaration) -> bool:
    if not scopes.is_at_top(declared):
        return False
    taken = [(each.type_name, each.pointers) for each in declared.parameters]
    if declared.name == "lerp":
        return taken in ([("float", 0)] * 3, [("double", 0)] * 3)
    return declared.kind in ("class", "variable", "alias")


def _sharing(owner: Source, name: str) -> list[Source]:
    """The files that may mean the same by the name: through an include, or through the linker."""
    users = {owner: None}
    pending = [owner]
    is_linked = False
    for user in pending:
        declarations = [each for each in declarations_of(user.code, name) if scopes.is_global(each)]
        is_shared = declarations or user is owner or _declares_ahead(user, name)
        others = [each for each in user.mentioning(name) if each.code.writes(name)] if is_shared else []
        if not is_linked and any(map(_is_linked, declarations)):
            is_linked = True
            for other in user.project.mentioning(name):
                if any(map(_is_linked, declarations_of(other.code, name))):
                    others.append(other)
        for other in others:
            if other not in users:
                users[other] = None
                pending.append(other)
    return list(users)


def _declares_ahead(source: Source, name: str) -> bool:
    return any(source.code.before(offset).text in ("class", "struct") for offset in source.code.find(name))


def _is_linked(declared: Declaration) -> bool:
    if declared.kind == "class" or (
        declared.kind == "alias" and declared.type and declared.type.child("body")
    ):
        return scopes.is_global(declared)  # its name is part of the symbol of each function that takes it
    if declared.kind not in ("function", "variable") or not scopes.is_global(declared):
        return False
    return declared.specifiers.isdisjoint(("static", "inline", "__forceinline__", "constexpr"))


def _rename(owner: Source, name: str, offset: int, users: list[Source]) -> Site:
    new_name = "own_" + name if name == "lerp" else name + "_"
    fault = "a keyword in C++20" if name in _KEYWORDS else f"now ambiguous with std::{name}"
    site = Site(offset, message=f"{name} is {fault}", path=owner.path)
    if any(mentions.in_file(user, new_name) or user.code.is_mentioned_unread(name) for user in users):
        return site
    is_sure = name in _KEYWORDS or not any(_has_namesake(user, name) for user in users)
    if _has_reader_that_stays(owner.project, name, users):
        is_sure = False
    declared_under = _conditions_of_declarations(name, users)
    edits = []
    for user in users:
        for use in user.code.find(name):
            is_ours = _means_ours(user, name, use)
            if is_ours and not any(_hold_at(user, use, tests) for tests in declared_under):
                is_ours = None  # where the `#if` fails, the name is a library's
            if is_ours is not False:
                edits.append(Edit(use, use + len(name), new_name, user.path))
            if is_ours is None:
                is_sure = False
    return site._replace(edits=edits, safe=is_sure)


def _conditions_of_declarations(name: str, users: list[Source]) -> set[tuple[str, ...]]:
    """An `#if` that declares the name in both of its branches restricts nothing."""
    if name in _KEYWORDS:
        return {()}
    found = {user.code.conditions_at(offset) for user in users for offset in _clashing(user, name)}
    return found | {tests[:-1] for tests in found if tests and (*tests[:-1], f"!({tests[-1]})") in found}


def _hold_at(source: Source, offset: int, tests: tuple[str, ...]) -> bool:
    known = dict(targets.NEWEST_STANDARD_MACROS)
    if source.path.suffix in (".cu", ".cuh"):
        known["__CUDACC__"] = 1
    return all(test in source.code.conditions_at(offset) or evaluate(test, [known]) for test in tests)


def _has_reader_that_stays(project: Project, name: str, users: list[Source]) -> bool:
    """Whether code that is not renamed takes the name from one of the files, or from their library."""
    if any(map(reach.text_compiler, users)):
        return True  # Python joins it with other text, and asks for its symbols by name
    unread = wording.in_other_languages(project, _UNREAD)
    for reader in (*unread, *wording.scripts_with(project, "#include", "load_inline")):
        if reader not in users and wording.has_word(reader, name):
            if any(wording.has_text(reader, user.path.name) for user in users):
                return True
    if any(user.is_c or wording.has_text(user, 'extern "C"') for user in users):
        if any(wording.has_word(each, name) for each in wording.scripts_with(project, "ctypes", "cffi")):
            return True
    others = (each for each in project.mentioning(name) if each not in users)
    return any(each.code.writes(name) for each in others) and _is_forced_in(project, users)


def _is_forced_in(project: Project, headers: list[Source]) -> bool:
    """Whether the compiler's `-include` brings a header, so that a file may use it without naming it."""
    names = "|".join(re.escape(header.path.name) for header in headers)
    option = re.compile(rf"-include\b\W*.*(?:{names})")
    builds = (*project.sources(project.files("build")), *project.containing("-include"))
    return any(wording.has_match(build, option) for build in builds)


def _has_namesake(source: Source, name: str) -> bool:
    """Whether the name is also in a namespace or behind `using`, so that a mention may mean either."""
    for declared in declarations_of(source.code, name):
        if declared.kind == "import" or source.code.macro_at(declared.offset):
            return True
        if scopes.is_global(declared) and not scopes.is_at_top(declared):
            return True
    return False


def _means_ours(source: Source, name: str, offset: int) -> bool | None:
    """Whether a mention is of the global name, and not of a member, a local or a library's function."""
    code = source.code
    macro = code.macro_at(offset)
    if macro and name in (macro.parameters or ()):
        return False
    if name in _KEYWORDS:
        following = code.after(offset + len(name)).text
        may_be_keyword = following.isidentifier() or following in ("(", "{")
        return None if may_be_keyword or macro_scopes.may_be_spelled_out(source, code.at(offset)) else True
    classes = [each.node for each in source.classes(name) if scopes.is_at_top(each)]
    if qualifier := code.qualifier(offset):
        if code.text[code.before(offset).start - 1].isspace():
            return None  # `EXPORT ::byte f();` starts with a macro, not with a scope
        return bool(classes) and _is_constructor_of(name, qualifier, code.at(offset))
    if code.is_member(offset):
        return False
    node = code.at(offset)
    if node.inside("offsetof_expression") and code.before(offset).text == ",":
        return False
    declared = declaration_at(code, offset) or scopes.lookup(node, name, source.classes)
    if any(outer.kind == "friend_declaration" for outer in node.enclosing()) and name == "lerp":
        return None  # it is written in a class, and called like a global
    if node.is_damaged or (declared and declared.kind == "unknown" and not declared.parameter_list):
        return None  # overloads with different results read as unknown too, but share their scope
    if code.before(offset).text == "::":
        return True
    if declared and declared.owner in classes:
        return True  # within a class, its own name finds its constructors
    if (node.inside("field_initializer") and not classes) or (declared and not scopes.is_at_top(declared)):
        return False
    if macro_scopes.may_be_spelled_out(source, node):
        return None
    if macro and not declared and _has_local(source, name):
        return None  # a free name of a macro is whatever it is where the macro is used
    call = nodes.call_at(code, offset)
    return _calls_ours(source, call) if call and name == "lerp" else True


def _is_constructor_of(name: str, qualifier: str, mention: Node) -> bool:
    """The second `name` of `name::name` or `name<T>::name`."""
    qualified = mention.inside("qualified_identifier")
    scope = qualified.child("scope") if qualified else None
    return scope is not None and nodes.name_of(scope).text == name and "::" not in qualifier


def _has_local(source: Source, name: str) -> bool:
    found = (each for user in source.with_includers() for each in declarations_of(user.code, name))
    return not all(map(scopes.is_at_top, found))


def _calls_ours(source: Source, call: Call) -> bool | None:
    """An argument of a library's type brings that library's function along, as a tensor does torch's."""
    kinds = [types.type_of(source, argument) for argument in call.arguments[:2]]
    if TENSOR in kinds:
        return False
    known = [kind for kind in kinds if kind and not kind.is_parameter]
    if any(library.is_number(kind) and not kind.name.endswith(("2", "3", "4")) for kind in known):
        return True
    if known:
        return True if _has_overload_for(source, known) else None
    if source.sees_header(reach.is_foreign):
        return None  # such as helper_math.h or glm, which have a lerp for their vectors
    return True if not source.uses_torch or is_device_code(source, call.node) else None


def _has_overload_for(source: Source, kinds: list[Type]) -> bool:
    overloads = ((owner, each) for owner, each in source.declarations("lerp") if scopes.is_at_top(each))
    taken = (types.declared_type(owner, first) for owner, each in overloads for first in each.parameters[:1])
    names = {kind.name for kind in kinds}
    return any(
        kind and (kind.name in names or (kind.is_parameter and "::" not in "".join(names))) for kind in taken
    )
