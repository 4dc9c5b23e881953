"""Says whose fault an error message is, and what to do about it."""

import re
from dataclasses import dataclass
from typing import Literal

from thc2aten.engine.catalog import load_catalog
from thc2aten.project.known import targets
from thc2aten.toolchain.build_log import Message
from thc2aten.toolchain.rule_links import Link, link, link_header
from thc2aten.toolchain.symbols import is_torch_symbol, library_of

Fault = Literal["code", "environment"]


@dataclass(frozen=True)
class Advice:
    fault: Fault
    text: str | None = None
    rule: str | None = None
    command: str | None = None  # that cures it; a rule that only reports has none


def _environment(text: str) -> Advice:
    return Advice("environment", text)


# For what no rule claims.
# The first pattern that is found in a message wins. `{0}` is the pattern's first group.
_BY_MESSAGE = {
    r"undefined symbol: .*at::cuda::blas::": Advice(
        "code", "torch declares at::cuda::blas but does not export it. Call cuBLAS directly."
    ),
    r"does not define module export function \((PyInit_\w+)": Advice(
        "code", "No source defines {0}. Name the module with PYBIND11_MODULE(TORCH_EXTENSION_NAME, m)."
    ),
    r"too many resources requested for launch": Advice(
        "code",
        "A block of that many threads needs more registers than the GPU has. Declare the kernel with "
        "`__launch_bounds__(THREADS)`, for its block size, or launch it with fewer threads.",
    ),
    r"No module named 'apex'": _environment(
        "Build NVIDIA's apex from its repository. The `apex` on PyPI is an unrelated package."
    ),
    r"No module named '(?!torch\.)([\w.]+)'": _environment(
        "The Python package {0} is missing: install it, or put its folder on PYTHONPATH."
    ),
    r"IndexError: .* in _get_cuda_arch_flags": _environment(
        "No GPU is visible, so name the one to build for: `export TORCH_CUDA_ARCH_LIST=8.0`, for example."
    ),
    r'requires the language dialect "(?:CUDA|CXX)20"': _environment(
        "This CMake does not know how to ask the compiler for C++20, which torch needs. "
        "Use CMake 3.25.2 or later: `pip install cmake`."
    ),
    r"Ninja is required": _environment("Install ninja: `pip install ninja`."),
    r"CUDA_HOME environment variable is not set|CUDA was not found|nvcc not found"
    r"|nvcc'?: (?:not found|No such)|No such file or directory: '[^']*nvcc'": _environment(
        "The CUDA compiler is missing: install the CUDA toolkit and set CUDA_HOME."
    ),
    r"detected CUDA version .* mismatches": _environment(
        "nvcc and torch must have the same major CUDA version: set CUDA_HOME to a matching toolkit."
    ),
    r"Unsupported gpu architecture '\w+_(?:10[0-3]|1[12]\d)|'\w+_1\d\d\w?' is not defined for option"
    r"|Unknown CUDA arch \(1\d\.": _environment(
        "This toolkit or torch is too old for the GPU. Install CUDA 12.8 or later (12.9 for "
        "compute capability 10.3 and 12.1, 13.0 for 11.0), with a torch built for the same CUDA."
    ),
    r"Unsupported gpu architecture|not defined for option 'gpu-|Unknown CUDA arch": _environment(
        "This toolkit or torch is too old for the GPU. Install a newer toolkit, with a torch built for "
        "the same CUDA, or name an older GPU with +PTX in TORCH_CUDA_ARCH_LIST."
    ),
    r"unsupported (?:GNU|clang) version|(?:minimum|maximum) required version by CUDA": _environment(
        "This toolkit does not support the host compiler: name another with CC and CXX."
    ),
    r"unsupported Microsoft Visual Studio version|STL1002": _environment(
        "This toolkit refuses that Visual Studio: use a newer toolkit, or an older toolset "
        "(`vcvarsall.bat x64 -vcvars_ver=...`)."
    ),
    r"Cannot find compiler 'cl\.exe'|Microsoft Visual C\+\+ [\d.]+ or greater": _environment(
        "Install Visual Studio's C++ tools, and build from its x64 Native Tools prompt "
        "with DISTUTILS_USE_SDK=1."
    ),
    r"'cudafe\+\+' died with status 0xC0000005": _environment(
        "nvcc does this with the 32-bit cl.exe: build from the x64 Native Tools prompt."
    ),
    r'incompatible with that of previous function "(?:cospi|sinpi|rsqrt)f?"': _environment(
        "This toolkit's maths headers clash with glibc 2.41 and later. Use a newer toolkit, or build "
        "against an older glibc, in a container or with conda's compilers."
    ),
    r'"(?:_Float(?:16|32|64|128)x?|__is_\w+|__builtin_\w+)" is undefined': _environment(
        "This nvcc is too old for the headers of this GCC or glibc: name an older GCC with CC and CXX, "
        "or use a newer toolkit."
    ),
    r"parameter packs not expanded with '\.\.\.'": _environment(
        "In GCC's std_function.h, this is nvcc 11.5 or older meeting GCC 11: use a newer toolkit, or GCC 10."
    ),
    r"unrecognized command.line option '-std=c\+\+20'|'c\+\+20' is not defined for option": _environment(
        f"This torch needs C++{targets.NEWEST_STANDARD}: use GCC 10 and CUDA 12 or later, or an older torch."
    ),
    r"sh: .*?([^\s:]+): (?:(?:command )?not found|No such file)": _environment("Install {0}."),
    r"(lib(?:c10|torch)(?:_cpu|_python)?\.so)(?:: cannot open shared| => not found)": _environment(
        "{0} is loaded by torch, so this is harmless as long as `import torch` comes before the extension."
    ),
    r"version `((?:GLIBCXX|CXXABI|GLIBC)_[\d.]+)' not found": _environment(
        "The C or C++ runtime that Python loads lacks {0}: update it (in conda, the libstdcxx-ng package), "
        "or rebuild with an older compiler."
    ),
    r"([\w.+-]+)(?:: cannot open shared| => not found)": _environment(
        "The loader does not find {0}: install it, or add its folder to LD_LIBRARY_PATH."
    ),
    r"cannot find -l([\w.+-]+)": _environment(
        "The linker does not find lib{0}: install or build it, or add its folder to LIBRARY_PATH."
    ),
    r"Killed signal terminated|out of memory|No space left on device": _environment(
        "The compiler ran out of memory or disk: free some, or run fewer jobs."
    ),
}
_MISSING_HEADER = re.compile(
    r"([\w./+-]{1,300}): No such file or directory$|open (?:source|include) file:? [\"']([^\"']+)"
    r"|'([^']+)' file not found"
)


