"""C that ninja would compile as C++."""

import pytest
from trees import plan, write

SETUP = """from setuptools import Extension, setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

commands = {}
commands["build_ext"] = BuildExtension
setup(ext_modules=[%s], cmdclass=commands)
"""
PLAIN = 'Extension("pool", ["pool.c"], language="c"'
MIXED = 'CppExtension("op", ["op.cpp", "pool.c"])'


@pytest.mark.parametrize(
    ("extension", "head", "written_for", "fixes"),
    [
        ('Extension("pool", ["pool.c"])', "", "1.0", ["safe"]),
        (f"{PLAIN})", "", None, ["unsafe"]),
        (f'{PLAIN}, extra_compile_args=["-std=gnu11"])', "", None, ["safe"]),
        (f'{PLAIN}, extra_compile_args=["-std=c++17"])', "", None, ["unsafe"]),
        (f'{PLAIN}), CppExtension("op", ["op.cpp"], dlink=True)', "", None, []),
        (MIXED, "", "1.0", ["unsafe"]),
        (MIXED, "", "1.8", []),
        (MIXED, '#ifdef __cplusplus\nextern "C"\n#endif\n', "1.0", []),
    ],
)
def test_only_a_module_of_c_alone_is_fixed_by_default(extension, head, written_for, fixes, tmp_path):
    write(tmp_path, {"setup.py": SETUP % extension, "op.cpp": "", "pool.c": head + "void pool(void) {}\n"})
    findings = plan(tmp_path, select=["c-under-ninja"], from_torch=written_for).findings
    assert [finding.fix for finding in findings] == fixes
