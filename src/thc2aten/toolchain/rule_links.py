"""Finds the rule that an error message belongs to, from the rules' own names, patterns and `errors`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from thc2aten.engine.catalog import Rule, load_catalog
from thc2aten.fixers.python import removed
from thc2aten.fixers.python.removed import call_rows
from thc2aten.project.known import legacy

# How g++, nvcc, clang, MSVC and the loader say that a name is unknown.
_UNKNOWN_NAME = (
    r"'(?P<name>\w+)':? (?:is not a member of|in namespace) '(?P<owner>[\w:]+)",
    r"'(?:const )?(?:class |struct )?(?P<owner>[\w:]+)[^']*'.*? has no member named '(?P<name>\w+)",
    r'(?:namespace|class) "(?P<owner>[\w:]+)[^"]*" has no member (?:class )?"(?P<name>\w+)',
    r"no (?:member|type|template) named '(?P<name>\w+)' in (?:namespace )?'(?P<owner>[\w:]+)",
    r"'(?P<name>[\w:]+)':? (?:was not declared|has not been declared|does not name|undeclared|identifier)",
    r"(?:identifier|unknown type name|no arguments to|implicit declaration of function) ['\"](?P<name>\w+)",
    r"must be a class or namespace name; in: .*?(?P<name>\w+)(?:<[^;]*>)?::",
    r"undefined symbol: (?P<name>[\w:]+)",
)
_WRONG_ARGUMENTS = (
    r"no matching function for call to '(?P<name>[\w:]+)",
    r"too (?:few|many) arguments to function '(?:[^(]* )?(?P<name>[\w:]+)\(",
    r'no instance of (?:overloaded function|constructor|function template) "(?P<name>[\w:]+)',
)
_UNKNOWN_IN_PYTHON = (
    r"module '(?P<owner>[\w.]+)' has no attribute '(?P<name>\w+)",
    r"'(?P<owner>Tensor)' object has no attribute '(?P<name>\w+)",
    r"cannot import name '(?P<name>\w+)' from '(?P<owner>[\w.]+)",
    r"`(?P<owner>np)\.(?P<name>\w+)` was removed",
    r"No module named '(?P<name>[\w.]+)",
    r"(?P<owner>NameError): name '(?P<name>\w+)",
)
_PYTHON_OWNERS = {"Tensor": "torch", "np": "numpy", "NameError": "builtins"}


class Link(NamedTuple):
    rule: Rule
    is_fixed: bool
    by_hand: str = ""  # what to do instead, if more is known than the rule's advice


class _Name(NamedTuple):
    owner: str  # a member of Tensor counts as one of `at`
    word: str

    @classmethod
    def of(cls, written: str) -> "_Name":
        *owners, word = written.strip(":").split("::")
        kept = [owner for owner in owners if owner not in ("Tensor", "TensorBase", word)]
        first = ["at" if owner in legacy.TORCH_NAMESPACES else owner for owner in kept[:1]]
        return cls("::".join([*first, *kept[1:]]), word)

    def may_be(self, known: "_Name") -> bool:
        """Under `using namespace` a compiler shows no owner, but a plain word is likelier the user's."""
        return self == known or (self.word == known.word and not self.owner and "_" in self.word)


def link(text: str, log: str) -> Link | None:
    """`text` is one message of the `log`."""
    for rule in sorted(load_catalog().rules.values(), key=lambda rule: not rule.errors_beside):
        if any(re.search(error, text) for error in rule.errors) and re.search(rule.errors_beside, log):
            return Link(rule, rule.fixable)
    for name in _names(_WRONG_ARGUMENTS, text):
        if found := _by_pattern(name):
            return found
    return next(filter(None, map(_for_unknown, _names(_UNKNOWN_NAME, text))), None) or _for_python(text)


def link_header(header: str) -> Link | None:
    rule = load_catalog().rule_for_name(header) if "." in header else None
    return Link(rule, rule.fixable) if rule else None


def link_name(name: str) -> Link | None:
    """The rule for a header, a C++ name or a Python name, as an error shows it."""
    error = f"'{name}' was not declared"
    if found := link_header(name) or link(error, error):
        return found
    owner, _, word = name.rpartition(".")
    # Without its owner, a plain word is likelier the user's, and a name that only moved is the living one.
    namesakes = removed.by_last_word().get(name, []) if "_" in name else []
    whole = (dotted for dotted in namesakes if not removed.table()[dotted].successor.endswith(name))
    readings = [(owner, word), ("builtins", name), *(("", dotted) for dotted in whole)]
    return next(filter(None, (_by_python_name(*reading) for reading in readings)), None)


def _for_python(text: str) -> Link | None:
    match = next(filter(None, (re.search(wording, text) for wording in _UNKNOWN_IN_PYTHON)), None)
    return match and _by_python_name(match.groupdict().get("owner", ""), match["name"])


def _by_python_name(owner: str, name: str) -> Link | None:
    rules = load_catalog().rules
    dotted = f"{_PYTHON_OWNERS.get(owner, owner)}.{name}".lstrip(".")
    if call_rows.has_rows(dotted):
        return Link(rules["removed-call"], is_fixed=True)
    if not (row := removed.lookup(dotted)):
        return None
    members = (other for name, other in removed.table().items() if name.startswith(f"{dotted}."))
    is_fixed = any(each.is_replaceable for each in (row, *members))
    successor = row.successor.removeprefix("builtins:").replace(":", ".") or row.value
    advice = f"use {successor}" if successor else row.advice
    return Link(
        rules["removed-import"], is_fixed, advice and f"{row.name.removeprefix('builtins.')}: {advice}."
    )


def _names(wordings: tuple[str, ...], text: str) -> Iterator[_Name]:
    for wording in wordings:
        if match := re.search(wording, text):
            yield _Name.of(f"{match.groupdict().get('owner', '')}::{match['name']}")


def _with_word(word: str) -> list[Rule]:
    """A deprecated name still compiles, so an error about it has another cause."""
    return [rule for rule in load_catalog().by_word.get(word, ()) if rule.severity == "error"]


def _by_pattern(name: _Name) -> Link | None:
    for rule in _with_word(name.word):
        written = (f"{'at' if p.receiver else p.qualifier}::{p.name}" for p in rule.patterns)
        if any(name.may_be(_Name.of(known)) for known in written):
            return Link(rule, rule.fixable)
    return None


def _for_unknown(name: _Name) -> Link | None:
    if found := _by_pattern(name):
        return found
    for rule in _with_word(name.word):
        for known in (known for known in rule.names if name.may_be(_Name.of(known))):
            successor = rule.successors.get(known, "")
            return Link(
                rule,
                rule.fixable and known not in rule.successors,
                successor and f"Its successor is {successor}.",
            )
    owners = [
        *legacy.header_table().needs.get(name.word, ()),
        *legacy.vanished_names().get(name.word, ())[:1],
    ]
    fits = any(name.may_be(_Name.of(f"{owner.replace('.', 'at')}::{name.word}")) for owner in owners)
    general = load_catalog().rule_for_name(name.word) if fits or legacy.is_th_name(name.word) else None
    if not general or general.names:
        return None
    # The few vanished names that have a fix were found above, by their patterns and messages.
    return Link(general, general.fixable and general.id != "vanished-name")
