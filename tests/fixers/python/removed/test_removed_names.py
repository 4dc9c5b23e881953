"""Removed names and calls, one form a case: what is fixed, what is only reported, and what is left alone."""

import subprocess
import sys

import pytest
from trees import migrate, plan, read, write

TORCH = "import torch\n"
NUMPY = "import numpy as np\n"


def migrated(folder, files):
    """The text of op.py afterwards, and what stays reported in it."""
    files = {"op.py": files} if isinstance(files, str) else files
    findings = migrate(write(folder, files), select=["removed-import", "removed-call"]).findings
    assert plan(folder, select=["removed-import", "removed-call"]).patch == b""
    return read(folder)["op.py"].decode(), [f for f in findings if not f.fixed and f.path.name == "op.py"]


FIXED = {
    "a variable count of dimensions": (TORCH + "torch.rfft(x, n - 2)\n", "dim=list(range(-(n - 2), 0))"),
    "arguments keep their order": (
        TORCH + "torch.solve(next(i), next(j))[0]\n",
        "_matrices(next(i), next(j))\n",
    ),
    "a comment among the arguments": (
        TORCH + "torch.ifft(x,  # pairs\n  2)\n",
        "_of_pairs(x,  # pairs\n  2)",
    ),
    "a proven tensor": (TORCH + "a = torch.ones(2, 2)\nx, _ = a.solve(b)\n", "x = _solve_matrices(a, b)"),
    "chained methods": (
        TORCH + "torch.fft(torch.ones(2, 2).fft(1), 1)\n",
        "(_fft_of_pairs(torch.ones(2, 2), 1), 1)",
    ),
    "an alias of torch": ("import torch as th\nth.qr(a)\n", "Q, R = th.linalg.qr("),
    "torch imported late": (
        "def f(a):\n    import torch\n    return torch.qr(a)\n",
        '"""\n    import torch\n    Q',
    ),
    "a shebang": (
        "#!/bin/python\ndef f(a):\n    import torch\n    torch.qr(a)\n",
        "#!/bin/python\n\n\ndef _qr",
    ),
    "tabs and CRLF": ("import torch\r\ndef f(a):\r\n\treturn torch.qr(a)\r\n", '"""\r\n\tQ, R = '),
    "an f-string": (TORCH + 'f"{torch.symeig(a)[0]}"\n', "eigvalsh(a, UPLO='U')}"),
    "a receiver over two lines": (NUMPY + "np.asscalar(a\n  .sum())\n", "(a\n  .sum()).item()"),
    "an empty separator": (
        NUMPY + "np.fromstring(raw, dtype=np.uint8, sep='')\n",
        "_bytes(raw, dtype=np.uint8)",
    ),
    "a builtin that becomes local": ("def f():\n    input = raw_input()\n", "input = builtins.input()"),
    "reduce": (
        "def f(x):\n    return reduce(max, [x, 1]), long(x)\n",
        "functools.reduce(max, [x, 1]), int(x)",
    ),
    "unicode beside str": ("def f(x):\n    return isinstance(x, (str, unicode))\n", "(str, str)"),
    "a hidden zip": ("from itertools import izip\nzip = 1\nizip()\n", "from builtins import zip as izip"),
    "a pickle opened as text": (
        "import cPickle\nwith open(p, 'w') as f:\n    cPickle.dump(1, f)\nwith open(p) as f:\n    pass\n",
        "open(p, 'wb') as f:\n    cPickle.dump(1, f)\nwith open(p) as f",
    ),
    "an unused import": ("from fractions import gcd\nx = 1\n", "x = 1\n"),
    "an import that our fix left unused": (
        "try:\n    import imp\n    m = imp.load_source(a, b)\nexcept OSError:\n    print('no')\n",
        "try:\n    m = load_source(a, b)\n",
    ),
    "a version": (
        "import pkg_resources\nv = pkg_resources.get_distribution('a-b').version\n",
        "version('a-b')\n",
    ),
    "a loader": (
        "import pkgutil\nif pkgutil.find_loader(n):\n    pass\n",
        "if getattr(importlib.util.find_spec(n), ",
    ),
    "NumPy's headers": (
        "from numpy.distutils.misc_util import get_numpy_include_dirs\nd = get_numpy_include_dirs()\n",
        "d = [numpy.get_include()]",
    ),
}
REPORTED = {
    "both results are kept": TORCH + "pair = x, _ = torch.solve(b, a)\n",
    "a result for other files": TORCH + "x, LU = torch.solve(b, a)\n",
    "a result for the function around": TORCH + "def f():\n    nonlocal lu\n    x, lu = torch.solve(b, a)\n",
    "a starred target": TORCH + "*x, _ = torch.solve(b, a)\n",
    "an output": TORCH + "torch.cholesky(a, out=b)\n",
    "an effect that would be lost": TORCH + "torch.symeig(a, ask())[0]\n",
    "effects that would change places": TORCH + "torch.cholesky(upper=ask(), input=take())\n",
    "a name of ours is taken": TORCH + "_qr_by_rows = 1\ntorch.qr(a)\n",
    "a builtin of ours is taken": TORCH + "def f(x, n, list):\n    return torch.rfft(x, n)\n",
    "TorchScript": TORCH + "@torch.jit.script\ndef f(x):\n    return torch.irfft(x, 1)\n",
    "a package that becomes local": "import cgi\ndef f(s):\n    html = cgi.escape(s)\n",
    "both quotes in an f-string": "import cgi\nf'{cgi.escape(s, True)}'\n",
    "a keyword that the successor lacks": "from torch._utils import _accumulate\n_accumulate(x, fn=f)\n",
    "unicode of what may be bytes": "def f(x):\n    return unicode(x)\n",
    "a builtin with no successor": "def f(a, b):\n    return cmp(a, b)\n",
    "a pickle among text": "import cPickle\nf = open(p, 'w')\nf.write('a')\ncPickle.dump(1, f)\n",
    "a requirement": "import pkg_resources\npkg_resources.get_distribution('a>=1').version\n",
    "an exception that is still thrown": (
        "import pkg_resources as p\ntry:\n    p.require('a')\nexcept p.DistributionNotFound:\n    pass\n"
    ),
    "a dotted module": "import importlib\nif importlib.find_loader('a.b'):\n    pass\n",
    "qr of a parameter": TORCH + "def f(a):\n    return a.qr()[0]\n",
    "cholesky of a parameter": TORCH + "def f(a):\n    return a.cholesky(upper=u)\n",
    "a probe that is used": "old = 0\ntry:\n    import Queue\n    old = Queue\nexcept: pass\n",
    "a requirement that is checked": "try:\n    import imp\nexcept ImportError:\n    raise Old\n",
    "offered in __all__": "from fractions import gcd\n__all__ = ['gcd']\n",
    "taken by name": {"op.py": "from fractions import gcd\n", "b.py": "from op import gcd as g\n"},
    "taken by a star": {"op.py": "from fractions import gcd\n", "b.py": "from op import *\ngcd(1, 2)\n"},
    "taken as an attribute": {"op.py": "from fractions import gcd\n", "b.py": "import op\nop.gcd(1, 2)\n"},
    "taken through a package": {
        "op.py": "from fractions import gcd\n",
        "a/__init__.py": "from op import *\n",
        "a/b.py": "from . import gcd\n",
    },
    "a namesake elsewhere": {"op.py": "import time\ntime.clock()\n", "utils/time.py": ""},
    "the successor is hidden": {"op.py": "import Queue\nQueue.Queue()\n", "queue.py": ""},
}
LEFT_ALONE = {
    "a module's own solve": (
        TORCH
        + "class J(torch.nn.Module):\n    pass\ndef f(b):\n    s = J().double()\n    x, _ = s.solve(b)\n"
    ),
    "another backend": TORCH
    + "def f(xp, a):\n    return xp.rfft(a, 2), xp.qr(a), xp.cholesky(a), xp.fft(a)\n",
    "another library's matrix": TORCH + "import sympy\nm = sympy.Matrix(rows)\nm.cholesky()\n",
    "the project's method": {
        "op.py": TORCH + "def f(a):\n    a.qr()\n",
        "m.py": "class M:\n    def qr(s): ...\n",
    },
    "a function that is put back": TORCH + "torch.qr = torch.linalg.qr\ntorch.qr(a, 'complete')\n",
    "a probe by import": (
        "def f():\n    try:\n        import torch.utils.trainer\n        return True\n"
        "    except:\n        return False\n"
    ),
    "a bare name": "def f():\n    try:\n        xrange\n        return 2\n    except:\n        return 3\n",
    "a builtin if it is there": "try:\n    range = xrange\nexcept:\n    pass\n",
    "a type if it is there": "import a\ntry:\n    a.add((str, unicode))\nexcept Exception:\n    pass\n",
    "a probe with a call": "try:\n    import imp\nexcept:\n    use_fallback()\n",
    "a test that it is gone": "import pytest\nwith pytest.raises(ImportError):\n    import imp\n",
    "optional": "try:\n    import imp\nexcept ImportError:\n    imp = None\nimp.load_source(a, b)\n",
    "a neighbour": {"op.py": "import string\nstring.letters\n", "string.py": "letters = 1\n"},
    "variables": "def f(p):\n    lat, long = p\n    return [file for file in long], g(reduce=1)\n",
    "a captured name": "def f(p):\n    match p:\n        case [lat, long]:\n            return long\n",
    "a builtin that is supplied later": "def f():\n    return long(1)\nlong = int\n",
}


