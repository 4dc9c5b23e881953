"""The resolver of Python names. Each case asks about the last expression of main.py."""

import pytest
from trees import write

from thc2aten.project import Project
from thc2aten.project.files.discovery import Finder
from thc2aten.project.python import meanings, spelling
from thc2aten.syntax.python.edits import call_of
from thc2aten.syntax.python.tree import arguments_of, inner_of

NP = "import numpy as np\n"
BASE = "torch.autograd.Function"
EXTENSION = "torch.utils.cpp_extension"


@pytest.fixture
def ask(tmp_path):
    def ask(question, main, **others):
        files = {
            name.replace("__", "/", 1).replace("INIT", "__init__") + ".py": t for name, t in others.items()
        }
        source = Project(Finder(write(tmp_path, {"main.py": main, **files}))).source(tmp_path / "main.py")
        *_, last = source.module.nodes("expression_statement")
        return question(source, inner_of(last))

    return ask


@pytest.mark.parametrize(
    ("main", "others", "meaning"),
    [
        (NP + "np.int", {}, "numpy.int"),
        ("len", {}, "builtins.len"),
        ("import torch\nBase = torch.autograd.Function\nBase", {}, BASE),
        ("from torch.autograd import Function as Op\nOp.apply", {}, BASE + ".apply"),
        (NP + "def f(np):\n    np.int", {}, ""),
        ("try:\n    import a as x\nexcept ImportError:\n    import b as x\nx", {}, ""),
        ("try:\n    import a\nexcept ImportError:\n    a = None\na.b", {}, "a.b"),
        ("from c import np\nnp.int", {"c": NP}, "numpy.int"),
        ("import c\nc.np.int", {"c": NP}, "numpy.int"),
        ("from c import Op\nOp", {"c": "import torch\nOp = torch.autograd.Function\n"}, BASE),
        ("from p import n\nn.int", {"p__INIT": "from .c import np as n\n", "p__c": NP}, "numpy.int"),
        ("import p\np.c.np", {"p__INIT": "from . import c\n", "p__c": NP}, "numpy"),
        ("from p import c\nc.np", {"p__c": NP}, "numpy"),
        ("from c import f\nf", {"c": "def f(): pass\n"}, "c.f"),
        ("from c import x\nx", {"c": "import a as x\nimport b as x\n"}, "b"),
        ("from c import x\nx", {"c": "import a as x\nif y:\n    import b as x\n"}, "c.x"),
        ("from c import x\nx", {"c": "import a as x\ndef f():\n    global x\n    x = 1\n"}, "c.x"),
        ("from c import x\nx", {"c": "from d import x\n", "d": "from c import x\n"}, "c.x"),
        ("from types import x\nx", {"types": "import a as x\n"}, "types.x"),
    ],
)
def test_the_one_meaning(ask, main, others, meaning):
    assert ask(meanings.of, main, **others) == meaning


