"""A flag in a Python script that forces a C++ ABI, which must be torch's own."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.compiling.torchs_part import lacks_torchs_headers, torch_adds_flags
from thc2aten.fixers.build.scripts.compilations import Compilation, Ruling, sites
from thc2aten.project import Project
from thc2aten.project.builds import toolkit_guards


@on_project("python")
def build_abi(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    return sites(project, selected, _judge_abi)


def _judge_abi(compilation: Compilation) -> Ruling | None:
    mend = flags.mend_abi(compilation.texts)
    if not mend or not (compilation.by_torch or compilation.includes_torch):
        return None
    follows_torch = any(
        toolkit_guards.is_tested_for(compilation.words[i].value, "(?i)abi") for i in mend.changes
    )
    if follows_torch:
        return None
    if lacks_torchs_headers(compilation):  # its ABI may be that of a library that it links
        return Ruling(mend._replace(stops_the_build=False), safe=False)
    return Ruling(mend, safe=compilation.by_torch and torch_adds_flags(compilation))
