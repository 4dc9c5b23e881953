// Sums values into buckets, as it would have been written for torch 1.0.
#include <torch/extension.h>

#include <THC/THC.h>
#include <THC/THCAtomics.cuh>
#include <THC/THCDeviceUtils.cuh>

extern THCState* state;

template <typename scalar_t>
__global__ void add_to_buckets(const scalar_t* values, const int* buckets, scalar_t* sums, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(sums + buckets[i], values[i]);
}

at::Tensor bucket_sum(at::Tensor values, at::Tensor buckets, int size) {
  AT_CHECK(values.type().is_cuda(), "values must be on the GPU");
  const int count = values.numel();
  THArgCheck(buckets.numel() == count, 2, "expected %d buckets", count);
  auto sums = at::zeros({size}, values.type());
  cudaStream_t stream = THCState_getCurrentStream(state);
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(values.type(), "bucket_sum", [&] {
    add_to_buckets<<<THCCeilDiv(count, 256), 256, 0, stream>>>(
        values.data<scalar_t>(), buckets.data<int>(), sums.data<scalar_t>(), count);
  });
  THCudaCheck(cudaGetLastError());
  return sums;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("bucket_sum", &bucket_sum); }
