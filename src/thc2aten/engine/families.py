"""Imports the modules of the fixers, which then register themselves.

A family is imported only once a file of its language is met, which keeps a hook's start short.
"""

import os
from functools import cache
from importlib import import_module
from pathlib import Path

from thc2aten.engine.catalog import load_catalog

_FIXERS = Path(__file__).parents[1] / "fixers"
# Those under None get the files of every language.
BY_LANGUAGE = {
    None: ("ffi", "build/files"),
    "c++": ("native",),
    "python": ("build", "functions", "python"),
}


@cache
def load(language: str | None) -> None:
    modules = {f"{rule.replace('-', '_')}.py" for rule in load_catalog().rules}
    for family in BY_LANGUAGE.get(language, ()):
        for folder, _, names in os.walk(_FIXERS / family):
            package = ".".join(Path(folder).relative_to(_FIXERS.parents[1]).parts)
            for name in sorted(modules.intersection(names)):
                import_module(f"{package}.{name.removesuffix('.py')}")
