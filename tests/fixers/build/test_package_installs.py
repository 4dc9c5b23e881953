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
