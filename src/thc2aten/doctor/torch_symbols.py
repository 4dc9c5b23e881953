"""Why torch lacks a symbol: the binary is stale, uses the other C++ ABI, or calls something hidden."""

import difflib
import os
import re
from pathlib import Path

from thc2aten.doctor.loader import Loader
from thc2aten.doctor.model import Diagnosis
from thc2aten.toolchain.advice import advise
from thc2aten.toolchain.build_log import Message
from thc2aten.toolchain.symbols import demangle, qualified_name

_MOST_CANDIDATES = 3000
_MOST_EXPLAINED = 8
# Generated operator headers and other back ends: thousands of files, and all that they declare is exported.
_SKIPPED_HEADER_FOLDERS = ("ops", "hip", "mps", "xpu", "jit", "distributed", "inductor", "lazy")


def explain_torch_symbols(symbols: list[str], loader: Loader) -> Diagnosis:
    """One cause for them all. One symbol that only an older torch had proves the binary stale."""
    hidden: list[str] = []
    other_abi: Diagnosis | None = None
    for symbol in symbols[:_MOST_EXPLAINED]:
        signature = demangle(symbol)
        namesakes = _namesakes(signature, loader)
        if twin := next((each for each in namesakes if _without_abi(each) == _without_abi(signature)), None):
            other_abi = other_abi or _other_abi(signature, twin, loader)
        elif _is_hidden(signature, namesakes, loader.torch.folder / "include"):
            hidden.append(symbol)
        else:
            return _stale(signature, namesakes, len(symbols), loader)
    return other_abi or _not_exported(hidden[0], loader)


def _namesakes(signature: str, loader: Loader) -> list[str]:
    """Torch's exported signatures that have the same last name."""
    last = _last_name(signature)
    mangled = f"{len(last)}{last}"
    symbols = [
        symbol for library in loader.torch_libraries() for symbol in library.exports if mangled in symbol
    ]
    signatures = map(demangle, sorted(symbols, key=lambda symbol: (len(symbol), symbol))[:_MOST_CANDIDATES])
    return [each for each in signatures if _last_name(each) == last]


def _last_name(signature: str) -> str:
    """For `at::_ops::add::call` and for operators, the part before the last says more."""
    parts = [part.lstrip("~") for part in qualified_name(signature).split("::")]
    return next((part for part in reversed(parts) if part not in ("call", "redispatch", "operator")), "")


def _without_abi(signature: str) -> str:
    plain = re.sub(r"__cxx11::|\[abi:cxx11\]| ", "", signature)
    return plain.replace("std::basic_string<char,std::char_traits<char>,std::allocator<char>>", "std::string")


def _is_hidden(signature: str, namesakes: list[str], headers: Path) -> bool:
    name = qualified_name(signature)
    overloads = [each for each in namesakes if qualified_name(each) == name]
    last = _last_name(signature)
    if overloads:
        # The same template with the same parameters, for a type that torch did not instantiate.
        parameters = signature[signature.rfind(">(") :]
        return f"{last}<" in signature and any(each.endswith(parameters) for each in overloads)
    *scopes, _ = name.split("::")
    return bool(scopes) and "_ops" not in scopes and _is_declared(scopes[-1], last, headers)


def _is_declared(scope: str, name: str, headers: Path) -> bool:
    """Whether a header has a prototype, with no body, of `name` in a namespace or class called `scope`."""
    opening = re.compile(rf"\b(?:namespace|class|struct) [\w: ]*\b{re.escape(scope)}\b[^;]{{0,200}}?\{{")
    prototype = re.compile(
        rf"^[ \t]*(?!return|else|throw)\w[\w:<>,*& ]*[ *&]{re.escape(name)}"
        rf"(?:<[^;{{}}]*>)?\([^;{{}}]*\)[^;{{}}]*;",
        re.MULTILINE,
    )
    wanted = name.encode(errors="replace")
    for top in ("ATen", "c10", "torch"):
        for parent, folders, files in os.walk(headers / top):
            folders[:] = [folder for folder in folders if folder not in _SKIPPED_HEADER_FOLDERS]
            for file in files:
                content = Path(parent, file).read_bytes()
                if (
                    wanted in content
                    and opening.search(text := content.decode("latin-1"))
                    and prototype.search(text)
                ):
                    return True
    return False


def _stale(signature: str, namesakes: list[str], count: int, loader: Loader) -> Diagnosis:
    name = qualified_name(signature)
    candidates = [each for each in namesakes if qualified_name(each) == name] or namesakes
    nearest = difflib.get_close_matches(signature, candidates[:200], n=1, cutoff=0)
    details = [
        f"it needs:  {signature}" + (f" (and {count - 1} more)" if count > 1 else ""),
        f"torch has: {nearest[0] if nearest else 'nothing of that name'}",
        "`build_ext` keeps old objects when the sources have not changed, so delete them first.",
        "If the rebuild stops at a compile error, run `thc2aten migrate`.",
    ]
    return Diagnosis("stale", f"it was built for another torch than {loader.torch.version}", tuple(details))


def _other_abi(signature: str, twin: str, loader: Loader) -> Diagnosis:
    theirs = int(loader.torch.cxx11_abi)
    message = f"it was built with _GLIBCXX_USE_CXX11_ABI={1 - theirs}, and this torch with {theirs}"
    advice = "If the build script sets that flag, remove it (`thc2aten migrate` does); check CXXFLAGS too."
    return Diagnosis(
        "abi", message, (f"it needs:  {signature}", f"torch has: {twin}", advice), rule="build-abi"
    )


def _not_exported(symbol: str, loader: Loader) -> Diagnosis:
    signature = demangle(symbol)
    advice = advise(Message(f"undefined symbol: {signature}"))
    message = f"torch {loader.torch.version} declares {signature} but does not export it"
    details = ("A rebuild alone will not help.", advice.text or "Call a public function instead.")
    return Diagnosis("not-exported", message, details, rule=advice.rule)
