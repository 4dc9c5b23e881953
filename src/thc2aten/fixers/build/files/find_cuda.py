"""The lists from which FindCUDA's `cuda_select_nvcc_arch_flags` chooses. They stop at CUDA 11."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.fixers.build.files.common import has, site_at
from thc2aten.fixers.build.files.reach import reach
from thc2aten.fixers.build.gpus import notice
from thc2aten.project.builds.jobs import Job
from thc2aten.project.guards.passage import Passage
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build import cmake, edits
from thc2aten.syntax.build.model import UNKNOWN, Command

# By the word that takes it, a variable of FindCUDA with the architectures that it stands for.
_COMMON = ("CUDA_COMMON_GPU_ARCHITECTURES", (53, 60, 61, 70, 75, 80, 86))
_KNOWN = ("CUDA_KNOWN_GPU_ARCHITECTURES", (30, 35, 37, 50, 52, 53, 60, 61, 70, 75, 80))
_LISTS = {"Auto": _COMMON, "Common": _COMMON, "All": _KNOWN}


def own_lists(job: Job, cuda: Toolkit) -> Iterator[Site]:
    """The list is set anew, so `Auto` still builds for the GPU that it finds."""
    for command in job.commands:
        if command.program != cmake.SELECTS_ARCHITECTURES:
            continue
        passage = reach(job, command.head, cuda)
        for variable, numbers in {_LISTS[choice] for choice in _choices(command)}:
            refused = list(filter(cuda.refuses, numbers))
            if not refused or passage is Passage.BARRED or has(job, variable):
                continue
            live = " ".join(f"{number / 10:.1f}" for number in numbers if number not in refused)
            line = edits.insert_above(command.statement, f"set({variable} {live}+PTX)")
            message = f"{cuda} refuses the architecture sm_{refused[0]}, which is in FindCUDA's own list"
            site = site_at(command.statement, message, [line])._replace(notice=notice.dropped(refused))
            yield site if passage is Passage.TAKEN else site._replace(safe=False, severity="warning")


def _choices(command: Command) -> list[str]:
    """With no word, as from a variable that is not set, it is `Auto`."""
    words = [text for text in command.texts[1:] if not text.startswith(UNKNOWN)]
    return [word for word in words or ["Auto"] if word in _LISTS]