@pytest.mark.parametrize("case", FIXED)
def test_fixed(case, tmp_path):
    before, expected = FIXED[case]
    after, left = migrated(tmp_path, before)
    assert expected in after and after != before and not left
    compile(after, "op.py", "exec")


@pytest.mark.parametrize("case", REPORTED)
def test_reported(case, tmp_path):
    files = REPORTED[case]
    after, left = migrated(tmp_path, files)
    assert after == (files if isinstance(files, str) else files["op.py"]) and left


@pytest.mark.parametrize("case", LEFT_ALONE)
def test_left_alone(case, tmp_path):
    files = LEFT_ALONE[case]
    assert migrated(tmp_path, files) == (files if isinstance(files, str) else files["op.py"], [])


def test_a_module_in_a_package_hides_no_successor(tmp_path):
    after, left = migrated(
        tmp_path, {"op.py": "import Queue\nQueue.Queue()\n", "__init__.py": "", "queue.py": ""}
    )
    assert after.startswith("import queue as Queue") and not left


def test_a_helper_is_written_once(tmp_path):
    after, _ = migrated(
        tmp_path, TORCH + "def f():\n    torch.gesv(b, a)[0]\ndef g():\n    torch.solve(b, a)[0]\n"
    )
    again, left = migrated(tmp_path, after + "x = torch.solve(b, a)[0]\n")
    assert again.count("def _solve_matrices") == 1 and not left


