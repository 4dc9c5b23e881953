"""Imports the modules of the fixers, which then register themselves.

A family is imported only once a file of its language is met, which keeps a hook's start short.
"""

import os
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

from thc2aten.engine.catalog import load_catalog

_FIXERS = Path(__file__).parents[1] / "fixers"
_FOR_ANY_LANGUAGE = ("ffi.ffi_port", "build.files.library_flags")
_FOLDERS = {
    "c++": ("native",),
    "cython": ("cython",),
    "python": (
        "build/compiling",
        "build/cpp_extension",
        "build/gpus",
        "build/installing",
        "functions",
        "python",
    ),
}


@cache
def load(language: str | None) -> None:
    """With None, the two fixers that get the files of every language."""
    modules = _FOR_ANY_LANGUAGE if language is None else _modules_named_after_rules(language)
    for module in modules:
        import_module(f"thc2aten.fixers.{module}")


def _modules_named_after_rules(language: str) -> Iterator[str]:
    wanted = {f"{rule.replace('-', '_')}.py" for rule in load_catalog().rules}
    for family in _FOLDERS.get(language, ()):
        for folder, _, names in os.walk(_FIXERS / family):
            package = Path(folder).relative_to(_FIXERS).parts
            for name in sorted(wanted.intersection(names)):
                yield ".".join([*package, name.removesuffix(".py")])
