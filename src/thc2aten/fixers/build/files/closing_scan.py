"""Reports the dead flags that were not followed to a compiler, and so were judged by no check."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from thc2aten.core.model import Site
from thc2aten.fixers.build.dead_words import refused_in
from thc2aten.fixers.build.files import dead_flags
from thc2aten.fixers.build.files.common import site_at
from thc2aten.fixers.build.files.dead_flags import DeadFlag
from thc2aten.fixers.build.files.reach import reach
from thc2aten.project import Project
from thc2aten.project.builds import following
from thc2aten.project.builds.jobs import Job, goals_of, jobs, outputs, python_script
from thc2aten.project.builds.linking import linked_names
from thc2aten.project.guards.passage import Passage
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build import cmake, edits, uses
from thc2aten.syntax.build.model import UNKNOWN, BuildFile, Statement, Word

_COMPUTED_TARGET = re.compile(r"\b(?:sm|compute)_[$%,]")
_CALL = re.compile(r"\$[({]call +(\w+)")
_DEFINES = re.compile(r"(?:define +)?(\w+)")
_NAME = re.compile(r"\w+")
_READ_BY_TOOLS = re.compile(r"(?:CMAKE|CUDA|TORCH|NVCC)_\w+|C(?:XX|PP)?FLAGS|LD\w+|CC|CXX")
_FRAGMENTS = {"make": ".mk", "cmake": ".cmake"}
_NVCC = re.compile(r"(?i)nvcc")


def sites(project: Project, builds: Iterable[Job], cuda: Toolkit) -> Iterator[Site]:
    """`builds` are the jobs that are torch's, or may be."""
    followed = _Followed(project, cuda)
    scanned: set[BuildFile] = set()
    for job in sorted(builds, key=lambda job: not job.is_torch):
        if files := [file for file in job.files.values() if file not in scanned]:
            files += (file for file in _missed_includes(job, followed) if file not in scanned)
            scanned.update(files)
            yield from _Scan(job, files, followed, cuda).sites()


class _Followed:
    """The written words that some job hands to a compiler."""

    def __init__(self, project: Project, cuda: Toolkit) -> None:
        self.files = {path for job in jobs(project) for path in (*job.files, *job.unread, *job.abandoned)}
        fragments = (path for path in project.files("build") if path.suffix in _FRAGMENTS.values())
        self.unseen = [path for path in fragments if path not in self.files]
        self.spans: dict[Statement, set[tuple[int, int]]] = {}
        pending = [word for job in jobs(project) for command in job.compilers for word in command.arguments]
        commands = (command for job in jobs(project) if job.is_torch for command in job.commands)
        pending += chain.from_iterable(map(cmake.selected_architectures, commands))
        while pending:
            word = pending.pop()
            # Inside a function, the checks see only an architecture that is spelled out.
            if not word.text.startswith(UNKNOWN) or refused_in(word.written, cuda):
                self.spans.setdefault(word.statement, set()).add((word.start, word.end))
            pending += word.parts
        self._variables = {(statement.file, statement.variable) for statement in self.spans}

    def has(self, piece: Word) -> bool:
        spans = self.spans.get(piece.statement, ())
        return any(start < piece.end and piece.start < end for start, end in spans)

    def overwrites(self, statement: Statement) -> bool:
        """Whether the compiler gets its variable, but with another value."""
        if not statement.variable or statement in self.spans:
            return False
        return (statement.file, statement.variable) in self._variables


def _missed_includes(job: Job, followed: _Followed) -> Iterator[BuildFile]:
    """Fragments below the job's folder that no job reads, since the name that includes them is computed."""
    suffix = _FRAGMENTS.get(job.language)
    if not suffix or not followed.unseen:
        return
    included = {
        word.written.rpartition("/")[2]
        for file in job.files.values()
        for statement in file.statements
        if statement.kind == "include" or statement.text.lower().startswith("include(")
        for word in statement.words
    }
    if not included:
        return
    any_name = any(
        name.endswith((f"){suffix}", f"}}{suffix}", f"*{suffix}", f"*{suffix})")) for name in included
    )
    for path in followed.unseen:
        if path.suffix == suffix and path not in followed.files and path.is_relative_to(job.folder):
            if (any_name or path.name in included) and (text := job.project.text(path)):
                if isinstance(file := following.read(job.project, text, job.language), BuildFile):
                    followed.files.add(path)
                    yield file


