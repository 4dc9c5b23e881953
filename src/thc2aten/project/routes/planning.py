"""Which steps a project's routes have, and in what order."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from thc2aten.project.builds import foreign, inventory
from thc2aten.project.builds.inventory import Script
from thc2aten.project.builds.jobs import Job, jobs
from thc2aten.project.project import Project
from thc2aten.project.routes import companions, guides, job_steps, script_steps
from thc2aten.project.routes.steps import Route, Step, files_of
from thc2aten.project.routes.toolkit_home import with_toolkit_home

Build = list[Step]  # of one job or script, after those of the libraries that it links


class Turn(NamedTuple):
    """When a README has a file run."""

    number: int
    home: Path  # the folder that the README is about


Order = dict[Path, Turn]


def routes(project: Project, path: Path, has_sh: bool = True) -> list[Route]:
    """The routes that together build each extension at or under `path` once.

    What the READMEs of one folder ask for is one route, and the first also has all else that the wrappers
    need. An extension that no README speaks of has a route of its own. One of load() needs no step, and one
    of torch.utils.ffi has none. Without `has_sh`, Python scripts are run by themselves.
    """
    if not inventory.declared(project) and not inventory.scripts(project) and not jobs(project):
        return []
    order = _order(project)
    builds = list(_builds(project, path, order, has_sh))
    modules, packages = _companions(project, path, builds, order)
    by_home: dict[Path, list[Build]] = {}
    for turn, index in sorted((turn, i) for i, build in enumerate(builds) if (turn := _turn(build, order))):
        by_home.setdefault(turn.home, []).append(builds[index])
    apart = [build for build in builds if not _turn(build, order)]
    if modules or packages:
        home = next(iter(by_home), project.root)
        shipped = [
            b for b in apart if any(companions.ships(project, p[-1].folder, b[-1].scripts) for p in packages)
        ]
        joined = shipped if by_home or shipped else apart[:1]
        apart = [build for build in apart if build not in joined]
        by_home[home] = _in_order([*joined, *by_home.get(home, ()), *modules], packages, order)
    groups = [*by_home.items(), *((project.root, [build]) for build in apart)]
    return [_route(project, list(dict.fromkeys(chain(*group))), home) for home, group in groups]


def side_routes(project: Project, path: Path, main: list[Route]) -> list[Route]:
    """One for each other compiled module that a README asks for and that is imported, if by no wrapper.

    Of the optional ones it is Cython's alone, as the others tend to need a library.
    """
    order, required = _order(project, with_optional=True), _order(project)
    done = {file for route in main for step in route.steps for file in step.files}
    files = (file for file in order if file.suffix == ".py" and file.is_relative_to(path))
    left = project.sources(file for file in files if file not in done and project.holds(file))
    asked = [script for script in left if script.path in required or script.may_contain(".pyx")]
    used = companions.compiled_modules(project, order, on_path=False) if asked else []
    return [_route(project, companions.module_steps(s), order[s.path].home) for s in asked if s in used]


def _route(project: Project, steps: list[Step], home: Path) -> Route:
    steps = [with_toolkit_home(project, step) for step in steps]
    folders = {file.parent for step in steps for file in (*step.files, *step.scripts)}
    if any(
        not folders.isdisjoint(each.file.parents) for each in foreign.missing_submodules(project).values()
    ):
        # All of them, since the build may need more than is seen.
        words = ("git", "submodule", "update", "--init", "--recursive")
        steps.insert(0, Step("submodules", project.root / ".gitmodules", project.root, (words,)))
    return Route(steps, home)


def _companions(
    project: Project, path: Path, builds: list[Build], order: Order
) -> tuple[list[Build], list[Build]]:
    """The other compiled modules and the packages, less those that a build takes care of."""
    steps = list(chain(*builds))
    loaders = [each.declarer.path for each in inventory.declared(project) if each.is_jit]
    files = [file for step in steps for file in step.scripts or [step.file]]
    files += (loader for loader in loaders if loader.is_relative_to(path))
    if not files:
        return [], []
    done = {file for step in steps for file in step.files}
    modules = [each for each in companions.compiled_modules(project, order) if each.path not in done]
    done.update(each.path for each in modules)
    packages = [each for each in companions.packages(project, files, order) if each.path not in done]
    return list(map(companions.module_steps, modules)), list(map(companions.package_steps, packages))


def _in_order(builds: list[Build], packages: list[Build], order: Order) -> list[Build]:
    """The README's, and then what it leaves out. A package's install is last, as it copies what was built."""

    def place(build: Build) -> int:
        turn = _turn(build, order)
        is_last = build in packages and build[-1].kind == "install"
        return turn.number if turn and not is_last else len(order)

    return sorted([*builds, *packages], key=place)


def _builds(project: Project, path: Path, order: Order, has_sh: bool) -> Iterator[Build]:
    usable = [j for j in job_steps.usable_jobs(project) if has_sh or j.language == "cmake" or not j.scripts]
    scripts = [script for script in inventory.scripts(project) if script.kind == "setuptools"]
    folders = {script.folder for script in inventory.scripts(project) if script.kind != "ffi"}
    covered = _run_by_others(scripts, order) | _for_tests(scripts, path)
    reached: set[Path] = set()
    for job in sorted(usable, key=lambda job: (-len(job.scripts), -len(job.files), job.path not in order)):
        # Below a build script, a build that does not run it makes a library, a test or an example.
        is_alone = not job.scripts and not job.users and folders.isdisjoint(job.path.parents)
        is_whole = is_alone or not covered.issuperset(job.scripts)
        if is_whole and job.path.is_relative_to(path) and reached.isdisjoint([job.path, *job.scripts]):
            reached.update(job.files, job.scripts)
            libraries = [step for step in _libraries(usable, job.scripts) if step.file not in job.files]
            yield [*libraries, *job_steps.steps_of(job)]
    built = [script for script in scripts if script.path in reached]
    left = [script for script in scripts if script.path not in reached and script.path not in covered]
    for script in sorted(left, key=lambda script: (script.path not in order, -len(_sources(script)))):
        is_named = any(file.is_relative_to(path) for file in (script.path, *_sources(script)))
        if is_named and not any(_stands_in_for(other, script) for other in built):
            built.append(script)
            libraries = _libraries(usable, [file.path for file in script.files])
            yield [*libraries, *script_steps.steps_of(script.source)]


def _for_tests(scripts: list[Script], path: Path) -> set[Path]:
    """Those in a folder of tests, if there are others."""
    inside = [script.path for script in scripts if script.path.is_relative_to(path)]
    found = {each for each in inside if not {"test", "tests"}.isdisjoint(each.relative_to(path).parts)}
    return found if len(found) < len(inside) else set()


def _sources(script: Script) -> set[Path]:
    return {source for extension in script.extensions for source in extension.sources}


def _stands_in_for(script: Script, other: Script) -> bool:
    """Whether it makes the same modules of the same sources, as a script for CUDA does for one without."""

    def names(each: Script) -> set[str]:
        return {name.rpartition(".")[2] for extension in each.extensions for name in extension.names}

    if other.builds_all_of(script) and all(each.declarer in script.files for each in other.extensions):
        return True  # the other only hands them on
    is_known = bool(other.extensions) and all(extension.sources for extension in other.extensions)
    # The extensions of a script that is imported count as the importer's.
    is_apart = set(script.files).isdisjoint(other.files)
    return is_known and is_apart and _sources(other) <= _sources(script) and names(other) <= names(script)


def _run_by_others(scripts: list[Script], order: Order) -> set[Path]:
    """The scripts whose extensions another script builds. Of two that import each other, one is left.

    So is one that a README asks for, unless it asks for the other as well.
    """
    found: set[Path] = set()
    for script in sorted(scripts, key=lambda script: -len(script.modules)):
        if script.path not in found:
            others = filter(None, map(inventory.script_at, script.modules))
            taken = (other.path for other in others if script.builds_all_of(other))
            found.update(path for path in taken if path not in order or script.path in order)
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


def _order(project: Project, with_optional: bool = False) -> Order:
    """The files that the READMEs have every user run, also by way of a script."""
    order: Order = {}
    by_start = {job.path: job for job in reversed(jobs(project))}
    for mention in guides.mentions(project):
        script = project.source(mention.file) if mention.file else None
        if not script or (mention.is_optional and not with_optional):
            continue
        files = []
        if job := by_start.get(script.path):
            files = files_of(job)
        elif script_steps.kind_of(mention.arguments) or _takes_no_command(inventory.script_at(script)):
            files = [script.path]
        for file in files:
            order.setdefault(file, Turn(len(order), mention.home))
    return order


def _takes_no_command(script: Script | None) -> bool:
    return script is not None and not script.takes_commands


def _turn(build: Build, order: Order) -> Turn | None:
    """That of the step that it is about, since a library may be shared."""
    files = (file for step in build if step.scripts or step is build[-1] for file in step.files)
    return min((order[file] for file in files if file in order), default=None)
