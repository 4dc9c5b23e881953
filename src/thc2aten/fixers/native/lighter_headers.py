"""Hint: a `.cu` file that binds nothing need not have nvcc read pybind11 and the whole C++ front end."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.files.text import Text
from thc2aten.syntax import layout

_HEAVY = ("torch/extension.h", "torch/torch.h", "torch/all.h")
_LIGHT = "torch/types.h"
# What the heavy headers have beyond the light one: anywhere, and in namespace torch.
_ANYWHERE = re.compile(
    r"py|pybind11|PYBIND11_\w+|Py[A-Z_]\w+|THP\w+|TORCH_(?:VERSION\w*|ARG|MODULE)|parallel_(?:for|reduce)"
    r"|[gs]et_(?:num_threads|thread_num)"
)
_IN_TORCH = (
    *("autograd", "cuda", "data", "fft", "jit", "linalg", "nested", "nn", "optim", "python", "serialize"),
    *("special", "utils", "load", "save", "pickle_load", "pickle_save", "manual_seed", "NoGradGuard"),
    *("AutoGradMode", "ExpandingArray", "OrderedDict"),
)


@on_file("torch")
def lighter_headers(source: Source, settings: Settings) -> Iterator[Site]:
    if source.path.suffix != ".cu":
        return
    heavy = [each for each in source.code.includes if each.header in _HEAVY]
    if not heavy or source.sees("needs a heavy header", _needs_heavy_header):
        return
    graph = source.project.includes
    if any(header in _HEAVY for path in graph.below(source.path) for header in graph.external(path)):
        return  # nothing would be gained
    first, *others = heavy
    if all(other.conditions == first.conditions for other in others):
        edits = [Edit(first.name_start + 1, first.end - 1, _LIGHT)]
        edits += [layout.remove_lines(source.text, other.start, other.end) for other in others]
        yield Site(first.start, edits, f"this file binds nothing, so {_LIGHT} is enough")


def _needs_heavy_header(text: Text) -> bool:
    """Words in directives count too: `#if` takes an undefined version macro for 0."""
    code = text.code
    if any(map(_ANYWHERE.fullmatch, code.written_words)) or "torch" in code.namespaces:
        return True
    if any(include.header.startswith("pybind11/") for include in code.includes):
        return True
    members = (code.after(code.after(code.after(offset).end).end).text for offset in code.find("torch"))
    return any(member in _IN_TORCH for member in members)
