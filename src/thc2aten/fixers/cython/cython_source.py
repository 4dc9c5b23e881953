"""A Cython file that cannot be read, or that cimports declarations which Cython no longer ships."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.cython.severity import weighed
from thc2aten.project import Source
from thc2aten.syntax import cython

_MOVED = """
    bool buffer bytes complex dict exc float function getargs instance iterator list long mapping mem method
    module number object pycapsule ref sequence set tuple type unicode version weakref
"""
_OF_PYTHON_2 = {"cobject": "pycapsule", "int": "long", "oldbuffer": "buffer", "string": "bytes"}
_SUCCESSORS = {
    "python": "cpython",
    "stdio": "libc.stdio",
    "stdlib": "libc.stdlib",
    "stl": "libcpp.vector",
    **{f"python_{name}": f"cpython.{name}" for name in _MOVED.split()},
    **{f"python_{old}": f"cpython.{new}" for old, new in _OF_PYTHON_2.items()},
    **{f"cpython.{old}": f"cpython.{new}" for old, new in _OF_PYTHON_2.items()},
}


@on_file(language="cython")
def cython_source(source: Source, settings: Settings) -> Iterator[Site]:
    code = cython.read(source.text)
    if code.fault is not None:
        yield Site(code.fault, message="the file cannot be read from here on", severity="warning")
    yield from weighed(source, settings, _gone(source, code))


def _gone(source: Source, code: cython.Cython) -> Iterator[Site]:
    found = {}
    for place, verb, path, _ in code.imports():
        for module in _SUCCESSORS.keys() & {path, path.rpartition(".")[0]}:
            if verb == "cimport" and all(file.stem != module for file in source.project.files("cython")):
                found[place.start] = f"Cython no longer has {module}; use {_SUCCESSORS[module]}"
    return (Site(offset, message=message) for offset, message in found.items())
