"""`zeros_like` and its kin keep their model's strides since torch 1.5, which a kernel may not expect."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import handed_over
from thc2aten.fixers.python.handed_over import handling_after_run
from thc2aten.fixers.python.severity import changed_in, throwing
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.python import spelling
from thc2aten.project.python.meanings import names_any
from thc2aten.project.strides import layouts
from thc2aten.project.values import operations, proof, variables
from thc2aten.project.values.facts import kept
from thc2aten.project.values.operations import by_position, operation
from thc2aten.project.values.trails import reached
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, contains, enclosing, items, part

_LIKE = ("zeros_like", "empty_like", "ones_like", "full_like", "clone")
_KEEP_STRIDES = ("zero_", "fill_", "cuda", "to", "float", "detach", "requires_grad_", "Variable")
_CASTS = ("float", "double", "half", "long", "int", "to", "type", "type_as")
_PERMUTING = ("t", "transpose", "permute")
_FRESH = ("contiguous", "zeros", "ones", "empty", "full", "new", "new_zeros", "new_empty", "cat", "resize_")
_KEPT_STRIDES = (1, 5)


@on_file(*_LIKE, *_PERMUTING, language="python")
def python_buffer(source: Source, settings: Settings) -> Iterator[Site]:
    if not handed_over.may_call(source):
        return
    arguments = handed_over.arguments(source)
    if (
        not arguments
        or not names_any(source, *_LIKE, *_PERMUTING)
        or is_older(source, _KEPT_STRIDES) is False
    ):
        return
    made: dict[Node, list[tuple[Node, Site]]] = {}
    for argument in arguments:
        for call in _buffers(source, argument):
            if site := _restored(source, call, argument, settings):
                made.setdefault(call, []).append((argument, site))
    for call, handings in made.items():
        # The layout has to suit every kernel that gets the buffer.
        argument, site = next((each for each in handings if not each[1].safe), handings[-1])
        # Where any other layout throws, the fix is right whatever the age of the code.
        kernel = handling_after_run(source, argument, settings)
        is_refused = kernel.must_be_contiguous and not _may_match_another(source, call, argument, settings)
        is_always_given = contains(edits.statement_of(argument).parent or argument, call)
        if is_refused and is_always_given and is_older(source, _KEPT_STRIDES) is None:
            yield from throwing(source, settings, [site])
        else:
            yield from changed_in(_KEPT_STRIDES, source, [site])
    casts = [site for argument in arguments if (site := _cast(source, argument, settings))]
    yield from changed_in(_KEPT_STRIDES, source, casts)


def _buffers(source: Source, argument: Node) -> list[Node]:
    """The calls that give an argument the strides of some model."""
    module, calls = source.module, []

    def made_of(node: Node) -> list[Node]:
        subjects = []
        for value in names.values(module, node):
            found = operation(source, value)
            if found and found.name in _LIKE and operations.lacks(module, value, 2, "memory_format"):
                calls.append(value)
            elif found and found.name in _KEEP_STRIDES and found.subject:
                subjects.append(found.subject)
        return subjects

    reached(source.module, [argument], made_of)
    return calls


def _restored(source: Source, call: Node, argument: Node, settings: Settings) -> Site | None:
    module = source.module
    found, kernel = operation(source, call), handling_after_run(source, argument, settings)
    if not found or not found.subject:
        return None
    loses_a_write = kernel.is_copied and (kernel.is_written or kernel.is_lost) and found.name != "clone"
    if not (kernel.is_raw or kernel.is_checked or loses_a_write):
        return None
    if _needs_no_format(source, found.subject, settings):
        return None
    spelled = spelling.spell(source, "torch:contiguous_format", call)
    if spelled and proof.is_library_call(source, found) and (found.is_torch or found.name == "clone"):
        fix = [edits.add_argument(call, f"memory_format={spelled[0]}"), *spelled[1]]
    else:
        fix = edits.add_method(call, "contiguous()")  # the kernel's signature proves the result a tensor
    message = f"{found.name} keeps its model's strides, and the kernel needs it contiguous"
    # The error of a check must stay while it is all that keeps the kernel from scrambling another buffer.
    is_last = not any(
        handling_after_run(source, other, settings).is_raw and _buffers(source, other)
        for other in _beside(module, argument)
    )
    is_safe = (kernel.must_be_contiguous and is_last) or not _may_match_another(
        source, call, argument, settings
    )
    may_be_sparse = any(module.identifiers("is_sparse", names.scope_of(call)))  # and take no memory format
    return Site(call.start_byte, fix, message, is_safe and not may_be_sparse)


def _beside(module: Module, argument: Node) -> list[Node]:
    return [other for other in by_position(module, handed_over.call_taking(argument)) if other != argument]


def _may_match_another(source: Source, call: Node, buffer: Node, settings: Settings) -> bool:
    """Whether the kernel reads the memory or strides of another tensor, which the buffer may match."""
    module = source.module
    found = operation(source, call)
    model = module[found.subject] if found else ""
    others = _beside(module, buffer)
    if any(
        module[other] == model and handling_after_run(source, other, settings).is_copied for other in others
    ):
        return False  # the kernel makes the model itself contiguous
    if any(_is_unfollowed(source, each) for each in items(buffer.parent)):
        return True
    for other in others:
        kernel = handling_after_run(source, other, settings)
        lends_layout = kernel.may_be_raw or bool(kernel.strides)
        if kernel.is_raw or (lends_layout and module[other] in (model, f"{model}.data")):
            made = [operation(source, value) for value in variables.sure_values(module, other)]
            if not made or not all(each and each.name in _FRESH for each in made):
                return True
    return False


def _is_unfollowed(source: Source, argument: Node) -> bool:
    """Whether it may give the kernel a tensor whose handling is not known: by keyword, star or list."""
    if argument.type == "keyword_argument":
        return part(argument, "value").type not in ("integer", "float", "true", "false", "string")
    for value in names.values(source.module, argument):
        if value.type.endswith(("splat", "comprehension")):
            return True
        if value.type in ("list", "tuple") and not all(proof.is_integer(source, n) for n in items(value)):
            return True
    return False


def _cast(source: Source, argument: Node, settings: Settings) -> Site | None:
    """The fix is unsafe because a cast to the dtype that a tensor already has never copied it."""
    module = source.module
    for value in names.values(module, argument):
        found = operation(source, value)
        if not found or found.name not in _CASTS or not found.subject or "memory_format" in found.keywords:
            continue
        before = (operation(source, each) for each in names.values(module, found.subject))
        if any(each and each.name in _PERMUTING for each in before):
            kernel = handling_after_run(source, argument, settings)
            if kernel.is_raw or kernel.is_checked:
                message = (
                    f"{found.name} keeps a transposed tensor's strides, and the kernel needs it contiguous"
                )
                return Site(value.start_byte, edits.add_method(value, "contiguous()"), message, safe=False)
    return None


def _needs_no_format(source: Source, model: Node, settings: Settings) -> bool:
    """Whether the model is contiguous, or a kernel reads its raw memory too and needs the two to match."""
    module = source.module
    # By name in the whole class, so that `backward` gains from what `forward` did.
    owner = enclosing(model, "class_definition") or names.scope_of(model)
    if model.type != "identifier":
        return _shows_layout(source, model, settings)
    signs = _signs_of_layout(source, owner, module[model], settings)
    # After `x = x.clone()`, the name means the copy.
    rebinding = [outer for outer in ancestors(model) if outer.type == "assignment"]
    return any(not rebinding or names.bindings(module, sign) != rebinding for sign in signs)


@kept
def _signs_of_layout(source: Source, owner: Node, name: str, settings: Settings) -> list[Node]:
    return [
        node for node in edits.references(source.module, name, owner) if _shows_layout(source, node, settings)
    ]


@kept
def _all_arguments(source: Source) -> set[Node]:
    return set(handed_over.arguments(source))


def _shows_layout(source: Source, mention: Node, settings: Settings) -> bool:
    """Whether a tensor is made contiguous, is checked, or goes to a kernel that counts on its layout."""
    module = source.module
    made = (operation(source, value) for value in names.values(module, mention))
    if any(found and found.name in _FRESH for found in made) or layouts.is_checked(module, mention):
        return True
    if mention not in _all_arguments(source):
        return False
    kernel = handling_after_run(source, mention, settings)
    return kernel.is_raw or kernel.is_checked
