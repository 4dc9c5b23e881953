"""The outcomes as text, with what is alike said once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from .check import Outcome
from .edits import Difference
from .importing import Failure

_FEW_PLACES = 3
_MOST_LINES = 30
_WIDTH = 200


def lines(outcomes: Sequence[Outcome]) -> Iterator[str]:
    edited = sum(bool(outcome.current.changes) for outcome in outcomes)
    differing = sum(bool(outcome.differences) for outcome in outcomes)
    yield f"{len(outcomes)} projects: {edited} are edited, and {differing} differ from the baseline."
    sections = {
        "Broken laws": [f"{outcome.project}: {law}" for outcome in outcomes for law in outcome.broken_laws],
        "Imports": _import_counts(outcomes),
        "Imported before, and fails after": _regressions(outcomes),
        "What still fails to import, by cause": _causes(outcomes),
        "Exit statuses that differ": _statuses(outcomes),
        "Edits that differ, by rule": _edits(outcomes),
    }
    for title, section in sections.items():
        yield from ("", f"# {title}", *(list(section) or ["None."]))


def _import_counts(outcomes: Sequence[Outcome]) -> Iterator[str]:
    before = [failure for outcome in outcomes for failure in outcome.imports_before.values()]
    after = [failure for outcome in outcomes for failure in outcome.imports_after.values()]
    if before or after:
        yield f"Before: {before.count(None)} of {len(before)} modules import."
        yield f"After: {after.count(None)} of {len(after)} modules import."


def _regressions(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        for path, failure in outcome.regressions.items():
            yield f"{outcome.project}/{path}: {failure.cause} (at {failure.path}:{failure.line})"


def _causes(outcomes: Sequence[Outcome]) -> Iterator[str]:
    places: dict[str, dict[str, str]] = {}  # for each cause, where it is raised and how migrate named it
    projects: dict[str, Counter[str]] = {}
    for outcome in outcomes:
        for failure in filter(None, outcome.imports_after.values()):
            place = f"{outcome.project}/{failure.path}:{failure.line}"
            places.setdefault(failure.cause, {})[place] = _naming(outcome, failure)
            projects.setdefault(failure.cause, Counter())[outcome.project] += 1
    for cause in sorted(projects, key=lambda cause: (-len(projects[cause]), -projects[cause].total(), cause)):
        namings = Counter(places[cause].values())
        named = ", ".join(f"{count} {naming}" for naming, count in namings.most_common())
        yield cause[:_WIDTH]
        yield f"    {len(projects[cause])} projects, {projects[cause].total()} modules; places: {named}"
        yield f"    {_few(sorted(places[cause], key=lambda place: places[cause][place] != 'not named'))}"


def _naming(outcome: Outcome, failure: Failure) -> str:
    whole_file = failure.cause.startswith(("SyntaxError", "IndentationError", "TabError"))
    severities = set()
    for finding in outcome.findings_after:
        if finding["path"] == failure.path:
            is_there = failure.line <= finding["line"] <= failure.last_line
            if is_there or (whole_file and finding["rule"] == "python-syntax"):
                severities.add(finding["severity"])
    if "error" in severities:
        return "named as an error"
    return "named as a warning" if severities else "not named"


def _statuses(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        old, new = outcome.baseline, outcome.current
        if old.failure:
            yield f"{outcome.project}: no edits were compared, since the baseline had a {old.failure}"
        elif old.status is not None and old.status != new.status:
            errors = {f["rule"] for f in new.findings if f["severity"] == "error" and not f["fixed"]}
            yield f"{outcome.project}: {old.status} became {new.status} {', '.join(sorted(errors))}".strip()


def _edits(outcomes: Sequence[Outcome]) -> Iterator[str]:
    by_rule: dict[str, dict[tuple[str, ...], list[str]]] = {}
    for outcome in outcomes:
        for difference in outcome.differences:
            alike = by_rule.setdefault(difference.rules, {}).setdefault(tuple(_shown(difference)), [])
            alike.append(f"{outcome.project}/{difference.path}:{difference.line}")
    for rules, edits in sorted(by_rule.items()):
        yield f"\n## {rules}: {sum(map(len, edits.values()))}"
        for shown, places in edits.items():
            yield from ("", _few(places), *shown)


def _shown(difference: Difference) -> Iterator[str]:
    """The original, what the baseline made of it and what is made of it now, less the lines they agree on."""
    texts = {"code": difference.original, "was": difference.baseline, "now": difference.current}
    matcher = SequenceMatcher(None, difference.baseline, difference.current)
    agreed = {
        line
        for block in matcher.get_matching_blocks()
        for line in difference.baseline[block.a :][: block.size]
    }
    for label, text in texts.items():
        if label != "code" and text == difference.original:
            yield f"  {label:4} (no edit)"
            continue
        own = [line.strip()[:_WIDTH] for line in text if line not in agreed]
        if label != "code" and not own:
            yield f"  {label:4} (nothing)"
        yield from (f"  {label:4} | {line}" for line in own[:_MOST_LINES])
        if len(own) > _MOST_LINES:
            yield f"  {label:4} (and {len(own) - _MOST_LINES} more lines)"


def _few(places: Sequence[str]) -> str:
    listed = ", ".join(places[:_FEW_PLACES])
    return f"{listed} and {len(places) - _FEW_PLACES} more" if len(places) > _FEW_PLACES else listed
