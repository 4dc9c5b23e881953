"""One run of `doctor`."""

import filecmp
import os
from collections.abc import Sequence
from pathlib import Path

from thc2aten.core.errors import Thc2atenError
from thc2aten.doctor.causes import TORCH_LIBRARY, diagnose, is_for_this_python
from thc2aten.doctor.elf import Library, NotALibrary
from thc2aten.doctor.leftovers import build_script, files_under
from thc2aten.doctor.loader import Loader
from thc2aten.doctor.machine import check_machine
from thc2aten.doctor.model import Diagnosis, Report
from thc2aten.doctor.origin import project_of, site_folder
from thc2aten.doctor.pasted_log import diagnose_log
from thc2aten.doctor.shadows import find_shadows
from thc2aten.toolchain.python import Interpreter
from thc2aten.toolchain.symbols import is_torch_symbol


def examine(
    paths: Sequence[Path], interpreter: Interpreter, log: str | None = None, gpu: int | None = None
) -> Report:
    """Check the machine, the binaries named by or under `paths`, and the errors in `log`."""
    for path in paths:
        if not os.path.exists(path):
            raise Thc2atenError(f"{path}: no such file or folder")
    paths = [path.resolve() for path in paths]
    loader = Loader(interpreter) if interpreter.torch else None
    binaries, findings = _read_binaries(paths)
    if loader:
        findings += _diagnose_all(binaries, loader, (gpu,) if gpu else loader.torch.gpus)
    if log is not None:
        findings += diagnose_log(log, loader)
    scripts = (
        build_script(path if path.is_dir() else path.parent) for path in paths if not site_folder(path)
    )
    machine = list(check_machine(interpreter, sorted({script.folder for script in scripts if script})))
    return Report(
        machine, [binary.path for binary in binaries] if loader else [], list(dict.fromkeys(findings))
    )


def _read_binaries(paths: list[Path]) -> tuple[list[Library], list[Diagnosis]]:
    binaries, unreadable = {}, []
    for named in paths:
        candidates = filter(os.path.isfile, files_under(named, (".so",))) if named.is_dir() else [named]
        for path in candidates:
            try:
                binary = Library(path)
            except NotALibrary as error:
                # Under a folder, libfoo.so may well be a linker script.
                if path == named or not path.name.startswith("lib"):
                    unreadable.append(Diagnosis("unreadable", f"cannot be read: {error}", path=path))
                continue
            if (
                path == named
                or any(map(TORCH_LIBRARY.match, binary.needed))
                or any(map(is_torch_symbol, binary.imports))
            ):
                binaries[path] = binary
    return list(binaries.values()), unreadable


def _diagnose_all(binaries: list[Library], loader: Loader, gpus: tuple[int, ...]) -> list[Diagnosis]:
    usable = [binary.path for binary in binaries if is_for_this_python(binary.path, loader)]
    findings = list(find_shadows(usable, loader.interpreter))
    settled = [finding.path for finding in findings if finding.path]
    modules = {_module(path) for path in usable}
    # The copy under build/ has the same fault as the one in place, and the same cure.
    for binary in sorted(binaries, key=_remoteness):
        path = binary.path
        # Builds for several Pythons may lie side by side; each takes its own.
        if path not in usable and _module(path) in modules:
            continue
        if not any(
            _module(path) == _module(other) and filecmp.cmp(path, other, shallow=False) for other in settled
        ):
            settled.append(path)
            if diagnosis := diagnose(binary, loader, gpus):
                findings.append(diagnosis)
    return findings


def _remoteness(binary: Library) -> int:
    parts = binary.path.parts
    return len(parts) + 2 if "build" in parts else len(parts)


def _module(path: Path) -> tuple[Path, str]:
    return project_of(path) or path.parent, path.name.partition(".")[0]
