"""`.data<T>()` becomes `.data_ptr<T>()`, through a cast for the types that torch does not export."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, of_a_tensor, on_call, on_file, unknown_receiver
from thc2aten.project import Source, Text
from thc2aten.project.known import legacy, library
from thc2aten.project.native import types
from thc2aten.project.native.instantiation import possible_types
from thc2aten.syntax.cpp import Call, nodes, replace, wrap

# These compile and link, then fail to load. The value is the exported type with the same bytes.
_UNEXPORTED = {
    "long long": "int64_t",
    "long long int": "int64_t",
    "unsigned long long": None,  # the tensor is as a rule kLong, and torch 1.13 has no unsigned one
    "unsigned long long int": None,
    "char": None,  # a `char*` may point into a tensor of any type
    "__half": "at::Half",
    "half": "at::Half",
    "__nv_bfloat16": "at::BFloat16",
    "nv_bfloat16": "at::BFloat16",
    **dict.fromkeys(("void", "std::complex", "thrust::complex")),
    **dict.fromkeys(("cuComplex", "cuFloatComplex", "cuDoubleComplex", "cufftComplex", "cufftDoubleComplex")),
}
# These are exported only by releases later than 1.13.
_WIDE_UNSIGNED = re.compile(r"(?:std::)?(?:uint(?:16|32|64)_t|size_t)|unsigned(?: short| long)?(?: int)?")
_VECTOR = re.compile(r"(?:__)?(?:half|float|double|u?int|u?char)[234]")


@on_call(".data<")
def data_ptr(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if len(call.template_arguments) != 1 or call.arguments:
        return
    is_tensor = types.receiver_is_tensor(source, call.identifier)
    if is_tensor is False:
        return
    edits = _through_exported_type(source, call)
    element = types.named_type(source, call.template_arguments[0])
    if edits is None:
        message = "data_ptr is not exported for this type; cast from data_ptr()"
        fails_to_load = is_tensor and not _is_specialised(source)
        yield Site(call.start, message=message, severity="error" if fails_to_load else None)
    elif element and _WIDE_UNSIGNED.fullmatch(element.name):
        yield Site(call.start, message="torch 1.13 exports no data_ptr for this type; cast from data_ptr()")
    else:
        edits.append(replace(call.identifier, "data_ptr"))
        yield Site(call.start, edits, "" if is_tensor else unknown_receiver("data"), safe=bool(is_tensor))


@on_file("data_ptr")
def data_ptr_unexported(source: Source, settings: Settings) -> Iterator[Site]:
    for offset in source.callees(".data_ptr<"):
        call = None if _is_plainly_exported(source, offset) else nodes.call_at(source.code, offset)
        if call and call.template_arguments and (edits := _through_exported_type(source, call)) != []:
            if not _is_specialised(source):
                yield from of_a_tensor(source, call, Site(call.start, edits or ()))


def _is_plainly_exported(source: Source, member: int) -> bool:
    """Told by the words alone, which spares most files a parse."""
    code = source.code
    _, end, word = code.after(code.after(code.after(member).end).end)
    if word in legacy.TORCH_NAMESPACES and code.end_of(["::"], end):
        return True
    if code.after(end).text != ">" or word in _UNEXPORTED or _VECTOR.fullmatch(word):
        return False
    if library.is_built_in(word):
        return True

    def may_alias(text: Text) -> bool:
        mentions = list(text.code.find(word)) if word in text.words else []
        is_named = any(text.code.after(at + len(word)).text in ("=", ";") for at in mentions)
        is_class = any(text.code.before(at).text in ("struct", "class") for at in mentions)
        return is_named or is_class or word in text.code.macros_named

    return not _passes_unexported(source) and not source.sees(("aliases", word), may_alias)


def _passes_unexported(source: Source) -> bool:
    """As a template argument, or as the type of a pointer that one could be deduced from."""
    code = source.code
    if any(code.end_of(("long", "long", ">"), at) for at in code.find("long")):
        return True
    mentions = (at + len(word) for word in source.words & {"half", "__half"} for at in code.find(word))
    return any(code.after(end).text in (">", ",", "*") for end in mentions)


def _is_specialised(source: Source) -> bool:
    """Whether the project defines the member for a type of its choice, with a check of its own or none."""

    def defines_it(text: Text) -> bool:
        mentions = (at for name in ("data", "data_ptr") for at in text.code.find(name))
        return any(text.code.qualifier(at).endswith(("Tensor", "TensorBase")) for at in mentions)

    return source.sees("specialises data_ptr", defines_it)


def _through_exported_type(source: Source, call: Call) -> list[Edit] | None:
    """No edits if the type is exported, and None if no exported type stands for it."""
    if _is_plainly_exported(source, call.start):
        return []
    argument = call.template_arguments[0]
    element = types.named_type(source, argument)
    if element and element.is_parameter and _passes_unexported(source):
        if possible_types(source, element, call.node) & _UNEXPORTED.keys():
            return None
    if element and _VECTOR.fullmatch(element.name):
        return None
    if element and not element.is_parameter and any(source.classes(element.name)):
        return None
    plain = (argument.child("type") or argument).text if not argument.child("declarator") else argument.text
    exported = _UNEXPORTED.get(element.name, plain) if element and not element.is_parameter else plain
    if exported == argument.text:
        return []
    if not exported or (exported != plain and _is_specialised(source)):
        return None
    cast = "static_cast" if exported == plain else "reinterpret_cast"
    return [*wrap(call.node, f"{cast}<{argument.text}*>(", ")"), replace(argument, exported)]
