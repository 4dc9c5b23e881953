"""THC's numeric traits converted their arguments to the element type, and returned that type."""

from collections.abc import Iterator

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.native import types
from thc2aten.project.native.instantiation import possible_types
from thc2aten.project.native.macro_scopes import is_expanded
from thc2aten.syntax.cpp import Call, Node, as_call, as_operand, can_repeat, nodes, replace, wrap

_LIMITS = {"min": "lowest", "max": "max", "lower_bound": "lower_bound", "upper_bound": "upper_bound"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_ARITHMETIC = {"add": "{0} + {1}", "sub": "{0} - {1}", "mul": "{0} * {1}", "div": "{0} / {1}", "neg": "-{0}"}
_ARITHMETIC |= {"cinv": "1 / {0}", "rsqrt": "1 / std::sqrt({0})"}
_ARITHMETIC |= {"frac": "{0} - std::trunc({0})", "pow": "std::pow({0}, {1})", "atan2": "std::atan2({0}, {1})"}
_MATHS = """exp expm1 log log10 log1p log2 sqrt cos sin tan acos asin atan cosh sinh tanh
erf erfc lgamma abs ceil floor trunc"""
_ARITHMETIC |= {name: f"std::{name}({{0}})" for name in _MATHS.split()}
# Extensions are built with the operators and conversions of CUDA's own type switched off.
_CUDAS_HALF = {"half", "__half"}
_FLOATING = {"float", "double", "at::Half", "c10::Half", "at::BFloat16", "c10::BFloat16"}


@on_file("THCNumerics", "ScalarConvert", "scalar_cast")
def thc_numerics(source: Source, settings: Settings) -> Iterator[Site]:
    # Inner calls go first, so that an outer one sees that its arguments are already converted.
    offsets = sorted(source.callees("THCNumerics<", "ScalarConvert<", "scalar_cast<"), reverse=True)
    for name in map(source.code.at, offsets):
        call, elements = _call_of(name), nodes.template_arguments(name)
        if not call or not elements or _may_meet_cudas_half(source, call, elements):
            continue
        if name.text != "THCNumerics":
            if edits := _casts(call, elements):
                yield Site(name.start, edits)
        elif text := _numeric(source, call, elements[0]):
            kinds = possible_types(source, types.named_type(source, elements[0]), call.node)
            if call.name == "pow" and not kinds <= _FLOATING:
                message = "THC's pow was exact for integers, and std::pow goes through double"
                yield Site(name.start, [replace(call.node, text)], message, safe=False)
            else:
                yield Site(name.start, [replace(call.node, text)])


def _call_of(name: Node) -> Call | None:
    """The call of `scalar_cast`, or of a member of the traits."""
    if name.text == "scalar_cast":
        return nodes.call_at(name.code, name.start)
    qualified = name.parent.inside("qualified_identifier") if name.parent else None
    return as_call(qualified.parent if qualified else None)


def _may_meet_cudas_half(source: Source, call: Call, elements: list[Node]) -> bool:
    kinds = [types.named_type(source, element) for element in elements]
    kinds += [types.type_of(source, argument) for argument in call.arguments]
    return any(possible_types(source, kind, call.node) & _CUDAS_HALF for kind in kinds)


def _casts(call: Call, elements: list[Node]) -> list[Edit]:
    if len(call.arguments) != 1 or (call.name, len(elements)) not in (("scalar_cast", 1), ("to", 2)):
        return []
    edits = [replace(call.callee, f"static_cast<{elements[-1].text}>")]
    if call.name == "to":
        edits += wrap(call.arguments[0], f"static_cast<{elements[0].text}>(", ")")
    return edits


def _numeric(source: Source, call: Call, element: Node) -> str | None:
    wanted = types.named_type(source, element)

    def converted(node: Node) -> str:
        is_promoted = nodes.bare(node).kind in ("binary_expression", "unary_expression")
        is_plain = not is_promoted and not is_expanded(source, node)
        is_exact = wanted and is_plain and types.type_of(source, node) == wanted
        return as_operand(node) if is_exact else f"static_cast<{element.text}>({node.text})"

    operands = list(map(converted, call.arguments))
    if call.name in _LIMITS and not operands:
        return f"at::numeric_limits<{element.text}>::{_LIMITS[call.name]}()"
    if call.name in _COMPARISONS and len(operands) == 2:
        text = f" {_COMPARISONS[call.name]} ".join(operands)
        return text if call.node.inside("condition_clause", "parenthesized_expression") else f"({text})"
    if call.name in ("frac", "isnan") and not all(map(can_repeat, call.arguments)):
        return None
    if call.name == "isnan" and operands:
        return f"({operands[0]} != {operands[0]})"
    form = _ARITHMETIC.get(call.name)
    fits = form and len(operands) == (2 if "{1}" in form else 1)
    return f"static_cast<{element.text}>({form.format(*operands)})" if form and fits else None
