"""The progress bar, on standard error and only when that is a terminal."""

import contextlib
import sys
from collections.abc import Iterator

from rich import progress
from rich.console import Console

from thc2aten.output.text import inert


class Progress(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[latest]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
        )
        self._task = self._bar.add_task("Copying the project", total=None, latest="")
        if sys.stderr.isatty():
            self.enter_context(self._bar)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """So that something else can be printed."""
        is_shown = self._bar.live.is_started
        if is_shown:
            self._bar.stop()
        yield
        if is_shown:
            self._bar.start()

    def start(self, stage: str, steps: int) -> None:
        self._bar.reset(self._task, description=stage, total=steps, latest="")

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        self._bar.update(self._task, latest=inert(name))
        yield
        self._bar.advance(self._task)
