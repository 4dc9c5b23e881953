"""What decides a fix may stand in another file than the fault."""

from trees import plan, write

TORCH = "#include <torch/extension.h>\n"


def fixed(result, rule):
    return [finding.fixed for finding in result.findings if finding.rule == rule]


def test_a_selected_caller_takes_part_though_its_include_leads_elsewhere(tmp_path):
    call = "void f(at::Tensor x) { go(at::globalContext().lazyInitCUDA(), x.data_ptr<float>()); }\n"
    files = {
        "include/ops.h": "#include <THC/THC.h>\n#include <ATen/ATen.h>\nvoid go(THCState* s, float* p);\n",
        "src/old/ops.h": "int z;\n",
        "src/k.cu": '#include "../include/ops.h"\nvoid go(THCState* s, float* p) { p[0] = 1; }\n',
        "src/b.cpp": f"{TORCH}#include <ops.h>\n{call}",
        "setup.py": "",
    }
    assert fixed(plan(write(tmp_path, files), "src/b.cpp"), "thc-state-parameter") == [True]


def test_a_header_may_be_all_that_names_thrust(tmp_path):
    files = {
        "pair.h": "#include <thrust/tuple.h>\ntypedef thrust::tuple<float, int> Pair;\n",
        "a.cu": '#include "pair.h"\n__device__ float f(Pair p) { return p.get<0>(); }\n',
        "b.cu": '#include "pair.h"\ntemplate <class T> float g(T p) { return p.template get<0>(); }\n',
    }
    assert fixed(plan(write(tmp_path, files)), "thrust-tuple-get") == [True]


def test_an_allocator_of_managed_memory_may_be_fetched_by_name(tmp_path):
    test = "bool f(cudaPointerAttributes a) { return a.memoryType == cudaMemoryTypeDevice; }\n"
    assert fixed(plan(write(tmp_path, {"a.cu": TORCH + test})), "cuda-property") == [True]
    write(tmp_path, {"b.cu": 'void* g() { return dlsym(0, "cudaMallocManaged"); }\n'})
    assert fixed(plan(tmp_path), "cuda-property") == [False]
