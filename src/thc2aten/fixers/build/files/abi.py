"""A forced C++ ABI in code that is compiled beside torch. The build learns it from torch."""

from collections.abc import Iterator, Sequence

from thc2aten.core.model import Site
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.files.apart import apart_from_torch
from thc2aten.fixers.build.files.asking_torch import ABI, in_place_of
from thc2aten.fixers.build.files.common import compilers, site_at
from thc2aten.fixers.build.files.pinned_flags import (
    SHARED,
    have_other_uses,
    removal,
    unless_another_torch_answers,
)
from thc2aten.fixers.build.files.torch_package import is_required, package_above
from thc2aten.project.builds.jobs import Job, compiled
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import Command, Word


def abi(job: Job) -> Iterator[Site]:
    apart = apart_from_torch(job, also_dependents=False)
    shared = {number.place for command in apart for number in _zeros(_forced_abi(command))}
    statements_apart = {command.statement for command in apart} - {c.statement for c in job.against_torch}
    for command in compilers(job) if job.users else job.against_torch:
        forced = _forced_abi(command)
        if not forced or any(word.text.endswith("=1") for word in forced):
            continue
        if command.statement in statements_apart and any(c.texts == command.texts for c in apart):
            continue
        package = package_above(job, command)
        # The package's targets bring the flag, but only to those that link them.
        is_brought = package and is_required(job, package) and not _serves_a_helper(job, forced)
        if is_brought and (gone := removal(job, forced)):
            fix = edits.rewrite(job.files.values(), gone)
        else:
            fix = in_place_of(ABI, _zeros(forced))
        site = site_at(forced[0], flags.WRONG_ABI, fix)
        is_for_others = package and not is_required(job, package) and not forced[0].statement.conditions
        has_other_uses = have_other_uses(job, _zeros(forced), is_removed=package is not None)
        if (
            is_for_others
            or has_other_uses
            or not shared.isdisjoint(number.place for number in _zeros(forced))
        ):
            site = site._replace(safe=False, message=f"{site.message}; {SHARED}")
        yield unless_another_torch_answers(job, command, site)


def _serves_a_helper(job: Job, forced: list[Word]) -> bool:
    """Whether a target without torch's headers takes its ABI from these words too."""
    places = {word.place for word in forced}
    helpers = (c for c in compilers(job) if c not in job.against_torch and compiled(job.project, c))
    return any(word.place in places for helper in helpers for word in _forced_abi(helper))


def _forced_abi(command: Command) -> list[Word]:
    mend = flags.mend_abi(command.texts)
    return [command.arguments[index] for index in mend.changes] if mend else []


def _zeros(forced: Sequence[Word]) -> list[Word]:
    return list(filter(None, (word.find(r"(?:^|(?<=ABI=))0$") for word in forced)))
