"""Which steps a project's routes have, and in what order."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from thc2aten.project.builds import inventory
from thc2aten.project.builds.inventory import Script
from thc2aten.project.builds.jobs import Job, jobs, python_script
from thc2aten.project.project import Project
from thc2aten.project.routes import companions, guides, job_steps, script_steps
from thc2aten.project.routes.steps import Route, Step

Build = list[Step]  # of one job or script, after those of the libraries that it links


def routes(project: Project, path: Path, has_sh: bool = True) -> list[Route]:
    """The routes that together build each extension at or under `path` once.

    The first has all that the READMEs ask for, and all else that the wrappers need. An extension that no
    README speaks of has a route of its own. One of load() needs no step, and one of torch.utils.ffi has none.
    Without `has_sh`, Python scripts are run by themselves.
    """
    order = _order(project)
    builds = sorted(_builds(project, path, order, has_sh), key=lambda build: _place(build, order, len(order)))
    loaders = [each.declarer.path for each in inventory.declared(project) if each.is_jit]
    files = [step.file for build in builds for step in build]
    files += [script for build in builds for step in build for script in step.scripts]
    files += [loader for loader in loaders if loader.is_relative_to(path)]
    if not files:
        return []
    done = {file for build in builds for step in build for file in _files_run(step)}
    modules = [each for each in companions.compiled_modules(project, order) if each.path not in done]
    done.update(each.path for each in modules)
    packages = [each for each in companions.packages(project, files, order) if each.path not in done]
    main = [
        build
        for build in builds
        if _place(build, order, -1) >= 0 or any(p.path.parent in build[-1].file.parents for p in packages)
    ]
    if not main and (modules or packages):
        main = builds
    placed = [(_place(build, order, -1), build) for build in (*map(companions.module_steps, modules), *main)]
    for steps in map(companions.package_steps, reversed(packages)):
        # An install copies what has been built.
        placed.append(
            (len(order) if steps[-1].kind == "install" else _place(steps, order, len(order)), steps)
        )
    first = [step for _, build in sorted(placed, key=lambda pair: pair[0]) for step in build]
    every = [first, *(build for build in builds if build not in main)]
    return [Route(list(dict.fromkeys(steps)), _home(project, steps)) for steps in every if steps]


def _builds(project: Project, path: Path, order: dict[Path, int], has_sh: bool) -> Iterator[Build]:
    usable = [j for j in job_steps.usable_jobs(project) if has_sh or j.language == "cmake" or not j.scripts]
    scripts = [script for script in inventory.scripts(project) if script.kind == "setuptools"]
    folders = {script.folder for script in scripts}
    reached = _run_by_others(scripts)
    for job in sorted(usable, key=lambda job: (-len(job.scripts), -len(job.files), job.path not in order)):
        # Below a build script, a build that does not run it makes a library, a test or an example.
        is_whole = job.scripts or (not job.users and folders.isdisjoint(job.path.parents))
        if is_whole and job.path.is_relative_to(path) and reached.isdisjoint([job.path, *job.scripts]):
            reached.update(job.files, job.scripts)
            libraries = [step for step in _libraries(usable, job.scripts) if step.file not in job.files]
            yield [*libraries, *job_steps.steps_of(job)]
    built = [script for script in scripts if script.path in reached]
    for script in sorted(scripts, key=lambda script: (script.path not in order, -len(_sources(script)))):
        is_named = any(file.is_relative_to(path) for file in (script.path, *_sources(script)))
        if is_named and script.path not in reached and not any(_stands_in_for(b, script) for b in built):
            built.append(script)
            libraries = _libraries(usable, [file.path for file in script.files])
            yield [*libraries, *script_steps.steps_of(script.source)]


def _sources(script: Script) -> set[Path]:
    return {source for extension in script.extensions for source in extension.sources}


def _stands_in_for(script: Script, other: Script) -> bool:
    """Whether it makes the same modules of the same sources, as a script for CUDA does for one without."""

    def names(each: Script) -> set[str]:
        return {name.rpartition(".")[2] for extension in each.extensions for name in extension.names}

    is_known = bool(other.extensions) and all(extension.sources for extension in other.extensions)
    return is_known and _sources(other) <= _sources(script) and names(other) <= names(script)


def _run_by_others(scripts: list[Script]) -> set[Path]:
    """The scripts whose extensions another script builds. Of two that import each other, one is left."""
    found: set[Path] = set()
    for script in sorted(scripts, key=lambda script: -len(script.modules)):
        if script.path not in found:
            others = filter(None, map(inventory.script_at, script.modules))
            found.update(other.path for other in others if script.builds_all_of(other))
    return found


def _libraries(usable: list[Job], scripts: list[Path]) -> list[Step]:
    """The steps that make what some scripts link."""
    steps: dict[Step, None] = {}
    for script in scripts:
        makers = [job for job in usable if script in job.users and not job.scripts]
        inner = {path for job in makers for path in job.files if path != job.path}
        by_file = {job.path: job for job in reversed(makers) if job.path not in inner}
        steps.update(dict.fromkeys(map(job_steps.step_of, by_file.values())))
    return list(steps)


def _order(project: Project) -> dict[Path, int]:
    """The files that the READMEs have run, also by way of a script, each with its turn."""
    files: list[Path] = []
    by_start = {job.path: job for job in reversed(jobs(project))}
    for mention in guides.mentions(project):
        script = project.source(mention.file) if mention.file else None
        if not script:
            continue
        if job := by_start.get(script.path):
            files += _files_of(job)
        elif script_steps.kind_of(mention.arguments) or _takes_no_command(inventory.script_at(script)):
            files.append(script.path)
    return {file: turn for turn, file in enumerate(dict.fromkeys(files))}


def _takes_no_command(script: Script | None) -> bool:
    return script is not None and not script.takes_commands


def _files_of(job: Job) -> list[Path]:
    return [*job.files, *filter(None, map(python_script, job.commands))]


def _files_run(step: Step) -> list[Path]:
    return _files_of(step.job) if step.job else [step.file]


def _place(build: Build, order: dict[Path, int], otherwise: int) -> int:
    """That of the step that it is about, since a library may be shared."""
    files = (file for step in build if step.scripts or step is build[-1] for file in _files_run(step))
    return min((order[file] for file in files if file in order), default=otherwise)


def _home(project: Project, steps: Iterable[Step]) -> Path:
    """The folder of the outermost README that gives one of the steps."""
    files = {file for step in steps for file in _files_run(step)}
    return next((each.home for each in guides.mentions(project) if each.file in files), project.root)
