"""The rewrites that a pattern cannot express. Importing a module here registers its fixers."""

from thc2aten.fixers.build import (
    build_cuda_headers,
    build_flags,
    build_include_path,
    helper_calls,
    packaging_api,
    setup_script,
    setup_torch_pin,
    windows_flag,
)
from thc2aten.fixers.build.files import library_flags
from thc2aten.fixers.build.gpus import build_arch
from thc2aten.fixers.ffi import ffi_port
from thc2aten.fixers.functions import legacy_function
from thc2aten.fixers.native import (
    byte_mask,
    changed_arguments,
    checks,
    contiguous_buffer,
    cpp20_syntax,
    cuda,
    cudnn,
    data_ptr,
    dimension_list,
    early_aten,
    half_atomic_add,
    hand_patches,
    helper_headers,
    index_list,
    lighter_headers,
    long_pointer,
    numpy_c_api,
    std_name_clash,
    thc_calls,
    thc_numerics,
    thc_state,
    thc_state_parameter,
    thrust_clash,
    type_call,
    warp_sync,
    windows_hazard,
    wrong_atomics,
)
from thc2aten.fixers.python import (
    align_corners,
    apex_amp,
    cython_source,
    filled_dtype,
    handed_over,
    implicit_relative_import,
    integer_division,
    kept_dimension,
    load_then_import,
    mark_dirty,
    python_mask,
    python_syntax,
    removed_call,
    removed_import,
    tensor_data,
    tensor_variable,
)
