// THC's BLAS calls on cuBLAS, with the same arguments. Written by thc2aten; MIT licence.
//
// Matrices are column-major. Each call runs on torch's current stream, in full float precision, and
// throws on failure. Half accumulates in float.
#ifndef THC2ATEN_CUBLAS_H
#define THC2ATEN_CUBLAS_H

#include <ATen/Context.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/util/Half.h>
#include <cublas_v2.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <type_traits>

#ifdef _MSC_VER
#pragma comment(lib, "cublas.lib")  // elsewhere the symbols resolve through torch
#endif

namespace thc2aten {
namespace cublas {

// The type of alpha and beta, and of the sums.
template <typename Elem>
using Sum = std::conditional_t<std::is_same<Elem, double>::value, double, float>;

template <typename Elem>
constexpr cudaDataType_t data_type() {
  return std::is_same<Elem, double>::value ? CUDA_R_64F : std::is_same<Elem, float>::value ? CUDA_R_32F : CUDA_R_16F;
}

template <typename Elem>
constexpr cublasComputeType_t compute_type() {
  return std::is_same<Elem, double>::value ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

inline void check(cublasStatus_t status) {
  TORCH_CHECK(status == CUBLAS_STATUS_SUCCESS, "cuBLAS error ", static_cast<int>(status));
}

inline cublasHandle_t handle() {
  at::NoTF32Guard full_precision;  // fetching the handle sets its math mode
  return at::cuda::getCurrentCUDABlasHandle();
}

inline int narrow(int64_t size) {
  TORCH_CHECK(size >= INT_MIN && size <= INT_MAX, "cuBLAS takes 32-bit sizes, but got ", size);
  return static_cast<int>(size);
}

inline cublasOperation_t operation(char trans) {
  const char lower = trans | 0x20;
  TORCH_CHECK(lower == 'n' || lower == 't' || lower == 'c', "trans must be n, t or c, but got ", trans);
  return lower == 'n' ? CUBLAS_OP_N : lower == 't' ? CUBLAS_OP_T : CUBLAS_OP_C;
}

// A single column's leading dimension is never used, but cuBLAS still checks it.
inline int leading(int64_t given, int64_t rows, int64_t columns, char trans = 'n') {
  if (operation(trans) != CUBLAS_OP_N) std::swap(rows, columns);
  return narrow(columns <= 1 ? std::max<int64_t>(rows, 1) : given);
}

template <typename Elem>
void gemm(char transa, char transb, int64_t m, int64_t n, int64_t k, Sum<Elem> alpha, const Elem* a, int64_t lda,
          const Elem* b, int64_t ldb, Sum<Elem> beta, Elem* c, int64_t ldc) {
  check(cublasGemmEx(handle(), operation(transa), operation(transb), narrow(m), narrow(n), narrow(k), &alpha,
                     a, data_type<Elem>(), leading(lda, m, k, transa), b, data_type<Elem>(), leading(ldb, k, n, transb),
                     &beta, c, data_type<Elem>(), leading(ldc, m, n), compute_type<Elem>(), CUBLAS_GEMM_DEFAULT));
}

// The arrays of pointers live in device memory.
template <typename Elem>
void gemm_batched(char transa, char transb, int64_t m, int64_t n, int64_t k, Sum<Elem> alpha, const Elem* const* a,
                  int64_t lda, const Elem* const* b, int64_t ldb, Sum<Elem> beta, Elem* const* c, int64_t ldc,
                  int64_t batches) {
  check(cublasGemmBatchedEx(handle(), operation(transa), operation(transb), narrow(m), narrow(n), narrow(k), &alpha,
                            reinterpret_cast<const void* const*>(a), data_type<Elem>(), leading(lda, m, k, transa),
                            reinterpret_cast<const void* const*>(b), data_type<Elem>(), leading(ldb, k, n, transb),
                            &beta, reinterpret_cast<void* const*>(c), data_type<Elem>(), leading(ldc, m, n),
                            narrow(batches), compute_type<Elem>(), CUBLAS_GEMM_DEFAULT));
}

template <typename Elem>
void gemm_strided_batched(char transa, char transb, int64_t m, int64_t n, int64_t k, Sum<Elem> alpha, const Elem* a,
                          int64_t lda, int64_t stride_a, const Elem* b, int64_t ldb, int64_t stride_b, Sum<Elem> beta,
                          Elem* c, int64_t ldc, int64_t stride_c, int64_t batches) {
  check(cublasGemmStridedBatchedEx(handle(), operation(transa), operation(transb), narrow(m), narrow(n), narrow(k),
                                   &alpha, a, data_type<Elem>(), leading(lda, m, k, transa), stride_a, b,
                                   data_type<Elem>(), leading(ldb, k, n, transb), stride_b, &beta, c, data_type<Elem>(),
                                   leading(ldc, m, n), stride_c, narrow(batches), compute_type<Elem>(),
                                   CUBLAS_GEMM_DEFAULT));
}

inline void gemv(char trans, int64_t m, int64_t n, float alpha, const float* a, int64_t lda, const float* x,
                 int64_t incx, float beta, float* y, int64_t incy) {
  check(cublasSgemv(handle(), operation(trans), narrow(m), narrow(n), &alpha, a, leading(lda, m, n), x,
                    narrow(incx), &beta, y, narrow(incy)));
}

inline void gemv(char trans, int64_t m, int64_t n, double alpha, const double* a, int64_t lda, const double* x,
                 int64_t incx, double beta, double* y, int64_t incy) {
  check(cublasDgemv(handle(), operation(trans), narrow(m), narrow(n), &alpha, a, leading(lda, m, n), x,
                    narrow(incx), &beta, y, narrow(incy)));
}

inline void ger(int64_t m, int64_t n, float alpha, const float* x, int64_t incx, const float* y, int64_t incy,
                float* a, int64_t lda) {
  check(cublasSger(handle(), narrow(m), narrow(n), &alpha, x, narrow(incx), y, narrow(incy), a, leading(lda, m, n)));
}

inline void ger(int64_t m, int64_t n, double alpha, const double* x, int64_t incx, const double* y, int64_t incy,
                double* a, int64_t lda) {
  check(cublasDger(handle(), narrow(m), narrow(n), &alpha, x, narrow(incx), y, narrow(incy), a, leading(lda, m, n)));
}

template <typename Elem>
Elem dot(int64_t n, const Elem* x, int64_t incx, const Elem* y, int64_t incy) {
  Elem result = 0;
  check(cublasDotEx(handle(), narrow(n), x, data_type<Elem>(), n == 1 ? 1 : narrow(incx), y, data_type<Elem>(),
                    n == 1 ? 1 : narrow(incy), &result, data_type<Elem>(), data_type<Sum<Elem>>()));
  return result;
}

// Before torch 1.0, THC took CUDA's own half, which has the same bits.
template <typename Elem>
void gemm(char transa, char transb, int64_t m, int64_t n, int64_t k, __half alpha, const __half* a, int64_t lda,
          const __half* b, int64_t ldb, __half beta, __half* c, int64_t ldc) {
  gemm<Elem>(transa, transb, m, n, k, __half2float(alpha), reinterpret_cast<const Elem*>(a), lda,
             reinterpret_cast<const Elem*>(b), ldb, __half2float(beta), reinterpret_cast<Elem*>(c), ldc);
}

template <typename Elem>
void gemm_strided_batched(char transa, char transb, int64_t m, int64_t n, int64_t k, __half alpha, const __half* a,
                          int64_t lda, int64_t stride_a, const __half* b, int64_t ldb, int64_t stride_b, __half beta,
                          __half* c, int64_t ldc, int64_t stride_c, int64_t batches) {
  gemm_strided_batched<Elem>(transa, transb, m, n, k, __half2float(alpha), reinterpret_cast<const Elem*>(a), lda,
                             stride_a, reinterpret_cast<const Elem*>(b), ldb, stride_b, __half2float(beta),
                             reinterpret_cast<Elem*>(c), ldc, stride_c, batches);
}

template <typename Elem>
__half dot(int64_t n, const __half* x, int64_t incx, const __half* y, int64_t incy) {
  return __float2half(dot<Elem>(n, reinterpret_cast<const Elem*>(x), incx, reinterpret_cast<const Elem*>(y), incy));
}

}  // namespace cublas
}  // namespace thc2aten

#endif  // THC2ATEN_CUBLAS_H
