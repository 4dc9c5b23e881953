"""The binding hides a call from autograd in its own thread only. OpenMP's workers would record, and abort."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.native import th_names
from thc2aten.fixers.ffi.native.c_functions import in_files
from thc2aten.project import Source
from thc2aten.syntax.cpp import Node, as_call

# The operations that write nothing through ATen's operators.
_UNSEEN = re.compile(
    r"data|size|stride|_?nDimension\w*|dim|nElement|numel|is[A-Z]\w+|storageOffset|free|retain"
    r"|new\w*|(?:fast)?[gGsS]et\dd|select|narrow|transpose"
)


def blockers(source: Source, files: Collection[Path]) -> Iterator[Blocker]:
    code = source.code
    for directive in code.directives:
        if directive.keyword == "pragma" and directive.argument.split()[:2] == ["omp", "parallel"]:
            region = code.at(code.after(directive.end).start).statement
            if name := next(_seen_by_autograd(source, region, files), ""):
                message = f"autograd would see {name} in OpenMP's threads; write it as a loop over the data"
                yield Blocker(source.path, region.start, message)


def _seen_by_autograd(source: Source, region: Node, files: Collection[Path]) -> Iterator[str]:
    """In a region and in the functions that it calls. Integers have no gradients."""
    bodies = {
        function.name: function.body for _, function in in_files(source.project, files) if function.body
    }
    pending = [region]
    for node in pending:
        for call in filter(None, map(as_call, node.walk("call_expression"))):
            parsed = th_names.parse(call.name)
            if parsed and parsed[0].is_floating and not _UNSEEN.fullmatch(parsed[1]):
                yield call.name
            elif body := bodies.pop(call.name, None):
                pending.append(body)