def test_load_source_runs_in_the_module_that_is_there(tmp_path):
    program = "import imp\nimp.load_source('m', 'a.py')\nm = imp.load_source('m', pathname='b.py')\n"
    migrated(tmp_path, {"op.py": program + "print(m.a, m.b)\n", "a.py": "a = 1\n", "b.py": "b = 2\n"})
    assert subprocess.check_output([sys.executable, "-B", "op.py"], cwd=tmp_path).split() == [b"1", b"2"]


@pytest.mark.parametrize(
    ("settings", "is_renamed"),
    [
        ("[a]\nmode = fast ; or slow\n", False),
        ("; a ; b\n[a]\nx = 1;2\n", True),
        ("[a]\nfile = model_%d.pth\n", False),
        ("; 50%\n[a]\nfile = %(root)s/model.pth\n", True),
    ],
)
def test_config_parser_stays_where_a_value_would_be_read_otherwise(settings, is_renamed, tmp_path):
    text, left = migrated(tmp_path, {"op.py": "import ConfigParser\nConfigParser.Error\n", "a.ini": settings})
    assert ("configparser" in text, not left) == (is_renamed, is_renamed)


@pytest.mark.parametrize(("name", "is_renamed"), [("config.txt", False), ("notes.txt", True)])
def test_config_parser_minds_any_file_that_the_module_names(name, is_renamed, tmp_path):
    code = "import ConfigParser\nConfigParser.ConfigParser().read('./config.txt')\n"
    text, left = migrated(tmp_path, {"op.py": code, name: "[a]\nmode = fast ; or slow\n"})
    assert ("configparser" in text, not left) == (is_renamed, is_renamed)


@pytest.mark.parametrize(
    ("use", "is_renamed"),
    [
        ("'data:%s' % base64.encodestring(x)", False),
        ("'data:%s' % base64.encodestring(x).decode()", True),
        ("open(f'{x}.txt', 'wb').write(base64.encodestring(x))", True),
    ],
)
def test_encodestring_stays_where_python_2_may_have_taken_it_for_text(use, is_renamed, tmp_path):
    text, left = migrated(tmp_path, f"import base64\n{use}\n")
    assert ("encodebytes" in text, not left) == (is_renamed, is_renamed)


