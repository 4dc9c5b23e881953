"""Has thc2aten run the compilers of `build_ext`, with its shortcuts. All else in the step runs as it is."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import os
import re
import shutil
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from .children import in_child
from .recorder import Recorder

_KNOWN_PACKAGES = ("setuptools", "distutils", "Cython", "torch", __package__)
_LOAD_SECONDS = 60


class Handover:
    def __init__(self, step: dict[str, Any], script: str, ask: Callable[..., Any]) -> None:
        self._recorder = Recorder(script, step["build_root"])
        self._started = step["started"]
        self._ask = ask
        self._waiting: list[tuple[Any, dict[str, Any]]] = []
        self._is_gathering = False
        self._has_begun = False

    def take_over(self, module: Any) -> None:
        """`module` is distutils' build_ext, in which setuptools, Cython and torch all end."""
        for name in ("run", "build_extensions", "build_extension"):
            method = functools.partialmethod(_call, getattr(self, f"_{name}"), vars(module.build_ext)[name])
            setattr(module.build_ext, name, method)

    def _run(self, run: Callable[..., None], command: Any) -> None:
        self._has_begun = False
        try:
            run(command)
        except Exception:
            # torch checks the compilers before it starts on any extension.
            for module in [] if self._has_begun else filter(_uses_torch, command.extensions):
                with self._recorder.extension(command.get_ext_fullname(module.name), module.sources) as each:
                    each["error"] = traceback.format_exc()
                self._ask("build", extensions=[each])
            raise

    def _build_extensions(self, build_all: Callable[..., None], command: Any) -> None:
        """The extensions share one queue, unless the project's own code may want each binary at once."""
        owners = (each for each in type(command).__mro__ if "build_extension" in vars(each))
        self._is_gathering = all(map(_is_known, owners))
        command.parallel = None  # a recording is not for threads
        try:
            build_all(command)
        finally:
            self._is_gathering = False
            self._build_waiting(command)

    def _build_extension(self, build: Callable[..., None], command: Any, module: Any) -> None:
        self._has_begun = True
        compiler = command.compiler
        if not (_uses_torch(module) and _is_known(compiler.compile) and _is_known(compiler._compile)):
            self._build_waiting(command)
            return build(command, module)
        binary = os.path.abspath(command.get_ext_fullpath(module.name))
        # One that was copied from the user's tree proves nothing.
        force = command.force or not os.path.exists(binary) or os.stat(binary).st_ctime_ns < self._started
        with self._recorder.extension(command.get_ext_fullname(module.name), module.sources) as extension:
            extension["binary"] = binary
            record = self._recorder.record_command
            with contextlib.ExitStack() as stack:
                for owner, attributes in (
                    (command, {"force": force, "build_temp": os.path.join(extension["folder"], "objects")}),
                    (compiler, {"force": True, "spawn": record, "call": record}),  # it was renamed
                    (
                        sys.modules.get("torch.utils.cpp_extension"),
                        {"_run_ninja_build": self._recorder.read_ninja_file},
                    ),
                ):
                    stack.enter_context(_replaced(owner, attributes))
                build(command, module)
        if extension["steps"] or "error" in extension:
            self._waiting.append((module, extension))
        if not self._is_gathering:
            self._build_waiting(command)

    def _build_waiting(self, command: Any) -> None:
        from distutils.errors import CompileError

        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        extensions = [extension for _, extension in waiting]
        failed = self._ask("build", extensions=extensions)
        # Without optimisation, a symbol that is never really used may still have to be defined.
        if unresolved := [
            each for each in extensions if each["folder"] not in failed and _lacks_a_symbol(each)
        ]:
            failed += self._ask("rebuild", extensions=unresolved)
        for module, extension in waiting:
            _copy_objects(os.path.join(extension["folder"], "objects"), command.build_temp)
            if extension["folder"] in failed:
                with command._filter_build_errors(module):
                    raise CompileError(f"Error building extension '{module.name}'")


def _call(command: Any, ours: Callable[..., None], theirs: Callable[..., None], *arguments: Any) -> None:
    ours(theirs, command, *arguments)


@contextlib.contextmanager
def _replaced(owner: Any, attributes: dict[str, Any]) -> Iterator[None]:
    old = {name: getattr(owner, name) for name in attributes if hasattr(owner, name)}
    for name in old:
        setattr(owner, name, attributes[name])
    try:
        yield
    finally:
        for name, value in old.items():
            setattr(owner, name, value)


def _is_known(code: Any) -> bool:
    return str(getattr(code, "__module__", None)).partition(".")[0] in _KNOWN_PACKAGES


def _uses_torch(module: Any) -> bool:
    linked = {"c10", "torch"} & set(getattr(module, "libraries", ()))
    folders = map(str, getattr(module, "include_dirs", ()))
    return bool(linked) or any(folder.endswith("/torch/include") for folder in folders)


def _lacks_a_symbol(extension: dict[str, Any]) -> bool:
    def load() -> None:
        with open(extension["binary"], "rb") as file:
            if re.search(b"libc10|libtorch|N3c10|N2at", file.read()):
                import torch  # noqa: F401
        ctypes.CDLL(extension["binary"], os.RTLD_NOW)

    return "undefined symbol" in in_child(load, _LOAD_SECONDS)[1]


def _copy_objects(ours: str, theirs: str) -> None:
    """A later extension or step may link them."""
    for path in glob.glob(os.path.join(glob.escape(ours), "**", "*.o"), recursive=True):
        copy = os.path.join(theirs, os.path.relpath(path, ours))
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        shutil.copy(path, copy)
