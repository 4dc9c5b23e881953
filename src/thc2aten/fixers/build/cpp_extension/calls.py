"""The calls into torch.utils.cpp_extension, and what their arguments are."""

from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.project import Source
from thc2aten.project.builds import builders
from thc2aten.project.guards import python as guards
from thc2aten.project.python import meanings
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import items

_TRUTH_VALUES = ("true", "false", "comparison_operator", "not_operator")
_TRUTH_FUNCTIONS = ("builtins.bool", "torch.cuda.is_available")


def countable_calls(source: Source, *functions: str) -> Iterator[tuple[Node, str]]:
    """The calls that today's torch gets and that unpack no arguments, each with its function's name."""
    if not builders.uses_cpp_extension(source):
        return
    found = meanings.calls(source, *(f"{builders.CPP_EXTENSION}.{name}" for name in functions))
    called = {call: meanings.callee(source, call).rpartition(".")[2] for call in found}
    counts = Counter(called.values())
    for call, function in called.items():
        has_other_way = counts[function] > 1 and guards.may_be_guarded(source, call)
        positional, _ = source.module.arguments(call)
        if not has_other_way and not any(argument.type.endswith("splat") for argument in positional):
            yield call, function


def is_truth_value(source: Source, expression: Node) -> bool:
    module = source.module
    walk = module.remember(("truth values", source), Walk)

    def holds(node: Node | None) -> bool:
        return node is not None and walk.ask(node, lambda: work_out(node), False)

    def work_out(node: Node) -> bool:
        if node.type in ("boolean_operator", "parenthesized_expression"):
            return all(map(holds, items(node)))
        if node.type == "identifier":
            given = [names.assigned(module, binder, module[node]) for binder in names.bindings(module, node)]
            return bool(given) and all(map(holds, given))
        if node.type == "call":
            return meanings.callee(source, node) in _TRUTH_FUNCTIONS
        return node.type in _TRUTH_VALUES

    return holds(expression)
