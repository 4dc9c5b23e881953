"""TorchScript compiles whatever a scripted function calls, and lacks some methods of a tensor."""

from thc2aten.project import Project, Source
from thc2aten.project.python import imports, meanings

_COMPILERS = ("torch.jit.script", "torch.jit.script_method", "torch.jit.script_if_tracing")


def is_used_by(project: Project) -> bool:
    return project.remember("uses TorchScript", lambda: any(map(_scripts, project.containing("script"))))


def _scripts(source: Source) -> bool:
    if not any(source.may_name(dotted.rpartition(".")[2]) for dotted in _COMPILERS):
        return False
    return any(path in _COMPILERS for path in imports.paths(source)) or bool(
        meanings.uses(source, *_COMPILERS)
    )
