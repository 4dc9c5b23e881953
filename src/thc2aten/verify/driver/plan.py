"""Entry point: run one module as far as its load() calls, and write down the extensions that they ask for."""

from __future__ import annotations

import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any
from unittest import mock

from torch.utils import cpp_extension

from .no_installs import guard_processes
from .pretend_gpu import pretend_gpu
from .recorder import Recorded, Recorder
from .run_script import run_loader


def main(request: dict[str, Any]) -> None:
    guard_processes()
    if request["pretend_gpu"]:
        pretend_gpu(*divmod(request["pretend_gpu"], 10))
    script = request["script"]
    recorder = Recorder(script, request["build_root"])
    reached: set[int] = set()
    cpp_extension._run_ninja_build = recorder.read_ninja_file
    cpp_extension._import_module_from_library = mock.Mock(side_effect=Recorded)
    cpp_extension.load = _recording(cpp_extension.load, recorder, script, reached)
    cpp_extension.load_inline = _recording(cpp_extension.load_inline, recorder, script, reached)
    error = None
    try:
        run_loader(script, request["tree"], request["load_calls"], reached)
    except BaseException as failure:
        if not (isinstance(failure, SystemExit) and not failure.code):
            error = traceback.format_exc()
    with open(request["answer"], "w", encoding="utf-8") as file:
        json.dump({"extensions": recorder.extensions, "load_lines": sorted(reached), "error": error}, file)


def _recording(
    load: Callable[..., Any], recorder: Recorder, script: str, reached: set[int]
) -> Callable[..., Any]:
    """`reached` gets the lines of the script that are running when the call is made."""
    load = inspect.unwrap(load)

    def record(*arguments: Any, **keywords: Any) -> Any:
        frames = traceback.walk_stack(sys._getframe(1))
        reached.update(line for frame, line in frames if frame.f_code.co_filename == script)
        call = inspect.signature(load).bind(*arguments, **keywords).arguments
        sources = call.get("sources", [])
        sources = [sources] if isinstance(sources, (str, os.PathLike)) else list(sources)
        with recorder.extension(call["name"], sources) as extension:
            if not call.get("is_standalone"):
                extension["binary"] = os.path.join(extension["folder"], call["name"] + ".so")
            extension["python_module"] = call.get("is_python_module", True)
            # Forget earlier calls, or torch would skip or rename a second extension of this name.
            cpp_extension.JIT_EXTENSION_VERSIONER.entries.clear()
            load(**{**call, "build_directory": extension["folder"]})
        return mock.MagicMock()

    return record
