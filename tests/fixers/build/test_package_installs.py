"""What stops pip: requirements wherever they are written, and absolute sources."""

import pytest
from trees import migrate, plan, read, write

SCRIPT = (
    "import os\nfrom setuptools import setup\nfrom torch.utils.cpp_extension import CppExtension\n"
    "setup(ext_modules=[CppExtension('op', [os.path.abspath('op.cpp')])], {})\n"
)
READ = "install_requires=open('requirements.txt').read().split()"


@pytest.mark.parametrize(
    ("argument", "files"),
    [
        (READ, {"requirements.txt": "-r more.txt\n", "more.txt": "tqdm\r\nsklearn  # metrics\r\n"}),
        ("", {"setup.cfg": "[options]\ninstall_requires =\n    tqdm\n    sklearn\n"}),
        ("", {"pyproject.toml": '[project]\ndependencies = ["tqdm", "sklearn"]\n'}),
        ("", {"README.md": "    pip install -r needs.txt\n", "needs.txt": "sklearn"}),
        ("", {"README.md": "Run pip install -r needs.txt.\n", "needs.txt": "sklearn"}),
        ("", {"install.sh": "pip install -r needs.txt\n", "needs.txt": "sklearn"}),
    ],
)
def test_a_dead_name_is_replaced_where_it_is_written(argument, files, tmp_path):
    migrate(write(tmp_path, {"setup.py": SCRIPT.format(argument), **files}), select=["dead-requirement"])
    for name, text in files.items():
        assert read(tmp_path)[name].decode() == text.replace("sklearn", "scikit-learn")


@pytest.mark.parametrize(
    ("argument", "pins", "severities"),
    [
        (READ, "numpy==1.16.4\nscipy==1.10.1\n", ["error", "warning"]),
        (READ, "numpy==1.19.*\nscipy<1.4\nopencv-python-headless==4.2.0.34\n", ["error"] * 3),
        (READ, "numpy<2\nscipy~=1.4\nopencv-python<4.5\npandas<=2.2\n", []),
        ("", "numpy==1.16.4\nscipy==1.10.1\n", ["warning"]),
        (READ, "numpy>=1.16\nscipy==1.11.2\nh5py==2.7; python_version < '3'\n", []),
    ],
)
def test_a_pin_without_a_wheel_weighs_by_who_installs_it(argument, pins, severities, tmp_path):
    files = {"README.md": "pip install -r requirements.txt\n", "requirements.txt": pins}
    found = plan(write(tmp_path, {"setup.py": SCRIPT.format(argument), **files}), select=["dead-requirement"])
    assert ([each.severity for each in found.findings], found.patch) == (severities, b"")


@pytest.mark.parametrize(
    ("argument", "files", "is_edited"),
    [
        ("", {"pyproject.toml": '[project]\nname = "op"\n'}, True),
        ("packages=['op']", {"setup.cfg": "[options]\ninclude_package_data = True\n"}, True),
        ("include_package_data=False", {"pyproject.toml": '[project]\nname = "op"\n'}, False),
        ("packages=['op']", {"pyproject.toml": "[tool.black]\n"}, False),
    ],
)
def test_absolute_sources_are_edited_only_where_data_is_collected(argument, files, is_edited, tmp_path):
    tree = write(tmp_path, {"setup.py": SCRIPT.format(argument), **files})
    assert (b"relpath" in plan(tree, select=["absolute-sources"]).patch) == is_edited


@pytest.mark.parametrize("place", ["setup.py", "ops/setup.py"])
def test_a_file_that_a_function_names_is_read_also_around_an_extension(place, tmp_path):
    package = "from setuptools import setup\ndef needs(name='needs.txt'):\n    return parse(name)\n"
    files = {"needs.txt": "sklearn\n", "setup.py": package + "setup(install_requires=needs())\n"}
    files[place] = files.get(place, "") + SCRIPT.format("")
    migrate(write(tmp_path, files), select=["dead-requirement"])
    assert read(tmp_path)["needs.txt"] == b"scikit-learn\n"


@pytest.mark.parametrize(
    ("listed", "severities"),
    [
        ("unless('cv2', 'opencv-python')", []),
        ("['pytorch' + '-lightning']", []),
        ("{'core': ['tqdm'], 'old': ['numpy==1.16.0']}['core']", []),
        ("{'core': ['tqdm'], 'old': ['numpy==1.16.0']}['old']", ["error"]),
        ("['numpy==1.16.6'] if sys.version_info[0] == 2 else ['numpy']", []),
        ("[line for line in open('requirements.txt').read().split() if line != 'pytorch']", ["warning"]),
    ],
)
def test_only_what_reaches_pip_is_a_requirement(listed, severities, tmp_path):
    script = "import sys\n" + SCRIPT.format(f"install_requires={listed}")
    tree = write(tmp_path, {"setup.py": script, "requirements.txt": "pytorch\n"})
    found = plan(tree, select=["dead-requirement"])
    assert ([each.severity for each in found.findings], found.patch) == (severities, b"")


