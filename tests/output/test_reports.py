"""What a person reads: the description of a pull request, the summary, `explain` and the advice."""

import json

import pytest
from trees import CURRENT, FFI, LEGACY, plan, repository, write

from thc2aten.commands.rules import explain
from thc2aten.core.errors import Thc2atenError
from thc2aten.output.description import Description

SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CppExtension
setup(ext_modules=[CppExtension("m", ["a.cpp"], extra_compile_args=[{}])])
"""
MIXED = {
    "a.cpp": LEGACY
    + "void g(at::Tensor x) { AT_CHECK(x.data<float>()); }\nvoid h() { THCudaTensor_sort(); }\n",
    "k.cu": "__global__ void k(float* x) {\n  x[0] = __shfl(x[1], 0);\n  x[1] = cub::Max()(x[2], x[3]);\n}\n",
    "setup.py": SETUP.format(""),
}
OWN_RULE = '[[rule]]\nid = "ours"\nseverity = "error"\nsummary = "OLD is retired"\nrename = { OLD = "NEW" }\n'


def sections(markdown):
    return dict(part.strip().split("\n\n", 1) for part in markdown.split("\n## ")[1:])


def test_the_description_of_a_pull_request(thc2aten, tmp_path):
    write(tmp_path, MIXED)
    planned = thc2aten("migrate", ".", "--check", "--format", "markdown").stdout
    assert thc2aten("migrate", ".", "--format", "markdown").stdout == planned
    found = sections(planned)
    assert "| torch 1.5 | `at-check` |" in found["What was broken"]
    assert "data-ptr" not in found["What was broken"]
    assert "only if every lane" in found["Edits to review"] and "`k.cu` line 2" in found["Edits to review"]
    assert "| 2 | AT_CHECK" in found["Mechanical edits"] and "warp-sync" not in found["Mechanical edits"]
    assert "| 1 | data\\<T>() is deprecated" in found["Mechanical edits"]
    assert found["New files"] == "- `MANIFEST.in`\n- `thc2aten_cuda.h`"
    assert "`a.cpp` line 4: THCudaTensor_sort went" in found["What is left"]
    assert found["Verification"].startswith("Nothing was built or run.")
    assert "python setup.py develop" in found["How to build"]


def test_an_unwritten_port_is_described_with_its_new_build(thc2aten, tmp_path):
    repository(tmp_path, {**FFI, ".gitignore": "*.c\n"})
    found = sections(thc2aten("migrate", ".", "--output", "fix.patch", "--format", "markdown").stdout)
    assert "`src/m.cpp`, which was `src/m.c`" in found["New files"]
    assert "python build.py" in found["How to build"]
    assert "What is left" not in found


def test_source_text_stays_inside_its_cell(thc2aten, tmp_path):
    write(tmp_path, {"a.cpp": '#include "THC/THC`a|<b>x</b>`|.h"\n' + LEGACY})
    table = sections(thc2aten("migrate", ".", "--format", "markdown").stdout)["What was broken"]
    assert "<b>" in table
    assert {row.replace(r"\|", "").count("|") for row in table.splitlines()} == {4}


def test_names_and_logs_cannot_break_out_of_the_markup(tmp_path):
    result = plan(write(tmp_path, {"a`<b>\n# c.cpp": "void f() { THCudaTensor_sort(); }\n"}))
    facts = result.findings, result.skipped, result.changes, result.rules, result.base
    text = "\n".join(Description(*facts, build=[], verified=["FAIL m", "```"]).lines())
    assert r"`a\x60<b>\n# c.cpp` line 1" in text
    assert sections(text)["Verification"].startswith("``````text\nFAIL m\n```\n``````\n")


@pytest.mark.parametrize(
    ("key", "reason"),
    [("", None), ('review = "NEW rounds up."', "NEW rounds up."), ('fix = "unsafe"', "had to be guessed.")],
)
def test_the_summary_sets_apart_what_the_rule_says_to_review(key, reason, thc2aten, tmp_path):
    write(tmp_path, {"team/ours.toml": OWN_RULE + key, "a.cpp": LEGACY + "int a = OLD;\nint b = OLD;\n"})
    summary = thc2aten("migrate", "a.cpp", "--rules", "team", "--unsafe-fixes").stderr
    mechanical, _, to_review = summary.partition("Review 2 of them")
    assert "- at-check: 1\n" in mechanical and ("ours" in mechanical) == (reason is None)
    assert reason is None or f"{reason}\n    a.cpp:3, 4\n" in to_review


def test_sarif_describes_shipped_and_own_rules(thc2aten, tmp_path):
    write(tmp_path, {"team/ours.toml": OWN_RULE, "a.cpp": LEGACY + "int a = OLD;\n"})
    document = json.loads(thc2aten("migrate", ".", "--check", "--rules", "team", "--format", "sarif").stdout)
    shipped, own = document["runs"][0]["tool"]["driver"]["rules"]
    assert "is a bare `if`" in shipped["fullDescription"]["text"]
    assert "TORCH_CHECK(n > 0" in shipped["help"]["text"] and shipped["help"]["markdown"].startswith("## ")
    assert own["fullDescription"]["text"] == "OLD is retired."


def test_a_path_with_no_source_says_so(thc2aten, tmp_path):
    write(tmp_path, {"docs/notes.txt": "", "src/a.cpp": CURRENT})
    said = "passed over: docs holds no C, C++, CUDA, Python or build file\n"
    alone = thc2aten("migrate", "docs")
    assert (alone.returncode, alone.stderr) == (0, said + "No source was read.\n")
    assert thc2aten("migrate", "docs", "src").stderr == said + "Nothing to change in 1 file.\n"


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("THCudaCheck", "thc-cuda-check"),
        ("AT_CHECK", "at-check"),
        ("AT_ASSERTM", "at-assert"),
        ("CHECK_EQ", "check-eq"),
        ("THCudaTensor_sort", "th-api"),
        ("THC/THC.h", "legacy-include"),
        ("__ballot", "warp-sync"),
        ("clockRate", "cuda-property"),
        ("torch::linalg::linalg_norm", "linalg-namespace"),
        ("cudaConfigureCall", "Its successor is cudaLaunchKernel.\n\ncuda-removed-call"),
        ("torch.utils.ffi", "ffi-port"),
        ("torch.gesv", "removed-call"),
        ("np.float", "numpy.float: use float.\n\nremoved-import"),
        ("grid_sample", "align-corners"),
        ("xrange", "xrange: use range."),
        ("load_lua", "torch.utils.serialization.load_lua: torch no longer reads"),
    ],
)
def test_explain_takes_a_name(name, start, capsys):
    explain(name)
    assert capsys.readouterr().out.startswith(start)


@pytest.mark.parametrize("name", ["np.zeros", "np.norm", "my_kernel", ""])
def test_explain_refuses_a_name_that_no_rule_knows(name):
    with pytest.raises(Thc2atenError, match="unknown rule"):
        explain(name)


@pytest.mark.parametrize(
    ("wrapper", "reported"),
    [("from cffi import FFI\nffi = FFI()\nprint(ffi)\n", False), ("# no cffi\n", True)],
)
def test_cffi_is_called_needless_only_if_nothing_imports_it(wrapper, reported, tmp_path):
    findings = plan(write(tmp_path, {**FFI, "README.md": "pip install cffi\n", "op.py": wrapper})).findings
    assert any("cffi is no longer needed" in finding.message for finding in findings) == reported


@pytest.mark.parametrize(("value", "severity"), [(0, "error"), (1, "warning")])
def test_only_the_old_abi_is_called_broken(value, severity, tmp_path):
    write(tmp_path, {"setup.py": SETUP.format(f'"-D_GLIBCXX_USE_CXX11_ABI={value}"')})
    assert [(f.rule, f.severity) for f in plan(tmp_path).findings] == [("build-abi", severity)]
