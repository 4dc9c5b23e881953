"""A project's route, as one line to paste into a shell."""

import os
import shutil
from itertools import groupby
from pathlib import Path

from thc2aten.output.text import as_argument, command_line, inert
from thc2aten.project import Project, Source
from thc2aten.project.builds import arch_variable, builders, inventory, source_lists
from thc2aten.project.builds.routes import Route
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.python.edits import literal_strings


def route_line(project: Project, route: Route, here: Path, cuda: Toolkit) -> str:
    commands = [inert(step.command) for step in route.steps]
    commands[-1] = _variables(project, route, cuda) + commands[-1]
    parts = []
    for folder, group in groupby(zip(route.steps, commands, strict=True), key=lambda pair: pair[0].folder):
        together = " && ".join(command for _, command in group)
        place = command_line([as_argument(os.path.relpath(folder, here))])
        parts.append(together if folder == here else f"(cd {place} && {together})")
    return " && ".join(parts)


def _variables(project: Project, route: Route, cuda: Toolkit) -> str:
    """With no GPU in sight, torch cannot choose an architecture, and some scripts leave their kernels out."""
    scripts = _python_files(project, route)
    is_for_cuda = any(map(_may_build_kernels, scripts)) or "CMAKE_PREFIX_PATH" in route.steps[-1].command
    if not is_for_cuda or shutil.which("nvidia-smi"):
        return ""
    # Maxwell is left out: it has no atomicAdd for double, so many kernels do not compile for it.
    needed = {arch_variable.NAME: "7.5+PTX" if cuda.refuses(70) else "'6.0;7.0+PTX'"}
    if any(map(arch_variable.has_default, scripts)):
        needed.clear()
    if any(_has_string(script, "FORCE_CUDA") for script in scripts):
        needed["FORCE_CUDA"] = "1"
    return "".join(f"{name}={value} " for name, value in needed.items() if name not in os.environ)


def _python_files(project: Project, route: Route) -> list[Source]:
    """The scripts of a route, and the modules that they take extensions from."""
    found = []
    for source in project.sources(route.scripts):
        script = inventory.script_at(source)
        found += script.files if script else [source]
    return found


def _may_build_kernels(source: Source) -> bool:
    if builders.uses_cpp_extension(source):
        return inventory.names_cuda(source)
    # It leaves the sources to CMake or to another module.
    return any(path.suffix == ".cu" for path in source_lists.units_under(source.project, source.path.parent))


def _has_string(source: Source, text: str) -> bool:
    return any(each == text for _, each in literal_strings(source.module, source.module.root))
