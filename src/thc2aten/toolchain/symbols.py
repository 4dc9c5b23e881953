"""Turns linker symbols into C++ signatures."""

import ctypes
import re
from functools import cache

# Real symbols are far shorter. The demangler recurses on the C stack.
_LONGEST_SYMBOL = 4096
# Each pair of back-references can double the signature: 220 characters can stand for 70 MB.
_BACK_REFERENCE = re.compile(r"S[0-9A-Z]*_|T[0-9]*_")
_MOST_BACK_REFERENCES = 32
_TORCH_NAMESPACE = re.compile(r"_Z(?:T[ISVHW]|GV)?Z?N[KRO]*(?:2at|3c10|5torch|6caffe2)\d|_?TH[CP]?[A-Z]")
_READABLE = {
    "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >": "std::__cxx11::string",
}


@cache
def _cxx_runtime() -> ctypes.CDLL | None:
    for name in ("libstdc++.so.6", "libc++abi.dylib"):
        try:
            library = ctypes.CDLL(name)
        except OSError:
            continue
        return library
    return None


def demangle(symbol: str) -> str:
    """The signature that `symbol` stands for; the symbol itself if it is not a C++ name or is too large."""
    runtime = _cxx_runtime()
    if runtime is None or len(symbol) > _LONGEST_SYMBOL or not re.fullmatch(r"_Z[\w.$]+", symbol, re.ASCII):
        return symbol
    if len(_BACK_REFERENCE.findall(symbol)) > _MOST_BACK_REFERENCES:
        return symbol
    function = runtime["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    address = function(symbol.encode(), None, None, None)
    if not address:
        return symbol
    signature = ctypes.string_at(address).decode(errors="replace")
    runtime.free(ctypes.c_void_p(address))
    for spelled_out, short in _READABLE.items():
        signature = signature.replace(spelled_out, short)
    return signature


def is_torch_symbol(symbol: str) -> bool:
    return bool(_TORCH_NAMESPACE.match(symbol))


def qualified_name(signature: str) -> str:
    """`at::ns::f` from `int* at::ns::f<int>(long) const`."""
    name = re.sub(r"\[abi:\w+\]|\(anonymous namespace\)::", "", signature)
    name = re.split(r"(?<=operator)\W", name, maxsplit=1)[0]
    open_templates, kept = 0, []
    for character in name:
        if character == "<":
            open_templates += 1
        elif open_templates:
            if character == ">":
                open_templates -= 1
        elif character == "(":
            break
        else:
            kept.append(character)
    return "".join(kept).strip().rpartition(" ")[2]


def library_of(symbol: str) -> str | None:
    """The name to put in `libraries=[...]` for a symbol of one of NVIDIA's or the compiler's libraries."""
    if match := re.match(r"(cublasLt|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvrtc)[A-Z]", symbol):
        return match[1]
    for pattern, library in (("(__)?cuda[A-Z]", "cudart"), ("cu[A-Z]", "cuda"), ("GOMP_|omp_", "gomp")):
        if re.match(pattern, symbol):
            return library
    return None
