"""A backward that ends without a `return` still gives one gradient for each argument."""

import pytest
from trees import CALLER, FUNCTION, migrate, write

ADDED = "\n        return None, None\n"
BRANCH = "\n            "


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"if g:{BRANCH}return g", f"return g, None{ADDED}"),
        (f"if g:{BRANCH}raise ValueError", f"raise ValueError{ADDED}"),
        (f"if g:{BRANCH}return g\n        else:{BRANCH}return -g", "return -g, None\n"),
        ("raise ValueError", "raise ValueError\n"),
    ],
)
def test_the_end_of_backward(old, new, tmp_path):
    scale = FUNCTION.replace("return g * self.k", old)
    migrate(write(tmp_path, {"scale.py": scale, "use.py": CALLER.format("scale")}))
    assert (tmp_path / "scale.py").read_text().endswith(new)
