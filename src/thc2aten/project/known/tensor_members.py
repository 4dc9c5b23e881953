"""A tensor's members, by what each does with its memory and its strides."""

POINTERS = ("data", "data_ptr", "const_data_ptr", "mutable_data_ptr")
ACCESSORS = (
    *("accessor", "packed_accessor", "packed_accessor32", "packed_accessor64"),
    "generic_packed_accessor",
)
# With the members by which an optional gives its tensor.
VIEWS = ("select", "narrow", "slice", "view", "squeeze", "unsqueeze", "detach", "value", "value_or")
# With those by which a list gives one.
MAY_BE_VIEWS = (
    *("reshape", "flatten", "view_as", "reshape_as", "ravel", "unflatten", "index"),
    *("chunk", "split", "split_with_sizes", "tensor_split", "hsplit", "vsplit", "dsplit", "unbind"),
    *("alias", "tensor_data", "variable_data", "view_as_real", "view_as_complex", "real", "imag"),
    *("at", "front", "back"),
)
REORDERINGS = (
    *("transpose", "t", "permute", "movedim", "moveaxis", "swapaxes", "swapdims"),
    *("expand", "expand_as", "broadcast_to", "unfold", "diagonal"),
)
# These give the tensor itself, or a copy with its strides.
CONVERSIONS = ("to", "toType", "type_as", "cuda", "cpu")
# In place, but they write no element.
RESHAPINGS = ("resize_", "resize_as_", "squeeze_", "unsqueeze_", "requires_grad_")
# What these give owes nothing to the tensor's strides.
FRESH = (
    *("new_zeros", "new_empty", "new_ones", "new_full", "index_select", "nonzero", "item"),
    *("mm", "bmm", "mv", "matmul", "addmm"),
)
# These give another tensor, which has the same strides and is not copied with it.
GRADIENTS = ("grad", "mutable_grad")
# These answer alike for any dtype.
QUESTIONS = (
    *("size", "sizes", "stride", "strides", "dim", "ndimension", "numel", "defined", "has_value"),
    *("is_contiguous", "is_cuda", "is_cpu", "device", "get_device"),
)
ABOUT_TYPE = ("type", "dtype", "scalar_type", "options", "element_size", "toString")
ABOUT_LAYOUT = (
    *("suggest_memory_format", "is_non_overlapping_and_dense", "as_strided", "storage_offset"),
    *("is_sparse", "layout", "_values", "_indices", "values", "indices", "unsafeGetTensorImpl"),
    *("is_sparse_csr", "crow_indices", "col_indices", "_nnz", "coalesce", "to_dense"),
)
