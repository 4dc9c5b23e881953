"""What CUDA 12 and 13 removed from device code, the runtime and thrust."""
