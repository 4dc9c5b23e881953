// Checked access to one element of a CPU tensor, at the cost of pointer arithmetic.
#ifndef THC2ATEN_ELEMENT_H
#define THC2ATEN_ELEMENT_H

#include <ATen/ATen.h>

namespace thc2aten {

template <typename Elem, typename... Index>
Elem& element(const at::Tensor& tensor, Index... index) {
  const int64_t indices[] = {static_cast<int64_t>(index)...};
  const int64_t rank = sizeof...(Index);
  TORCH_CHECK(tensor.dim() == rank, "the tensor must have ", rank, " dimensions, not ", tensor.dim());
  const at::IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  int64_t offset = 0;
  for (int64_t d = 0; d < rank; ++d) {
    TORCH_CHECK(indices[d] >= 0 && indices[d] < sizes[d], "index ", indices[d], " is out of range");
    offset += indices[d] * strides[d];
  }
  return tensor.data_ptr<Elem>()[offset];
}

}  // namespace thc2aten

#endif
