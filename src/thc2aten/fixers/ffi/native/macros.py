"""The project's macros over tensors, such as the checks that were copied from THNN and THCUNN."""

from collections.abc import Collection, Iterator
from pathlib import Path

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.native import th_names
from thc2aten.project import Source
from thc2aten.project.native.macro_scopes import may_be_several
from thc2aten.syntax.cpp import Call, Node, argument_of, editing, nodes
from thc2aten.syntax.cpp.preprocess import Macro

_GENERICS = {
    "THTensor_": "THFloatTensor_",
    "THIndexTensor_": "THLongTensor_",
    "THCTensor_": "THCudaTensor_",
    "THCIndexTensor_": "THCudaLongTensor_",
}
# They touch only a shape or a device, so their port is the same for every element type.
_FOR_ANY_ELEMENT = frozenset(
    """nDimension _nDimension nDimensionLegacyAll nDimensionLegacyNoScalars size sizeLegacyNoScalars nElement
    isContiguous isSameSizeAs isSize newSizeOf sizeDesc checkGPU resize resizeAs""".split()  # noqa: SIM905
)


def generic_checks(source: Source) -> Iterator[Edit]:
    """Gives the `THCTensor_(size)` of a copied check the name that it has for one of the types."""
    code = source.code
    for generic, typed in _GENERICS.items():
        if source.defines(generic):
            continue
        for offset in code.find(generic):
            operation = code.after(code.after(offset + len(generic)).end).text
            end = code.end_of((generic, "(", operation, ")"), offset)
            if end and operation in _FOR_ANY_ELEMENT and code.macro_at(offset):
                yield Edit(offset, end, typed + operation)


def mentions(owner: Source, macro: Macro, index: int) -> list[Node]:
    """Where a macro's body names one of its parameters."""
    names = (macro.parameters or ())[index : index + 1]
    return [owner.code.at(offset) for name in names for offset in owner.code.find(name, macro.body)]


def takes_tensor(owner: Source, macro: Macro, index: int) -> bool:
    """Whether the body hands a parameter to TH as the tensor to work on."""
    for use in mentions(owner, macro, index):
        call, place = argument_of(nodes.with_parentheses(use))
        parsed = th_names.parse(call.name) if call else None
        if not parsed:
            continue
        kind, operation = parsed
        first = 1 if kind.is_cuda else 0  # after the state
        if place == first and not operation.startswith(("newWith", "checkGPU", "copy")):
            return True
    return False


def is_device_check(call: Call | None) -> bool:
    """Whether it is `checkGPU(__VA_ARGS__)`, whose state and count stand where the macro is called."""
    spelled = [argument.spelling for argument in call.arguments] if call else []
    return th_names.operation_of(call) == "checkGPU" and spelled == ["__VA_ARGS__"]


def device_checks(source: Source) -> Iterator[Edit | Blocker]:
    """Leaves only the tensors in each call of a macro such as THCUNN_assertSameGPU."""
    code = source.code
    for name in _device_check_macros(source):
        for offset in code.find(name):
            call = nodes.call_at(code, offset)
            tensors = counted_tensors(call.arguments[1:]) if call else []
            if call and tensors and all(_only_checks_devices(*each) for each in source.macros(name)):
                yield Edit(call.arguments[0].start, tensors[0].start, "")
                if tensors[-1] is not call.arguments[-1]:
                    yield Edit(tensors[-1].end, call.arguments[-1].end, "")
            else:
                yield Blocker(source.path, offset, f"{name} has no automatic port in this form")


def counted_tensors(arguments: list[Node]) -> list[Node]:
    """The tensors that checkGPU read, given its count and what follows. None of them if that is unknown."""
    if not arguments or not arguments[0].spelling.isdigit():
        return []
    return arguments[1:][: int(arguments[0].spelling)] or arguments[1:]


def _device_check_macros(source: Source) -> list[str]:
    found = set()
    for owner in source.mentioning("__VA_ARGS__"):
        for offset in owner.code.find("__VA_ARGS__"):
            macro = owner.code.macro_at(offset)
            if macro and is_device_check(argument_of(owner.code.at(offset))[0]):
                found.add(macro.name)
    return sorted(found)


def _only_checks_devices(owner: Source, macro: Macro) -> bool:
    uses = map(owner.code.at, owner.code.find("__VA_ARGS__", macro.body))
    return len(macro.parameters or ()) == 1 and all(is_device_check(argument_of(use)[0]) for use in uses)


def unread_states(source: Source, files: Collection[Path]) -> Iterator[Edit]:
    """Removes a macro's first parameter, and its arguments, if it carried a state that nothing takes now."""
    code = source.code
    names = {macro.name for owner in source.project.sources(files) for macro in owner.code.macros}
    for name in sorted(names & source.words):
        if any(source.macros(name)) and _has_unread_state(source, name, files):
            for macro in code.macros_named.get(name, ()):
                yield _without_first_parameter(source, macro)
            yield from (
                editing.remove_item(call.arguments, call.arguments[0]) for call in nodes.calls(code, name)
            )


def _without_first_parameter(source: Source, macro: Macro) -> Edit:
    start = source.text.index("(", macro.name_start) + 1
    rest = source.text[source.text.index(",", start) + 1 : macro.body_start]
    return Edit(start, macro.body_start - len(rest.lstrip(" ")), "")


def _has_unread_state(source: Source, name: str, files: Collection[Path]) -> bool:
    """One answer for all the files that can see a definition in `files`, so that they are edited alike."""
    owners = [owner for owner in source.project.sources(files) if name in owner.code.macros_named]
    for owner in owners:
        for macro in owner.code.macros_named[name]:
            parameters = macro.parameters or ()
            if len(parameters) < 2 or parameters[0].lower() != "state" or not parameters[1].isidentifier():
                return False
            if mentions(owner, macro, 0):
                return False
    for user in {user.path: user for owner in owners for user in owner.with_includers()}.values():
        for offset in user.code.find(name):
            call = nodes.call_at(user.code, offset)
            if user.path not in files or not call or len(call.arguments) < 2:
                return False
            if may_be_several(user, call.arguments[0]):
                return False
    return True
