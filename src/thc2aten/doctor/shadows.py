"""Finds the older copy of a module that Python would import in place of the newest."""

import filecmp
import os
from collections.abc import Iterator
from pathlib import Path

from thc2aten.doctor.model import Diagnosis
from thc2aten.doctor.origin import project_of, removal_command, site_folder
from thc2aten.toolchain.python import Interpreter


def find_shadows(binaries: list[Path], interpreter: Interpreter) -> Iterator[Diagnosis]:
    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = {}
    for binary in binaries:
        root, name = _module_of(binary)
        groups.setdefault((project_of(binary) or root, name), []).append(binary)
    for (_, name), copies in groups.items():
        # Python finds an installed copy from anywhere, and one built in place when it starts beside it.
        installed = next(
            filter(None, (_imported(root, name, interpreter) for root in interpreter.import_path)), None
        )
        roots = {_module_of(copy)[0] for copy in copies if not _is_build_folder(_module_of(copy)[0])}
        winners = {_imported(root, name, interpreter) for root in roots | {Path.cwd()}} | {installed}
        binary_winners = [path for path in winners if path and path.suffix == ".so"]
        newest = max([*copies, *binary_winners], key=os.path.getmtime)
        for winner in sorted(filter(None, winners)):
            if _hides(winner, newest, copies):
                yield Diagnosis(
                    "shadowed",
                    f"`import {'.'.join(name)}` can find this copy instead of the newer {newest}",
                    command=removal_command(winner, interpreter.executable),
                    path=winner,
                )


def _hides(winner: Path, newest: Path, copies: list[Path]) -> bool:
    if winner.suffix == ".py":
        # A package of the same name, such as a stub left by torch.utils.ffi, comes before a binary beside it.
        return any(winner.parent.parent == copy.parent for copy in copies)
    return os.path.getmtime(winner) < os.path.getmtime(newest) and not filecmp.cmp(
        winner, newest, shallow=False
    )


def _is_build_folder(folder: Path) -> bool:
    return folder.parent.name == "build" and folder.name.startswith("lib")


def _module_of(binary: Path) -> tuple[Path, tuple[str, ...]]:
    """The folder that would be on the import path, and the parts of the module's name."""
    root = next(
        (parent for parent in binary.parents if _is_build_folder(parent) or parent.suffix == ".egg"), None
    )
    root = root or site_folder(binary)
    if root is None:
        root = binary.parent
        while root != root.parent and os.path.exists(root / "__init__.py"):
            root = root.parent
    return root, (*binary.parent.relative_to(root).parts, binary.name.partition(".")[0])


def _imported(root: Path, name: tuple[str, ...], interpreter: Interpreter) -> Path | None:
    stem = root.joinpath(*name)
    endings = ("/__init__.py", interpreter.extension_suffix, ".abi3.so", ".so")
    return next(
        (Path(f"{stem}{ending}").resolve() for ending in endings if os.path.isfile(f"{stem}{ending}")), None
    )
