"""What `flow` says of the argument of `use(...)` in a small script, and where `destinations` says it goes."""

import pytest
from trees import write

from thc2aten.project.builds import flow
from thc2aten.project.builds.destinations import ELSEWHERE, reached_by
from thc2aten.project.builds.flow import UNKNOWN
from thc2aten.project.builds.flow.texts import MAX_COMBINATIONS, MAX_HOLES
from thc2aten.project.files.discovery import Finder
from thc2aten.project.project import Project


@pytest.fixture
def load(tmp_path):
    def load(script, others=None):
        root = write(tmp_path.resolve(), {"setup.py": script + "\n", **(others or {})})
        return Project(Finder(root, [root])).source(root / "setup.py")

    return load


@pytest.fixture
def used(load):
    def used(script, others=None):
        source = load(script, others)
        [name] = source.module.identifiers("use")
        [argument], _ = source.module.arguments(name.parent)
        return flow.Value(source, argument)

    return used


def listed(value, **options):
    return [element.text.strip("'") for element in flow.elements(value, **options)]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("use(['a', *['b']] + ['c'])", "a b c"),
        ("f = ['a']\nf += ['b']\nf.append('c')\nf.insert(0, 'd')\nf.extend(['e'])\nuse(f)", "a b c d e"),
        ("f = ['a']\nf = f + ['b']\nf = f + ['c']\nuse(f)", "a b c"),
        ("f = ['a']\nf = ['b']\nuse(f)\nf.append('c')", "a b c"),
        ("f = {'x': ['a']}\nf['y'] = ['b']\nf['x'].append('c')\nuse(f)", "a b c"),
        ("use(['a'] if ['test'] else ['b'])", "a b"),
        ("use('a b'.split())", "a b"),
        ("import shlex as s\nuse(s.split('a'))", "a"),
        ("a = b + ['a']\nb = a + ['b']\nuse(a)", "b a"),
        ("def f():\n    def g():\n        return ['inner']\n    return ['a']\nuse(f())", "a"),
        ("def f(x, y=['a']):\n    use(y)\nf(0, ['b'])\nf(['no'], y=['c'])", "a b c"),
        ("def f(x, /, y):\n    use(y)\nf(['no'], ['a'])", "a"),
        ("def f(x):\n    use(x)\ng = f\ng(['a'])", "a"),
        ("class B:\n    def a(self):\n        self.f = ['a']\n    def b(self):\n        use(self.f)", "a"),
    ],
)
def test_all_that_is_put_into_a_list(used, script, expected):
    assert " ".join(listed(used(script))) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("f = ['a']\ndef g():\n    f = ['local']\nuse(f)", "a"),
        ("f = ['a']\ndef g():\n    f.append('b')\nuse(f)", "a b"),
        ("f = ['a']\ndef g():\n    global f\n    f = ['b']\nuse(f)", "a b"),
        ("def g():\n    f = ['a']\n    def h():\n        nonlocal f\n        f = ['b']\n    use(f)", "a b"),
        ("f = ['global']\ndef g(f):\n    use(f)", ""),
        ("f = ['global']\ng = lambda f: use(f)", ""),
        ("f = ['a']\nclass C:\n    f = ['member']\nuse(f)", "a"),
        ("f = ['a']\nclass C:\n    f = f + ['b']\n    use(f)", "b a"),
        ("f = ['a']\n[f for f in [['other']]]\nuse(f)", "a"),
        ("f = ['a']\nif x:\n    f += ['b']\n    use(f)\nelse:\n    f += ['other']", "a b"),
        ("for i in x:\n    if i:\n        f = ['a']\n    else:\n        use(f)", "a"),
    ],
)
def test_only_the_writes_to_that_variable(used, script, expected):
    assert " ".join(listed(used(script))) == expected


def test_a_write_that_one_read_misses_is_left_for_the_next(used):
    script = "if x:\n    f = ['a']\n    g = f\nelse:\n    f = ['b']\nuse(g + f)"
    assert listed(used(script)) == ["a", "b"]


