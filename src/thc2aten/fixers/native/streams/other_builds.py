"""What may compile a kernel file besides torch's builder, and so without torch's headers."""

from thc2aten.project import Source, wording
from thc2aten.project.builds import builders, compiled, jobs, naming


def of(unit: Source) -> list[Source]:
    declarers = {each.declarer for each in compiled.extensions_of(unit)}
    namers = naming.namers(unit.project, unit.path)
    return [each for each in namers if each not in declarers and _may_compile(each, unit)]


def _may_compile(namer: Source, unit: Source) -> bool:
    project = unit.project
    if namer.language == "c++" or namer.path.name == "MANIFEST.in":
        return False
    if namer.language == "python":
        used = [each for call in builders.calls(namer) for each in call.builders]
        # An ffi script counts as the port will leave it, whether or not this run ports it.
        is_torchs = all(each.module == builders.CPP_EXTENSION or each.kind == "ffi" for each in used)
        return not (used and is_torchs) and _spells(namer, unit)
    if namer.language == "build":
        reading = jobs.jobs_reading(project, namer.path)
        return any(job.compilers or job.unread for job in reading) or wording.has_text(namer, "nvcc")
    # A guide may still tell of the build that a port replaced.
    return naming.is_build(namer) or (_spells(namer, unit) and not _was_ported(unit))


def _spells(namer: Source, unit: Source) -> bool:
    return wording.has_text(namer, unit.path.name) or wording.has_text(namer, f"*{unit.path.suffix}")


def _was_ported(unit: Source) -> bool:
    """Whether a fix of this run gave it to torch's builder."""
    return not any(map(compiled.extensions_of, unit.project.original.sources([unit.path])))
