"""Puts the binaries where the copy's Python code looks for them, and makes a Python that finds them."""

import json
import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from thc2aten.verify.building.plans import PlannedExtension
from thc2aten.verify.workplace.processes import DRIVER
from thc2aten.verify.workplace.scratch import Scratch
from thc2aten.verify.workplace.workshop import Workshop

_SITECUSTOMIZE = """\
import os
from thc2aten_driver import startup
startup.main(os.path.dirname(__file__))
"""
# The command may set a PYTHONPATH of its own.
_PYTHON = """\
#!/bin/sh
PYTHONPATH={site}${{PYTHONPATH:+:$PYTHONPATH}} exec {python} "$@"
"""


@dataclass(frozen=True)
class Installation:
    binaries: dict[Path, Path]
    """Where each extension was put, by the folder that it was built in."""
    variables: dict[str, str]


def install(extensions: Sequence[PlannedExtension], workshop: Workshop) -> Installation:
    scratch, site = workshop.scratch, workshop.scratch.site
    shutil.rmtree(site, ignore_errors=True)
    (site / "bin").mkdir(parents=True)
    placed = [(each, _place(each, each.binary, scratch)) for each in extensions if each.binary]
    roots = [(name, folder) for each in extensions for name, folder in each.package_roots.items()]
    for name, folder in {name: folder for name, folder in roots if name}.items():
        (site / name).symlink_to(folder)
    built = {
        "roots": list(dict.fromkeys(str(folder) for name, folder in roots if not name)),
        "names": {os.path.realpath(binary): each.name for each, binary in placed},
        "loaded": {each.name: str(binary) for each, binary in placed if not each.package_folder},
    }
    (site / "built.json").write_text(json.dumps(built), encoding="utf-8")
    (site / "sitecustomize.py").write_text(_SITECUSTOMIZE)
    (site / "thc2aten_driver").symlink_to(DRIVER)
    python = _PYTHON.format(site=shlex.quote(str(site)), python=shlex.quote(str(workshop.environment.python)))
    for name in ("python", "python3"):
        (site / "bin" / name).write_bytes(os.fsencode(python))
        (site / "bin" / name).chmod(0o755)
    # An editable install can lead back into the user's own tree.
    variables = workshop.environment.variables | {"PYTHONDONTWRITEBYTECODE": "1"}
    for name, folder in (("PATH", site / "bin"), ("PYTHONPATH", site)):
        variables[name] = os.pathsep.join(filter(None, [str(folder), variables.get(name)]))
    return Installation({each.folder: binary for each, binary in placed}, variables)


def _place(extension: PlannedExtension, binary: Path, scratch: Scratch) -> Path:
    folder = extension.package_folder or scratch.site / "thc2aten_loaded"
    if not folder.resolve().is_relative_to(scratch.folder):
        return binary
    folder.mkdir(parents=True, exist_ok=True)
    if binary.parent != folder:
        (folder / binary.name).unlink(missing_ok=True)
        shutil.copy(binary, folder)
    return folder / binary.name
