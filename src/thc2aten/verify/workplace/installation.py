"""The private environment that the project's steps install into. It sees the user's packages too."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from thc2aten.core.errors import Thc2atenError
from thc2aten.toolchain.compilers import output_of
from thc2aten.toolchain.python import Interpreter
from thc2aten.verify.workplace.processes import DRIVER
from thc2aten.verify.workplace.scratch import Scratch

NOT_RUN = re.compile(r"(?m)^\s*thc2aten: not run: (.+)")

# For any other Python, such as that of the user's `pytest`. It may even be Python 2.
_SITECUSTOMIZE = """\
import os, site, sys
if os.path.realpath(sys.prefix) != {environment!a}:
    installs = set(getattr(sys, "argv", ())) & set(["install", "uninstall", "develop"])
    if installs and os.path.isdir({questions!a}):
        os.write(1, ("thc2aten: not run: %s\\n" % " ".join(sys.argv)).encode())
        os._exit(0)
    if "%d.%d" % sys.version_info[:2] == {version!a}:
        site.addsitedir({packages!a})
if sys.version_info[0] > 2:
    import importlib.machinery, importlib.util
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", [p for p in sys.path if p != {site!a}])
    if hidden:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))
"""
_OTHER_INSTALLERS = ("apt", "apt-get", "yum", "dnf", "conda", "mamba", "micromamba", "uv")
# Their questions, such as `conda info`, are still answered.
_UNLESS_IT_INSTALLS = """\
case " $* " in *" install "*|*" uninstall "*|*" remove "*|*" create "*|*" update "*|*" upgrade "*|*" sync "*)
    echo "thc2aten: not run: {name} $*"; exit 0;;
esac
exec {real} "$@"
"""
_WITHOUT_PRIVILEGE = 'while [ "${1#-}" != "$1" ]; do shift; done\nexec env "$@"\n'


class Installation:
    def __init__(self, interpreter: Interpreter, scratch: Scratch, variables: Mapping[str, str]) -> None:
        self._scratch = scratch
        self.questions = scratch.site / "questions"
        """There while a build step runs."""
        self.packages = self._create(interpreter)
        self.variables = self._variables(variables)
        given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        entries = [entry for entry in map(str, interpreter.import_path) if entry not in given]
        users = [entry for entry in entries if entry.endswith("-packages")]
        added = entries[entries.index(users[0]) :] if users else []
        hidden = [entry for entry in added if entry not in users and Path(entry).is_relative_to(scratch.root)]
        self._settings: dict[str, object] = {
            "environment": scratch.environment,
            "packages": self.packages,
            "users_packages": users,
            "hidden": hidden,
        }
        self.tell(built={"names": {}, "loaded": {}}, last=[], step=None)
        self.lacks_pip = not any((entry / "pip").is_dir() for entry in interpreter.import_path)
        spare = _spare_pip(interpreter) if self.lacks_pip else []
        self._add_hooks(interpreter, [*(entry for entry in added if entry not in hidden), *spare])
        self._add_programs(interpreter)

    def tell(self, **settings: object) -> None:
        """Change what `driver/startup.py` reads."""
        self._settings |= settings
        (self._scratch.site / "settings.json").write_text(json.dumps(self._settings, default=str), "utf-8")

    def _create(self, interpreter: Interpreter) -> Path:
        for folder in (self._scratch.site, self._scratch.environment):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        said = output_of(
            interpreter.executable, "-I", "-m", "venv", "--without-pip", self._scratch.environment
        )
        if packages := next(self._scratch.environment.glob("lib/*/site-packages"), None):
            return packages
        raise Thc2atenError(f"{interpreter.executable} cannot make a virtual environment: {said.strip()}")

    def _variables(self, users: Mapping[str, str]) -> dict[str, str]:
        variables = {name: value for name, value in users.items() if name != "PIP_PYTHON"} | {
            # An editable install can lead back into the user's own tree.
            "PYTHONDONTWRITEBYTECODE": "1",
            "PIP_NO_INDEX": "1",
            "PIP_NO_CACHE_DIR": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }
        for name, folder in (("PATH", self._scratch.environment / "bin"), ("PYTHONPATH", self._scratch.site)):
            variables[name] = os.pathsep.join(filter(None, [str(folder), variables.get(name)]))
        return variables

    def _add_hooks(self, interpreter: Interpreter, entries: list[str]) -> None:
        site = self._scratch.site
        (self.packages / "thc2aten_driver").symlink_to(DRIVER)
        # Read last, so that what the steps install comes first.
        # pip hides the folders of the plain lines from an isolated build.
        lines = [*entries, f"import thc2aten_driver.startup as startup; startup.main({str(site)!a})"]
        (self.packages / "~thc2aten.pth").write_bytes(os.fsencode("\n".join(lines) + "\n"))
        facts = {"environment": self._scratch.environment, "packages": self.packages, "site": site}
        text = _SITECUSTOMIZE.format(
            version=interpreter.version,
            questions=str(self.questions),
            **{name: str(path) for name, path in facts.items()},
        )
        (site / "sitecustomize.py").write_text(text)

    def _add_programs(self, interpreter: Interpreter) -> None:
        folder = self._scratch.environment / "bin"
        pip = f'exec {shlex.quote(str(folder / "python"))} -m pip "$@"\n'
        programs = dict.fromkeys(("pip", "pip3", f"pip{interpreter.version}"), pip)
        programs["sudo"] = _WITHOUT_PRIVILEGE
        for name in _OTHER_INSTALLERS:
            if real := shutil.which(name, path=interpreter.search_path):
                programs[name] = _UNLESS_IT_INSTALLS.format(name=name, real=shlex.quote(real))
        for name, text in programs.items():
            (folder / name).write_bytes(os.fsencode(f"#!/bin/sh\n{text}"))
            (folder / name).chmod(0o755)


def _spare_pip(interpreter: Interpreter) -> list[str]:
    """An environment that uv made has no pip, but its Python has a wheel of it."""
    wheels = (
        wheel for entry in interpreter.import_path for wheel in entry.glob("ensurepip/_bundled/pip-*.whl")
    )
    return list(map(str, wheels))
