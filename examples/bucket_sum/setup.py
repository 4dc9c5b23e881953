from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

nvcc_flags = ["-O3", "-std=c++11", "-gencode", "arch=compute_52,code=sm_52"]

setup(
    name="bucket_sum",
    ext_modules=[CUDAExtension("bucket_sum", ["bucket_sum.cu"], extra_compile_args={"cxx": [], "nvcc": nvcc_flags})],
    cmdclass={"build_ext": BuildExtension},
)
