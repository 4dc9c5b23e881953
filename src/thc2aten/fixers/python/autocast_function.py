"""Hint: an autograd Function whose kernels cannot take the types that `torch.autocast` gives them."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.engine.settings import applies
from thc2aten.fixers.python import handed_over
from thc2aten.fixers.python.loading.apex_amp import DECORATOR, apex_amp
from thc2aten.fixers.python.removed import call_rows
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source
from thc2aten.project.known.tensor_members import MAY_BE_VIEWS, REORDERINGS, VIEWS
from thc2aten.project.native import entry_points, precision
from thc2aten.project.native.entry_points import EntryPoint
from thc2aten.project.native.precision import Precision
from thc2aten.project.operator import callers
from thc2aten.project.python import meanings, snippets, spelling
from thc2aten.project.python.meanings import Definition
from thc2aten.project.values import autograd, trails, variables
from thc2aten.project.values.operations import by_position, operation
from thc2aten.syntax import layout
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, callee_of, contains, items, left_of, owner_of, part

_RULE = "autocast-function"
# A class that names one of these has thought of short types.
_AWARE = (
    *(DECORATOR, "custom_fwd", "float_function", "half_function", "promote_function"),
    *("autocast", "is_autocast_enabled", "half", "float16", "bfloat16", "HalfTensor"),
)
_WIDE = ("float", "float32", "double", "float64", "FloatTensor", "DoubleTensor")
# These may give the memory that they are called on.
_SAME_MEMORY = (*VIEWS, *MAY_BE_VIEWS, *REORDERINGS, "contiguous", "cuda")
_IN_PLACE = ("torch.distributed.all_reduce", "torch.distributed.broadcast", "torch.distributed.reduce")
_FAULTS = {
    Precision.FLOAT32: "has no branch for float16",
    Precision.UP_TO_FLOAT16: "has no branch for bfloat16",
    Precision.ALL: "takes tensors of one type",
}
_NOTICE = "the Function now runs in float32 under torch.autocast"


@on_file("forward", language="python")
def autocast_function(source: Source, settings: Settings) -> Iterator[Site]:
    if not meanings.may_refer_to(source, "Function", "InplaceFunction"):
        return
    faults = {forward: site for forward in _forwards(source) if (site := _fault(source, forward))}
    if faults and not _waits_for_apex(source, settings):
        sites = (_with_fix(source, site, forward, next(iter(faults))) for forward, site in faults.items())
        # The fix gives up speed, so a run that only asks for all hints does not take it.
        yield from editable(source, (site._replace(safe=_RULE in settings.named) for site in sites))


def _forwards(source: Source) -> Iterator[Node]:
    """Those of the Functions. One with no decorator is `legacy-function`'s to convert first."""
    for function in source.module.nodes("function_definition"):
        if variables.decorators(function) and autograd.is_method(source, function, "forward"):
            yield function


def _waits_for_apex(source: Source, settings: Settings) -> bool:
    """That fix defines the same helper, at another place."""
    sites = apex_amp(source, settings)
    return any(settings.allows(site) and applies("apex-amp", source, site.offset, settings) for site in sites)


def _methods(module: Module, forward: Node, name: str) -> list[Node]:
    """What binds a name in the class of a `forward`."""
    return names.binders(module, name).get(names.scope_of(forward), [])


def _fault(source: Source, forward: Node) -> Site | None:
    module, owner = source.module, names.scope_of(forward)
    if _sees_to_it(source, forward):
        return None
    backwards = _methods(module, forward, "backward")
    taken = {entry: precision.of(entry) for entry in _entries(source, [forward, *backwards])}
    if Precision.OWN in taken.values():
        return None
    for kind, fault in _FAULTS.items():
        at_fault = [entry.exported for entry in taken if taken[entry] is kind]
        if at_fault and (kind is not Precision.ALL or _has_several_gradients(module, backwards)):
            message = f"{module.field(owner, 'name')} may fail under autocast: {at_fault[0]} {fault}"
            return Site(owner.start_byte, message=message, operators=sorted({e.exported for e in taken}))
    return None


def _sees_to_it(source: Source, forward: Node) -> bool:
    """Whether the class speaks of short types, or `forward` widens its first input."""
    module, owner = source.module, names.scope_of(forward)
    if any(contains(owner, mention) for mention in meanings.mentions(source, *_AWARE)):
        return True
    for found in filter(None, (operation(source, call) for call in module.nodes("call", within=forward))):
        types = [module[each] for each in found.targets] if found.name in ("to", "type") else [found.name]
        if found.subject and any(each.rpartition(".")[2] in _WIDE for each in types):
            if _input_behind(source, found.subject, forward) in _inputs(module, forward)[:1]:
                return True
    return False


def _inputs(module: Module, forward: Node) -> list[str]:
    listed = _parameters(module, forward)
    return listed if _methods(module, forward, "setup_context") else listed[1:]


def _parameters(module: Module, function: Node) -> list[str]:
    listed = autograd.parameters(module, function)
    return [module[next(module.nodes("identifier", within=each), each)] for each in listed]


def _entries(source: Source, methods: list[Node]) -> Iterator[EntryPoint]:
    """The entry points that some methods name, by themselves or in the project's functions that they call."""
    exported = entry_points.all_exported_names(source.project)
    pending = [Definition(source, method) for method in methods]
    for owner, function in pending:
        for mention in meanings.mentions(owner, *exported):
            if contains(function, mention):
                yield from callers.entries_named(owner, mention)
        for call in owner.module.nodes("call", within=function):
            pending += [each for each in _helpers(owner, call) if each not in pending]


