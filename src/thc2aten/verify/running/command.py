"""Runs the user's command in the built copy."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import cloudpickle

from thc2aten.verify.building.plans import PlannedExtension
from thc2aten.verify.options import Options
from thc2aten.verify.verdict import Run, Verdict
from thc2aten.verify.workplace.processes import json_lines
from thc2aten.verify.workplace.scratch import Scratch
from thc2aten.verify.workplace.workshop import Workshop

_STANDARD_ERROR = 2


def run_command(
    command: str, options: Options, first_path: Path, built: list[PlannedExtension], workshop: Workshop
) -> Run:
    """It starts in the copy of the current folder or, from outside the project, at `first_path`."""
    scratch = workshop.scratch
    left_out = scratch.add_data()
    folders = (scratch.copy_of(Path.cwd()), first_path, *first_path.parents)
    folder = next(each for each in folders if each.is_relative_to(scratch.tree) and each.is_dir())
    # Each extension can be imported by its name, even from where the project's steps have not seen to that.
    roots = (each.binary.parents[each.name.count(".")] for each in built if each.binary and each.copies)
    workshop.installation.tell(last=list(dict.fromkeys(roots)))
    variables = workshop.installation.variables
    if options.probe:
        shutil.rmtree(scratch.probes, ignore_errors=True)
        scratch.probes.mkdir()
        # It is pure Python, so the other interpreter can borrow it.
        (scratch.site / "cloudpickle").symlink_to(Path(cloudpickle.__file__).parent)
        variables = variables | {"THC2ATEN_CALLS": str(scratch.probes)}
    sys.stderr.flush()
    # Standard output is for the report, the patch or the JSON.
    status = workshop.processes.status_of(
        ["/bin/sh", "-c", command], folder, variables, _STANDARD_ERROR, options.timeout
    )
    notes = []
    if status != 0 and left_out:
        notes.append(
            f"The {left_out} largest data files were not copied. Name those by their absolute paths."
        )
    for link, share in scratch.linked_out.items():
        note = f"{link.relative_to(scratch.root)} is a link out of the project, so the command got a copy."
        if share.is_used_up:
            note += " That holds only a part of it: name a large folder by its absolute path."
        notes.append(note)
    return Run(command, status, tuple(notes))


def late_builds(scratch: Scratch) -> Iterator[tuple[Verdict, list[str]]]:
    """The extensions that the command's own load() calls built, each with the functions that it exports."""
    first_calls = {event["name"]: event for event in reversed(json_lines(scratch.site / "late-builds"))}
    for _, event in sorted(first_calls.items()):
        if (script := Path(event["script"])).is_relative_to(scratch.tree):
            note = "Built by the command's own load() call."
            yield Verdict(event["name"], scratch.original_of(script), "ok", notes=(note,)), event["functions"]
