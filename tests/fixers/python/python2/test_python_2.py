"""A Python 2 file is converted whole or not at all."""

import shutil
import subprocess
import sys

import pytest
from trees import migrate, plan, read, write

from thc2aten.syntax.bounds import TooLarge
from thc2aten.syntax.python import validity
from thc2aten.syntax.python.tree import Module

HEAD = "import math\nimport six\n\n\ndef f(a, b):\n    print 'f'\n"
OPERATOR = {"op.py": "import m\nimport torch\ntorch.ops.load_library('op.so')\n"}
EXACT = {
    "import sys; print >>sys.stderr, a": "import sys; print(a, file=sys.stderr)",
    "return len(a) / 2": "return len(a) // 2",
    "n = len(a); n /= 2": "n = len(a); n //= 2",
    "return [i / 2 for i in range(a)]": "return [i // 2 for i in range(a)]",
    "return a[b / 2 + 1 :]": "return a[b // 2 + 1 :]",
    "return a.size(1) / 2, a.shape[0] / 2": "return a.size(1) // 2, a.shape[0] // 2",
    "return map(int, a)": "return list(map(int, a))",
    "map(b.append, a)": "list(map(b.append, a))",
    "return zip(a, b)[0]": "return list(zip(a, b))[0]",
    "return range(3) == a": "return list(range(3)) == a",
    "return filter(None, [a, b])": "return list(filter(None, [a, b]))",
    "return zip(a, map(int, b))": "return list(zip(a, list(map(int, b))))",
    "for k in a.keys(): del a[k]": "for k in list(a.keys()): del a[k]",
    "for x, y in zip(a, b): a.append(y)": "for x, y in list(zip(a, b)): a.append(y)",
    "return {k: a.pop(k) for k in a.keys()}": "return {k: a.pop(k) for k in list(a.keys())}",
    "for x, y in zip(a.x, b): a.step()": "for x, y in list(zip(a.x, b)): a.step()",
    "for x, y in zip(a[:-1], a[1:]): a[b] = x": "for x, y in list(zip(a[:-1], a[1:])): a[b] = x",
    "c = a[1:]\n    for x, y in zip(c, b): a[y] = x": "c = a[1:]\n    for x, y in list(zip(c, b)): a[y] = x",
    "return iter(zip(a, b))": "return iter(list(zip(a, b)))",
    "return (x for x in zip(a, b))": "return (x for x in list(zip(a, b)))",
    "return sum(map(f, map(b, a)))": "return sum(map(f, list(map(b, a))))",
    "b = x, y = zip(*a)": "b = x, y = list(zip(*a))",
    "return min(a.state_dict().keys(), b)": "return min(list(a.state_dict().keys()), b)",
    "for k, v in a.iteritems(): pass": "for k, v in a.items(): pass",
    "return next(a.state_dict().itervalues())": "return next(iter(a.state_dict().values()))",
    "return a.has_key(b) == b": "return (b in a) == b",
    "if not a.has_key('k'): pass": "if not 'k' in a: pass",
    "print ('%d') % a": "print(('%d') % a)",
    "print('{}').format(a)": "print(('{}').format(a))",
    "print ('a'), 'b',": "print(('a'), 'b', end=\" \")",
    "print '%s\\n' % a,": "print('%s\\n' % a, end=\"\")",
    "print a + '\\n',": "print(a + '\\n', end=\"\")",
    "print ('{}\\r'.format(a)),": "print(('{}\\r'.format(a)), end=\"\")",
    "print '%d' % a,": "print('%d' % a, end=\" \")",
    "for k in a[0].keys(): del a[0][k]": "for k in list(a[0].keys()): del a[0][k]",
    "print a.state_dict().keys()": "print(list(a.state_dict().keys()))",
}
SAME = [
    "class C: n = [1]; m = [i * b for i in n[:]]",
    "c = [1, 2]; x, y = c",
    "return '\\x1b', u'\\xff', r'\\users'",
    "def g(*c): return list(c)",
    "return a / 2.0, float(a) / b, a / math.sqrt(b), a.float() / b",
    "total = 0.0; total += a; return total / b",
    "return sum(map(int, a.split())), sorted(a.keys()), b in a.keys(), len(a.items())",
    "x, y = map(int, a.size())",
    "return int(math.ceil(a))",
    "import os; return os.path.join(a, '%d.pth' % b), '-I{}'.format(os.getcwd()), '{:.2f}'.format(b)",
    "raise ValueError('é %s, {}'.format(b) % str(a))",
    "return 'layer' + str(len(a))",
    "assert a % b == 0",
    "for i, (x, y) in enumerate(zip(a.size(), b.shape)): pass",
    "round = b; return round(a)",
    "return [x for x in a[1:]], [x for x in b.split()]",
    "a.append(1); return [x for x in a]",
    "import pickle; return pickle.load(open(a, 'rb'))",
    "import torch; return hasattr(torch, 'cuda'), isinstance(a, (list, torch.Tensor)), getattr(a, b)",
    "open(a, 'w').write(b)",
    "print('a')",
    "for x, y in zip(a[:-1], a[1:]): b[x] = y",
    "a = a[1:]\n    for x, y in zip(a, a): b[x] = y",
    "return sum(map(f, map(int, a.split()))), sum(x for x, y in zip(a[1:], b[1:]))",
    "return [x for x in a.children()]",
    "c = {}; c.update(a)",
    "c = []; c += [a]",
    "c = [a, 1]; return b(*c), b(*a)",
]
DOUBTS = [
    "class C: b = 3; m = [i * b for i in range(3)]",
    "c = {'b': 1, 'a': 2}; x, y = c",
    "return [k for k in a]",
    "return [k for k in a.children]",
    "import collections; c = collections.OrderedDict(); c.update(a)",
    "c = []; c += a",
    "c = {'x': 1, 'y': 2}; return b(*c)",
    "return [k for k in a.state_dict()]\ndef state_dict(): return {'x': 1, 'y': 2}",
    "return max(a, key=a.get)",
    "import json; json.dump({'x': 1, 'y': 2}, a)",
    "return ' '.join(map(str, a.tolist()))",
    "return 'run_%-8s' % a",
    "return 'run_%(lr)s' % a",
    "return b(open(a, 'rb'))",
    "return open(a, b).read(2) == 'P6'",
    "return len(open(a).read())",
    "import numpy as np; return np.load(a)[0] == 'cat'",
    "return hasattr(a, 'iteritems')",
    "return isinstance(a, int)",
    "import argparse; argparse.ArgumentParser().add_subparsers()",
    "import random; random.seed('train')",
    "import functools; return functools.partial(map, float)",
    "import yaml; return yaml.safe_load(a)",
    "return len('\\u00e9')",
    "return open(a).read().split('\\r\\n')",
    "return open(a).readline()[:-2]",
    "import numpy as np; return np.divide(a, b)",
    "import numpy as np; return np.array(a, dtype='S8') == b",
    "import numpy as np; return isinstance(a, int)",
    "import h5py; return h5py.File(a)['name'][0] == b",
    "from numpy import *",
    "t = 'lr_%s'; return t % a",
    "t = 'lr_{}'; return t.format(a)",
    "a.write('\\xff')",
    "def g(**c): return list(c)",
    "for k in a: b.append(a[k])",
    "return list(set(a) - set(b))",
    "b.extend(set(a))",
    "return max(a.items(), key=b)",
    "return {v: k for k, v in a.items()}",
    "import collections; return collections.OrderedDict(x=a, y=b)",
    "return hasattr(a, '__iter__')",
    "import json; return isinstance(json.load(a), str)",
    "print >>a, b",
    "print >>a, 'img\\t', len(b)",
    "print >>a, 'ply\\n', 'format ascii'",
    "print >>a, '%d' % b,",
    "return 0.1 ** (a / 30)",
    "a /= b",
    "return int(a / 2)",
    "n = 1; n += a; return n / 2",
    "global n; n = 1; b(); return n / 2",
    "return 2 ** -a / 2",
    "return b[a / 2]",
    "return round(a)",
    "return input()",
    "return map(None, a, b)",
    "return filter(str.isdigit, a)",
    "return a.values()",
    "[a for a in b]; return a",
    "return open(a, 'rb').read(2) == 'P6'",
    "__metaclass__ = a",
    "print a,",
    "return {name: i for i, name in enumerate({'a': 1, 'b': 2})}",
    "return [name for name in set(a)]",
    "for k in a.keys(): b[k] = len(b)",
    "return next(a.itervalues())",
    "import random; random.shuffle(a)",
    "from base64 import b64encode; return b64encode(a)",
    "import sys; return sys.platform == 'linux2'",
    "from re import *",
    "return math.floor(a)",
    "return bytes(a)",
    "return eval(a)",
    "return a.popitem()",
    "return len('é')",
    "return 'lr' + str(a)",
    "return '%d_%s.pth' % (a, b)",
    "return '{}.pth'.format(a)",
    "print('loss', a)",
    "print 'a: %s' % a,",
    "print ('a'), b,",
    "return b.get(a.encode('utf-8'))",
    "import struct; return struct.unpack('4s', a)[0] == 'PIEH'",
    "import gzip; return [line.split() for line in gzip.open(a)]",
    "import subprocess as s; return s.Popen(a, stdout=s.PIPE).communicate()",
]


