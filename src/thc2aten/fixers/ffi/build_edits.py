"""Takes the nvcc commands of ported kernels out of shell scripts and Makefiles, with what goes with them."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from thc2aten.core.changes import apply
from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.script_strings import relative
from thc2aten.project import Project
from thc2aten.project.builds import jobs
from thc2aten.project.builds.jobs import Job
from thc2aten.project.file_patterns import may_fit
from thc2aten.project.files.text import MAKEFILES
from thc2aten.project.python import meanings
from thc2aten.syntax import layout
from thc2aten.syntax.build import edits, uses
from thc2aten.syntax.build.make import Makefile
from thc2aten.syntax.build.model import BuildFile, Command, Statement, Word, resolve
from thc2aten.syntax.python.edits import literal_strings

_ONLY_PREPARES = ("cd", "echo", "mkdir", "make")
_CLEARS_THE_WAY = ("cd", "echo", "mkdir", "rm", "type", "which", "command", "exit")
_TELLS_OF_KERNELS = re.compile(r"(?i)nvcc|compil(?!ed)|architect")
_STARTS_A_PROCESS = ("subprocess", "system", "popen")
_NEED_NO_FILES = ("echo", "printf", "find", "make")
_READ_ENVIRONMENT = ("make", "cmake", "configure")
_MAY_READ_FOLDER = re.compile(r"\$\(|`|PWD")
_RELATIVE = re.compile(r"[\w.][\w./-]*")
_SEPARATOR = re.compile(r"[\s;&()\\]|#.*")


def build_edits(ported: Sequence[FfiExtension]) -> list[Edit]:
    compiles = [command for e in ported for kernel in e.kernels for command in kernel.commands]
    if not compiles:
        return []
    project = ported[0].project
    kernels = {path for extension in ported for path in extension.kernel_sources}
    gone = {command.statement for command in compiles}
    concerned = [job for job in jobs.jobs(project) if any(c.statement in gone for c in job.commands)]
    # A loop or a pattern rule may compile other files too.
    gone -= {c.statement for c in jobs.commands(project) if not kernels.issuperset(jobs.compiled(project, c))}
    used = _used_objects(jobs.commands(project), gone)
    gone -= {command.statement for command in compiles if not used.isdisjoint(jobs.outputs(command))}
    gone -= {command.statement for command in compiles if _is_awaited(command, ported)}
    objects = {path for command in compiles if command.statement in gone for path in jobs.outputs(command)}
    files = {file.path: file for job in concerned for file in job.files.values()}
    sourced = {path for job in concerned for path in job.files if path != job.path}
    words: dict[Word, str] = {}
    for job in concerned:
        for file in job.files.values():
            own = [command for command in job.commands if command.statement.file is file]
            gone.update(list(_announcements(own, gone)))
            if file.language == "shell":
                gone.update(edits.with_orphans(file, gone, _readers(project, file)))
            gone.update(list(_detours(own, gone, words, is_last=file.path not in sourced)))
            gone.update(list(_overwritten(file, gone)))
            if file.path.name in MAKEFILES:
                _drop_rules(job, file, ported, objects, gone, words)
    for command in jobs.commands(project):
        if command.statement.file.path in files and _only_removes(command, objects):
            gone.add(command.statement)
    compilers = (
        c for job in concerned for c in job.commands if jobs.is_compiler(c) and c.statement not in gone
    )
    needed = {word.statement for command in compilers for word in command.arguments}
    pins = (s for file in files.values() for s in file.statements if _pins_standard(s) and s not in needed)
    gone.update(pin for pin in pins if not _reaches_another_build(pin, concerned, ported))
    for statement in filter(_is_status_read, gone & {command.statement for command in compiles}):
        _make_idle(statement, gone, words)
    found = []
    for file in dict.fromkeys(each.file for each in (*gone, *(word.statement for word in words))):
        own_words = {word: text for word, text in words.items() if word.statement.file is file}
        readers = _readers(project, file)
        made = edits.rewrite(readers, own_words, (s for s in gone if s.file is file))
        if file.language == "shell" and _is_idle(file, gone) and readers == [file]:
            made = [_refilled(file, made, ported)]
        elif file.path.name in MAKEFILES and _makes_nothing(file, gone):
            made = [_with_notice(file, made, ported)]
        found += made
    return sorted(found, key=lambda edit: (edit.path, edit.start))


def _readers(project: Project, file: BuildFile) -> list[BuildFile]:
    """The files that may see its variables. A script shares them only by `source`."""
    around = jobs.jobs(project)
    if file.language == "shell":
        around = jobs.jobs_reading(project, file.path)
        sourcing = ((job, c) for job in around for c in job.commands if c.program in ("source", "."))
        if not any(c.path(word) in job.files for job, c in sourcing for word in c.arguments[:1]):
            return [file]
    return list({each.path: each for job in around for each in job.files.values()}.values())


def _is_idle(script: BuildFile, gone: Collection[Statement]) -> bool:
    left = (s for s in script.statements if s not in gone and s.kind not in ("assignment", "loop"))
    return all(edits.is_message(s) or (s.words and s.words[0].text == "set") for s in left)


def _makes_nothing(makefile: BuildFile, gone: Collection[Statement]) -> bool:
    left = [s for s in makefile.statements if s not in gone and (s.rule or s.kind in ("include", "opaque"))]
    return all(edits.is_message(s) or (s.words and s.words[0].text == "rm") for s in left)


def _with_notice(makefile: BuildFile, made: Sequence[Edit], ported: Sequence[FfiExtension]) -> Edit:
    """Its goals stay, since other files may ask for them. So it says where their work went."""
    scripts = dict.fromkeys(e.script.path for e in ported if makefile.path in e.build_files)
    newline = layout.newline(makefile.text)
    notices = [f"# {relative(path, makefile.path.parent)} compiles the kernels.{newline}" for path in scripts]
    text = apply(makefile.text, sorted(made, key=lambda edit: edit[:2]))
    start = layout.line_start(text, len(layout.BOM)) if text.startswith(layout.BOM) else 0
    start = text.find("\n") + 1 if text.startswith("#!") else start
    return Edit(0, len(makefile.text), text[:start] + "".join(notices) + text[start:], makefile.path)


def _overwritten(file: BuildFile, gone: Collection[Statement]) -> Iterator[Statement]:
    """Each `command="nvcc ..."` of a script that goes on to keep its next command in the same variable."""
    for name, setters in file.setters.items() if file.language == "shell" else ():
        for first, second in pairwise(setters):
            between = file.statements_within(first.end, second.start)
            is_unread = between and all(s in gone and not s.blocks for s in between)
            if is_unread and _only_sets(first, name) and _only_sets(second, name):
                yield first


def _only_sets(statement: Statement, name: str) -> bool:
    """Whether it is a `name=text` of its own, which always runs and does not read the earlier value."""
    if statement.blocks or statement.shares_its_command or edits.runs_a_command(statement):
        return False
    reads_it = name in uses.words_read_in(statement.file, statement.start, statement.end)
    return statement.text.startswith(f"{name}=") and not reads_it


def _refilled(file: BuildFile, made: Sequence[Edit], ported: Sequence[FfiExtension]) -> Edit:
    """A script that only compiled kernels still does, through the scripts that now build them."""
    callers = jobs.jobs_reading(ported[0].project, file.path)
    run_anyway = {jobs.python_script(command) for job in callers for command in job.commands}
    last = max((edit.end for edit in made), default=0)
    closing = (s.start for s in file.statements if s.start >= last and not s.blocks and edits.is_message(s))
    place = min(closing, default=len(file.text))
    opening = apply(file.text[:place], sorted(made, key=lambda edit: edit[:2])).rstrip()
    lines = [opening, ""] if opening else []
    for script in {e.script.path: e.script for e in ported if file.path in e.build_files}.values():
        folder, _, name = relative(script.path, file.path.parent).rpartition("/")
        is_plain = _RELATIVE.fullmatch(folder + name)
        may_run_this = meanings.names_any(script.source, *_STARTS_A_PROCESS)
        builds = meanings.names_any(script.source, "build")
        if is_plain and builds and not may_run_this and script.path not in run_anyway:
            here = f'$(dirname "$0")/{folder}'.rstrip("/")  # it may be started in any folder
            lines.append(f'(cd "{here}" && python {name})')
        else:
            lines.append(f"# {name} compiles the kernels.")
    newline = layout.newline(file.text)
    return Edit(0, len(file.text), newline.join(lines) + newline + file.text[place:], file.path)


def _used_objects(commands: Sequence[Command], gone: Collection[Statement]) -> set[Path]:
    """What a compiler or an archiver that stays is given, as when a test program links a kernel."""
    linkers = (c for c in commands if c.statement not in gone and (jobs.is_compiler(c) or c.program == "ar"))
    return {
        command.path(word)
        for command in linkers
        for word in command.arguments
        if command.path(word) not in jobs.outputs(command)
    }


def _is_awaited(compilation: Command, ported: Sequence[FfiExtension]) -> bool:
    """Whether a later step would fail without the object: it handles it, or looks whether it is there."""
    statement, made = compilation.statement, jobs.outputs(compilation)
    later = (
        command
        for command in jobs.commands(ported[0].project)
        if command.statement.file is statement.file and command.statement.start > statement.start
    )
    for command in filter(_needs_its_files, later):
        if any(may_fit(path, command.path(word)) for word in command.arguments for path in made):
            return not _only_removes(command, made)
    names = tuple(path.name for path in made)
    tested = re.findall(r"(?:\[|test|!) +-[efs] +\"?([^\s\";]+)", statement.file.text[statement.end :])
    return any(text.endswith(names) for text in (*tested, *_other_strings(ported)))


def _needs_its_files(command: Command) -> bool:
    if command.program in ("mv", "cp"):
        return True
    if command.statement.file.language != "shell" or jobs.is_compiler(command) or jobs.python_script(command):
        return False
    if command.program == "rm":
        return not any(text.startswith("-") and "f" in text for text in command.texts)
    return command.program not in _NEED_NO_FILES and any(text.endswith(".o") for text in command.texts)


def _is_status_read(statement: Statement) -> bool:
    """Whether a `$?` follows. Without the command, it would tell of the one before."""
    following = re.sub(r"(?m)^[ \t]*#.*", "", statement.file.text[statement.end :]).lstrip()
    return statement.file.language == "shell" and "$?" in following.partition("\n")[0]


def _make_idle(statement: Statement, gone: set[Statement], words: dict[Word, str]) -> None:
    gone.discard(statement)
    words[Word(statement, statement.start, statement.end, statement.text)] = "true"


def _other_strings(ported: Sequence[FfiExtension]) -> Iterator[str]:
    """The strings of the build scripts that do not become the names of kernels."""
    replaced = [kernel.object.node for extension in ported for kernel in extension.kernels]
    for module in (extension.script.module for extension in ported):
        yield from (text for node, text in literal_strings(module, module.root) if node not in replaced)


def _announcements(commands: Sequence[Command], gone: Collection[Statement]) -> Iterator[Statement]:
    """An `echo` ahead of a compilation, with no other work between, that tells of it or of its flags."""
    compilation = None
    for command in reversed(commands):
        if command.statement in gone and jobs.is_compiler(command):
            compilation = command
        elif command.program not in _CLEARS_THE_WAY:
            compilation = None
        elif compilation and command.program == "echo" and ">" not in command.statement.text:
            shows_flags = not set(command.arguments).isdisjoint(compilation.arguments)
            blocks = command.statement.blocks
            if command.statement.rule and command.statement.rule is compilation.statement.rule:
                blocks = blocks[:-1]  # each line of a recipe has a shell of its own
            leads_there = compilation.statement.blocks[: len(blocks)] == blocks
            leads_there = leads_there and not _answers_a_test(command.statement)
            if shows_flags or (leads_there and _TELLS_OF_KERNELS.search(command.statement.text)):
                yield command.statement


def _answers_a_test(statement: Statement) -> bool:
    """Whether a command answers a test, as in `which nvcc || echo ...`, and ends its chain."""
    text = statement.file.text
    is_chained = text[: statement.start].rstrip(" \t\r\n\\").endswith(("||", "&&"))
    return is_chained and not text[statement.end :].lstrip(" \t\r\n\\").startswith("&&")


def _detours(
    commands: Sequence[Command], gone: Collection[Statement], words: dict[Word, str], is_last: bool
) -> Iterator[Statement]:
    """Each `cd` that led only to compilations, and the one that led back, or part of the way."""
    if any("OLDPWD" in command.statement.text for command in commands):
        return
    live = [(index, command) for index, command in enumerate(commands) if command.statement not in gone]
    walk: list[Command] = []  # each `cd` since the last other command that stays
    settled = None
    for (start, there), (end, back) in pairwise(live):
        is_walking = there.program == back.program == "cd" and there.statement.blocks == back.statement.blocks
        is_walking = is_walking and _ignores_folder(there.statement, back.statement.start, gone)
        walk = [*walk, there] if is_walking and there.statement is not settled else []
        if not walk or end == start + 1 or len(back.arguments) != 1:
            continue
        onward = [command.texts for index, command in live if index > end and command.program == "cd"]
        if onward[:1] == [["-"]]:
            continue
        way = "/".join(word.written for word in (*there.arguments, *back.arguments))
        if undone := _undone(walk, back):
            yield from (step.statement for step in undone)
        elif re.fullmatch(r"[\w./]+[\w./-]*/\.\./?", way) and "cd -" not in there.statement.file.text:
            words[there.arguments[0]] = posixpath.normpath(way)
        else:
            continue
        yield (settled := back.statement)
    for index, command in live:
        line = command.statement.blocks
        rest = [
            other.statement for other in commands[index + 1 :] if other.statement.blocks[: len(line)] == line
        ]
        ends_its_shell = line[-1].is_subshell if line else is_last
        if command.program == "cd" and ends_its_shell and rest and all(other in gone for other in rest):
            shell_end = line[-1].end if line else len(command.statement.file.text)
            if _ignores_folder(command.statement, shell_end, gone):
                yield command.statement


def _undone(walk: Sequence[Command], back: Command) -> Sequence[Command]:
    """The steps that `back` takes back, wherever the script was started. `cd $ROOT` may lead elsewhere."""
    if back.texts == ["-"]:
        return walk[-1:]
    returns = [index for index, step in enumerate(walk) if step.folder == back.path(back.arguments[0])]
    steps = walk[returns[-1] :] if returns else []
    words = (word for step in (*steps, back) for word in step.arguments)
    return steps if all(_RELATIVE.fullmatch(word.written) for word in words) else []


def _ignores_folder(cd: Statement, end: int, gone: Collection[Statement]) -> bool:
    """Whether only plain assignments stay from a `cd` to `end`. Tests and redirections see the folder too."""
    text = cd.file.text
    between = [statement for statement in cd.file.statements if cd.end <= statement.start < end]
    staying = [statement for statement in between if statement not in gone and statement.kind != "loop"]
    if any(s.kind != "assignment" or _MAY_READ_FOLDER.search(s.text) for s in staying):
        return False
    blocks = {block for s in between for block in s.blocks if block.is_removable and block.start >= cd.end}
    emptied = blocks.difference(*(statement.blocks for statement in staying))
    position, rest = cd.end, ""
    known = [(s.start, s.end) for s in between if s.kind != "loop"] + [(b.start, b.end) for b in emptied]
    for start, stop in sorted(known):
        position, rest = max(position, stop), rest + text[position:start]
    return not _SEPARATOR.sub("", rest + text[position:end])


def _only_removes(command: Command, objects: Collection[Path]) -> bool:
    named = {Path(text).name for text in command.texts if not text.startswith("-")}
    return command.program == "rm" and bool(named) and named <= {path.name for path in objects}


def _pins_standard(statement: Statement) -> bool:
    """Whether a variable sets only the standard, which setuptools would pass on in the place of torch's."""
    is_read = statement.variable in ("CFLAGS", "CXXFLAGS") and statement.file.language == "shell"
    return is_read and [word.text[:5] for word in statement.words] == ["-std="]


