"""Asks libclang whether the receiver of a member access is a torch tensor.

Each member in question is renamed to something that no class has, and the answer is read from the error:
"no member named 'probe_120' in 'at::Tensor'". Unlike a walk over the syntax tree, this also reaches into
macro bodies and template instantiations, and old code that no longer compiles.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from thc2aten.core.errors import Thc2atenError
from thc2aten.project.known import targets
from thc2aten.toolchain.compilers import find_toolkit, host_compiler, output_of
from thc2aten.toolchain.python import find_interpreter

_TENSOR_CLASSES = {"at::Tensor", "at::TensorBase"}
_ONLY_TENSORS_HAVE = "unsafeGetTensorImpl"
_PROBE = "thc2aten_probe_"
_NO_MEMBER = re.compile(r"no (?:member|template) named '(\w+)' in '([^']+)'")
_MEMBER = re.compile(rb"\w+(?:\s*<[^<>;(){}]*>(?=\s*\())?")
_LAUNCH = re.compile(rb"<<\s*<[^;]{0,2000}?>>\s*>(?=[\s\\]*\()")
_CUDA_KEYWORDS = ("global", "device", "host", "shared", "constant", "forceinline")

# CXTranslationUnit_Flags that the Python binding has no names for. With them, the included headers are read
# once, without their function bodies, and a header that is gone (THC/THC.h) does not end the parse.
_PRECOMPILED_PREAMBLE, _SKIP_FUNCTION_BODIES, _PREAMBLE_ON_FIRST_PARSE = 0x4, 0x40, 0x100
_KEEP_GOING, _SKIP_ONLY_IN_PREAMBLE = 0x200, 0x800


def tensor_receivers(
    path: Path,
    content: bytes,
    offsets: Iterable[int],
    include_folders: Sequence[Path] = (),
    python: str | Path | None = None,
) -> dict[int, bool]:
    """For each offset of a member's name in `content`: is its receiver a tensor? Absent if unknown.

    A member in a macro or a template gets an answer only if all its uses in this file agree.
    """
    pending = {offset for offset in offsets if _MEMBER.match(content, offset)}
    if not pending:
        return {}
    unit = _Unit(path, content, _arguments(content, include_folders, python))
    classes: dict[int, set[str]] = {}
    # A probe spoils the types that derive from it, so what is left is asked again without the answered ones.
    while pending:
        lacking = unit.classes_lacking({offset: f"{_PROBE}{offset}" for offset in pending})
        answered = {
            offset: lacking[f"{_PROBE}{offset}"] for offset in pending if f"{_PROBE}{offset}" in lacking
        }
        if not answered:
            break
        classes |= answered
        pending -= answered.keys()
    # Another class may still derive from a tensor. If so, it has this member.
    samples = {name: offset for offset, names in classes.items() for name in names - _TENSOR_CLASSES}
    others: set[str] = set()
    for name, offset in samples.items():
        if name not in others:
            others |= unit.classes_lacking({offset: _ONLY_TENSORS_HAVE}).get(_ONLY_TENSORS_HAVE, set())
    return {
        offset: names <= _TENSOR_CLASSES
        for offset, names in classes.items()
        if names <= _TENSOR_CLASSES or names <= others
    }


class _Unit:
    def __init__(self, path: Path, content: bytes, arguments: list[str]) -> None:
        self._name = os.path.abspath(path)
        # libclang's CUDA mode needs headers that its wheel lacks, so CUDA is read as C++, minus launches.
        self._content = _LAUNCH.sub(lambda launch: re.sub(rb"[^\r\n\\]", b" ", launch[0]), content)
        self._arguments = arguments
        self._parsed: Any = None

    def classes_lacking(self, renames: Mapping[int, str]) -> dict[str, set[str]]:
        """Rename the members at these offsets, and collect the classes that lack each name."""
        content = self._content
        for offset, name in sorted(renames.items(), reverse=True):
            if member := _MEMBER.match(content, offset):
                content = content[:offset] + name.encode() + content[member.end() :]
        lacking: dict[str, set[str]] = {}
        for diagnostic in self._parse(content).diagnostics:
            if match := _NO_MEMBER.match(diagnostic.spelling):
                lacking.setdefault(match[1], set()).add(match[2])
        return lacking

    def _parse(self, content: bytes) -> Any:
        cindex = _libclang()
        files = [(self._name, content.decode("utf-8-sig", "replace").encode())]
        options = _PRECOMPILED_PREAMBLE | _PREAMBLE_ON_FIRST_PARSE | _KEEP_GOING
        options |= _SKIP_FUNCTION_BODIES | _SKIP_ONLY_IN_PREAMBLE
        try:
            if self._parsed is None:
                self._parsed = cindex.Index.create().parse(self._name, self._arguments, files, options)
            else:
                self._parsed.reparse(files)
        except cindex.TranslationUnitLoadError as error:
            raise Thc2atenError(f"{self._name}: libclang cannot parse it") from error
        return self._parsed


def _libclang() -> Any:
    advice = (
        "--clang needs libclang: install thc2aten with its `clang` extra, or `pip install libclang` beside it"
    )
    try:
        from clang import cindex
    except ImportError as error:
        raise Thc2atenError(advice) from error
    try:
        cindex.Index.create()
    except cindex.LibclangError as error:
        raise Thc2atenError(advice) from error
    return cindex


def _arguments(content: bytes, include_folders: Sequence[Path], python: str | Path | None) -> list[str]:
    _libclang()
    interpreter = find_interpreter(python)
    torch = interpreter.require_torch()
    if not (torch.include_folders[0] / "ATen/ATen.h").exists():
        raise Thc2atenError(
            f"--clang needs torch's headers, and {torch.folder} has none: install torch's wheel"
        )
    # The libclang wheel has no standard headers of its own.
    listing = output_of(*host_compiler(), "-E", "-v", "-x", "c++", os.devnull)
    standard = re.findall(r"^ (/.+)$", listing.partition("<...> search starts here")[2], re.MULTILINE)
    if not standard:
        raise Thc2atenError(
            "--clang needs the C++ standard headers: install g++, or name a compiler with CXX"
        )
    toolkit = find_toolkit(interpreter.search_path)
    cuda = ([toolkit.home / "include"] if toolkit else []) + torch.cuda_library_headers
    system = [*torch.include_folders, interpreter.include_folder, *cuda, *standard]
    return [
        *("-x", "c++", f"-std=c++{targets.NEWEST_STANDARD}", "-w", "-ferror-limit=0", "-fno-spell-checking"),
        *("-DWITH_CUDA", "-DTORCH_API_INCLUDE_EXTENSION_H", "-DTORCH_EXTENSION_NAME=extension"),
        *(f"-D__{keyword}__=" for keyword in _CUDA_KEYWORDS),
        "-D__launch_bounds__(...)=",
        # A header may count on its includer for these, and an old source on THC/THC.h.
        *("-include", "torch/types.h" if b"torch::" in content else "ATen/core/Tensor.h"),
        *(f"-I{folder}" for folder in include_folders),
        *(f"-isystem{folder}" for folder in system),
    ]
