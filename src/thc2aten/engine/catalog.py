"""Loads and checks the rules: those shipped, and a user's own."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from thc2aten.core.errors import Thc2atenError
from thc2aten.core.model import Severity
from thc2aten.core.toml_files import RULES_FOLDER, check_keys, read_toml, suggestion
from thc2aten.project.known import legacy
from thc2aten.syntax.cpp.pattern import Pattern

_TEXT_KEYS = ("id", "severity", "summary", "reason", "advice", "review", "broke", "before", "after", "fix")
_USER_KEYS: dict[str, type] = {
    **dict.fromkeys(_TEXT_KEYS, str),
    **dict.fromkeys(("names", "includes"), list),
    **dict.fromkeys(("rename", "rewrite", "successors"), dict),
}
_SHIPPED_KEYS: dict[str, type] = {
    **_USER_KEYS,
    "torch_only": bool,
    "nvidia_only": bool,
    "errors": list,
    "errors_beside": str,
    "dated": bool,
}


class Rule(NamedTuple):
    id: str
    severity: Severity
    summary: str
    reason: str = ""
    advice: str = ""
    review: str = ""  # how its fix could change behaviour; none if the fix is mechanical
    broke: str = ""
    before: str = ""
    after: str = ""
    fix: str = ""  # "safe", "unsafe", or empty if the rule only reports
    names: Sequence[str] = ()  # legacy names: whatever is left of them is reported
    successors: Mapping[str, str] = {}  # for names that a person has to port
    includes: Sequence[str] = ()
    patterns: Sequence[Pattern] = ()
    torch_only: bool = False  # its names mean something else in code that does not use torch
    nvidia_only: bool = False  # AMD's toolkit still has its names
    errors: Sequence[str] = ()  # regular expressions for the messages that its fault causes
    errors_beside: str = ""  # one for what the log must hold too; such a rule is asked first
    dated: bool = False  # its fix is safe only while the code can be seen to be old

    @property
    def fixable(self) -> bool:
        return bool(self.fix)


class Catalog:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = {rule.id: rule for rule in rules}

    @cached_property
    def by_word(self) -> dict[str, list[Rule]]:
        """The rules that have each word among their names or patterns."""
        index: dict[str, list[Rule]] = {}
        for rule in self.rules.values():
            words = [*rule.names, *(pattern.name for pattern in rule.patterns)]
            for word in {word.rpartition("::")[2] for word in words}:
                index.setdefault(word, []).append(rule)
        return index

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self.by_word)

    def rule_for_name(self, name: str) -> Rule | None:
        """The rule that fixes or explains a legacy identifier or header, as a compiler names it."""
        if "." in name:
            return self.rules.get("legacy-include") if legacy.is_legacy_header(name) else None
        word = name.rpartition("::")[2]
        for rule in self.by_word.get(word, ()):
            if any(known.rpartition("::")[2] == word for known in rule.names):
                return rule
        if legacy.is_th_name(word):
            return self.rules.get("th-api")
        if word in legacy.vanished_names():
            return self.rules.get("vanished-name")
        return self.rules.get("missing-include") if word in legacy.header_table().needs else None

    def get(self, rule_id: str, where: str = "") -> Rule:
        if rule_id not in self.rules:
            hint = suggestion(rule_id, self.rules) or " `thc2aten rules` lists them."
            raise Thc2atenError(f"{where}unknown rule {rule_id!r}.{hint}")
        return self.rules[rule_id]


@cache
def load_catalog(user_folders: tuple[Path, ...] = ()) -> Catalog:
    rules: dict[str, Rule] = {}
    for folder in (RULES_FOLDER, *user_folders):
        files = sorted(folder.glob("*.toml"))
        if not files:
            raise Thc2atenError(f"{folder}: is not a folder with rule files (*.toml)")
        for path in files:
            for rule in _read_rules(path, shipped=folder is RULES_FOLDER):
                if rules.setdefault(rule.id, rule) is not rule:
                    raise Thc2atenError(f"{path}: the rule id {rule.id!r} is already taken")
    return Catalog(rules.values())


def _read_rules(path: Path, shipped: bool) -> Iterable[Rule]:
    document = read_toml(path)
    entries = document.pop("rule", None)
    check_keys(document, {"rule": list}, str(path))
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise Thc2atenError(f"{path}: must hold one or more [[rule]] tables")
    for number, entry in enumerate(entries, 1):
        where = f"{path}: rule {entry.get('id', number)!r}"
        if "fixer" in entry and not shipped:
            raise Thc2atenError(f"{where}: your own rules cannot run code; use `rename` or `rewrite`")
        check_keys(entry, _SHIPPED_KEYS if shipped else _USER_KEYS, where)
        try:
            yield _rule(entry, shipped)
        except ValueError as error:
            raise Thc2atenError(f"{where}: {error}") from error


def _rule(entry: dict[str, Any], shipped: bool) -> Rule:
    for key in ("id", "severity", "summary"):
        if not entry.get(key):
            raise ValueError(f"{key!r} is missing")
    if not entry["id"].replace("-", "").replace("_", "").isalnum():
        raise ValueError("an id is made of letters, digits and hyphens")
    if entry["severity"] not in ("error", "warning", "hint"):
        raise ValueError("'severity' must be 'error', 'warning' or 'hint'")
    renames, rewrites = entry.pop("rename", {}), entry.pop("rewrite", {})
    patterns = [Pattern(old, new) for old, new in {**rewrites, **renames}.items()]
    if patterns and entry.setdefault("fix", "safe") not in ("safe", "unsafe"):
        raise ValueError("'fix' must be 'safe' or 'unsafe'")
    names = [
        *entry.pop("names", ()),
        *entry.get("successors", ()),
        *(old for old in renames if "$" not in old),
    ]
    if not (names or patterns or shipped):
        raise ValueError("it needs `rename`, `rewrite` or `names`")
    if malformed := [name for name in names if not all(map(str.isidentifier, name.split("::")))]:
        raise ValueError(f"{malformed[0]!r} is not a name; code goes under `rewrite`")
    return Rule(**entry, names=names, patterns=patterns)
