"""A flag in a Python script for a C++ standard that today's torch refuses."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.compiling.torchs_part import lacks_torchs_headers, torch_adds_flags
from thc2aten.fixers.build.flags import Mend
from thc2aten.fixers.build.scripts.compilations import Compilation, Ruling, sites
from thc2aten.project import Project, Source
from thc2aten.project.builds import compiled, flow, toolkit_guards
from thc2aten.project.known import targets
from thc2aten.project.native import mentions

_OLD_TORCH = (
    f"With no -std flag, torch {targets.dotted(targets.OLDEST_TORCH)} "
    f"would fall back to C++{targets.OLDEST_STANDARD}"
)
_NEW_FLAG = f"-std=c++{targets.NEWEST_STANDARD}"
_NEW_GNU_FLAG = f"-std=gnu++{targets.NEWEST_STANDARD}"
_NEW_STANDARDS = ("++2", "++latest")
_SEEKS_A_COMPILER = r"(?i)exist|is_?file|which|find|access|vers|major|gcc|g\+\+|clang"


@on_project("python")
def build_std(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    return sites(project, selected, _judge)


def _judge(compilation: Compilation) -> Ruling | None:
    """An old host compiler stands for an old standard. Both go in one fix, since they may share a list."""
    ruling = _judge_standards(compilation)
    host = flags.mend_host_compiler(compilation.texts) if compilation.by_torch else None
    if not host or any(_may_be_passed_over(compilation.words[index].value) for index in host.changes):
        return ruling
    if ruling and ruling.mend.stops_the_build:
        fault = f"{ruling.mend.fault}, and {host.fault}"
        return ruling._replace(mend=Mend(fault, {**ruling.mend.changes, **host.changes}))
    return Ruling(host)


def _may_be_passed_over(compiler: flow.Value) -> bool:
    """Whether the script has others to choose from, looks whether it is there, or asks for a version."""
    return len(flow.strings(compiler)) > 1 or toolkit_guards.is_tested_for(compiler, _SEEKS_A_COMPILER)


def _judge_standards(compilation: Compilation) -> Ruling | None:
    chosen = _chosen_by_script(compilation)
    texts = ["" if word.value in chosen else word.text for word in compilation.words]
    mend = flags.mend_standards(texts)
    if mend and (kept := _for_plain_kernels(compilation)):
        for index, word in enumerate(compilation.words):
            if word.value.key in kept:
                texts[index] = ""
        mend = flags.mend_standards(texts)
    if not mend:
        return None
    if not compilation.by_torch:
        # An nvcc older than 12 would refuse the new flag.
        return Ruling(_with_first(mend, _NEW_FLAG), safe=False) if compilation.includes_torch else None
    if lacks_torchs_headers(compilation):  # C++20 refuses some older code
        return Ruling(mend._replace(stops_the_build=False), safe=False)
    if not torch_adds_flags(compilation):
        return Ruling(_with_first(mend, _NEW_FLAG), safe=False)
    removed = " ".join(texts[index] for index in mend.changes)
    if "gnu++" in removed and mentions.in_project(compilation.script.project, "typeof"):  # only GNU's has it
        return Ruling(_with_first(mend, _NEW_GNU_FLAG), safe=False)
    return Ruling(mend, _OLD_TORCH if "17" in removed else "")


def _chosen_by_script(compilation: Compilation) -> set[flow.Value]:
    """A script that knows C++20 and asks which torch or compiler it has makes its own choice."""
    chosen = {word.value for word in compilation.words if any(new in word.text for new in _NEW_STANDARDS)}
    if chosen:
        for word in compilation.words:
            if toolkit_guards.is_tested_for(word.value, "(?i)vers|major|rocm|hip"):
                chosen.add(word.value)
    return chosen


def _for_plain_kernels(compilation: Compilation) -> set[flow.Key]:
    """The flags that only nvcc gets, if its standard is free. C++20 refuses some older code."""
    script, build = compilation.script, compilation.build
    if not build or not script.project.remember(
        ("plain kernels", script), lambda: _has_plain_kernels(script)
    ):
        return set()
    for_host = build.argument("extra_compile_args", "extra_cflags", without="nvcc")
    return {flag.key for flag in build.nvcc_flags()} - {flag.key for flag in for_host}


def _has_plain_kernels(script: Source) -> bool:
    """Whether a script compiles kernels, and none in the project needs a new standard."""
    if not any(path.suffix == ".cu" for path in compiled.by_script(script)):
        return False
    kernels = script.project.sources(path for path in script.project.files("c++") if path.suffix == ".cu")
    return not any(kernel.sees_header(flags.needs_new_standard) for kernel in kernels)


def _with_first(mend: Mend, replacement: str) -> Mend:
    return mend._replace(changes={**mend.changes, min(mend.changes): replacement})
