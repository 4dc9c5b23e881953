"""A forced C++ ABI in code that is compiled beside torch. The build learns it from torch."""

from collections.abc import Iterator, Sequence

from thc2aten.core.model import Site
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.files.apart import apart_from_torch
from thc2aten.fixers.build.files.asking_torch import ABI, in_place_of
from thc2aten.fixers.build.files.common import remembered, site_at
from thc2aten.fixers.build.files.pinned_flags import (
    SHARED,
    have_other_uses,
    removal,
    unless_another_torch_answers,
)
from thc2aten.fixers.build.files.torch_package import is_required, package_above
from thc2aten.fixers.build.scripts.compilations import compilations
from thc2aten.project.builds import toolkit_guards
from thc2aten.project.builds.jobs import Job, compiled, uses_torch
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import Command, Place, Word


def abi(job: Job) -> Iterator[Site]:
    yield from _switched_on(job)
    commands = [
        command for command in (job.compilers if job.users else job.against_torch) if _is_wrong(command)
    ]
    if not commands:
        return
    apart = apart_from_torch(job, also_dependents=False)
    shared = {number.place for command in apart for number in _zeros(_forced_abi(command))}
    statements_apart = {command.statement for command in apart} - {c.statement for c in job.against_torch}
    arguments_apart = {tuple(command.texts) for command in apart}
    for command in commands:
        if command.statement in statements_apart and tuple(command.texts) in arguments_apart:
            continue
        forced = _forced_abi(command)
        package = package_above(job, command)
        serves_a_helper = any(word.place in _forced_for_helpers(job) for word in forced)
        # The package's targets bring the flag, but only to those that link them.
        is_brought = package and is_required(job, package) and not serves_a_helper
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


def _switched_on(job: Job) -> Iterator[Site]:
    """A library has either ABI by an option of CMake, and the script that links it asks for the old one."""
    zeros = _zeros([word for each in job.compilers if not _is_wrong(each) for word in _forced_abi(each)])
    tests = (test for zero in zeros for block in zero.statement.blocks for test in block.tests)
    options = {test.strip() for test, is_met in tests if is_met}
    settings = {f"-D{option}={yes}": option for option in options for yes in ("ON", "1", "TRUE")}
    if not settings:
        return
    for script in job.project.sources(job.users):
        for word in (word for compilation in compilations(script) for word in compilation.words):
            option = settings.get(word.text)
            if option and not toolkit_guards.is_tested_for(word.value, "(?i)abi|vers"):
                message = f"{flags.WRONG_ABI}, and {option} gives the library the old one: turn it off"
                yield Site(word.value.node.start_byte, message=message, path=word.value.source.path)


def _is_wrong(command: Command) -> bool:
    forced = _forced_abi(command)
    return bool(forced) and not any(word.text.endswith("=1") for word in forced)


@remembered
def _forced_for_helpers(job: Job) -> set[Place]:
    """The words from which targets without torch's headers take their ABI."""
    helpers = (c for c in job.compilers if compiled(job.project, c) and not uses_torch(job.project, c))
    return {word.place for helper in helpers for word in _forced_abi(helper)}


def _forced_abi(command: Command) -> list[Word]:
    mend = flags.mend_abi(command.texts)
    return [command.arguments[index] for index in mend.changes] if mend else []


def _zeros(forced: Sequence[Word]) -> list[Word]:
    return list(filter(None, (word.find(r"(?:^|(?<=ABI=))0$") for word in forced)))
