"""Flags in Python scripts that today's torch refuses: an old standard, or a forced ABI."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build import flags, guards
from thc2aten.fixers.build.compilations import Compilation, Verdict, sites
from thc2aten.fixers.build.flags import Mend
from thc2aten.project import Project

_OLD_TORCH = "With no -std flag, torch 1.13 would fall back to C++14"
_NEW_STANDARDS = ("++2", "++latest")


@on_project("python")
def build_std(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    return sites(project, selected, _judge_standards)


@on_project("python")
def build_abi(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    return sites(project, selected, _judge_abi)


def _judge_standards(compilation: Compilation) -> Verdict | None:
    # A script that knows C++20 and asks which torch or compiler it has makes its own choice.
    chosen = {word.value for word in compilation.words if any(new in word.text for new in _NEW_STANDARDS)}
    if chosen:
        chosen.update(
            w.value for w in compilation.words if guards.is_tested_for(w.value, "(?i)vers|major|rocm|hip")
        )
    texts = ["" if word.value in chosen else word.text for word in compilation.words]
    mend = flags.mend_standards(texts)
    if mend and compilation.by_torch:
        return Verdict(mend, _OLD_TORCH if any("17" in texts[index] for index in mend.changes) else "")
    if mend and compilation.includes_torch:  # an nvcc older than 12 would refuse the new flag
        return Verdict(_with_first(mend, "-std=c++20"), safe=False)
    return None


def _judge_abi(compilation: Compilation) -> Verdict | None:
    mend = flags.mend_abi(compilation.texts)
    if not mend or not (compilation.by_torch or compilation.includes_torch):
        return None
    follows_torch = any(guards.is_tested_for(compilation.words[i].value, "(?i)abi") for i in mend.changes)
    return None if follows_torch else Verdict(mend, safe=compilation.by_torch)


def _with_first(mend: Mend, replacement: str) -> Mend:
    return mend._replace(changes={**mend.changes, min(mend.changes): replacement})
