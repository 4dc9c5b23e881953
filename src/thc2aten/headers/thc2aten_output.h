// Writes a result to a tensor that the caller provides. It is resized only if its shape
// differs, so a view keeps its strides. ATen's own `_out` operators deprecate resizing.
#ifndef THC2ATEN_OUTPUT_H
#define THC2ATEN_OUTPUT_H

#include <ATen/ATen.h>

#include <tuple>

namespace thc2aten {

inline void store(const at::Tensor& out, const at::Tensor& result) {
  out.resize_(result.sizes()).copy_(result);
}

// `kept` was reduced over `dim` with keepdim. A vector is never reduced to a scalar.
inline void store(const at::Tensor& out, const at::Tensor& kept, int64_t dim, bool keepdim) {
  if (!keepdim && out.dim() > 0 && out.dim() == kept.dim() - 1) out.unsqueeze_(dim);
  store(out, kept);
  if (!keepdim && out.dim() > 1) out.squeeze_(dim);
}

template <typename... Reduction>
void store(const at::Tensor& values, const at::Tensor& indices,
           const std::tuple<at::Tensor, at::Tensor>& result, Reduction... reduction) {
  store(values, std::get<0>(result), reduction...);
  store(indices, std::get<1>(result), reduction...);
}

}  // namespace thc2aten

#endif
