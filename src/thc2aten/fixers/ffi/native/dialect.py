"""Where C and C++ differ, pointers and linkage aside: keywords, maths overloads, returns and jumps."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

from thc2aten.core.model import Edit, Span
from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.native import th_names
from thc2aten.fixers.ffi.native.c_functions import c_type, canonical, functions, is_arithmetic, visible
from thc2aten.fixers.ffi.native.parts import arms_of, name_in, type_in
from thc2aten.project import TENSOR, Source
from thc2aten.project.guards.cpp import tested_words
from thc2aten.project.native import types
from thc2aten.syntax.cpp import (
    Code,
    Declaration,
    Node,
    as_call,
    editing,
    function_at,
    insert,
    nodes,
    scopes,
    words_of,
    wrap,
)

_CPP_KEYWORDS = frozenset(
    """alignas alignof and bitand bitor catch class compl concept consteval constexpr constinit decltype
    delete explicit export friend mutable namespace new noexcept not nullptr operator or private protected
    public requires template this throw try typeid typename using virtual xor""".split()  # noqa: SIM905
)
_RESPELLED = {
    "restrict": "__restrict",
    "_Bool": "bool",
    "_Static_assert": "static_assert",
    "_Thread_local": "thread_local",
    "_Noreturn": "[[noreturn]]",
    "typeof": "__typeof__",
    "THAlloc": "malloc",
    "THRealloc": "realloc",
    "THFree": "free",
    "THInf": "DBL_MAX",
}

_EXACT = frozenset(
    {"floor", "ceil", "round", "trunc", "rint", "nearbyint", "fabs", "fmin", "fmax", "copysign"}
)
_INEXACT = frozenset(
    """sqrt cbrt exp exp2 expm1 log log2 log10 log1p pow hypot fmod erf erfc lgamma tgamma
    sin cos tan asin acos atan atan2 sinh cosh tanh
    asinh acosh atanh fdim fma ldexp remainder nextafter""".split()  # noqa: SIM905
)
_MATHS = _EXACT | _INEXACT
_OVERLOADED = _MATHS | {"abs"}
_ARITHMETIC = ("+", "-", "*", "/", "+=", "-=", "*=", "/=")
_NOT_FOR_ABS = ("float", "double", "unsigned", "unsigned long", "unsigned long long")
_NOT_A_CLAUSE = re.compile(r"\b\w+\b(?!\s*\()")
_MOST_PLAIN_PARAMETERS = 5  # longer signatures of ATen need conversions, and lose to a C function


def is_c(source: Source) -> bool:
    """Whether a file is written in C. Some builds ran a C++ compiler over their `.c` files."""
    included = source.project.sources(source.project.includes.below(source.path))
    return not any(_has_cpp(file.code) for file in (source, *included))


def _has_cpp(code: Code) -> bool:
    found = re.finditer(r"::|\btemplate\s*<", code.mask)
    return any(not _is_for_cpp(code, match.start()) for match in found)


def _is_for_cpp(code: Code, position: int) -> bool:
    return not tested_words(code, position).isdisjoint(("__cplusplus", "__CUDACC__"))


def keyword_names(sources: Iterable[Source]) -> dict[str, str]:
    """A free name for each C++ keyword that the C files use as a name. No C++ grammar reads those."""
    codes = [source.code for source in sources]
    taken = {word for code in codes for word in words_of(code.text)}
    return {
        word: next(word + "_" * n for n in range(1, 99) if word + "_" * n not in taken)
        for word in sorted(_CPP_KEYWORDS & taken)
        if any(code.may_declare(at) and not _is_for_cpp(code, at) for code in codes for at in code.find(word))
    }


def keywords(source: Source, names: dict[str, str]) -> Iterator[Edit | Blocker]:
    code = source.code
    for word, spelling in {**_RESPELLED, **names}.items():
        if source.may_name(word) and (word in names or not source.defines(word)):
            offsets = (offset for offset in code.find(word) if not _is_for_cpp(code, offset))
            yield from (Edit(offset, offset + len(word), spelling) for offset in offsets)
    yield from _names_in_clauses(code, names)
    for offset in code.find("register"):
        yield Edit(offset, code.after(offset + len("register")).start, "")
    yield from (Blocker(source.path, offset, "this is C that C++ does not have") for offset in _only_c(code))
    for declared in scopes.outside_functions(code).get("at", ()):
        if not declared.owner:
            yield Blocker(source.path, declared.offset, "`at` is ATen's namespace; rename this")


def _names_in_clauses(code: Code, names: dict[str, str]) -> Iterator[Edit]:
    """OpenMP names variables too, as in `private(class)`. A word before a bracket is its own."""
    for directive in code.directives:
        if directive.keyword == "pragma" and directive.argument.split()[:1] == ["omp"]:
            for word in _NOT_A_CLAUSE.finditer(code.text, directive.start, directive.end):
                if word[0] in names:
                    yield Edit(*word.span(), names[word[0]])


def _only_c(code: Code) -> Iterator[int]:
    yield from (offset for word in ("_Generic", "_Atomic", "_Complex") for offset in code.find(word))
    yield from (code.at(at).statement.start for at in code.find("bool") if code.end_of(("bool", ";"), at))
    for node in code.nodes("subscript_designator", "compound_literal_expression"):
        if node.kind == "subscript_designator" or any(type_in(node).walk("abstract_array_declarator")):
            yield node.start
    for parameters in code.nodes("parameter_list"):
        yield from _variable_extents(parameters)


def _variable_extents(parameters: Node) -> Iterator[int]:
    """The extents that name another parameter, as in `f(int n, float m[n][n])`."""
    declared = {name.text for name in parameters.walk("identifier") if name.role == "declarator"}
    for array in parameters.walk("array_declarator"):
        size = array.child("size")
        if size and not declared.isdisjoint(words_of(size.text)):
            yield size.start


def maths(source: Source) -> Iterator[Edit]:
    """C's `exp` took a double and its `abs` an int; C++ would pick their float overloads."""
    aliases = _maths_aliases(source)
    aliased = (call for alias in aliases for call in nodes.calls(source.code, alias))
    for call in (*source.calls(*sorted(_OVERLOADED)), *aliased):
        name = aliases.get(call.name, call.name)
        matters = name not in _EXACT or _is_computed_with(source, call.node)
        wider, wanted = (_NOT_FOR_ABS, "int") if name == "abs" else (("float",), "double")
        if matters and call.arguments and has_type(source, call.arguments[0], (*wider, canonical(None).name)):
            argument = call.arguments[0]
            # A macro's parameter may stand for `n / 2`, of which a bare cast would take the `n`.
            is_text = argument.kind == "identifier" and source.code.macro_at(argument.start)
            yield from wrap(argument, f"({wanted})(", ")") if is_text else cast(argument, wanted)