@pytest.mark.parametrize(
    ("main", "common", "meaning"),
    [
        ("from c import *\nnp.int", NP, "numpy.int"),
        ("from c import *\ndef f():\n    np.int", NP, "numpy.int"),
        ("from c import *\nnp.int", "from d import *\n", "numpy.int"),
        ("from c import *\nnp.int", NP + "__all__ = ['np']\n", "numpy.int"),
        ("from c import *\nnp.int", NP + "__all__ = ['other']\n", "builtins.np.int"),
        ("from c import *\nnp.int", NP + "__all__ = names()\n", ""),
        ("from c import *\nnp.int", NP + "__all__ = ['np']\n__all__.remove('np')\n", ""),
        ("from c import *\n_np.int", "import numpy as _np\n", "builtins._np.int"),
        ("from c import *\n_np.int", "import numpy as _np\n__all__ = ['_np']\n", "numpy.int"),
        ("from c import *\nnp.int", "if x:\n    " + NP, ""),
        ("from c import *\nnp.int", "def f():\n    " + NP, "builtins.np.int"),
        ("from c import *\nnp.int", "from c import *\n", "builtins.np.int"),
        ("if x:\n    from c import *\nnp.int", NP, ""),
        ("from library import *\nfrom c import *\nnp.int", NP, "numpy.int"),
        ("from c import *\nfrom library import *\nnp.int", NP, ""),
        ("from c import *\nfrom d import *\nnp.int", "import cupy as np\n", "numpy.int"),
        (NP + "from c import *\nnp.int", "import cupy as np\n", "cupy.int"),
        (NP + "from c import *\ndef f():\n    np.int", "import cupy as np\n", ""),
        ("from c import *\n" + NP + "np.int", "import cupy as np\n", "numpy.int"),
        (NP + "from library import *\nnp.int", "", "numpy.int"),
        ("from torch.autograd import *\nfrom torch.nn import *\nFunction", "", BASE),
        ("from c import *\nFunction", "from torch.autograd import *\n", BASE),
        ("from library import *\nfrom torch.autograd import *\nFunction", "", ""),
        ("from c import *\nxrange", NP, "builtins.xrange"),
        ("from c import *\nxrange", "globals().update(table)\n", ""),
        ("from c import *\nrange", NP, "builtins.range"),
        ("from c import *\nrange", "def range(): pass\n", "c.range"),
    ],
)
def test_star_imports(ask, main, common, meaning):
    assert ask(meanings.of, main, c=common, d=NP) == meaning


@pytest.mark.parametrize(
    ("main", "possible"),
    [
        ("try:\n    import a as x\nexcept ImportError:\n    import b as x\nx.f", {"a.f", "b.f"}),
        ("from m import A, B\nx = A if gpu else B\nx", {"m.A", "m.B"}),
        ("from m import A\nx = A if gpu else other()\nx", {"m.A", ""}),
        ("import m\nname = 'A' if gpu else 'B'\ngetattr(m, name)", {"m.A", "m.B"}),
        ("import m\ngetattr(m, name)", {""}),
        ("import m, functools\nx = functools.partial(m.A, 1)\nx", {"m.A"}),
        ("import m\nkinds = {'a': m.A, 'b': m.B}\nkinds[k]", {"m.A", "m.B"}),
        ("import m\ndef pick():\n    if a:\n        return m.A\n    return m.B\npick()", {"m.A", "m.B"}),
        (f"from {EXTENSION} import *\nload", {f"{EXTENSION}.load"}),
        ("from library import *\nload", {"library.load", ""}),
        ("from torch import *\ngesv", {"torch.gesv", ""}),
        ("from c import Kind\nKind", {"m.A", "m.B"}),
    ],
)
def test_possible_meanings(ask, main, possible):
    assert ask(meanings.possible, main, c="import m\nKind = m.A if gpu else m.B\n") == possible


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        ("class A: pass\nB = A\nB", [("main", "class A: pass")]),
        ("from p import Op as O\nO", [("c", "class Op:")]),
        ("import p\np.Op.run", [("c", "def run(): pass")]),
        ("from p.c import *\nOp", [("c", "class Op:")]),
        ("from p import c\nc", [("c", "class Op:")]),
        ("from library import Op\nOp", [None]),
        ("try:\n    from x import Op\nexcept E:\n    from p import Op\nOp", [("c", "class Op:"), None]),
    ],
)
def test_definitions(ask, main, expected):
    found = ask(
        meanings.definitions, main, p__INIT="from .c import *\n", p__c="class Op:\n    def run(): pass\n"
    )
    assert [d and (d.source.path.stem, d.source.module[d.node].split("\n")[0]) for d in found] == expected


def test_calls_under_any_alias(ask):
    main = "import c, torch\nfrom c import *\nfrom torch import load as a\nb = a\n"
    main += "torch.load(1)\na(2)\nb(3)\nc.read(4)\nread(5)\nload(6)\nother.load(7)\n"

    def calls(source, _):
        return [source.module[call][-2] for call in meanings.calls(source, "torch.load")]

    assert ask(calls, main, c="from d import get\nread = get\n", d="from torch import load as get\n") == [
        *"12345"
    ]


