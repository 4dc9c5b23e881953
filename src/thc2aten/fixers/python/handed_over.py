"""Tensors that Python hands to a kernel, with other strides or another dtype than it takes for granted."""

from collections.abc import Iterator
from itertools import takewhile

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import masks, tensors, torchscript, variables
from thc2aten.fixers.python.severity import changed_in, editable, throwing
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.native.kernel_arguments import Handling, exports_named_in, handling
from thc2aten.project.operator.operator_path import builders_of, calls_extension
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, items

_LIKE = ("zeros_like", "empty_like", "ones_like", "full_like", "clone")
_KEEP_STRIDES = ("zero_", "fill_", "cuda", "to", "float", "detach", "requires_grad_", "Variable")
_CASTS = ("float", "double", "half", "long", "int", "to", "type", "type_as")
_PERMUTING = ("t", "transpose", "permute")
_FRESH = ("contiguous", "zeros", "ones", "empty", "full", "new", "new_zeros", "new_empty", "cat", "resize_")
_BYTES = {"uint8_t", "std::uint8_t", "unsigned char"}
_MAX_DEPTH = 3
_KEPT_STRIDES = (1, 5)


def _arguments(source: Source) -> list[Node]:
    """All that is given to an extension by position."""
    exports = exports_named_in(source)
    if not exports:
        return []
    return source.module.remember(
        ("handed over", source.path, *exports), lambda: list(_given_to(source, exports))
    )


def _given_to(source: Source, exports: list[str]) -> Iterator[Node]:
    for call in names.calls(source.module, *exports):
        if calls_extension(source, call):
            yield from takewhile(lambda n: not n.type.endswith("splat"), source.module.arguments(call)[0])


def _handling(source: Source, argument: Node) -> Handling:
    module = source.module
    call = next(outer for outer in ancestors(argument) if outer.type == "call")
    function = (names.callee(module, call) or module[call.children[0]]).rpartition(".")[2]
    return handling(source, function, items(argument.parent).index(argument))


@on_file(*_LIKE, *_PERMUTING, language="python")
def python_buffer(source: Source, settings: Settings) -> Iterator[Site]:
    arguments = _arguments(source)
    made: dict[Node, list[tuple[Node, Site]]] = {}
    for argument in arguments:
        for call in _buffers(source.module, argument):
            if site := _restored(source, call, argument):
                made.setdefault(call, []).append((argument, site))
    for call, handings in made.items():
        # The layout has to suit every kernel that gets the buffer.
        argument, site = next((each for each in handings if not each[1].safe), handings[-1])
        # Where any other layout throws, the fix is right whatever the age of the code.
        kernel = _handling(source, argument)
        is_refused = kernel.must_be_contiguous and not _may_match_another(source, call, argument)
        is_always_given = edits.statement_of(argument).parent in set(ancestors(call))
        if is_refused and is_always_given and is_older(source, _KEPT_STRIDES) is None:
            yield from throwing(source, settings, [site])
        else:
            yield from changed_in(_KEPT_STRIDES, source, [site])
    yield from changed_in(_KEPT_STRIDES, source, filter(None, (_cast(source, each) for each in arguments)))


def _buffers(module: Module, node: Node, depth: int = 0) -> Iterator[Node]:
    """The calls that give an expression the strides of some model."""
    if depth > _MAX_DEPTH:
        return
    for value in names.values(module, node):
        found = tensors.operation(module, value)
        if found and found.name in _LIKE and tensors.lacks(module, value, 2, "memory_format"):
            yield value
        elif found and found.name in _KEEP_STRIDES and found.subject:
            yield from _buffers(module, found.subject, depth + 1)


def _restored(source: Source, call: Node, argument: Node) -> Site | None:
    module = source.module
    found, kernel = tensors.operation(module, call), _handling(source, argument)
    if not found or not found.subject or _needs_no_format(source, found.subject):
        return None
    # What a kernel writes into a contiguous copy is lost, which matters unless the tensor is only an input.
    if not (kernel.is_raw or kernel.is_checked or (kernel.is_copied and found.name != "clone")):
        return None
    spelled = names.spell(module, "torch:contiguous_format", call)
    if spelled and tensors.is_library_call(source, found) and (found.is_torch or found.name == "clone"):
        fix = [edits.add_argument(call, f"memory_format={spelled[0]}"), *spelled[1]]
    else:
        fix = edits.add_method(call, "contiguous()")  # the kernel's signature proves the result a tensor
    message = f"{found.name} keeps its model's strides, and the kernel needs it contiguous"
    # The error of a check must stay while it is all that keeps the kernel from scrambling another buffer.
    is_last = not any(
        _handling(source, n).is_raw and any(_buffers(module, n)) for n in _beside(source, argument)
    )
    is_safe = (kernel.must_be_contiguous and is_last) or not _may_match_another(source, call, argument)
    may_be_sparse = any(module.identifiers("is_sparse", names.scope_of(call)))  # and take no memory format
    return Site(call.start_byte, fix, message, is_safe and not may_be_sparse)


