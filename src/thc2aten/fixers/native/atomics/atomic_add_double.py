"""CUDA has had `atomicAdd(double*, double)` since sm_60, and declares it in the host pass too."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.native.atomics.home_made import is_for_device
from thc2aten.fixers.native.atomics.overloads import own_overloads
from thc2aten.project import Source, Type
from thc2aten.project.native import reach, types
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import Code, Declaration, insert, scopes

_BEFORE_SM_60 = "defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600"


@on_file("atomicAdd")
def atomic_add_double(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for function, kind in own_overloads(source):
        if kind != "double" or not _rivals_cudas(source, function):
            continue
        start, end = function.start, function.node.end
        opening = next((d for d in reversed(code.directives) if d.start < start), None)
        is_guarded = opening and code.after(opening.end).start == start and opening.keyword == "if"
        if opening and is_guarded and re.fullmatch(r"\(?__CUDA_ARCH__ ?< ?600\)?", opening.argument):
            offset = code.text.index("__CUDA_ARCH__", opening.start)
            edits = [insert(offset, "defined(__CUDA_ARCH__) && ")]
            yield Site(function.offset, edits, safe=not _has_elif(code, opening.start))
        elif not code.conditions_at(start):
            newline = layout.newline(code.text, start)
            first, last = layout.line_start(code.text, start), layout.line_end(code.text, end).start
            is_alone = not code.spelling(first, start) and code.spelling(end, last) in ("", ";")
            is_alone = is_alone and code.text.count("/*", end, last) <= code.text.count("*/", end, last)
            guard = [insert(first, f"#if {_BEFORE_SM_60}{newline}"), insert(last, f"{newline}#endif")]
            yield Site(function.offset, guard if is_alone else ())


def _has_elif(code: Code, opening: int) -> bool:
    """Whether an `#elif` follows. The host pass would go on to it, and might then take no branch at all."""
    depth = 0
    for directive in (each for each in code.directives if each.start > opening):
        if not depth and directive.keyword in ("elif", "else", "endif"):
            return directive.keyword == "elif"
        if directive.keyword.startswith("if"):
            depth += 1
        elif directive.keyword == "endif":
            depth -= 1
    return False


def _rivals_cudas(source: Source, function: Declaration) -> bool:
    """Any other signature is an overload of its own, which the code still needs."""
    parameters = function.parameters
    if [types.declared_type(source, each) for each in parameters] != [Type("double", 1), Type("double")]:
        return False
    if "volatile" in parameters[0].specifiers or "&" in parameters[1].declarator.spelling:
        return False
    if any(source.macros("atomicAdd")) or reach.nesting_includer(source):
        return False
    is_template = function.whole.kind == "template_declaration"
    return scopes.is_at_top(function) and not is_template and is_for_device(source, function)
