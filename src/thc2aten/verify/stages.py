"""The order of work on one copy: the routes, the load() calls, imports, the user's command, probes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from thc2aten.project.routes.steps import Route
from thc2aten.verify.building.builder import BuildRunner
from thc2aten.verify.building.plans import Chosen, Plan, PlannedExtension, ask_loader, choose
from thc2aten.verify.finding.routes import downloading_files, find_routes
from thc2aten.verify.finding.scripts import Runnable, find_scripts, is_imported
from thc2aten.verify.finding.selection import Selection
from thc2aten.verify.judging.judge import Judge
from thc2aten.verify.judging.script_verdicts import AboutAScript, reported
from thc2aten.verify.judging.unbuilt import Unbuilt
from thc2aten.verify.options import Options
from thc2aten.verify.probing.probes import with_probes
from thc2aten.verify.running.command import late_builds, run_command
from thc2aten.verify.running.imports import Imported, import_all
from thc2aten.verify.running.routes import Routed, RouteRunner
from thc2aten.verify.running.wrappers import find_wrappers
from thc2aten.verify.verdict import Status, Verdict
from thc2aten.verify.workplace.workshop import Workshop


class Stages:
    def __init__(
        self,
        workshop: Workshop,
        selection: Selection,
        options: Options,
        on_verdict: Callable[[Verdict], None],
    ) -> None:
        self._workshop, self._selection, self._options = workshop, selection, options
        self._on_verdict = on_verdict
        self._judge = Judge(workshop.scratch, workshop.environment, workshop.files)
        self._builder = BuildRunner(workshop, options.real_flags, optimise=options.run is not None)
        self._runner = RouteRunner(
            workshop,
            selection,
            self._builder,
            self._judge.obstacle,
            lambda plan, extension: self._announce(self._verdict(plan, extension)),
        )
        self._routed: list[Routed] = []
        self._chosen: Chosen = []
        self._about_scripts: list[AboutAScript] = []
        self._imported: dict[Path, Imported] = {}

    def check(self) -> list[Verdict]:
        """Scripts elsewhere in the project are run only if none in or above PATH is concerned."""
        workshop, is_near = self._workshop, self._selection.is_near
        near, far = find_routes(workshop.project, self._selection)
        found = find_scripts(workshop.project, workshop.files)
        others = [script for script in found if script.load_calls or script.ffi_call]
        self._build(near, [script for script in others if is_near(script.path)])
        if not self._chosen and not self._script_verdicts():
            self._build(far, [script for script in others if not is_near(script.path)])
            self._about_scripts = [each for each in self._about_scripts if each.is_of_a_chosen_route]
        self._import_everything()
        verdicts = {each.folder: self._verdict(plan, each) for plan, each in self._chosen}
        for routed in self._routed:
            has_failed = any(not verdicts[each.folder].passed for _, each in routed.chosen)
            if has_failed or routed.failures or any(plan.error for plan in routed.plans):
                self._add_script_verdicts(list(map(self._judge.step_verdict, routed.doubts)), routed)
        return self._use(self._script_verdicts(), list(verdicts.values()))

    def _build(self, routes: list[Route], others: list[Runnable]) -> None:
        loaders = [script for script in others if script.load_calls]
        for script in (script for script in others if script.ffi_call):
            self._judge_scripts([Plan(script, script.folder)])
        for route in routes:
            self._routed.append(routed := self._runner.follow(route))
            self._chosen += routed.chosen
            self._judge_scripts(routed.plans, routed)
            loaders = [each for each in loaders if not self._is_a_spare(Plan(each, each.folder))]
            if loaders or route is not routes[-1]:
                self._import_early(routed.chosen)
        self._build_loaded(loaders)

    def _build_loaded(self, loaders: list[Runnable]) -> None:
        workshop = self._workshop
        variables = workshop.installation.variables
        plans = workshop.each(
            "Reading load() calls", lambda each: ask_loader(each, variables, workshop), loaders
        )
        plans = [plan for plan in plans if not self._is_a_spare(plan) and not self._is_a_fallback(plan)]
        chosen = choose(plans, self._selection)
        self._chosen += chosen
        self._judge_scripts(plans)
        owners = {extension.folder: plan for plan, extension in chosen}
        for extension in self._builder.build([each for _, each in chosen if not self._judge.obstacle(each)]):
            if not self._builder.is_built(extension):
                self._announce(self._verdict(owners[extension.folder], extension))

    def _is_a_spare(self, loader: Plan) -> bool:
        """A load() that nothing imports, of sources that a route has built, is only named."""
        path, tree = loader.script.path, self._workshop.scratch.tree
        sources = {source.resolve() for each in loader.extensions for source in each.sources}
        sources = sources or set(loader.script.sources)
        built = {source.resolve(): plan for plan, each in self._chosen for source in each.sources}
        is_asked_for = path in self._selection.paths or (
            self._selection.names and choose([loader], self._selection)
        )
        if (
            not sources
            or not sources <= built.keys()
            or is_asked_for
            or is_imported(self._workshop.project, path)
        ):
            return False
        note = f"The load() in {path.relative_to(tree)} was not built: nothing imports that module."
        built[min(sources)].notes.append(note)
        return True

    def _is_a_fallback(self, loader: Plan) -> bool:
        """A load() that is passed by, since its module finds what a route has built, is only named."""
        workshop, path = self._workshop, loader.script.path
        if loader.extensions or loader.error:
            return False
        for plan, extension in self._chosen:
            if path in find_wrappers(extension, plan.script, workshop):
                name = path.relative_to(workshop.scratch.tree)
                plan.notes.append(
                    f"The load() in {name} was not built: that module imports {extension.name}."
                )
                return True
        return False

    def _judge_scripts(self, plans: list[Plan], routed: Routed | None = None) -> None:
        verdicts = [verdict for plan in plans if (verdict := self._judge.script_verdict(plan))]
        if routed:
            verdicts += self._judge.route_verdicts(routed)
        self._add_script_verdicts(verdicts, routed)

    def _add_script_verdicts(self, verdicts: list[Verdict], routed: Routed | None) -> None:
        for verdict in verdicts:
            is_inside = self._selection.covers(self._workshop.scratch.copy_of(verdict.script))
            about = AboutAScript(verdict, is_inside, bool(routed and self._is_needed(verdict, routed)))
            self._about_scripts.append(about)
            # A command may yet make the call that was not reached.
            is_final = self._options.run is None or verdict.status in ("script-failed", "build-failed")
            if is_final and about.counts_in_any_case(self._selection):
                self._announce(verdict)

    def _is_needed(self, about_a_script: Verdict, routed: Routed) -> bool:
        """By an extension that was asked for. Another extension's script is not."""
        script, owners = (
            self._workshop.scratch.copy_of(about_a_script.script),
            [p.script.path for p, _ in routed.chosen],
        )
        return bool(owners) and (script in owners or script not in routed.route.scripts)

    def _script_verdicts(self) -> list[Verdict]:
        return reported(self._about_scripts, [each.name for _, each in self._chosen], self._selection)

    def _built(self, chosen: Chosen) -> Chosen:
        is_built, obstacle = self._builder.is_built, self._judge.obstacle
        return [(plan, each) for plan, each in chosen if not obstacle(each) and is_built(each)]

    def _import_early(self, chosen: Chosen) -> None:
        self._imported = import_all(self._built(chosen), self._workshop)
        for plan, extension in chosen:
            if (imported := self._imported.get(extension.folder)) and not imported.may_await_a_build:
                self._announce(self._verdict(plan, extension))

    def _import_everything(self) -> None:
        """Those that were imported early too: a later route may have installed over them."""
        built = self._built(self._chosen)
        self._imported = import_all(built, self._workshop)
        # Without optimisation, a symbol that is never really used may still have to be defined.
        loaded = [each for plan, each in built if plan.script.load_calls and each.folder in self._imported]
        unresolved = [each for each in loaded if self._imported[each.folder].lacks_a_symbol]
        if self._builder.rebuild_with_real_flags(unresolved):
            self._imported = import_all(self._built(built), self._workshop)

    def _verdict(self, plan: Plan, extension: PlannedExtension) -> Verdict:
        has_failed = not all(each.verdict.passed for each in self._about_scripts)
        built = [each for _, each in self._built(self._chosen)]
        is_whole = not has_failed and len(built) == len(self._chosen) and not self._selection.names
        is_whole = is_whole and not any(each.awaits_a_download for each in self._routed)
        unbuilt = Unbuilt(
            self._workshop, built, is_whole and self._selection.covers(self._workshop.scratch.tree)
        )
        attempts, imported = self._builder.attempts(extension), self._imported.get(extension.folder)
        return self._judge.extension_verdict(plan, extension, attempts, imported, unbuilt)

    def _announce(self, verdict: Verdict) -> None:
        with self._workshop.progress.paused():
            self._on_verdict(verdict)

    def _use(self, about_scripts: list[Verdict], verdicts: list[Verdict]) -> list[Verdict]:
        """Run the user's command, and probe."""
        workshop, options = self._workshop, self._options
        awaits_a_caller = any(v.status == "not-reached" and v.problems[0].line for v in about_scripts)
        if not self._imported and (options.run is None or not awaits_a_caller):
            # A command that was never run must not count as passed.
            unchecked: Status = "not-checked" if options.run is None else "not-reached"
            about_scripts = [replace(v, status=unchecked) if v.passed else v for v in about_scripts]
            not_run = downloading_files(workshop.project, self._selection)
            return about_scripts + verdicts + list(map(self._judge.download_verdict, not_run))
        if options.run is None:
            return about_scripts + verdicts
        workshop.progress.close()
        for verdict in verdicts:
            self._announce(verdict)
        built = [each for _, each in self._chosen if each.folder in self._imported]
        functions = {each.name: self._imported[each.folder].functions for each in built}
        run = run_command(options.run, options, self._selection.paths[0], built, workshop)
        for verdict, exported in late_builds(workshop.scratch):
            about_scripts = [each for each in about_scripts if each.script != verdict.script]
            verdicts.append(verdict)
            functions[verdict.name] = exported
        if not verdicts:
            return [replace(verdict, run=run) for verdict in about_scripts]
        verdicts = [replace(verdict, run=run) for verdict in verdicts]
        return about_scripts + (with_probes(verdicts, functions, workshop) if options.probe else verdicts)
