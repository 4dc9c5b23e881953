// What CUDA 13 removed and has no successor for that CUDA 11 knows. Written by thc2aten; MIT licence.
#ifndef THC2ATEN_CUDA_H
#define THC2ATEN_CUDA_H

// NVRTC has neither the standard library nor the runtime's host functions.
#ifdef __CUDACC_RTC__
#include <cuda/std/type_traits>
#else
#include <cuda_runtime.h>

#include <stdexcept>
#include <type_traits>
#endif

namespace thc2aten {

#ifdef __CUDACC_RTC__
using ::cuda::std::common_type_t;
#else
using std::common_type_t;

// Stands for a removed field of cudaDeviceProp. A negative device is the current one.
inline int device_attribute(cudaDeviceAttr attribute, int device = -1) {
  int value = 0;
  cudaError_t status = device < 0 ? cudaGetDevice(&device) : cudaSuccess;
  if (status == cudaSuccess) status = cudaDeviceGetAttribute(&value, attribute, device);
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  return value;
}
#endif

template <typename Elem = void>
struct identity {
  using argument_type = Elem;
  using result_type = Elem;
  __host__ __device__ Elem operator()(const Elem& value) const { return value; }
};

template <>
struct identity<void> {
  template <typename Elem>
  __host__ __device__ Elem operator()(const Elem& value) const { return value; }
};

struct Sum {
  template <typename Left, typename Right>
  __host__ __device__ auto operator()(const Left& a, const Right& b) const -> decltype(a + b) { return a + b; }
};

struct Max {
  template <typename Left, typename Right>
  __host__ __device__ common_type_t<Left, Right> operator()(const Left& a, const Right& b) const {
    return b > a ? b : a;
  }
};

struct Min {
  template <typename Left, typename Right>
  __host__ __device__ common_type_t<Left, Right> operator()(const Left& a, const Right& b) const {
    return b < a ? b : a;
  }
};

struct Equality {
  template <typename Left, typename Right>
  __host__ __device__ bool operator()(const Left& a, const Right& b) const { return a == b; }
};

}  // namespace thc2aten

#endif  // THC2ATEN_CUDA_H
