"""The rules of a Makefile that made the objects of ported kernels."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from thc2aten.fixers.ffi.build_files.removal import Removal
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.script_strings import relative
from thc2aten.project.builds import jobs
from thc2aten.project.builds.jobs import Job
from thc2aten.project.file_patterns import may_fit
from thc2aten.syntax.build.make import Makefile
from thc2aten.syntax.build.model import BuildFile, Statement, Word, resolve

_ONLY_PREPARES = ("cd", "echo", "mkdir", "make")


def drop_rules(
    job: Job, file: BuildFile, ported: Sequence[FfiExtension], objects: Collection[Path], removal: Removal
) -> None:
    """The rules that made the objects, and their names where other rules wait for them."""
    makefile = Makefile(file, file.path.parent, {}, job.load)

    def are_objects(written: Sequence[Word]) -> list[bool]:
        patterns = (str(resolve(word, makefile.folder)) for word in makefile.variables.expand(written))
        return [any(may_fit(path, p.replace("%", "*")) for path in objects) for p in patterns]

    needed = [word for rule in makefile.recipes for word in rule.prerequisites if any(are_objects([word]))]
    # A file that no longer waited for the object would stay up to date when its kernel is edited,
    # so it waits for the kernel.
    waiting = (rule for rule in makefile.recipes if any(are_objects(rule.prerequisites)))
    timed = [rule for rule in waiting if _makes_a_file(makefile, rule, ported)]
    can_unlist = all(all(are_objects([word])) for word in needed)
    for rule, recipe in makefile.recipes.items():
        run = [c for c in job.commands if c.statement in recipe and c.statement not in removal.gone]
        was_run = any(command.statement in recipe for command in job.commands)
        if (
            not was_run
            or not all(are_objects(rule.words))
            or any(c.program not in _ONLY_PREPARES for c in run)
        ):
            continue
        is_spare = rule not in dict(makefile.goals[:1]) and not _starts_other_work(makefile, rule)
        if can_unlist and is_spare and (not timed or _only_runs_python(job, timed, rule)):
            removal.gone.update([rule, *recipe])
            for word in needed:
                is_timed = word.statement in timed
                removal.words[word] = _kernels_behind(word, makefile, ported) if is_timed else ""
        elif not run:  # with no recipe at all, Make would look for another rule
            removal.make_idle(recipe[-1])


def _only_runs_python(job: Job, waiting: Sequence[Statement], rule: Statement) -> bool:
    """Whether nothing but an object's source dates it, and those that wait need nothing else of its rule."""
    steps = [command for command in job.commands if command.statement.rule in waiting]
    is_plain = all(
        jobs.python_script(step) and not re.search(r"\$[@<^?]", step.statement.text) for step in steps
    )
    return bool(steps) and is_plain and [word.text[-3:] for word in rule.prerequisites] == [".cu"]


def _kernels_behind(objects: Word, makefile: Makefile, ported: Sequence[FfiExtension]) -> str:
    named = {resolve(word, makefile.folder) for word in makefile.variables.expand([objects])}
    kernels = (kernel for extension in ported for kernel in extension.kernels)
    makers = (k for k in kernels if any(not named.isdisjoint(jobs.outputs(c)) for c in k.commands))
    return " ".join(dict.fromkeys(relative(path, makefile.folder) for k in makers for path in k.object.paths))


def _makes_a_file(makefile: Makefile, rule: Statement, ported: Sequence[FfiExtension]) -> bool:
    """Whether Make may find the target on disk, and so judge by dates whether to run the recipe."""
    recipe, targets = makefile.recipes[rule], makefile.targets
    marks = (other for other in targets if any(word.text == ".PHONY" for word in targets[other]))
    phony = {word.text for mark in marks for word in makefile.variables.expand(mark.prerequisites)}
    folders = {"build", *(extension.script.name.partition(".")[0] for extension in ported)}
    is_written = any("$@" in line.text or "touch" in line.text for line in recipe)
    return bool(recipe) and any(
        is_written
        or name in folders
        or not re.fullmatch(r"[\w-]+", name)
        or (makefile.folder / name).exists()
        for name in {word.text for word in targets[rule]} - phony
    )


def _starts_other_work(makefile: Makefile, rule: Statement) -> bool:
    """Whether another rule makes what this one waits for, such as a header, and not merely a folder."""
    awaited = [Path(word.text) for word in makefile.variables.expand(rule.prerequisites)]
    return any(
        may_fit(path, Path(target.text.replace("%", "*")))
        for other, recipe in makefile.recipes.items()
        if other is not rule and any("mkdir" not in line.text for line in recipe)
        for target in makefile.targets[other]
        for path in awaited
    )
