"""A helper header that a source includes has to be there, and in the commit."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.project import Project, Source
from thc2aten.project.files import ignoring
from thc2aten.project.known.legacy import HELPER_PREFIX, helper_names, helper_text
from thc2aten.syntax.layout import newline


@on_project("c++")
def missing_helper(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    for source in project.sources(selected):
        if not source.may_contain(HELPER_PREFIX):
            continue
        for include in source.code.includes:
            name = include.header.rpartition("/")[2]
            if name not in helper_names():
                continue
            beside = project.finder.real(source.path.parent / include.header)
            header = beside if project.holds(beside) else _kept_elsewhere(project, include.header)
            if not header:
                creates = [(beside, helper_text(name, newline(source.text)))]
                yield Site(include.start, message=f"{name} is absent", path=source.path, creates=creates)
            elif _is_left_out_of_commit(header, source):
                message = f"{name} is not in this commit; add it with `git add`"
                yield Site(include.start, message=message, path=source.path)


def _kept_elsewhere(project: Project, header: str) -> Path | None:
    """A copy in a folder that may be on the include path."""
    name = Path(header).name
    copies = [Path(path) for path in project.finder.whole.others if path.endswith(os.sep + name)]
    # One that a source reaches from its own folder was written for that source.
    used = {copy for _, copy in copies_in_use(project, name)}
    return None if header.startswith("../") else next((copy for copy in copies if copy not in used), None)


def copies_in_use(project: Project, name: str) -> Iterator[tuple[Path, Path]]:
    """Each source that includes a helper header by a path from its own folder, and that copy."""
    for source in project.mentioning(Path(name).stem):
        for include in (include for include in source.code.includes if include.header.endswith(name)):
            if project.holds(copy := project.finder.real(source.path.parent / include.header)):
                yield source.path, copy


def _is_left_out_of_commit(header: Path, source: Source) -> bool:
    """pre-commit leaves untracked files in place, so a commit that lacks one would pass."""
    root = source.project.root
    is_in_hook = "PRE_COMMIT" in os.environ and header not in source.project.overlay
    return is_in_hook and ignoring.is_untracked(root, header) and not ignoring.is_untracked(root, source.path)
