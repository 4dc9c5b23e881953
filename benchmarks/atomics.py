"""gpuAtomicAdd's time over the atomics helper's, for 2^24 adds. Needs torch, nvcc and a GPU."""

import subprocess
import tempfile
from pathlib import Path

from torch.utils.cpp_extension import COMMON_NVCC_FLAGS, include_paths

HERE = Path(__file__).parent


def main() -> None:
    layouts = [f"{order}, 2^{bits} slots" for order in ("in order", "scattered") for bits in (12, 16, 22)]
    print("| Type | " + " | ".join(layouts) + " |\n" + "|---" * 7 + "|", flush=True)
    folders = [f"-I{folder}" for folder in (*include_paths(), HERE.parent / "src/thc2aten/headers")]
    with tempfile.TemporaryDirectory() as scratch:
        program = f"{scratch}/atomics"
        for defines in ([], ["-DTHC2ATEN_PAIRED_HALF_ATOMICS"]):
            flags = ["-std=c++20", "-O3", "-arch=native", *COMMON_NVCC_FLAGS, *folders, *defines]
            subprocess.run(["nvcc", *flags, HERE / "atomics.cu", "-o", program], check=True)
            subprocess.run([program], check=True)


if __name__ == "__main__":
    main()
