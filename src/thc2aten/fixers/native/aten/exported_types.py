"""The element types for which torch exports `data_ptr`, and the casts that reach the others."""

import re

from thc2aten.core.model import Edit
from thc2aten.project import Source, Text
from thc2aten.project.known import legacy, library
from thc2aten.project.native import types
from thc2aten.project.native.facts import kept
from thc2aten.project.native.instantiation import possible_types
from thc2aten.syntax.cpp import Call, replace, wrap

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
_VECTOR = re.compile(r"(?:__)?(?:half|float|double|u?int|u?char)[234]")


def is_plainly_exported(source: Source, member: int) -> bool:
    """Whether the words alone show that a type is exported, which spares most files a parse."""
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


@kept
def _passes_unexported(source: Source) -> bool:
    """Whether such a type is a template argument, or that of a pointer that one could be deduced from."""
    code = source.code
    if any(code.end_of(("long", "long", ">"), at) for at in code.find("long")):
        return True
    mentions = (at + len(word) for word in source.words & {"half", "__half"} for at in code.find(word))
    return any(code.after(end).text in (">", ",", "*") for end in mentions)


def is_specialised(source: Source) -> bool:
    """Whether the project defines the member for a type of its choice, with a check of its own or none."""

    def defines_it(text: Text) -> bool:
        mentions = (at for name in ("data", "data_ptr") for at in text.code.find(name))
        return any(text.code.qualifier(at).endswith(("Tensor", "TensorBase")) for at in mentions)

    return source.sees("specialises data_ptr", defines_it)


def through_exported_type(source: Source, call: Call) -> list[Edit] | None:
    """No edits if the type is exported, and None if no exported type stands for it."""
    if is_plainly_exported(source, call.start):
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
    if not exported or (exported != plain and is_specialised(source)):
        return None
    cast = "static_cast" if exported == plain else "reinterpret_cast"
    return [*wrap(call.node, f"{cast}<{argument.text}*>(", ")"), replace(argument, exported)]
