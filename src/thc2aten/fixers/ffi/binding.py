"""Writes the pybind11 module that stands in for cffi's."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.native import th_names
from thc2aten.fixers.ffi.native.c_functions import as_written, c_type, in_files, is_arithmetic, spelled
from thc2aten.fixers.ffi.native.parts import name_in
from thc2aten.fixers.ffi.native.tensors import pointer_tests
from thc2aten.fixers.ffi.native.th_calls import is_condition
from thc2aten.project import Project, Source, Type
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import Declaration, nodes, scopes

_WIDTH = 100
_CHECK = """\
static void check_tensor(const at::Tensor& tensor, const char* name, at::DeviceType device,
                         at::ScalarType type) {
  TORCH_CHECK_TYPE(tensor.device().type() == device && tensor.scalar_type() == type, name,
                   " must be a ", type, " tensor on ", device, ", not ", tensor.toString());
}
"""
_ADDRESS = """\
// Python still makes these pointers with cffi, which refuses one of another type.
static void* cffi_address(pybind11::handle pointer, const char* holder_type) {
  pybind11::gil_scoped_acquire gil;
  pybind11::object ffi = pybind11::module::import("_cffi_backend").attr("FFI")();
  ffi.attr("new")(holder_type, pointer);
  return PyLong_AsVoidPtr(pybind11::int_(ffi.attr("cast")("uintptr_t", pointer)).ptr());
}
"""
_MODULE = """\
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  // These functions work on plain data: autograd neither records nor forbids what they do.
  const pybind11::call_guard<pybind11::gil_scoped_release, at::AutoDispatchBelowADInplaceOrView> plain{};
"""


class Binding(NamedTuple):
    path: Path
    text: str
    functions: list[str]  # and constants
    needs_header_macros: bool  # the script must define `header_macro` for each header that it takes


def header_macro(header: Path) -> str:
    return "BIND_" + header.stem.upper().replace("-", "_").replace(".", "_")


def _shape(source: Source, function: Declaration) -> list[Type]:
    """A function's types, as far as the C++ linker tells them apart."""
    kinds = (c_type(source, each) for each in (function, *function.parameters))
    return [Type("tensor", kind.pointers) if th_names.kind_of(kind.name) else kind for kind in kinds]


def _is_cffi_pointer(kind: Type) -> bool:
    return kind.pointers == 1 and kind.name != "char" and (is_arithmetic(kind) or kind.name == "void")


def _can_exchange(kind: Type, is_result: bool) -> bool:
    if kind.pointers == 1 and (tensor := th_names.kind_of(kind.name)):
        return not tensor.is_storage
    is_plain = is_arithmetic(kind) or kind.name == "void"
    return is_plain and kind.pointers <= (0 if is_result else 1)


def _replaced_declarations(extension: FfiExtension) -> Iterator[Blocker]:
    """A header outside any branch is always bound, though a branch may put another in its place."""
    always = [path for named in extension.script.headers if not named.branch for path in named.paths]
    types = {f.name: [p.type_name for p in f.parameters] for _, f in in_files(extension.project, always)}
    for header, function in in_files(extension.project, extension.headers):
        if function.name in types and types[function.name] != [p.type_name for p in function.parameters]:
            message = f"{function.name} has other types in another header; name each in a branch of its own"
            yield Blocker(header.path, function.offset, message)


def blockers(extension: FfiExtension) -> Iterator[Blocker]:
    yield from _replaced_declarations(extension)
    for header, function in in_files(extension.project, extension.headers):
        if _is_stale(extension, function):
            continue
        name, definition = function.name, extension.definitions.get(function.name)
        exchanged = (*function.parameters, function)
        refused = [each for each in exchanged if not _can_exchange(c_type(header, each), each is function)]
        faults = [f"{name} exchanges {as_written(each)} with Python" for each in refused]
        if definition and _shape(*definition) != _shape(header, function):
            faults.append(f"{name} has other types in {definition[0].path.name}; make them agree")
        elif not definition and extension.sources and not _may_be_generated(extension, name):
            faults.append(f"{name} is defined in none of the sources")
        yield from (Blocker(header.path, function.offset, fault) for fault in faults)


def _is_stale(extension: FfiExtension, prototype: Declaration) -> bool:
    """A prototype that lacks parameters of its definition could never be called. It is not bound."""
    _, definition = extension.definitions.get(prototype.name, (None, prototype))
    if not 0 < len(prototype.parameters) < len(definition.parameters):
        return False
    return not any(
        any(user.module.identifiers(prototype.name)) for user in extension.project.containing(prototype.name)
    )


def _may_be_generated(extension: FfiExtension, name: str) -> bool:
    sources = extension.project.sources(p for p in extension.native_files if p not in extension.headers)
    return any("##" in s.code.mask or "TH_CONCAT_" in s.code.mask or any(s.code.find(name)) for s in sources)


