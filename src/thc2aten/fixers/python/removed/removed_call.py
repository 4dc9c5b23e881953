"""Functions whose successor takes other arguments. The rewrites are rows of python-calls.toml."""

from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import code_search, torchscript
from thc2aten.fixers.python.removed import call_rows, context, import_purpose, package_errors
from thc2aten.fixers.python.removed.call_rows import OldCall, Row
from thc2aten.fixers.python.removed.suspects import Suspects
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.guards import python as guards
from thc2aten.project.python import meanings, spelling
from thc2aten.project.values import operations, proof
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, callee_of, enclosing, owner_of

# Arguments that have become required: how many stand before each, and its old default.
_REQUIRED = {
    "torch.linspace": (2, "steps=100"),
    "torch.logspace": (2, "steps=100"),
    "torch.ops.aten.grid_sampler_2d_backward": (6, "output_mask=[True, True]"),
    "torch.ops.aten.grid_sampler_3d_backward": (6, "output_mask=[True, True]"),
}
_STFT = "torch.stft"
_GET_OPERATION = "torch._C._jit_get_operation"


@cache
def _suspects() -> Suspects:
    return Suspects([*call_rows.table(), *_REQUIRED, _STFT, _GET_OPERATION])


@cache
def _methods() -> set[str]:
    """The functions of torch that a tensor may have had too."""
    parts = (name.split(".") for name in call_rows.table())
    return {word for *owner, word in parts if owner == ["torch"]}


def _suspected_calls(source: Source) -> list[Node]:
    words = _suspects().attributes(source) | _suspects().imported(source)
    if source.may_name("torch"):
        words |= source.words & _methods()
    return code_search.calls_named(source, *sorted(words)) if words else []


@on_file(language="python")
def removed_call(source: Source, settings: Settings) -> Iterator[Site]:
    calls = _suspected_calls(source)
    finders = (_rewritten, _completed, _stft, _operator)
    found = [(call, find(source, call)) for find in finders for call in calls]
    sites = []
    for call, site in found:
        if site and not guards.is_guarded(source, call):
            if name := meanings.callee(source, call):
                site = context.doubted_if_supplied(source, name, site)
                site = context.doubted_if_borrowed(source, call, name, site)
                site = context.held_if_lent(source, callee_of(call), name, site)
            site = context.doubted_if_hiding(source, site)
            sites.append(import_purpose.doubted_if_tried(source, call, site))
    return throwing(source, settings, sites)


def _rewritten(source: Source, node: Node) -> Site | None:
    module, callee = source.module, callee_of(node)
    name, call = meanings.of(source, callee), OldCall(node, None)
    if not name and callee.type == "attribute" and any(module.identifiers("torch")):
        name, call = f"torch.{module.field(callee, 'attribute')}", OldCall(node, owner_of(callee))
    rows = call_rows.table().get(name)
    if not rows or context.is_supplied(module, callee) or context.is_own(source, name):
        return None
    if call.receiver and not proof.dtype(source, call.receiver):
        if not _may_be_tensor(source, callee) or not any(_is_distinctive(module, row, call) for row in rows):
            return None
        return Site(node.start_byte, message=f"if this is a tensor, {name} is gone", severity="warning")
    if not call.receiver and context.has_optional_import(source, callee):
        return None
    for row in rows:
        package = row.new.partition(".")[0]
        if package.isidentifier() and package not in row.parameters and context.is_own(source, package):
            continue
        if fix := call_rows.rewrite(source, row, call):
            doubt = row.unsafe
            if name.startswith("pkg_resources.") and package_errors.are_still_caught(source):
                doubt = "the code catches an error that importlib.metadata does not raise"
            if row.helper and name.startswith("torch.") and _may_be_scripted(source, node):
                doubt = f"TorchScript may not take {row.helper}"
            message = f"{name} is gone; {doubt}" if doubt else f"{name} is gone"
            return Site(node.start_byte, fix, message, safe=not doubt)
    if rows[0].survives and not call_rows.takes(module, rows[0], call):
        return None
    return Site(
        node.start_byte, message=f"{name} is gone, and its successor does not fit this call as it stands"
    )


def _may_be_scripted(source: Source, node: Node) -> bool:
    """TorchScript compiles all that it reaches, through any file and any child of a module."""
    is_in_function = enclosing(node, "function_definition") is not None
    return is_in_function and torchscript.is_used_by(source.project)


def _may_be_tensor(source: Source, method: Node) -> bool:
    """Not where the project has a method of this name, or another library made the receiver."""
    module, receiver = source.module, owner_of(method)
    name = module.field(method, "attribute")
    if module[receiver] in ("self", "cls", "super()"):
        return False
    for value in names.values(module, receiver):
        maker = meanings.callee(source, value) if value.type == "call" else ""
        if maker and not maker.startswith(("torch.", ".")):
            return False
    return not code_search.is_defined(source.project, name)


def _is_distinctive(module: Module, row: Row, call: OldCall) -> bool:
    """Whether the arguments are those of a tensor's method, as against `backend.rfft(signal)`."""
    given = call_rows.bind(module, row, call)
    if not row.method or given is None:
        return False
    keywords = module.arguments(call.node)[1]
    for name, argument in given.items():
        is_option = name == "signal_ndim" or row.parameters[name] in ("True", "False")
        if is_option and name not in keywords and argument.type not in ("true", "false", "integer"):
            return False
    return True


def _completed(source: Source, call: Node) -> Site | None:
    name = meanings.callee(source, call)
    if name not in _REQUIRED:
        return None
    count, argument = _REQUIRED[name]
    keyword = argument.partition("=")[0]
    if not operations.lacks(source.module, call, count, keyword):
        return None
    return Site(call.start_byte, [edits.add_argument(call, argument)], f"{name} now needs {keyword}")


def _stft(source: Source, call: Node) -> Site | None:
    module = source.module
    if meanings.callee(source, call) != _STFT or not operations.lacks(module, call, 9, "return_complex"):
        return None
    message = "torch.stft now needs return_complex"
    spelled = spelling.spell(source, "torch:view_as_real", call)
    if not spelled:
        return Site(call.start_byte, message=message)
    callee, closer = callee_of(call), call.end_byte - 1
    fix = [
        edits.replace(callee, f"{spelled[0]}({module[callee]}"),
        edits.add_argument(call, "return_complex=True"),
        Edit(closer, call.end_byte, "))"),
        *spelled[1],
    ]
    # From 1.7 a complex signal gives a complex result unasked. Before 0.4.1 the arguments were others.
    is_safe = bool(is_older(source, (1, 7))) and not is_older(source, (1, 0))
    return Site(call.start_byte, fix, message, is_safe)


def _operator(source: Source, call: Node) -> Site | None:
    """`_jit_get_operation` gives a pair now. Code that unpacks or indexes it knows that."""
    module = source.module
    outer, (arguments, _) = call.parent, module.arguments(call)
    if meanings.callee(source, call) != _GET_OPERATION or not outer or len(arguments) != 1:
        return None
    variable = module.field(outer, "left") if outer.type == "assignment" else ""
    uses = names.uses(module, outer, variable) if variable.isidentifier() else [call]
    if not uses or not all(map(edits.call_of, uses)):
        return None
    parts = (module.string_value(arguments[0]) or "").split("::")
    is_name = len(parts) == 2 and all(part.isidentifier() for part in parts)
    spelled = spelling.spell(source, f"torch:ops.{'.'.join(parts)}", call) if is_name else None
    fix = [edits.replace(call, spelled[0]), *spelled[1]] if spelled else []
    return Site(call.start_byte, fix, "_jit_get_operation now gives a pair; torch.ops has the operator")
