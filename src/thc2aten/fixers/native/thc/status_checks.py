"""THC's macros that check a status, and where one stands for a value."""

from thc2aten.project import Source
from thc2aten.syntax.cpp import Node, nodes

STATUS_CHECKS = {
    "THCudaCheck": "C10_CUDA_CHECK",
    "THCudaCheckWarn": "C10_CUDA_CHECK_WARN",
    "THCublasCheck": "TORCH_CUDABLAS_CHECK",
    "THCusparseCheck": "TORCH_CUDASPARSE_CHECK",
}


def is_macros_value(source: Source, node: Node) -> bool:
    """Whether it is the whole of a macro that is used as an expression."""
    macro = source.code.macro_at(node.start)
    if not macro or source.code.body_spelling(macro) != node.spelling:
        return False
    return not all(nodes.statement_of(use.node) for _, use in source.callers(macro.name))
