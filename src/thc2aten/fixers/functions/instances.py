"""What the instances of a legacy Function must go on doing, if they have to stay."""

from collections.abc import Sequence
from typing import NamedTuple

from thc2aten.fixers.functions.classes import FunctionClass
from thc2aten.fixers.functions.uses import Use
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import Module


class Instances(NamedTuple):
    reach_forward: bool  # they hold something that forward or backward needs, or leaves for others
    run_directly: bool  # a caller runs `forward` or `backward` itself


def needs(legacy: FunctionClass, uses: Sequence[Use]) -> Instances:
    outside = {name for use in uses for name, _ in use.members()}
    touched = {name for method in legacy.running for name, _ in method.attributes()}
    shared = touched & (legacy.assigned_in(legacy.others) | outside)
    inherited = legacy.read_first - legacy.methods.keys() - legacy.constants
    # Whoever is handed an instance, or the class, may read what a call leaves on it.
    kinds = {use.kind for use in uses}
    may_be_read = "apply" not in kinds and any(
        use.kind != "called" and not use.is_only_called() for use in uses
    )
    left = legacy.assigned_in(legacy.running) if may_be_read else set()
    run_directly = bool(outside & {"forward", "backward"}) or may_run_unseen(legacy, uses)
    return Instances(bool(shared or inherited or left), run_directly)


def may_run_unseen(legacy: FunctionClass, uses: Sequence[Use]) -> bool:
    """Whether an instance goes where it cannot be followed, in a project that calls `forward` by hand."""
    if not any(use.is_handed_on() for use in uses):
        return False
    project = legacy.source.project
    return project.remember(
        "forward by hand",
        lambda: any(_calls_forward(file.module) for file in project.containing(".forward(")),
    )


def _calls_forward(module: Module) -> bool:
    """Other than a module's, or its own."""
    for call in names.calls(module, "forward"):
        receiver = call.children[0].child_by_field_name("object")
        if receiver and module[receiver] != "self" and module.field(receiver, "function") != "super":
            if not names.resolve(module, receiver):
                return True
    return False
