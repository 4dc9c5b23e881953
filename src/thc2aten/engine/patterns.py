"""Applies a rule's `rename` and `rewrite` rows. A placeholder named `$tensor` must be one."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit, Severity, Site
from thc2aten.engine.catalog import Rule
from thc2aten.engine.settings import Settings
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.project.native.macro_scopes import may_be_several, may_be_spelled_out
from thc2aten.syntax.cpp import Call, declared_by, nodes
from thc2aten.syntax.cpp.pattern import Pattern


def sites(source: Source, settings: Settings) -> Iterator[Site]:
    catalog = settings.catalog
    for word in sorted(source.words & catalog.words):
        for rule in catalog.by_word[word]:
            if rule.id in settings.active:
                yield from _sites_of_word(source, rule, word, settings)


def _sites_of_word(source: Source, rule: Rule, word: str, settings: Settings) -> Iterator[Site]:
    """At each place, the first of the rule's patterns that fits is taken."""
    patterns = [pattern for pattern in rule.patterns if pattern.name == word]
    if not patterns:
        return
    for offset in source.code.find(word):
        for pattern in patterns:
            if site := _site(source, rule, pattern, offset, settings):
                yield site._replace(rule=rule.id)
                break


def _site(source: Source, rule: Rule, pattern: Pattern, offset: int, settings: Settings) -> Site | None:
    code = source.code
    if not pattern.may_match(code, offset):
        return None
    if code.is_imported(offset):
        return None  # its unqualified uses, in any file, would be left behind
    if not pattern.receiver and not source.is_written_as(offset, pattern.qualifier):
        return None
    if pattern.needs_tree and code.at(offset).is_damaged:
        return unreadable(source, offset, settings)
    if not (match := pattern.match(code, offset)):
        return None
    single = (found[0] for hole, found in match.holes.items() if not hole.startswith("$$"))
    if (pattern.qualifier or "$state" in match.holes) and any(
        may_be_several(source, argument) for argument in single
    ):
        return None  # the function may live on, with more arguments than these seem to be
    is_tensor: bool | None = True
    if pattern.receiver == "$tensor":
        is_tensor = types.receiver_is_tensor(source, code.at(offset))
    elif "$tensor" in match.holes:
        is_tensor = types.is_tensor(source, match.holes["$tensor"][0])
    if is_tensor is False:
        return None
    if _may_be_another_name(source, pattern, offset) or _would_split_a_type(source, pattern):
        return None
    if "::" in (pattern.replacement or "") and source.is_read_as_c(offset):
        return Site(offset, message=f"{pattern.name} is gone, and its replacement needs this file to be C++")
    if _initialises_its_own_class(source, pattern, offset):
        return Site(offset, message=f"this {pattern.name} has a successor, but its variable needs `auto`")
    edits = pattern.edits(code, match)
    if edits and pattern.qualifier and re.match(rf"{pattern.qualifier}::\w+\b(?!::)", edits[0].text):
        # A name that stays in its namespace keeps the user's way of reaching it.
        edits[0] = Edit(offset, edits[0].end, edits[0].text.removeprefix(pattern.qualifier + "::"))
    if not is_tensor:
        return Site(offset, edits, unknown_receiver(pattern.name), safe=False, severity="warning")
    return Site(offset, edits, safe=rule.fix == "safe") if edits else None


def _may_be_another_name(source: Source, pattern: Pattern, offset: int) -> bool:
    """Whether a bare name may be another library's, or a word that a macro quotes or pastes."""
    code = source.code
    start = code.qualified_start(offset)
    if pattern.qualifier == "cub" and code.end_of(["::"], start) and code.before(start).text == ")":
        return True  # a macro gives the outer namespace, as in `NO_ROCM(at_cuda_detail)::cub::Max`
    if pattern.needs_tree or code.qualifier(offset):
        return False
    if pattern.qualifier in ("cub", "thrust"):
        end = offset + len(pattern.name)
        return not (code.end_of(["(", ")"], end) or code.end_of(["<"], end))
    call, _ = nodes.argument_of(code.at(offset))
    return bool(call and any(source.macros(call.name)) and may_be_spelled_out(source, code.at(offset)))


def _would_split_a_type(source: Source, pattern: Pattern) -> bool:
    """Whether a functor has a mention that stays. Its successor would miss what is specialised for it."""
    if pattern.qualifier not in ("cub", "thrust"):
        return False
    for user in source.project.mentioning(pattern.name):
        code = user.code
        for offset in code.find(pattern.name):
            if code.is_imported(offset) and code.qualifier(offset) == pattern.qualifier:
                return True
            is_called = code.end_of(["("], offset + len(pattern.name))
            is_bare_type = not is_called and not code.qualifier(offset)
            if is_bare_type and user.is_written_as(offset, pattern.qualifier):
                if _may_be_another_name(user, pattern, offset):
                    return True
    return False


def _initialises_its_own_class(source: Source, pattern: Pattern, offset: int) -> bool:
    """In `Old name = Old(...)`, a rewrite of the call alone would leave the variable behind."""
    if pattern.receiver or not pattern.needs_tree or not nodes.call_at(source.code, offset):
        return False
    declared = declared_by(source.code.at(offset).statement)
    return any(each.type_name.rpartition("::")[2] == pattern.name for each in declared)


def unreadable(source: Source, offset: int, settings: Settings) -> Site:
    """An error if the name is surely gone; otherwise the code may well be fine."""
    name = source.code.after(offset).text
    severity: Severity | None = None if name in settings.catalog.words else "warning"
    message = f"the code around this {name} cannot be parsed, so it was not migrated"
    return Site(offset, message=message, severity=severity)


def of_a_tensor(source: Source, call: Call, site: Site) -> Iterator[Site]:
    """The site, unless the call is another class's member. Doubt makes it a warning with an unsafe fix."""
    is_tensor = types.receiver_is_tensor(source, call.identifier) if call.receiver else True
    if is_tensor:
        yield site
    elif is_tensor is None:
        yield site._replace(message=unknown_receiver(call.name), safe=False, severity="warning")


def unknown_receiver(member: str) -> str:
    return f"cannot tell whether this {member}() is a tensor's; --clang may settle it"
