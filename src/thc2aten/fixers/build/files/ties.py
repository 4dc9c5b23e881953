"""Whether a build that was not followed to torch may still be torch's, going by the names in its code."""

import re
from pathlib import Path

from thc2aten.fixers.build.files.common import remembered
from thc2aten.project import Project, Source
from thc2aten.project.builds import builders
from thc2aten.project.builds.jobs import LUA_TORCH, Job
from thc2aten.project.builds.linking import linked_names

_PATH = re.compile(r"[\w./-]+")


def may_be_torch(job: Job) -> bool:
    """What ties a build to torch may itself stand where it is not followed."""
    if job.scripts or job.against_torch or job.users:
        return job.is_torch
    return any(names_a_torch_build(job, file.code) for file in job.files.values())


def names_a_torch_build(job: Job, code: str) -> bool:
    """All that can be told of a file without following it."""

    def find() -> bool:
        if job.language != "shell" and "torch" in code.lower() and not LUA_TORCH.search(code):
            return True
        scripts = _scripts_by_folder(job.project).get(job.folder, [])
        if any(name in code for name in {script.path.name for script in scripts}):
            return True
        return _names_a_product(
            code, {Path(name).stem for script in scripts for name in linked_names(script)}
        )

    return job.project.remember(("names a torch build", job.language, job.folder, code), find)


def _names_a_product(code: str, stems: set[str]) -> bool:
    """A library's name may be short, so it counts only as a word, or after `lib`."""
    if any(stem and stem in code for stem in stems):
        return True
    libraries = {stem.removeprefix("lib") for stem in stems if stem.startswith("lib")}
    return bool(libraries) and not libraries.isdisjoint(_PATH.findall(code))


@remembered
def _scripts_by_folder(project: Project) -> dict[Path, list[Source]]:
    """The torch build scripts at or below each folder."""
    found: dict[Path, list[Source]] = {}
    for script in builders.cpp_extension_users(project):
        for folder in script.path.parents:
            found.setdefault(folder, []).append(script)
    return found
