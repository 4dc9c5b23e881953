// Two operations whose arguments meant more to TH than they do to ATen.
#ifndef THC2ATEN_MATRICES_H
#define THC2ATEN_MATRICES_H

#include <ATen/ATen.h>

namespace thc2aten {

// A negative `dim` asks for the first dimension of size 3. Nothing is broadcast.
inline void cross(const at::Tensor& out, const at::Tensor& a, const at::Tensor& b, int64_t dim) {
  TORCH_CHECK(a.is_same_size(b), "inconsistent tensor sizes ", a.sizes(), " and ", b.sizes());
  for (int64_t d = 0; dim < 0 && d < a.dim(); ++d) {
    if (a.size(d) == 3) dim = d;
  }
  TORCH_CHECK(dim >= 0, "no dimension of size 3 in ", a.sizes());
  const at::Tensor result = a.cross(b, dim);
  out.resize_(result.sizes()).copy_(result);
}

// The matrix is square unless `columns` is positive.
inline void eye(const at::Tensor& out, int64_t rows, int64_t columns) {
  TORCH_CHECK(rows > 0, "an identity matrix needs at least one row, not ", rows);
  out.resize_({rows, columns > 0 ? columns : rows}).zero_().diagonal().fill_(1);
}

}  // namespace thc2aten

#endif
