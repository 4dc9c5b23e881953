"""What a module imports or loads of the operator's path, and whether it can do without it."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path

from thc2aten.project.guards import python as guards
from thc2aten.project.operator import binaries, operator_path
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports
from thc2aten.syntax.python.outline import Import

_TRIAL = re.compile(r"(?i)(?<![a-z])(?:test|demo|example|bench|gradcheck)")


class Need:
    def __init__(self, provider: Path, is_binary: bool, ask_if_optional: Callable[[], bool]) -> None:
        self.provider = provider  # a module of the project, or what declares an extension module
        self.is_binary = is_binary
        self._ask_if_optional = ask_if_optional

    @cached_property
    def is_optional(self) -> bool:
        """Only this makes the module be parsed."""
        return self._ask_if_optional()


def of(source: Source) -> list[Need]:
    return source.project.remember(("needs", source.path), lambda: list(_needs(source)))


def is_imported(source: Source) -> bool:
    """Whether another module of the project imports it."""
    return any(imports.importers(source))


def of_wrappers(project: Project) -> set[Path]:
    """The operator's path, less the tests, demos and scripts and what only those import."""

    def find() -> set[Path]:
        on_path = project.sources(operator_path.modules(project))
        reached = [each for each in on_path if any(n.is_binary for n in of(each)) and not _is_trial(each)]
        for source in reached:
            imported = project.sources(imports.files_run(source, imports.at_once(source)))
            reached += (each for each in (*imports.packages_around(source), *imported) if each not in reached)
        return {source.path for source in reached}

    return project.remember("needs of wrappers", find)


def _is_trial(source: Source) -> bool:
    """Whether it is a program that only tries the operator. A wrapper may have a `__main__` too."""
    name = source.path.relative_to(source.project.root).as_posix()
    is_program = source.may_contain("__main__") and not source.may_contain("Function", "Module")
    return (is_program or bool(_TRIAL.search(name))) and not is_imported(source)


def _needs(source: Source) -> Iterator[Need]:
    for each in dict.fromkeys(imports.of(source)):
        is_optional = partial(_is_optional, source, each)
        for declarer in binaries.builders_of(source, each.path):
            yield Need(declarer, True, is_optional)
        for other in filter(operator_path.is_on_path, imports.modules_along(source, each.path)):
            yield Need(other.path, False, is_optional)
    for index in range(len(binaries.load_calls(source))):
        yield Need(source.path, True, partial(_is_load_optional, source, index))


def _is_load_optional(source: Source, index: int) -> bool:
    """The call goes by its number, since a node would keep the file's tree alive."""
    return guards.is_optional(source, binaries.load_calls(source)[index])


def _is_optional(source: Source, imported: Import) -> bool:
    statements = (statement for statement, each in imports.with_statements(source) if each == imported)
    return all(guards.is_optional(source, s) or guards.is_chosen(source, s) for s in statements)
