"""What a name means when its line runs: scopes, imports that have run, namesakes and probes."""

import subprocess
import sys

import pytest
from trees import migrate, plan, read, write

URLS = "from torchvision.models.resnet import model_urls\n"
NUMEL = "def numel(sizes):\n    return reduce(lambda a, b: a * b, sizes[:2])\n"
CALL = "assert numel([2, 3]) == 6\n"
RUNS = {
    "a class variable as a default": (
        "class A:\n    reduce = 0\n    def f(self, how=reduce):\n        return how\nassert A().f() == 0\n"
    ),
    "an import for a script's run": NUMEL + "if __name__ == 'other':\n    import functools\n" + CALL,
    "an import further down": NUMEL + CALL + "import functools\n",
    "a module that another function imports": (
        "import urllib\ndef f():\n    import urllib.request\nassert urllib.urlretrieve\n"
    ),
    "a variable from a dictionary": "globals().update({'reload': False})\nassert not reload\n",
    "a probe that calls": "try:\n    xrange(1)\n    old = 1\nexcept:\n    old = 0\nassert not old\n",
    "a probe of a type": (
        "try:\n    isinstance('', basestring)\n    old = 1\nexcept Exception:\n    old = 0\nassert not old\n"
    ),
    "a probe in a function": (
        "def f():\n    import StringIO\ntry:\n    f()\n    assert 0\nexcept ImportError:\n    pass\n"
    ),
    "a walrus": "if any((long := x) for x in [2]):\n    assert long == 2\n",
    "a file by keyword": "import cPickle\ncPickle.dump(1, file=open('a.pkl', 'w'))\n",
}
VERSION = "import pkg_resources as p\ndef f():\n    return p.get_distribution('a').version\n"
CATCH = "try:\n    f()\nexcept p.%s:\n    pass\n"
LOAD = "from torch.utils.cpp_extension import load, load_inline\n"
REPORTED = {
    "a default of its own name": {"a.py": URLS + "def f(model_urls=model_urls):\n    pass\n"},
    "a member of its own name": {"a.py": URLS + "class A:\n    model_urls = model_urls\n"},
    "a base of its own name": {"a.py": "from torch.legacy.nn import View\nclass View(View):\n    pass\n"},
    "a local import that may not run": {
        "a.py": "def f(x):\n    if x:\n        import functools\n    return reduce(x, x)\n"
    },
    "the project's own html": {"a.py": "import cgi\ncgi.escape(s)\n", "html.py": "X = 1\n"},
    "a base of the error": {"a.py": VERSION + CATCH % "ResolutionError"},
    "a handler that stays": {"a.py": VERSION + CATCH % "DistributionNotFound" + "p.require('b')\n"},
    "a handler in another file": {
        "a.py": VERSION,
        "b.py": "import pkg_resources as p\nfrom a import f\n" + CATCH % "DistributionNotFound",
    },
    "a chosen mode": {"a.py": "import cPickle\ncPickle.dump(1, open(p, 'a' if more else 'w'))\n"},
    "a file in a member": {
        "a.py": "import cPickle\nclass A:\n    def f(self):\n"
        "        self.out = open(p, 'w')\n        cPickle.dump(1, self.out)\n"
    },
    "unseen options of a build": {
        "a.py": LOAD + "from b import options\nload('op', ['op.cpp'], **options)\nimport op\n",
        "b.py": "options = dict(is_python_module=False)\n",
    },
}


@pytest.mark.parametrize("text", RUNS.values(), ids=RUNS)
def test_it_runs_afterwards(text, tmp_path):
    migrate(write(tmp_path, {"a.py": text}))
    subprocess.run([sys.executable, "-S", "a.py"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("files", REPORTED.values(), ids=REPORTED)
def test_it_is_left_to_a_person(files, tmp_path):
    result = plan(write(tmp_path, files))
    assert result.patch == b""
    assert result.findings


def test_a_method_hides_a_builtin_from_a_later_default(tmp_path):
    text = "import numpy as np\nclass A:\n    def float(self): pass\n    def f(self, t=np.float): pass\n"
    migrate(write(tmp_path, {"a.py": text}))
    assert b"t=builtins.float" in read(tmp_path)["a.py"]


def test_a_copy_of_torchvision_is_the_projects_own(tmp_path):
    files = {
        "a.py": "from torchvision import transforms\ntransforms.Scale(8)\n",
        "torchvision/__init__.py": "",
    }
    assert not plan(write(tmp_path, files)).findings


def test_a_header_stays_for_the_other_strings(tmp_path):
    head = "HEAD = '''\n#include <THC/THCAtomics.cuh>\nconstexpr int THREADS = 256;\n'''\n"
    body = "BODY = '__global__ void add(at::Half* x) { atomicAdd(x, x[1]); }'\n"
    text = LOAD + head + body + "load_inline('op', '', HEAD + BODY)\n"
    assert plan(write(tmp_path, {"a.py": text})).patch == b""


@pytest.mark.parametrize(
    ("test", "is_dated"),
    [("backend == 'cuda'", False), ("find_spec('op')", False), ("torch.cuda.is_available()", True)],
)
def test_an_extension_that_is_a_choice_dates_no_python(test, is_dated, tmp_path):
    files = {
        "a.py": f"import torch\nif {test}:\n    import op\ny = torch.nn.functional.grid_sample(x, grid)\n",
        "op/setup.py": "from torch.utils.cpp_extension import CppExtension\nCppExtension('op', ['op.cpp'])\n",
        "op/op.cpp": "#include <torch/extension.h>\nfloat f(at::Tensor a) { return a.toCFloat(); }\n",
    }
    migrate(write(tmp_path, files))
    assert (b"align_corners=True" in read(tmp_path)["a.py"]) == is_dated
