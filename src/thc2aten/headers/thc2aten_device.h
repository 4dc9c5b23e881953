// Whether tensors are on the GPU that kernels are launched on. A missing or an empty one is on any.
#pragma once

#include <ATen/ATen.h>
#include <c10/cuda/CUDAFunctions.h>

#include <initializer_list>

namespace thc2aten {

inline bool on_current_gpu(std::initializer_list<at::Tensor> tensors) {
  for (const at::Tensor& tensor : tensors) {
    if (tensor.defined() && tensor.numel() && tensor.get_device() != c10::cuda::current_device()) return false;
  }
  return true;
}

}  // namespace thc2aten
