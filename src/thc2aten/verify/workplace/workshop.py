"""What every stage of one project's run works with."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from thc2aten.project import Project
from thc2aten.verify.workplace.environment import BuildEnvironment
from thc2aten.verify.workplace.installation import Installation
from thc2aten.verify.workplace.processes import Processes
from thc2aten.verify.workplace.progress import Progress
from thc2aten.verify.workplace.scratch import Scratch


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_Item = TypeVar("_Item", bound=_Named)
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Workshop:
    scratch: Scratch
    files: list[Path]
    project: Project
    """The copy, as `migrate` would read it. It is not for the threads of the pool."""
    environment: BuildEnvironment
    installation: Installation
    processes: Processes
    pool: ThreadPoolExecutor
    jobs: int
    progress: Progress

    def each(self, stage: str, action: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """Work through `items` in parallel, with the progress bar."""

        def tracked(item: _Item) -> _Result:
            with self.progress.step(item.name):
                return action(item)

        self.progress.start(stage, len(items))
        return list(self.pool.map(tracked, items))