def test_a_pin_does_not_stop_a_build_in_place(tmp_path):
    script = SCRIPT.format("install_requires=['numpy==1.16.4']")
    files = {"setup.py": script, "README.md": "```\npython setup.py build_ext --inplace\n```\n"}
    [found] = plan(write(tmp_path, files), select=["dead-requirement"]).findings
    assert found.severity == "warning"


@pytest.mark.parametrize(
    ("made", "is_edited"), [("dict(a=1)", True), ("locate()", True), ("Folders()", False)]
)
def test_a_dictionary_is_known_by_what_makes_it(made, is_edited, tmp_path):
    loop = f"def locate():\n    return {{}}\nfound = {made}\nprint(sorted(found.iteritems()))\n"
    tree = write(tmp_path, {"setup.py": SCRIPT.format("") + loop})
    assert (b"found.items()" in plan(tree, select=["setup-iteritems"]).patch) == is_edited


@pytest.mark.parametrize(
    ("arguments", "is_edited"),
    [
        ("ext_modules=[Extension('a', SOURCES)]", True),
        ("ext_modules=cythonize(os.path.join('src', 'a.pyx')), include_dirs=['src']", True),
        ("ext_modules=cythonize([Extension('a', SOURCES, include_dirs=[found()])])", False),
        ("ext_modules=cythonize(SOURCES), include_dirs=[found()]", False),
    ],
)
def test_numpys_headers_are_added_however_the_source_is_named(arguments, is_edited, tmp_path):
    script = (
        f"import os\nfrom setuptools import Extension, setup\nSOURCES = ['src/a.pyx']\nsetup({arguments})\n"
    )
    tree = write(tmp_path, {"setup.py": script, "src/a.pyx": "cimport numpy\n"})
    assert (b"get_include" in plan(tree, select=["cython-include"]).patch) == is_edited


@pytest.mark.parametrize(
    ("head", "argument", "fix"),
    [
        ("modules = cythonize('a.pyx')", "", "safe"),
        ("modules = cythonize('a.pyx')", "setup_requires=['numpy']", "unsafe"),
        ("modules = cythonize('a.pyx') if WITH_CYTHON else []", "", "unsafe"),
        ("import numpy\nmodules = cythonize('a.pyx') if WITH_CYTHON else []", "", "safe"),
        ("try:\n    import numpy\n    modules = cythonize('a.pyx')\nexcept:\n    modules = []", "", "unsafe"),
    ],
)
def test_a_script_that_can_do_without_numpy_still_can(head, argument, fix, tmp_path):
    script = f"from setuptools import setup\n{head}\nsetup(ext_modules=modules, {argument})\n"
    tree = write(tmp_path, {"setup.py": script, "a.pyx": "", "a.pxd": "cimport numpy\n"})
    assert [each.fix for each in plan(tree, select=["cython-include"]).findings] == [fix]


@pytest.mark.parametrize(
    ("head", "fix"),
    [
        ("NEEDS = ['cv2']\nNEEDS += ['tqdm']", "safe"),
        ("NEEDS = ['cv2']\nfor name in NEEDS:\n    __import__(name)", "unsafe"),
        ("NEEDS = [name for name in ('cv2', 'tqdm') if not find_spec(name)]", "unsafe"),
    ],
)
def test_a_requirement_may_be_the_name_of_a_module_too(head, fix, tmp_path):
    tree = write(tmp_path, {"setup.py": f"{head}\n" + SCRIPT.format("install_requires=NEEDS")})
    assert [each.fix for each in plan(tree, select=["dead-requirement"]).findings] == [fix]


def test_a_file_for_conda_keeps_the_names_of_conda(tmp_path):
    files = {"README.md": "conda install --file requirements.txt\n", "requirements.txt": "pytorch\nsklearn\n"}
    migrate(write(tmp_path, {"setup.py": SCRIPT.format(READ), **files}), select=["dead-requirement"])
    assert read(tmp_path)["requirements.txt"] == b"pytorch\nscikit-learn\n"


@pytest.mark.parametrize(
    ("code", "fixes"),
    [
        ("all(os.environ.itervalues())", ["safe"]),
        ("' '.join(sysconfig.get_config_vars().iterkeys())", ["safe"]),
        ("next({}.iteritems())", ["unsafe"]),
        ("def show(found):\n    return list(found.iteritems())", ["unsafe"]),
        ("list(six.iteritems({}))", []),
    ],
)
def test_no_iteritems_of_a_script_is_passed_over(code, fixes, tmp_path):
    tree = write(tmp_path, {"setup.py": f"{SCRIPT.format('')}{code}\n"})
    assert [each.fix for each in plan(tree, select=["setup-iteritems"]).findings] == fixes
