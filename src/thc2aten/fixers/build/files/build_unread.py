"""The rule build-unread: a build file that the grammar cannot read, or that is past a limit."""

import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.build.dead_words import refused_in
from thc2aten.fixers.build.dropped import NVTX_2, is_dropped
from thc2aten.fixers.build.files.ties import names_a_torch_build
from thc2aten.project import Project
from thc2aten.project.builds.jobs import Job
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build.comments import without_comments

_OTHER_DEAD_FLAGS = re.compile(r"(?:\+\+|STANDARD +)1[147]\b|ABI=0")


def build_unread(job: Job, cuda: Toolkit) -> Iterator[Site]:
    """A file past a limit is always named, since what ties it to torch may lie beyond the limit."""
    for path, problem in job.unread.items():
        codes = [_code(job.project, each) for each in job.abandoned or [path]]
        is_torch = job.is_torch or any(names_a_torch_build(job, code) for code in codes)
        if is_torch or job.abandoned:
            is_error = is_torch and any(_holds_a_dead_flag(code, cuda) for code in codes)
            message = f"this build file is left whole, because {problem}"
            yield Site(
                problem.offset, message=message, severity="error" if is_error else "warning", path=path
            )


def _code(project: Project, path: Path) -> str:
    def blank() -> str:
        text = project.text(path)
        return without_comments(text.text, path.suffix in (".txt", ".cmake")) if text else ""

    return project.remember(("code of an unread file", path), blank)


def _holds_a_dead_flag(code: str, cuda: Toolkit) -> bool:
    if NVTX_2 in code and is_dropped(NVTX_2, cuda):
        return True
    return bool(refused_in(code, cuda) or _OTHER_DEAD_FLAGS.search(code))