def _beside(source: Source, argument: Node) -> list[Node]:
    return [other for other in _arguments(source) if other.parent == argument.parent and other != argument]


def _may_match_another(source: Source, call: Node, buffer: Node) -> bool:
    """Whether the kernel reads the memory or strides of another tensor, which the buffer may match."""
    module = source.module
    found = tensors.operation(module, call)
    model = module[found.subject] if found else ""
    others = _beside(source, buffer)
    if any(module[other] == model and _handling(source, other).is_copied for other in others):
        return False  # the kernel makes the model itself contiguous
    if any(_is_unfollowed(module, each) for each in items(buffer.parent)):
        return True
    for other in others:
        kernel = _handling(source, other)
        lends_layout = kernel.may_be_raw or not kernel.members.isdisjoint(("stride", "strides"))
        if kernel.is_raw or (lends_layout and module[other] in (model, f"{model}.data")):
            made = [tensors.operation(module, value) for value in variables.sure_values(module, other)]
            if not made or not all(each and each.name in _FRESH for each in made):
                return True
    return False


def _is_unfollowed(module: Module, argument: Node) -> bool:
    """Whether it may give the kernel a tensor whose handling is not known: by keyword, star or list."""
    if argument.type == "keyword_argument":
        return items(argument)[-1].type not in ("integer", "float", "true", "false", "string")
    for value in names.values(module, argument):
        if value.type.endswith(("splat", "comprehension")):
            return True
        if value.type in ("list", "tuple") and not all(tensors.is_integer(module, n) for n in items(value)):
            return True
    return False


def _cast(source: Source, argument: Node) -> Site | None:
    """The fix is unsafe because a cast to the dtype that a tensor already has never copied it."""
    module = source.module
    for value in names.values(module, argument):
        found = tensors.operation(module, value)
        if not found or found.name not in _CASTS or not found.subject or "memory_format" in found.keywords:
            continue
        before = (tensors.operation(module, each) for each in names.values(module, found.subject))
        if any(each and each.name in _PERMUTING for each in before):
            kernel = _handling(source, argument)
            if kernel.is_raw or kernel.is_checked:
                message = (
                    f"{found.name} keeps a transposed tensor's strides, and the kernel needs it contiguous"
                )
                return Site(value.start_byte, edits.add_method(value, "contiguous()"), message, safe=False)
    return None


def _needs_no_format(source: Source, model: Node) -> bool:
    """Whether the model is contiguous, or a kernel reads its raw memory too and needs the two to match."""
    module = source.module
    # By name in the whole class, so that `backward` gains from what `forward` did.
    owner = next((o for o in ancestors(model) if o.type == "class_definition"), names.scope_of(model))
    mentions = [model, *edits.references(module, module[model], owner)]
    # After `x = x.clone()`, the name means the copy.
    rebinding = [outer for outer in ancestors(model) if outer.type == "assignment"]
    mentions = [node for node in mentions if not rebinding or names.bindings(module, node) != rebinding]
    made = (tensors.operation(module, value) for node in mentions for value in names.values(module, node))
    if any(found and found.name in _FRESH for found in made) or any(_is_checked(module, n) for n in mentions):
        return True
    kernels = (_handling(source, argument) for argument in _arguments(source) if argument in mentions)
    return any(kernel.is_raw or kernel.is_checked for kernel in kernels)


def _is_checked(module: Module, use: Node) -> bool:
    return module.field(edits.attribute_of(use) or use, "attribute") == "is_contiguous"


@on_file("backward", language="python")
def strided_gradient(source: Source, settings: Settings) -> Iterator[Site]:
    if source.may_name("Function") and "def backward" in source.text:
        yield from editable(source, {site.edits[0]: site for site in _gradients(source)}.values())


