"""Whether code runs on the GPU."""

from thc2aten.project import Source
from thc2aten.syntax.cpp import Node, function_at


def is_device_code(source: Source, node: Node) -> bool:
    function = function_at(node)
    return bool(function and source.expansion(function.specifiers) & {"__global__", "__device__"})
