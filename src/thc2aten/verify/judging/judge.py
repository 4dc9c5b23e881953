"""Boils what the scripts, compilers and imports printed down to verdicts, in terms of the user's files."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from thc2aten.toolchain import build_log
from thc2aten.toolchain.advice import Advice, advise, missing_header
from thc2aten.toolchain.build_log import Message
from thc2aten.verify.building.builder import Attempt
from thc2aten.verify.building.plans import Plan, PlannedExtension
from thc2aten.verify.judging.unbuilt import Unbuilt, missing_module
from thc2aten.verify.running.imports import Imported
from thc2aten.verify.running.routes import DOWNLOADS_ARE_OFF, FailedStep, Routed
from thc2aten.verify.verdict import Cuda, Problem, Status, Verdict
from thc2aten.verify.workplace.environment import BuildEnvironment
from thc2aten.verify.workplace.installation import NOT_RUN
from thc2aten.verify.workplace.scratch import Scratch

_WANTS_A_DOWNLOAD = re.compile(rf"{DOWNLOADS_ARE_OFF}|transport '\w+' not allowed|(?i:unsupported proxy)")
_DOWNLOAD = Problem(
    "this step needs a download, and downloads are off",
    fault="environment",
    advice="Fetch what it needs into the project yourself, or build by hand.",
)
# The tool has said more, in the step's output.
_A_TOOL_FAILED = re.compile(r"CalledProcessError|(Compile|Link|Exec)Error|SystemExit: error: [Cc]ommand")
_IS_PYTHONS = re.compile(r"[\w.]*(Error|Exception|SystemExit)\b|error: command")
_WRITES_OUTSIDE = re.compile(r"(?m)^.*(?<![\w.])/\S.*Permission denied.*|^.*Permission denied: '/.*")
_STAYS_INSIDE = "verify lets a build write only to its copy of the project. Run the Build: line by hand."
_NO_GPU = re.compile(
    r"no NVIDIA driver|No CUDA GPUs|not compiled with CUDA|no CUDA-capable|driver version is insufficient"
    r"|libcuda\.so\.1: cannot open|assert .*cuda\.is_available"
)
# An import that fails within an installed package other than torch, or for want of data or an installation.
_OUTSIDE_THE_CODE = re.compile(
    r'-packages/(?!torch/)[^"]+", line \d+, in <module>'
    r"|^(\w+\.)*(FileNotFound|PackageNotFound|DistributionNotFound)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Judge:
    scratch: Scratch
    environment: BuildEnvironment
    files: list[Path]

    def script_verdict(self, plan: Plan) -> Verdict | None:
        """What there is to say about a script apart from the extensions that it did ask for."""
        script = self.scratch.original_of(plan.script.path)
        status: Status = "script-failed"
        name, notes = script.name, []
        if plan.script.ffi_call:
            name, line = plan.script.ffi_call
            problem = self._problem(Message("built with torch.utils.ffi", str(script), line), script.parent)
        elif plan.error and (plan.unreached_lines or not plan.extensions or not plan.script.load_calls):
            problem = self._script_error(plan.error, plan)
            if self._needs_a_gpu(plan.error):
                status, problem = "not-checked", replace(problem, fault="environment")
            elif plan.script.names_cuda and (reason := self.environment.no_cuda_reason):
                notes.append(f"CUDA code cannot be built here: {reason}.")
                if any(word in problem.message.lower() for word in ("cuda", "cpu", "gpu")):
                    problem = replace(problem, fault="environment")
        elif not plan.extensions and f"{name} " in " ".join(NOT_RUN.findall(plan.output)):
            status, message = "not-reached", "a step installs it with a Python of its own choice"
            problem = Problem(message, script, fault="environment", advice="Have the step call `python`.")
        elif not plan.extensions and (plan.unreached_lines or plan.script.names_cuda):
            status = "not-reached"
            if plan.unreached_lines:
                message = "this load() call was not reached: it needs arguments or a condition from elsewhere"
                advice = "Give --run a command that makes this call."
                problem = Problem(message, script, plan.unreached_lines[0], advice=advice)
            else:
                problem = Problem("the script asked for no torch extension", script, fault="environment")
            reason = (
                self.environment.no_cuda_reason or "it may wait for a switch, such as an environment variable"
            )
            notes.append(f"Nothing was built: {reason}.")
        else:
            return None
        return Verdict(name, script, status, problems=(problem,), notes=(*notes, *plan.notes), log=plan.log)

    def extension_verdict(
        self,
        plan: Plan,
        extension: PlannedExtension,
        attempts: list[Attempt],
        imported: Imported | None,
        unbuilt: Unbuilt,
    ) -> Verdict:
        failed = [attempt for attempt in attempts if not attempt.ok]
        obstacle = self.obstacle(extension)
        problems = [obstacle] if obstacle else [self._first_error(attempt) for attempt in failed]
        status: Status = "build-failed" if problems else "ok"
        cuda, notes = self._cuda(plan, extension, built=not problems)
        if plan.script.asks_for_a_gpu and self.environment.pretend_gpu:
            notes.append(
                "The script asks for a GPU and was told that there is one. Your own build may need one."
            )
        if imported:
            status, problems, import_notes = self._imports(plan, imported, unbuilt)
            notes += import_notes
            if plan.is_cut_short and (imported.wrapper_errors or not imported.sound_wrappers):
                notes.append(
                    "Its build stopped at another failure, so it may not be where its wrappers look."
                )
        notes += [f"The load() call on line {line} was not reached." for line in plan.unreached_lines]
        if plan.error and plan.script.load_calls and not plan.unreached_lines:
            # Often because it goes on to use the binary, which at that point is only planned.
            notes.append(f"After load(), the module stopped: {self._script_error(plan.error, plan).message}")
        deprecations = {
            (warning.path, warning.line, warning.text): self._located(warning, attempt.step.folder)
            for attempt in attempts
            for warning in build_log.deprecations(attempt.output, self._is_own)
        }
        wrappers = imported.sound_wrappers if imported else {}
        return Verdict(
            name=extension.name,
            script=self.scratch.original_of(plan.script.path),
            status=status,
            cuda=cuda,
            sources=tuple(map(self.scratch.original_of, extension.sources)),
            problems=tuple(dict.fromkeys(problems)),
            deprecations=tuple(deprecations.values()),
            notes=(*plan.notes, *notes),
            log=self._write_log(extension, attempts, imported),
            binary=None if status == "build-failed" else extension.binary,
            compiled=sum(1 for each in attempts if each.step.source and not each.reused),
            wrappers=tuple(map(self.scratch.original_of, wrappers)),
        )

    def route_verdicts(self, routed: Routed) -> list[Verdict]:
        """What there is to say about a route apart from its scripts and extensions."""
        verdicts = [replace(self.step_verdict(each), notes=tuple(routed.notes)) for each in routed.failures]
        for name, script in routed.lacking.items():
            refusal = Message(f"Could not find a version that satisfies the requirement {name}", str(script))
            if (problem := self._problem(refusal, script.parent)).rule:
                problem = replace(problem, message=f"the requirement {name} can no longer be met")
                original = self.scratch.original_of(script)
                verdicts.append(Verdict(script.name, original, "script-failed", problems=(problem,)))
        return verdicts

    def step_verdict(self, failed: FailedStep) -> Verdict:
        file, folder, output = failed.step.file, failed.step.folder, failed.output
        original = self.scratch.original_of(file)
        messages = build_log.first_errors(output, self._is_own) or [_last_line(output)]
        problems = [self._problem(message, folder) for message in messages]
        if (reason := self.environment.no_cuda_reason) and re.search("CUDA|nvcc", problems[0].message):
            problems = [
                replace(problems[0], fault="environment", advice=f"CUDA code cannot be built here: {reason}.")
            ]
        if _WANTS_A_DOWNLOAD.search(output):
            problems = [replace(_DOWNLOAD, path=original)]
        elif denied := _WRITES_OUTSIDE.search(output):
            problems = [Problem(denied[0], original, fault="environment", advice=_STAYS_INSIDE)]
        elif self._needs_a_gpu(output):  # it goes on to run a test
            problem = replace(problems[-1], fault="environment")
            return Verdict(file.name, original, "not-checked", problems=(problem,), log=failed.log)
        return Verdict(file.name, original, "build-failed", problems=tuple(problems), log=failed.log)

    def download_verdict(self, file: Path) -> Verdict:
        original = self.scratch.original_of(file)
        return Verdict(file.name, original, "not-reached", problems=(replace(_DOWNLOAD, path=original),))

    def obstacle(self, extension: PlannedExtension) -> Problem | None:
        """Why compiling need not even start."""
        if compiler := self.environment.missing_compiler:
            advice = "Install a C++ compiler, or name one with CXX."
            return Problem(f"the C++ compiler {compiler} was not found", fault="environment", advice=advice)
        if extension.has_cuda and (reason := self.environment.no_cuda_reason):
            advice = (
                "Install a CUDA build of torch and a toolkit of the same major version, and set CUDA_HOME."
            )
            return Problem(f"CUDA code cannot be built here: {reason}", fault="environment", advice=advice)
        if source := extension.lost_source:
            return Problem(
                "the build names this source, which does not exist", self.scratch.original_of(source)
            )
        return self._exception(extension.error, extension.folder) if extension.error else None

    def _cuda(self, plan: Plan, extension: PlannedExtension, built: bool) -> tuple[Cuda, list[str]]:
        reason = self.environment.no_cuda_reason
        if extension.has_cuda and reason:
            return "not-built", []
        if extension.has_cuda:
            return "built" if built else "failed", [*self.environment.cuda_notes]
        if plan.script.names_cuda and not any(other.has_cuda for other in plan.extensions):
            beside = (path for path in self.files if path.is_relative_to(plan.script.path.parent))
            # Kernels that the script never names are in a library that it links.
            if reason or (plan.script.names_kernels and any(path.suffix == ".cu" for path in beside)):
                return "not-built", [f"The CUDA half was not built: {reason or 'the script left it out'}."]
        return "none", []

    def _imports(
        self, plan: Plan, imported: Imported, unbuilt: Unbuilt
    ) -> tuple[Status, list[Problem], list[str]]:
        if imported.error:
            problem = self._exception(imported.error, self.scratch.tree)
            if self._needs_a_gpu(imported.error):
                return "not-checked", [replace(problem, fault="environment")], []
            return "import-failed", [problem], []
        problems = []
        notes = [
            f"{wrapper.relative_to(self.scratch.tree)} imports only with {', '.join(folders)} on the path."
            for wrapper, folders in imported.sound_wrappers.items()
            if folders and not plan.script.load_calls
        ]
        for wrapper, traceback in imported.wrapper_errors.items():
            problem = self._exception(traceback, self.scratch.tree)
            if module := missing_module(problem.message):
                problem = self._missing(module, problem, plan, imported, unbuilt)
            if excuse := self._excuse(problem, traceback):
                notes.append(f"{wrapper.relative_to(self.scratch.tree)} could not be checked here. {excuse}")
            else:
                problems.append(
                    problem if problem.path else replace(problem, path=self.scratch.original_of(wrapper))
                )
        return "import-failed" if problems else "ok", problems, notes

    def _missing(
        self, module: str, problem: Problem, plan: Plan, imported: Imported, unbuilt: Unbuilt
    ) -> Problem:
        """Whether the route is to blame for a module that a wrapper does not find."""

        def blamed(advice: str) -> Problem:
            return replace(problem, fault="code", advice=advice)

        def excused(advice: str) -> Problem:
            return replace(problem, fault="environment", advice=advice)

        if problem.rule:
            return problem
        not_built = excused(f"It needs {module.rpartition('.')[2]}, which was not built.")
        if unbuilt.is_anothers(module, problem.path and self.scratch.copy_of(problem.path)):
            return not_built
        if extension := unbuilt.extension(module):
            if imported.sound_wrappers or plan.is_cut_short:  # it may be a leftover, or another project's
                return excused(f"It looks for {module} where the build does not put it.")
            place = self._folder_name(extension.copies[0].parent) if extension.copies else "no folder"
            home = self.scratch.original_of(plan.home)
            return blamed(f"The build leaves it in {place}, which an import from {home} misses.")
        if script := unbuilt.script_of(module):
            if not unbuilt.is_whole or self.environment.no_cuda_reason:
                return not_built
            return blamed(f"No step has built it. {self.scratch.original_of(script)} names it.")
        if unbuilt.has_a_source(module) or re.search("was not built|file too short", problem.message):
            return not_built
        if "No module named" in problem.message and unbuilt.is_in_an_own_package(module):
            return (
                blamed("The project has no such module, and no step writes it.")
                if unbuilt.is_whole
                else not_built
            )
        return not_built if "(unknown location)" in problem.message and not unbuilt.is_whole else problem

    def _folder_name(self, folder: Path) -> str:
        is_installed = folder.is_relative_to(self.scratch.environment)
        return "site-packages" if is_installed else str(self.scratch.original_of(folder))

    def _excuse(self, problem: Problem, traceback: str) -> str | None:
        """Why a wrapper that does not import may be sound all the same."""
        if self._needs_a_gpu(traceback):
            return "It uses the GPU as it is imported, and there is none."
        if problem.fault == "environment":
            return problem.advice
        if not problem.rule and _OUTSIDE_THE_CODE.search(traceback):
            return f"Another package or a file that it needs is the cause: {problem.message}"
        return None

    def _needs_a_gpu(self, traceback: str) -> bool:
        return not self.environment.has_gpu and bool(_NO_GPU.search(traceback))

    def _first_error(self, attempt: Attempt) -> Problem:
        message = next(build_log.errors(attempt.output, self._is_own), None) or _last_line(attempt.output)
        is_of_the_source = advise(message).text is None or ".ptx, line" in message.text
        if message.path is None and attempt.step.source and is_of_the_source:
            message = replace(message, path=str(attempt.step.source))
        return self._problem(message, attempt.step.folder)

    def _script_error(self, traceback: str, plan: Plan) -> Problem:
        problem = self._exception(traceback, plan.script.folder)
        if _A_TOOL_FAILED.search(problem.message):
            by_tools = (
                each
                for each in build_log.errors(plan.output, self._is_own)
                if not _IS_PYTHONS.match(each.text)
            )
            if first := next(by_tools, None):
                return self._problem(first, plan.script.folder)
        if re.fullmatch(r"SystemExit: -?\d+", problem.message):
            lines = self.scratch.in_users_terms(plan.output).strip().splitlines()
            said = " ".join([line for line in lines if "No CUDA runtime is found" not in line][-3:])
            return replace(problem, message=f"it exits, having printed: {said[-400:] or 'nothing'}")
        variable = re.fullmatch(r"KeyError: '(\w+)'", problem.message)
        if variable and re.search(r'File "(<frozen os>|.*/os\.py)"', traceback):
            return replace(
                problem, fault="environment", advice=f"Set the environment variable {variable[1]}."
            )
        return problem

    def _exception(self, traceback: str, folder: Path) -> Problem:
        # Of chained exceptions, the first is the cause.
        message = next(build_log.errors(traceback, self._is_own), None) or _last_line(traceback)
        return self._problem(replace(message, path=None) if message.symbol else message, folder)

    def _problem(self, message: Message, folder: Path) -> Problem:
        advice = self._found_in_project(message) or advise(message)
        if _WRITES_OUTSIDE.match(message.text):
            advice = Advice("environment", _STAYS_INSIDE)
        return replace(
            self._located(message, folder), fault=advice.fault, rule=advice.rule, advice=advice.text
        )

    def _found_in_project(self, message: Message) -> Advice | None:
        """A header or module that looks missing may be the project's own, off the search path."""
        if header := missing_header(message):
            if (found := self._file_ending_in(header)) and not advise(message).rule:
                text = (
                    f"It is {found}. Include folders must be absolute, since ninja runs in the build folder."
                )
                return Advice("code", f"{text} Run `thc2aten migrate`.", "build-include-path")
        elif message.text.startswith("ModuleNotFoundError: No module named '"):
            module = message.text.split("'")[1]
            if found := self._file_ending_in(f"{module}.py"):
                return Advice("environment", f"The project has this module: set PYTHONPATH={found.parent}")
        return None

    def _file_ending_in(self, name: str) -> Path | None:
        found = (path for path in self.files if str(path).endswith(os.sep + name))
        return next(map(self.scratch.original_of, found), None)

    def _located(self, message: Message, folder: Path) -> Problem:
        path = (
            self.scratch.original_of(Path(os.path.normpath(folder / message.path))) if message.path else None
        )
        return Problem(self.scratch.in_users_terms(message.text), path, message.line, message.column)

    def _is_own(self, path: str) -> bool:
        if os.path.isabs(path):
            return path.startswith((str(self.scratch.tree), str(self.scratch.builds)))
        return not path.startswith("<")

    def _write_log(
        self, extension: PlannedExtension, attempts: list[Attempt], imported: Imported | None
    ) -> Path:
        entries = [(attempt.step.command, attempt.ok, attempt.output) for attempt in attempts]
        if imported:
            entries.append((f"import {extension.name}", not imported.error, imported.error or ""))
            entries += [(f"import {path}", False, error) for path, error in imported.wrapper_errors.items()]
        parts = [extension.error or ""]
        for title, ok, output in entries:
            parts.append(f"{'$' if ok else 'FAILED: $'} {title}\n{self.scratch.in_users_terms(output)}\n")
        log = self.scratch.logs / f"{extension.folder.name}.log"
        log.write_text("".join(parts), "utf-8", "replace")
        return log


def _last_line(output: str) -> Message:
    return Message(output.strip().rpartition("\n")[2][:300] or "failed without a message")