def test_a_table_without_one_key(used):
    value = used("f = {'cxx': ['a'], 'nvcc': ['b']}\nf['cxx'] += ['c']\nf['nvcc'].append('d')\nuse(f)")
    assert listed(value, without="cxx") == ["b", "d"]


@pytest.mark.parametrize(
    "script",
    [
        "from pkg.config import FLAGS\nuse(FLAGS)",
        "from pkg.config import *\nuse(FLAGS)",
        "from pkg import config as c\nuse(c.FLAGS)",
        "import pkg.config\nuse(pkg.config.FLAGS)",
        "from pkg import HANDED_ON\nuse(HANDED_ON)",
    ],
)
def test_a_list_of_another_module(used, script):
    others = {
        "pkg/__init__.py": "from .config import FLAGS as HANDED_ON\n",
        "pkg/config.py": "FLAGS = ['a']\nFLAGS.append('b')\n",
    }
    assert listed(used(script, others)) == ["a", "b"]


def test_a_write_through_a_module(used):
    value = used("import config\nconfig.F.append('b')\nuse(config.F)", {"config.py": "F = ['a']\n"})
    assert sorted(listed(value)) == ["a", "b"]


def test_modules_that_import_a_name_from_each_other(used):
    assert listed(used("from other import F\nuse(F)", {"other.py": "from setup import F\n"})) == []


def test_the_leaves_of_a_command_are_in_order(used):
    value = used("c = 'nvcc'\nc = c + ' -a'\nc = c + f' {x.y}'\nuse(c)")
    texts = [leaf.text for leaf in flow.leaves(value) if leaf.text != "c"]
    assert texts == ["'nvcc'", "' -a'", "f' {x.y}'", "x.y", "x"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("use('a' 'b' + 'c')", ["abc"]),
        ("n = 70\nuse(f'sm_{n}_{other}')", ["sm_70_?"]),
        ("use('%s-%d' % ('a', 1))", ["a-1"]),
        ("use('%s-%s' % pair)", ["?-?"]),
        ("use('{0}={0}'.format('a'))", ["a=a"]),
        ("use('a' if x else ('b' if y else 'a'))", ["a", "b"]),
        ("from os.path import join as j\nuse(j(root, 'a'))", ["?/a"]),
        ("def join(a, b): ...\nuse(join('a', 'b'))", ["?"]),
        ("import os\nuse(os.environ.get('A', 'a'))", ["?", "a"]),
        ("for n in '6.1;7.0'.split(';'):\n    use(n.replace('.', ''))", ["61", "70"]),
        ("for n in []:\n    use(n)", ["?"]),
        ("n = '7.0'\nn = n.replace('.', '')\nuse(n)", ["7.0", "70", "?"]),
        ("f = 'a'\nf = f + 'b'\nuse(f)", ["a", "ab", "?b"]),
    ],
)
def test_the_strings_of_an_expression(used, script, expected):
    assert [text.replace(UNKNOWN, "?") for text in flow.strings(used(script))] == expected


@pytest.mark.parametrize(
    "other_write",
    [
        "f, g = pair",
        "with x as f: pass",
        "for f, g in x: pass",
        "(f := x)",
        "from library import f",
    ],
)
def test_a_write_that_cannot_be_read_is_unknown(used, other_write):
    value = used(f"f = 'a'\n{other_write}\nuse(f)")
    assert flow.strings(value) == ["a", UNKNOWN]
    assert flow.literal(value) is None
    assert not flow.is_traced(value)


def test_a_parameter_with_no_caller_in_sight_is_unknown(used):
    assert flow.strings(used("def g(f):\n    if not f:\n        f = 'a'\n    use(f)")) == ["a", UNKNOWN]


def test_the_one_literal(used):
    assert flow.literal(used("a = 'x'\nb = a\nuse(b)")).text == "'x'"
    assert flow.literal(used("a = 'x'\na = 'y'\nuse(a)")) is None
    assert flow.literal(used("a = b\nb = a\nuse(a)")) is None


