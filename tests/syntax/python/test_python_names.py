"""Bindings, one construct a case. `HERE` marks the expression that is asked about."""

from thc2aten.syntax.python.tree import Module, items


def marked(text):
    module = Module(text)
    call = next(call for call in module.nodes("call") if module.field(call, "function") == "HERE")
    return module, items(call.children[-1])[0]
