"""What one rule writes must not hold back the conversion of a Python 2 file."""

from trees import FUNCTION, migrate, write

USER = """
import torch.utils.cpp_extension

op = torch.utils.cpp_extension.load("op", ["op.cpp"])
doubling = Scale(2)
print "loaded"
"""


def test_a_ported_function_leaves_its_file_convertible(tmp_path):
    migrate(write(tmp_path, {"op.cpp": "#include <torch/extension.h>\n", "scale.py": FUNCTION + USER}))
    text = (tmp_path / "scale.py").read_text()
    assert "vars(instance)" in text and 'print("loaded")' in text
