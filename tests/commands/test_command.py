"""`migrate`, `rules` and `explain` as a user calls them."""

import json
import os
import pty
import subprocess
import sys

import jsonschema
import pytest
from trees import CURRENT, FIXTURES, LEGACY, ROOT, apply_patch, copy, git, plan, read, write

import thc2aten as package

UNFIXABLE = "void f() { THCudaTensor_sort(); }\n"
UNKNOWN = "#include <ATen/ATen.h>\ntemplate <typename T>\nvoid f(T x) { x.template data<float>(); }\n"


def test_in_place_then_nothing_to_do(thc2aten, tmp_path):
    write(tmp_path, {"a.cpp": LEGACY})
    first, second = thc2aten("migrate", "."), thc2aten("migrate", ".")
    assert (first.returncode, second.returncode) == (0, 0)
    assert first.stderr.endswith("\nMade 1 fix in 1 file:\n- at-check: 1\nNext: thc2aten verify .\n")
    assert second.stderr == "Nothing to change in 1 file.\n"
    assert read(tmp_path) == {"a.cpp": CURRENT.encode()}


@pytest.mark.parametrize(
    ("text", "flags", "status"),
    [
        (LEGACY, ["--diff"], 0),
        (LEGACY, ["--check"], 1),
        (LEGACY, ["--diff", "--check"], 1),
        (LEGACY, ["--check", "--ignore", "at-check"], 0),
        (LEGACY, ["--check", "--select", "data-ptr,int-list"], 0),
        (LEGACY, ["--check", "--exclude", "*.cpp"], 0),
        (CURRENT, ["--check"], 0),
        (UNFIXABLE, [], 1),
        (UNFIXABLE, ["--diff"], 1),
        (UNKNOWN, ["--check"], 0),
        (UNKNOWN, ["--check", "--unsafe-fixes"], 1),
        (LEGACY, ["--select", "no-such-rule"], 2),
        (LEGACY, ["missing.cu"], 2),
        (LEGACY, ["--extension", "x"], 2),
    ],
)
def test_exit_status_with_nothing_written(text, flags, status, thc2aten, tmp_path):
    write(tmp_path, {"a.cpp": text})
    assert thc2aten("migrate", ".", *flags).returncode == status
    assert read(tmp_path) == {"a.cpp": text.encode()}


def test_a_finding_shows_its_line_and_what_to_do(thc2aten, tmp_path):
    write(tmp_path, {"a.cpp": "/* \xe9 */\t" + UNFIXABLE})
    assert thc2aten("migrate", ".").stdout.splitlines()[:3] == [
        "a.cpp:1:20: th-api THCudaTensor_sort went with TH and THC",
        "  1 | /* \xe9 */ void f() { THCudaTensor_sort(); }",
        "    | " + " " * 19 + "^",
    ]


@pytest.mark.parametrize("tool", ["git", "patch"])
@pytest.mark.parametrize("folder", [".", "sub dir"])
def test_the_patch_applies_where_the_command_ran(tool, folder, thc2aten, tmp_path):
    trees = []
    for name in ("patched", "in_place"):
        copy(ROOT / "examples/bucket_sum", tmp_path / name / "sub dir/ext")
        odd = {
            'sub dir/na\xefve "x".cpp': LEGACY.rstrip(),
            "sub dir/dos.cpp": "\ufeff" + LEGACY.replace("\n", "\r\n"),
        }
        git(write(tmp_path / name, odd), "init")
        trees.append(tmp_path / name)
    apply_patch(
        tool, trees[0] / folder, thc2aten("migrate", ".", "--diff", cwd=trees[0] / folder, text=False).stdout
    )
    done = thc2aten("migrate", ".", cwd=trees[1] / folder)
    assert read(trees[0]) == read(trees[1])
    assert read(trees[0])["sub dir/dos.cpp"] == ("\ufeff" + CURRENT.replace("\n", "\r\n")).encode()
    assert "git add" in done.stderr and "GPUs dropped" in done.stderr


def test_a_path_outside_the_folder_gets_a_patch_relative_to_itself(thc2aten, tmp_path):
    write(tmp_path, {"there/a.cpp": LEGACY, "here/.keep": ""})
    done = thc2aten("migrate", "../there", "--output", "fix.patch", cwd=tmp_path / "here")
    assert f"relative to {tmp_path / 'there'}" in done.stderr
    assert read(apply_patch("patch", tmp_path / "there", (tmp_path / "here/fix.patch").read_bytes())) == {
        "a.cpp": CURRENT.encode()
    }


def test_an_edit_above_the_folder_names_where_to_run(thc2aten, tmp_path):
    script = (
        "from torch.utils.cpp_extension import load\nfrom flags import CXX\nload('m', [], extra_cflags=CXX)\n"
    )
    git(write(tmp_path, {"flags.py": "CXX = ['-std=c++11']\n", "op/jit.py": script}), "init")
    done = thc2aten("migrate", ".", "--diff", cwd=tmp_path / "op")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"Run the command from {tmp_path}\n" in done.stderr
    assert thc2aten("migrate", ".", cwd=tmp_path / "op").returncode == 0
    assert (tmp_path / "flags.py").read_text() == "CXX = []\n"


