"""The step that runs a Python build script: in place, or as an install."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.project.builds import builders, inventory, programs
from thc2aten.project.builds.companions import modules_made
from thc2aten.project.builds.jobs import jobs, python_script
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.operator import binaries
from thc2aten.project.project import Source
from thc2aten.project.python import imports, meanings
from thc2aten.project.routes import guides
from thc2aten.project.routes.guides import Mention
from thc2aten.project.routes.steps import AS_DEVELOP_WAS, PIP_INSTALL, Kind, Step, Variables
from thc2aten.project.wording import strings_in
from thc2aten.syntax.python import edits

_SWITCH = re.compile(r"(?i).*(?:cuda|ext|ops|build)")  # by which a script is told to build its extensions
_BUILD_LIB = re.compile(r"(?:--build-lib|-b)[ =](?!/)([\w./-]+)")


def steps_of(script: Source, usual: Kind | None = None) -> list[Step]:
    """`usual` is the way to run it if the project tells of none."""
    asked = _asked(script)
    folder, is_torch = _start(script, asked), inventory.script_at(script) is not None
    name = script.path.relative_to(folder).as_posix()
    step = Step("script", script.path, folder, (), scripts=(script.path,) if is_torch else ())
    if meanings.names_any(script, "script_args"):
        return [step._replace(commands=(("python", name),))]
    variables, options = _switches(script, asked)
    # pip runs only a setup.py that calls setup() once, and hands it no options.
    suits_pip = name == programs.SETUP_SCRIPT and not _runs_setup_twice(script) and not options
    ways = {kind for each in asked if (kind := kind_of(each.arguments))}
    steps = []
    for kind in _kinds(script, ways, usual, suits_pip):
        words = ("python", name, *(_build_ext(script, asked) if kind == "in place" else (kind,)), *options)
        if kind == "install" and suits_pip:
            words = (*PIP_INSTALL, "--no-build-isolation", ".")
        if words[-1] in ("develop", ".") and asked and "--no-deps" in asked[0].arguments:
            words += ("--no-deps",)
        needed = variables + (AS_DEVELOP_WAS if kind == "develop" else ())
        steps.append(step._replace(kind=kind, commands=(words,), variables=needed))
    return steps


def kind_of(arguments: Sequence[str]) -> Kind | None:
    """What the arguments of a setup script, or of pip, ask for."""
    if not {"develop", "-e", "-ve", "--editable"}.isdisjoint(arguments):
        return "develop"
    if not {"install", "bdist_wheel"}.isdisjoint(arguments):
        return "install"
    return "in place" if "build_ext" in arguments else None


def _start(script: Source, asked: Sequence[Mention]) -> Path:
    """Its own folder, unless a README runs it from one above and it names its sources from there."""
    own = script.path.parent
    above = next((each.folder for each in asked if each.file and each.folder in own.parents), None)
    sources = [text for text in strings_in(script) if text.endswith(TRANSLATION_UNITS)] if above else []
    return above if above and any(script.project.holds(above / each) for each in sources) else own


def _build_ext(script: Source, asked: Sequence[Mention]) -> tuple[str, ...]:
    """In place, unless the project has the binary put elsewhere."""
    arguments = next((each.arguments for each in asked if "build_ext" in each.arguments), ("--inplace",))
    if {"--inplace", "-i"}.isdisjoint(arguments):
        if target := _BUILD_LIB.search(" ".join(arguments)):
            return "build_ext", f"--build-lib={target[1]}"
        if _lacks_a_package_folder(script):
            return ("build_ext",)
    return "build_ext", "--inplace"


def _kinds(script: Source, asked: set[Kind], usual: Kind | None, suits_pip: bool) -> list[Kind]:
    """`develop` serves both those who import from the tree and those who import from elsewhere."""
    if usual and (not asked or usual in asked):
        return [usual]
    if asked == {"in place"}:
        return ["in place"]
    if asked == {"install"} and not _is_imported_from_the_tree(script):
        return ["install"]
    if asked != {"develop"} and _lacks_a_package_folder(script):
        return ["install"]
    if suits_pip:
        return ["develop"]
    if asked:
        return ["in place", "install"]
    return ["in place" if _is_imported_from_the_tree(script) else "install"]


def _asked(script: Source) -> list[Mention]:
    """How a README runs it, or else a script of the project, or else how a README runs its namesakes."""
    every = [each for each in guides.mentions(script.project) if kind_of(each.arguments)]
    if own := [each for each in every if each.file == script.path]:
        return own
    if run := list(_run_by_jobs(script)):
        return run
    named = [each for each in every if each.name == script.path.name and not each.file]
    return [each for each in named if each.home in script.path.parents]


def _run_by_jobs(script: Source) -> Iterator[Mention]:
    for job in jobs(script.project):
        for command in job.commands:
            if kind_of(command.texts) and python_script(command) == script.path:
                yield Mention(script.path.name, script.path, tuple(command.texts), (), job.folder)


def _switches(script: Source, asked: Sequence[Mention]) -> tuple[Variables, list[str]]:
    """The variables and options that a README gives, and the script reads, to have extensions built."""
    variables = guides.turned_on(asked)
    options = [word for each in asked[:1] for word in each.arguments if word.startswith("--")]
    options = [word for word in options if not guides.is_negative(word)]
    if not any(map(_SWITCH.match, (*variables, *options))):
        return (), []
    strings = strings_in(script)
    read = [name for name in dict.fromkeys((*variables, *options)) if name in strings and _SWITCH.match(name)]
    given = tuple((name, variables[name]) for name in read if name in variables and name != "FORCE_CUDA")
    return given, [name for name in read if name in options]


def _runs_setup_twice(script: Source) -> bool:
    statements = (edits.statement_of(call.node) for call in builders.setup_calls(script))
    return sum(statement.parent == script.module.root for statement in statements) > 1


def _lacks_a_package_folder(source: Source) -> bool:
    """A build in place copies `a.op` into the folder `a`, and fails if there is none."""
    script = inventory.script_at(source)
    if not script or meanings.names_any(source, "package_dir", "makedirs", "mkdir"):
        return False
    if any(source.project.holds(script.folder / name) for name in ("setup.cfg", "pyproject.toml")):
        return False  # they may lay the packages out
    names = (name.split(".") for extension in script.extensions for name in extension.names)
    packages = (parts[:-1] for parts in names if all(map(str.isidentifier, parts[:-1])))
    return any(not os.path.isdir(script.folder.joinpath(*package)) for package in packages)


def _is_imported_from_the_tree(source: Source) -> bool:
    """Whether an installed copy of an extension would not be found."""
    script = inventory.script_at(source)
    if not script:
        made, names = set(modules_made(source)), (text.split(".") for text in strings_in(source))
        packages = (parts[0] for parts in names if parts[1:] and parts[-1] in made)
        return any(source.project.holds(source.path.parent / name / "__init__.py") for name in packages)
    for extension in script.extensions:
        for name in extension.names:
            if _is_hidden_by_its_package(source, name) or _is_looked_for_in_a_package(extension, name):
                return True
    return False


def _is_looked_for_in_a_package(extension: inventory.Extension, name: str) -> bool:
    """As with `from . import op`, though `op` is installed at the top."""
    if not name.isidentifier():
        return False
    for importer in extension.declarer.project.containing(name):
        if extension.declarer.path.parent.parent in importer.path.parents:
            paths = [path for path in imports.paths(importer) if name in path.split(".")]
            inner = [path for path in paths if path.partition(".")[0] != name]
            if inner == paths and any(
                extension.declarer.path in binaries.builders_of(importer, p) for p in inner
            ):
                return True
    return False


def _is_hidden_by_its_package(script: Source, name: str) -> bool:
    """A program beside the package's sources imports those, as does a user who follows a README there."""
    project, folder, package = script.project, script.path.parent, name.partition(".")[0]
    if package == name or not package.isidentifier() or not project.holds(folder / package / "__init__.py"):
        return False
    if any(each.home == folder for each in _asked(script)):
        return True
    beside = (
        each for each in project.containing(package) if each.path.parent == folder and each is not script
    )
    return any(path.partition(".")[0] == package for each in beside for path in imports.paths(each))
