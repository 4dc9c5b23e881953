"""With no GPU in sight, torch cannot choose an architecture, and some scripts leave their kernels out."""

from thc2aten.project.builds import arch_variable, builders, inventory, source_lists
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.project.project import Project, Source
from thc2aten.project.routes.steps import Printed, Step
from thc2aten.project.wording import strings_in


def without_a_gpu(project: Project, step: Step, cuda: Toolkit) -> dict[str, str]:
    """The variables that a step needs on a machine that has no GPU."""
    scripts = _python_files(project, step)
    if not any(map(_may_build_kernels, scripts)) and not _finds_torch(step):
        return {}
    needed = {}
    if not any(map(arch_variable.has_default, scripts)):
        # Maxwell is left out: it has no atomicAdd for double, so many kernels do not compile for it.
        needed[arch_variable.NAME] = "7.5+PTX" if cuda.refuses(70) else "6.0;7.0+PTX"
    if any("FORCE_CUDA" in strings_in(script) for script in scripts):
        needed["FORCE_CUDA"] = "1"
    return needed


def _finds_torch(step: Step) -> bool:
    """Torch's CMake package chooses the architectures too."""
    words = (word for command in step.commands for word in command)
    return any(isinstance(word, Printed) and "CMAKE_PREFIX_PATH" in word.start for word in words)


def _python_files(project: Project, step: Step) -> list[Source]:
    """The scripts of a step, and the modules that they take extensions from."""
    found = []
    for source in project.sources(step.scripts):
        script = inventory.script_at(source)
        found += script.files if script else [source]
    return found


def _may_build_kernels(source: Source) -> bool:
    if builders.uses_cpp_extension(source):
        return inventory.names_cuda(source)
    # It leaves the sources to CMake or to another module.
    return any(path.suffix == ".cu" for path in source_lists.units_under(source.project, source.path.parent))