@pytest.mark.parametrize(
    ("main", "may"),
    [("from p import Op\nOp", True), ("import p\np.c.Base", True), ("from p import other\nother", False)],
)
def test_the_gate_allows_for_the_aliases_of_other_modules(ask, main, may):
    files = {
        "p__INIT": "from . import c\nOp = c.Base\n",
        "p__c": "from torch.autograd import Function as Base\n",
    }
    assert ask(lambda source, _: meanings.may_refer_to(source, "Function"), main, **files) is may


def test_aliases_that_cross_are_followed_once(ask):
    steps = "".join(f"if c:\n    a{n + 1} = a{n}\nelse:\n    a{n + 1} = a{n}\n" for n in range(28))
    assert ask(meanings.of, f"import m as a0\n{steps}a28") == "m"


def test_past_the_bound_a_name_is_unknown(ask):
    steps = "".join(f"a{n + 1} = a{n}\n" for n in range(2000))
    assert ask(meanings.possible, f"import m as a0\n{steps}a2000") == {meanings.UNKNOWN}


@pytest.mark.parametrize(
    ("common", "spelled"),
    [("", "torch.bool"), ("import torch\n", "torch.bool"), ("def torch(): pass\n", None)],
)
def test_a_name_is_not_written_where_a_star_import_hides_it(ask, common, spelled):
    found = ask(lambda source, at: spelling.spell(source, "torch:bool", at), "from c import *\nx", c=common)
    assert (found and found[0]) == spelled


@pytest.mark.parametrize(
    ("common", "is_builtin"), [(NP, True), ("from torch import *\n", False), ("int = 1\n", False)]
)
def test_a_star_import_may_hide_a_builtin(ask, common, is_builtin):
    answer = ask(lambda source, at: meanings.is_builtin(source, "int", at), "from c import *\nx", c=common)
    assert answer is is_builtin


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import numpy as np\nHERE(np.float)", "numpy.float"),
        ("import torch.nn.functional\nHERE(torch.solve)", "torch.solve"),
        ("from torch.nn import functional as F\nHERE(F.pad)", "torch.nn.functional.pad"),
        ("import torch\nnn = torch.nn\nF = nn.functional\nHERE(F.pad)", "torch.nn.functional.pad"),
        ("def f():\n    HERE(np.int)\nimport numpy as np", "numpy.int"),
        (
            "try:\n    import numpy as np\nexcept ImportError:\n    np = None\nif np:\n    HERE(np.int)",
            "numpy.int",
        ),
        ("import numpy as np\nclass A:\n    np = 1\n    def f(self):\n        HERE(np.int)", "numpy.int"),
        ("def f():\n    global np\n    import numpy as np\ndef g():\n    HERE(np.int)", "numpy.int"),
        ("HERE(xrange)", "builtins.xrange"),
        ("from compat import *\nHERE(xrange)", ""),
        ("import numpy as np\ndef f(np: int):\n    HERE(np.int)", ""),
        ("import numpy as np\ndef f(*np):\n    HERE(np.int)", ""),
        ("import numpy as np\n[HERE(np.int) for np in rows]", ""),
        ("import numpy as np\nwith f() as np:\n    HERE(np.int)", ""),
        ("import numpy as np\nfor _ in rows:\n    HERE(np.int)\n    np = f()", ""),
        ("import numpy as np\nif c:\n    import cupy as np\nHERE(np.int)", ""),
        ("def f():\n    import numpy as np\nHERE(np.int)", "builtins.np.int"),
    ],
)
def test_what_a_name_stands_for_in_its_scope(ask, text, expected):
    def marked(source, _):
        [call] = map(call_of, source.module.identifiers("HERE"))
        return meanings.of(source, inner_of(arguments_of(call)))

    assert ask(marked, text) == expected
