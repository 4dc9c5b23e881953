"""Tries `migrate` on the project of a log, so that it is offered only where it mends the fault."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath

from thc2aten.core.model import Finding
from thc2aten.doctor.leftovers import build_script
from thc2aten.doctor.model import Diagnosis
from thc2aten.engine.catalog import load_catalog
from thc2aten.output.text import as_argument, command_line
from thc2aten.project.files.discovery import repository_root
from thc2aten.toolchain.build_log import outside_installed_packages

# What `migrate --hints` would find in a folder. It writes nothing.
DryRun = Callable[[Path], Sequence[Finding]]

_MOST_NAMED = 3
_UNBUILT = "unbuilt-source"
_PORT = "ffi-port"  # its one finding stands for all that it rewrites


def with_offers_tried(diagnoses: Sequence[Diagnosis], dry_run: DryRun) -> list[Diagnosis]:
    dry_run = cache(dry_run)
    return [_tried(each, dry_run) if _offers_migrate(each) else each for each in diagnoses]


def _offers_migrate(diagnosis: Diagnosis) -> bool:
    return diagnosis.cause == "build-error" and diagnosis.rule is not None


def _tried(diagnosis: Diagnosis, dry_run: DryRun) -> Diagnosis:
    project = _project(diagnosis.path)
    if project is None:
        doubt = "The project is not here, so it is not known whether this case is fixed or only reported."
        return replace(diagnosis, details=(*diagnosis.details, doubt))
    rule = load_catalog().get(diagnosis.rule or "")
    name = _file_name(diagnosis)
    in_file = [each for each in dry_run(project) if each.path.name == name]
    if in_file and all(each.rule == _UNBUILT for each in in_file):  # the log shows that it is built after all
        left_out = f"No build is seen to compile {name}, so `migrate` leaves it alone."
        return _by_hand(diagnosis, left_out, f"`thc2aten migrate --ignore {_UNBUILT}` takes it as built.")
    findings = _about(diagnosis, dry_run(project))
    left = [each for each in findings if not each.fixed]
    if not findings:
        return _by_hand(
            diagnosis, f"{rule.summary}. No rule finds that in the project as it is now.", rule.advice
        )
    if rule.severity == "hint" and rule.fix == "safe":  # selecting it is all that its fix waits for
        left = [each for each in left if not each.fix]
    if reports := [each for each in left if not each.fix][:_MOST_NAMED]:
        lines = [f"{each.path.name}:{each.line}: {each.message}." for each in reports]
        return _by_hand(diagnosis, *lines, reports[0].advice)
    words = ["thc2aten", "migrate"]
    if left:
        words.append("--unsafe-fixes")
    if rule.severity == "hint":
        words += ["--select", rule.id]
    text = f"{rule.summary}. Run `{command_line(words)}`."
    if left:
        text += f" The fix is unsafe, so read it first: {left[0].message}."
    place = "." if project == Path.cwd() else as_argument(str(project))
    return replace(diagnosis, details=(text,), command=command_line([*words, place]))


def _by_hand(diagnosis: Diagnosis, *details: str) -> Diagnosis:
    return replace(diagnosis, details=tuple(filter(None, details)), command=None, rule=None)


def _project(file: Path | None) -> Path | None:
    """The current folder, unless the error lies in a project elsewhere. None if neither is a project."""
    here = Path.cwd()
    if file and os.path.isfile(file) and outside_installed_packages(file.as_posix()):
        folder = file.resolve().parent
        script = build_script(folder)
        own = repository_root(folder) or (script.folder if script else folder)
        return here if here.is_relative_to(own) and folder.is_relative_to(here) else own
    return here if repository_root(here) or build_script(here) else None


def _file_name(diagnosis: Diagnosis) -> str:
    """A log may come from another machine, so only the file's name is compared."""
    return PureWindowsPath(diagnosis.path or "").name


def _about(diagnosis: Diagnosis, findings: Sequence[Finding]) -> list[Finding]:
    """The findings nearest to an error. Those that stop nothing do not count beside those that do."""
    name = _file_name(diagnosis)
    of_rule = [each for each in findings if each.rule == diagnosis.rule]
    in_file = [each for each in findings if each.path.name == name and each.severity != "hint"]
    for nearest in (
        [each for each in of_rule if each.path.name == name and each.line == diagnosis.line],
        [each for each in in_file if each.line == diagnosis.line and each.severity == "error"],
        [each for each in of_rule if each.path.name == name],
        of_rule,
        [each for each in findings if each.rule == _PORT],
    ):
        if nearest:
            return [each for each in nearest if each.fixed or each.severity == "error"] or nearest
    return []
