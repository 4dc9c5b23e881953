"""`atomicAdd` on half, bfloat16 and the integers that CUDA lacks; and home-made versions that are wrong."""

import re
from collections.abc import Iterator

from thc2aten import legacy
from thc2aten.fixers.common import call_of, value_of
from thc2aten.model import Edit, Site
from thc2aten.project import types
from thc2aten.project.instantiation import UNKNOWN, possible_types
from thc2aten.project.source import Source
from thc2aten.syntax import declarations, layout
from thc2aten.syntax.code import Call, Code, Span

HELPER, HEADER = "thc2aten::atomic_add", "thc2aten_atomics.cuh"

_TORCH_HALF = re.compile(r"(?:(?:at|c10|torch)::)?(Half|BFloat16)")
_ANY_HALF = re.compile(r"(?:(?:at|c10|torch)::)?Half|(?:__)?half")
_ODD_INTEGER = re.compile(
    r"(?:std::)?(?:u?int(?:8|16)_t|int64_t|long(?: long)?(?: int)?|(?:unsigned |signed )?(?:char|short)|bool)"
)
_HALF_DISPATCH = re.compile(r"AND_HALF|kHalf|BFloat16|::Half\b")
_LACKING_WORDS = ("Half", "kHalf", "BFloat16", "kBFloat16", "kFloat16")
_SERVING_HEADERS = (
    "ATen/cuda/Atomic.cuh",
    "ATen/cuda/CUDAApplyUtils.cuh",
    "ATen/native/cuda/KernelUtils.cuh",
)
_HALF_ONLY = re.compile(
    r"(?<!!)(?<!!std::)is_same\w*<[^;{]*?[hH]alf|sizeof\(\w+\)==(?:2|sizeof\([\w:]*[hH]alf\))"
)
_TO_HALF = re.compile(r"__float2half(?:_rn)?|__double2half|(?:__)?half")


def _adds(code: Code, within: Span | None = None) -> Iterator[Call]:
    for call in code.calls("atomicAdd", within):
        if len(call.arguments) == 2 and not code.member_access(call.start) and not code.qualifier(call.start):
            if not declarations.is_declaration(code, call):
                yield call


def _overloads(source: Source) -> Iterator[tuple[Call, str, Span]]:
    """A file's own `atomicAdd` definitions: each with the type that it adds to, and its body."""
    code = source.code
    for call in code.calls("atomicAdd"):
        if (
            call.arguments
            and (body := declarations.body_of(code, call))
            and declarations.is_declaration(code, call)
        ):
            kind = types.named_type(source, code.squeezed(call.arguments[0]).rpartition("*")[0], call.start)
            if kind:
                yield call, UNKNOWN if kind.is_parameter else _family(kind.name), body


def _family(name: str) -> str:
    half = _TORCH_HALF.fullmatch(name)
    return half[1] if half else "int64_t" if name in ("long", "long int", "std::int64_t") else name


def half_adds(source: Source) -> Iterator[Site]:
    code = source.code
    calls = list(_adds(code))
    if not calls or not source.uses_torch:
        return
    headers = list(source.external_headers())
    if any(h in _SERVING_HEADERS for h in headers) or any(
        "gpuAtomic" in s.text and "gpuAtomic" in s.code.mask for s in source.visible()
    ):
        return
    leaned = any(
        legacy.is_th_header(header) and re.search("Atomics|Apply|Reduce", header) for header in headers
    )
    if not leaned and all(
        user.words.isdisjoint(_LACKING_WORDS) and "HALF" not in user.text for user in source.visible()
    ):
        return
    served = {kind for other in source.mentioning("atomicAdd") for _, kind, _ in _overloads(other)}
    own_bodies = [body for _, _, body in _overloads(source)]
    if UNKNOWN in served:
        return
    for call in calls:
        if any(body.start < call.start < body.end for body in own_bodies):
            continue
        kinds = possible_types(source, types.type_of(source, call.arguments[0]), call.start)
        lacking = {
            _family(kind) for kind in kinds if _TORCH_HALF.fullmatch(kind) or _ODD_INTEGER.fullmatch(kind)
        }
        if any(_is_opaque(kind) for kind in kinds):
            if leaned or any(_HALF_DISPATCH.search(s.code.mask) for s in source.with_includers()):
                lacking.add("Half")
        if lacking - served and not _excludes_half(code, call):
            edit = Edit(code.qualified_start(call.start), call.start + len(call.name), HELPER)
            yield Site(call.start, [edit], includes=[HEADER], severity="warning" if leaned else None)


