__host__ __device__ int factor() { return 3; }