def generate(extension: FfiExtension, ported: Project) -> Binding:
    """`ported` has the functions' C++ names; the extension still has their TH types."""
    script = extension.script
    path = extension.headers[0].with_name(f"{script.name.rpartition('.')[2].strip('_')}_binding.cpp")
    while extension.project.holds(path):
        path = path.with_stem(path.stem + "_")
    guards: dict[Path, str] = {}
    needs_macros = False
    for named in script.headers:
        for header in named.paths:
            is_named_once = sum(header in other.paths for other in script.headers) == 1
            own = next(script.macros_beside(named), "") if is_named_once else ""
            guards[header] = (own or header_macro(header)) if named.branch else ""
            needs_macros |= bool(named.branch and not own)
    includes, definitions = [], []
    bound: dict[tuple[str, str], None] = {}
    for guard in dict.fromkeys(guards.values()):
        headers = [header for header in guards if guards[header] == guard]
        lines = []
        before, after = in_files(extension.project, headers), in_files(ported, headers)
        for (source, old), (_, new) in zip(before, after, strict=False):
            # Headers that the script chooses between may declare the same function.
            is_bound = ("", old.name) in bound or (guard, old.name) in bound
            if not is_bound and not _is_stale(extension, old):
                bound[guard, old.name] = None
                lines.append(_bound(extension, source, old, new))
        old_names, new_names = (_constants(project, headers) for project in (extension.project, ported))
        constants = dict(zip(old_names, new_names, strict=False))
        bound |= {(guard, name): None for name in constants}
        if constants:
            lines.append("".join(f'  m.attr("{old}") = +{new};\n' for old, new in constants.items()))
        relative = (os.fsencode(os.path.relpath(header, path.parent)).decode("latin-1") for header in headers)
        includes.append(
            _guarded(guard, "".join(f'#include "{name.replace(os.sep, "/")}"\n' for name in relative))
        )
        definitions.append(_guarded(guard, "\n".join(lines)))
    body = "\n".join(definitions)
    parts = ["#include <torch/extension.h>\n"]
    if includes:
        parts.append("".join(includes))
    if "check_tensor(" in body:
        parts.append(_CHECK)
    if "cffi_address(" in body:
        parts.append(_ADDRESS)
    text = "\n".join([*parts, _MODULE, body]) + "}\n"
    names = list(dict.fromkeys(name for _, name in bound))
    return Binding(path, text.replace("\n", layout.newline(script.source.text)), names, needs_macros)


def _constants(project: Project, headers: list[Path]) -> list[str]:
    """The numbers that cffi exported beside the functions: macros, enumerators and `const` variables."""
    found = []
    for header in project.sources(headers):
        code = header.code
        named = [(each.start, name_in(each)) for each in code.nodes("enumerator")]
        for macro in code.macros:
            value = code.as_value(macro) if macro.parameters is None else None
            if value and value.kind == "number_literal":
                named.append((macro.start, macro.name))
        for each in chain.from_iterable(scopes.outside_functions(code).values()):
            is_constant = each.kind == "variable" and each.is_const and each.initializer and not each.owner
            if is_constant and is_arithmetic(kind := c_type(header, each)) and not kind.pointers:
                named.append((each.offset, each.name))
        found += [name for offset, name in sorted(named) if not code.conditions_at(offset)]
    return found


def _guarded(macro: str, text: str) -> str:
    return f"#ifdef {macro}\n{text}#endif\n" if macro else text


def _bound(extension: FfiExtension, header: Source, old: Declaration, new: Declaration) -> str:
    parameters, checks, arguments = [], [], []
    definition = extension.definitions.get(old.name)
    for index, (parameter, renamed) in enumerate(zip(old.parameters, new.parameters, strict=True)):
        name = renamed.name if renamed.name not in ("", new.name) else f"argument{index + 1}"
        kind, written = th_names.kind_of(parameter.type_name), as_written(parameter)
        if _is_cffi_pointer(pointer := c_type(header, parameter)):
            parameters.append(f"pybind11::handle {name}")
            holder = spelled(pointer.name, 2, pointer.is_const)
            arguments.append(f'({written})cffi_address({name}, "{holder}")')
            continue
        if not kind:
            parameters.append(f"{written} {name}".replace("* ", "*").replace("_Bool", "bool"))
            arguments.append(name)
            continue
        expected = f'"{name}", at::k{"CUDA" if kind.is_cuda else "CPU"}, {kind.dtype}'
        if definition and _may_be_null(definition[0], definition[1].parameters[index]):
            parameters.append(f"c10::optional<at::Tensor> {name}")
            checks.append(f"    if ({name}) check_tensor(*{name}, {expected});\n")
            arguments.append(f"{name}.value_or(at::Tensor())")
        else:
            parameters.append(f"at::Tensor {name}")
            checks.append(f"    check_tensor({name}, {expected});\n")
            arguments.append(name)
    head = _wrapped(f'  m.def("{old.name}", [](', parameters, ") {")
    return head + "".join(checks) + _wrapped(f"    return ::{new.name}(", arguments, ");") + "  }, plain);\n"


def _may_be_null(source: Source, parameter: Declaration) -> bool:
    for use in scopes.uses(parameter):
        other, (call, index) = nodes.other_operand(use, "==", "!="), nodes.argument_of(use)
        if is_condition(use) or (other and other.spelling in nodes.NULLS):
            return True
        if call and any(pointer_tests(*macro, index) for macro in source.macros(call.name)):
            return True
    return False


def _wrapped(opening: str, items: list[str], closing: str) -> str:
    lines = [opening]
    for index, item in enumerate(items):
        if index + 1 < len(items):
            item += ","
        if not index:
            lines[-1] += item
        elif len(lines[-1]) + len(item) + len(closing) >= _WIDTH:
            lines.append(" " * 8 + item)
        else:
            lines[-1] += " " + item
    return "\n".join(lines) + closing + "\n"
