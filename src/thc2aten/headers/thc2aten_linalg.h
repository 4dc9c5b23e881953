// ATen's old linear algebra on top of torch.linalg, with the old arguments, defaults and layouts.
#ifndef THC2ATEN_LINALG_H
#define THC2ATEN_LINALG_H

#include <ATen/ATen.h>

#include <tuple>

namespace thc2aten {

// A copy that is stored as LAPACK leaves a matrix, which code that takes a pointer counts on.
inline at::Tensor by_columns(const at::Tensor& a) {
  return a.transpose(-2, -1).clone(at::MemoryFormat::Contiguous).transpose(-2, -1);
}

// A vector on the right side counts as one column, and the solution stays one.
inline at::Tensor as_columns(const at::Tensor& b) { return b.dim() == 1 ? b.unsqueeze(1) : b; }

// Eigenvalues are rows of (real, imaginary). For a conjugate pair j, j + 1, those columns of the
// vectors hold the real and the imaginary part of vector j.
inline std::tuple<at::Tensor, at::Tensor> eig(const at::Tensor& a, bool eigenvectors = false) {
  TORCH_CHECK(a.dim() == 2, "eig takes one matrix");
  at::Tensor values, vectors = at::empty({0}, a.options());
  if (eigenvectors) {
    std::tie(values, vectors) = at::linalg_eig(a);
  } else {
    values = at::linalg_eigvals(a);
  }
  if (a.is_complex()) return std::make_tuple(values, vectors);
  if (eigenvectors) {
    vectors = by_columns(at::where(at::imag(values).lt(0), at::imag(vectors).neg(), at::real(vectors)));
  }
  return std::make_tuple(at::stack({at::real(values), at::imag(values)}, 1), vectors);
}

inline std::tuple<at::Tensor, at::Tensor> symeig(const at::Tensor& a, bool eigenvectors = false,
                                                 bool upper = true) {
  if (eigenvectors) return at::linalg_eigh(a, upper ? "U" : "L");
  return std::make_tuple(at::linalg_eigvalsh(a, upper ? "U" : "L"), at::empty({0}, a.options()));
}

// The solution, and the LU factors of `a`.
inline std::tuple<at::Tensor, at::Tensor> solve(const at::Tensor& b, const at::Tensor& a) {
  at::Tensor lu, pivots;
  std::tie(lu, pivots) = at::linalg_lu_factor(a);
  const at::Tensor x = at::linalg_lu_solve(lu, pivots, as_columns(b));
  auto sizes = x.sizes().vec();  // each matrix of the batch has factors of its own
  sizes.back() = a.size(-1);
  return std::make_tuple(by_columns(x), by_columns(lu.expand(sizes)));
}

inline at::Tensor potrs(const at::Tensor& b, const at::Tensor& factor, bool upper = true) {
  return at::cholesky_solve(as_columns(b), factor, upper);
}

// The solution, and a copy of `a`.
inline std::tuple<at::Tensor, at::Tensor> trtrs(const at::Tensor& b, const at::Tensor& a, bool upper = true,
                                                bool transpose = false, bool unitriangular = false) {
  TORCH_CHECK(unitriangular || a.diagonal(0, -2, -1).ne(0).all().item<bool>(), "trtrs got a singular matrix");
  const at::Tensor x = at::linalg_solve_triangular(transpose ? a.transpose(-2, -1) : a, as_columns(b),
                                                   upper != transpose, /*left=*/true, unitriangular);
  return std::make_tuple(by_columns(x), by_columns(a));
}

// The solution of an m x n system has max(m, n) rows: the squares of those past n sum to the residual.
// With it come the QR factors of `a`, or its LQ factors if m < n.
inline std::tuple<at::Tensor, at::Tensor> lstsq(const at::Tensor& b, const at::Tensor& a) {
  TORCH_CHECK(a.dim() == 2, "lstsq takes one matrix");
  const int64_t m = a.size(0), n = a.size(1);
  const at::Tensor right = as_columns(b);
  at::Tensor qr, tau, x;
  std::tie(qr, tau) = at::geqrf(m < n ? a.t() : a);
  const at::Tensor r = qr.narrow(0, 0, qr.size(1));
  TORCH_CHECK(r.diagonal().ne(0).all().item<bool>(), "lstsq needs a matrix of full rank");
  if (m < n) {
    x = at::linalg_solve_triangular(r.t(), right, /*upper=*/false);
    x = at::cat({x, at::zeros({n - m, x.size(1)}, x.options())});
    return std::make_tuple(at::ormqr(qr, tau, x), by_columns(qr.t()));
  }
  x = at::ormqr(qr, tau, right, /*left=*/true, /*transpose=*/true);
  x.narrow(0, 0, n).copy_(at::linalg_solve_triangular(r, x.narrow(0, 0, n), /*upper=*/true));
  return std::make_tuple(x, qr);
}

}  // namespace thc2aten

#endif
