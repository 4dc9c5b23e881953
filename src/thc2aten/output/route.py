"""A project's routes, each as one line to paste into a shell."""

import os
import shutil
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from thc2aten.output.text import as_argument, command_line, inert, is_windows, way_to
from thc2aten.project import Project
from thc2aten.project.builds import inventory
from thc2aten.project.builds.jobs import python_script
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.project.routes.gpu_variables import without_a_gpu
from thc2aten.project.routes.planning import routes, side_routes
from thc2aten.project.routes.steps import WHEELS, Printed, Route, Step, Words
from thc2aten.syntax.bounds import TooLarge

NONE = "none"  # how a line starts that is no command


def lines(project: Project, path: Path, here: Path, cuda: Toolkit) -> list[str]:
    """For a shell that stands `here`. A folder with no extension has no line."""

    def line(route: Route) -> str:
        return _line([_for_this_machine(project, step, cuda) for step in route.steps], here)

    try:
        found = routes(project, path, has_sh=not is_windows())
        main = list(map(line, found)) or _why_none(project, path)
        return [*main, *map(line, side_routes(project, path, found))] if main else []
    except TooLarge:
        return [f"{NONE} known, as a build script is too large to follow"]


def _why_none(project: Project, path: Path) -> list[str]:
    extensions = [each for each in inventory.declared(project) if each.declarer.path.is_relative_to(path)]
    if any(each.kind == "ffi" for each in extensions):
        return [f"{NONE} until the torch.utils.ffi extension is ported"]
    if any(each.is_jit for each in extensions):
        return [f"{NONE} needed, as load() compiles on first use"]
    return [f"{NONE} known, as no script is seen to build the extension"] if extensions else []


def _for_this_machine(project: Project, step: Step, cuda: Toolkit) -> Step:
    needed = {} if shutil.which("nvidia-smi") else without_a_gpu(project, step, cuda)
    if step.scripts and "VSCMD_ARG_TGT_ARCH" in os.environ:  # in Visual Studio's prompt, torch insists on it
        needed["DISTUTILS_USE_SDK"] = "1"
    unset = tuple((name, value) for name, value in needed.items() if name not in os.environ)
    if _installs_for_the_user(step) and (environment := _closed_environment()):
        unset += (("PYTHONUSERBASE", environment),)
    return step._replace(variables=unset + step.variables)


def _installs_for_the_user(step: Step) -> bool:
    commands = step.job.commands if step.job else ()
    return any("--user" in command.texts and python_script(command) for command in commands)


def _closed_environment() -> str | None:
    """The active virtual environment, if it would not see what `setup.py install --user` installs."""
    folder = os.environ.get("VIRTUAL_ENV")
    try:
        settings = Path(folder, "pyvenv.cfg").read_bytes() if folder else b""
    except OSError:
        return None
    return folder if b"include-system-site-packages = false" in settings else None


def _line(steps: list[Step], here: Path) -> str:
    for step in steps:
        if is_windows() and step.kind in ("make", "shell"):
            return inert(f"{NONE} for Windows, as {way_to(step.file, here)} needs a Unix shell")
    parts = []
    for folder, group in groupby(steps, key=lambda step: step.folder):
        commands = (_for_cmd(step) if is_windows() else step.command for step in group)
        together = inert(" && ".join(commands))
        place = command_line([as_argument(way_to(folder, here))])
        inside = f"pushd {place} && {together} && popd" if is_windows() else f"(cd {place} && {together})"
        parts.append(together if folder == here else inside)
    return " && ".join(parts)


def _for_cmd(step: Step) -> str:
    settings = (f'set "{name}={value}"' for name, value in step.variables)
    return " && ".join([*settings, *("".join(_cmd_parts(words)) for words in step.commands)])


def _cmd_parts(words: Words) -> Iterator[str]:
    """cmd.exe substitutes a command, or expands a wildcard, only in a loop."""
    spelled = []
    names = iter("abcdefghijklmnopqrstuvwxyz")
    for word in words:
        if isinstance(word, Printed):
            name, code = next(names), word.code.replace('"', "'")
            yield f"""for /f "delims=" %{name} in ('python -c "{code}"') do """
            spelled.append(f'{word.start}"%{name}"')
        elif WHEELS.fullmatch(word):
            name = next(names)
            yield f"for %{name} in ({word}) do "
            spelled.append(f'"%{name}"')
        else:
            spelled.append(command_line([word]))
    yield " ".join(spelled)
