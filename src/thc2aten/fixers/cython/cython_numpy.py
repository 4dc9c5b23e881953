"""The names that NumPy has removed, from its module and from its declarations for Cython."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.cython.includes import together
from thc2aten.fixers.cython.severity import weighed
from thc2aten.fixers.native.portability.numpy_c_api import RENAMED, WRITTEN_BACK
from thc2aten.fixers.python.removed import name_rows
from thc2aten.project import Source
from thc2aten.syntax import cython
from thc2aten.syntax.cython import Cython, Lexeme, Row, text_at

_SAME_TYPES = {"long_t": "longlong_t", "ulong_t": "ulonglong_t"}
# These were C's long. NumPy's own integer, which argsort gives, is as wide as a pointer on Windows too.
_AS_INDEX = {"int_t": "intp_t", "uint_t": "uintp_t"}
_AS_LONG = {"int_t": "npy_long", "uint_t": "npy_ulong"}
_WITHOUT_SUCCESSOR = {*WRITTEN_BACK, "NPY_UPDATEIFCOPY", "NPY_ARRAY_UPDATEIFCOPY", "PyArray_FromDims"}


@on_file(language="cython")
def cython_numpy(source: Source, settings: Settings) -> Iterator[Site]:
    return weighed(source, settings, _sites(source))


def _sites(source: Source) -> Iterator[Site]:
    code = cython.read(source.text)
    imports = (each for file in together(source) for each in cython.read(file.text).imports())
    modules = {(verb, bound) for _, verb, path, bound in imports if path == "numpy"}
    uses = [
        (bracket, row, index)
        for _, bracket, row in code.rows()
        for index, token in enumerate(row[:-2])
        if {("import", token.text), ("cimport", token.text)} & modules
        and text_at(row, index + 1) == "."
        and text_at(row, index - 1) != "."
    ]
    has_index = any(row[index + 2].text in _AS_INDEX for _, row, index in uses) and not _needs_long(source)
    successors = {**RENAMED, **_SAME_TYPES, **(_AS_INDEX if has_index else _AS_LONG)}
    for bracket, row, index in uses:
        owner, member = row[index], row[index + 2]
        if member.text in successors or member.text in _WITHOUT_SUCCESSOR:
            new = successors.get(member.text)
            fix = [Edit(member.start, member.end, new)] if new else []
            yield Site(owner.start, fix, f"NumPy 2 has no {member.text}")
        elif ("import", owner.text) in modules and not _is_c_type(bracket, row, index):
            yield from _attribute(code, row, index, has_index)
    yield from _taken_by_name(code)


def _attribute(code: Cython, row: Row, index: int, has_index: bool) -> Iterator[Site]:
    owner, member = row[index], row[index + 2]
    removed = name_rows.table().get(f"numpy.{member.text}")
    if not removed:
        return
    package, _, name = removed.successor.partition(":")
    fix = []
    if member.text == "int" and has_index and _is_dtype(row, index):
        fix = [Edit(member.start, member.end, "intp")]
    elif package == "numpy" and name:
        fix = [Edit(member.start, member.end, name)]
    elif package == "builtins" and not _is_rebound(code, name):
        fix = [Edit(owner.start, member.end, name)]
    advice = f": {removed.advice}" if removed.advice and not fix else ""
    yield Site(owner.start, fix, f"{removed.name} is gone{advice}")


def _taken_by_name(code: Cython) -> Iterator[Site]:
    successors = {**RENAMED, **_SAME_TYPES, **_AS_LONG}
    for place, verb, path, _ in code.imports():
        package, _, name = path.partition(".")
        if package == "numpy" and verb == "cimport" and name in successors:
            yield Site(place.start, message=f"NumPy 2 has no {name}; use {successors[name]}")
        elif package == "numpy" and verb == "import" and name_rows.lookup(path):
            yield Site(place.start, message=f"{path} is gone")


def _is_c_type(bracket: Lexeme | None, row: Row, index: int) -> bool:
    """In `np.float x`, Cython finds Python's float without asking NumPy. A bare `float` would be C's."""
    is_declaring = index + 3 < len(row) and row[index + 3].kind == "name"
    return is_declaring or (bracket is not None and bracket.kind == "cast")


def _is_dtype(row: Row, index: int) -> bool:
    """Whether it is the value of `dtype=`, of a variable, or the only argument of a call such as `astype`."""
    return (text_at(row, index - 1) == "=" or len(row) == 3) and text_at(row, index + 3) in ("", ",")


def _is_rebound(code: Cython, name: str) -> bool:
    if any(bound == name for *_, bound in code.imports()):
        return True
    return any(
        token.text == name
        and text_at(row, index - 1) != "."
        and (text_at(row, index + 1) == "=" or text_at(row, index - 1) in ("def", "class", "for", "as"))
        for _, _, row in code.rows()
        for index, token in enumerate(row)
    )


def _needs_long(source: Source) -> bool:
    """Whether the type may have to be that of a `long *` or a `long[:]`, or stand apart in a fused type."""
    files = source.project.files("cython")
    shares_types = any(path.suffix != ".pyx" for path in files)
    peers = source.project.sources(files) if shares_types else [source]
    return any(
        token.text == "fused" or (token.text == "long" and text_at(row, index + 1) in ("*", "**", "[", "&"))
        for peer in peers
        if peer.may_name("long") or peer.may_name("fused")
        for _, _, row in cython.read(peer.text).rows()
        for index, token in enumerate(row)
    )
