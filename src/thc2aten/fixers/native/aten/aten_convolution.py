"""The forms of cuDNN's operators that only their arguments tell from a later one of the same name."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import TENSOR, Source
from thc2aten.project.native import types
from thc2aten.syntax.cpp import Node, insert, nodes, replace

# How many arguments each took in the form that had a bias.
_BACKWARD_WITH_BIAS = {"cudnn_convolution_backward": 10, "cudnn_convolution_transpose_backward": 11}


@on_file("cudnn_convolution", *_BACKWARD_WITH_BIAS)
def aten_convolution(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for name, count in _BACKWARD_WITH_BIAS.items():
        for offset in code.find(name):  # also where only its address is taken
            found = nodes.call_at(code, offset)
            has_bias = found is not None and len(found.arguments) == count
            if source.is_written_as(offset, "at") and not (has_bias and "transpose" in name):
                successor = f"thc2aten::{name}_with_bias" if has_bias else f"thc2aten::{name}"
                yield Site(offset, [Edit(code.qualified_start(offset), offset + len(name), successor)])
    for call in source.calls("at::cudnn_convolution"):
        arguments = call.arguments
        if len(arguments) != 8 and not (len(arguments) == 9 and _is_bias(source, arguments[2])):
            continue
        edits = [replace(call.callee, "thc2aten::cudnn_convolution")]
        if len(arguments) == 8:
            edits.append(insert(arguments[1].end, ", c10::nullopt"))
        yield Site(call.start, edits, "this form of cudnn_convolution is gone")


def _is_bias(source: Source, node: Node) -> bool:
    """Whether an argument is a bias, in the place where the later form has its padding."""
    kind = types.type_of(source, node)
    is_absent = node.spelling == "{}" or nodes.name_of(node).text == "nullopt"
    return is_absent or bool(kind and TENSOR in (kind, kind.element))