@pytest.mark.parametrize(
    ("use", "is_renamed"),
    [
        ("name = base64.decodestring(x)\npath = '%s.png' % name", False),
        ("data = base64.decodestring(x)\nimage = io.BytesIO(data)", True),
        ("np.frombuffer(base64.decodestring(x), np.float32)", True),
    ],
)
def test_decodestring_stays_where_python_2_may_have_taken_it_for_text(use, is_renamed, tmp_path):
    text, left = migrated(tmp_path, f"import base64\n{use}\n")
    assert ("b64decode" in text, not left) == (is_renamed, is_renamed)


@pytest.mark.parametrize(
    ("text", "is_renamed"),
    [
        ("import __builtin__\nhalf = __builtin__.abs(n) / 2\n", False),
        ("from urllib2 import URLError\nhalf = n / 2\n", False),
        ("from urllib2 import URLError\n", True),
        ("from urllib2 import urlopen\nis_cat = urlopen(url).read() == 'cat'\n", False),
        ("import httplib\nreply = httplib.HTTPConnection(host).getresponse().read()\n", False),
    ],
)
def test_a_module_of_python_2_stays_while_the_file_may_give_other_results(text, is_renamed, tmp_path):
    assert (migrated(tmp_path, text)[0] != text) == is_renamed


@pytest.mark.parametrize(
    ("size", "pin", "is_renamed"),
    [
        ("(640, 480)", "torch==0.2.0", False),
        ("size=SIZE", "", False),
        ("(640, 480)", "torch==1.0.1", True),
        ("tuple(SIZE[::-1])", "", False),
        ("SIZE[0]", "", True),
        ("min(SIZE)", "", True),
        ("[n, n]", "", True),
        ("256", "", True),
    ],
)
def test_scale_stays_where_its_pair_may_be_width_and_height(size, pin, is_renamed, tmp_path):
    code = f"from torchvision import transforms\nSIZE = 288, 144\ntransforms.Scale({size})\n"
    text, left = migrated(tmp_path, {"op.py": code, "requirements.txt": pin})
    assert ("Resize" in text, not left) == (is_renamed, is_renamed)


@pytest.mark.parametrize(("owner", "is_renamed"), [("np", False), ("options", True)])
def test_a_name_that_setattr_supplies_stays(owner, is_renamed, tmp_path):
    shim = NUMPY + f"for name, kind in [('float', np.float32)]:\n    setattr({owner}, name, kind)\n"
    text, _ = migrated(tmp_path, {"op.py": NUMPY + "np.zeros(2, np.float)\n", "compat.py": shim})
    assert ("np.float" not in text) == is_renamed


@pytest.mark.parametrize("encoded", ["'YW\\nI=\\n'", "b'YW\\nI=\\n'"])
def test_decodestring_still_takes_text_and_bytes(encoded, tmp_path):
    text, left = migrated(tmp_path, f"import base64\ndecoded = bytearray(base64.decodestring({encoded}))\n")
    variables = {}
    exec(text, variables)
    assert (variables["decoded"], left) == (b"ab", [])


@pytest.mark.parametrize(
    ("common", "is_hidden"),
    [
        ("float = True\n", True),
        ("from torch import *\n", True),
        ("from op import *\nfrom math import *\ndef f(float):\n    pass\n", False),
    ],
)
def test_a_builtin_that_a_star_import_hides_is_named_in_full(common, is_hidden, tmp_path):
    files = {"op.py": "from common import *\n" + NUMPY + "x = np.float\n", "common.py": common}
    text, left = migrated(tmp_path / "attribute", files)
    assert text.endswith("x = builtins.float\n" if is_hidden else "x = float\n") and not left
    files["op.py"] = "from common import *\nfrom numpy import float\nx = float\n"
    text, left = migrated(tmp_path / "import", files)
    assert ("from builtins import float\n" in text) == is_hidden and not left


@pytest.mark.parametrize(
    ("first", "rest"),
    [("", ""), ("    deque,  # stays\n", "from collections import (\n    deque,  # stays\n)\n")],
)
def test_a_comment_moves_with_its_name(first, rest, tmp_path):
    text, _ = migrated(tmp_path, f"from collections import (\n{first}    Iterable,  # why\n)\nIterable\n")
    assert text == rest + "# why\nfrom collections.abc import Iterable\nIterable\n"


