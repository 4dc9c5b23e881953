"""TH's tensor and storage functions in ATen's words.

In a template, with arguments counted after the THCState:

    @0  an argument that a member can follow      $0  an argument as written
    #0  a value of the element type               %0  the arguments from this one on, as sizes
    &0  the sizes in a storage
    $T  the element's C type      $O  the tensor options      $A  the type that sums were kept in

A storage is ported as a flat tensor over all of its elements.
"""

import re

from thc2aten.fixers.ffi.native.th_names import ELEMENT_NAMES, Kind

WHOLE_STORAGE = "at::empty({0}, @0.options()).set_(@0.storage())"
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_COPY = "@0.copy_(@1.reshape_as($0))"  # TH asked only for equal element counts


def _elements(count: int) -> str:
    return ", ".join(f"static_cast<$T>(${index})" for index in range(count))


_EITHER = {
    "new/0": "at::empty({0}, $O)",
    "data/1": "@0.data_ptr<$T>()",
    "fill/2": "@0.fill_(#1)",
    "copy/2": _COPY,
}
_STORAGE = {
    "size/1": "@0.numel()",
    "newWithSize/1": "at::empty({%0}, $O)",
    **{f"newWithSize{n}/{n}": f"at::tensor(at::ArrayRef<$T>({{{_elements(n)}}}), $O)" for n in range(1, 5)},
    "get/2": "@0[$1].item<$T>()",
    "set/3": "@0[$1].fill_(#2)",
}
_TENSOR = {
    "size/2": "@0.size($1)",
    "stride/2": "@0.stride($1)",
    "sizeLegacyNoScalars/2": "(@0.dim() ? @0.size($1) : 1)",
    "nDimensionLegacyNoScalars/1": "std::max<int64_t>(@0.dim(), 1)",
    "nElement/1": "@0.numel()",
    "numel/1": "@0.numel()",
    "isContiguous/1": "@0.is_contiguous()",
    "isSameSizeAs/2": "@0.is_same_size($1)",
    "isSize/2": "@0.sizes().equals(&1)",
    "sizeDesc/1": "@0.sizes()",
    "isSetTo/2": "@0.is_set_to($1)",
    "getDevice/1": "@0.get_device()",
    "storage/1": WHOLE_STORAGE,
    "storageOffset/1": "@0.storage_offset()",
    "newSizeOf/1": "at::tensor(@0.sizes())",
    "newStrideOf/1": "at::tensor(@0.strides())",
    "newContiguous/1": "@0.contiguous()",
    "newClone/1": "@0.clone(at::MemoryFormat::Contiguous)",
    "newWithTensor/1": "@0.alias()",
    "newSelect/3": "@0.select($1, $2)",
    "newNarrow/4": "@0.narrow($1, $2, $3)",
    "newTranspose/3": "@0.transpose($1, $2)",
    "newUnfold/4": "@0.unfold($1, $2, $3)",
    "newView/2": "@0.view(&1)",
    "newExpand/2": "@0.expand(&1)",
    **{f"newWithSize{n}d/{n}": "at::empty({%0}, $O)" for n in range(1, 5)},
    **{f"resize{n}d/{n + 1}": "@0.resize_({%1})" for n in range(1, 6)},
    "resizeAs/2": "@0.resize_as_($1)",
    "set/2": "@0.set_($1)",
    "zero/1": "@0.zero_()",
    "zeros/2": "@0.resize_(&1).zero_()",
    "ones/2": "@0.resize_(&1).fill_(1)",
    "zerosLike/2": "@0.resize_as_($1).zero_()",
    "onesLike/2": "@0.resize_as_($1).fill_(1)",
    "freeCopyTo/2": "@1.copy_(@0.reshape_as($1))",
    "maskedFill/3": "@0.masked_fill_(@1.reshape_as($0).to(at::kBool), #2)",
    "indexFill/4": "@0.index_fill_($1, $2, #3)",
    "indexCopy/4": "@0.index_copy_($1, $2, $3)",
    "indexAdd/4": "@0.index_add_($1, $2, $3)",
    "scatter/4": "@0.scatter_($1, $2, $3)",
    "scatterAdd/4": "@0.scatter_add_($1, $2, $3)",
    "equal/2": "@0.equal($1)",
    "maxall/1": "@0.max().item<$T>()",
    "minall/1": "@0.min().item<$T>()",
    "sumall/1": "@0.sum(at::CppTypeToScalarType<$A>::value).item<$A>()",
    "meanall/1": "@0.mean(at::CppTypeToScalarType<$A>::value).item<$A>()",
    "dot/2": "@0.flatten().dot(@1.flatten()).item<$A>()",
    "trace/1": "@0.to(at::CppTypeToScalarType<$A>::value).trace().item<$A>()",
    "normall/2": "@0.to(at::CppTypeToScalarType<$A>::value).norm(#1).item<$A>()",
    "dist/3": "@0.sub(@1.reshape_as($0)).to(at::CppTypeToScalarType<$A>::value).norm(#2).item<$A>()",
    "norm/5": "thc2aten::store($0, @1.norm(#2, at::IntArrayRef($3), true), $3, $4)",
    "prod/4": "thc2aten::store($0, @1.prod($2, true), $2, $3)",
    "cumsum/3": "thc2aten::store($0, @1.cumsum($2))",
    "cat/4": "thc2aten::store($0, at::cat({$1, $2}, $3))",
    "diag/3": "thc2aten::store($0, @1.diag($2))",
    "maskedSelect/3": "thc2aten::store($0, @1.masked_select(@2.reshape_as($1).to(at::kBool)))",
    **{f"{test}Value/3": f"thc2aten::store($0, @1.{test}(#2))" for test in _COMPARISONS},
    **{f"{test}Tensor/3": f"thc2aten::store($0, @1.{test}(@2.reshape_as($1)))" for test in _COMPARISONS},
    "nonzero/2": "thc2aten::store($0, @1.nonzero())",
    "cross/4": "thc2aten::cross($0, $1, $2, $3)",
    "eye/3": "thc2aten::eye($0, $1, $2)",
    "sum/4": "thc2aten::store($0, @1.sum(at::IntArrayRef($2), true), $2, $3)",
    "mean/4": "thc2aten::store($0, @1.mean(at::IntArrayRef($2), true), $2, $3)",
    "max/5": "thc2aten::store($0, $1, @2.max($3, true), $3, $4)",
    "min/5": "thc2aten::store($0, $1, @2.min($3, true), $3, $4)",
    # Before torch 0.2 these had no keepdim, and kept the dimension.
    "norm/4": "thc2aten::store($0, @1.norm(#2, at::IntArrayRef($3), true))",
    "sum/3": "thc2aten::store($0, @1.sum(at::IntArrayRef($2), true))",
    "mean/3": "thc2aten::store($0, @1.mean(at::IntArrayRef($2), true))",
    "max/4": "thc2aten::store($0, $1, @2.max($3, true))",
    "min/4": "thc2aten::store($0, $1, @2.min($3, true))",
    "sort/5": "thc2aten::store($0, $1, @2.sort(static_cast<int64_t>($3), static_cast<bool>($4)))",
    "indexSelect/4": "thc2aten::store($0, @1.index_select($2, $3))",
    "gather/4": "thc2aten::store($0, @1.gather($2, $3))",
    # Where either is NaN, these gave the second.
    "cmax/3": "thc2aten::store($0, @1.where(@1.gt(@2.reshape_as($1)), @2.reshape_as($1)))",
    "cmin/3": "thc2aten::store($0, @1.where(@1.lt(@2.reshape_as($1)), @2.reshape_as($1)))",
}
# These took strides last, and are known only when those are null.
WITHOUT_STRIDES = {
    "resize/3": "@0.resize_(&1)",
    "resizeNd/4": "@0.resize_(at::IntArrayRef($2, $1))",
    "newWithSize/2": "at::empty(&0, $O)",
}
# `f(dst, src, ...)` made dst a view of src, or of itself if src was null.
VIEWS = {
    "select/4": "@1.select($2, $3)",
    "narrow/5": "@1.narrow($2, $3, $4)",
    "transpose/4": "@1.transpose($2, $3)",
    "unfold/5": "@1.unfold($2, $3, $4)",
    "unsqueeze1d/3": "@1.unsqueeze($2)",
    "expand/3": "@1.expand(&2)",
    # TH had no scalars.
    "squeeze/2": "at::atleast_1d(@1.squeeze())",
    "squeeze1d/3": "at::atleast_1d(@1.squeeze($2))",
}
# `f(r, t, ...)` gave r the shape of t and wrote the result there: the method of t that computes it.
_EXACT_MATHS = {
    "add/3": "add(#2)",
    "sub/3": "sub(#2)",
    "mul/3": "mul(#2)",
    "cadd/4": "add(@3.reshape_as($1), #2)",
    "csub/4": "sub(@3.reshape_as($1), #2)",
    "cmul/3": "mul(@2.reshape_as($1))",
    "addcmul/5": "addcmul(@3.reshape_as($1), @4.reshape_as($1), #2)",
    "clamp/4": "clamp(#2, #3)",
    "cmaxValue/3": "clamp_min(#2)",
    "cminValue/3": "clamp_max(#2)",
    **{f"{name}/2": f"{name}()" for name in ("abs", "neg", "sign")},
}
_UNARY = "sqrt rsqrt exp log log1p sigmoid tanh sin cos tan asin acos atan sinh cosh floor ceil trunc"
_FLOATING_MATHS = {
    "div/3": "div(#2)",
    "pow/3": "pow(#2)",
    "cdiv/3": "div(@2.reshape_as($1))",
    "cpow/3": "pow(@2.reshape_as($1))",
    "addcdiv/5": "addcdiv(@3.reshape_as($1), @4.reshape_as($1), #2)",
    "cinv/2": "reciprocal()",
    **{f"{name}/2": f"{name}()" for name in _UNARY.split()},
}
_PRODUCTS = {
    f"{name}/6": f"{name}($4, $5, #1, #3)" for name in ("addmm", "addmv", "addr", "addbmm", "baddbmm")
}
# With the names that each has in thc2aten::
HEADERS = {
    "thc2aten_element.h": ("element",),
    "thc2aten_output.h": ("store",),
    "thc2aten_matrices.h": ("cross", "eye"),
    "thc2aten_format.h": ("format",),
}


