"""THC's rounding helpers took any number. Their successors take integers only."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source, Type
from thc2aten.project.known import library
from thc2aten.project.native import types
from thc2aten.project.native.macro_scopes import is_expanded
from thc2aten.syntax.cpp import Call, Node, as_operand, can_repeat, replace

_FLOATING = (Type("float"), Type("double"), Type("long double"), Type("half"), Type("__half"))


@on_call("THCCeilDiv", "THCRoundUp")
def thc_ceil_div(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if source.is_read_as_c(call.start):
        return
    given = call.template_arguments
    found = [types.type_of(source, argument) for argument in call.arguments]
    found = [types.named_type(source, given[0])] if given else found
    is_integer = any(library.is_number(kind) and kind not in _FLOATING for kind in found)
    if not is_integer and len(call.arguments) == 2 and can_repeat(call.arguments[1]):
        # The successors take integers only, so the old formula is written out.
        a, b = (_operand(source, call, argument) for argument in call.arguments)
        text = f"(({a} + {b} - 1) / {b}{f' * {b}' if call.name == 'THCRoundUp' else ''})"
        yield Site(
            call.start, [replace(call.node, text)], f"the successor of {call.name} takes only integers"
        )
    elif not any(kind in _FLOATING for kind in found):
        successor = "at::ceil_div" if call.name == "THCCeilDiv" else "at::round_up"
        edits, message = [replace(call.identifier, successor)], f"{call.name} becomes {successor}"
        yield Site(call.start, edits, message, safe=is_integer, includes=["ATen/ceil_div.h"])


def _operand(source: Source, call: Call, argument: Node) -> str:
    if call.template_arguments:
        return f"static_cast<{call.template_arguments[0].text}>({argument.text})"
    return f"({argument.text})" if is_expanded(source, argument) else as_operand(argument)
