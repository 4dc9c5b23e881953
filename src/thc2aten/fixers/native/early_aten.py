"""ATen as it was around torch 0.4: type objects, raw generators, and operators with other arguments."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_call, on_file
from thc2aten.fixers.native.type_call import as_conversion, old_factory, options_last
from thc2aten.fixers.native.type_uses import use_of
from thc2aten.project import TENSOR, Source
from thc2aten.project.known.legacy import TORCH_NAMESPACES
from thc2aten.project.native import types
from thc2aten.syntax.cpp import NULLS, Call, Node, insert, member_call_on, nodes, replace, scopes, wrap
from thc2aten.syntax.cpp.declarations import declaration_at

# How many arguments each took in the form that had a bias.
_BACKWARD_WITH_BIAS = {"cudnn_convolution_backward": 10, "cudnn_convolution_transpose_backward": 11}


@on_file("CUDA", "CPU", "Type")
def type_object(source: Source, settings: Settings) -> Iterator[Site]:
    """`at::CUDA(kFloat)` where it stands for options, and `at::Type` as a declared type."""
    code = source.code
    for call in source.calls("at::CUDA", "at::CPU"):
        if len(call.arguments) != 1:
            continue
        options = f"at::device(at::k{call.name}).dtype({call.arguments[0].text})"
        if (member := member_call_on(call.node)) and (text := old_factory(member, options)):
            yield Site(call.start, [replace(member.node, text)])
        elif use_of(source, call.node) == "options":
            moves = options_last(source, call.node)
            edits = [replace(call.node, options), *moves]
            message = "a factory now takes its options last" if moves else f"{call.name}() is deprecated"
            yield Site(call.start, edits, message, severity=None if moves else "warning")
        elif conversion := as_conversion(source, call.node):
            yield Site(call.start, [*conversion, replace(call.node, options)])
    for offset in code.find("Type"):
        following = code.after(offset + len("Type"))
        if code.qualifier(offset) in ("at", "torch") and following.text in ("&", "*"):
            declared = declaration_at(code, code.after(following.end).start)
            if not (declared and declared.initializer and declared.initializer.spelling.endswith("type()")):
                yield Site(offset, message="at::Type is no longer a tensor's type")


@on_call(
    "at::cuda::detail::getDefaultCUDAGenerator",
    "at::detail::getDefaultCPUGenerator",
    "at::get_generator_or_default",
)
def aten_generator(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    """The getter returned a pointer; now it returns a handle from which the pointer is taken."""
    if call.name == "get_generator_or_default":
        if call.arguments and _is_pointer(source, call.arguments[0]):
            yield Site(call.start, message=f"{call.name} now takes an optional at::Generator, not a pointer")
        return
    variable = scopes.assigned_variable(call.node)
    mentions = scopes.later_mentions(call.node)
    if not (variable and variable.pointers) and not any(map(nodes.is_arrow, mentions)):
        return
    is_base = variable is not None and variable.type_name.rpartition("::")[2] == "Generator"
    if is_base or any(map(_is_given_to_torch, mentions)):
        yield Site(call.start, message=f"{call.name} now gives an at::Generator, to be held by value")
    else:
        implementation = call.name.removeprefix("getDefault") + "Impl"
        yield Site(call.start, wrap(call.node, f"at::check_generator<at::{implementation}>(", ")"))


def _is_given_to_torch(mention: Node) -> bool:
    """Operators, and members such as `uniform_`, take the handle and no longer a pointer."""
    call, _ = nodes.argument_of(mention)
    return call is not None and (call.receiver is not None or call.qualifier in TORCH_NAMESPACES)


def _is_pointer(source: Source, node: Node) -> bool:
    kind = types.type_of(source, node)
    return node.spelling in NULLS or bool(kind and kind.pointers)


@on_file("cudnn_convolution", *_BACKWARD_WITH_BIAS)
def aten_convolution(source: Source, settings: Settings) -> Iterator[Site]:
    """The forms that only their arguments tell from a later one of the same name."""
    code = source.code
    for name, count in _BACKWARD_WITH_BIAS.items():
        for offset in code.find(name):  # also where only its address is taken
            found = nodes.call_at(code, offset)
            has_bias = found is not None and len(found.arguments) == count
            if source.is_written_as(offset, "at") and not (has_bias and "transpose" in name):
                successor = f"thc2aten::{name}{'_with_bias' * has_bias}"
                yield Site(offset, [Edit(code.qualified_start(offset), offset + len(name), successor)])
    for call in source.calls("at::cudnn_convolution"):
        arguments, callee = call.arguments, call.node.children[0]
        if len(arguments) != 8 and not (len(arguments) == 9 and _is_bias(source, arguments[2])):
            continue
        edits = [replace(callee, "thc2aten::cudnn_convolution")]
        edits += [insert(arguments[1].end, ", c10::nullopt")] * (len(arguments) == 8)
        yield Site(call.start, edits, "this form of cudnn_convolution is gone")


def _is_bias(source: Source, node: Node) -> bool:
    """Where the later form has its padding."""
    kind = types.type_of(source, node)
    is_absent = node.spelling == "{}" or nodes.name_of(node).text == "nullopt"
    return is_absent or bool(kind and TENSOR in (kind, kind.element))


@on_call("at::native_layer_norm")
def removed_operator(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if len(call.arguments) == 6:
        yield Site(call.start, message="native_layer_norm now takes the normalised shape in place of M and N")
