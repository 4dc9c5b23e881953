"""Checks that this machine can build an extension."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from thc2aten.doctor.elf import GpuCode
from thc2aten.doctor.model import Check
from thc2aten.project import Project
from thc2aten.project.builds import inventory
from thc2aten.project.files.discovery import Finder
from thc2aten.project.python import imports
from thc2aten.toolchain.compilers import (
    InstalledToolkit,
    assumed_cuda_home,
    find_toolkit,
    host_compiler,
    output_of,
)
from thc2aten.toolchain.python import Interpreter, Torch

# From this release on, pip isolates the build of a project that has no pyproject.toml too.
_PIP_ALWAYS_ISOLATES = (25, 3)


def check_machine(interpreter: Interpreter, projects: list[Path]) -> Iterator[Check]:
    pip = f"{shlex.quote(str(interpreter.executable))} -m pip install"
    torch = interpreter.torch
    python = f"Python {interpreter.version} ({interpreter.executable})"
    if torch is None:
        yield Check("torch", "error", f"{python} cannot import it: {interpreter.torch_error}", f"{pip} torch")
        return
    build = f"CUDA {torch.cuda}" if torch.cuda else "CPU"
    yield Check(
        "torch", "ok", f"{torch.version}, {build} build, C++11 ABI {int(torch.cxx11_abi)}, in {python}"
    )
    if not (interpreter.include_folder / "Python.h").exists():
        yield Check(
            "headers", "error", "Python.h is missing: install the python3-dev or python3-devel package"
        )
    toolkit = find_toolkit(interpreter.search_path) if torch.cuda else None
    yield _host_compiler(interpreter, torch, toolkit)
    if torch.cuda:
        yield from _toolkit(interpreter, torch, toolkit)
    if toolkit:
        yield _architectures(torch, toolkit)
    if ninja := shutil.which("ninja", path=interpreter.search_path):
        yield Check("ninja", "ok", ninja)
    else:
        effect = "load() needs it, and without it setup.py reuses objects that were built for an older torch"
        yield Check("ninja", "warning", f"not found: {effect}", f"{pip} ninja")
    for project in projects:
        if _is_isolated(project, interpreter):
            message = f"pip builds {project} in an isolated environment, with no torch or another torch"
            yield Check("pip", "warning", message, f"{pip} --no-build-isolation {shlex.quote(str(project))}")


def _host_compiler(interpreter: Interpreter, torch: Torch, toolkit: InstalledToolkit | None) -> Check:
    compiler = host_compiler()
    if not shutil.which(compiler[0], path=interpreter.search_path):
        return Check(
            "compiler", "error", f"{compiler[0]} was not found: install g++, or name a compiler with CXX"
        )
    helper = _text(torch.folder / "utils/cpp_extension.py")
    standard = max(re.findall(r"-std=c\+\+(\d\d)", helper), default="17")
    macros = output_of(*compiler, f"-std=c++{standard}", "-dM", "-E", "-x", "c++", os.devnull)
    title = output_of(*compiler, "--version").partition("\n")[0] or compiler[0]
    if "__cplusplus" not in macros:
        return Check("compiler", "error", f"{title} does not take -std=c++{standard}, which this torch needs")
    limits = _text(toolkit.home / "include/crt/host_config.h") if toolkit else ""
    gcc, newest = re.search(r"__GNUC__ (\d+)", macros), re.search(r"#if __GNUC__ > (\d+)", limits)
    if toolkit and gcc and newest and "__clang__" not in macros and int(gcc[1]) > int(newest[1]):
        message = f"nvcc {toolkit.version} takes GCC {newest[1]} at most, and this is {title}"
        return Check("compiler", "error", message, f"export CC=gcc-{newest[1]} CXX=g++-{newest[1]}")
    return Check("compiler", "ok", title)


def _toolkit(interpreter: Interpreter, torch: Torch, toolkit: InstalledToolkit | None) -> Iterator[Check]:
    assumed = assumed_cuda_home(interpreter.search_path)
    if toolkit is None:
        cure = f"install the CUDA {torch.cuda} toolkit and set CUDA_HOME"
        yield Check("nvcc", "warning", f"not in {assumed}/bin, so no CUDA code can be built: {cure}")
        return
    if toolkit.version.partition(".")[0] != str(torch.cuda).partition(".")[0]:
        cure = f"set CUDA_HOME to a CUDA {torch.cuda} toolkit, or install a torch for CUDA {toolkit.version}"
        yield Check(
            "nvcc", "error", f"it is CUDA {toolkit.version}, and torch refuses to build with it: {cure}"
        )
    elif toolkit.home != assumed:
        message = f"CUDA {toolkit.version} is in {toolkit.home}, but torch will look for it in {assumed}"
        yield Check("nvcc", "warning", message, f"export CUDA_HOME={shlex.quote(str(toolkit.home))}")
    else:
        yield Check("nvcc", "ok", f"CUDA {toolkit.version} in {toolkit.home}")
    searched = [toolkit.home / "include", Path("/usr/include")]
    searched += [
        Path(entry)
        for name in ("CPATH", "CPLUS_INCLUDE_PATH")
        for entry in os.environ.get(name, "").split(":")
    ]
    if not any(os.path.exists(folder / "cublas_v2.h") for folder in searched):
        wheels = shlex.quote(os.pathsep.join(map(str, torch.cuda_library_headers)))
        command = f"export CPLUS_INCLUDE_PATH={wheels}" if torch.cuda_library_headers else None
        yield Check(
            "headers", "warning", "the toolkit lacks cuBLAS, which ATen's CUDA headers include", command
        )


def _architectures(torch: Torch, toolkit: InstalledToolkit) -> Check:
    listed = os.environ.get("TORCH_CUDA_ARCH_LIST", "")
    known = toolkit.architectures
    wanted = [gpu for gpu in sorted(set(torch.gpus)) if gpu in known] or [80]
    cure = "export TORCH_CUDA_ARCH_LIST='{}'".format(";".join(f"{gpu // 10}.{gpu % 10}" for gpu in wanted))
    entries = [
        (int(major + minor), bool(ptx))
        for major, minor, ptx in re.findall(r"(\d{1,3})\.(\d)a?(\+PTX)?", listed)
    ]
    if not listed and not torch.gpus:
        return Check("archs", "warning", "with no GPU and no TORCH_CUDA_ARCH_LIST, a CUDA build stops", cure)
    needed = [number for number, _ in entries] if listed else torch.gpus
    for number in needed:
        if known and number not in known:
            return Check("archs", "error", f"nvcc {toolkit.version} cannot build for sm_{number}", cure)
    for gpu in torch.gpus:
        if entries and not any(GpuCode(number, ptx).runs_on(gpu) for number, ptx in entries):
            return Check("archs", "error", f"TORCH_CUDA_ARCH_LIST has nothing that runs on sm_{gpu}", cure)
    return Check("archs", "ok", listed or "those of the visible GPUs")


def _is_isolated(project: Path, interpreter: Interpreter) -> bool:
    if not _setup_imports_torch(project):
        return False
    folders = (found.name for folder in interpreter.import_path for found in folder.glob("pip-*.dist-info"))
    version = tuple(map(int, re.findall(r"\d+", next(folders, ""))))
    return (project / "pyproject.toml").exists() or not version or version >= _PIP_ALWAYS_ISOLATES


def _setup_imports_torch(folder: Path) -> bool:
    setup = Project(Finder(folder)).source(folder / "setup.py")
    if not setup:
        return False
    script = inventory.script_at(setup)
    files = script.files if script else [setup]
    return any(path.partition(".")[0] == "torch" for file in files for path in imports.paths(file))


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if os.path.isfile(path) else ""
