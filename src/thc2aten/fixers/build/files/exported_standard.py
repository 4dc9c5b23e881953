"""A C++ standard that gets to torch's compiler only through the environment."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.files import environment
from thc2aten.fixers.build.files.asking_torch import STANDARD, in_place_of
from thc2aten.fixers.build.files.common import assignments, site_at
from thc2aten.fixers.build.files.pinned_flags import (
    CARRIED,
    REFUSED,
    SHARED,
    STANDARD_FLAG,
    have_other_uses,
    old_numbers,
)
from thc2aten.project.builds.jobs import Job
from thc2aten.syntax.build.model import Command


def exported_pins(job: Job) -> Iterator[Site]:
    """Each old standard that is the last one which the compiler gets."""
    for statement in assignments(job):
        for word in statement.words:
            if not STANDARD_FLAG.fullmatch(word.text) or not (numbers := old_numbers([word])):
                continue
            if any(map(_ends_with_an_unknown_flag, environment.torchs_takers(job.project, word))):
                site = site_at(word, REFUSED, in_place_of(STANDARD, numbers))
                if have_other_uses(job, numbers) or statement.conditions:
                    doubt = CARRIED if environment.reaches_another_build(job.project, word) else SHARED
                    site = site._replace(safe=False, message=f"{REFUSED}; {doubt}")
                yield site._replace(severity="warning") if statement.conditions else site


def _ends_with_an_unknown_flag(command: Command) -> bool:
    """Whether no standard of its own follows the first variable whose value it is not seen to get."""
    unknown = (index for index, text in enumerate(command.texts) if text.startswith(flags.UNKNOWN))
    first = next(unknown, None)
    return first is not None and not any(map(STANDARD_FLAG.fullmatch, command.texts[first:]))
