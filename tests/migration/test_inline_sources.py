"""C++ and CUDA in the strings that load_inline compiles."""

import pytest
from trees import migrate, plan, read, write

LOADER = """from torch.utils.cpp_extension import load_inline
from kernels import CODE
ops = load_inline("ops", %s)
"""
OLD = "float first(at::Tensor x) { AT_CHECK(x.dim()); return x.data<float>()[0]; }"
NEW = "float first(at::Tensor x) { TORCH_CHECK(x.dim()); return x.data_ptr<float>()[0]; }"
HALF = """
__global__ void add(at::Half* x) { atomicAdd(x, x[1]); }
void check(int n) { THAssert(n); }
"""


@pytest.mark.parametrize(
    "given", ["CODE", "[CODE]", "'', cuda_sources='// a;' + CODE", "cpp_sources=CODE % ()"]
)
@pytest.mark.parametrize("quotes", ['"%s"', "r'''\n%s\n'''"])
def test_a_string_is_migrated_where_it_stands(given, quotes, tmp_path):
    write(tmp_path, {"ops.py": LOADER % given, "kernels.py": f"CODE = {quotes % OLD}\n"})
    migrate(tmp_path)
    assert read(tmp_path)["kernels.py"].decode() == f"CODE = {quotes % NEW}\n"
    assert not plan(tmp_path).findings


def test_a_header_that_a_fix_needs_goes_into_the_string(tmp_path):
    code = "#include <THC/THC.h>\nvoid f() { THCudaCheck(cudaGetLastError()); }\n"
    write(tmp_path, {"ops.py": LOADER % "'', CODE", "kernels.py": f"CODE = '''\n{code}'''\n"})
    migrate(tmp_path)
    fixed = "#include <c10/cuda/CUDAException.h>\nvoid f() { C10_CUDA_CHECK(cudaGetLastError()); }\n"
    assert read(tmp_path)["kernels.py"].decode() == f"CODE = '''\n{fixed}'''\n"


@pytest.mark.parametrize(
    "string",
    [
        f"'''{HALF}'''",
        "'void f(at::Tensor x) { THCudaCheck(cudaGetLastError()); }'",
        """'''void f(at::Tensor x) {{ THError("%d rows", 1); }}'''""",
    ],
    ids=["a helper header", "a new line", "a sign that may be filled in"],
)
def test_fixes_that_do_not_fit_the_string_are_left_to_a_person(string, tmp_path):
    result = plan(write(tmp_path, {"ops.py": LOADER % "'', CODE", "kernels.py": f"CODE = {string}\n"}))
    assert result.patch == b""
    assert any(f.severity == "error" and "move the code to a file" in f.message for f in result.findings)


def test_no_header_goes_into_statements_that_unseen_code_surrounds(tmp_path):
    given = "'', open('head.cu').read() + CODE + open('tail.cu').read()"
    body = "CODE = '''\n  THCudaCheck(cudaGetLastError());\n  return torch::ones(1);\n'''\n"
    result = plan(write(tmp_path, {"ops.py": LOADER % given, "kernels.py": body}))
    assert result.patch == b""
    assert any("move the code to a file" in f.message for f in result.findings)


def test_a_string_that_nothing_compiles_stays(tmp_path):
    files = {"ops.py": LOADER % "CODE", "kernels.py": f"CODE = '{NEW}'\nHISTORY = '{OLD}'\n"}
    assert plan(write(tmp_path, files)).findings == []


@pytest.mark.parametrize("given", ["self.SOURCE", "Base.SOURCE", "[type(self).SOURCE]"])
def test_a_class_attribute_is_followed(given, tmp_path):
    text = f"""from torch.utils.cpp_extension import load_inline
class Other:
    SOURCE = "void g() {{ AT_CHECK(true); }}"
class Base:
    SOURCE = "{OLD}"
class Same(Base):
    def __init__(self):
        self.ops = load_inline("ops", cpp_sources={given})
"""
    migrate(write(tmp_path, {"ops.py": text}))
    assert read(tmp_path)["ops.py"].decode() == text.replace(OLD, NEW)


def test_an_escaped_line_end_ends_a_comment(tmp_path):
    text = 'CODE = "// the first\\n%s\\nconst char *s = \\"AT_CHECK(1);\\";"\n'
    migrate(write(tmp_path, {"ops.py": LOADER % "CODE", "kernels.py": text % OLD}))
    assert read(tmp_path)["kernels.py"].decode() == text % NEW


def test_a_name_that_another_string_defines_is_not_rewritten(tmp_path):
    kernels = """\
OWN = "#define AT_CHECK(c) if (!(c)) return 0"
CODE = [OWN, "int f(at::Tensor x) { AT_CHECK(x.dim()); return 1; }"]
"""
    assert plan(write(tmp_path, {"ops.py": LOADER % "CODE", "kernels.py": kernels})).patch == b""


@pytest.mark.parametrize(
    "code",
    [
        "BODY = '''\n%s\n'''\nCODE = 'namespace ops {' + BODY + '}'",
        "CODE = '''%s'''",
        "CODE = '''#include <vector>\\n\n%s'''",
    ],
    ids=["between braces", "on the line of other code", "inside an escape"],
)
def test_a_header_is_not_added_where_it_cannot_stand(code, tmp_path):
    kernels = code % "void f(at::Tensor x) { THCudaCheck(cudaGetLastError()); }" + "\n"
    result = plan(write(tmp_path, {"ops.py": LOADER % "'', CODE", "kernels.py": kernels}))
    assert result.patch == b""
    assert any("move the code to a file" in finding.message for finding in result.findings)


def test_text_that_python_replaces_stays(tmp_path):
    files = {"ops.py": LOADER % "CODE.replace('data<float>', 'data<int>')", "kernels.py": f"CODE = '{OLD}'\n"}
    migrate(write(tmp_path, files))
    assert OLD in read(tmp_path)["kernels.py"].decode()
    assert plan(tmp_path).findings


def test_text_that_a_wrappers_caller_replaces_stays(tmp_path):
    loader = """from torch.utils.cpp_extension import load_inline
SOURCE = "float* f(at::Tensor x) { return x.data<float>(); }"
module = load_inline("m", SOURCE)
"""
    assert plan(write(tmp_path, {"op.py": loader})).patch
    variant = 'import op, tools\ntools.cached_load_inline(op.SOURCE.replace("data<float>", "data<double>"))\n'
    assert plan(write(tmp_path, {"variant.py": variant})).patch == b""
