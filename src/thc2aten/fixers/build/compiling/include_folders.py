"""What is in the folders that a script names for the compiler, and so what finding them would change."""

import os
import re
from pathlib import Path

from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value

# The compiler, CUDA and torch bring these, and serve as long as a relative folder is not found.
_SUPPLIED = (
    *("alloca.h", "assert.h", "ctype.h", "dlfcn.h", "endian.h", "errno.h", "fcntl.h"),
    *("features.h", "fenv.h", "float.h", "inttypes.h", "libintl.h", "limits.h", "locale.h", "malloc.h"),
    *("math.h", "pthread.h", "sched.h", "semaphore.h", "setjmp.h", "signal.h", "stdarg.h", "stdbool.h"),
    *("stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h", "strings.h", "syscall.h", "time.h"),
    *("uchar.h", "unistd.h", "wchar.h", "wctype.h", "version", "Python.h", "pybind11/pybind11.h"),
    *("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "cuda_fp16.h", "cuda_bf16.h", "cublas_v2.h"),
    *("cusparse.h", "cub/cub.cuh", "thrust/version.h", "ATen/ATen.h", "torch/extension.h", "fmt/format.h"),
    *("omp.h", "complex.h", "cxxabi.h", "elf.h", "poll.h", "byteswap.h", "immintrin.h", "x86intrin.h"),
    *("sys/types.h", "sys/time.h", "sleef.h", "cpuinfo.h", "frameobject.h", "datetime.h", "cuda_fp8.h"),
    *("cuComplex.h", "cublasLt.h", "cudnn.h", "cufft.h", "curand.h", "curand_kernel.h", "cusolverDn.h"),
    *("device_functions.h", "library_types.h", "vector_types.h", "driver_types.h", "nvrtc.h", "nccl.h"),
    *("format", "random", "map", "set", "memory", "queue", "thread", "new"),  # likely names of a program too
)
# Any header here may be the copy of one of theirs.
_SUPPLIED_FOLDERS = (
    *("ATen/**/*.*h", "c10/**/*.h", "torch/csrc/**/*.h", "pybind11/*.h", "fmt/*.h"),
    *("thrust/*.h", "cub/*.cuh", "cub/block/*.cuh", "cub/device/*.cuh", "cuda/std/*"),
)
_SUPPLIED_LIBRARY = re.compile(r"(?i)(?:^|^-I|/)(?:pybind11|fmt|cub|thrust|cccl)(?:-[\d.]+)?(?:/|$)")
_INCLUDED = (".h", ".cuh", ".inc", ".inl", ".ipp", ".tpp")


def may_be_several(value: Value) -> bool:
    """nvcc splits the value of `-I` at commas."""
    return any("," in text for text in flow.strings(value))


def may_be_from_build_folder(script: Source, value: Value) -> bool:
    """A path that leads up, and to nothing from the script's folder, may be written for where ninja runs."""
    for text in flow.strings(value):
        folder = text.removeprefix("-I").partition(flow.UNKNOWN)[0]
        if folder.startswith("../..") and not _is_project_folder(script, folder):
            return True
    return False


def _paths(script: Source, value: Value) -> set[Path]:
    known = (text for text in flow.strings(value) if flow.UNKNOWN not in text)
    return {Path(os.path.normpath(script.path.parent / text.removeprefix("-I"))) for text in known}


def hides_a_supplied_header(script: Source, value: Value) -> bool:
    is_named_so = any(map(_SUPPLIED_LIBRARY.search, flow.strings(value)))
    for folder in _paths(script, value):
        if is_named_so and not any(folder.glob("*")):  # a submodule or a download that is yet to come
            return True
        if any(os.path.isfile(folder / name) for name in _SUPPLIED):
            return True
        if any(any(folder.glob(pattern)) for pattern in _SUPPLIED_FOLDERS):
            return True
    return False


def share_a_header(script: Source, given: list[Value]) -> bool:
    """Whether two folders hold namesakes. Then it matters which compiler gets which, and in what order."""
    folders = {folder for flag in given for folder in _paths(script, flag)}
    if len(folders) < 2:
        return False
    found = ((folder, path) for folder in folders for path in folder.rglob("*.*"))
    headers = [path.relative_to(folder) for folder, path in found if path.suffix.startswith(_INCLUDED)]
    return len(headers) != len(set(headers))


def _is_project_folder(script: Source, folder: str) -> bool:
    path = Path(os.path.normpath(script.path.parent / folder))
    return path.is_relative_to(script.project.root) and os.path.isdir(path)
