"""Long build scripts, and flags that come a long way."""

import pytest
from trees import migrate, write

HEAD = "from setuptools import setup\nfrom torch.utils.cpp_extension import BuildExtension, CUDAExtension\n"
EXTENSION = "CUDAExtension('e', ['a.cu'], extra_compile_args=f)"
OLD = "'-std=c++14'"


def migrated(folder, body, extensions=EXTENSION, **others):
    script = f"{HEAD}{body}setup(ext_modules=[{extensions}], cmdclass={{'build_ext': BuildExtension}})\n"
    files = {"setup.py": script, "a.cu": "#include <torch/extension.h>\n"}
    result = migrate(write(folder, files | {f"{name}.py": text for name, text in others.items()}))
    assert not result.skipped
    return result


def lines(template, count):
    return "".join(template.format(n=n, following=n + 1) for n in range(count))


@pytest.mark.parametrize(
    "body",
    [
        f"f = [{OLD}]\n" + lines("f = f + ['-D{n}']\n", 1600),
        f"f = [{OLD}]\n" + lines("if x{n}:\n    f = f + ['-D{n}']\nelse:\n    f = f + ['-U{n}']\n", 400),
        f"f = [{OLD}, " + lines("'-D{n}', ", 2000) + "]\n",
        f"def h0():\n    return [{OLD}]\n"
        + lines("def h{following}():\n    return h{n}()\n", 400)
        + "f = h400()\n",
        f"f0 = [{OLD}, '-Iinc']\n" + lines("f{following} = f{n} + f{n}\n", 400) + "f = f400\n",
    ],
    ids=["sums", "branches", "one list", "helpers", "doubling"],
)
def test_a_flag_is_removed_however_long_its_way(tmp_path, body):
    migrated(tmp_path, body)
    assert OLD not in (tmp_path / "setup.py").read_text()


def test_many_extensions_share_a_flag(tmp_path):
    migrated(tmp_path, f"f = [{OLD}]\n", ", ".join([EXTENSION] * 500))
    assert OLD not in (tmp_path / "setup.py").read_text()


def test_a_flag_in_a_long_string_is_reported(tmp_path):
    half = lines("s = s + ' -D{n}'\n", 800)
    result = migrated(tmp_path, f"s = '-O2'\n{half}s = s + ' -std=c++14'\n{half}f = s.split()\n")
    assert [finding.rule for finding in result.findings] == ["build-std"]


@pytest.mark.parametrize("handing_on", ["from config import FLAGS", "from config import *"])
@pytest.mark.parametrize(("use", "stays"), [("", False), (f"f.remove({OLD})\n", True)])
def test_the_uses_of_a_flag_are_followed_through_a_module_that_hands_it_on(tmp_path, handing_on, use, stays):
    body = f"from middle import FLAGS as f\n{use}"
    migrated(tmp_path, body, config=f"FLAGS = ['-O2', {OLD}]\n", middle=handing_on + "\n")
    assert (OLD in (tmp_path / "config.py").read_text()) == stays


def test_a_run_on_one_module_removes_a_flag_that_another_hands_on(tmp_path):
    files = {
        "setup.py": f"{HEAD}from middle import f\nsetup(ext_modules=[{EXTENSION}])\n",
        "middle.py": "from config import f\n",
        "config.py": f"f = ['-O2', {OLD}]\n",
    }
    migrate(write(tmp_path, files), "config.py")
    assert (tmp_path / "config.py").read_text() == "f = ['-O2']\n"
