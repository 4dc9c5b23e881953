"""What the rest of a project tells about a removed CUDA name."""

import pytest
from trees import plan, write

ON_DEVICE = "bool f(cudaPointerAttributes a) { return a.memoryType == cudaMemoryTypeDevice; }\n"
VOTE = "template <int N> __device__ int vote(int x) { return x < N ? __ballot(x) : 0; }\n"
OUTER = "template <int N> __device__ int count(int x) { return vote<N>(x); }\n"
KERNEL = "__global__ void run(int* x) { *x = count<4>(*x); }\n"


@pytest.mark.parametrize(("other", "fix"), [("", "safe"), ("__managed__ int shared;\n", "unsafe")])
def test_the_memory_type_differs_only_for_managed_memory(other, fix, tmp_path):
    findings = plan(write(tmp_path, {"a.cu": ON_DEVICE, "b.cu": other})).findings
    assert [(finding.rule, finding.fix) for finding in findings] == [("cuda-property", fix)]


@pytest.mark.parametrize(("text", "severity"), [(VOTE + OUTER, "warning"), (VOTE + OUTER + KERNEL, "error")])
def test_a_vote_stops_the_build_only_in_a_template_that_is_used(text, severity, tmp_path):
    findings = plan(write(tmp_path, {"a.cu": text})).findings
    assert [(finding.rule, finding.severity) for finding in findings] == [("warp-sync", severity)]
