// Times thc2aten::atomic_add beside ATen's gpuAtomicAdd. Run by atomics.py.
#include <ATen/cuda/Atomic.cuh>

#include <algorithm>
#include <cstdio>

#include "thc2aten_atomics.cuh"

constexpr unsigned kAdds = 1 << 24;

template <typename T, bool ours>
__global__ void add(T* slots, unsigned mask, bool scattered) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  T* slot = slots + ((scattered ? i * 2654435761u >> 8 : i) & mask);
  const T value = i >> 12 & 1 ? 1 : -1;
  if (ours) thc2aten::atomic_add(slot, value); else gpuAtomicAdd(slot, value);
}

template <typename T, bool ours>
float best_milliseconds(T* slots, unsigned count, bool scattered) {
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  float best = 1e9, taken;
  for (int run = 0; run < 7; ++run) {
    cudaMemset(slots, 0, count * sizeof(T));
    cudaEventRecord(start);
    add<T, ours><<<kAdds / 256, 256>>>(slots, count - 1, scattered);
    cudaEventRecord(stop);
    cudaEventSynchronize(stop);
    cudaEventElapsedTime(&taken, start, stop);
    best = std::min(best, taken);
  }
  return best;
}

// One row: gpuAtomicAdd's time over ours, for each layout.
template <typename T>
void compare(const char* name) {
  T* slots;
  cudaMalloc(&slots, sizeof(T) << 22);
  std::printf("| %s |", name);
  for (bool scattered : {false, true}) {
    for (unsigned count : {1 << 12, 1 << 16, 1 << 22}) {
      std::printf(" %.2f |", best_milliseconds<T, false>(slots, count, scattered) /
                                 best_milliseconds<T, true>(slots, count, scattered));
    }
  }
  std::printf("\n");
  cudaFree(slots);
}

int main() {
#ifdef THC2ATEN_PAIRED_HALF_ATOMICS
  compare<c10::Half>("half, paired");
#else
  compare<c10::Half>("half");
  compare<c10::BFloat16>("bfloat16");
  compare<float>("float");
  compare<double>("double");
  compare<int64_t>("int64");
  compare<int16_t>("int16");
  compare<uint8_t>("uint8");
#endif
  return cudaDeviceSynchronize() != cudaSuccess;
}
