"""What NumPy 2 dropped from its C API, in a module that is built along with a torch extension."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.builds import builders
from thc2aten.project.guards import cpp as guards
from thc2aten.project.native import macro_scopes, types
from thc2aten.syntax.cpp import Node, as_call, insert, nodes, replace, scopes, wrap

_FLAGS = """
    C_CONTIGUOUS F_CONTIGUOUS OWNDATA FORCECAST ENSURECOPY ENSUREARRAY ELEMENTSTRIDES ALIGNED NOTSWAPPED
    WRITEABLE BEHAVED BEHAVED_NS CARRAY CARRAY_RO FARRAY FARRAY_RO DEFAULT IN_ARRAY OUT_ARRAY
    IN_FARRAY OUT_FARRAY UPDATE_ALL
"""
_CONSTANTS = """
    BOOL BYTE UBYTE SHORT USHORT INT UINT LONG ULONG LONGLONG ULONGLONG HALF FLOAT DOUBLE LONGDOUBLE CFLOAT
    CDOUBLE OBJECT STRING NOTYPE INTP UINTP INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT16 FLOAT32
    FLOAT64 COMPLEX64 COMPLEX128 ANYORDER CORDER FORTRANORDER
"""
RENAMED = {
    **{f"NPY_{name}": f"NPY_ARRAY_{name}" for name in _FLAGS.split()},
    **{f"PyArray_{name}": f"NPY_{name}" for name in _CONSTANTS.split()},
    "NPY_CONTIGUOUS": "NPY_ARRAY_C_CONTIGUOUS",
    "NPY_FORTRAN": "NPY_ARRAY_F_CONTIGUOUS",
}
# These wrote a converted copy back. Their NPY_ARRAY_ namesakes no longer do.
WRITTEN_BACK = {"NPY_INOUT_ARRAY": "NPY_ARRAY_INOUT_ARRAY2", "NPY_INOUT_FARRAY": "NPY_ARRAY_INOUT_FARRAY2"}
# These were macros that cast their first argument.
_MEMBERS = """
    NDIM DATA BYTES DIMS STRIDES DIM STRIDE BASE DESCR FLAGS TYPE ITEMSIZE CHKFLAGS SIZE NBYTES GETPTR1
    GETPTR2 GETPTR3 GETPTR4 FILLWBYTE ISCONTIGUOUS IS_C_CONTIGUOUS IS_F_CONTIGUOUS ISWRITEABLE ISALIGNED
    ISFORTRAN ISCARRAY ISCARRAY_RO ISFARRAY ISBEHAVED ISBOOL ISINTEGER ISFLOAT ISCOMPLEX ISNUMBER
"""
_ACCESSORS = [f"PyArray_{name}" for name in _MEMBERS.split()]
_GIVES_OBJECT = re.compile(r"PyArray_(?:FROM|\w*From|\w*New|ZEROS|EMPTY)\w*|Py\w+_Get[Ii]tem|ptr")
_CAST = "(PyArrayObject*)"


@on_file(*RENAMED, *WRITTEN_BACK, *_ACCESSORS, "elsize")
def numpy_c_api(source: Source, settings: Settings) -> Iterator[Site]:
    if not source.sees_header(_is_numpys) or not _is_built_with_torch(source):
        return
    code = source.code
    for old in sorted(source.words & RENAMED.keys()):
        if source.defines(old):
            continue
        for offset in code.find(old):
            yield Site(offset, [replace(code.at(offset), RENAMED[old])], f"NumPy 2 has no {old}")
    for old, new in WRITTEN_BACK.items():
        if old in source.words and not source.defines(old):
            message = f"NumPy 2 has no {old}; use {new}, and call PyArray_ResolveWritebackIfCopy when done"
            yield from (Site(offset, message=message) for offset in code.find(old))
    for call in source.calls(*_ACCESSORS):
        if call.arguments and (is_array := _is_array(source, array := call.arguments[0])) is not True:
            if nodes.is_written(call.node):
                yield Site(
                    call.start, message=f"in NumPy 2, {call.name} is a function and cannot be written to"
                )
                continue
            is_operand = nodes.is_operand(array) and not macro_scopes.is_expanded(source, array)
            fix = [insert(array.start, _CAST)] if is_operand else wrap(array, f"{_CAST}(", ")")
            site = Site(call.start, fix, f"in NumPy 2, {call.name} takes only a PyArrayObject*")
            yield site if is_array is False else site._replace(safe=False, severity="warning")
    for offset in code.find("elsize"):
        is_guarded = any("NPY_" in word for word in guards.tested_words(code, offset))
        if code.is_member(offset) and not is_guarded and not any(source.declarations("elsize")):
            yield Site(offset, message="in NumPy 2 a descriptor has no elsize; use PyArray_ITEMSIZE")


def _is_numpys(header: str) -> bool:
    return header.startswith("numpy/")


def _is_built_with_torch(source: Source) -> bool:
    if source.uses_torch:
        return True
    scripts = builders.cpp_extension_users(source.project)
    return any(source.path.is_relative_to(script.path.parent) for script in scripts)


def _is_array(source: Source, argument: Node) -> bool | None:
    if kind := types.type_of(source, argument):
        return None if kind.is_parameter or not kind.pointers else kind.name == "PyArrayObject"
    maker = as_call(scopes.value_of(argument))
    return False if maker and _GIVES_OBJECT.fullmatch(maker.name) else None
