"""A Python 2 file that the operator does not need gets one warning, in place of many."""

from contextlib import suppress
from pathlib import Path

from thc2aten.engine import Settings
from thc2aten.engine.draft import Draft
from thc2aten.syntax.bounds import TooLarge

_MEANING, _SYNTAX = "python2-meaning", "python-syntax"
_FEW_WARNINGS = 3


def sum_up_python2(draft: Draft, path: Path, settings: Settings) -> None:
    """A file that was named keeps all its warnings."""
    project, (_, notes) = draft.project, draft.notes[path]
    left = sorted({n for n in notes if not n.fixed and n.severity == "warning"}, key=lambda note: note[:4])
    # In a file that does not parse, every other finding waits for that one.
    unparsed = [note for note in left if note.rule == _SYNTAX]
    many = left if unparsed else [note for note in left if note.rule == _MEANING]
    if len(many) <= _FEW_WARNINGS or path in project.finder.named or settings.active == {_MEANING}:
        return
    from thc2aten.project.operator.operator_path import modules  # slow to load, and most runs end above

    with suppress(TooLarge):
        if path not in modules(project):
            first = (unparsed or many)[0]
            more = f"To list the {len(many) - 1} other warnings, name this file in `thc2aten migrate --check`"
            summary = first._replace(message=f"{first.message}. {more}")
            notes[:] = [*(note for note in notes if note not in many), summary]
