"""Imports each built extension, and then its wrappers, each in a process of its own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from thc2aten.verify.building.plans import Plan, PlannedExtension
from thc2aten.verify.running.installation import Installation
from thc2aten.verify.running.wrappers import find_wrappers
from thc2aten.verify.workplace.workshop import Workshop


@dataclass(frozen=True)
class Imported:
    error: str | None
    """What importing the binary printed, if it failed."""
    functions: list[str]
    sound_wrappers: list[Path]
    wrapper_errors: dict[Path, str]
    not_built: set[str]
    """The project's other compiled modules, which a wrapper may miss through no fault of its own."""

    @property
    def lacks_a_symbol(self) -> bool:
        return "undefined symbol" in (self.error or "")


def import_all(
    built: Sequence[tuple[Plan, PlannedExtension]], installation: Installation, workshop: Workshop
) -> dict[Path, Imported]:
    """What importing each extension showed, by the extension's folder."""
    built = [(plan, extension) for plan, extension in built if extension.folder in installation.binaries]
    if not built:
        return {}
    scratch = workshop.scratch
    wrappers = {each.folder: find_wrappers(each, plan.script, workshop) for plan, each in built}
    entries = [_entry(each, installation.binaries[each.folder], wrappers[each.folder]) for _, each in built]
    answer_file = scratch.site / "imports.json"
    request = {"extensions": entries, "tree": scratch.tree, "answer": answer_file}
    workshop.progress.start("Importing", 1)
    ok, output = workshop.processes.run_driver(
        "imports", request, scratch.site, installation.variables, len(built)
    )
    answer = json.loads(answer_file.read_text(encoding="utf-8")) if ok else {}

    def error_of(path: Path) -> str | None:
        imported, printed = answer.get(str(path), (False, output))
        return None if imported else printed or "it ends the process"

    not_built = _compiled_modules(built, workshop.files)
    results = {}
    for _, extension in built:
        error = error_of(installation.binaries[extension.folder])
        errors = {} if error else {path: error_of(path) for path in wrappers[extension.folder]}
        listing = _listing(extension)
        results[extension.folder] = Imported(
            error=error,
            functions=listing.read_text(encoding="utf-8").split() if listing.exists() else [],
            sound_wrappers=[path for path, each in errors.items() if not each],
            wrapper_errors={path: each for path, each in errors.items() if each},
            not_built=not_built - {each.name.rpartition(".")[2] for _, each in built},
        )
    return results


def _entry(extension: PlannedExtension, binary: Path, wrappers: list[Path]) -> dict[str, object]:
    entry = {
        "name": extension.name,
        "binary": binary,
        "python_module": extension.python_module,
        "functions": _listing(extension),
        "wrappers": wrappers,
        "stub": None,
    }
    *packages, module = extension.name.split(".")
    if "_ext" in packages and binary.parent == extension.package_folder:
        # A port from torch.utils.ffi is imported through `_ext/NAME/__init__.py`, which may be stale.
        stub = packages[packages.index("_ext") :]
        entry["stub"] = ".".join(stub if len(stub) > 1 else [*stub, module])
        entry["stub_root"] = binary.parents[len(stub)]
    return entry


def _listing(extension: PlannedExtension) -> Path:
    return extension.folder / "functions.txt"


def _compiled_modules(built: Sequence[tuple[Plan, PlannedExtension]], files: list[Path]) -> set[str]:
    """Another script's extension is not known by name, but is often named after a source."""
    named = {name.rpartition(".")[2] for plan, _ in built for name in plan.module_names}
    return named | {path.stem for path in files if path.suffix in (".pyx", ".cpp", ".cc", ".cu")}