def test_irfft_of_a_whole_spectrum_gives_both_halves_their_gradient(tmp_path):
    torch = pytest.importorskip("torch")
    scope = {}
    exec(
        migrated(tmp_path, TORCH + "def f(z, half):\n    return torch.irfft(z, 1, False, half, [4])\n")[0],
        scope,
    )
    # What torch 1.4 gave.
    for half, expected in ((False, [1.5, -0.5, -0.5, -0.5]), (True, [1.5, -1.0, -0.5])):
        spectrum = torch.ones(len(expected), 2, requires_grad=True)
        scope["f"](spectrum, half).backward(torch.arange(4.0))
        assert spectrum.grad[:, 0].tolist() == pytest.approx(expected)


def test_torchscript_elsewhere_holds_back_no_fix_of_numpy(tmp_path):
    scripted = TORCH + "@torch.jit.script\ndef f(x):\n    return x\n"
    reader = NUMPY + "def read(data):\n    return np.fromstring(data, dtype=np.uint8)\n"
    after, left = migrated(tmp_path, {"op.py": reader, "net.py": scripted})
    assert "return _array_from_bytes(" in after and not left


@pytest.mark.parametrize(
    ("use", "importer", "is_fixed"),
    [
        ("torch.lstsq(b, a)", "try:\n    from op import f\nexcept ImportError:\n    f = slow\n", False),
        ("torch._six.with_metaclass(a)", "try:\n    import op\nexcept ImportError:\n    op = None\n", False),
        ("torch.qr(a)", "try:\n    from op import f\nexcept ImportError:\n    f = slow\n", True),
        ("torch.lstsq(b, a)", "try:\n    from op import f\nexcept ImportError:\n    raise\n", True),
        ("torch.lstsq(b, a)", "from op import f\n", True),
    ],
)
def test_a_module_with_a_fallback_imports_again_only_if_it_then_works(use, importer, is_fixed, tmp_path):
    module = TORCH + f"from torch._six import inf\ndef f(a, b=inf):\n    return {use}\n"
    after, _ = migrated(tmp_path, {"op.py": module, "main.py": importer})
    assert ("from math import inf" in after) is is_fixed


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("from torch._six import inf\nimport ext\n", "import torch\nfrom math import inf\nimport ext\n"),
        ("import ext\nfrom torch._six import inf\n", "import ext\nfrom math import inf\n"),
        (
            "from torch._six import inf\nfrom torch import nn\nimport ext\n",
            "from math import inf\nfrom torch import nn\nimport ext\n",
        ),
    ],
)
def test_torch_is_still_loaded_before_the_extension(before, after, tmp_path):
    setup = "from torch.utils.cpp_extension import CppExtension\nCppExtension('ext', ['ext.cpp'])\n"
    use = "ext.f(inf)\n"
    assert migrated(tmp_path, {"setup.py": setup, "op.py": before + use}) == (after + use, [])


@pytest.mark.parametrize(
    ("code", "is_renamed"),
    [
        ("class Fit(T.Scale):\n    def __init__(self, w, h):\n        super().__init__((w, h))", False),
        ("class Crop(T.RandomSizedCrop):\n    def __init__(self):\n        super().__init__(8, 2)", False),
        ("class Fit:\n    step = T.Scale(8)", True),
        ("image = Image.open(path)\nT.Scale(image.size)", False),
        ("image = Image.open(path).convert('L')\nsize = image.size\nT.Scale(size)", False),
        ("image = Image.open(path)\nT.Scale(min(image.size))", True),
        ("options = parse()\nT.Scale(options.size)", True),
    ],
)
def test_a_transform_stays_where_its_arguments_may_mean_something_else(code, is_renamed, tmp_path):
    head = "from PIL import Image\nfrom torchvision import transforms as T\n"
    migrate(write(tmp_path, {"a.py": f"{head}{code}\n"}))
    assert ("Resize" in (tmp_path / "a.py").read_text()) is is_renamed


def test_biopythons_letters_come_from_the_functions_that_remain(tmp_path):
    library = """NAMES, LETTERS = ["ALA", "CYS"], "AC"
three_to_index, one_to_index = NAMES.index, LETTERS.index
index_to_three, index_to_one = NAMES.__getitem__, LETTERS.__getitem__
"""
    program = "from Bio.PDB.Polypeptide import one_to_three, three_to_one\n"
    program += "print(three_to_one('CYS'), one_to_three('A'))\n"
    migrate(write(tmp_path, {"a.py": program}))
    write(tmp_path, {"Bio/PDB/Polypeptide.py": library})
    assert subprocess.check_output([sys.executable, "a.py"], cwd=tmp_path, text=True) == "C ALA\n"
