"""Runs as each Python of the private environment starts, and each that borrows its packages."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import inspect
import json
import os
import site
import sys
from collections.abc import Callable
from typing import Any

from . import no_installs


def main(site_folder: str) -> None:
    if any(isinstance(finder, _AfterImport) for finder in sys.meta_path):
        return  # a virtual environment reads its .pth files twice
    hooks = _AfterImport()
    sys.meta_path.insert(0, hooks)
    settings = _read(os.path.join(site_folder, "settings.json"))
    built = settings["built"]
    is_private = os.path.realpath(sys.prefix) == settings["environment"]
    _arrange_path(settings, is_private)
    no_installs.watch(hooks.by_name, is_private)
    if step := settings["step"]:
        from .build_step import serve

        serve(step, hooks.by_name)
        return
    watcher = None
    if folder := os.environ.get("THC2ATEN_CALLS"):
        from .watch import Watcher

        watcher = Watcher(folder, keeps_calls="THC2ATEN_REPLAY" not in os.environ)
        hooks.by_name["torch"] = watcher.watch_functions
        for binary, name in built["names"].items():
            hooks.by_file[binary] = functools.partial(watcher.watch_extension, name)
    note = functools.partial(_note_late_build, site_folder, watcher)
    hooks.by_name["torch.utils.cpp_extension"] = functools.partial(_answer_load_calls, built["loaded"], note)


def _read(path: str) -> Any:
    with open(path, encoding="utf-8") as file:
        return json.load(file)


def _arrange_path(settings: dict[str, Any], is_private: bool) -> None:
    if is_private:
        for folder in settings["users_packages"]:
            site.addsitedir(folder)
    else:
        # Behind the standard library, and ahead of an installed copy of the project.
        at, ours = (
            next(at for at, entry in enumerate(sys.path) if entry.endswith("-packages")),
            sys.path.index(settings["packages"]),
        )
        sys.path[at:] = sys.path[ours:] + sys.path[at:ours]
    # An editable install leads back into the user's own tree.
    sys.path[:] = [entry for entry in sys.path if entry not in settings["hidden"]]
    sys.path += settings["last"]


class _AfterImport:
    """An import hook that hands a module to a function as soon as the module has run."""

    def __init__(self) -> None:
        self.by_name: dict[str, Callable[[Any], None]] = {}
        self.by_file: dict[str, Callable[[Any], None]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.by_name and not self.by_file:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        action = spec and self.by_name.get(name)
        if spec and (spec.origin or "").endswith(".so"):
            action = self.by_file.get(os.path.realpath(spec.origin))
        if action:
            spec.loader = copy.copy(spec.loader)  # that of a zip file serves all its modules
            execute = spec.loader.exec_module

            def execute_and_act(module: Any) -> None:
                execute(module)
                action(module)

            spec.loader.exec_module = execute_and_act
        return spec


def _answer_load_calls(loaded: dict[str, str], note: Callable[..., None], cpp_extension: Any) -> None:
    """load() returns what has been built, instead of building it again."""

    def answering(load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def answer(name: str, *arguments: Any, **keywords: Any) -> Any:
            if name not in loaded:
                module = load(name, *arguments, **keywords)
                note(name, module, sys._getframe(1).f_code.co_filename)
                return module
            if not keywords.get("is_python_module", True):
                sys.modules["torch"].ops.load_library(loaded[name])
                return loaded[name]
            module = importlib.import_module(f"thc2aten_loaded.{name}")
            sys.modules.setdefault(name, module)
            return module

        return answer

    cpp_extension.load = answering(cpp_extension.load)
    cpp_extension.load_inline = answering(cpp_extension.load_inline)


def _note_late_build(site_folder: str, watcher: Any, name: str, module: Any, script: str) -> None:
    """Records the build of a load() call that only the user's command reaches."""
    functions = [each for each, _ in inspect.getmembers(module, inspect.isbuiltin)]
    is_module = inspect.ismodule(module)
    event = {"name": name, "script": os.path.abspath(script), "functions": functions if is_module else []}
    with open(os.path.join(site_folder, "late-builds"), "a", encoding="utf-8") as file:
        file.write(json.dumps(event) + "\n")
    if watcher and is_module:
        # The replay finds the functions by importing their module.
        with contextlib.suppress(FileExistsError):
            os.symlink(module.__file__, os.path.join(site_folder, os.path.basename(module.__file__)))
        watcher.watch_extension(name, sys.modules.setdefault(module.__name__, module))
