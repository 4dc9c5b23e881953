"""What is added to every Python that a build step starts. It tells thc2aten how each build script ends."""

from __future__ import annotations

import functools
import gc
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from . import no_installs
from .asking import ask
from .handover import Handover
from .pretend_gpu import pretend_gpu

_INSTALLING = {"develop", "install", "bdist_wheel", "editable_wheel"}


def serve(step: dict[str, Any], after_import: dict[str, Callable[[Any], None]]) -> None:
    no_installs.guard_processes()
    main = os.path.abspath(sys.argv[0])
    is_own = main.startswith(step["tree"] + os.sep) and os.path.isfile(main)
    if is_own and main not in step["scripts"] and not _mentions_setup(main):
        return  # a test, which needs a real GPU, or a tool
    script = main if is_own else os.path.abspath("setup.py")
    if not script.startswith(step["tree"] + os.sep):
        script = step["scripts"][0]  # the step builds in a temporary folder
    tell = functools.partial(ask, step["questions"], script=script, folder=os.getcwd())
    gc.set_threshold(100_000)  # torch's objects all stay, so collecting among them is wasted
    after_import["torch"] = functools.partial(_prepare_torch, step["pretend_gpu"])
    handover = Handover(step, script, tell)
    for package in ("distutils", "setuptools._distutils"):
        after_import[f"{package}.command.build_ext"] = handover.take_over
        after_import[f"{package}.core"] = functools.partial(_watch_setup, tell)
        after_import[f"{package}.dist"] = functools.partial(_watch_commands, tell, step["scratch"])
    if is_own or "_in_process" in main:  # pip's way into a setup.py
        sys.excepthook = functools.partial(_tell_and_print, tell, script)


def _prepare_torch(architecture: int | None, _: Any) -> None:
    gc.freeze()
    if architecture:
        pretend_gpu(*divmod(architecture, 10))


def _mentions_setup(path: str) -> bool:
    with open(path, "rb") as file:
        return b"setup" in file.read()


def _tell_and_print(tell: Callable[..., Any], script: str, *failure: Any) -> None:
    """A shell script goes on past a failure, so the exit status of the step does not show it."""
    text = "".join(traceback.format_exception(*failure))
    tell("failed", error=text.replace('File "<string>"', f'File "{script}"'))
    sys.__excepthook__(*failure)


def _watch_setup(tell: Callable[..., Any], core: Any) -> None:
    setup = core.setup

    @functools.wraps(setup)
    def watched(**keywords: Any) -> Any:
        os.environ.pop("DESTDIR", None)  # a script that runs `cmake --install` wants the files where it says
        try:
            distribution = setup(**keywords)
        except BaseException as failure:
            if not isinstance(failure, SystemExit) or failure.code:
                tell("failed", error=traceback.format_exc())
            raise
        if set(getattr(distribution, "commands", ())) - {"clean"}:
            tell("succeeded")
        return distribution

    core.setup = watched


def _watch_commands(tell: Callable[..., Any], scratch: str, dist: Any) -> None:
    run_commands = dist.Distribution.run_commands

    def watched(distribution: Any) -> None:
        if tools := no_installs.versions(_listed(distribution, "setup_requires")):
            tell("builds with", versions=tools)
        if _INSTALLING.intersection(distribution.commands):
            if required := no_installs.versions(_listed(distribution, "install_requires")):
                tell("requires", versions=required)
            no_installs.keep_inside(distribution, scratch)
        run_commands(distribution)

    dist.Distribution.run_commands = watched


def _listed(distribution: Any, keyword: str) -> list[Any]:
    value = getattr(distribution, keyword, None) or ()
    return value.splitlines() if isinstance(value, str) else list(value)