def _reaches_another_build(
    setting: Statement, concerned: Sequence[Job], ported: Sequence[FfiExtension]
) -> bool:
    """Whether a later build tool, which makes no ported kernel, finds the setting in its environment."""
    if not setting.is_exported:
        return False
    own = {path for extension in ported for path in extension.build_files}
    for job in concerned:
        for command in job.commands:
            is_later = command.statement.file is setting.file and command.statement.end > setting.start
            if is_later and command.program in _READ_ENVIRONMENT:
                called = job.called(command)
                if not called or called[0] not in own:
                    return True
    return False


def _drop_rules(
    job: Job,
    file: BuildFile,
    ported: Sequence[FfiExtension],
    objects: Collection[Path],
    gone: set[Statement],
    words: dict[Word, str],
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
        run = [c for c in job.commands if c.statement in recipe and c.statement not in gone]
        was_run = any(command.statement in recipe for command in job.commands)
        if (
            not was_run
            or not all(are_objects(rule.words))
            or any(c.program not in _ONLY_PREPARES for c in run)
        ):
            continue
        is_spare = rule not in dict(makefile.goals[:1]) and not _starts_other_work(makefile, rule)
        if can_unlist and is_spare and (not timed or _only_runs_python(job, timed, rule)):
            gone.update([rule, *recipe])
            for word in needed:
                words[word] = _kernels_behind(word, makefile, ported) if word.statement in timed else ""
        elif not run:  # with no recipe at all, Make would look for another rule
            _make_idle(recipe[-1], gone, words)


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
