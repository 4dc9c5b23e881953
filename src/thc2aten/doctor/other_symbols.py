"""Why a symbol that is not torch's is missing: a library is not linked, or the project never defined it."""

import re
from pathlib import Path

from thc2aten.doctor.elf import Library
from thc2aten.doctor.leftovers import contains, files_under
from thc2aten.doctor.loader import Loader
from thc2aten.doctor.model import Diagnosis
from thc2aten.toolchain.symbols import demangle, library_of, qualified_name

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")


def explain_other_symbol(
    symbol: str, binary: Library | None, project: Path | None, loader: Loader
) -> Diagnosis:
    signature = demangle(symbol)
    name = qualified_name(signature)
    if library := library_of(symbol):
        return _known_library(symbol, library, loader)
    last = name.rpartition("::")[2]
    exports = binary.exports if binary else set()
    own = map(demangle, sorted(export for export in exports if last in export))
    if twin := next((each for each in own if qualified_name(each).rpartition("::")[2] == last), None):
        return _mismatch(signature, twin)
    if project and (source := _definition(last, project)):
        details = (
            f"{source} has a definition.",
            "Add that file to the extension's sources. If it is there, compare it with the declaration, "
            "and look for `static`, `inline` or an #if around it.",
        )
        return Diagnosis("own-symbol", f"{signature} was left out of the build", details)
    nearby = []
    if project:
        nearby = [path for path in files_under(project, (".so",)) if path.name.startswith("lib")]
    if provider := loader.provider(symbol, nearby):
        return not_linked(signature, provider.path)
    advice = "Add the source or library that defines it to the build, or make the declaration match it."
    return Diagnosis("own-symbol", f"nothing that was linked defines {signature}", (advice,))


def not_linked(signature: str, library: Path) -> Diagnosis:
    name = library.name.removeprefix("lib").partition(".so")[0]
    advice = f'Add "{name}" to the extension\'s `libraries` (for load(), "-l{name}" to `extra_ldflags`).'
    if name in ("c10_cuda", "torch_cuda"):
        advice = "Build it with CUDAExtension (for load(), `with_cuda=True`)."
    return Diagnosis(
        "not-linked", f"{signature} is in {library.name}, which it was not linked with", (advice,)
    )


def _known_library(symbol: str, library: str, loader: Loader) -> Diagnosis:
    folders = loader.torch.nvidia_folders("lib")
    copies = [path for folder in folders for path in sorted(folder.glob(f"lib{library}.so*"))]
    if copies and not any((opened := loader.open(path)) and symbol in opened.exports for path in copies):
        message = f"it was built with another CUDA: torch's {copies[0].name} has no {symbol}"
        advice = (
            f"Rebuild with a CUDA {loader.torch.cuda} toolkit; `thc2aten migrate` rewrites removed calls."
        )
        return Diagnosis("other-cuda", message, (advice,))
    return not_linked(symbol, Path(f"lib{library}.so"))


def _mismatch(needed: str, defined: str) -> Diagnosis:
    linkage = ("(" in needed) != ("(" in defined)
    advice = (
        'Only one of them is `extern "C"`.' if linkage else "Make the declaration and the definition agree."
    )
    details = (f"it calls:   {needed}", f"it defines: {defined}", advice)
    return Diagnosis(
        "own-symbol", f"{qualified_name(needed)} is declared one way and defined another", details
    )


def _definition(name: str, project: Path) -> str | None:
    definition = re.compile(rf"[\w*&>]\s*[\s*&:]{re.escape(name)}\s*\([^;{{}}]*\)[\w\s]*\{{")
    for path in files_under(project, _SOURCE_SUFFIXES):
        if name and contains(path, name.encode(errors="replace")):
            text = path.read_text(errors="replace")
            if match := definition.search(text):
                line = text.count("\n", 0, text.index(name, match.start() + 1)) + 1
                return f"{path.relative_to(project)}:{line}"
    return None
