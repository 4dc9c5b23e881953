"""Where a CMake build finds torch's own package, and whether it can do without."""

from thc2aten.project.builds.jobs import Job
from thc2aten.syntax.build.model import Command, Statement


def is_required(job: Job, package: Statement) -> bool:
    """Whether there is no build without torch."""
    is_tested = any(
        "torch_found" in file.text.lower() or "TARGET torch" in file.text for file in job.files.values()
    )
    return not package.conditions and ("REQUIRED" in package.text or not is_tested)


def package_above(job: Job, target: Command) -> Statement | None:
    """The `find_package(Torch)` that comes before a CMake target, in its scope, and is torch's own."""
    if _finds_torch_its_own_way(job):
        return None
    for command in job.commands:
        if command.statement is target.statement:
            break
        is_seen = target.folder.is_relative_to(command.folder)
        if _finds_torch(command) and is_seen:
            return None if _is_in_a_function(command.statement) else command.statement
    return None


def optional_package_below(job: Job, target: Command) -> Statement | None:
    """A later `find_package(Torch)` of its file, which a build of the target may skip."""
    own = target.statement
    if _finds_torch_its_own_way(job):
        return None
    for command in job.commands:
        package = command.statement
        if _finds_torch(command) and package.file is own.file and package.start > own.start:
            is_optional = not is_required(job, package)
            return package if is_optional and not _is_in_a_function(package) else None
    return None


def _finds_torch(command: Command) -> bool:
    return (command.program, command.texts[:1]) == ("find_package", ["Torch"])


def _finds_torch_its_own_way(job: Job) -> bool:
    return any(path.name == "FindTorch.cmake" for path in job.project.files("build"))


def _is_in_a_function(statement: Statement) -> bool:
    openings = (statement.file.text[block.start : block.end].lower() for block in statement.blocks)
    return any(opening.startswith(("function", "block")) for opening in openings)