def _helpers(source: Source, call: Node) -> list[Definition]:
    found = meanings.definitions(source, callee_of(call))
    return [each for each in found if each and each.node.type == "function_definition"]


def _has_several_gradients(module: Module, backwards: list[Node]) -> bool:
    """It proves that there are several floating inputs."""
    results = (result for backward in backwards for result in names.results(module, backward))
    return any(sum(gradient.type != "none" for gradient in _values(each)) > 1 for each in results)


def _values(result: Node) -> list[Node]:
    return items(result) if result.type in ("expression_list", "tuple") else [result]


def _with_fix(source: Source, site: Site, forward: Node, first: Node) -> Site:
    module = source.module
    if _writes_input(source, forward):
        return site.without_fix(f"{site.message}; it writes into an input, which therefore cannot be cast")
    helper = snippets.define(source, call_rows.helpers()[DECORATOR], first, part(forward, "body"))
    autocast = spelling.spell(source, "torch:autocast", forward)
    if helper is None or not autocast or _methods(module, forward, "apply"):
        return site
    fix = [*helper, _cast_in_apply(module, forward)]
    # Gradients have the types of the outputs, so `backward` needs no cast.
    spelled, imports = autocast
    for backward in _methods(module, forward, "backward"):
        if backward.type == "function_definition":
            fix += [*imports, edits.insert_before(module, backward, f'@{spelled}("cuda", enabled=False)')]
    return site._replace(edits=fix, notice=_NOTICE)


def _cast_in_apply(module: Module, forward: Node) -> Edit:
    """A method at the end of the class, since autograd has to see the cast.

    A copy that a decorator of `forward` makes loses its `requires_grad`, does not reach `setup_context`,
    and drops out of a second derivative.
    """
    text, owner = module.text, names.scope_of(forward)
    indentation = layout.indentation(text, forward.start_byte)
    step = indentation.removeprefix(layout.indentation(text, owner.start_byte))
    lines = (
        "",
        f"{indentation}@classmethod",
        f"{indentation}def apply(cls, *args, **kwargs):",
        f'{indentation}{step}return {DECORATOR}("float32")(super().apply)(*args, **kwargs)',
    )
    end = layout.line_end(text, owner.end_byte - 1).start
    return Edit(end, end, "".join(layout.newline(text, end) + line for line in lines))


def _writes_input(source: Source, forward: Node) -> bool:
    """Whether `forward` is seen to change a tensor of its caller's, who would not get the changed copy."""
    is_marked = any(source.module.identifiers("mark_dirty", names.scope_of(forward)))
    return is_marked or not _changed(source, forward, ()).isdisjoint(_inputs(source.module, forward))


def _changed(source: Source, function: Node, above: tuple[Node, ...]) -> set[str]:
    """The parameters whose memory a function is seen to write."""
    module = source.module
    written = [
        left_of(statement)
        for statement in module.nodes("assignment", "augmented_assignment", within=function)
        if statement.type == "augmented_assignment" or left_of(statement).type == "subscript"
    ]
    for call in module.nodes("call", within=function):
        if callers.entries_called(source, call):
            written += _written_by_extension(source, call, function)
        else:
            written += _written_by_torch(source, call)
            written += _written_by_helper(source, call, (*above, function))
    return {_input_behind(source, each, function) for each in written}


def _written_by_extension(source: Source, call: Node, function: Node) -> Iterator[Node]:
    module = source.module
    yield from (
        each for each in by_position(module, call) if handed_over.handling_of(source, each).is_written
    )
    if call.parent and call.parent.type == "expression_statement":
        # Even a library that we cannot read leaves its result in some argument.
        positional, keywords = module.arguments(call)
        given = [*positional, *keywords.values()]
        returned = {module[each] for result in names.results(module, function) for each in _values(result)}
        has_no_buffer = all(_input_behind(source, each, function) for each in given)
        yield from (each for each in given if has_no_buffer or module[each] in returned)


def _written_by_torch(source: Source, call: Node) -> Iterator[Node]:
    positional, keywords = source.module.arguments(call)
    if "out" in keywords:
        yield keywords["out"]
    if meanings.callee(source, call) in _IN_PLACE:
        yield from positional[:1]
    if (found := operation(source, call)) and found.subject and _is_in_place(found.name):
        yield found.subject


def _written_by_helper(source: Source, call: Node, above: tuple[Node, ...]) -> Iterator[Node]:
    positional, keywords = source.module.arguments(call)
    for helper in _helpers(source, call):
        if helper.node not in above:
            given = (
                dict(zip(_parameters(helper.source.module, helper.node), positional, strict=False)) | keywords
            )
            changed = _changed(helper.source, helper.node, above)
            yield from (argument for name, argument in given.items() if name in changed)


def _is_in_place(method: str) -> bool:
    return method.endswith("_") and not method.endswith("__")


def _input_behind(source: Source, node: Node, function: Node) -> str:
    """The parameter of a function whose memory an expression may be. Empty if there is none."""
    module = source.module

    def step(each: Node) -> list[Node]:
        if each.type == "identifier":
            loops = [binder for binder in names.bindings(module, each) if binder.type == "for_statement"]
            return [*names.values(module, each), *(part(loop, "right") for loop in loops)]
        if each.type == "list_splat":
            return items(each)
        if each.type == "subscript" or module.field(each, "attribute") == "data":
            return [owner_of(each)]
        found = operation(source, each)
        return [found.subject] if found and found.subject and found.name in _SAME_MEMORY else []

    inputs = _parameters(module, function)
    for each in trails.reached(module, [node], step):
        binders = names.bindings(module, each) if module[each] in inputs else []
        if any(binder.type.endswith(("parameters", "parameter")) for binder in binders):
            return module[each]
    return ""
