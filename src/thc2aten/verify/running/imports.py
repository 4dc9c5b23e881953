"""Imports each built extension, and then its wrappers, each in a process of its own."""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from thc2aten.verify.building.plans import Chosen, Plan, PlannedExtension
from thc2aten.verify.running.products import is_left_over
from thc2aten.verify.running.search_path import added_folders, starting_folders
from thc2aten.verify.running.wrappers import find_wrappers
from thc2aten.verify.workplace.workshop import Workshop


@dataclass(frozen=True)
class Imported:
    error: str | None
    """What importing the binary printed, if it failed."""
    functions: list[str]
    sound_wrappers: dict[Path, list[str]]
    """Each with the folders that had to be on the path too."""
    wrapper_errors: dict[Path, str]

    @property
    def lacks_a_symbol(self) -> bool:
        return "undefined symbol" in (self.error or "")

    @property
    def may_await_a_build(self) -> bool:
        """Whether something is missing that a later step could bring."""
        errors = (self.error or "", *self.wrapper_errors.values())
        return any("ImportError" in each or "NotFoundError" in each for each in errors)


def import_all(built: Chosen, workshop: Workshop) -> dict[Path, Imported]:
    """What importing each extension showed, by the extension's folder."""
    built = [(plan, extension) for plan, extension in built if extension.binary]
    if not built:
        return {}
    scratch, installation = workshop.scratch, workshop.installation
    binaries = _make_known(built, workshop)
    wrappers = {each.folder: _wrappers(plan, each, workshop) for plan, each in built}
    answer_file = scratch.site / "imports.json"
    request = {
        "extensions": [
            _entry(plan, each, binaries[each.folder], wrappers[each.folder]) for plan, each in built
        ],
        "tree": scratch.tree,
        "scratch": scratch.folder,
        "packages": installation.packages,
        "added": added_folders(workshop, [copy.parent for _, each in built for copy in each.copies]),
        "own_names": list(_own_names(built, workshop)),
        "answer": answer_file,
    }
    # It may be too long for a command line.
    (scratch.site / "request.json").write_text(json.dumps(request, default=str), encoding="utf-8")
    workshop.progress.start("Importing", 1)
    ok, output = workshop.processes.run_driver(
        "imports",
        {"file": scratch.site / "request.json"},
        scratch.site,
        installation.variables,
        len(built),
        scratch.writable,
    )
    answer = json.loads(answer_file.read_text(encoding="utf-8")) if ok else {"results": {}, "helped": {}}

    def error_of(path: Path | str) -> str | None:
        imported, printed = answer["results"].get(str(path), (False, output))
        return None if imported else _in_the_copy(printed, workshop) or "it ends the process"

    results = {}
    for _, extension in built:
        error = error_of(binaries[extension.folder])
        errors = {} if error else {path: error_of(path) for path in wrappers[extension.folder]}
        listing = _listing(extension)
        results[extension.folder] = Imported(
            error=error,
            functions=listing.read_text(encoding="utf-8").split() if listing.exists() else [],
            sound_wrappers={
                Path(path): answer["helped"].get(path, []) for path in errors if not errors[path]
            },
            wrapper_errors={Path(path): each for path, each in errors.items() if each},
        )
    return results


def _own_names(built: Chosen, workshop: Workshop) -> set[str]:
    """Those of the project's modules, and of the folders above them."""
    modules = (
        path.relative_to(workshop.scratch.tree.parent) for path in workshop.files if path.suffix == ".py"
    )
    names = {name for path in modules for name in (*path.parent.parts, path.stem)}
    return names.union(*(extension.name.split(".") for _, extension in built))


def _make_known(built: Chosen, workshop: Workshop) -> dict[Path, Path]:
    """Lets load() return what was built, and the probes know each binary. Gives the one to import."""
    binaries, loaded = {}, {}
    names: dict[str, str] = {}
    for plan, extension in built:
        assert extension.binary
        binary = extension.binary
        if plan.script.load_calls:
            (folder := workshop.scratch.site / "thc2aten_loaded").mkdir(exist_ok=True)
            (folder / binary.name).unlink(missing_ok=True)
            binary = loaded[extension.name] = Path(shutil.copy(binary, folder))
        binaries[extension.folder] = binary
        names |= {os.path.realpath(each): extension.name for each in (binary, *extension.copies)}
    workshop.installation.tell(built={"names": names, "loaded": loaded})
    return binaries


def _wrappers(plan: Plan, extension: PlannedExtension, workshop: Workshop) -> dict[str, list[Path]]:
    if plan.is_cut_short and all(map(is_left_over, extension.copies)):
        return {}
    # A module that calls load() has no step that says where it is used from.
    return {
        str(path): starting_folders(path, workshop, anywhere=bool(plan.script.load_calls))
        for path in find_wrappers(extension, plan.script, workshop)
    }


def _entry(
    plan: Plan, extension: PlannedExtension, binary: Path, wrappers: dict[str, list[Path]]
) -> dict[str, object]:
    entry = {
        "name": extension.name,
        "binary": binary,
        "python_module": extension.python_module,
        "functions": _listing(extension),
        "home": plan.home,
        "wrappers": wrappers,
        "stub": None,
    }
    *packages, module = extension.name.split(".")
    if "_ext" in packages and binary.parent.match("/".join(packages)):
        # A port from torch.utils.ffi is imported through `_ext/NAME/__init__.py`, which may be stale.
        stub = packages[packages.index("_ext") :]
        entry["stub"] = ".".join(stub if len(stub) > 1 else [*stub, module])
        entry["stub_root"] = binary.parents[len(stub)]
    return entry


def _listing(extension: PlannedExtension) -> Path:
    return extension.folder / "functions.txt"


def _in_the_copy(traceback: str, workshop: Workshop) -> str:
    """A file that a step has installed is one of the project's."""

    def source(installed: re.Match[str]) -> str:
        return next((str(path) for path in workshop.files if str(path).endswith(installed[1])), installed[0])

    packages = re.escape(str(workshop.installation.packages))
    return re.sub(rf'{packages}(?:/[^/"]+\.egg)?(/[^"\n]+\.py)(?=")', source, traceback)
