"""Where new `#include` lines go: in the place of the old ones, else beside their neighbours."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from thc2aten.core.model import Edit
from thc2aten.project import Source
from thc2aten.project.known import legacy
from thc2aten.project.native import mentions, reach
from thc2aten.syntax import layout
from thc2aten.syntax.cpp import Code
from thc2aten.syntax.cpp.preprocess import Include

NEEDS_CUDA = re.compile(r"cu|thrust|.*/cuda/|thc2aten_(?:atomics|cu)")
_TOOLKIT_HEADERS = {"thc2aten_cuda.h": "cuda_runtime_api.h", "thc2aten_cudnn.h": "cudnn.h"}
_DEVICE_ONLY = re.compile(r"ATen/.*\.cuh")


class Addition(NamedTuple):
    header: str
    uses: list[int]


def place(source: Source, additions: Sequence[Addition], removed: Sequence[Include]) -> Iterator[Edit]:
    code, text = source.code, source.text
    lines: dict[Include | None, list[str]] = {}
    for addition in sorted(
        additions, key=lambda a: (a.header.startswith(legacy.HELPER_PREFIX), "/" not in a.header)
    ):
        conditions = [code.conditions_at(offset) for offset in addition.uses]
        shared = [condition for condition in conditions[0] if all(condition in other for other in conditions)]
        anchor = _anchor(code, addition, shared, removed)
        if anchor and not shared and _follows_short_macro(source, addition.header, anchor):
            anchor = None
        guard = _guard(source, addition.header, conditions, shared, anchor.conditions if anchor else ())
        quoted = addition.header.startswith(legacy.HELPER_PREFIX)
        if guard and quoted and anchor in removed:  # a later include may define what the guard tests
            anchor = _anchor(code, addition, shared, ())
        line = f'#include "{addition.header}"' if quoted else f"#include <{addition.header}>"
        group = lines.setdefault(anchor, [])
        if guard and guard in group and group[-1] == "#endif" and group.count("#endif") == 1:
            group.insert(-1, line)
        else:
            group += [guard, line, "#endif"] if guard else [line]
    runs: list[list[int]] = []
    for include in removed:
        if include in lines:
            continue
        if (
            runs
            and not text[runs[-1][1] : include.start].strip()
            and text.count("\n", runs[-1][1], include.start) == 1
        ):
            runs[-1][1] = include.end
        else:
            runs.append([include.start, include.end])
    deleted_to = 0
    for start, end in runs:
        edit = layout.remove_lines(text, start, end)
        yield edit._replace(start=max(edit.start, deleted_to))
        deleted_to = edit.end
    for anchor, new in lines.items():
        yield _insert(code, anchor, new, anchor in removed)


def _follows_short_macro(source: Source, header: str, anchor: Include) -> bool:
    """Whether the anchor brings a `#define N`, which would replace the template parameters of thrust."""
    graph = source.project.includes
    target = graph.resolve(source.path, anchor.header, anchor.quoted)
    if not target or not legacy.is_thrust_header(header):
        return False
    included = source.project.sources([target, *graph.below(target)])
    return any(len(name) == 1 for each in included for name in each.code.macros_named)


def _anchor(
    code: Code, addition: Addition, conditions: list[str], removed: Sequence[Include]
) -> Include | None:
    first = min((offset for offset in addition.uses if not code.macro_at(offset)), default=len(code.text))
    fitting = [
        include
        for include in code.includes
        if include.start < first
        and set(include.conditions) <= set(conditions)
        and (include.start <= code.first_token.start or not code.at(include.start).parent)
    ]
    if NEEDS_CUDA.match(addition.header) and fitting:
        deepest = max(len(include.conditions) for include in fitting)
        fitting = [include for include in fitting if len(include.conditions) == deepest]
    replaced = [include for include in fitting if include in removed]
    if replaced:
        return replaced[-1 if addition.header.startswith(legacy.HELPER_PREFIX) else 0]
    # Stay above the first code, and above included sources, which may need the header too.
    leading = [
        i for i in fitting if i.start <= code.first_token.start and not i.header.endswith((".cu", ".cpp"))
    ] or fitting[:1]
    family = addition.header.partition("/")[0] if "/" in addition.header else None
    relatives = [i for i in leading if family and i.header.startswith(family + "/")]
    angled = [i for i in leading if not i.quoted and not addition.header.startswith(legacy.HELPER_PREFIX)]
    return next(reversed(relatives or angled or leading), None)


def _may_be_built_without(source: Source, header: str) -> bool:
    """Whether some build of the file may lack the toolkit that the header needs. nvcc brings no cuDNN."""
    if not NEEDS_CUDA.match(header):
        return False
    if source.path.suffix in (".cu", ".cuh") and header != "thc2aten_cudnn.h":
        return False
    toolkit = _TOOLKIT_HEADERS.get(header)
    return not toolkit or toolkit not in reach.of_source(source).surely


def _guard(
    source: Source,
    header: str,
    conditions: list[tuple[str, ...]],
    shared: list[str],
    holding: tuple[str, ...],
) -> str:
    """Keeps a header out of a build of the same file without CUDA, or without cuDNN."""
    if not _may_be_built_without(source, header):
        return ""
    test = " && ".join(f"({c})" if "||" in c else c for c in shared if c not in holding)
    if not shared and all(conditions):
        test = " || ".join(dict.fromkeys(f"({each[0]})" for each in conditions))
    if (
        not test
        and _DEVICE_ONLY.fullmatch(header)
        and source.path.suffix != ".h"
        and not mentions.in_file(source, "__global__")
    ):
        test = "defined(__CUDACC__)"
    simple = re.fullmatch(r"defined\((\w+)\)", test)
    return f"#ifdef {simple[1]}" if simple else test and f"#if {test}"


def _insert(code: Code, anchor: Include | None, lines: list[str], replaces: bool) -> Edit:
    text = code.text
    if anchor:
        separator = layout.newline(text, anchor.start) + layout.indentation(text, anchor.start)
        if replaces:
            return Edit(anchor.start, anchor.end, separator.join(lines))
        end = len(text[: anchor.line_end].rstrip("\r"))
        return Edit(end, end, separator + separator.join(lines))
    newline = layout.newline(text)
    opening = code.directives[:2]
    guards = [
        d
        for d in opening
        if d[:2] == ("pragma", "once")
        or (
            d.keyword == "define"
            and d.argument.split()[:1] == [opening[0].argument]
            and opening[0].keyword == "ifndef"
            and not d.conditions
        )
    ]
    if guards and guards[-1].end <= (code.first_token.start or len(text)):
        end = len(text[: guards[-1].end].rstrip("\r"))
        return Edit(end, end, newline * 2 + newline.join(lines))
    first = min([code.first_token.start if code.first_token.text else len(text), *(d.start for d in opening)])
    start = layout.line_start(text, first)
    while (
        above := re.search(r"(?:^|\n)([ \t]*//[^\n]*\n)\Z", text[max(0, start - 300) : start])
    ) and above.start(1):
        start -= len(above[1])  # a comment belongs to the code right under it
    if text[start:first].count("*/") > text[start:first].count("/*"):
        start = first
    return Edit(start, start, newline.join(lines) + newline * 2)
