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
float milliseconds(T* slots, unsigned count, bool scattered) {
  cudaEvent_t start, stop;
  cudaEventCreate(&start);
  cudaEventCreate(&stop);
  float taken;
  cudaMemset(slots, 0, count * sizeof(T));
  cudaEventRecord(start);
  add<T, ours><<<kAdds / 256, 256>>>(slots, count - 1, scattered);
  cudaEventRecord(stop);
  cudaEventSynchronize(stop);
  cudaEventElapsedTime(&taken, start, stop);
  return taken;
}

// Contended swaps vary a lot from run to run, so the two take turns and the median counts.
template <typename T>
float median_ratio(T* slots, unsigned count, bool scattered) {
  float ratios[41];
  for (float& ratio : ratios) {
    ratio = milliseconds<T, false>(slots, count, scattered);
    ratio /= milliseconds<T, true>(slots, count, scattered);
  }
  std::sort(std::begin(ratios), std::end(ratios));
  return ratios[20];
}

// One row: gpuAtomicAdd's time over ours, for each layout.
template <typename T>
void compare(const char* name) {
  T* slots;
  cudaMalloc(&slots, sizeof(T) << 22);
  std::printf("| %s |", name);
  for (bool scattered : {false, true}) {
    for (unsigned count : {1 << 12, 1 << 16, 1 << 22}) {
      std::printf(" %.2f |", median_ratio(slots, count, scattered));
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