def test_editing_a_header_mends_the_files_that_leaned_on_it(thc2aten, tmp_path):
    tree = copy(FIXTURES / "legacy-include/before", tmp_path / "tree")
    thc2aten("migrate", "shared.h", cwd=tree)
    assert "<cfloat>" in (tree / "leans_on_shared.cpp").read_text()
    assert "THC/THC.h" in (tree / "pool.cu").read_text()


def test_atomics_keep_a_header_when_their_rule_is_off(thc2aten, tmp_path):
    tree = copy(FIXTURES / "half-atomic-add/before", tmp_path / "tree")
    thc2aten("migrate", ".", "--ignore", "half-atomic-add", cwd=tree)
    assert "<ATen/cuda/Atomic.cuh>" in (tree / "histogram.cu").read_text()


def test_an_existing_helper_header_is_kept(thc2aten, tmp_path):
    tree = write(
        copy(FIXTURES / "half-atomic-add/before", tmp_path / "tree"), {"thc2aten_atomics.cuh": "// mine\n"}
    )
    thc2aten("migrate", ".", cwd=tree)
    assert (tree / "thc2aten_atomics.cuh").read_text() == "// mine\n"


def test_json(thc2aten, tmp_path):
    write(tmp_path, {"a.cpp": LEGACY + UNFIXABLE})
    document = json.loads(thc2aten("migrate", ".", "--check", "--format", "json").stdout)
    fields = ("rule", "path", "line", "column", "severity", "fix")
    assert document["version"] == 1
    assert [[finding[field] for field in fields] for finding in document["findings"]] == [
        ["at-check", "a.cpp", 2, 24, "error", "safe"],
        ["th-api", "a.cpp", 3, 12, "error", None],
    ]