def _gradients(source: Source) -> Iterator[Site]:
    for argument in _arguments(source):
        module = source.module
        gradient = argument.children[0] if module.field(argument, "attribute") == "data" else argument
        function, name = names.scope_of(argument), module[gradient]
        if module.field(function, "name") != "backward" or gradient.type != "identifier":
            continue
        given = [b for b in names.bindings(module, gradient) if b.type.endswith(("parameters", "parameter"))]
        if not given or any(_is_checked(module, use) for use in names.uses(module, given[0], name)):
            continue
        if _handling(source, argument).is_raw:
            # The kernel may write to it as well, so the variable itself gets the copy.
            first = next(s for s in items(function.children[-1]) if s.children[0].type != "string")
            fix = edits.insert_before(module, first, f"{name} = {name}.contiguous()")
            message = f"the kernel takes {name} for contiguous, and the gradient of a sum is not"
            yield Site(argument.start_byte, [fix], message, safe=False)


@on_file("torch", language="python")
def mask_argument(source: Source, settings: Settings) -> Iterator[Site]:
    if "mask" in source.text or "~" in source.text or source.may_name("Function"):
        sites = (_as_bytes(source, argument) for argument in _arguments(source))
        yield from throwing(source, settings, filter(None, sites))


def _as_bytes(source: Source, argument: Node) -> Site | None:
    """The kernel's signature proves that the argument is a tensor."""
    module = source.module
    is_proven = masks.is_bool_if_tensor(module, argument)
    if not is_proven and tensors.suspected(module, argument) != "bool":
        return None
    kernel = _handling(source, argument)
    if not kernel.elements or not kernel.elements <= _BYTES:
        return None
    # A view, so that what the kernel writes reaches the mask.
    spelled = names.spell(module, "torch:uint8", argument)
    fix = [*edits.add_method(argument, f"view({spelled[0]})"), *spelled[1]] if spelled else []
    if not kernel.is_only_read:
        message = "the kernel reads this bool mask as bytes, unless it tells the two apart first"
        return Site(argument.start_byte, fix, message, False, "warning")
    if masks.may_have_lost_a_count(module, argument):
        return Site(argument.start_byte, message=f"the kernel reads this mask as bytes; {masks.COUNT_LOST}")
    call = next(outer for outer in ancestors(argument) if outer.type == "call")
    if names.callee(module, call).startswith("torch.ops.") and torchscript.is_used_by(source.project):
        message = "the kernel reads this bool mask as bytes, and TorchScript cannot view it as such"
        return Site(argument.start_byte, fix, message, safe=False)
    if _may_fall_back(source, call):
        message = "the kernel reads this bool mask as bytes, but a Python function may be called in its place"
        return Site(argument.start_byte, fix, message, False, "warning")
    if _is_read_afterwards(source, call, argument):
        message = (
            "the kernel takes this bool tensor as bytes, and may write more than 1, which a bool cannot hold"
        )
        return Site(argument.start_byte, fix, message, safe=False)
    return Site(argument.start_byte, fix, safe=is_proven)


def _is_read_afterwards(source: Source, call: Node, mask: Node) -> bool:
    """Whether Python uses it as more than an index, once the kernel may have filled it with counts."""
    module = source.module
    mask, handed = _behind_views(module, mask), {_behind_views(module, n) for n in _arguments(source)}
    uses = (
        use for binder in names.bindings(module, mask) for use in names.uses(module, binder, module[mask])
    )
    later = (use for use in uses if use.start_byte > call.end_byte and use not in handed)
    return any(
        not use.parent or use.parent.type != "subscript" or use.parent.children[0] == use for use in later
    )


def _behind_views(module: Module, node: Node) -> Node:
    found = tensors.operation(module, node)
    if found and found.subject and found.name in tensors.REARRANGING:
        return _behind_views(module, found.subject)
    if node.type == "subscript" or module.field(node, "attribute") == "data":
        return _behind_views(module, node.children[0])
    return node


def _may_fall_back(source: Source, call: Node) -> bool:
    """Whether a call may reach a Python namesake of the kernel that is no wrapper of it."""
    dotted = names.callee(source.module, call)
    if dotted.startswith("torch.ops.") or builders_of(source, dotted):
        return False
    name = (dotted or source.module[call.children[0]]).rpartition(".")[2]
    for other in source.project.containing(f"def {name}"):
        module = other.module
        for function in module.nodes("function_definition"):
            is_layer = name in ("forward", "backward") and names.scope_of(function).type == "class_definition"
            if module.field(function, "name") != name or is_layer:
                continue
            if not any(calls_extension(other, inner) for inner in module.nodes("call", within=function)):
                return True
    return False