def converted(tmp_path, text, others=None, **options):
    result = migrate(write(tmp_path, {"m.py": text, **OPERATOR, **(others or {})}), **options)
    assert plan(tmp_path, **options).patch == b""
    left = [(finding.rule, finding.line) for finding in result.findings if not finding.fixed]
    return read(tmp_path)["m.py"].decode(), left


@pytest.mark.parametrize(("old", "new"), EXACT.items())
def test_what_has_an_exact_form_is_given_it(old, new, tmp_path):
    after = HEAD.replace("print 'f'", "print('f')") + f"    {new}\n"
    assert converted(tmp_path, f"{HEAD}    {old}\n", unsafe_fixes=True)[0] == after


@pytest.mark.parametrize("line", SAME)
def test_what_is_proven_alike_is_converted_by_default(line, tmp_path):
    text = f"{HEAD}    {line}\n"
    assert converted(tmp_path, text) == (text.replace("print 'f'", "print('f')"), [])


@pytest.mark.parametrize("line", DOUBTS)
def test_a_line_that_may_change_quietly_keeps_the_failure_loud(line, tmp_path):
    text = f"{HEAD}    {line}\n"
    assert converted(tmp_path, text) == (text, [("python-syntax", 6), ("python2-meaning", 7)])


@pytest.mark.parametrize(
    "text",
    [
        "try: f()\nexcept ValueError, e: pass\nprint e\n",
        "try: a = f.func_name\nexcept AttributeError: print 'no'\n",
        "try: a = unicode(b)\nexcept: print 'no'\n",
        "for k in range(2):\n    print i; [i for i in range(3)]\n    i = 1\n",
        "class A:\n    def __getattr__(self, name): print name\n",
        "class A:\n    def __eq__(self, other): print 'eq'\n",
    ],
)
def test_a_broad_handler_a_leak_and_an_unknown_special_method_keep_it_loud(text, tmp_path):
    after, left = converted(tmp_path, text)
    assert after == text and ("python2-meaning", 2) in left


