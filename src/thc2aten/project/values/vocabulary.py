"""The names of torch's functions and methods, by what they give."""

from typing import Literal

# The dtype on today's torch. "any" is a tensor of unknown dtype. None is what may be no tensor at all.
Dtype = Literal["bool", "byte", "int", "float", "any"] | None


def _each(dtype: Dtype, *words: str) -> dict[str, Dtype]:
    return dict.fromkeys(words, dtype)


NAMESPACES = ("torch", "torch.cuda", "torch.autograd", "torch.nn", "torch.nn.functional")
ORDERINGS = ("<", "<=", ">", ">=")
COMPARISONS = (*ORDERINGS, "==", "!=")

# Each names a dtype, and casts to it when it is called.
DTYPES = {
    **_each("bool", "bool", "BoolTensor"),
    **_each("byte", "byte", "uint8", "ByteTensor"),
    **_each("int", "long", "int", "short", "char", "int8", "int16", "int32", "int64"),
    **_each("int", "LongTensor", "IntTensor", "ShortTensor", "CharTensor"),
    **_each("float", "float", "double", "half", "float16", "float32", "float64"),
    **_each("float", "FloatTensor", "DoubleTensor", "HalfTensor"),
}
LOSSES = (
    *("cross_entropy", "nll_loss", "mse_loss", "l1_loss", "smooth_l1_loss", "kl_div"),
    *("binary_cross_entropy", "binary_cross_entropy_with_logits"),
)
COMPARING = ("eq", "ne", "lt", "le", "gt", "ge", "bool")
# The result has this dtype whatever the subject has.
RESULTS = {
    **_each("bool", *COMPARING, "isnan", "isinf", "isfinite", "logical_not", "logical_and", "logical_or"),
    **_each("int", "argmax", "argmin", "argsort", "randperm"),
    **_each("float", "mean", "norm", "std", "var", "sqrt", "exp", "log", "sin", "cos", "sigmoid", "tanh"),
    **_each("float", "softmax", "rand", "randn", "linspace", "zeros", "ones", "eye", *LOSSES),
    **_each("any", "type_as", "mm", "bmm", "matmul", "inverse", "clamp", "pow", "add", "sub", "cat", "stack"),
    **_each("any", "tensor", "as_tensor", "from_numpy", "Tensor", "arange", "empty", "full"),
}
# The result has its subject's elements, or some of them.
REARRANGING = (
    *("view", "view_as", "reshape", "expand", "expand_as", "repeat", "unsqueeze", "squeeze", "permute"),
    *("transpose", "t", "flatten", "narrow", "select", "gather", "index_select", "flip", "contiguous"),
    *("clone", "detach", "cuda", "cpu", "to", "Variable"),
)
# The result has its subject's dtype.
KEEPING = frozenset(
    {
        *REARRANGING,
        *("unsqueeze_", "squeeze_", "masked_select", "masked_fill", "masked_fill_", "scatter_"),
        *("scatter_add_", "triu", "tril", "diag", "abs", "fill_", "zero_", "resize_", "resize_as_", "copy_"),
        *("uniform_", "normal_", "random_", "requires_grad_", "Parameter", "new", "new_zeros", "new_ones"),
        *("new_full", "new_empty", "new_tensor", "zeros_like", "ones_like", "empty_like", "full_like"),
    }
)
SAME_ELEMENTS = ("data", "T")  # attributes

# The result of these depends on the subject and the arguments.
CONVERTING = ("to", "type", "view")
ACCUMULATING = ("sum", "cumsum", "prod")
EXTREMES = ("max", "min")
QUANTIFIERS = ("any", "all")
SCALING = ("div", "mul")
OF_ITS_NUMBERS = ("arange", "tensor")
POSITIONS = ("nonzero",)
ALWAYS_WITH_INDICES = ("topk", "sort", "kthvalue", "mode")
WITH_INDICES = (*ALWAYS_WITH_INDICES, *EXTREMES, "median")

# All whose result may take its dtype from the subject or an argument.
PASSING_ON = frozenset({*KEEPING, *CONVERTING, *ACCUMULATING, *QUANTIFIERS, *SCALING, *WITH_INDICES})

# NumPy's arrays and Python's own types have none of these, but any class may.
TYPICAL = frozenset(
    {
        *("byte", "long", "int", "short", "char", "float", "double", "half", "cuda", "cpu", "unsqueeze"),
        *("contiguous", "expand_as", "view_as", "type_as", "dim", "numel", "size", "detach", "permute"),
        *("clamp", "clone", "numpy", "new_zeros", "new_ones", "new_full", "topk", *COMPARING),
        *("masked_fill", "masked_fill_", "masked_select"),
    }
)
TOTALS = ("sum", "mean", "norm", "max", "min", "prod", "std", "var")


def introducing(dtype: Dtype) -> list[str]:
    """The words that may give bools, bytes or integers where their subject and arguments have none."""
    words = [word for word, given in {**DTYPES, **RESULTS}.items() if given == dtype]
    if dtype == "bool":
        words += QUANTIFIERS
    if dtype == "int":
        words += (*OF_ITS_NUMBERS, *POSITIONS, *WITH_INDICES)
    return words