def test_sarif_fits_its_schema(thc2aten, tmp_path):
    write(tmp_path, {"a b.cpp": LEGACY + UNFIXABLE, "binary.cu": b"\0\1"})
    document = json.loads(thc2aten("migrate", ".", "--check", "--format", "sarif").stdout)
    jsonschema.validate(document, json.loads((ROOT / "tests/schemas/sarif-2.1.0.json").read_bytes()))
    results = document["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ["at-check", "th-api"]
    assert results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b.cpp"


def test_github_annotations(thc2aten, tmp_path):
    write(tmp_path, {"a,b.cpp": UNFIXABLE})
    line = thc2aten("migrate", ".", "--format", "github").stdout
    assert line.startswith("::error file=a%2Cb.cpp,line=1,col=12,title=th-api::THCudaTensor_sort went")


@pytest.mark.parametrize("form", ["text", "github"])
def test_names_and_source_text_stay_text(form, thc2aten, tmp_path):
    write(
        tmp_path,
        {
            "::stop-commands::x\n::error::[red]\x1b[2J.cu": UNFIXABLE.rstrip()
            + " // \x1b]0;x\x07 ##[error] [/b]\n"
        },
    )
    done = thc2aten("migrate", ".", "--format", form)
    output = done.stdout + done.stderr
    assert "[red]" in output and not {"\x1b", "\x07"} & set(output) and "##[" not in output
    assert sum(line.lstrip().startswith("::") for line in output.splitlines()) == (form == "github")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal(no_color, coloured, tmp_path):
    write(tmp_path, {"a.cpp": LEGACY})
    reader, terminal = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run(
        [sys.executable, "-m", "thc2aten", "migrate", ".", "--diff"],
        cwd=tmp_path,
        stdout=terminal,
        env=environment,
    )
    assert (b"\x1b[32m+" in os.read(reader, 4096)) == coloured


def test_progress_shows_on_a_terminal(tmp_path):
    write(tmp_path, {f"{n}.cpp": CURRENT for n in range(100)})
    reader, terminal = pty.openpty()
    subprocess.run([sys.executable, "-m", "thc2aten", "migrate", "."], cwd=tmp_path, stderr=terminal)
    assert b"100 of 100 files" in os.read(reader, 4096)


@pytest.mark.parametrize("arguments", [["rules"], ["migrate", ".", "--diff"]])
def test_a_closed_pipe_is_no_traceback(arguments, tmp_path):
    write(tmp_path, {"a.cpp": LEGACY})
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", "thc2aten", *arguments], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE
    )
    assert done.stderr == b""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_output_is_the_same_for_any_jobs(method, thc2aten, tmp_path):
    for number in range(20):
        for rule in ("legacy-include", "thc-state-parameter", "half-atomic-add"):
            copy(FIXTURES / rule / "before", tmp_path / f"{rule}{number}")
    write(tmp_path, {f"wrappers/{number}.py": "from torch._six import inf\n" for number in range(130)})
    start = f"import multiprocessing as m, thc2aten.cli as c; m.set_start_method({method!r}); c.main()"
    many = subprocess.run(
        [sys.executable, "-c", start, "migrate", ".", "--diff", "--check", "-j2"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    one = thc2aten("migrate", ".", "--diff", "--check", "-j1")
    assert (many.stdout, many.stderr) == (one.stdout, one.stderr)
    assert one.stdout.count("+++ ") == 370


def test_a_worker_that_dies_changes_nothing(tmp_path):
    write(tmp_path, {f"{number}.cpp": LEGACY for number in range(130)})
    start = (
        "import multiprocessing as m, os, thc2aten.cli as c, thc2aten.migration.workers as w;"
        "m.set_start_method('fork'); w._start = lambda *_: os._exit(9); c.main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", start, "migrate", ".", "-j2"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "a worker died" in done.stderr
    assert {path.read_text() for path in tmp_path.glob("*.cpp")} == {LEGACY}


def test_rules_explain_version_and_completion(thc2aten):
    assert "thc-ceil-div" in thc2aten("rules").stdout
    assert "2048" in thc2aten("explain", "half-atomic-add").stdout
    assert "Did you mean 'thc-ceil-div'?" in thc2aten("explain", "thc-ceildiv").stderr
    assert thc2aten("--version").stdout == f"thc2aten {package.__version__}\n"
    asking = {
        "_THC2ATEN_COMPLETE": "complete_bash",
        "COMP_WORDS": "thc2aten explain thc-c",
        "COMP_CWORD": "2",
    }
    assert "thc-ceil-div" in thc2aten(env={**os.environ, **asking}).stdout


def test_the_python_entry_point_writes_nothing(tmp_path):
    result = package.migrate(write(tmp_path, {"a.cpp": LEGACY}))
    assert [(finding.rule, finding.line, finding.fixed) for finding in result.findings] == [
        ("at-check", 2, True)
    ]
    assert read(tmp_path) == {"a.cpp": LEGACY.encode()}
    assert read(apply_patch("git", result.base, result.patch)) == {"a.cpp": CURRENT.encode()}
    with pytest.raises(package.Thc2atenError, match="no such file"):
        package.migrate(tmp_path / "absent")


@pytest.mark.build
def test_only_clang_settles_a_deduced_receiver(thc2aten, tmp_path, torch_python):
    text = """#include <ATen/core/Tensor.h>
struct Blob { template <typename T> T* data(); };
template <typename T> T pass(T x) { return x; }
void f(at::Tensor x, Blob blob) { pass(x).data<float>(); pass(blob).data<int>(); }
"""
    write(tmp_path, {"a.cu": text})
    assert thc2aten("migrate", ".", "--format", "json").stdout.count("--clang may settle it") == 2
    assert thc2aten("migrate", ".", "--clang", "--python", torch_python).stdout == ""
    assert (tmp_path / "a.cu").read_text() == text.replace("data<float>", "data_ptr<float>")


@pytest.mark.build
def test_verify_builds_the_patched_copy(thc2aten, tmp_path, torch_python):
    files = {
        "m.cpp": """#include <Python.h>
#include <TH/TH.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "m"};
PyMODINIT_FUNC PyInit_m() { THAssert(definition.m_name); return PyModule_Create(&definition); }
""",
        "setup.py": """from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension
setup(ext_modules=[CppExtension("m", ["m.cpp"])], cmdclass={"build_ext": BuildExtension})
""",
    }
    tree = write(tmp_path / "tree", files)
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    options = [
        "--python",
        torch_python,
        "--run",
        "cd /; PYTHONPATH= python -c 'import torch, m; print(m.__name__ * 3)'",
    ]
    assert thc2aten("migrate", "tree", *options).returncode == 2
    assert thc2aten("migrate", "tree", "--verify", "--probe").returncode == 2
    done = thc2aten("migrate", "tree", "--diff", "--verify", *options, env=environment)
    assert done.returncode == 0 and "builds and imports" in done.stderr and "mmm" in done.stderr
    assert done.stdout.startswith("--- a/tree/m.cpp")
    assert read(tree) == {name: text.encode() for name, text in files.items()}


def test_the_summary_mentions_old_build_products(thc2aten, tmp_path):
    tree = write(
        copy(ROOT / "examples/bucket_sum", tmp_path / "tree"), {"build/temp.linux/bucket_sum.o": "old"}
    )
    summary = thc2aten("migrate", ".", cwd=tree).stderr
    assert "rm -rf build/temp.linux && python setup.py build_ext --inplace" in summary


def test_a_large_project_gets_the_fixes_that_a_small_one_does(tmp_path):
    for rule in ("std-name-clash", "legacy-function"):
        small, large = (
            copy(FIXTURES / rule / "before", tmp_path / rule / size) for size in ("small", "large")
        )
        write(large, {f"more/{number}.{suffix}": "\n" for number in range(60) for suffix in ("py", "cpp")})
        assert plan(large).patch == plan(small).patch != b""
