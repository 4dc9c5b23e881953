"""Runs the steps of the `Build:` line on the copy, and answers what `driver/build_step.py` asks meanwhile."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion

from thc2aten.project.routes.steps import Route, Step
from thc2aten.toolchain import build_log
from thc2aten.verify.building.builder import BuildRunner
from thc2aten.verify.building.plans import Chosen, Plan, PlannedExtension, choose, is_wanted, planned
from thc2aten.verify.finding.routes import binds_a_module
from thc2aten.verify.finding.scripts import Runnable, find_scripts
from thc2aten.verify.finding.selection import Selection
from thc2aten.verify.running import products
from thc2aten.verify.workplace.installation import NOT_RUN
from thc2aten.verify.workplace.workshop import Workshop

# No client knows this scheme, so each gives up before it connects.
DOWNLOADS_ARE_OFF = "thc2aten-downloads"
PLACEHOLDER_IMPORTED = "file too short"
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy")
_OFFLINE = {
    **{spelling: f"{DOWNLOADS_ARE_OFF}://off" for name in _PROXIES for spelling in (name, name.upper())},
    "no_proxy": "",
    "NO_PROXY": "",
    "GIT_ALLOW_PROTOCOL": "file",
}
_POLL_SECONDS = 0.01
_STEP_SECONDS = 4 * 3600  # a large CUDA build takes hours
_OWN_DESTDIR = re.compile(r"\bDESTDIR\s*\?=[ \t]*[^\s#]")


@dataclass(frozen=True)
class FailedStep:
    step: Step
    output: str
    log: Path


@dataclass
class Routed:
    """What came of one route."""

    route: Route
    plans: list[Plan] = field(default_factory=list)
    """One for each script that ran, and for each other step that made an extension."""
    chosen: Chosen = field(default_factory=list)
    failures: list[FailedStep] = field(default_factory=list)
    """The steps that failed, or built nothing, where no script or extension tells why."""
    doubts: list[FailedStep] = field(default_factory=list)
    """The steps that printed an error and went on. They count if anything after them fails."""
    notes: list[str] = field(default_factory=list)
    lacking: dict[str, Path] = field(default_factory=dict)
    """The requirements that an install would have fetched, each with its script."""

    @property
    def awaits_a_download(self) -> bool:
        """Of something that brings modules: a submodule, or setuptools-scm, which writes the version."""
        has_submodules = any(step.kind == "submodules" for step in self.route.steps)
        return has_submodules or any(re.match(r"setuptools.scm", each) for each in self.lacking)


@dataclass
class _Running:
    """What has been heard from one step."""

    routed: Routed
    step: Step
    log: Path
    plans: dict[Path, Plan] = field(default_factory=dict)
    failed: set[Path] = field(default_factory=set)
    """The scripts with an extension that did not build."""
    has_placeholders: bool = False


class RouteRunner:
    def __init__(
        self,
        workshop: Workshop,
        selection: Selection,
        builder: BuildRunner,
        has_obstacle: Callable[[PlannedExtension], object],
        on_failure: Callable[[Plan, PlannedExtension], None],
    ) -> None:
        self._workshop, self._selection, self._builder = workshop, selection, builder
        self._has_obstacle, self._on_failure = has_obstacle, on_failure
        self._ran: dict[Step, bool] = {}
        self._started = (workshop.scratch.site / "settings.json").stat().st_ctime_ns

    def follow(self, route: Route) -> Routed:
        """After a script has failed, the others still get their verdicts. They may need what a tool makes."""
        routed, before = Routed(route), products.libraries(self._workshop)
        failed: set[Path] = set()
        for step in route.steps:
            if step.file in failed:
                continue
            if step.kind == "submodules":
                routed.notes.append(f"Not run, since downloads are off: {step.command}")
                continue
            # A library that several routes link is made once.
            if not (step.job and step in self._ran):
                self._ran[step] = self._run(_Running(routed, step, self._log_of(step)))
            if not self._ran[step]:
                failed.add(step.file)
                if not step.scripts and step.file.suffix != ".py":
                    break
        routed.notes += self._notes(routed, bool(failed))
        # Of a script that two steps run, the later has taken over the extensions.
        productive = {plan.script.path for plan in routed.plans if plan.extensions}
        routed.plans = [
            plan
            for plan in routed.plans
            if plan.extensions or plan.error or plan.script.path not in productive
        ]
        made = [path for path, _ in sorted(products.libraries(self._workshop) - before)]
        for plan in routed.plans:
            plan.extensions = [products.landed(each, made) for each in plan.extensions]
            plan.is_cut_short = bool(failed)
            plan.notes += routed.notes
        routed.chosen = choose(routed.plans, self._selection)
        return routed

    def _notes(self, routed: Routed, has_failed: bool) -> Iterator[str]:
        if routed.lacking:
            yield f"The build needs packages that were not fetched: {', '.join(routed.lacking)}."
        ran, tree = {plan.script.path for plan in routed.plans}, self._workshop.scratch.tree
        left = [str(script.relative_to(tree)) for script in routed.route.scripts if script not in ran]
        if has_failed and left:
            yield f"Not reached, because of a failure before it: {', '.join(left)}."
        uses_pip = any(step.kind == "develop" or "pip" in step.commands[0] for step in routed.route.steps)
        if uses_pip and self._workshop.installation.lacks_pip:
            yield "Your own build needs pip, which this environment lacks: python -m ensurepip"

    def _log_of(self, step: Step) -> Path:
        return self._workshop.scratch.log_of(step.file, step.command)

    def _run(self, running: _Running) -> bool:
        workshop, routed, step = self._workshop, running.routed, running.step
        if step.job:
            products.remove_old_products(step.job, workshop.scratch.tree)
        texts = (source.text for source in map(workshop.project.text, {*step.files, *step.scripts}) if source)
        workshop.scratch.add_data_named({word for text in texts for word in re.findall(r"[\w.+-]+", text)})
        before = products.libraries(workshop)
        ok, output = self._execute(running)
        running.log.write_text(
            workshop.scratch.in_users_terms(f"$ {step.command}\n{output}"), "utf-8", "replace"
        )
        commands = dict.fromkeys(NOT_RUN.findall(workshop.scratch.in_users_terms(output)))
        routed.notes += [f"Not run, since verify installs no other package: {each}" for each in commands]
        self._add_other_binaries(running, [path for path, _ in sorted(products.libraries(workshop) - before)])
        plans = running.plans.values()
        is_explained = bool(running.failed) or any(plan.error for plan in plans)
        has_built = any(plan.extensions for plan in (*routed.plans, *plans))
        if not is_explained and not ok and running.has_placeholders and PLACEHOLDER_IMPORTED in output:
            routed.notes.append(f"{step.file.name} stopped where it imports an extension that was left out.")
        elif not is_explained and not ok and not step.job and step.file.suffix == ".py":
            self._plan(running, step.file, step.folder).error = output + "\nSystemExit: 1"
        elif not is_explained and (not ok or (not has_built and _is_the_last_chance(step, routed.route))):
            routed.failures.append(FailedStep(step, output, running.log))
        elif not is_explained and step.job and next(build_log.errors(output), None):
            routed.doubts.append(FailedStep(step, output, running.log))
        if ok and not has_built and not is_explained:
            for script in step.scripts:  # it may have exited before its `setup()`
                self._plan(running, script, step.folder)
        for script, plan in running.plans.items():
            plan.output = output
            plan.error = None if script in running.failed else plan.error
        routed.plans += plans
        return ok

    def _execute(self, running: _Running) -> tuple[bool, str]:
        workshop, step = self._workshop, running.step
        scratch, installation = workshop.scratch, workshop.installation
        variables = installation.variables | _OFFLINE
        variables.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(workshop.jobs))
        staged = scratch.site / "installed"
        if step.job and not any(file.matches(_OWN_DESTDIR) for file in step.job.files.values()):
            variables["DESTDIR"] = str(staged)
            # What `make install` means for the copy or the private environment goes there.
            ours = staged / scratch.folder.relative_to("/")
            ours.parent.mkdir(parents=True)
            ours.symlink_to(scratch.folder)
        installation.questions.mkdir()
        installation.tell(
            step={
                "questions": installation.questions,
                "scratch": scratch.folder,
                "tree": scratch.tree,
                "build_root": scratch.builds,
                "scripts": [step.file, *step.scripts],
                "pretend_gpu": workshop.environment.pretend_gpu,
                "started": self._started,
            }
        )
        thread = ThreadPoolExecutor(1)
        try:
            result = thread.submit(
                workshop.processes.run,
                ["/bin/sh", "-c", step.command],
                step.folder,
                variables,
                _STEP_SECONDS,
                writable=scratch.writable,
            )
            workshop.progress.start(f"Running {step.file.name}", 1)
            while not wait([result], _POLL_SECONDS).done:
                for question in sorted(installation.questions.glob("*.question")):
                    answer = self._answer(json.loads(question.read_text(encoding="utf-8")), running)
                    question.write_text(json.dumps(answer), encoding="utf-8")
                    question.rename(question.with_suffix(".answer"))
        finally:
            thread.shutdown(wait=False)
            installation.tell(step=None)
            for folder in (installation.questions, staged):
                shutil.rmtree(folder, ignore_errors=True)
        return result.result()

    def _answer(self, question: dict[str, Any], running: _Running) -> list[str]:
        """The folders of the extensions that did not build."""
        plan = self._plan(running, Path(question["script"]), Path(question["folder"]))
        extensions = list(map(planned, question.get("extensions", ())))
        match question["kind"]:
            case "failed":
                # `setup.py develop` fails again after the run that pip has made of it.
                plan.error = plan.error or question["error"]
            case "succeeded":
                plan.error = None
            case "requires" if "--no-deps" in running.step.command:
                pass
            case "requires" | "builds with":
                unmet = (each for each, version in question["versions"].items() if not _meets(version, each))
                running.routed.lacking.update(dict.fromkeys(unmet, plan.script.path))
            case "build":
                return self._build(plan, extensions, running)
            case "rebuild":
                extensions = [each for each in extensions if is_wanted(plan, each, self._selection)]
                self._builder.rebuild_with_real_flags(extensions)
                return [str(each.folder) for each in extensions if not self._record(plan, each, running)]
        return []

    def _build(self, plan: Plan, extensions: list[PlannedExtension], running: _Running) -> list[str]:
        buildable, done = [], {}
        plan.extensions += extensions  # in the script's order
        for extension in extensions:
            if not is_wanted(plan, extension, self._selection):
                _leave_a_placeholder(extension)
                running.has_placeholders = True
            elif self._has_obstacle(extension):
                done[extension.folder] = self._record(plan, extension, running)
            else:
                buildable.append(extension)
        for extension in self._builder.build(buildable):
            done[extension.folder] = self._record(plan, extension, running)
        self._workshop.progress.start(f"Running {running.step.file.name}", 1)
        return [str(folder) for folder, ok in done.items() if not ok]

    def _record(self, plan: Plan, extension: PlannedExtension, running: _Running) -> bool:
        """Whether it was built. Where it is built twice, as by `build` and then by pip, the last counts."""
        ok = not self._has_obstacle(extension) and self._builder.is_built(extension)
        for earlier in running.routed.plans:
            earlier.extensions = [each for each in earlier.extensions if each.folder != extension.folder]
        by_folder = {each.folder: each for each in plan.extensions}
        by_folder[extension.folder] = products.kept(extension) if ok else extension
        plan.extensions = list(by_folder.values())
        if not ok:
            running.failed.add(plan.script.path)
            self._on_failure(plan, extension)
        return ok

    def _plan(self, running: _Running, script: Path, folder: Path) -> Plan:
        if script not in running.plans:
            known = find_scripts(self._workshop.project, [script])
            runnable = known[0] if known and not known[0].load_calls else Runnable(script, folder)
            running.plans[script] = Plan(runnable, running.routed.route.home, running.log)
        return running.plans[script]

    def _add_other_binaries(self, running: _Running, made: list[Path]) -> None:
        step = running.step
        known = [
            each for plan in (*running.routed.plans, *running.plans.values()) for each in plan.extensions
        ]
        names = {each.name.rpartition(".")[2] for each in known}
        others = [path for path in made if path.name.partition(".")[0] not in names]
        if extensions := products.extensions_among(others, step.job, self._workshop):
            # A script that has its own way to compile is run by the step, or is the step.
            script = next(iter(running.plans)) if len(running.plans) == 1 and not known else step.file
            plan = self._plan(running, script, step.folder)
            plan.extensions += extensions
            command = re.sub(r" -D.* &&", " ... &&", step.command)
            plan.notes.append(f"Built by `{command}`, with the project's own flags.")


def _meets(version: str | None, requirement: str) -> bool:
    try:
        return version is not None and Requirement(requirement).specifier.contains(version, prereleases=True)
    except (InvalidRequirement, InvalidVersion):
        return True


def _is_the_last_chance(step: Step, route: Route) -> bool:
    """A shell script goes on past a compiler that fails."""
    return not route.scripts and [step] == list(filter(binds_a_module, route.steps))[-1:]


def _leave_a_placeholder(extension: PlannedExtension) -> None:
    """For one that the user did not ask for. The rest of the step may move or install it."""
    if extension.binary:
        os.makedirs(extension.binary.parent, exist_ok=True)
        extension.binary.unlink(missing_ok=True)
        extension.binary.touch()
