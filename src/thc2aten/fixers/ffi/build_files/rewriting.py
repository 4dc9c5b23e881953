"""Takes the nvcc commands of ported kernels out of shell scripts and Makefiles, with what goes with them."""

import re
from collections.abc import Sequence

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.build_files import emptied, objects, preparations
from thc2aten.fixers.ffi.build_files.detours import detours
from thc2aten.fixers.ffi.build_files.make_rules import drop_rules
from thc2aten.fixers.ffi.build_files.removal import Removal
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.project import Project
from thc2aten.project.builds import jobs
from thc2aten.project.files.text import MAKEFILES
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import BuildFile, Command, Statement


def build_edits(ported: Sequence[FfiExtension]) -> list[Edit]:
    compiles = [command for e in ported for kernel in e.kernels for command in kernel.commands]
    if not compiles:
        return []
    removal = _removal(compiles, ported)
    statements = (*removal.gone, *(word.statement for word in removal.words))
    files = dict.fromkeys(statement.file for statement in statements)
    found = [edit for file in files for edit in _edits_of(file, removal, ported)]
    return sorted(found, key=lambda edit: (edit.path, edit.start))


def _removal(compiles: Sequence[Command], ported: Sequence[FfiExtension]) -> Removal:
    project = ported[0].project
    compiling = {command.statement for command in compiles}
    concerned = [job for job in jobs.jobs(project) if any(c.statement in compiling for c in job.commands)]
    gone = _spare_compilations(compiles, ported)
    removal = Removal(gone)
    unmade = {path for command in compiles if command.statement in gone for path in jobs.outputs(command)}
    sourced = {path for job in concerned for path in job.files if path != job.path}
    for job in concerned:
        for file in job.files.values():
            own = [command for command in job.commands if command.statement.file is file]
            gone.update(list(preparations.announcements(own, gone)))
            if file.language == "shell":
                gone.update(edits.with_orphans(file, gone, _readers(project, file)))
            gone.update(list(detours(own, gone, removal.words, is_last=file.path not in sourced)))
            gone.update(list(preparations.overwritten(file, gone)))
            if file.path.name in MAKEFILES:
                drop_rules(job, file, ported, unmade, removal)
    paths = {file.path for job in concerned for file in job.files.values()}
    for command in jobs.commands(project):
        if command.statement.file.path in paths and objects.only_removes(command, unmade):
            gone.add(command.statement)
    gone.update(preparations.spare_standards(concerned, ported, gone))
    for statement in filter(_is_status_read, gone & compiling):
        removal.make_idle(statement)
    return removal


def _spare_compilations(compiles: Sequence[Command], ported: Sequence[FfiExtension]) -> set[Statement]:
    project = ported[0].project
    kernels = {path for extension in ported for path in extension.kernel_sources}
    gone = {command.statement for command in compiles}
    # A loop or a pattern rule may compile other files too.
    gone -= {c.statement for c in jobs.commands(project) if not kernels.issuperset(jobs.compiled(project, c))}
    linked = objects.linked(jobs.commands(project), gone)
    gone -= {command.statement for command in compiles if not linked.isdisjoint(jobs.outputs(command))}
    return gone - {command.statement for command in compiles if objects.is_awaited(command, ported)}


def _edits_of(file: BuildFile, removal: Removal, ported: Sequence[FfiExtension]) -> list[Edit]:
    words = {word: text for word, text in removal.words.items() if word.statement.file is file}
    readers = _readers(ported[0].project, file)
    made = edits.rewrite(readers, words, (each for each in removal.gone if each.file is file))
    if file.language == "shell" and emptied.is_idle(file, removal.gone) and readers == [file]:
        return [emptied.refilled(file, made, ported)]
    if file.path.name in MAKEFILES and emptied.makes_nothing(file, removal.gone):
        return [emptied.with_notice(file, made, ported)]
    return made


def _readers(project: Project, file: BuildFile) -> list[BuildFile]:
    """The files that may see a file's variables. A script shares them only by `source`."""
    around = jobs.jobs(project)
    if file.language == "shell":
        around = jobs.jobs_reading(project, file.path)
        sourcing = ((job, c) for job in around for c in job.commands if c.program in ("source", "."))
        if not any(c.path(word) in job.files for job, c in sourcing for word in c.arguments[:1]):
            return [file]
    return list({each.path: each for job in around for each in job.files.values()}.values())


def _is_status_read(statement: Statement) -> bool:
    """Whether a `$?` follows. Without the command, it would tell of the one before."""
    following = re.sub(r"(?m)^[ \t]*#.*", "", statement.file.text[statement.end :]).lstrip()
    return statement.file.language == "shell" and "$?" in following.partition("\n")[0]