def test_too_many_combinations_leave_an_unknown(used):
    found = flow.strings(used(f"for a in {list(range(10))}:\n    use(f'{{a}}-{{a}}')"))
    assert len(found) == MAX_COMBINATIONS + 1
    assert UNKNOWN in found


def test_too_many_holes_leave_an_unknown(used):
    value = used("a = 'x'\nuse(f'" + "{a}" * (MAX_HOLES + 1) + "')")
    assert flow.strings(value) == ["x" * MAX_HOLES + UNKNOWN]


def test_too_long_a_way_leaves_an_unknown(used):
    script = "f0 = 'a'\n" + "".join(f"f{n + 1} = f{n}\n" for n in range(100)) + "use(f100)"
    assert flow.strings(used(script)) == [UNKNOWN]


def test_no_write_is_lost_among_many(used):
    script = "f = '-O2'\n" + "".join(f"f = f + ' -D{n}'\n" for n in range(1600)) + "use(f)"
    words = {word for text in flow.strings(used(script)) for word in text.split()}
    assert words == {"-O2", UNKNOWN, *(f"-D{n}" for n in range(1600))}


def test_a_list_is_followed_through_any_number_of_helpers(used):
    helpers = "".join(f"def h{n + 1}():\n    return h{n}() + h{n}()\n" for n in range(2000))
    assert listed(used(f"def h0():\n    return ['a']\n{helpers}use(h2000())")) == ["a"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("E(include_dirs=['entry'])", {"include_dirs"}),
        ("f = ['entry']\ng = list(f) + ['x']\nprint(g)\nE(libraries=g)", {"libraries"}),
        ("def g(x):\n    return E(include_dirs=x)\ng(['entry'])", {"include_dirs"}),
        ("f = []\nf.append('entry')\nE(include_dirs=f)\nopen(f[0])", {"include_dirs", ELSEWHERE}),
        ("f = ['entry']", set()),
    ],
)
def test_where_an_entry_goes(load, script, expected):
    source = load(script)
    [entry] = (node for node in source.module.nodes("string") if source.module[node] == "'entry'")
    assert reached_by(flow.Value(source, entry)) == expected


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("from os.path import *", "a/b/c/k.o"),
        ("def join(*parts):\n    return os.path.join(ROOT, *parts)\njoin('other')", f"{UNKNOWN}/a/b/c/k.o"),
        ("join = lambda *parts: os.path.abspath(os.path.join(*parts))", f"{UNKNOWN}/a/b/c/k.o"),
        ("def join(w, x, y, z):\n    return os.path.join(z, w)", "k.o/a"),
        ("from shlex import *", UNKNOWN),
        ("def join(*parts):\n    return ' '.join(parts)", UNKNOWN),
        ("def join(*parts):\n    parts = parts[1:]\n    return os.path.join(*parts)", UNKNOWN),
    ],
)
def test_a_path_is_joined_by_any_name(head, expected, used):
    assert flow.strings(used(f"import os\n{head}\nuse(join('a', 'b', 'c', 'k.o'))")) == [expected]


@pytest.mark.parametrize(
    ("caller", "other", "is_complete"),
    [
        ("make(*pair)", "", False),
        ("make('a', **options)", "", False),
        ("list(map(make, names, flags))", "", False),
        ("", "from setup import make\nmake('b', '-g')", False),
        ("", "import setup\nsetup.make('b', '-g')", False),
        ("make('a')", "from setup import VERSION", True),
        ("make(*names, flag='-O2')", "def make(): setup()", True),
    ],
)
def test_a_parameter_with_unseen_callers_may_be_anything(caller, other, is_complete, used):
    flag = used(f"def make(name, flag='-O2'):\n    use(flag)\n{caller}", {"other.py": other})
    assert (flow.strings(flag) == ["-O2"]) == is_complete
