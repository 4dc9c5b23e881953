"""What the instances of a legacy Function must go on doing, if they have to stay."""

from collections.abc import Sequence
from typing import NamedTuple

from thc2aten.fixers.functions.classes import FunctionClass
from thc2aten.fixers.functions.uses import Use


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
    return Instances(bool(shared or inherited or left), bool(outside & {"forward", "backward"}))
