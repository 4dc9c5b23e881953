"""What must hold of every migration, whatever the project."""

import ast
import subprocess
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from thc2aten.project.files.text import SHELL_SUFFIXES, Text, language_of

from .copies import Copy
from .versions import Run

_OLDEST_PYTHON = (3, 8)
_PARSING = threading.Lock()  # the product has one parser for each grammar


def unparsed(copy: Copy, whole: Run) -> Iterator[str]:
    for name, after in whole.changes.items():
        with _PARSING:
            is_worse = after is not None and _parses_worse(Path(name), copy.original(name) or b"", after)
        if is_worse:
            yield f"no longer parses: {name}"


def _parses_worse(path: Path, before: bytes, after: bytes) -> bool:
    """Python and bash judge their own languages, since `migrate` has already asked its grammars."""
    if path.suffix == ".py":
        return _is_python(before) and not _is_python(after)
    if path.suffix in SHELL_SUFFIXES:
        return _is_shell(before) and not _is_shell(after)
    old, new = (Text(path, text.decode("latin-1"), language_of(path)) for text in (before, after))
    return bool(before) and new.parses_worse_than(old)


def _is_python(text: bytes) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(text, feature_version=_OLDEST_PYTHON)
    except (SyntaxError, ValueError):
        return False
    return True


def _is_shell(text: bytes) -> bool:
    return not subprocess.run(["bash", "-n"], input=text, capture_output=True).returncode


def second_run_edits(whole: Run, second: Run) -> Iterator[str]:
    if second.failure:
        yield f"{second.failure} (in the second run)"
        return
    for name, content in second.changes.items():
        if name not in whole.changes or whole.changes[name] != content:
            yield f"a second run edits: {name}"


def one_file_runs_differ(
    copy: Copy, whole: Run, count: int, run_alone: Callable[[str], Run]
) -> Iterator[str]:
    for name in _sample(copy, whole, count):
        alone = run_alone(name)
        if alone.failure:
            yield f"{alone.failure} (in a run on {name})"
        elif alone.changes.get(name, b"") != whole.changes.get(name, b""):
            yield f"a one-file run differs: {name}"


def _sample(copy: Copy, whole: Run, count: int) -> list[str]:
    """Files with findings, each chosen for holding the most rules that the earlier ones lack."""
    rules_of: dict[str, set[tuple[str, bool]]] = {}
    for finding in whole.findings:
        if language_of(finding["path"]) and copy.original(finding["path"]) is not None:
            rules_of.setdefault(finding["path"], set()).add((finding["rule"], finding["fixed"]))
    chosen: list[str] = []
    covered: set[tuple[str, bool]] = set()
    while rules_of and len(chosen) < count:
        name = max(rules_of, key=lambda name: (len(rules_of[name] - covered), name in whole.changes))
        chosen.append(name)
        covered |= rules_of.pop(name)
    return chosen
