"""Runs in the interpreter that has torch. For each plan on standard input, prints which modules import.

Modules are imported in forks of this process. A fork ends at its first failure, which may have left
half a package behind.
"""

import contextlib
import importlib
import json
import os
import signal
import sys
import traceback
import warnings
from pathlib import Path

import stand_ins

_SECONDS_FOR_A_MODULE = 120
_PRELOADED = ("torch._dynamo", "torch.utils.cpp_extension", "torchvision")
_STARTS_A_PROCESS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
_CHANGES_FILES = {
    "os.remove": 1,
    "os.rmdir": 1,
    "os.mkdir": 1,
    "os.chmod": 1,
    "os.rename": 2,
    "os.symlink": 2,
}
_NOT_TRIED = "not tried"


class StartsWork(BaseException):
    """The module does more than define things. A project's `except Exception` does not catch this."""


def _forbid_work(root):
    def audit(event, arguments):
        if event in _STARTS_A_PROCESS:
            raise StartsWork
        paths = arguments[: _CHANGES_FILES.get(event, 0)]
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            paths = arguments[:1]
        for path in paths:
            if not isinstance(path, int):
                real = Path(os.path.realpath(os.fsdecode(path)))
                if (
                    not real.is_relative_to(root)
                    and "__pycache__" not in real.parts
                    and real != Path(os.devnull)
                ):
                    raise StartsWork

    sys.addaudithook(audit)


def _failure(error, module, root):
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(root)]
    path, line, last_line = module["path"], 0, 0
    message = str(error)
    if isinstance(error, SyntaxError) and (error.filename or "").startswith(root):
        path, message = os.path.relpath(error.filename, root), error.msg
        line = last_line = error.lineno or 0
    elif frames:
        path, line = os.path.relpath(frames[-1].filename, root), frames[-1].lineno
        last_line = getattr(frames[-1], "end_lineno", None) or line
    message = message.strip().partition("\n")[0].partition(" (/")[0].replace(root, ".")
    return [f"{type(error).__name__}: {message}", path, line, last_line]


def _import_until_failure(plan, modules, answers):
    root, base = plan["root"], modules[0]["base"]
    os.chdir(root)
    sys.argv[1:] = []
    sys.path[:1] = [base, root]
    stand_ins.install(plan, base)
    _forbid_work(root)
    for module in modules:
        signal.alarm(_SECONDS_FOR_A_MODULE)
        try:
            imported = importlib.import_module(module["name"])
            # A module named like a library that is loaded already cannot be reached by its name.
            answer = None if getattr(imported, "__file__", "") == f"{root}/{module['path']}" else _NOT_TRIED
        except StartsWork:
            print(json.dumps(_NOT_TRIED), file=answers, flush=True)
            return
        except BaseException as error:
            print(json.dumps(_failure(error, module, root)), file=answers, flush=True)
            return
        print(json.dumps(answer), file=answers, flush=True)


def _in_a_fork(plan, modules):
    """The answers for the first few of these modules, which share a folder on the path."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            null = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(null, stream)
            _import_until_failure(plan, modules, os.fdopen(writing, "w"))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as lines:
        answers = [json.loads(line) for line in lines]
    _, status = os.waitpid(child, 0)
    if (status or not answers) and len(answers) < len(modules):
        ending = f"the interpreter ended with status {os.waitstatus_to_exitcode(status)}"
        answers.append([ending, modules[len(answers)]["path"], 0, 0])
    return answers


def _answers(plan):
    answers = {}
    for base in sorted({module["base"] for module in plan["modules"]}):
        waiting = [module for module in plan["modules"] if module["base"] == base]
        waiting.sort(key=lambda module: module["name"].split("."))
        while waiting:
            found = _in_a_fork(plan, waiting)
            answers.update(zip((module["path"] for module in waiting), found, strict=False))
            last, waiting = waiting[len(found) - 1], waiting[len(found) :]
            # What is inside a package that fails, fails alike.
            while found[-1] and waiting and waiting[0]["name"].startswith(last["name"] + "."):
                answers[waiting.pop(0)["path"]] = found[-1]
    return {path: answer for path, answer in answers.items() if answer != _NOT_TRIED}


def main():
    warnings.simplefilter("ignore")
    importlib.import_module("torch")
    for name in _PRELOADED:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    print("ready", flush=True)
    for line in sys.stdin:
        print(json.dumps(_answers(json.loads(line))), flush=True)


if __name__ == "__main__":
    main()
