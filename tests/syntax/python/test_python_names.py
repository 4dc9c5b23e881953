"""The resolver, one construct a case. `HERE` marks the expression that is asked about."""

import pytest

from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module, items


def marked(text):
    module = Module(text)
    call = next(call for call in module.nodes("call") if module.field(call, "function") == "HERE")
    return module, items(call.children[-1])[0]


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
def test_what_a_name_stands_for(text, expected):
    assert names.resolve(*marked(text)) == expected
