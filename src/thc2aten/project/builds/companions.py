"""The Python scripts that compile for a torch project without torch's builders, as Fast R-CNN's NMS does."""

from collections.abc import Iterator

from thc2aten.project.builds import builders, flow, inventory
from thc2aten.project.builds.flow import Value
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports
from thc2aten.project.wording import has_word


def serves_torch(script: Source) -> bool:
    """Whether a script names torch, is a step of torch's build, or makes a module for a torch project."""
    return (
        has_word(script, "torch")
        or _helps_a_setup_script(script)
        or _is_imported_with_torch(script)
        or is_run_with_torchs_build(script)
    )


def _helps_a_setup_script(script: Source) -> bool:
    for setup in builders.cpp_extension_users(script.project):
        if setup.path == script.path.with_name("setup.py"):
            return True
        if inventory.declared_in(setup) and any(
            script in imports.modules_along(setup, path) for path in imports.paths(setup)
        ):
            return True
    return False


def _is_imported_with_torch(script: Source) -> bool:
    project = script.project
    for name in set(modules_made(script)):
        for other in project.containing(name):
            if any(name in path.split(".") for path in imports.paths(other)):
                return _imports_torch(project)
    return False


def modules_made(script: Source) -> Iterator[str]:
    """The last part of the name of each module that it declares, for setuptools or for cffi."""
    calls = [call for call, possible in builders.calls(script) if builders.PLAIN in possible]
    calls += (each for each in _calls(script) if each.child("function").text.endswith(".set_source"))
    for call in calls:
        if named := builders.argument(call, "name", 0):
            last_parts = (text.rpartition(".")[2] for text in flow.strings(named))
            yield from filter(str.isidentifier, last_parts)


def _calls(script: Source) -> Iterator[Value]:
    return (Value(script, node) for node in script.module.nodes("call"))


def _imports_torch(project: Project) -> bool:
    paths = (path for source in project.containing("torch") for path in imports.paths(source))
    return any(path.partition(".")[0] == "torch" for path in paths)


def is_run_with_torchs_build(script: Source) -> bool:
    # Imported here, since it loads the readers of Make, CMake and shell, which few runs need.
    from thc2aten.project.builds.jobs import jobs, python_script

    builds = (job for job in jobs(script.project) if job.is_torch)
    return any(python_script(command) == script.path for job in builds for command in job.commands)
