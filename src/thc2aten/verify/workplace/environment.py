"""The environment that scripts and compilers run in: the user's, plus what a build without a GPU needs."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from thc2aten.toolchain.compilers import (
    InstalledToolkit,
    assumed_cuda_home,
    find_toolkit,
    host_compiler,
    output_of,
)
from thc2aten.toolchain.python import Interpreter, Torch
from thc2aten.verify.workplace.scratch import Scratch, without_git_variables

# Ampere: old enough for CUDA 11, new enough for CUDA 13 and for bfloat16 code.
_DEFAULT_ARCHITECTURE = 80
_LIBRARY_HEADERS = ("cublas_v2.h", "cusparse.h", "cusolverDn.h", "cudnn.h")


@dataclass
class BuildEnvironment:
    variables: dict[str, str]
    compilers: str
    """Changes when a compiler or torch does, so that no object outlives them."""
    has_gpu: bool
    missing_compiler: str | None = None
    no_cuda_reason: str | None = None
    pretend_gpu: int | None = None
    cuda_notes: list[str] = field(default_factory=list)
    """What was arranged here that the user's own build of a CUDA extension will need too."""


def build_environment(interpreter: Interpreter, scratch: Scratch) -> BuildEnvironment:
    torch = interpreter.require_torch()
    toolkit = find_toolkit(interpreter.search_path)
    variables = without_git_variables(os.environ) | {
        "PATH": interpreter.search_path,
        "TORCH_EXTENSIONS_DIR": str(scratch.builds),
        "GIT_CEILING_DIRECTORIES": str(scratch.folder),
        # Compilers must speak English for their errors to be read.
        "LANGUAGE": "en",
    }
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        if entries := [entry for entry in variables.get(name, "").split(os.pathsep) if entry]:
            copies = (scratch.copy_of(Path(entry).resolve()) for entry in entries)
            variables[name] = os.pathsep.join(map(str, copies))
    compiler = host_compiler()
    identity = f"{torch.version} {toolkit and toolkit.version} {output_of(*compiler, '--version')}"
    environment = BuildEnvironment(variables, identity, bool(torch.gpus))
    if not shutil.which(compiler[0], path=interpreter.search_path):
        environment.missing_compiler = compiler[0]
    if torch.cuda is None:
        environment.no_cuda_reason = f"torch {torch.version} is a CPU build"
    elif toolkit is None:
        environment.no_cuda_reason = f"there is no nvcc in {assumed_cuda_home(interpreter.search_path)}/bin"
    else:
        _enable_cuda(environment, torch, toolkit)
        _borrow_from_wheels(environment, torch, toolkit, scratch.folder / "libraries")
    return environment


def _enable_cuda(environment: BuildEnvironment, torch: Torch, toolkit: InstalledToolkit) -> None:
    variables = environment.variables
    if toolkit.home != assumed_cuda_home(variables["PATH"]):
        environment.cuda_notes.append(f"Your own build needs CUDA_HOME={toolkit.home}")
    variables["CUDA_HOME"] = str(toolkit.home)
    # For CMake, which a link to nvcc misleads too.
    variables.setdefault("CUDA_PATH", str(toolkit.home))
    variables.setdefault("CUDACXX", str(toolkit.home / "bin/nvcc"))
    variables.setdefault("FORCE_CUDA", "1")
    known = toolkit.architectures or (_DEFAULT_ARCHITECTURE,)
    architecture = min(known, key=lambda number: abs(number - (*torch.gpus, _DEFAULT_ARCHITECTURE)[0]))
    if not variables.get("TORCH_CUDA_ARCH_LIST"):
        variables["TORCH_CUDA_ARCH_LIST"] = f"{architecture // 10}.{architecture % 10}"
    if not torch.gpus:
        environment.pretend_gpu = architecture


def _borrow_from_wheels(
    environment: BuildEnvironment, torch: Torch, toolkit: InstalledToolkit, links: Path
) -> None:
    """A minimal toolkit lacks cuBLAS, cuDNN and their kin. The wheels that torch depends on have them."""

    def append(name: str, folders: list[Path]) -> str:
        value = os.pathsep.join(filter(None, [environment.variables.get(name), *map(str, folders)]))
        environment.variables[name] = value
        return value

    lacking = [header for header in _LIBRARY_HEADERS if not (toolkit.home / "include" / header).exists()]
    folders = torch.cuda_library_headers
    if not any((folder / header).exists() for folder in folders for header in lacking):
        return
    # Unlike CPATH, this is searched after the toolkit's own headers.
    value = append("CPLUS_INCLUDE_PATH", folders)
    if lacking != ["cudnn.h"]:
        environment.cuda_notes.append(
            f"The toolkit lacks {lacking[0]}, so NVIDIA's wheels were used. "
            f"Your own build needs CPLUS_INCLUDE_PATH={value}"
        )
    # The wheels have libcublas.so.13 but not the libcublas.so that -lcublas looks for.
    shutil.rmtree(links, ignore_errors=True)
    links.mkdir()
    for library in (path for folder in torch.nvidia_folders("lib") for path in folder.glob("lib*.so.*")):
        link = links / f"{library.name.partition('.so.')[0]}.so"
        if not link.is_symlink():
            link.symlink_to(library)
    append("LIBRARY_PATH", [links])
    append("CMAKE_LIBRARY_PATH", [links])