def _maths_aliases(source: Source) -> dict[str, str]:
    """The macros such as `#define EXP exp`, less those that a switch may give another meaning."""
    meanings: dict[str, set[str]] = {}
    for file in source.project.sources([source.path, *source.project.includes.below(source.path)]):
        for macro in file.code.macros:
            body = file.code.mask[slice(*macro.body)].strip() if macro.parameters is None else ""
            meanings.setdefault(macro.name, set()).add(body)
    single = {name: min(bodies) for name, bodies in meanings.items() if len(bodies) == 1}
    return {name: body for name, body in single.items() if body in _OVERLOADED and name not in _OVERLOADED}


def _is_computed_with(source: Source, value: Node) -> bool:
    """Whether the type of a value may decide the precision of some arithmetic."""
    outer = nodes.with_parentheses(value).parent
    if not outer:
        return source.code.macro_at(value.start) is not None
    if outer.kind == "conditional_expression" or nodes.unary(outer, "-", "+"):
        return _is_computed_with(source, outer)
    call, _ = nodes.argument_of(value)
    if call and (call.name in _EXACT or any(source.macros(call.name))):
        return _is_computed_with(source, call.node)
    return outer.operator in _ARITHMETIC


def own_calls(source: Source) -> Iterator[Edit]:
    """C++ also looks for a function beside its arguments' types, so `relu(t)` would find `at::relu`."""
    for name, (owner, function) in visible(source).items():
        kinds = [c_type(owner, each) for each in function.parameters if each.type_name != "THCState"]
        others = [kind for kind in kinds if not th_names.kind_of(kind.name)]
        if len(others) == len(kinds) or len(kinds) > _MOST_PLAIN_PARAMETERS or not name.islower():
            continue
        if not any(kind.pointers for kind in others) and not any(source.macros(name)):
            for call in nodes.calls(source.code, name):
                is_pointer = scopes.variable(source.code.at(call.start)) is not None
                if not is_pointer and not source.code.is_member(call.start):
                    yield insert(call.start, " ::" if source.text[call.start - 1] == ":" else "::")


