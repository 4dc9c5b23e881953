#include <ATen/core/Tensor.h>
#include <torch/library.h>

at::Tensor twice(const at::Tensor& x) {
  AT_CHECK(x.dim() == 1, "one dimension, not ", x.dim());
  return x.mul(2);
}

TORCH_LIBRARY(demo, m) { m.def("twice", twice); }
