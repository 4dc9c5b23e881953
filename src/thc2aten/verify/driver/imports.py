"""Entry point: import each built extension after torch, and then the project's modules that use it."""

from __future__ import annotations

import filecmp
import functools
import importlib
import importlib.util
import inspect
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import torch

from .children import in_child
from .no_installs import guard_processes

_SECONDS = 300
_NOT_FOUND = re.compile(r"^(ImportError|ModuleNotFoundError|ValueError: attempted relative)", re.MULTILINE)


def main(request: dict[str, Any]) -> None:
    with open(request["file"], encoding="utf-8") as file:
        request = json.load(file)
    guard_processes()
    answer: dict[str, tuple[bool, str]] = {}
    helped: dict[str, list[str]] = {}
    wrappers = {path for extension in request["extensions"] for path in extension["wrappers"]}
    for extension in request["extensions"]:
        answer[extension["binary"]] = in_child(functools.partial(_import_binary, extension), _SECONDS)
        binary_imports, _ = answer[extension["binary"]]
        if not binary_imports:
            continue
        for wrapper, starts in extension["wrappers"].items():
            if wrapper in answer:
                continue
            for name, folders in _ways(wrapper, extension["home"], starts, request):
                ok, output = in_child(
                    functools.partial(_import_wrapper, name, folders, extension, request), _SECONDS
                )
                # A way that got as far as another's package says the most.
                is_settled = wrapper in answer and _lacks_a_package(answer[wrapper][1], request["own_names"])
                if ok or wrapper not in answer or not (is_settled or "attempted relative import" in output):
                    answer[wrapper] = ok, output
                if ok:
                    helped[wrapper] = [
                        os.path.relpath(each, request["tree"]) for each in folders if each != folders[0]
                    ]
                    # A package that imports all of its wrappers need not be imported once for each.
                    for other in wrappers.intersection(output.splitlines()).difference(answer):
                        answer[other] = True, ""
                if ok or not _NOT_FOUND.search(output):
                    break
    with open(request["answer"], "w", encoding="utf-8") as file:
        json.dump({"results": answer, "helped": helped}, file)


def _lacks_a_package(output: str, own_names: list[str]) -> bool:
    missing = re.findall(r"(?m)^ModuleNotFoundError: No module named '(\w+)'", output)
    return bool(missing) and missing[-1] not in own_names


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


def _ways(path: str, home: str, starts: list[str], request: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """The module's name, and the folders that are added to the path. The first way adds `home` alone.

    The others are the project's own: it has a script in each of `starts`, and it adds some folders itself.
    """
    names = [*_installed_as(path, request["packages"])]
    names += (_name(path, entry) for entry in sorted(_around(path, sys.path), key=len, reverse=True))
    ways = [(name, [home]) for name in names or (_name(path, root) for root in _around(path, [home]))]
    added = [each for each in request["added"] if each != home]
    roots = _around(path, [*reversed(starts), *added])
    ways += ((_name(path, root), [home, root]) for root in roots if root != home or names)
    if added:
        ways += ((name, [home, *added]) for name in names)
        ways += (
            (_name(path, root), [home, *(each for each in added if each != root), root]) for root in roots
        )
    return ways


def _around(path: str, folders: list[str]) -> list[str]:
    return [folder for folder in dict.fromkeys(folders) if path.startswith(folder + os.sep)]


def _installed_as(path: str, packages: str) -> Iterator[str]:
    """The names of a module's installed copies. `package_dir` may have renamed its package."""
    for folder, _, files in os.walk(packages):
        copy = os.path.join(folder, os.path.basename(path))
        if os.path.basename(path) in files and filecmp.cmp(path, copy, shallow=False):
            yield _name(copy, max(_around(copy, [packages, *sys.path]), key=len))


def _name(path: str, root: str) -> str:
    return os.path.relpath(path, root)[: -len(".py")].replace(os.sep, ".").replace(".__init__", "")


def _import_wrapper(
    name: str, folders: list[str], extension: dict[str, Any], request: dict[str, Any]
) -> None:
    """Print the project's files that this has imported."""
    # Not before the fork: this asks about CUDA, after which no child can use it.
    from torch.utils import cpp_extension

    cpp_extension._jit_compile = _refuse_to_build
    sys.argv = [""]
    os.chdir(folders[0])
    sys.path[:0] = reversed(folders)
    before = set(sys.modules)
    __import__(name)
    modules = {name: module for name, module in list(sys.modules.items()) if name not in before}
    files = {name: str(getattr(module, "__dict__", {}).get("__file__")) for name, module in modules.items()}
    if files.get(extension["name"], "").endswith(".so"):
        if not os.path.realpath(files[extension["name"]]).startswith(request["scratch"]):
            raise ImportError(f"No module named '{extension['name']}' but one that was installed before")
    print("", *(file for file in files.values() if file.startswith(request["tree"])), sep="\n")