def has_type(source: Source, node: Node, names: tuple[str, ...]) -> bool:
    """Whether an expression mentions a value of one of these types, outside its subscripts."""
    pending = [node]
    for part in pending:
        if part.kind == "identifier" and {part.text, part.text.removesuffix("f")} & _MATHS:
            found = "double" if part.text in _MATHS else "float"
        elif part.kind == "type_descriptor":
            found = canonical(types.named_type(source, part)).name
        elif part.kind in ("identifier", "number_literal", "field_expression"):
            found = canonical(types.type_of(source, part)).name
        else:
            pending += (child for child in part.children if child.role != "indices")
            continue
        if found in names:
            return True
    return False


def cast(node: Node, type_name: str) -> list[Edit]:
    written = f"({type_name})"
    return [insert(node.start, written)] if nodes.is_operand(node) else wrap(node, written + "(", ")")


def returns(source: Source) -> Iterator[Edit]:
    """C let a function end without a value that nobody used. In C++ that is undefined, and crashes."""
    for function in functions(source):
        result, body = c_type(source, function), function.body
        if not body:
            continue
        if result.name == "void" and not result.pointers:
            yield from _unwanted_values(source, body)
            continue
        statement = "return 0;" if result.pointers or is_arithmetic(result) else "return {};"
        for bare in body.walk("return_statement"):
            if not bare.children:
                yield Edit(bare.start, bare.end, statement)
        if _may_end(body, source.code.conditions_at(body.end - 1)):
            if body.last:
                # Just ahead of the brace, it is outside any comment or `#if` around the last statement.
                end = body.start + len(source.text[body.start : body.end - 1].rstrip(" \t\r\n\\"))
                yield insert(end, editing.line_break(body.last) + statement)
            else:
                yield insert(body.start + 1, f" {statement} ")


def _unwanted_values(source: Source, body: Node) -> Iterator[Edit]:
    """C only warned when a void function returned a value."""
    for statement in body.walk("return_statement"):
        for value in statement.children:
            call = as_call(value)
            _, function = visible(source).get(call.name if call else "", (source, None))
            if value.kind == "number_literal":
                yield Edit(statement.start, statement.end, "return;")
            elif not function or function.type_name != "void" or function.pointers:
                yield from cast(value, "void")


def _may_end(statement: Node, conditions: tuple[str, ...]) -> bool:
    """A `return` counts only if it is compiled under the same `#if` conditions as the function's end."""
    endings = [statement]
    for ending in endings:
        if ending.kind in ("compound_statement", "else_clause", "labeled_statement") and ending.last:
            endings.append(ending.last)
        elif ending.kind == "if_statement" and ending.child("alternative"):
            endings += arms_of(ending)
        elif ending.kind != "return_statement" or ending.code.conditions_at(ending.start) != conditions:
            return True
    return False


def jumps(source: Source) -> Iterator[Blocker]:
    """C++ refuses a jump into the scope of an initialised variable."""
    passed: dict[int, Declaration] = {}
    for block, spans in _jumps_into(source.code).items():
        spans.sort()
        starts = [span.start for span in spans]
        furthest = list(accumulate((span.end for span in spans), max))
        for each in scopes.declared_in(block.children):
            earlier = bisect_left(starts, each.offset)
            if earlier and furthest[earlier - 1] > each.offset:
                passed[each.offset] = each
    for offset, each in passed.items():
        if each.initializer or each.type_name == TENSOR.name:
            message = f"C++ cannot jump past the initialisation of {each.name}; give it braces of its own"
            yield Blocker(source.path, offset, message)


def _jumps_into(code: Code) -> dict[Node, list[Span]]:
    """For each block, the jumps that land in it: from the `switch` or the first `goto` to the label."""
    first_goto: dict[tuple[int, str], int] = {}
    for goto in code.nodes("goto_statement"):
        if function := function_at(goto):
            key = function.offset, name_in(goto)
            first_goto[key] = min(goto.start, first_goto.get(key, goto.start))
    found: dict[Node, list[Span]] = {}
    for target in code.nodes("case_statement", "labeled_statement"):
        start = target.start
        if target.kind == "case_statement" and target.parent:
            start = target.parent.start
        elif function := function_at(target):
            start = first_goto.get((function.offset, name_in(target)), start)
        for outer in target.enclosing():
            if outer.kind == "compound_statement":
                found.setdefault(outer, []).append(Span(start, target.start))
    return found
