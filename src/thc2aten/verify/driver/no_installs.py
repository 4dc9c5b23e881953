"""Lets a project install itself into the private environment, and nothing else anywhere. Not a sandbox."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

# A bare `pip` or `python` is ours.
_OTHER_INSTALLER = re.compile(
    r"(?:(?:^|[\s/;&|])(?:conda|mamba|micromamba|uv|apt|apt-get)|/pip[\d.]*)\s(?:.*\s)?"
    r"(?:install|uninstall|remove|download|sync)(?:\s|$)|\b(?:easy_install|ensurepip)(?:\s|$)"
)
_DESTINATION = re.compile(r"user|home|root|(exec_)?prefix|install_\w+|script_dir")
_NOT_RUN = "thc2aten: not run: "


def watch(after_import: dict[str, Callable[[Any], None]], is_private: bool) -> None:
    after_import["setuptools.dist"] = _fetch_no_eggs
    for name in ("pip._internal.build_env", "pip._internal.build_env.virtual"):  # pip 26 has moved it
        after_import[name] = _lend_build_requirements
    after_import["pip._internal.commands.install"] = lambda module: _only_local(module, is_private)
    for name in ("Uninstall", "Download"):
        after_import[f"pip._internal.commands.{name.lower()}"] = _doing_nothing(f"{name}Command")


def guard_processes() -> None:
    import subprocess

    start_process, system = subprocess.Popen.__init__, os.system

    def guarded_start(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        start_process(self, ["true"] if _refused(args) else args, *rest, **options)

    subprocess.Popen.__init__ = guarded_start  # type: ignore[method-assign]
    os.system = lambda command: 0 if _refused(command) else system(command)


def keep_inside(distribution: Any, scratch: str) -> None:
    """For `setup.py install` and `develop`, which used to fetch the requirements themselves."""
    distribution.install_requires = []
    for command in ("install", "develop"):
        options = distribution.command_options.get(command, {})
        for name, (_, value) in list(options.items()):
            is_inside = isinstance(value, str) and os.path.realpath(value).startswith(scratch + os.sep)
            if name == "user" or (_DESTINATION.fullmatch(name) and not is_inside):
                del options[name]


def versions(requirements: Iterable[Any]) -> dict[str, str | None]:
    """What is installed for each. One that has a condition may not be meant for here."""
    plain = (each.strip() for each in map(str, requirements) if ";" not in each and _name(each))
    return {each: getattr(_installed(_name(each)), "version", None) for each in plain}


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement.strip())[0]


def _installed(name: str) -> Any:
    from importlib import metadata

    with contextlib.suppress(metadata.PackageNotFoundError, ValueError):
        return metadata.distribution(name)


def _refused(command: Any) -> bool:
    words = command if isinstance(command, (list, tuple)) else [command]
    text = " ".join(map(os.fsdecode, words))
    if not _OTHER_INSTALLER.search(text):
        return False
    print(_NOT_RUN + text, flush=True)
    return True


def _fetch_no_eggs(dist: Any) -> None:
    dist.Distribution.fetch_build_eggs = lambda *_, **__: []
    dist.Distribution.fetch_build_egg = lambda *_, **__: None


def _doing_nothing(command: str) -> Callable[[Any], None]:
    return lambda module: setattr(getattr(module, command), "run", lambda *_: 0)


def _only_local(install: Any, is_private: bool) -> None:
    run = install.InstallCommand.run

    def is_local(wanted: str) -> bool:
        return (
            is_private and bool(re.search(r"^\.|/|\.whl$", wanted)) and os.path.exists(wanted.split("[")[0])
        )

    def guarded(command: Any, options: Any, arguments: list[str]) -> Any:
        others = [each for each in (*arguments, *options.editables) if not is_local(each)]
        if others := [*others, *(f"-r {path}" for path in options.requirements)]:
            print(f"{_NOT_RUN}pip install {' '.join(others)}", flush=True)
        arguments = list(filter(is_local, arguments))
        options.editables = list(filter(is_local, options.editables))
        options.requirements, options.constraints, options.ignore_dependencies = [], [], True
        options.use_user_site, options.prefix_path, options.root_path = False, None, None
        if not os.path.realpath(options.target_dir or "/").startswith(os.path.dirname(sys.prefix) + os.sep):
            options.target_dir = None
        return run(command, options, arguments) if arguments or options.editables else 0

    install.InstallCommand.run = guarded


def _lend_build_requirements(build_env: Any) -> None:
    """An isolated build sees what it asks for and no more, as it would after a download."""
    isolated = getattr(build_env, "VirtualBuildEnvironment", getattr(build_env, "BuildEnvironment", None))
    if isolated is None:
        return
    signature = inspect.signature(isolated.install_requirements)

    def lend(*arguments: Any, **keywords: Any) -> None:
        call = signature.bind(*arguments, **keywords).arguments
        folder = call["self"]._prefixes[call["prefix_as_string"]].lib_dirs[0]
        os.makedirs(folder, exist_ok=True)
        names = [_name(each) for each in call["requirements"]]
        for distribution in filter(None, map(_installed, names)):
            needs = (_name(each) for each in distribution.requires or () if "extra" not in each)
            names += [name for name in needs if name not in names]
            for top in {path.parts[0] for path in distribution.files or ()} - {"..", "__pycache__"}:
                with contextlib.suppress(FileExistsError):
                    os.symlink(distribution.locate_file(top), os.path.join(folder, top))

    isolated.install_requirements = functools.wraps(isolated.install_requirements)(lend)