def _is_opaque(kind: str) -> bool:
    return (
        not re.fullmatch(
            r"float[24]?|double|int|unsigned[\w ]*|u?int\d+_t|__\w+|half2?|nv_\w+|(?:at::)?acc_type<.*", kind
        )
        and not _TORCH_HALF.fullmatch(kind)
        and not _ODD_INTEGER.fullmatch(kind)
    )


def _excludes_half(code: Code, call: Call) -> bool:
    """Whether the call stands in the `else` of an `if constexpr` that takes half away."""
    for block in code.blocks(call.start):
        if code.before(block.start).text == "else":
            branch = code.opener(code.before(code.before(block.start).start).start)
            head = code.squeezed(Span(code.statement_start(branch), branch)) if branch else ""
            if "constexpr" in head and _HALF_ONLY.search(head) and "BFloat16" not in code.mask:
                return True
    return False


def empty_overloads(source: Source) -> Iterator[Site]:
    code = source.code
    for call, kind, body in _overloads(source):
        if kind in ("Half", "BFloat16", "__half", "half") and len(call.arguments) == 2:
            address, value = (code.before(argument.end).text for argument in call.arguments)
            live = re.sub(r"\(void\)\w+;|return[\w *]*;|[{};]", "", code.squeezed(body))
            if live:
                continue
            if kind in ("Half", "BFloat16") and not code.before(call.arguments[1].end).text.endswith(
                ("Half", "BFloat16")
            ):
                statement = f"{'' if code.before(call.start).text == 'void' else 'return '}{HELPER}({address}, {value});"
                yield Site(call.start, [_replace_body(code, body, statement)], includes=[HEADER])
            else:
                yield Site(call.start)


def _replace_body(code: Code, body: Span, statement: str) -> Edit:
    inside = code.text[body.start + 1 : body.end - 1]
    return (
        Edit(
            body.start + 1 + len(inside) - len(inside.lstrip()),
            body.start + 1 + len(inside.rstrip()),
            statement,
        )
        if inside.strip()
        else Edit(body.start + 1, body.end - 1, f" {statement} ")
    )


def casts_to_half(source: Source) -> Iterator[Site]:
    """A pointer that may be float or double is taken for half, so the add scrambles its low bits."""
    code = source.code
    repaired = set()
    for call in _adds(code):
        pointer = _cast_operand(source, value_of(source, call.arguments[0]))
        function = declarations.function_at(code, call.start)
        if not pointer or not function or function.body in repaired or _is_half_only(code, call, function):
            continue
        kind = types.type_of(source, pointer)
        kinds = possible_types(source, kind, call.start)
        names = [code.before(parameter.end).text for parameter in function.parameters]
        is_wrapper = (
            len(names) == 2 and code[pointer] == names[0] and _only_adds(code, function.body, names[1])
        )
        if not kinds & {"float", "double"} and not (
            kinds == {UNKNOWN} and is_wrapper and kind and kind.is_parameter
        ):
            continue
        if is_wrapper and function.name != "atomicAdd":
            repaired.add(function.body)
            returns = (
                ""
                if any(code.find("void", Span(function.start, function.parameters[0].start)))
                else "return "
            )
            edit = _replace_body(code, function.body, f"{returns}{HELPER}({names[0]}, {names[1]});")
            yield Site(call.start, [edit], includes=[HEADER])
        else:
            edit = Edit(
                call.start,
                call.end,
                f"{HELPER}({code[pointer]}, {code[_unconverted(code, call.arguments[1])]})",
            )
            # A buffer declared float may really hold halves; a template that is also half's cannot.
            is_direct = call.arguments[0].start <= pointer.start and bool(kind and kind.is_parameter)
            yield Site(call.start, [edit], safe=is_direct, includes=[HEADER])


