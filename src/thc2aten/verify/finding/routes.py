"""The routes that a run is about: those that `migrate` prints for the same paths."""

from pathlib import Path

from thc2aten.project import Project
from thc2aten.project.builds import inventory
from thc2aten.project.builds.builders import binds
from thc2aten.project.builds.jobs import Job, compiled, jobs
from thc2aten.project.routes.job_steps import fetches
from thc2aten.project.routes.planning import routes, side_routes
from thc2aten.project.routes.steps import Route, Step
from thc2aten.verify.finding.selection import Selection


def find_routes(project: Project, selection: Selection) -> tuple[list[Route], list[Route]]:
    """Those under or above the paths, and the project's others."""
    near, sides = [], []
    for path in filter(Path.is_dir, selection.paths):
        near += (main := routes(project, path))
        if not selection.names and (main or inventory.declared(project)):
            sides += side_routes(project, path, main)
    taken = {file for route in near for file in _builders(route)}
    far = []
    for route in routes(project, project.root):
        files = [file for file in _builders(route) if file not in taken]
        if any(map(selection.is_near, files)):
            near.append(route)
        elif files:
            far.append(route)
    return [*filter(_builds_extensions, near), *sides], list(filter(_builds_extensions, far))


def downloading_files(project: Project, selection: Selection) -> list[Path]:
    """The build files that are on no route since they download, which may explain why nothing was built."""
    own = (job for job in jobs(project) if job.is_torch and not job.scripts and job.language != "cmake")
    return [job.path for job in own if fetches(job) and any(map(selection.is_near, (job.path, *job.users)))]


def sources_of(job: Job) -> list[Path]:
    return list(dict.fromkeys(path for command in job.commands for path in compiled(job.project, command)))


def binds_a_module(step: Step) -> bool:
    """Whether its own compilers make a torch extension."""
    job = step.job
    return job is not None and any(map(binds, job.project.sources(sources_of(job))))


def _builders(route: Route) -> list[Path]:
    return route.scripts or [step.file for step in route.steps if step.kind != "submodules"]


def _builds_extensions(route: Route) -> bool:
    """Or serves those of load(). Otherwise it may make a program that links libtorch."""
    return bool(route.scripts) or any(
        step.file.suffix == ".py" or binds_a_module(step) for step in route.steps
    )
