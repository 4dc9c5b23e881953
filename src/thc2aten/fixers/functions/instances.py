"""What the instances of a legacy Function must go on doing, if they have to stay."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.fixers.functions.classes import FunctionClass
from thc2aten.fixers.functions.holders import attributes
from thc2aten.fixers.functions.uses import Use
from thc2aten.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import names
from thc2aten.syntax.python.edits import call_of, references
from thc2aten.syntax.python.tree import owner_of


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
    """Whether an instance goes where it cannot be followed, in a project that runs `forward` by hand."""
    return any(taken_unseen(legacy, uses, "forward"))


def taken_unseen(legacy: FunctionClass, uses: Sequence[Use], name: str) -> list[tuple[Source, Node]]:
    """Each `something.name` in the project that may be of an instance which was handed on."""
    if not any(use.is_handed_on() for use in uses):
        return []
    project = legacy.source.project

    def find() -> list[Source]:
        taken = re.compile(rf"\.(?<!\bself\.)(?<!\bctx\.)(?<!\bsuper\(\)\.)[\s\\]*{re.escape(name)}\b")
        files = (file for file in project.containing(name) if file.may_match(taken))
        return [file for file in files if _taken_from_unknown(file, name)]

    takers = project.remember(("taken from unknown", name), find)
    return [(file, node) for file in takers for node in _taken_from_unknown(file, name)]


def _taken_from_unknown(file: Source, name: str) -> list[Node]:
    def find() -> list[Node]:
        return [node for node in attributes(file.module, name) if _is_of_unknown(file, node)]

    return file.module.remember(("taken from unknown", file.project, name), find)


def hooked_unseen(legacy: FunctionClass, uses: Sequence[Use]) -> Iterator[tuple[Source, Node]]:
    """Tensors take hooks too, so it must be called, or be in a function that is given an instance."""
    takers = {name for use in uses for name in use.takers()}
    for file, member in taken_unseen(legacy, uses, "register_hook"):
        module, receiver, scope = file.module, owner_of(member), names.scope_of(member)
        is_called = any(map(call_of, references(module, module[receiver], scope)))
        if is_called or module.field(scope, "name") in takers:
            yield file, member


def _is_of_unknown(source: Source, member: Node) -> bool:
    """Whether an attribute is of neither a module nor the method's own instance."""
    module = source.module
    receiver = owner_of(member)
    is_own = module[receiver] in ("self", "ctx") or module.field(receiver, "function") == "super"
    return not is_own and not meanings.of(source, receiver)
