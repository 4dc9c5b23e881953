"""Entry point: import each built extension after torch, and then the project's modules that use it."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import json
import os
import sys
from typing import Any

import torch

from .children import in_child
from .no_installs import turn_off_installers

_SECONDS = 300


def main(request: dict[str, Any]) -> None:
    turn_off_installers()
    answer: dict[str, tuple[bool, str]] = {}
    wrappers = {path for extension in request["extensions"] for path in extension["wrappers"]}
    for extension in request["extensions"]:
        answer[extension["binary"]] = in_child(functools.partial(_import_binary, extension), _SECONDS)
        binary_imports, _ = answer[extension["binary"]]
        if not binary_imports:
            continue
        for wrapper in extension["wrappers"]:
            if wrapper in answer:
                continue
            ok, output = in_child(functools.partial(_import_wrapper, wrapper, request["tree"]), _SECONDS)
            answer[wrapper] = ok, output
            if ok:
                # A package that imports all of its wrappers need not be imported once for each.
                for other in wrappers.intersection(output.splitlines()).difference(answer):
                    answer[other] = True, ""
    with open(request["answer"], "w", encoding="utf-8") as file:
        json.dump(answer, file)


def _refuse_to_build(name: str, *_: Any, **__: Any) -> None:
    raise ImportError(f"the extension '{name}' was not built")


def _import_binary(extension: dict[str, Any]) -> None:
    binary = extension["binary"]
    if extension["stub"]:
        # Another extension's `_ext` would win over one that has no __init__.py.
        sys.path[:] = [extension["stub_root"], *(p for p in sys.path if not os.path.isdir(f"{p}/_ext"))]
        importlib.import_module(extension["stub"])
        modules = [
            each for each in list(sys.modules.values()) if each and vars(each).get("__file__") == binary
        ]
        if not modules:
            raise ImportError(f"importing {extension['stub']} does not load {os.path.basename(binary)}")
        _list_functions(modules[0], extension["functions"])
    elif extension["python_module"]:
        try:
            _list_functions(_import_by_path(extension["name"], binary), extension["functions"])
        except ImportError as error:
            # A library that registers operators needs no module function: torch.ops.load_library() loads it.
            if "module export function" not in str(error) or not _registers_operators(binary):
                raise
    else:
        torch.ops.load_library(binary)


def _import_by_path(name: str, binary: str) -> Any:
    """The packages above the binary are left out: what they import is not the binary's concern."""
    spec = importlib.util.spec_from_file_location(name, binary)
    if spec is None or spec.loader is None:
        raise ImportError(f"{binary} is not named like an extension of this Python")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _list_functions(module: Any, path: str) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{name}\n" for name, _ in inspect.getmembers(module, inspect.isbuiltin))


def _registers_operators(binary: str) -> bool:
    with open(binary, "rb") as file:
        content = file.read()
    return b"N5torch7Library" in content or b"RegisterOperators" in content


def _import_wrapper(path: str, tree: str) -> None:
    """Import it under its shortest name that works, and print the project's files that this has imported.

    Its users may start Python in any folder above that.
    """
    # Not before the fork: this asks about CUDA, after which no child can use it.
    from torch.utils import cpp_extension

    cpp_extension._jit_compile = _refuse_to_build
    folders = [os.path.dirname(path)]
    while folders[-1].startswith(tree):
        folders.append(os.path.dirname(folders[-1]))
    outside = (at for at, folder in enumerate(folders) if not os.path.exists(f"{folder}/__init__.py"))
    roots = folders[next(outside, -1) :]
    sys.argv = [path]
    os.chdir(tree)
    sys.path += folders[1:]
    for root in roots:
        sys.path.insert(0, root)
        name = os.path.relpath(path, root)[: -len(".py")].replace(os.sep, ".")
        try:
            __import__(name.replace(".__init__", ""))
            files = (
                str(getattr(module, "__dict__", {}).get("__file__")) for module in list(sys.modules.values())
            )
            print("", *(file for file in files if file.startswith(tree)), sep="\n")
            return
        except (ImportError, ValueError) as error:
            # The extension may have the name of the folder that holds its wrappers.
            is_hidden = f"{name}.".startswith(f"{getattr(error, 'name', None)}.")
            if not (is_hidden or "attempted relative import" in str(error)) or root == roots[-1]:
                raise
