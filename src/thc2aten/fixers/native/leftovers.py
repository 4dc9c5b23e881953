"""The closing scan: every legacy name still in live code is reported."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, registry
from thc2aten.engine.catalog import Rule
from thc2aten.engine.guards import with_guards_weighed
from thc2aten.engine.stages import applying
from thc2aten.fixers.native.aten.changed_arguments import refused_calls
from thc2aten.fixers.native.includes import LEGACY, legacy_includes
from thc2aten.project import Source, wording
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.known import legacy
from thc2aten.project.native import types
from thc2aten.project.native.own_names import is_own

_TRAIL_BYTE = re.compile(r"[\x80-\xff]\\")


def leftovers(source: Source, settings: Settings, left: Iterable[Site]) -> Iterator[Site]:
    """`left` are the sites where a rule has already said why a name stays."""
    explained = {site.offset for site in left}
    found = [*_sites(source, settings), *_hidden_by_trail_bytes(source, settings)]
    named = {site.offset for site in found}
    found += (site for site in refused_calls(source) if site.offset not in named)
    found = [with_guards_weighed(source, site, settings) for site in found if site.offset not in explained]
    if found and _is_unused_header(source):
        found = [s._replace(severity="warning", notice="Nothing includes this file") for s in found]
    return applying(found, source, settings)


def _is_unused_header(source: Source) -> bool:
    """Whether it lies among sources, and no file names it. In a folder of headers, others may include it."""
    project, path = source.project, source.path

    def folders_of_units() -> set[Path]:
        return {each.parent for each in project.files("c++") if each.suffix in TRANSLATION_UNITS}

    if path.suffix in TRANSLATION_UNITS or path in project.links.values() or project.includes.includers(path):
        return False
    if path.parent not in project.remember("folders of translation units", folders_of_units):
        return False
    others = (p for kind in ("c++", "python", "build") for p in project.files(kind) if p != path)
    return not any(wording.has_text(other, path.name) for other in project.sources(others))


def _hidden_by_trail_bytes(source: Source, settings: Settings) -> Iterator[Site]:
    """A character of Shift-JIS, GBK or Big5 may end in 0x5C. Compilers differ on it, so read it both ways."""
    if source.text.isascii() or not _TRAIL_BYTE.search(source.text):
        return
    other = Source(source.project, source.project.as_text(source.path, _TRAIL_BYTE.sub("  ", source.text)))
    seen = {include.start for include in source.code.includes}
    found = [Site(i.start, rule=LEGACY) for i in legacy_includes(other) if i.start not in seen]
    found += (*registry.file_sites(other, settings), *_sites(other, settings))
    for offset, site in {site.offset: site for site in reversed(found)}.items():
        if source.code.mask[offset].isspace() and offset not in seen:
            summary = settings.catalog.rules[site.rule].summary
            yield site.without_fix(
                f"{summary} (hidden if the byte 0x5C before it is a backslash; save as UTF-8)"
            )


def _sites(source: Source, settings: Settings) -> Iterator[Site]:
    catalog = settings.catalog
    claimed = set()
    for word in sorted(source.words & catalog.words):
        for rule in catalog.by_word[word]:
            for name in rule.names:
                qualifier, _, unqualified = name.rpartition("::")
                if unqualified == word:
                    claimed.add(word)
                    for offset in _uses(source, word, qualifier):
                        yield Site(offset, message=_message(rule, name), rule=rule.id)
    if source.may_contain("TH"):
        words = set(re.findall(r"TH\w+", source.code.mask, re.ASCII)) - claimed
        for word in sorted(word for word in words if legacy.is_th_name(word) and not is_own(source, word)):
            for offset in _uses(source, word, ""):
                yield Site(offset, message=f"{word} went with TH and THC", rule="th-api")
    vanished = legacy.vanished_names()
    for word in sorted((vanished.keys() & source.words) - claimed):
        namespace, release = vanished[word]
        if namespace == "." and word in catalog.by_word:
            continue
        for offset in _uses(source, word, namespace):
            message = f"{word} was in {release}, and is gone from the newest release"
            yield Site(offset, message=message, rule="vanished-name")


def _message(rule: Rule, name: str) -> str:
    if name in rule.successors:
        successor = rule.successors[name]
        return f"{name} is gone; " + (f"its successor is {successor}" if successor else "it has no successor")
    return f"{name} has no automatic fix in this form" if rule.fixable else f"{name}: {rule.summary}"


def _uses(source: Source, word: str, namespace: str) -> Iterator[int]:
    code = source.code
    for offset in code.find(word):
        if code.is_member(offset):
            # An operator that has gone took its member with it.
            is_member = namespace == "." or (namespace == "at" and word.islower())
            found = (
                is_member and source.uses_torch and bool(types.receiver_is_tensor(source, code.at(offset)))
            )
        elif namespace == ".":
            found = False
        else:
            in_native = namespace == "at" and code.qualifier(offset) == "at::native"
            found = source.is_written_as(offset, "at::native" if in_native else namespace)
        if found and not (
            namespace == "at" and word.islower() and code.after(offset + len(word)).text == "::"
        ):
            yield offset
