"""Tidies what the fixes left behind in a file. It touches only what they orphaned, and reports nothing."""

from thc2aten.core.changes import Revision
from thc2aten.core.model import Site
from thc2aten.fixers.cleanup import alignment, branches, orphans, wrapping
from thc2aten.project import Source

_STEPS = {
    "c++": [alignment.realigned, wrapping.rewrapped, wrapping.opened, alignment.backslashes],
    "python": [
        branches.dead_branches,
        orphans.empty_lists,
        orphans.empty_flags,
        orphans.unused_imports,
        alignment.realigned,
    ],
}


def sites(source: Source, revision: Revision) -> list[Site]:
    for step in _STEPS.get(source.language or "", ()):
        if found := [Site(0, edits, path=source.path) for edits in step(source, revision) if edits]:
            return found  # the next step sees this one's result
    return []
