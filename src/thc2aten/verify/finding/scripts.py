"""The inventory's scripts, as the plain facts that running them needs."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from thc2aten.project import Project, Source
from thc2aten.project.builds import flow, inventory
from thc2aten.project.builds.inventory import Script
from thc2aten.project.python import imports, meanings
from thc2aten.project.wording import strings_in
from thc2aten.syntax.python.edits import literal_strings

_GPU_QUESTIONS = ("is_available", "get_device_capability", "get_device_properties", "device_count")
_RELATIVE_SOURCE = re.compile(r"[\w./-]+\.(?:cpp|cc|cu|c)")


@dataclass(frozen=True)
class Runnable:
    """A script or a build file. Unlike a project's trees, it may be handed to another thread."""

    path: Path
    folder: Path
    """Where it is run."""
    names_cuda: bool = False
    names_kernels: bool = False
    """Whether it names `.cu` files, and not only CUDAExtension."""
    asks_for_a_gpu: bool = False
    """And offers no FORCE_CUDA, by which the `Build:` line would do without one."""
    load_calls: tuple[tuple[int, int], ...] = ()
    """The first and last line of each load() call; empty for a script that calls setup()."""
    sources: tuple[Path, ...] = ()
    """Those that its load() calls are seen to compile."""
    ffi_call: tuple[str, int] | None = None
    """The extension's name and the line, if this script still calls torch.utils.ffi."""

    @property
    def name(self) -> str:
        return self.path.name


def find_scripts(project: Project, files: Iterable[Path]) -> list[Runnable]:
    """The scripts among some files. One that `migrate` passes over counts: the command may import it."""
    found = []
    for path in sorted(path for path in files if path.suffix == ".py"):
        source = project.source(path)
        if script := source and inventory.script_at(source):
            found.append(_runnable(path, script))
    return found


def is_imported(project: Project, path: Path) -> bool:
    source = project.source(path)
    return source is None or path.name == "__init__.py" or any(imports.importers(source))


def strings_of(source: Source) -> list[str]:
    literals = literal_strings(source.module, source.module.root)
    return [os.fsdecode(text.encode("latin-1")) for _, text in literals]


def _runnable(path: Path, script: Script) -> Runnable:
    """`path` may be a link to the script, which is then run beside the link."""
    return Runnable(
        path=path,
        folder=_loaders_folder(path, script.source) if script.kind == "jit" else path.parent,
        names_cuda=script.names_cuda,
        names_kernels=any(map(inventory.names_kernels, script.files)),
        asks_for_a_gpu=any(
            meanings.names_any(file, *_GPU_QUESTIONS) and "FORCE_CUDA" not in strings_in(file)
            for file in script.files
        ),
        load_calls=_load_calls(script) if script.kind == "jit" else (),
        sources=tuple(path for each in script.extensions if each.is_jit for path in each.sources),
        ffi_call=_ffi_call(script) if script.kind == "ffi" else None,
    )


def _load_calls(script: Script) -> tuple[tuple[int, int], ...]:
    return tuple(_lines(each.call) for each in script.extensions if each.call and each.is_jit)


def _ffi_call(script: Script) -> tuple[str, int] | None:
    for extension in script.extensions:
        if extension.call and extension.kind == "ffi":
            known = (name for name in extension.names if flow.UNKNOWN not in name)
            first_line, _ = _lines(extension.call)
            return next(known, script.path.name), first_line
    return None


def _lines(call: flow.Value) -> tuple[int, int]:
    (first_row, _), (last_row, _) = call.node.start_point, call.node.end_point
    return first_row + 1, last_row + 1


def _loaders_folder(path: Path, loader: Source) -> Path:
    """A module's relative sources may start from a folder above it."""
    folders = [folder for folder in path.parents if folder.is_relative_to(loader.project.root)]
    for name in filter(_RELATIVE_SOURCE.fullmatch, strings_of(loader)):
        for folder in folders:
            if os.path.exists(folder / name):
                return folder
    return path.parent
