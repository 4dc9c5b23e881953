// TH's CPU BLAS calls on ATen, with the same arguments. Written by thc2aten; MIT licence.
//
// Matrices are column-major. With beta 0 the output may start uninitialised.
#ifndef THC2ATEN_BLAS_H
#define THC2ATEN_BLAS_H

#include <ATen/ATen.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

namespace thc2aten {
namespace blas {

// Keeps a scalar argument from taking part in deducing Elem.
template <typename Elem>
using Scalar = std::common_type_t<Elem>;

// The rows-by-columns matrix that `trans` makes of the memory.
template <typename Elem>
at::Tensor matrix(const Elem* data, int64_t rows, int64_t columns, int64_t leading, char trans = 'n') {
  if (trans != 'n' && trans != 'N') return matrix(data, columns, rows, leading).t();
  if (columns <= 1) leading = std::max<int64_t>(rows, 1);
  TORCH_CHECK(leading >= rows, "the leading dimension must be at least ", rows, ", but is ", leading);
  return at::from_blob(const_cast<Elem*>(data), {rows, columns}, {1, leading}, c10::CppTypeToScalarType<Elem>::value);
}

template <typename Elem>
at::Tensor vector(const Elem* data, int64_t size, int64_t increment) {
  if (size <= 1) increment = 1;
  TORCH_CHECK(increment >= 0, "an increment must not be negative, but is ", increment);
  return at::from_blob(const_cast<Elem*>(data), {size}, {increment}, c10::CppTypeToScalarType<Elem>::value);
}

template <typename Elem>
void gemm(char transa, char transb, int64_t m, int64_t n, int64_t k, Scalar<Elem> alpha, const Elem* a, int64_t lda,
          const Elem* b, int64_t ldb, Scalar<Elem> beta, Elem* c, int64_t ldc) {
  matrix(c, m, n, ldc).addmm_(matrix(a, m, k, lda, transa), matrix(b, k, n, ldb, transb), beta, alpha);
}

template <typename Elem>
void gemv(char trans, int64_t m, int64_t n, Scalar<Elem> alpha, const Elem* a, int64_t lda, const Elem* x, int64_t incx,
          Scalar<Elem> beta, Elem* y, int64_t incy) {
  if (trans != 'n' && trans != 'N') std::swap(m, n);
  vector(y, m, incy).addmv_(matrix(a, m, n, lda, trans), vector(x, n, incx), beta, alpha);
}

template <typename Elem>
void ger(int64_t m, int64_t n, Scalar<Elem> alpha, const Elem* x, int64_t incx, const Elem* y, int64_t incy, Elem* a,
         int64_t lda) {
  matrix(a, m, n, lda).addr_(vector(x, m, incx), vector(y, n, incy), 1, alpha);
}

template <typename Elem>
Elem dot(int64_t n, const Elem* x, int64_t incx, const Elem* y, int64_t incy) {
  return at::dot(vector(x, n, incx), vector(y, n, incy)).template item<Elem>();
}

template <typename Elem>
void axpy(int64_t n, Scalar<Elem> alpha, const Elem* x, int64_t incx, Elem* y, int64_t incy) {
  for (int64_t i = 0; i < n; ++i) y[i * incy] += alpha * x[i * incx];
}

template <typename Elem>
void scal(int64_t n, Scalar<Elem> alpha, Elem* x, int64_t incx) {
  for (int64_t i = 0; i < n; ++i) x[i * incx] = alpha == 0 ? 0 : alpha * x[i * incx];
}

template <typename Elem>
void copy(int64_t n, const Elem* x, int64_t incx, Elem* y, int64_t incy) {
  for (int64_t i = 0; i < n; ++i) y[i * incy] = x[i * incx];
}

template <typename Elem>
void swap(int64_t n, Elem* x, int64_t incx, Elem* y, int64_t incy) {
  for (int64_t i = 0; i < n; ++i) std::swap(x[i * incx], y[i * incy]);
}

}  // namespace blas
}  // namespace thc2aten

#endif  // THC2ATEN_BLAS_H