class _Scan:
    def __init__(self, job: Job, files: Sequence[BuildFile], followed: _Followed, cuda: Toolkit) -> None:
        self.job, self.files, self.followed, self.cuda = job, files, followed, cuda
        self.all_files = list(dict.fromkeys([*job.files.values(), *files]))
        self.statements = [statement for file in self.all_files for statement in file.statements]

    def sites(self) -> Iterator[Site]:
        for file in self.files:
            for statement in file.statements:
                if statement.kind != "rule" and not self.followed.overwrites(statement):
                    yield from self._sites_in(statement)

    def _sites_in(self, statement: Statement) -> Iterator[Site]:
        """The first flag of each kind."""
        kinds = set()
        for flag in dead_flags.in_statement(statement, self.cuda, self._holds_gpu_numbers(statement)):
            if flag.kind in kinds or self._is_judged(flag) or not self._may_matter(flag):
                continue
            kinds.add(flag.kind)
            message = f"{flag.fault}. This flag stays, since the build could not be followed from here"
            yield site_at(flag.piece, message)._replace(
                rule="dropped-library" if flag.kind == "library" else "library-flags",
                severity="error" if self._stops_the_build(flag) else "warning",
            )

    def _is_judged(self, flag: DeadFlag) -> bool:
        if flag.kind == "architecture" and self._lost_its_tie:
            return False
        return self.followed.has(flag.piece)

    @cached_property
    def _lost_its_tie(self) -> bool:
        """Whether the file may seem another build's only because its library or `setup.py` is computed."""
        project = self.job.project
        own = goals_of(self.job)
        if any(job.is_torch for job in own):
            return False
        for command in (command for job in own for command in job.commands):
            if any(path.stem == "lib*" for path in outputs(command)):
                return True
            script = python_script(command)
            if script and script.name == "setup.py" and not project.holds(script) and self._names_torch:
                return True
        return False

    def _holds_gpu_numbers(self, statement: Statement) -> bool:
        if statement.variable in self._gpu_numbers:
            return True
        if statement.kind == "opaque" and statement.text.startswith("$") and statement in self._templates:
            return True
        return not self._template_names.isdisjoint(_CALL.findall(statement.text))

    @cached_property
    def _templates(self) -> set[Statement]:
        """The statements that compute an architecture, as `sm_$(N)` does."""
        return {s for s in self.statements if s.kind != "loop" and _COMPUTED_TARGET.search(s.text)}

    @cached_property
    def _template_names(self) -> set[str]:
        definitions = (_DEFINES.match(statement.text) for statement in self._templates)
        return {definition[1] for definition in definitions if definition}

    @cached_property
    def _gpu_numbers(self) -> set[str]:
        """The variables that may go into a template."""
        assigned: dict[str, list[Statement]] = {}
        for statement in self.statements:
            if statement.variable:
                assigned.setdefault(statement.variable, []).append(statement)
        pending, names = list(self._templates), set()
        while pending:
            for word in pending.pop().words:
                for name in _NAME.findall(word.written):
                    if name in assigned and name not in names:
                        names.add(name)
                        pending += assigned[name]
        return names

    def _may_matter(self, flag: DeadFlag) -> bool:
        statement = flag.piece.statement
        if self._is_unread(statement):
            return False
        if flag.kind == "architecture":
            return reach(self.job, flag.piece, self.cuda) > Passage.BARRED
        if flag.kind == "standard":  # a library that includes nothing of torch's may keep its own
            return self._names_torch or statement.is_exported
        return True

    @cached_property
    def _names_torch(self) -> bool:
        if self.job.against_torch:
            return True
        return any("torch" in statement.text.lower() for statement in self.statements)

    def _is_unread(self, statement: Statement) -> bool:
        """Whether it sets a variable that nothing reads."""
        name = statement.variable
        if not name.isidentifier() or statement.is_exported or _READ_BY_TOOLS.fullmatch(name):
            return False
        if edits.runs_a_command(statement) or self._computes_names:
            return False
        return not uses.of(self.all_files, name)

    @cached_property
    def _computes_names(self) -> bool:
        return uses.may_be_missed(self.all_files)

    def _stops_the_build(self, flag: DeadFlag) -> bool:
        """An architecture does if it goes to nvcc under no condition, in a file that is torch's alone."""
        statement = flag.piece.statement
        if flag.kind == "abi":
            return not statement.conditions and self._configures_a_linked_library(statement)
        if flag.kind != "architecture" or statement.conditions or statement.file.path not in self.job.files:
            return False
        if not self._is_for_torch_alone or reach(self.job, flag.piece, self.cuda) < Passage.TAKEN:
            return False
        if not statement.variable:
            return bool(_NVCC.search(statement.text)) or "TORCH_CUDA_ARCH_LIST" in statement.text
        readings = uses.of(self.all_files, statement.variable)
        lines = (line for file, at in readings for line in file.statements_at(at))
        return any(_NVCC.search(line.text) and not line.conditions for line in chain([statement], lines))

    def _configures_a_linked_library(self, statement: Statement) -> bool:
        """Whether `configure` is given a statement's flags, in the build of scripts that link a library."""
        scripts = self.job.project.sources(self.job.scripts)
        if not self._is_for_torch_alone or not any(map(linked_names, scripts)):
            return False
        given = (word for c in self.job.commands if c.program == "configure" for word in c.arguments)
        return any(part.statement is statement for word in given for part in (word, *word.parts))

    @cached_property
    def _is_for_torch_alone(self) -> bool:
        others = (job for job in goals_of(self.job) if not job.is_torch)
        return self.job.is_torch and not any(job.compilers for job in others)