@pytest.mark.parametrize(
    "text",
    [
        "try: f()\nexcept (ImportError, OSError): print 'no'\n",
        "try: f()\nexcept Exception:\n    print 'no'\n    raise\n",
        "try: import a\nexcept: print 'no'\n",
    ],
)
def test_a_handler_that_hides_nothing_new_is_converted(text, tmp_path):
    assert converted(tmp_path, text) == (text.replace("print 'no'", "print('no')"), [])


@pytest.mark.parametrize(
    "line",
    [
        "print >>a, 'img', len(b), 'x\\n'",
        "print >>a, '%d\\n' % b,",
        "import sys; print >>sys.stderr, 'a\\t', b",
    ],
)
def test_a_print_whose_spaces_stay_or_are_only_shown_is_converted(line, tmp_path):
    after, left = converted(tmp_path, f"{HEAD}    {line}\n")
    assert "file=" in after and not left


@pytest.mark.parametrize(("bases", "is_converted"), [("", False), ("()", False), ("(object)", True)])
def test_a_setter_ran_only_in_a_class_with_a_base(bases, is_converted, tmp_path):
    text = f"class A{bases}:\n    v = property(len)\n    @v.setter\n    def v(self, x): print 'set'\n"
    assert (converted(tmp_path, text)[0] != text) == is_converted


