#include <ATen/core/Tensor.h>
#include <torch/library.h>

int factor();

at::Tensor thrice(const at::Tensor& x) { return x.mul(factor()); }

TORCH_LIBRARY(demo, m) { m.def("thrice", thrice); }
