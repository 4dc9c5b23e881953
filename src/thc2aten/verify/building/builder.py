"""Compiles and links extensions with cheaper flags, and with the real ones wherever that could matter."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from thc2aten.verify.building.objects import Objects
from thc2aten.verify.building.plans import Extension, Step
from thc2aten.verify.building.precompiled import shared_headers
from thc2aten.verify.building.shortcuts import (
    cheaper_words,
    fails_with_any_flags,
    is_optimised,
    lend_inline_functions,
)
from thc2aten.verify.workplace.workshop import Workshop


@dataclass(frozen=True)
class Outcome:
    step: Step
    ok: bool
    output: str
    reused: bool = False
    real_flags: bool = True


class Builder:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._objects = Objects(workshop.scratch, workshop.environment.compilers)
        self._is_gcc = "Free Software Foundation" in workshop.environment.compilers
        self._outcomes: dict[Step, Outcome] = {}
        self._owners: dict[Step, Extension] = {}

    def outcomes(self, extension: Extension) -> list[Outcome]:
        return [self._outcomes[step] for step in extension.steps if step in self._outcomes]

    def is_built(self, extension: Extension) -> bool:
        return sum(outcome.ok for outcome in self.outcomes(extension)) == len(extension.steps)

    def build(self, extensions: Sequence[Extension], real_flags: bool, optimise: bool) -> None:
        """Compile every source, whatever fails; link each extension whose sources all compiled."""
        self._owners = {step: each for each in extensions for step in each.steps if step.source}
        cheap = (
            {} if real_flags else {step: cheaper_words(step, optimise, self._is_gcc) for step in self._owners}
        )
        commands = {step: words for step, words in cheap.items() if words}
        self._compile(list(self._owners), commands)
        lenders = [] if optimise else [step for each in extensions for step in self._lenders(each)]
        self._compile([*lenders, *filter(self._failed_by_a_shortcut, self._owners)], {})
        self._workshop.each("Linking", self._link, extensions)

    def rebuild_with_real_flags(self, extensions: Sequence[Extension]) -> bool:
        """Whether there was anything to rebuild."""
        cheap = [
            each for each in extensions if not all(outcome.real_flags for outcome in self.outcomes(each))
        ]
        self._compile([step for each in cheap for step in each.steps if is_optimised(step)], {})
        self._workshop.each("Linking", self._link, cheap)
        return bool(cheap)

    def _failed_by_a_shortcut(self, step: Step) -> bool:
        outcome = self._outcomes[step]
        return not (outcome.ok or outcome.real_flags or fails_with_any_flags(outcome.output))

    def _lenders(self, extension: Extension) -> list[Step]:
        steps = [step for step in extension.steps if step.source]
        if not all(self._outcomes[step].ok for step in steps):
            return []
        lenders = lend_inline_functions([step.output for step in steps])
        return [step for step in steps if step.output in lenders and is_optimised(step)]

    def _compile(self, steps: list[Step], cheap: dict[Step, list[str]]) -> None:
        steps = [step for step in steps if step not in self._outcomes or not self._outcomes[step].real_flags]
        changed = [step for step in steps if not self._reuse(step, cheap.get(step))]
        headers = self._workshop.scratch.precompiled
        try:
            flags = dict(self._precompile({step: cheap[step] for step in changed if step in cheap}, headers))

            def compile_one(step: Step) -> None:
                self._compile_one(step, cheap.get(step), flags.get(step, ""))

            # nvcc takes longest, so it starts first.
            self._workshop.each("Compiling", compile_one, sorted(changed, key=lambda step: not step.is_cuda))
        finally:
            # Each is most of a gigabyte.
            shutil.rmtree(headers, ignore_errors=True)

    def _reuse(self, step: Step, words: list[str] | None) -> bool:
        for variant in (step, _with(step, words)):
            if (output := self._objects.recall(self._owners[step], variant)) is not None:
                self._outcomes[step] = Outcome(variant, True, output, reused=True, real_flags=variant is step)
                return True
        return False

    def _precompile(self, cheap: dict[Step, list[str]], folder: Path) -> Iterator[tuple[Step, str]]:
        """The flag that gives each source its precompiled header."""
        groups = shared_headers(cheap, self._workshop.scratch.tree) if self._is_gcc else {}
        making = {}
        for index, ((header, *words), steps) in enumerate(groups.items()):
            source = folder / f"{index}.h"
            source.parent.mkdir(exist_ok=True)
            source.write_text(f"#include <{header}>\n")
            command = shlex.join([*words, "-x", "c++-header", str(source), "-o", f"{source}.gch"])
            making[Step(command, steps[0].folder, Path(f"{source}.gch"), source)] = steps
        # Where this fails, the compiler reads the header itself.
        self._workshop.each(
            "Precompiling", lambda step: self._run(self._owners[making[step][0]], step), list(making)
        )
        for made, steps in making.items():
            yield from ((step, f" -include {shlex.quote(str(made.source))}") for step in steps)

    def _compile_one(self, step: Step, words: list[str] | None, flags: str) -> None:
        extension, variant = self._owners[step], _with(step, words)
        # With a wrong -std, GCC spends minutes on thousands of errors. nvcc and clang stop by themselves.
        flags += " -fmax-errors=20" if self._is_gcc and not step.is_cuda else ""
        self._objects.forget(step)
        outcome = self._run(extension, replace(variant, command=variant.command + flags))
        if outcome.ok:
            self._objects.remember(extension, variant, outcome.output)
        self._outcomes[step] = replace(outcome, real_flags=variant is step)

    def _link(self, extension: Extension) -> None:
        for step in (step for step in extension.steps if step.source is None):
            self._outcomes.pop(step, None)
            if all(outcome.ok for outcome in self.outcomes(extension)):
                self._outcomes[step] = self._run(extension, step)

    def _run(self, extension: Extension, step: Step) -> Outcome:
        step.output.parent.mkdir(parents=True, exist_ok=True)
        return Outcome(
            step,
            *self._workshop.processes.run(["/bin/sh", "-c", step.command], step.folder, extension.variables),
        )


def _with(step: Step, words: list[str] | None) -> Step:
    return replace(step, command=shlex.join(words)) if words else step
