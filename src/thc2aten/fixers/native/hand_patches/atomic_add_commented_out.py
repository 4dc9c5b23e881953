"""An `atomicAdd` that was commented out to make a kernel compile."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.syntax.cpp import function_at

_COMMENTED_ADD = re.compile(r"^[ \t]*//[ \t]*(atomicAdd)\s*\(", re.MULTILINE)


@on_file("atomicAdd")
def atomic_add_commented_out(source: Source, settings: Settings) -> Iterator[Site]:
    for match in _COMMENTED_ADD.finditer(source.text):
        function = function_at(source.code.at(match.start(1)))
        if function and "atomic" not in function.node.spelling.lower():
            if not any(node.operator == "+=" for node in function.node.walk("assignment_expression")):
                yield Site(match.start(1))