def _cast_operand(source: Source, span: Span) -> Span | None:
    """The `p` of `(__half*)p` or `reinterpret_cast<__half*>(p)`."""
    code = source.code
    span = code.unparenthesized(span)
    call = call_of(code, span)
    if call and call.name.endswith("_cast") and call.template_arguments and call.arguments:
        written, operand = call.template_arguments[0], call.arguments[0]
    elif code.mask[span.start] == "(" and (closer := code.closer(span.start)):
        written, operand = Span(span.start + 1, closer), code.trimmed(closer + 1, span.end)
        if not code.is_operand(code.trimmed(operand.start + (code.mask[operand.start] == "&"), operand.end)):
            return None
    else:
        return None
    kind = types.named_type(source, code.squeezed(written), span.start)
    return (
        code.unparenthesized(operand)
        if kind and kind.pointers == 1 and _ANY_HALF.fullmatch(kind.name)
        else None
    )


def _is_half_only(code: Code, call: Call, function: declarations.Function) -> bool:
    heads = [Span(code.statement_start(call.start), call.start), Span(function.start, function.body.start)]
    heads += [Span(code.statement_start(block.start), block.start) for block in code.blocks(call.start)]
    if any(_HALF_ONLY.search(code.squeezed(head)) for head in heads):
        return True
    earlier = code.squeezed(Span(function.body.start, call.start))
    negated = r"(?:!(?:std::)?is_same\w*<[^;{]*?[hH]alf|sizeof\(\w+\)!=2)"
    return bool(
        re.search(
            rf"static_assert\([^;]*(?:[hH]alf|==2)|{negated}|(?:is_same\w*<[^;{{]*?(?:float|double))", earlier
        )
    )


def _only_adds(code: Code, body: Span, value: str) -> bool:
    """Whether a body does nothing but convert its value and add it."""
    text = code.squeezed(body)
    called = set(re.findall(r"(\w+)(?:<[^()]*>)?\(", text)) - {
        "if",
        "constexpr",
        "sizeof",
        "atomicAdd",
        "float",
        "return",
    }
    if any(not name.endswith("_cast") and not _TO_HALF.fullmatch(name) for name in called):
        return False
    tests = re.findall(r"if(?: constexpr)?\(([^;{]*)", text)
    amounts = [code.squeezed(_unconverted(code, call.arguments[1])) for call in _adds(code, body)]
    plain = all(
        amount == value or re.search(rf"\b{re.escape(amount)}=[^;*+/-]*\b{value}\b[)]*;", text)
        for amount in amounts
    )
    return plain and all("is_same" in test or "sizeof" in test for test in tests)


def _unconverted(code: Code, span: Span) -> Span:
    """An amount without its conversions to half and float."""
    while True:
        span = code.unparenthesized(span)
        call = call_of(code, span)
        cast = re.compile(r"\(\s*(?:__half|half|float|at::Half)\s*\)").match(code.mask, span.start)
        if (
            call
            and len(call.arguments) == 1
            and (call.name in ("static_cast", "float") or _TO_HALF.fullmatch(call.name))
        ):
            span = call.arguments[0]
        elif cast and code.is_operand(rest := code.trimmed(cast.end(), span.end)):
            span = rest
        else:
            return span


def double_overloads(source: Source) -> Iterator[Site]:
    """CUDA has had `atomicAdd(double*, double)` since sm_60, and declares it in the host pass too."""
    code = source.code
    guard = "defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600"
    for call, kind, body in _overloads(source):
        if kind != "double" or code.block(call.start).start or code.macro_at(call.start):
            continue
        start = code.statement_start(call.start)
        opening = next((d for d in reversed(code.directives) if d.start < start), None)
        is_guarded = opening and code.after(opening.end).start == start and opening.keyword == "if"
        if opening and is_guarded and re.fullmatch(r"\(?__CUDA_ARCH__ ?< ?600\)?", opening.argument):
            offset = code.text.index("__CUDA_ARCH__", opening.start)
            yield Site(call.start, [Edit(offset, offset, "defined(__CUDA_ARCH__) && ")])
        elif not code.conditions_at(call.start):
            newline = layout.newline(code.text, start)
            first, last = layout.line_start(code.text, start), layout.line_end(code.text, body.end).start
            if not code.mask[first:start].strip() and code.mask[body.end : last].strip() in ("", ";"):
                yield Site(
                    call.start,
                    [Edit(first, first, f"#if {guard}{newline}"), Edit(last, last, f"{newline}#endif")],
                )
            else:
                yield Site(call.start)