def plain(kind: Kind, operation: str, count: int) -> str | None:
    if re.fullmatch(rf"copy(?:Async)?(?:Cuda|CPU)?(?:{ELEMENT_NAMES})?", operation):
        operation = "copy"
    if (access := re.fullmatch(r"(?:fast)?([gGsS])et(\d)d", operation)) and not kind.is_storage:
        rank, writes = int(access[2]), access[1] in "sS"
        indices = [f"${index + 1}" for index in range(rank)]
        if count != 1 + rank + writes:
            return None
        if kind.is_cuda:
            element = f"@0[{']['.join(indices)}]"
            return f"{element}.fill_(#{rank + 1})" if writes else f"{element}.item<$T>()"
        element = f"thc2aten::element<$T>($0, {', '.join(indices)})"
        return f"{element} = ${rank + 1}" if writes else element
    return {**_EITHER, **(_STORAGE if kind.is_storage else _TENSOR)}.get(f"{operation}/{count}")


def maths(kind: Kind, key: str) -> tuple[int, str] | None:
    """Which argument the method is called on, and the method."""
    if kind.is_floating and key in _PRODUCTS:
        return 2, _PRODUCTS[key]
    method = _EXACT_MATHS.get(key) or (_FLOATING_MATHS.get(key) if kind.is_floating else None)
    return (1, method) if method else None


def sum_type(kind: Kind) -> str:
    if not kind.is_floating:
        return "int64_t"
    return "float" if kind.is_cuda and kind.element != "Double" else "double"
