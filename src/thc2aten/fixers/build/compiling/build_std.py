"""A flag in a Python script for a C++ standard that today's torch refuses."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.compiling.torchs_part import lacks_torchs_headers, torch_adds_flags
from thc2aten.fixers.build.flags import Mend
from thc2aten.fixers.build.scripts.compilations import Compilation, Ruling, sites
from thc2aten.project import Project
from thc2aten.project.builds import compiled, flow, toolkit_guards

_OLD_TORCH = "With no -std flag, torch 1.13 would fall back to C++14"
_NEW_STANDARDS = ("++2", "++latest")


@on_project("python")
def build_std(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    return sites(project, selected, _judge_standards)


def _judge_standards(compilation: Compilation) -> Ruling | None:
    # A script that knows C++20 and asks which torch or compiler it has makes its own choice.
    chosen = {word.value for word in compilation.words if any(new in word.text for new in _NEW_STANDARDS)}
    if chosen:
        chosen.update(
            w.value
            for w in compilation.words
            if toolkit_guards.is_tested_for(w.value, "(?i)vers|major|rocm|hip")
        )
    texts = ["" if word.value in chosen else word.text for word in compilation.words]
    mend = flags.mend_standards(texts)
    if mend and (kept := _for_plain_kernels(compilation)):
        texts = [
            "" if word.value.key in kept else text
            for word, text in zip(compilation.words, texts, strict=True)
        ]
        mend = flags.mend_standards(texts)
    if mend and compilation.by_torch:
        if lacks_torchs_headers(compilation):  # C++20 refuses some older code
            return Ruling(mend._replace(stops_the_build=False), safe=False)
        if not torch_adds_flags(compilation):
            return Ruling(_with_first(mend, "-std=c++20"), safe=False)
        is_gnu = any("gnu++" in texts[index] for index in mend.changes)
        if is_gnu and compilation.script.project.mentioning("typeof"):  # which torch's -std=c++20 lacks
            return Ruling(_with_first(mend, "-std=gnu++20"), safe=False)
        return Ruling(mend, _OLD_TORCH if any("17" in texts[index] for index in mend.changes) else "")
    if mend and compilation.includes_torch:  # an nvcc older than 12 would refuse the new flag
        return Ruling(_with_first(mend, "-std=c++20"), safe=False)
    return None


def _for_plain_kernels(compilation: Compilation) -> set[flow.Key]:
    """The flags that only nvcc gets, if its standard is free. C++20 refuses some older code."""
    script, build = compilation.script, compilation.build
    if not build or not any(path.suffix == ".cu" for path in compiled.by_script(script)):
        return set()
    kernels = script.project.sources(path for path in script.project.files("c++") if path.suffix == ".cu")
    if any(kernel.sees_header(flags.needs_new_standard) for kernel in kernels):
        return set()
    for_host = build.argument("extra_compile_args", "extra_cflags", without="nvcc")
    return {flag.key for flag in build.nvcc_flags()} - {flag.key for flag in for_host}


def _with_first(mend: Mend, replacement: str) -> Mend:
    return mend._replace(changes={**mend.changes, min(mend.changes): replacement})
