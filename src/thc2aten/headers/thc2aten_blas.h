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

// Keeps a scalar argument from taking part in deducing T.
template <typename T>
using Scalar = std::common_type_t<T>;

// The rows-by-columns matrix that `trans` makes of the memory.
template <typename T>
at::Tensor matrix(const T* data, int64_t rows, int64_t columns, int64_t leading, char trans = 'n') {
  if (trans != 'n' && trans != 'N') return matrix(data, columns, rows, leading).t();
  if (columns <= 1) leading = std::max<int64_t>(rows, 1);
  TORCH_CHECK(leading >= rows, "the leading dimension must be at least ", rows, ", but is ", leading);
  return at::from_blob(const_cast<T*>(data), {rows, columns}, {1, leading}, c10::CppTypeToScalarType<T>::value);
}

template <typename T>
at::Tensor vector(const T* data, int64_t size, int64_t increment) {
  if (size <= 1) increment = 1;
  TORCH_CHECK(increment >= 0, "an increment must not be negative, but is ", increment);
  return at::from_blob(const_cast<T*>(data), {size}, {increment}, c10::CppTypeToScalarType<T>::value);
}

template <typename T>
void gemm(char transa, char transb, int64_t m, int64_t n, int64_t k, Scalar<T> alpha, const T* a, int64_t lda,
          const T* b, int64_t ldb, Scalar<T> beta, T* c, int64_t ldc) {
  matrix(c, m, n, ldc).addmm_(matrix(a, m, k, lda, transa), matrix(b, k, n, ldb, transb), beta, alpha);
}

template <typename T>
void gemv(char trans, int64_t m, int64_t n, Scalar<T> alpha, const T* a, int64_t lda, const T* x, int64_t incx,
          Scalar<T> beta, T* y, int64_t incy) {
  if (trans != 'n' && trans != 'N') std::swap(m, n);
  vector(y, m, incy).addmv_(matrix(a, m, n, lda, trans), vector(x, n, incx), beta, alpha);
}

template <typename T>
void ger(int64_t m, int64_t n, Scalar<T> alpha, const T* x, int64_t incx, const T* y, int64_t incy, T* a,
         int64_t lda) {
  matrix(a, m, n, lda).addr_(vector(x, m, incx), vector(y, n, incy), 1, alpha);
}

template <typename T>
T dot(int64_t n, const T* x, int64_t incx, const T* y, int64_t incy) {
  return at::dot(vector(x, n, incx), vector(y, n, incy)).template item<T>();
}

template <typename T>
void axpy(int64_t n, Scalar<T> alpha, const T* x, int64_t incx, T* y, int64_t incy) {
  for (int64_t i = 0; i < n; ++i) y[i * incy] += alpha * x[i * incx];
}

template <typename T>
void scal(int64_t n, Scalar<T> alpha, T* x, int64_t incx) {
  for (int64_t i = 0; i < n; ++i) x[i * incx] = alpha == 0 ? 0 : alpha * x[i * incx];
}

template <typename T>
void copy(int64_t n, const T* x, int64_t incx, T* y, int64_t incy) {
  for (int64_t i = 0; i < n; ++i) y[i * incy] = x[i * incx];
}

template <typename T>
void swap(int64_t n, T* x, int64_t incx, T* y, int64_t incy) {
  for (int64_t i = 0; i < n; ++i) std::swap(x[i * incx], y[i * incy]);
}

}  // namespace blas
}  // namespace thc2aten

#endif  // THC2ATEN_BLAS_H
