"""Runs as little of a module as reaches its load() calls."""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any


def run_loader(script: str, tree: str, calls: list[list[int]], reached: set[int]) -> None:
    """Reach each load() call, given as its first and last line. `reached` fills as they are made.

    Such modules go on to import the rest of their project, or to train a model. So statements are
    run one at a time, past failures, and only until the last one that can lead to a call.
    """
    with open(script, "rb") as file:
        statements = ast.parse(file.read(), script).body
    failures: list[BaseException] = []

    def pending(node: ast.stmt | None = None) -> bool:
        left = [first for first, last in calls if not reached.intersection(range(first, last + 1))]
        return any(node is None or node.lineno <= line <= (node.end_lineno or 0) for line in left)

    def attempt(action: Callable[..., Any], *arguments: Any) -> None:
        try:
            action(*arguments)
        except (Exception, SystemExit) as failure:
            traceback.print_exc()
            failures.append(failure)

    def execute(statement: ast.stmt) -> None:
        attempt(exec, compile(ast.Module([statement], []), script, "exec"), namespace)

    namespace = vars(_empty_module(script, tree))
    sys.argv = [script]
    holders = [statement for statement in statements if pending(statement)]
    leading = _leading_to(holders, statements)
    for statement in statements[: statements.index(leading[-1]) + 1]:
        execute(statement)
    for holder in holders:
        if pending(holder) and isinstance(holder, (ast.FunctionDef, ast.ClassDef)):
            for function in _callable_without_arguments(holder, namespace, pending):
                attempt(function)
    namespace["__name__"] = "__main__"
    for statement in leading:
        if pending() and isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test):
            execute(statement)
    if pending() and failures:
        raise failures[0]


def _leading_to(holders: list[ast.stmt], statements: list[ast.stmt]) -> list[ast.stmt]:
    """The holders of calls, and the statements that name a function or class among them."""
    leading = list(holders)
    for statement in leading:
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            for user in statements:
                names = (node.id for node in ast.walk(user) if isinstance(node, ast.Name))
                if user not in leading and statement.name in names:
                    leading.append(user)
    return sorted(leading, key=lambda statement: statement.lineno)


def _callable_without_arguments(
    holder: ast.FunctionDef | ast.ClassDef, namespace: dict[str, Any], pending: Callable[[ast.stmt], bool]
) -> list[Callable[[], Any]]:
    def accepts_nothing(function: Any) -> bool:
        with contextlib.suppress(TypeError, ValueError):
            return inspect.signature(function).bind() is not None
        return False

    candidates = [namespace.get(holder.name)]
    if isinstance(holder, ast.ClassDef) and accepts_nothing(candidates[0]):
        methods = [node.name for node in holder.body if isinstance(node, ast.FunctionDef) and pending(node)]
        with contextlib.suppress(Exception):
            instance = namespace[holder.name]()
            candidates = [getattr(instance, method) for method in methods if method != "__init__"]
    return [function for function in candidates if function and accepts_nothing(function)]


def _empty_module(script: str, tree: str) -> types.ModuleType:
    """A module for `script` inside bare parent packages, whose __init__.py files are not run."""
    folder = os.path.dirname(script)
    names: list[str] = []
    while folder.startswith(tree) and (not names or os.path.exists(os.path.join(folder, "__init__.py"))):
        folder, name = os.path.split(folder)
        names.insert(0, name)
    sys.path += [os.path.dirname(script), tree, folder]
    package = ""
    for name in names:
        folder = os.path.join(folder, name)
        # A folder may be called `utils` or `torch`, like something that is already imported.
        taken = not package and (
            name in sys.modules or not os.path.exists(os.path.join(folder, "__init__.py"))
        )
        package = "thc2aten_parent" if taken else f"{package}.{name}".lstrip(".")
        sys.modules[package] = types.ModuleType(package)
        sys.modules[package].__path__ = [folder]
    module = types.ModuleType(f"{package}.{os.path.basename(script)[:-3]}")
    module.__file__, module.__package__ = script, package
    sys.modules[module.__name__] = module
    return module
