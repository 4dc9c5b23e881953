"""Times `thc2aten migrate --diff` beside one ast-grep scan, then the hook and memory.

    python benchmarks/speed.py TREE...

A TREE is any large folder of extension code; it is only read. The hook and memory are measured on
copies of the first. Needs `pip install ast-grep-cli`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent
MIGRATE = [BIN / "thc2aten", "migrate"]
NATIVE = (".cu", ".cuh", ".cpp", ".cc", ".cxx", ".c", ".h", ".hpp")
# The dozen commonest rewrites, as far as ast-grep can express them.
REWRITES = {
    "$X.data<$T>()": "$X.data_ptr<$T>()",
    "$X.type().is_cuda()": "$X.is_cuda()",
    "$X.type().scalarType()": "$X.scalar_type()",
    "AT_CHECK($$$A)": "TORCH_CHECK($$$A)",
    "AT_ASSERTM($$$A)": "TORCH_CHECK($$$A)",
    "AT_ERROR($$$A)": "TORCH_CHECK(false, $$$A)",
    "THCudaCheck($A)": "C10_CUDA_CHECK($A)",
    "THCCeilDiv($A, $B)": "at::ceil_div($A, $B)",
    "THCState_getCurrentStream($S)": "at::cuda::getCurrentCUDAStream()",
    "THCudaMalloc($S, $N)": "c10::cuda::CUDACachingAllocator::raw_alloc($N)",
} | {
    f"{dispatch}($X.type(), $$$A)": f"{dispatch}($X.scalar_type(), $$$A)"
    for dispatch in ("AT_DISPATCH_FLOATING_TYPES", "AT_DISPATCH_FLOATING_TYPES_AND_HALF")
}
PYTHON_REWRITES = {
    "np.float": "float",
    "np.int": "int",
    "collections.Iterable": "collections.abc.Iterable",
    "collections.Sequence": "collections.abc.Sequence",
    "torch._six.PY3": "True",
    "torch.hub._download_url_to_file": "torch.hub.download_url_to_file",
    "torch.solve($B, $A)": "torch.linalg.solve($A, $B)",
    "torch.symeig($A)": "torch.linalg.eigh($A)",
    "torch.zeros_like($X)": "torch.zeros_like($X, memory_format=torch.contiguous_format)",
    "F.grid_sample($X, $G)": "F.grid_sample($X, $G, align_corners=True)",
    "$X.masked_select($M)": "$X.masked_select($M.bool())",
    "$X.data[0]": "$X.item()",
}


def measure(command: list[object], folder: Path) -> tuple[float, float]:
    """Wall seconds, and the largest process's peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def medians(runs: int, *jobs: tuple[list[object], Path]) -> list[float]:
    """The commands take turns, so that a busy moment costs them alike."""
    rounds = [[measure(*job)[0] for job in jobs] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def ast_grep(scratch: Path) -> list[object]:
    (scratch / "rules").mkdir()
    for number, (pattern, fix) in enumerate(REWRITES.items()):
        context = {"context": f"void f() {{ {pattern}; }}", "selector": "call_expression"}
        rule = {"id": f"r{number}", "language": "cpp", "rule": {"pattern": context}, "fix": fix}
        (scratch / f"rules/{number}.yml").write_text(json.dumps(rule))
    for number, (pattern, fix) in enumerate(PYTHON_REWRITES.items()):
        rule = {"id": f"p{number}", "language": "python", "rule": {"pattern": pattern}, "fix": fix}
        (scratch / f"rules/p{number}.yml").write_text(json.dumps(rule))
    configuration = {"ruleDirs": ["rules"], "languageGlobs": {"cpp": [f"*{suffix}" for suffix in NATIVE]}}
    (scratch / "sgconfig.yml").write_text(json.dumps(configuration))
    return [BIN / "ast-grep", "scan", "--config", scratch / "sgconfig.yml", "."]


def content(tree: Path, suffixes: tuple[str, ...]) -> bytes:
    return b"".join(
        path.read_bytes() for path in tree.rglob("*") if path.suffix in suffixes and path.is_file()
    )


def row(name: str, ours: float, other: float) -> None:
    print(f"| {name} | {ours:.3f} s | {other:.3f} s | {ours / other:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("trees", type=Path, nargs="+")
    trees = [tree.resolve() for tree in parser.parse_args().trees]
    print("| Measure | thc2aten | Compared with | Ratio |\n|---|---|---|---|")
    diff = [*MIGRATE, ".", "--diff"]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scan = ast_grep(scratch)
        bare = [sys.executable, "-c", "import typer"]
        for tree in trees:
            native, python = (len(content(tree, suffixes)) / 1e6 for suffixes in (NATIVE, (".py",)))
            title = f"{tree.name} ({native:.1f} MB native, {python:.1f} MB Python), and ast-grep"
            ours, peer, start_up = medians(11, (diff, tree), (scan, tree), (bare, tree))
            row(title, ours, peer)
            row(f"{tree.name}, and `import typer`", ours, start_up)

        tree, lines = trees[0], content(trees[0], NATIVE).count(b"\n")
        large = scratch / "large"
        copies = -(-1_000_000 // lines)
        for number in range(copies):
            shutil.copytree(tree, large / str(number), symlinks=True, ignore=shutil.ignore_patterns(".git"))
        subprocess.run(["git", "init", "--quiet", large], check=True)
        (large / "clean.cu").write_text(
            "#include <ATen/ATen.h>\nfloat* f(at::Tensor x) { return x.data_ptr<float>(); }\n"
        )
        row(
            "The hook on a clean file, and `import typer`",
            *medians(21, ([*MIGRATE, "clean.cu"], large), (bare, large)),
        )

        peak = measure([*diff, "--jobs", 1], large)[1]
        print(f"\nPeak memory for {copies * lines} native lines in one process: {peak:.0f} MB")


if __name__ == "__main__":
    main()
