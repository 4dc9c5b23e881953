"""Which of an entry point's tensors the guard takes. A wrong choice does no harm, and no good."""

import re
from collections.abc import Collection, Iterable

from thc2aten.project import TENSOR, Source
from thc2aten.project.known.tensor_members import POINTERS
from thc2aten.project.native import kernel_arguments, types
from thc2aten.project.native.functions import Function
from thc2aten.syntax.cpp import Declaration, Node, nodes, scopes, words_of

_HOLDERS = ("optional", "vector", "ArrayRef")
_ABOUT_THE_DEVICE = ("is_cuda", "kCUDA", "CUDA", "is_cpu", "kCPU", "CPU")
_INTEGERS = frozenset({"int", "long", "int32_t", "int64_t"})
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def of(function: Function) -> list[Declaration]:
    tensors = (each for each in function.parameters if _has_a_device(function, each))
    return [each for each in tensors if not _must_be_on_the_cpu(function, each)]


def likeliest_on_the_gpu(function: Function, tensors: list[Declaration]) -> Declaration:
    """Following a tensor into the kernels costs much, so it only breaks a tie."""
    doubts = [_doubts(function.source, each) for each in tensors]
    first, *tied = (each for each, own in zip(tensors, doubts, strict=True) if own == min(doubts))
    return next((each for each in (first, *tied) if not tied or _is_an_operand(function, each)), first)


def speak_only_of_the_cpu(words: Collection[str]) -> bool:
    return "cpu" in _parts(words) and not speak_of_the_gpu(words)


def speak_of_the_gpu(words: Iterable[str]) -> bool:
    return not _parts(words).isdisjoint(("cuda", "gpu"))


def _parts(words: Iterable[str]) -> set[str]:
    return {part.lower() for word in words for part in _NAME_PART.findall(word)}


def _has_a_device(function: Function, parameter: Declaration) -> bool:
    """Whether it is there in every build, and `device_of` takes it."""
    code, kind = function.source.code, types.declared_type(function.source, parameter)
    if not parameter.name or not kind or "TensorBase" in parameter.type_name:
        return False
    if not set(code.conditions_at(parameter.offset)) <= set(code.conditions_at(function.body.start)):
        return False
    holder = kind.name.rpartition("::")[2]
    return kind == TENSOR or (holder in _HOLDERS and kind.is_holder and kind.element == TENSOR)


def _must_be_on_the_cpu(function: Function, tensor: Declaration) -> bool:
    """Whether every call comes to a check such as `CHECK_CPU(x);`."""
    for use in scopes.uses(tensor):
        check, _ = nodes.argument_of(use)
        statement = nodes.statement_of(check.node) if check and check.name.isupper() else None
        if check and statement and statement.parent is function.body and speak_only_of_the_cpu([check.name]):
            return not any(each.start < use.start for each in function.body.walk("return_statement"))
    return False


def _doubts(source: Source, tensor: Declaration) -> tuple[bool, ...]:
    """The signs against a tensor being on the GPU, the gravest first."""
    phrases = [_phrase(use) for use in scopes.uses(tensor)]
    words = source.expansion(word for each in phrases for word in words_of(each.spelling))
    is_plain = types.declared_type(source, tensor) == TENSOR
    return (
        not phrases,
        any(map(_suggests_the_host, phrases)),
        not is_plain or "defined" in words,
        words.isdisjoint(_ABOUT_THE_DEVICE),
    )


def _phrase(use: Node) -> Node:
    """A use, with the members that are called on it, and what they are compared with or checked by."""
    while (member := nodes.member_call_on(use)) and member.name != "options":
        use = member.node
    call, _ = nodes.argument_of(use)
    if call and len(call.arguments) == 1 and call.name.isupper():
        return call.node
    return use.parent if use.parent and nodes.other_operand(use, "==", "!=") else use


def _suggests_the_host(phrase: Node) -> bool:
    """As `CHECK_CPU(x)`, `x.to(y.device())` and an assertion of `!x.is_cuda()` do, and no dispatch."""
    words = words_of(phrase.spelling)
    if any(outer.kind == "condition_clause" for outer in phrase.enclosing()):
        return False
    if "is_cuda" in words:
        return bool(phrase.parent and nodes.unary(phrase.parent, "!"))
    is_moved = "cuda" in words or ("to" in words and not words.isdisjoint(("device", "kCUDA")))
    return is_moved or speak_only_of_the_cpu(words)


def _is_an_operand(function: Function, tensor: Declaration) -> bool:
    """Whether a kernel gets its memory, or a library may. Sizes and offsets often stay on the host."""
    handling = kernel_arguments.handling([function], function.parameters.index(tensor))
    holds_indices = bool(handling.elements) and handling.elements <= _INTEGERS
    return handling.is_launched or not (holds_indices or handling.members.isdisjoint(POINTERS))
