"""Finds the host compiler and the CUDA toolkit."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class InstalledToolkit:
    home: Path
    version: str
    architectures: tuple[int, ...]
    """What this nvcc can compile for, such as 86; empty if it cannot say."""


def host_compiler() -> list[str]:
    """The command that torch compiles C++ with."""
    try:
        return shlex.split(os.environ.get("CXX", "")) or ["c++"]
    except ValueError:
        return [os.environ["CXX"]]


def output_of(*command: str | Path) -> str:
    """Everything that a short query prints; nothing if the program cannot run."""
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=60,
            env={**os.environ, "LC_ALL": "C"},
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def assumed_cuda_home(search_path: str) -> Path:
    """Where torch takes the toolkit to be, rightly or not."""
    if named := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return Path(named)
    nvcc = shutil.which("nvcc", path=search_path)
    return Path(nvcc).parent.parent if nvcc else Path("/usr/local/cuda")


def find_toolkit(search_path: str) -> InstalledToolkit | None:
    home = assumed_cuda_home(search_path)
    nvcc = home / "bin/nvcc"
    release = re.search(r"release (\d+\.\d+)", output_of(nvcc, "--version"))
    if not release:
        return None
    if not (home / "include/cuda_runtime.h").exists():
        # This nvcc is a link or a wrapper, which misleads torch. The real one knows where it lives.
        settings = output_of(nvcc.resolve(), "--dryrun", "-E", "-x", "cu", os.devnull)
        if here := re.search(r"^#\$ _HERE_=(.+)$", settings, re.MULTILINE):
            home = Path(here[1]).parent
    architectures = re.findall(r"compute_(\d+)", output_of(nvcc, "--list-gpu-arch"))
    return InstalledToolkit(home, release[1], tuple(sorted(map(int, architectures))))
