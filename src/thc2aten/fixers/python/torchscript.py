"""TorchScript compiles whatever a scripted function calls, and lacks some methods of a tensor."""

from thc2aten.project import Project, Source
from thc2aten.syntax.python import names

_COMPILERS = ("script", "script_method", "script_if_tracing")


def is_used_by(project: Project) -> bool:
    def find() -> bool:
        return any(map(_scripts, project.containing("jit")))

    return project.remember("uses TorchScript", find)


def _scripts(source: Source) -> bool:
    for word in filter(source.may_name, _COMPILERS):
        module, dotted = source.module, f"torch.jit.{word}"
        if any(path == dotted for _, path, _ in module.imports()):
            return True
        if any(names.resolve(module, node.parent) == dotted for node in module.identifiers(word)):
            return True
    return False
