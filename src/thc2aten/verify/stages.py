"""The order of work on one copy: own steps, scripts, build, import, the user's command, probes."""

from dataclasses import replace
from pathlib import Path

from thc2aten.verify.building.builder import BuildRunner
from thc2aten.verify.building.plans import Chosen, Plan, choose, make_plan
from thc2aten.verify.finding.scripts import Runnable, find_scripts
from thc2aten.verify.finding.selection import Selection
from thc2aten.verify.judging.judge import Judge
from thc2aten.verify.judging.script_verdicts import script_verdicts
from thc2aten.verify.options import Options
from thc2aten.verify.probing.probes import with_probes
from thc2aten.verify.running.command import late_builds, run_command
from thc2aten.verify.running.imports import Imported, import_all
from thc2aten.verify.running.installation import Installation, install
from thc2aten.verify.running.routes import Routed, follow_routes
from thc2aten.verify.verdict import Status, Verdict
from thc2aten.verify.workplace.workshop import Workshop


def check(workshop: Workshop, selection: Selection, options: Options) -> list[Verdict]:
    judge = Judge(workshop.scratch, workshop.environment, workshop.files)
    routed = follow_routes(workshop, selection)
    chosen, about_scripts = _ask_scripts(workshop, selection, judge, routed)
    builder = BuildRunner(workshop)
    buildable = [(plan, extension) for plan, extension in chosen if not judge.obstacle(extension)]
    builder.build([each for _, each in buildable], options.real_flags, optimise=options.run is not None)
    installation, imported = _import(buildable, builder, workshop)
    # Without optimisation, a symbol that is never really used may still have to be defined.
    unresolved = {folder for folder, result in imported.items() if result.lacks_a_symbol}
    if builder.rebuild_with_real_flags([each for _, each in buildable if each.folder in unresolved]):
        installation, imported = _import(buildable, builder, workshop)
    verdicts = [
        judge.extension_verdict(plan, each, builder.attempts(each), imported.get(each.folder))
        for plan, each in chosen
    ]
    awaits_a_caller = any(v.status == "not-reached" and v.problems[0].line for v in about_scripts)
    if not imported and (options.run is None or not awaits_a_caller):
        # A command that was never run must not count as passed.
        unchecked: Status = "not-checked" if options.run is None else "not-reached"
        about_scripts = [replace(v, status=unchecked) if v.passed else v for v in about_scripts]
        return about_scripts + verdicts + [judge.download_verdict(file) for file in routed.not_run]
    functions = {each.name: imported[each.folder].functions for _, each in chosen if each.folder in imported}
    if options.run is not None:
        workshop.progress.close()
        run = run_command(options.run, options, selection.paths[0], installation, workshop)
        for verdict, exported in late_builds(workshop.scratch):
            about_scripts = [each for each in about_scripts if each.script != verdict.script]
            verdicts.append(verdict)
            functions[verdict.name] = exported
        if not verdicts:
            return [replace(verdict, run=run) for verdict in about_scripts]
        verdicts = [replace(verdict, run=run) for verdict in verdicts]
    if options.probe:
        verdicts = with_probes(verdicts, functions, installation, workshop)
    return about_scripts + verdicts


def _ask_scripts(
    workshop: Workshop, selection: Selection, judge: Judge, routed: Routed
) -> tuple[Chosen, list[Verdict]]:
    """Scripts elsewhere in the project are run only if none in or above PATH is concerned."""
    scripts = [
        each for each in find_scripts(workshop.project, workshop.files) if each.path not in routed.done
    ]

    def ask(batch: list[Runnable]) -> list[Plan]:
        return workshop.each("Reading build scripts", lambda script: make_plan(script, workshop), batch)

    plans = ask([script for script in scripts if selection.is_near(script.path)])
    chosen = choose(routed.plans + plans, selection)
    verdicts = [*map(judge.step_verdict, routed.failures), *script_verdicts(plans, chosen, selection, judge)]
    if not chosen and not verdicts:
        chosen = choose(ask([script for script in scripts if not selection.is_near(script.path)]), selection)
    return chosen, verdicts


def _import(
    buildable: Chosen, builder: BuildRunner, workshop: Workshop
) -> tuple[Installation, dict[Path, Imported]]:
    built = [(plan, extension) for plan, extension in buildable if builder.is_built(extension)]
    installation = install([extension for _, extension in built], workshop)
    return installation, import_all(built, installation, workshop)
