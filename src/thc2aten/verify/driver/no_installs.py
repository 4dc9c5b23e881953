"""Stops a build script from installing or removing packages. A courtesy to old scripts, not a sandbox."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import types
from typing import Any

_INSTALLER = re.compile(
    r"(?:^|[\s/;&|])(?:-m)?(?:(?:pip[\d.]*|conda|mamba|micromamba|uv|apt|apt-get|setup\.py)\s(?:.*\s)?"
    r"(?:install|uninstall|remove|develop|download|sync)|easy_install|ensurepip)(?:\s|$)"
)


def _refused(command: Any) -> bool:
    words = command if isinstance(command, (list, tuple)) else [command]
    text = " ".join(map(os.fsdecode, words))
    if not _INSTALLER.search(text):
        return False
    print(f"thc2aten: not run: {text}", flush=True)
    return True


def turn_off_installers() -> None:
    import setuptools

    start_process, system = subprocess.Popen.__init__, os.system

    def guarded_start(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        start_process(self, ["true"] if _refused(args) else args, *rest, **options)

    subprocess.Popen.__init__ = guarded_start  # type: ignore[method-assign]
    os.system = lambda command: 0 if _refused(command) else system(command)
    setuptools.dist.Distribution.fetch_build_eggs = lambda *_, **__: []
    setuptools.dist.Distribution.fetch_build_egg = lambda *_, **__: None

    # Every way into pip as a library ends here.
    pip_main = types.ModuleType("pip._internal.cli.main")
    vars(pip_main)["main"] = lambda *_, **__: 0
    sys.modules[pip_main.__name__] = pip_main
    # For a pip that is further away, behind a shell script: it stops at an interpreter that does not exist.
    os.environ.update(PIP_NO_INDEX="1", PIP_DRY_RUN="1", PIP_PYTHON="/thc2aten-verify-installs-nothing")
