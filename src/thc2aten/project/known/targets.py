"""The releases that we aim at. The code that we write runs on the oldest, the newest and all between."""

from thc2aten.syntax.cpp.conditions import Environment

OLDEST_TORCH = (1, 13)
OLDEST_TORCHVISION, OLDEST_TORCHAUDIO = (0, 14), (0, 13)  # those that came with the oldest torch
NEWEST_TORCH = (2, 14, 1)
OLDEST_CUDA = (11, 8)
NEWEST_CUDA = (13, 0)
OLDEST_PYTHON = (3, 8)
NEWEST_PYTHON = (3, 15, 0)
OLDEST_STANDARD = 14  # of C++: the one that the oldest torch compiles with
NEWEST_STANDARD = 20  # the one that the newest torch requires
OLDEST_CMAKE_POLICY = (3, 5)  # the least `cmake_minimum_required` that the newest CMake takes

_CCCL = (3, 0, 1)  # the Thrust and CUB of the newest CUDA
_CUDNN = (9, 0)
_OLDEST_GPU, _NEWEST_GPU = 750, 1210  # of the newest CUDA, as `__CUDA_ARCH__` has them


def dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))


NEWEST_PACKAGES = {
    "torch": dotted(NEWEST_TORCH),
    "torchvision": "0.29.1",
    "torchaudio": "2.11.1",
    "numpy": "2.5.0",
    "setuptools": "84.2.1",
}

# What `#if` sees with the newest releases.
NEWEST_MACROS: dict[str, int | None] = {
    "TORCH_VERSION_MAJOR": NEWEST_TORCH[0],
    "TORCH_VERSION_MINOR": NEWEST_TORCH[1],
    "CUDA_VERSION": NEWEST_CUDA[0] * 1000 + NEWEST_CUDA[1] * 10,
    "CUDART_VERSION": NEWEST_CUDA[0] * 1000 + NEWEST_CUDA[1] * 10,
    "__CUDACC_VER_MAJOR__": NEWEST_CUDA[0],
    "__CUDACC_VER_MINOR__": NEWEST_CUDA[1],
    "CCCL_VERSION": _CCCL[0] * 1_000_000 + _CCCL[1] * 1000 + _CCCL[2],
    "CCCL_MAJOR_VERSION": _CCCL[0],
    "CCCL_MINOR_VERSION": _CCCL[1],
    "CUB_VERSION": _CCCL[0] * 100_000 + _CCCL[1] * 100 + _CCCL[2],
    "THRUST_VERSION": _CCCL[0] * 100_000 + _CCCL[1] * 100 + _CCCL[2],
    "CUDNN_MAJOR": _CUDNN[0],
    "CUDNN_MINOR": _CUDNN[1],
    "CUDNN_VERSION": _CUDNN[0] * 10_000 + _CUDNN[1] * 100,
    "TORCH_CHECK": 1,
    "TORCH_WARN": 1,
    "TORCH_CHECK_EQ": 1,
    "TORCH_INTERNAL_ASSERT": 1,
    "C10_CUDA_CHECK": 1,
    "AT_CHECK": None,
    "THCudaCheck": None,
}
# What a project tests to learn whether the standard library has a name, as the newest standard answers.
NEWEST_STANDARD_MACROS: dict[str, int | None] = {
    "__cplusplus": 202002,
    "_MSVC_LANG": 202002,
    "__cpp_lib_span": 202002,
    "__cpp_lib_interpolate": 201902,
    "__cpp_lib_byte": 201603,
}
# Code that none of these compiles is kept from new toolchains by a guard, and is left alone.
TOOLCHAINS: tuple[Environment, ...] = tuple(
    {**NEWEST_MACROS, "__CUDA_ARCH__": gpu} for gpu in (None, _OLDEST_GPU, _NEWEST_GPU)
)
