"""The `sitecustomize` of every Python that uses the built extensions."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import sys
from collections.abc import Callable
from typing import Any


def main(site_folder: str) -> None:
    with open(os.path.join(site_folder, "built.json"), encoding="utf-8") as file:
        built = json.load(file)
    # Behind the standard library, and ahead of an installed copy of the project.
    installed = [at for at, entry in enumerate(sys.path) if entry.endswith("-packages")]
    at = installed[0] if installed else len(sys.path)
    sys.path[at:at] = built["roots"]
    hooks = _AfterImport()
    watcher = None
    if folder := os.environ.get("THC2ATEN_CALLS"):
        from .watch import Watcher

        watcher = Watcher(folder)
        hooks.by_name["torch"] = watcher.watch_functions
        for binary, name in built["names"].items():
            hooks.by_file[binary] = functools.partial(watcher.watch_extension, name)
    note = functools.partial(_note_late_build, site_folder, watcher)
    hooks.by_name["torch.utils.cpp_extension"] = functools.partial(_answer_load_calls, built["loaded"], note)
    if "THC2ATEN_BUILD_STEP" in os.environ:
        _serve_a_build_step(os.environ["THC2ATEN_BUILD_STEP"], hooks)
    sys.meta_path.insert(0, hooks)
    _run_hidden_sitecustomize(site_folder)


class _AfterImport:
    """An import hook that hands a module to a function as soon as the module has run."""

    def __init__(self) -> None:
        self.by_name: dict[str, Callable[[Any], None]] = {}
        self.by_file: dict[str, Callable[[Any], None]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        action = spec and self.by_name.get(name)
        if spec and (spec.origin or "").endswith(".so"):
            action = self.by_file.get(os.path.realpath(spec.origin))
        if action:
            execute = spec.loader.exec_module

            def execute_and_act(module: Any) -> None:
                execute(module)
                action(module)

            spec.loader.exec_module = execute_and_act
        return spec


def _serve_a_build_step(architecture: str, hooks: _AfterImport) -> None:
    """For a Python that make or a shell script starts."""
    if {"install", "uninstall", "develop", "download"}.intersection(getattr(sys, "argv", ())):
        print(f"thc2aten: not run: {' '.join(sys.argv)}", flush=True)
        os._exit(0)
    if architecture:
        from .pretend_gpu import pretend_gpu

        hooks.by_name["torch"] = lambda _: pretend_gpu(*divmod(int(architecture), 10))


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


def _run_hidden_sitecustomize(site_folder: str) -> None:
    others = [entry for entry in sys.path if entry != site_folder]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