def test_a_file_that_the_operator_does_not_need_is_converted_only_on_request(tmp_path):
    result = plan(write(tmp_path, {**OPERATOR, "tool.py": "print 'a'\n"}))
    assert (result.patch, [(f.fix, f.severity) for f in result.findings]) == (b"", [("unsafe", "warning")])


def test_an_unsafe_conversion_still_names_the_lines(tmp_path):
    text, left = converted(tmp_path, HEAD + "    return a / b\n", unsafe_fixes=True)
    assert "print('f')" in text and left == [("python2-meaning", 7)]


@pytest.mark.parametrize(
    "text",
    [
        "from __future__ import division\nprint a / b\n",
        "print a / b  # thc2aten: ignore[python2-meaning]\n",
    ],
)
def test_a_division_can_be_vouched_for(text, tmp_path):
    assert converted(tmp_path, text) == (text.replace("print a / b", "print(a / b)"), [])


def test_a_member_of_the_projects_own_proves_nothing(tmp_path):
    text = "print box.size(0) / 2\n"
    own = {"box.py": "class Box:\n    def size(self, axis):\n        return 1.5\n"}
    assert converted(tmp_path, text, own)[0] == text


@pytest.mark.parametrize("division", ["n / 2", "len(n) / 2"])
def test_xrange_stays_beside_a_division_that_python_3_may_be_running(division, tmp_path):
    text = f"def half(n):\n    return {division}\n\n\ndef steps(n):\n    return sum(xrange(n))\n"
    assert converted(tmp_path, text) == (text, [("python2-meaning", 2), ("removed-import", 6)])


PROGRAM = """
from collections import OrderedDict

def run(*rows):
    names = OrderedDict(a=1)
    print "rows"
    middle = (0 - len(rows)) / 2
    numbers = map(abs, rows)
    pairs = zip(rows, numbers)
    for key in names.keys():
        names[key + "x"] = 2
    print ("%d") % middle
    return [sum(numbers), sum(numbers), len(pairs), rows[middle / 2:], range(2) == [0, 1], len(names)]

print run(3, -1, 4, -1, 5)
"""
ANSWER = "rows\n-3\n[14, 14, 5, (-1, 5), True, 2]\n"


def test_a_converted_program_gives_python_2s_answer(tmp_path):
    converted(tmp_path, PROGRAM)
    assert subprocess.check_output([sys.executable, tmp_path / "m.py"], text=True) == ANSWER


def test_that_is_python_2s_answer():
    python = shutil.which("python2.7")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:
        pytest.skip("needs Python 2.7")
    assert subprocess.check_output([python, "-c", PROGRAM], text=True) == ANSWER


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x.cuda(async=args.async)", "x.cuda(non_blocking=args.async)"),
        ("x.cuda(async=True); pool.run(async=True)", "x.cuda(non_blocking=True); pool.run(async=True)"),
        ("async = 1; x.to(d, async=async)", "async = 1; x.to(d, non_blocking=async)"),
        ("def save(async=False): return async", None),
        (
            "def f(async, non_blocking): x.cuda(async=async)",
            "def f(async, non_blocking): x.cuda(non_blocking=async)",
        ),
        ("cuda(x, async=True)", None),
        ("x.to(async=1)\ndef to(self, **options): return options['async']", None),
    ],
)
def test_an_async_that_is_not_torchs_is_reported(old, new, tmp_path):
    text, left = converted(tmp_path, old + "\n")
    assert (text, left) == ((new or old) + "\n", [("python-syntax", 1)])


def test_a_parameter_that_is_forwarded_is_renamed_with_its_callers(tmp_path):
    text = "def up(x, async=False):\n    return x.cuda(async=async)\n\n\nup(1, async=True)\n"
    assert converted(tmp_path, text) == (text.replace("async", "non_blocking"), [])


@pytest.mark.parametrize(
    ("before", "after", "is_harmed"),
    [
        ('f"{x}"', "f\"{x.to('cpu')}\"", False),
        ('f"{x}"', 'f"""{x.to("cpu")}"""', False),
        ('f"{x}"', 'f"{x.to("cpu")}"', True),
        ("f\"{f'{x}'}\"", 'f"{f\'{x.to("cpu")}\'}"', True),
        ('f"{x}"', "f\"{x.split('\\n')}\"", True),
        ('f"{x["a"]}"; y', 'f"{x["a"]}"; z', False),
        ("x = 1", "match x:\n    case 1: pass", True),
        ("if x:\n    y\n    z", "if x:\n    y\n      z", True),
        ("f(a=1)", "f(a=1, 2)", True),
        ("print x", "print y", False),
    ],
)
def test_an_edit_must_parse_on_the_oldest_python(before, after, is_harmed):
    assert validity.is_harmed(Module(before + "\n"), Module(after + "\n"), (3, 8)) is is_harmed


