import textwrap

import pytest
from trees import write

from thc2aten.project import Project
from thc2aten.project.files.discovery import Finder

HEAD = "import numpy as np\nimport torch\nimport torch.nn.functional as F\n"


@pytest.fixture
def asked(tmp_path):
    """Gives the file that holds some code, and the argument of its `ask(...)`."""

    def read(code, **modules):
        files = {f"{name}.py": text for name, text in {"main": f"{HEAD}{code}\n", **modules}.items()}
        source = Project(Finder(write(tmp_path, files))).source(tmp_path / "main.py")
        call = next(source.module.identifiers("ask")).parent
        return source, source.module.arguments(call)[0][0]

    return read


@pytest.fixture
def in_function(asked):
    """Like `asked`, for the body of a function whose `t` is a tensor and whose `x` and `n` are unknown."""
    return lambda body: asked("def f(x, n, t: torch.Tensor):\n" + textwrap.indent(body, "    "))
