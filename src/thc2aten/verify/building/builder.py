"""Compiles and links extensions with cheaper flags, and with the real ones wherever that could matter."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from thc2aten.verify.building.objects import Objects
from thc2aten.verify.building.plans import BuildStep, PlannedExtension
from thc2aten.verify.building.precompiled import shared_headers
from thc2aten.verify.building.shortcuts import (
    cheaper_words,
    fails_with_any_flags,
    is_optimised,
    lend_inline_functions,
)
from thc2aten.verify.workplace.workshop import Workshop


@dataclass(frozen=True)
class Attempt:
    step: BuildStep
    ok: bool
    output: str
    reused: bool = False
    real_flags: bool = True


class BuildRunner:
    def __init__(self, workshop: Workshop, real_flags: bool, optimise: bool) -> None:
        self._workshop = workshop
        self._real_flags, self._optimise = real_flags, optimise
        self._compiled: set[BuildStep] = set()
        self._objects = Objects(workshop.scratch, workshop.environment.compilers)
        self._is_gcc = "Free Software Foundation" in workshop.environment.compilers
        self._attempts: dict[BuildStep, Attempt] = {}
        self._owners: dict[BuildStep, PlannedExtension] = {}

    def attempts(self, extension: PlannedExtension) -> list[Attempt]:
        return [self._attempts[step] for step in extension.steps if step in self._attempts]

    def is_built(self, extension: PlannedExtension) -> bool:
        return sum(attempt.ok for attempt in self.attempts(extension)) == len(extension.steps)

    def build(self, extensions: Sequence[PlannedExtension]) -> Iterator[PlannedExtension]:
        """Compile every source, whatever fails, and link. Yields each extension as soon as it is done."""
        workshop, steps = self._workshop, []
        for extension in extensions:
            # nvcc takes longest, so it starts first.
            own = sorted((step for step in extension.steps if step.source), key=lambda step: not step.is_cuda)
            self._owners.update(dict.fromkeys(own, extension))
            steps += own
        words = {step: cheaper_words(step, self._optimise, self._is_gcc) for step in steps}
        cheap = {step: each for step, each in words.items() if each and not self._real_flags}
        changed = [step for step in steps if not self._reuse(step, cheap.get(step))]
        headers = workshop.scratch.precompiled
        try:
            flags = dict(self._precompile({step: cheap[step] for step in changed if step in cheap}, headers))
            workshop.progress.start("Compiling", len(changed))
            running = {
                step: workshop.pool.submit(self._compile_one, step, cheap.get(step), flags.get(step, ""))
                for step in changed
            }
            for extension in extensions:
                for step in running.keys() & extension.steps:
                    running[step].result()
                doubtful = filter(
                    self._failed_by_a_shortcut, (step for step in extension.steps if step.source)
                )
                self._finish(extension, [*doubtful, *([] if self._optimise else self._lenders(extension))])
                yield extension
        finally:
            # Each is most of a gigabyte.
            shutil.rmtree(headers, ignore_errors=True)

    def rebuild_with_real_flags(self, extensions: Sequence[PlannedExtension]) -> bool:
        """Whether there was anything to rebuild."""
        cheap = [
            each for each in extensions if not all(attempt.real_flags for attempt in self.attempts(each))
        ]
        for extension in cheap:
            self._finish(extension, list(filter(is_optimised, extension.steps)))
        return bool(cheap)

    def _finish(self, extension: PlannedExtension, with_real_flags: list[BuildStep]) -> None:
        steps = [step for step in with_real_flags if not self._attempts[step].real_flags]
        changed = [step for step in steps if not self._reuse(step, None)]
        list(self._workshop.pool.map(lambda step: self._compile_one(step, None, ""), changed))
        self._link(extension)

    def _failed_by_a_shortcut(self, step: BuildStep) -> bool:
        attempt = self._attempts[step]
        return not (attempt.ok or attempt.real_flags or fails_with_any_flags(attempt.output))

    def _lenders(self, extension: PlannedExtension) -> list[BuildStep]:
        steps = [step for step in extension.steps if step.source]
        if not all(self._attempts[step].ok for step in steps):
            return []
        lenders = lend_inline_functions([step.output for step in steps])
        return [step for step in steps if step.output in lenders and is_optimised(step)]

    def _reuse(self, step: BuildStep, words: list[str] | None) -> bool:
        for variant in (step, _with(step, words)):
            if (output := self._objects.recall(self._owners[step], variant)) is not None:
                reused = step not in self._compiled
                self._attempts[step] = Attempt(variant, True, output, reused, real_flags=variant is step)
                return True
        return False

    def _precompile(self, cheap: dict[BuildStep, list[str]], folder: Path) -> Iterator[tuple[BuildStep, str]]:
        """The flag that gives each source its precompiled header."""
        groups = shared_headers(cheap, self._workshop.scratch.tree) if self._is_gcc else {}
        making = {}
        for index, ((header, *words), steps) in enumerate(groups.items()):
            source = folder / f"{index}.h"
            source.parent.mkdir(exist_ok=True)
            source.write_text(f"#include <{header}>\n")
            command = shlex.join([*words, "-x", "c++-header", str(source), "-o", f"{source}.gch"])
            making[BuildStep(command, steps[0].folder, Path(f"{source}.gch"), source)] = steps
        # Where this fails, the compiler reads the header itself.
        self._workshop.each(
            "Precompiling", lambda step: self._run(self._owners[making[step][0]], step), list(making)
        )
        for made, steps in making.items():
            yield from ((step, f" -include {shlex.quote(str(made.source))}") for step in steps)

    def _compile_one(self, step: BuildStep, words: list[str] | None, flags: str) -> None:
        extension, variant = self._owners[step], _with(step, words)
        # With a wrong -std, GCC spends minutes on thousands of errors. nvcc and clang stop by themselves.
        flags += " -fmax-errors=20" if self._is_gcc and not step.is_cuda else ""
        self._objects.forget(step)
        self._compiled.add(step)
        with self._workshop.progress.step(step.name):
            attempt = self._run(extension, replace(variant, command=variant.command + flags))
        if attempt.ok:
            self._objects.remember(extension, variant, attempt.output)
        self._attempts[step] = replace(attempt, real_flags=variant is step)

    def _link(self, extension: PlannedExtension) -> None:
        for step in (step for step in extension.steps if step.source is None):
            self._attempts.pop(step, None)
            if all(attempt.ok for attempt in self.attempts(extension)):
                self._attempts[step] = self._run(extension, step)

    def _run(self, extension: PlannedExtension, step: BuildStep) -> Attempt:
        step.output.parent.mkdir(parents=True, exist_ok=True)
        command, run = ["/bin/sh", "-c", step.command], self._workshop.processes.run
        # Compilers may share the server of a compiler cache.
        return Attempt(step, *run(command, step.folder, extension.variables, keep_daemons=True))


def _with(step: BuildStep, words: list[str] | None) -> BuildStep:
    return replace(step, command=shlex.join(words)) if words else step