def test_an_imported_module_that_may_differ_keeps_the_failure_loud(tmp_path):
    others = {"half.py": "def half(n):\n    return n / 2\n", "plain.py": "ONE = 1\n"}
    text, left = converted(tmp_path, "import plain\nfrom half import half\nprint half(3)\n", others)
    assert "print half(3)" in text and left == [("python2-meaning", 2), ("python-syntax", 3)]
    assert read(tmp_path)["half.py"].decode() == others["half.py"]


def test_a_module_two_imports_away_is_pointed_at(tmp_path):
    others = {"half.py": "def half(n):\n    return n / 2\n", "between.py": "from half import half\n"}
    _, left = converted(tmp_path, "import between\nprint between.half(3)\n", others)
    assert left == [("python2-meaning", 1), ("python-syntax", 2)]


def test_line_ends_and_a_byte_order_mark_stay(tmp_path):
    text = "\ufeffprint 'a', \\\r\n  len(a) / 2\r\nprint\r\n"
    assert converted(tmp_path, text) == ("\ufeffprint('a', \\\r\n  len(a) // 2)\r\nprint()\r\n", [])


@pytest.mark.parametrize(
    "value", ["a.keys() - b", "zip(a, cycle(b))", "map(int, a), f'{b}'", "a.keys()", "zip(a, b)"]
)
def test_python_3_beside_a_stale_name_gets_no_list(value, tmp_path):
    text = f"def f(a, b):\n    return {value}\n\n\ndef steps(n):\n    return sum(xrange(n))\n"
    assert f"return {value}\n" in converted(tmp_path, text)[0]


IN_PACKAGE = {
    "pkg/__init__.py": "",
    "pkg/config.py": "N = 16\n",
    "op.py": OPERATOR["op.py"].replace("import m", "import pkg.m"),
}
TRIED = "try:\n    from config import N\nexcept ImportError:\n    {}\n"


@pytest.mark.parametrize(
    ("imports", "others", "is_converted"),
    [
        ("from config import N\n", {"config.py": "N = 1\n"}, False),
        (TRIED.format("N = 1"), {}, False),
        (TRIED.format("from .config import N"), {}, True),
        ("from .config import N\n", {"config.py": "N = 1\n"}, True),
    ],
)
def test_a_sibling_that_python_3_would_quietly_pass_over(imports, others, is_converted, tmp_path):
    migrate(write(tmp_path, {**IN_PACKAGE, **others, "pkg/m.py": imports + "print 'N', N\n"}))
    assert (b"print(" in read(tmp_path)["pkg/m.py"]) == is_converted


@pytest.mark.parametrize(
    ("importer", "divisor", "is_renamed"),
    [("print 'a'", "2", False), ("print('a')", "2", True), ("print 'a'", "2.0", True)],
)
def test_async_waits_for_a_quotient_that_python_2_code_imports(importer, divisor, is_renamed, tmp_path):
    module = f"def f(x):\n    return x.cuda(async=True) * (len(x) / {divisor})\n"
    migrate(write(tmp_path, {"m.py": module, "train.py": f"import m\n{importer}\n"}))
    assert (b"non_blocking" in read(tmp_path)["m.py"]) == is_renamed


def test_a_file_that_the_operator_needs_is_reported_whatever_its_fault(tmp_path):
    broken = "def f():\nreturn 1\n"
    findings = plan(write(tmp_path, {**OPERATOR, "m.py": broken, "aside.py": broken})).findings
    assert [(each.path.name, each.rule, each.line) for each in findings] == [("m.py", "python-syntax", 2)]


def test_a_chain_that_is_too_long_for_python_is_past_a_limit():
    with pytest.raises(TooLarge, match="nested too deeply"):
        validity.fault(Module("x = y" + ".f()" * 40_000 + "\n"))
