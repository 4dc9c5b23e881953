"""Finds old build products, and words the clean rebuild."""

import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from thc2aten.output.text import as_argument, command_line, inert, is_windows, way_to
from thc2aten.project import Project
from thc2aten.project.builds import inventory
from thc2aten.project.builds.inventory import Script
from thc2aten.project.files.discovery import Finder

_USES_TORCH = (b"libc10.so", b"libtorch", b"libcaffe2", b"_ZN3c10", b"_ZN2at", b"THFloatTensor", b"THCuda")
_MOST_NAMED = 3


def rebuild_note(changed: Sequence[Path], root: Path) -> str | None:
    """What to tell a user who has just changed these files, if builds of the old code lie under `root`."""
    root = Path(os.path.abspath(root))
    folders = {Path(os.path.abspath(root / path)).parent for path in changed}
    # The changed files share most of the folders above them.
    script_in = cache(_script_in)
    scripts = {script.path: script for each in folders if (script := build_script(each, root, script_in))}
    notes = []
    for _, script in sorted(scripts.items()):
        if products := build_products(script):
            names = [inert(way_to(path, Path.cwd())) for path in products[:_MOST_NAMED]]
            more = f" and {len(products) - len(names)} more" if len(products) > len(names) else ""
            notes.append(f"Old build products may be reused or imported: {', '.join(names)}{more}.")
            notes.append(f"Rebuild from clean: {clean_rebuild(script, products, 'python')}")
    return "\n".join(notes) or None


def _script_in(folder: Path) -> Script | None:
    return inventory.script_in(Project(Finder(folder)), folder)


def build_script(
    folder: Path, top: Path | None = None, script_in: Callable[[Path], Script | None] = _script_in
) -> Script | None:
    """The nearest script at or above `folder` that builds extensions."""
    for parent in (folder, *folder.parents):
        if script := script_in(parent):
            return script
        if parent == top or os.path.exists(parent / ".git"):
            break
    return None


def build_products(script: Script) -> list[Path]:
    """setuptools' folders under build/ (which may hold more), and torch extensions built in place."""
    project = script.folder
    folders = sorted(
        path for kind in ("lib", "temp") for path in project.glob(f"build/{kind}.*") if path.is_dir()
    )
    binaries = []
    for path in files_under(project, (".so",)):
        if not path.is_relative_to(project / "build") and _is_torch_module(path):
            nearest = build_script(path.parent, project)
            if nearest and nearest.path == script.path:
                binaries.append(path)
    return folders + binaries


def _is_torch_module(binary: Path) -> bool:
    python_2 = b"init" + os.fsencode(binary.name.partition(".")[0])
    return contains(binary, b"PyInit_", python_2) and contains(binary, *_USES_TORCH)


def clean_rebuild(script: Script, products: Sequence[Path], python: str) -> str:
    steps = []
    if script.folder != Path.cwd():
        steps.append(["cd", "/d", str(script.folder)] if is_windows() else ["cd", str(script.folder)])
    if products:
        # Only Linux binaries are looked for, so on Windows all of these are folders.
        remove = ["rmdir", "/s", "/q"] if is_windows() else ["rm", "-rf"]
        steps.append([*remove, *(as_argument(os.path.relpath(path, script.folder)) for path in products)])
    commands = ["build_ext", "--inplace"] if script.takes_commands else []
    steps.append([python, as_argument(script.path.name), *commands])
    return " && ".join(map(command_line, steps))


def files_under(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Hidden folders and Python environments are passed over, unless `folder` itself is one."""
    for parent, folders, names in os.walk(folder):
        if parent != str(folder) and ("pyvenv.cfg" in names or "conda-meta" in folders):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(suffixes))


def contains(path: Path, *needles: bytes) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(needle) >= 0 for needle in needles)
    except (OSError, ValueError):
        return False
