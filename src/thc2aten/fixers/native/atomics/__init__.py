"""`atomicAdd` on the types that CUDA lacks, and home-made overloads that clash or lose what they add."""
