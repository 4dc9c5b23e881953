"""Keeps the first call of each operator while the user's command runs, in files that outlive a crash."""

from __future__ import annotations

import contextlib
import copyreg
import hashlib
import importlib
import inspect
import json
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any

_INSTALLED = (sysconfig.get_paths()["purelib"], sysconfig.get_paths()["platlib"])


class Watcher:
    def __init__(self, folder: str, keeps_calls: bool) -> None:
        self._folder, self._keeps_calls = folder, keeps_calls
        self._kept: set[str] = set()
        self._noted: set[str] = set()
        self._methods: dict[CodeType, str] = {}
        """The code of each forward and backward, and which of the two it is."""

    def watch_functions(self, torch: Any) -> None:
        original = inspect.getattr_static(torch.autograd.Function, "apply")

        def apply(function: Any, *arguments: Any, **keywords: Any) -> Any:
            run = original.__get__(None, function)
            methods = {name: _code(getattr(function, name)) for name in ("forward", "backward")}
            if methods["forward"].co_filename.startswith(_INSTALLED):
                return run(*arguments, **keywords)
            self._methods.update({code: name for name, code in methods.items()})
            lines = {name: (code.co_filename, code.co_firstlineno) for name, code in methods.items()}
            with self._keeping(_operator(function), (function, arguments, keywords), sys._getframe(1), lines):
                return run(*arguments, **keywords)

        torch.autograd.Function.apply = classmethod(apply)

    def watch_extension(self, extension: str, module: Any) -> None:
        for name, function in inspect.getmembers(module, inspect.isbuiltin):
            watched = self._watched(extension, name, function)
            # So that it is pickled by name, and the replay gets the extension's own function.
            watched.__module__, watched.__name__, watched.__qualname__ = module.__name__, name, name
            setattr(module, name, watched)

    def _watched(self, extension: str, name: str, function: Callable[..., Any]) -> Any:
        def watched(*arguments: Any, **keywords: Any) -> Any:
            caller = sys._getframe(1)
            if enclosing := dict(self._enclosing_functions(caller)):
                for operator, lines in enclosing.items():
                    self._note(operator=operator, extension=extension, function=name, lines=lines)
                return function(*arguments, **keywords)
            operator = f"{extension}.{name}"
            lines = dict.fromkeys(("forward", "backward"), (caller.f_code.co_filename, caller.f_lineno))
            self._note(operator=operator, extension=extension, function=name, lines={})
            with self._keeping(operator, (watched, arguments, keywords), caller, lines):
                return function(*arguments, **keywords)

        return watched

    def _enclosing_functions(self, caller: FrameType) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each Function that is running, and the line that its method has reached."""
        lines = {}
        for frame, line in traceback.walk_stack(caller):
            if method := self._methods.get(frame.f_code):
                lines = {method: (frame.f_code.co_filename, line)}
            elif lines and frame.f_code.co_name.startswith("apply"):
                # Subclasses share code, so only what called the method knows the class.
                function = getattr(frame.f_locals.get("self"), "_forward_cls", frame.f_locals.get("function"))
                if isinstance(function, type):
                    yield _operator(function), lines
                    lines = {}

    @contextlib.contextmanager
    def _keeping(self, operator: str, call: Any, caller: FrameType, lines: dict[str, Any]) -> Iterator[None]:
        """Save the call before it can change its arguments. One that raises is not a real call."""
        if not self._keeps_calls or operator in self._kept or not _has_values(call[1:]):
            yield
            return
        name = hashlib.sha256(os.fsencode(operator)).hexdigest()[:8]
        path = os.path.join(self._folder, f"{name}-{os.getpid()}.call")
        error = _try_to_save(call, path)
        yield
        self._kept.add(operator)
        self._note(
            operator=operator,
            call=path,
            error=error,
            lines=lines,
            callers_names=_names_in(caller),
            folder=os.getcwd(),
            import_path=list(map(str, sys.path)),
        )

    def _note(self, **event: Any) -> None:
        line = json.dumps(event)
        if line not in self._noted:
            self._noted.add(line)
            with open(os.path.join(self._folder, "events"), "a", encoding="utf-8") as file:
                file.write(line + "\n")


def _operator(function: type) -> str:
    return f"{function.__name__} in {function.__module__}"


def _code(method: Any) -> CodeType:
    """The code of the method itself, under decorators such as once_differentiable."""
    method = inspect.unwrap(method)
    code: CodeType = getattr(method, "__code__", _code.__code__)
    return code


def _names_in(caller: FrameType) -> tuple[str, ...]:
    """The names in the calling code, and in the functions of its module that it uses."""
    used = (caller.f_globals.get(name) for name in caller.f_code.co_names)
    helpers = [each for each in used if inspect.isfunction(each) and each.__globals__ is caller.f_globals]
    outer = _names_in(caller.f_back) if _only_relays(caller.f_code) and caller.f_back else ()
    return sum((each.__code__.co_names for each in helpers), caller.f_code.co_names + outer)


def _only_relays(code: CodeType) -> bool:
    """As a decorator does, or the __call__ of a Function that was ported from the legacy form."""
    takes_anything = code.co_flags & inspect.CO_VARARGS and code.co_flags & inspect.CO_VARKEYWORDS
    return bool(takes_anything) or code.co_name == "__call__"


def _has_values(arguments: Any) -> bool:
    import torch

    return any(torch.is_tensor(leaf) and leaf.numel() for leaf in _leaves(arguments))


def _leaves(arguments: Any) -> Any:
    from torch.utils._pytree import tree_flatten

    return tree_flatten(arguments)[0]


def save(content: Any, path: str) -> None:
    import cloudpickle
    import torch

    for leaf in _leaves(content):
        # A Function that was ported from the legacy form may pass its instance along.
        if isinstance(leaf, torch.autograd.Function):
            copyreg.pickle(
                type(leaf), lambda instance: (type(instance).__new__, (type(instance),), vars(instance))
            )
    # torch.ops and torch.backends.cudnn are modules of their own classes, which cloudpickle does not know.
    for kind in set(map(type, list(sys.modules.values()))) - {ModuleType}:
        if issubclass(kind, ModuleType):
            copyreg.pickle(kind, lambda module: (importlib.import_module, (module.__name__,)))
    # Unlike pickle, it can save a class of the script that is running.
    torch.save(content, path, pickle_module=cloudpickle)


def _try_to_save(call: Any, path: str) -> str | None:
    """Why the call could not be saved, if so. That must not disturb the command."""
    try:
        save(call, path)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None
