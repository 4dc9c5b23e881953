"""An import of a sibling is made relative only where nothing else can be meant."""

import subprocess
import sys

import pytest
from trees import migrate, read, write

LOADS = "def load(torch):\n    import torch\n    torch.ops.load_library('op.so')\n"
PROJECT = {
    "demo.py": "import pkg.wrap\n" + LOADS,
    "pkg/__init__.py": "",
    "pkg/util.py": "def twice(x):\n    return 2 * x\n",
    "pkg/sub/__init__.py": "",
    "pkg/sub/deep.py": "ONE = 1\n",
}
SETUP = "from torch.utils.cpp_extension import CppExtension\nCppExtension({!r}, ['a.cpp'])\n"
IMPORT = "from util import twice\n"


def outcome(tmp_path, text, others=None, written_for="0.4"):
    files = {**PROJECT, "pkg/wrap.py": text, **(others or {})}
    result = migrate(write(tmp_path, files), from_torch=written_for)
    left = [f.line for f in result.findings if f.rule == "implicit-relative-import" and not f.fixed]
    return read(tmp_path)["pkg/wrap.py"].decode(), left


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (IMPORT, "from .util import twice\n"),
        ("from util import *\n", "from .util import *\n"),
        ("import os, util as u\nx = u.twice(1)\n", "import os\nfrom . import util as u\nx = u.twice(1)\n"),
        ("from sub.deep import ONE\n", "from .sub.deep import ONE\n"),
        ("import sub.deep as deep\r\n", "from .sub import deep\r\n"),
    ],
)
def test_the_import_then_works(old, new, tmp_path):
    assert outcome(tmp_path, old) == (new, [])
    subprocess.run([sys.executable, "demo.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize(("name", "new"), [("pkg.op", "from . import op\n"), ("op", "import op\n")])
def test_an_extension_is_where_its_name_puts_it(name, new, tmp_path):
    assert outcome(tmp_path, "import op\n", {"setup.py": SETUP.format(name)}) == (new, [])


@pytest.mark.parametrize(
    ("text", "others"),
    [
        (IMPORT, {"util.py": "twice = 2\n"}),
        (IMPORT, {"demo.py": ""}),
        (IMPORT, {"demo.py": "import pkg.wrap\nimport util\n"}),
        (IMPORT, {"demo.py": "import sys\nsys.path.append('pkg')\nimport pkg.wrap\n"}),
        (IMPORT, {"run.py": "import sys\nsys.path.append(f'{ROOT}/pkg')\n"}),
        (IMPORT, {"pkg/util.py": "import util\ntwice = util.twice\n"}),
        ("import sys\nsys.path.append(HERE)\n" + IMPORT, {}),
        ("from __future__ import absolute_import\n" + IMPORT, {}),
        ("from util import of_a_library\n", {}),
        ("import op\n", {"pkg/setup_cuda.py": SETUP.format("op")}),
        (IMPORT, {"demo.py": "import site\nsite.addsitedir('pkg')\nimport pkg.wrap\n"}),
        (IMPORT, {"demo.py": "import library.pkg.wrap\n" + LOADS}),
        (IMPORT, {"pkg/sub/setup.py": SETUP.format("util")}),
        ("import json\n", {"pkg/json.py": ""}),
        ("try:\n    import util\nexcept ImportError:\n    from . import util\n", {}),
        ("if __package__:\n    from . import util\nelse:\n    import util\n", {}),
    ],
)
def test_an_import_that_may_work_is_left(text, others, tmp_path):
    assert outcome(tmp_path, text, others) == (text, [])


@pytest.mark.parametrize(
    ("text", "others"),
    [
        (IMPORT + "if __name__ == '__main__':\n    twice(1)\n", {}),
        (IMPORT, {"pkg/train.py": "import wrap\nwrap.twice(1)\n"}),
        (IMPORT + "def half(n):\n    return n / 2\n", {}),
        ("import sub.deep\n", {}),
        (IMPORT + "def four() -> int:\n    return twice(2)\n", {}),
        (IMPORT, {"demo.py": "import pkg.wrap\n"}),
        (IMPORT + "twice(1)\n", {"run.py": "import os\nos.system('python pkg/wrap.py')\n"}),
        (IMPORT + "def main(): twice(1)\nmain()\n", {}),
        (IMPORT, {"run.py": "import importlib\nimportlib.import_module('wrap')\n"}),
        (IMPORT, {"pkg/util.py": "def twice(x):\n    return x / len(x)\n"}),
        (IMPORT + "import random\n", {"pkg/random.py": ""}),
        (IMPORT, {"pkg/train.py": "import util\nimport pkg.wrap\nutil.twice(1)\n"}),
        ("import nms\n", {"pkg/__init__.py": "from .nms import *\n", "pkg/nms.py": "def nms(): pass\n"}),
        ("import util\n", {"pkg/__init__.py": "from .util import twice as util\n"}),
        ("import nms\n", {"pkg/__init__.py": "from pkg.nms import *\n", "pkg/nms.py": "def nms(): pass\n"}),
        (
            "import util\n",
            {"pkg/__init__.py": "from .api import *\n", "pkg/api.py": "from .util import twice as util\n"},
        ),
        ("import util\n", {"pkg/__init__.py": "from library import *\n"}),
        (IMPORT + "if ARGUMENTS:\n    twice(1)\n", {}),
        (IMPORT, {"pkg/test_wrap.py": "import wrap\ndef test(): pass\n"}),
        (IMPORT, {"pkg/train.py": "import importlib\nimportlib.import_module(NAME)\n"}),
        (IMPORT, {"pkg/demo.ipynb": "{}"}),
        (IMPORT, {"run.sh": "export PYTHONPATH=$PWD/pkg:$PYTHONPATH\n"}),
        (IMPORT, {"setup.py": "setup(package_dir={'': 'pkg'})\n"}),
        (IMPORT, {"pkg/options.py": "import util\n", "train.py": "import options\n"}),
        (IMPORT, {"requirements.txt": "util>=1.0\n"}),
        (IMPORT, {"README.md": "Run `pip install numpy util`.\n"}),
        (IMPORT, {"setup.py": "setup(install_requires=['numpy', 'util'])\n"}),
    ],
)
def test_one_that_cannot_be_mended_for_every_user_is_reported(text, others, tmp_path):
    assert outcome(tmp_path, text, others) == (text, [1])


@pytest.mark.parametrize(
    "others",
    [
        {"pkg/build.py": "import os\nos.system('make')\n"},
        {"train.py": "import importlib\nimportlib.import_module(NAME)\n", "demo.ipynb": "{}"},
        {"pkg/util.py": "if __name__ == '__main__':\n    print(1)\n"},
        {"run.sh": "export PYTHONPATH=$PWD/pkg/sub\n"},
        {"requirements.txt": "psutil\nutil-linux\n"},
        {"pkg/__init__.py": "from pkg.sub.deep import *\n"},
    ],
)
def test_what_cannot_reach_the_sibling_does_not_hold_the_fix_back(others, tmp_path):
    assert outcome(tmp_path, "import util\n", others) == ("from . import util\n", [])


@pytest.mark.parametrize("text", [IMPORT, "from sub.deep import ONE\n"])
def test_in_code_of_unknown_age_a_library_of_that_name_may_be_meant(text, tmp_path):
    assert outcome(tmp_path, text, written_for=None) == (text, [1])


@pytest.mark.parametrize(
    "others",
    [
        {"notes.py": "# python pkg/wrap.py\n"},
        {"run.sh": "# export PYTHONPATH=pkg\n"},
        {"pkg/run.sh": "# PYTHONPATH is not needed\n"},
    ],
)
def test_a_comment_does_not_hold_the_fix_back(others, tmp_path):
    assert outcome(tmp_path, IMPORT, others) == ("from .util import twice\n", [])
