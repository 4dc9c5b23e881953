"""THC's numeric traits converted their arguments to the element type, and returned that type."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source, types
from thc2aten.project.macro_scopes import is_expanded
from thc2aten.syntax.cpp import Call, Node, as_call, as_operand, can_repeat, nodes, replace

_LIMITS = {"min": "lowest", "max": "max", "lower_bound": "lower_bound", "upper_bound": "upper_bound"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_ARITHMETIC = {"add": "{0} + {1}", "sub": "{0} - {1}", "mul": "{0} * {1}", "div": "{0} / {1}", "neg": "-{0}"}
_ARITHMETIC |= {"cinv": "1 / {0}", "rsqrt": "1 / std::sqrt({0})", "round": "std::round({0})"}
_ARITHMETIC |= {"frac": "{0} - std::trunc({0})", "pow": "std::pow({0}, {1})", "atan2": "std::atan2({0}, {1})"}
_MATHS = """exp expm1 log log10 log1p log2 sqrt cos sin tan acos asin atan cosh sinh tanh
erf erfc lgamma abs ceil floor trunc"""
_ARITHMETIC |= {name: f"std::{name}({{0}})" for name in _MATHS.split()}


@on_file("THCNumerics")
def thc_numerics(source: Source, settings: Settings) -> Iterator[Site]:
    for name in map(source.code.at, source.callees("THCNumerics<")):
        qualified = name.parent.inside("qualified_identifier") if name.parent else None
        call, element = as_call(qualified.parent if qualified else None), nodes.template_arguments(name)
        if call and element and (text := _numeric(source, call, element[0])):
            yield Site(name.start, [replace(call.node, text)])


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
    fits = form and len(operands) == 1 + ("{1}" in form)
    return f"static_cast<{element.text}>({form.format(*operands)})" if form and fits else None
