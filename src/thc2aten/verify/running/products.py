"""The binaries that a project's steps have left, wherever that is."""

import filecmp
import hashlib
import re
import shutil
from dataclasses import replace
from pathlib import Path

from thc2aten.project.builds.jobs import Job, outputs
from thc2aten.verify.building.plans import PlannedExtension
from thc2aten.verify.finding.routes import sources_of
from thc2aten.verify.workplace.workshop import Workshop


def remove_old_products(job: Job, tree: Path) -> None:
    """make would take them for new, and a CMake cache leads back into the user's own tree."""
    for path in (path for command in job.commands for path in outputs(command)):
        if path.is_file() and path.parent.resolve().is_relative_to(tree):
            path.unlink()
    for folder in {file.parent / "build" for file in job.files if file.name == "CMakeLists.txt"}:
        if folder.is_symlink():
            folder.unlink()
        elif (folder / "CMakeFiles").exists():
            shutil.rmtree(folder)


def libraries(workshop: Workshop) -> set[tuple[Path, int]]:
    """Each with the time at which it was put there."""
    folders = (workshop.scratch.tree, workshop.installation.packages)
    return {
        (path, path.stat().st_ctime_ns) for each in folders for path in each.rglob("*.so") if path.is_file()
    }


def kept(extension: PlannedExtension) -> PlannedExtension:
    """With a copy of its binary, since the step may move that, or fail and throw it away."""
    assert extension.binary
    return replace(extension, binary=Path(shutil.copy(extension.binary, extension.folder)))


def landed(extension: PlannedExtension, made: list[Path]) -> PlannedExtension:
    """A step may rename the binary, or strip it."""
    if not (binary := extension.binary) or not binary.exists():
        return extension
    same = [path for path in made if filecmp.cmp(path, binary, shallow=False)]
    copies = sorted(same or (path for path in made if path.name == binary.name), key=is_left_over)
    return replace(extension, binary=(*copies, binary)[0], copies=tuple(copies))


def extensions_among(made: list[Path], job: Job | None, workshop: Workshop) -> list[PlannedExtension]:
    """For what was not built through setuptools' compiler, such as by CMake."""
    extensions: dict[str, PlannedExtension] = {}
    can_build_cuda = not workshop.environment.no_cuda_reason
    sources = tuple(
        path for path in (sources_of(job) if job else ()) if can_build_cuda or path.suffix != ".cu"
    )
    for binary in sorted(made, key=is_left_over):
        name, content = binary.name.partition(".")[0], binary.read_bytes()
        is_module = f"PyInit_{name}".encode() in content
        links_torch = re.search(rb"libtorch|libc10|N3c10|N2at", content)
        if name not in extensions and ((is_module and links_torch) or b"N5torch7Library" in content):
            folder = workshop.scratch.builds / f"{name}-{hashlib.sha256(bytes(binary)).hexdigest()[:8]}"
            folder.mkdir(parents=True, exist_ok=True)
            extensions[name] = kept(PlannedExtension(name, sources, (), folder, {}, binary, is_module, None))
    return list(extensions.values())


def is_left_over(binary: Path) -> bool:
    return "build/lib." in str(binary)