def advise(message: Message, log: str = "") -> Advice:
    """The whole `log`, if given, tells how the build was started."""
    header = missing_header(message)
    if found := link(message.text, log) or (header and link_header(header)):
        return _for_rule(found)
    if "No module named 'torch'" in message.text:
        is_editable = re.search(r"running develop|build editable|build_editable", log)
        editable = " --use-pep517 --config-settings editable_mode=compat -e" if is_editable else ""
        command = f"pip install --no-build-isolation{editable} ."
        text = f"Install torch. If it is installed, pip hid it in an isolated build: use `{command}`"
        return Advice(
            "environment", text, command=command if re.search("pip-build-env|build dep", log) else None
        )
    for pattern, advice in _BY_MESSAGE.items():
        if match := re.search(pattern, message.text):
            return Advice(advice.fault, (advice.text or "").format(*match.groups()))
    if header:
        return _for_header(header, log)
    return _for_symbol(message.symbol) if message.symbol else Advice("code")


def _for_rule(found: Link) -> Advice:
    rule = found.rule
    if not found.is_fixed:
        return Advice("code", f"{rule.summary}. {found.by_hand or rule.advice}".strip(), rule.id)
    options = ""
    if rule.fix == "unsafe":
        options += " --unsafe-fixes"
    if rule.severity == "hint":
        options += f" --select {rule.id}"
    text = f"{rule.summary}. Run `thc2aten migrate{options}`."
    if rule.advice:
        text += f" By hand: {rule.advice}"
    return Advice("code", text, rule.id, f"thc2aten migrate{options} .")


def missing_header(message: Message) -> str | None:
    match = _MISSING_HEADER.search(message.text) if message.line and "Error: " not in message.text else None
    return next(filter(None, match.groups())) if match else None


def _for_header(header: str, log: str) -> Advice:
    if header == "Python.h":
        return _environment("Install Python's headers (the python3-dev or python3-devel package).")
    if re.match(r"(ATen|c10|torch|caffe2|TH\w*)/|TH[A-Z]*\w*\.(h|cuh)$", header):
        return Advice("code", f"This torch has no {header}, and no rule knows its successor.")
    if re.match(r"crt/|cuda(_runtime(_api)?)?\.h$", header):
        return _environment(
            "The CUDA toolkit's headers are not in sight. A CppExtension does not get them: "
            "make it a CUDAExtension, or add $CUDA_HOME/include to CPATH."
        )
    if re.match(r"cu(da|blas|dnn|fft|rand|solver|sparse)|nv|(thrust|cub)/", header):
        return _environment(
            f"{header} comes from NVIDIA: install that part of the CUDA toolkit, or its wheel."
        )
    if "/" not in header and re.search(
        r"(?m)^\s*FAILED: .*\n.* -I[\w.]+(?![\w:])", log
    ):  # as ninja prints it
        return _for_rule(Link(load_catalog().rules["build-include-path"], is_fixed=True))
    return _environment(f"{header} is a third-party header: install its library, or add its folder to CPATH.")


def _for_symbol(symbol: str) -> Advice:
    if library := library_of(symbol):
        return Advice("code", f'Add "{library}" to the extension\'s `libraries`.')
    if is_torch_symbol(symbol):
        return Advice("code", "This torch does not export it. `thc2aten doctor` on the binary says why.")
    return Advice(
        "code",
        "Nothing that was linked defines it: a source or library is left out of the build, "
        "or its declaration and definition differ.",
    )
