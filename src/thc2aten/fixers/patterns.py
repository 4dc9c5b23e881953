"""Applies a rule's `rename` and `rewrite` rows. A placeholder named `$tensor` must be one."""

import re
from collections.abc import Iterator

from thc2aten.catalog import Rule
from thc2aten.model import Edit, Site
from thc2aten.project import types
from thc2aten.project.source import Source
from thc2aten.syntax.pattern import Pattern


def rewrite(source: Source, rule: Rule) -> Iterator[Site]:
    matched: set[int] = set()
    for pattern in rule.patterns:
        if pattern.name in source.words:
            for offset in source.code.find(pattern.name):
                if offset not in matched and (site := _site(source, rule, pattern, offset)):
                    matched.add(offset)
                    yield site


def _site(source: Source, rule: Rule, pattern: Pattern, offset: int) -> Site | None:
    code = source.code
    match = pattern.match(code, offset)
    if not match or not (pattern.receiver or source.is_written_as(offset, pattern.qualifier)):
        return None
    is_tensor: bool | None = True
    if pattern.receiver == "$tensor":
        is_tensor = types.receiver_is_tensor(source, offset)
    elif "$tensor" in match.holes:
        is_tensor = types.is_tensor(source, match.holes["$tensor"])
    if is_tensor is False:
        return None
    if source.is_c and "::" in (pattern.replacement or ""):
        return Site(offset, message=f"{pattern.name} is gone, and its replacement needs this file to be C++")
    edits = pattern.edits(code, match)
    if edits and pattern.qualifier and re.match(rf"{pattern.qualifier}::\w+\b(?!::)", edits[0].text):
        # A name that stays in its namespace keeps the user's way of reaching it.
        edits[0] = Edit(offset, edits[0].end, edits[0].text.removeprefix(pattern.qualifier + "::"))
    if not is_tensor:
        return Site(offset, edits, unknown_receiver(pattern.name), safe=False, severity="warning")
    return Site(offset, edits, safe=rule.fix == "safe") if edits else None


def unknown_receiver(member: str) -> str:
    return f"cannot tell whether this {member}() is a tensor's; --clang may settle it"
