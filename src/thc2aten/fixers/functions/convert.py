"""Makes the methods of a legacy Function static.

What `__init__` took reaches `forward` in one of two ways. If every caller now uses `apply`, its
parameters follow the inputs and its body opens `forward`. Otherwise instances stay: calling one
passes it to `forward`, whose context then has its attributes.
"""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.functions.classes import FunctionClass, Method, MethodParameter, unused_name
from thc2aten.fixers.functions.gradients import padded
from thc2aten.fixers.functions.instances import Instances
from thc2aten.fixers.functions.merge import context_name, merged, super_calls, without_reserved_names
from thc2aten.fixers.functions.obstacles import has_plain_index
from thc2aten.syntax import layout
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python.edits import insert_before, line_break, replace
from thc2aten.syntax.python.tree import Module, items, owner_of

_ONCE = "once_differentiable"


class FunctionPort:
    def __init__(self, legacy: FunctionClass, instances: Instances | None, is_once: bool) -> None:
        """With no `instances`, every caller now uses `apply`."""
        self.is_once = is_once  # no caller could differentiate twice
        self.legacy, self.module, self.instances = legacy, legacy.module, instances
        self.inputs = legacy.forward.parameters
        # How many parameters `forward` gains: the instance, or those of `__init__`.
        if instances:
            self.added = 1 if instances.reach_forward else 0
        else:
            self.added = len(legacy.init.parameters) if legacy.init else 0

    def edits(self) -> Iterator[Edit]:
        legacy = self.legacy
        if self.instances:
            yield from self._keep_instances(self.instances)
        elif legacy.init:
            yield from merged(legacy, legacy.init)
        for method in legacy.methods.values():
            if method in legacy.running:
                yield from self._make_static(method)
            elif method.is_bound and (self.instances or method != legacy.init):
                yield from self._helper_calls(method, method.receiver)
                yield from without_reserved_names(self.legacy, method)
        # An instance passes on every optional input, and autograd then wants a gradient for each.
        gains_defaults = self.instances is not None and any(parameter.default for parameter in self.inputs)
        if legacy.backward and (self.added or gains_defaults):
            yield from padded(legacy, legacy.backward, self.added)

    def _make_static(self, method: Method) -> Iterator[Edit]:
        module, context = self.module, context_name(method)
        decorators = ["@staticmethod"]
        if self._gains_once(method):
            # A legacy backward could not be differentiated, and said so when asked.
            decorators.append("@" + _ONCE)
            yield from _import_once_differentiable(module, self.legacy.node)
        yield insert_before(module, method.whole, *decorators)
        # The `overrides` package compares signatures on import, and Function's are `(*args, **kwargs)`.
        for node, text in zip(items(method.whole), method.decorators, strict=False):
            if text.rpartition(".")[2] == "overrides":
                yield Edit(node.start_byte, (node.next_sibling or node).start_byte, "")
        first = method.all_parameters[0].node
        yield Edit(first.start_byte, first.start_byte + len(method.receiver), context)
        yield from self._helper_calls(method, context)
        yield from without_reserved_names(self.legacy, method)
        for name, node in method.attributes():
            if name in self.legacy.constants or (
                name in self.legacy.methods and not self.legacy.methods[name].is_bound
            ):
                yield replace(owner_of(node), self.legacy.name)
            elif name not in self.legacy.methods:
                yield replace(owner_of(node), context)
            if name == "needs_input_grad" and self.added and not has_plain_index(module, node):
                end = "-1" if self.instances else len(self.inputs)
                yield Edit(node.end_byte, node.end_byte, f"[:{end}]")

    def _helper_calls(self, method: Method, context: str) -> Iterator[Edit]:
        """The context is no instance of the class, so `self.helper(x)` becomes `F.helper(ctx, x)`."""
        helpers = {helper.name for helper in self.legacy.running}
        for name, node in method.attributes():
            call = python_edits.call_of(node)
            arguments = call.child_by_field_name("arguments") if call else None
            if name in helpers and arguments:
                yield replace(owner_of(node), self.legacy.name)
                start, end = arguments.start_byte, arguments.end_byte
                if arguments.type == "generator_expression":
                    yield from (Edit(start, start, f"({context}, "), Edit(end, end, ")"))
                elif not items(arguments):
                    yield Edit(start + 1, start + 1, context)
                else:
                    separator = "," if self.module.text[start + 1].isspace() else ", "
                    yield Edit(start + 1, start + 1, context + separator)

    def _keep_instances(self, instances: Instances) -> Iterator[Edit]:
        module, init, forward = self.module, self.legacy.init, self.legacy.forward
        line = line_break(module, forward.whole)
        inner = line_break(module, items(forward.body)[0])
        inner = line + "    " if inner == "; " else inner
        signature = ", ".join(module[parameter.node] for parameter in self.inputs)
        passed = ", ".join(parameter.stars + parameter.name for parameter in self.inputs)
        if self.added:
            passed += ", self"
        methods = [f"def __call__(self, {signature}):{inner}return self.apply({passed})"]
        direct = list(self._direct_calls(init.receiver if init else "self")) if instances.run_directly else []
        if not init:
            body = inner.join(direct) or "pass  # Function's own __init__ warns about instances"
            methods.insert(0, f"def __init__(self):{inner}{body}")
        else:
            yield from module.remove_statements(super_calls(init))
            if direct:
                first = (init.statements or items(init.body))[0]
                yield _insert_above(module, first, direct)
        if self.added:
            yield from self._receive_instance()
        start = forward.whole.start_byte
        yield Edit(
            start, start, "".join(method + layout.newline(module.text, start) + line for method in methods)
        )

    def _direct_calls(self, instance: str) -> Iterator[str]:
        """A caller that runs the methods itself, outside autograd, has the instance for a context."""
        name, extra = self.legacy.name, f", {instance}" if self.added else ""
        defaults = ", ".join(self._unannotated(parameter) for parameter in self.inputs)
        passed = ", ".join(parameter.stars + parameter.name for parameter in self.inputs)
        yield f"{instance}.forward = lambda {defaults}: {name}.forward({instance}, {passed}{extra})"
        if self.legacy.backward:
            is_single = len(self.inputs) == 1 and not self.inputs[0].stars
            kept = "" if not self.added else "[0]" if is_single else "[:-1]"
            backward = self.legacy.backward
            # Run by hand, it was ordinary code that autograd could follow.
            method = "backward.__wrapped__" if self._gains_once(backward) else "backward"
            parameters = backward.parameters
            taken = ", ".join(self._unannotated(parameter) for parameter in parameters)
            given = ", ".join([instance, *(parameter.stars + parameter.name for parameter in parameters)])
            yield f"{instance}.backward = lambda {taken}: {name}.{method}({given}){kept}"

    def _unannotated(self, parameter: MethodParameter) -> str:
        default = f"={self.module[parameter.default]}" if parameter.default else ""
        return parameter.stars + parameter.name + default

    def _gains_once(self, method: Method) -> bool:
        is_marked = any(_ONCE in text for text in method.decorators)
        return self.is_once and method == self.legacy.backward and method.is_bound and not is_marked

    def _receive_instance(self) -> Iterator[Edit]:
        forward, last = self.legacy.forward, self.inputs[-1]
        name = unused_name(self.module, "instance", forward.node)
        context = context_name(forward)
        # The instance shares its attributes with its latest call, and earlier calls keep their own.
        lines = [f"{context}.__dict__ = {name}.__dict__ = dict(vars({name}))"]
        if last.stars:
            lines.insert(0, f"{last.name}, {name} = {last.name}[:-1], {last.name}[-1]")
        else:
            yield Edit(last.node.end_byte, last.node.end_byte, f", {name}{'=None' if last.default else ''}")
        yield insert_before(self.module, (forward.statements or items(forward.body))[0], *lines)


def _insert_above(module: Module, statement: Node, lines: list[str]) -> Edit:
    """Ahead of its indentation, if it has a line of its own, so that the statement can still be removed."""
    if line_break(module, statement) == "; ":
        return insert_before(module, statement, *lines)
    start = layout.line_start(module.text, statement.start_byte)
    indentation, newline = module.text[start : statement.start_byte], layout.newline(module.text, start)
    return Edit(start, start, "".join(indentation + line + newline for line in lines))


def _import_once_differentiable(module: Module, class_node: Node) -> Iterator[Edit]:
    """The same edit for every class of a file, so that they merge."""
    top = [
        (bound, path, s)
        for bound, path, s in module.imports()
        if s.parent == module.root and s.end_byte < class_node.start_byte
    ]
    if all(bound != _ONCE for bound, _, _ in top):
        line = f"from torch.autograd.function import {_ONCE}"
        ranked = (
            s for prefix in ("torch.autograd", "torch") for _, path, s in top if path.startswith(prefix)
        )
        if anchor := next(ranked, None):
            end = layout.line_end(module.text, anchor.end_byte)
            yield Edit(end.end, end.end, line + layout.newline(module.text, end.start))
        else:
            yield insert_before(module, python_edits.statement_of(class_node), line)
