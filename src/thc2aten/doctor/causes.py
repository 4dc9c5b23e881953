"""Picks the one cause that keeps a binary from working. A deeper cause explains the shallower ones."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from thc2aten.doctor.elf import Library
from thc2aten.doctor.leftovers import files_under
from thc2aten.doctor.loader import Loader, Unresolved
from thc2aten.doctor.model import Diagnosis
from thc2aten.doctor.origin import project_of, rebuild_command, site_folder
from thc2aten.doctor.other_symbols import explain_other_symbol, not_linked
from thc2aten.doctor.torch_symbols import explain_torch_symbols
from thc2aten.toolchain.advice import advise
from thc2aten.toolchain.build_log import Message
from thc2aten.toolchain.symbols import demangle, is_torch_symbol

TORCH_LIBRARY = re.compile(r"lib(c10|torch|caffe2|ATen|THC?\.|shm)")
_CUDA_LIBRARY = re.compile(r"lib(?:c10_cuda|torch_cuda|caffe2_gpu)")
_CUDA_SYMBOL = re.compile(r"_ZNK?(?:2at|3c10)4cuda")
_CUDA_RUNTIME = re.compile(r"lib(?:cudart|cublas|nvrtc)(?:-\w+)?\.so\.(\d+)[.\d]*")
_DRIVER = "libcuda.so.1"


def diagnose(binary: Library, loader: Loader, gpus: tuple[int, ...]) -> Diagnosis | None:
    diagnosis = _other_platform(binary, loader) or _other_python(binary, loader)
    # What `import torch` has loaded, perhaps with another library's symbols, evidently loads.
    if diagnosis is None and binary.path not in loader.interpreter.loaded_libraries:
        unresolved = loader.unresolved(binary)
        diagnosis = explain_unresolved(unresolved, loader, binary, project_of(binary.path))
    diagnosis = diagnosis or _misnamed(binary) or _no_gpu_code(binary, gpus)
    return diagnosis and with_rebuild(diagnosis, binary.path, loader)


def with_rebuild(diagnosis: Diagnosis, binary: Path, loader: Loader) -> Diagnosis:
    diagnosis = replace(diagnosis, path=binary)
    if diagnosis.cause in ("library-missing", "old-runtime"):
        return diagnosis
    command = rebuild_command(binary, loader.interpreter.executable)
    if command is None:
        advice = "Delete it and its object files, and build it again with this Python."
        return replace(diagnosis, details=(*diagnosis.details, advice), command=None)
    if site_folder(binary):
        advice = (
            "It is installed: get the wheel that was made for this torch and Python, or build it from source."
        )
        diagnosis = replace(diagnosis, details=(*diagnosis.details, advice))
    return replace(diagnosis, command=f"{diagnosis.command} && {command}" if diagnosis.command else command)


def explain_unresolved(
    unresolved: Unresolved, loader: Loader, binary: Library | None, project: Path | None
) -> Diagnosis | None:
    torch = loader.torch
    libraries, symbols = unresolved.libraries, unresolved.symbols
    needed = binary.needed if binary else libraries
    if torch.cuda is None and (
        any(map(_CUDA_LIBRARY.match, libraries)) or any(map(_CUDA_SYMBOL.match, symbols))
    ):
        advice = "Install a CUDA build of torch, or rebuild the extension for the CPU."
        return Diagnosis(
            "cpu-torch", f"it is a CUDA build, and torch {torch.version} is a CPU build", (advice,)
        )
    for match in filter(None, map(_CUDA_RUNTIME.match, needed)):
        if torch.cuda and match[1] != torch.cuda.partition(".")[0]:
            message = f"it was built with CUDA {match[1]} ({match[0]}), and torch with CUDA {torch.cuda}"
            return Diagnosis("other-cuda", message, (f"Set CUDA_HOME to a CUDA {torch.cuda} toolkit.",))
    if gone := next(filter(TORCH_LIBRARY.match, libraries), None):
        message = f"it was built for another torch than {torch.version}"
        return Diagnosis("stale", message, (f"it needs {gone}, which this torch does not have",))
    for symbol in symbols:
        if re.match(r"_?Py[A-Z_]", symbol):
            return Diagnosis("other-python", f"Python {loader.interpreter.version} has no {symbol}")
    if libraries == [_DRIVER] and binary and not _module_functions(binary):
        # A helper library that is opened only where there is a GPU.
        return None
    if libraries:
        return _library_missing(libraries[0], loader, project)
    if unresolved.versions:
        library, version = unresolved.versions[0]
        cure = advise(Message(f"version `{version}' not found")).text or "Update that library, or rebuild."
        return Diagnosis("old-runtime", f"it needs {version}, which {library} lacks", (cure,))
    return _explain_symbols(symbols, loader, binary, project) if symbols else None


def _explain_symbols(
    symbols: list[str], loader: Loader, binary: Library | None, project: Path | None
) -> Diagnosis:
    homes = {
        symbol: library
        for library in loader.torch_libraries()
        for symbol in symbols
        if symbol in library.exports
    }
    if absent := [symbol for symbol in symbols if is_torch_symbol(symbol) and symbol not in homes]:
        return explain_torch_symbols(absent, loader)
    if homes:
        symbol, library = next(iter(homes.items()))
        diagnosis = not_linked(demangle(symbol), library.path)
        doubt = "Or the error came from another environment: name its interpreter with --python."
        return diagnosis if binary else replace(diagnosis, details=(*diagnosis.details, doubt))
    return explain_other_symbol(symbols[0], binary, project, loader)


def _library_missing(name: str, loader: Loader, project: Path | None) -> Diagnosis:
    if name.startswith("libpython"):
        return Diagnosis("other-python", f"it needs {name}, and this is Python {loader.interpreter.version}")
    message = f"it needs {name}, which the loader does not find"
    folders = loader.torch.nvidia_folders("lib")
    if project:
        folders += [path.parent for path in files_under(project, (name,))]
    if folder := next((folder for folder in folders if os.path.exists(folder / name)), None):
        command = f"export LD_LIBRARY_PATH={shlex.quote(str(folder))}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
        return Diagnosis("library-missing", message, command=command)
    cure = (
        "It comes with NVIDIA's driver."
        if name == _DRIVER
        else "Install it, or add its folder to LD_LIBRARY_PATH."
    )
    return Diagnosis("library-missing", message, (cure,))


def is_for_this_python(path: Path, loader: Loader) -> bool:
    return ".cpython-" not in path.name or path.name.endswith(loader.interpreter.extension_suffix)


def _module_functions(binary: Library) -> list[str]:
    return sorted(symbol for symbol in binary.exports if symbol.startswith("PyInit_"))


def _other_platform(binary: Library, loader: Loader) -> Diagnosis | None:
    python = loader.open(loader.interpreter.program)
    if python and python.machine != binary.machine:
        return Diagnosis("other-platform", f"it was built for {binary.machine}, and this is {python.machine}")
    return None


def _other_python(binary: Library, loader: Loader) -> Diagnosis | None:
    if is_for_this_python(binary.path, loader):
        return None
    tag = re.search(r"\.cpython-(\d)(\w*)", binary.path.name)
    theirs = f"Python {tag[1]}.{tag[2]}" if tag else "another Python"
    suffix = loader.interpreter.extension_suffix
    detail = f"Python {loader.interpreter.version} looks for *{suffix}, and does not see this file."
    return Diagnosis("other-python", f"it was built for {theirs}", (detail,))


def _misnamed(binary: Library) -> Diagnosis | None:
    expected, defined = "PyInit_" + binary.path.name.partition(".")[0], _module_functions(binary)
    if not defined or expected in defined or ".cpython-" not in binary.path.name:
        return None
    advice = "Name the module with PYBIND11_MODULE(TORCH_EXTENSION_NAME, m)."
    return Diagnosis("own-symbol", f"it defines {defined[0]}, and Python looks for {expected}", (advice,))


def _no_gpu_code(binary: Library, gpus: tuple[int, ...]) -> Diagnosis | None:
    sources = list(binary.gpu_code()) if gpus else []
    # Single kernels are often built for one GPU only, and chosen at run time. So any source will do.
    offered = {code for source in sources for code in source}
    for gpu in gpus:
        if offered and not any(code.runs_on(gpu) for code in offered):
            names = sorted({f"{'compute' if code.is_ptx else 'sm'}_{code.architecture}" for code in offered})
            advice = "Remove fixed -gencode and -arch flags from the build script (`thc2aten migrate` does)."
            wanted = ";".join(f"{each // 10}.{each % 10}" for each in sorted(set(gpus)))
            return Diagnosis(
                "no-gpu-code",
                f"it has code for {', '.join(names)}, and none that runs on this GPU (sm_{gpu})",
                ("It imports, and its first kernel fails with `no kernel image is available`.", advice),
                command=f"export TORCH_CUDA_ARCH_LIST='{wanted}'",
                rule="build-arch",
            )
    return None
