"""Old check and error macros become TORCH_CHECK and its kin.

The old ones were statements or calls; TORCH_CHECK is a bare `if`, which would capture an `else`.
TH's took printf formats; TORCH_CHECK concatenates.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file, unreadable
from thc2aten.fixers.native.aten.rival_macros import unless_rivalled
from thc2aten.project import Source, Text, wording
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.native import mentions, types
from thc2aten.project.native.facts import kept, walk_of
from thc2aten.project.native.macro_scopes import may_be_several
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Call, Node, argument_of, editing, insert, nodes, printf, replace, wrap


class _Form(NamedTuple):
    rule: str
    successor: str
    message: int  # the index of the first message argument
    always_fails: bool = False


_FORMS = {
    "AT_CHECK": _Form("at-check", "TORCH_CHECK", 1),
    "AT_WARN": _Form("at-check", "TORCH_WARN", 0),
    "AT_INDEX_ERROR": _Form("at-check", "TORCH_CHECK_INDEX", 0, always_fails=True),
    "AT_ASSERT": _Form("at-assert", "TORCH_CHECK", 1),
    "AT_ASSERTM": _Form("at-assert", "TORCH_CHECK", 1),
    "AT_ERROR": _Form("at-assert", "TORCH_CHECK", 0, always_fails=True),
    "THArgCheck": _Form("th-check", "TORCH_CHECK", 2),
    "THAssert": _Form("th-check", "TORCH_CHECK", 1),
    "THAssertMsg": _Form("th-check", "TORCH_CHECK", 1),
    "THError": _Form("th-check", "TORCH_CHECK", 0, always_fails=True),
}
_CHARACTERS = ("char", "signed char", "unsigned char", "int8_t", "uint8_t")
_WANT_A_VALUE = ("conditional_expression", "binary_expression", "comma_expression", "return_statement")


@on_file(*_FORMS, also=["at-assert", "th-check"])
def at_check(source: Source, settings: Settings) -> Iterator[Site]:
    code = source.code
    for name, form in _FORMS.items():
        if name not in source.words or _is_defined_by(source, form.successor, name):
            continue
        lacks_alias = _is_aliased_for_only_some(source, name, form)
        for offset in code.find(name):
            if (lacks_alias or source.is_written_as(offset, "")) and not source.is_read_as_c(offset):
                if site := _site(source, code.at(offset), form, settings):
                    yield unless_rivalled(source, site._replace(rule=form.rule), name, form.successor)


def _is_defined_by(source: Source, successor: str, name: str) -> bool:
    """Whether the project makes the successor out of the old macro, which then has to stay."""
    return any(owner.code.mentions(name, macro.body) for owner, macro in source.macros(successor))


def _is_aliased_for_only_some(source: Source, name: str, form: _Form) -> bool:
    """Whether a header counts on the project's alias for the successor, which one of its includers lacks."""
    bodies = (owner.code.body_spelling(macro) for owner, macro in source.macros(name))
    if {_FORMS[body].successor if body in _FORMS else body for body in bodies} != {form.successor}:
        return False
    units = (user for user in source.with_includers() if user.path.suffix in TRANSLATION_UNITS)
    return not all(unit.defines(name) for unit in units)


def _site(source: Source, name: Node, form: _Form, settings: Settings) -> Site | None:
    if name.is_damaged:
        return unreadable(source, name.start, settings)
    if call := nodes.call_at(source.code, name.start):
        return _call_site(source, call, form)
    macro = source.code.macro_at(name.start)  # `#define MY_CHECK AT_CHECK`
    is_alias = macro and source.code.body_spelling(macro) == name.text and macro.name != form.successor
    is_plain = not form.always_fails and (form.rule != "th-check" or name.text == "THAssert")
    if macro and is_alias and is_plain and not _must_be_one_statement(source, macro.name):
        return Site(name.start, [replace(name, form.successor)], f"{name.text} becomes {form.successor}")
    return None


def _call_site(source: Source, call: Call, form: _Form) -> Site:
    if not (statement := nodes.statement_of(call.node)):
        message = f"{call.name} is used as an expression, and {form.successor} is a statement"
        is_macros = argument_of(call.node)[0]  # which may well make a statement of it
        return Site(call.start, message=message, severity=None if is_macros else "error")
    macro = source.code.macro_at(call.start)
    if (
        macro
        and source.code.body_spelling(macro) == call.node.spelling
        and _is_used_as_expression(source, macro.name)
    ):
        message = f"{macro.name} is used as an expression, and {form.successor} is a statement"
        return Site(call.start, message=message, severity="error")
    is_printf = form.rule == "th-check"
    is_forwarded = any(may_be_several(source, argument) for argument in call.arguments)
    if is_printf and is_forwarded and call.name != "THAssert":
        return Site(call.start, message=f"the format of {call.name} cannot be matched with its values")
    opening, edits = _as_statement(source, call, statement)
    edits.append(replace(call.identifier, opening + form.successor))
    arguments, opener = call.arguments, call.argument_list.start + 1
    if form.always_fails:
        is_broken = arguments and "\n" in source.text[opener : arguments[0].start]
        edits.append(insert(opener, "false," if is_broken else "false, " if arguments else "false"))
    if call.name == "THArgCheck" and len(arguments) > 1:
        edits.append(editing.remove_item(arguments, arguments[1]))
        if _has_bare_comma(arguments[0]):  # it went to a function, and a macro would split it
            edits += wrap(arguments[0], "(", ")")
    has_format = False
    if parts := arguments[form.message :]:
        # The concatenating macros never read formats, but authors wrote them anyway.
        has_format = is_printf or (not is_forwarded and printf.is_meant_as_format(parts[0], parts[1:]))
        joined = (
            printf.concatenation(parts[0], parts[1:], partial(_printable, source)) if has_format else None
        )
        if joined is not None and joined != source.text[parts[0].start : parts[-1].end]:
            edits.append(Edit(parts[0].start, parts[-1].end, joined))
        elif joined is None and is_printf and parts[1:]:
            return Site(call.start, message=f"the format of {call.name} cannot be matched with its values")
    is_needless = call.name == "AT_ERROR" and not has_format and not _has_other_old_checks(source)
    return Site(call.start, edits, f"{call.name} becomes {form.successor}", safe=not is_needless)


def _has_bare_comma(node: Node) -> bool:
    """Whether a comma stands between braces or angle brackets, with no parentheses around it."""
    if node.kind in ("argument_list", "parenthesized_expression"):
        return False
    if node.kind in ("initializer_list", "template_argument_list") and len(node.children) > 1:
        return True
    return any(map(_has_bare_comma, node.children))


def _users_of(source: Source, macro: str) -> list[Source]:
    """The files that may use a macro. One that sees no definition gets it by a route that is not known."""
    strangers = (user for user in source.project.mentioning(macro) if not any(user.macros(macro)))
    return [*source.with_includers(), *strangers]


def _is_used_as_expression(source: Source, macro: str) -> bool:
    calls = (call for user in _users_of(source, macro) for call in nodes.calls(user.code, macro))
    return any(nodes.with_parentheses(call.node).inside(*_WANT_A_VALUE) for call in calls)


def _printable(source: Source, value: Node, conversion: str) -> str:
    """printf went by the conversion. A stream goes by the type, and refuses an `enum class`."""
    kind = types.type_of(source, value)
    is_character = kind is not None and kind.name in _CHARACTERS
    if conversion == "c":
        is_text = is_character or (kind is not None and kind.name.endswith("string"))
        return value.text if is_text else f"static_cast<char>({value.text})"
    if conversion == "p" and not kind:
        return f"(const void*)({value.text})"  # a stream would read a `char*` as text
    if is_character and conversion != "s":
        return f"static_cast<{'const void*' if conversion == 'p' else 'int'}>({value.text})"
    if not kind or kind.pointers:
        return value.text
    classes = source.classes(kind.name.rpartition("::")[2])
    is_enum = any(each.node.kind == "enum_specifier" for each in classes)
    return f"static_cast<int>({value.text})" if is_enum else value.text


@kept
def _has_other_old_checks(source: Source) -> bool:
    """Whether AT_ERROR's kin are in use. It works today, so it changes only along with them."""
    kin = [name for name in (*_FORMS, "THCudaCheck") if name != "AT_ERROR"]
    return mentions.in_project(source.project.original, *kin) or mentions.in_file(source, *kin)


def _as_statement(source: Source, call: Call, statement: Node) -> tuple[str, list[Edit]]:
    """The semicolon, braces or `do` that the call needs: the text in front, and the edit behind."""
    end, macro = editing.written_end(statement), source.code.macro_at(call.start)
    semicolon = ";" if end == call.end else ""
    if _needs_braces(source, statement):
        return "{ ", [insert(end, semicolon + " }")]
    if macro and not source.code.after(end).text:
        if not _must_be_one_statement(source, macro.name):
            return "", []
        return "do { ", [insert(end, "; } while (0)" if semicolon else " } while (0);")]
    return "", [insert(end, ";")] if semicolon else []


def _needs_braces(source: Source, statement: Node) -> bool:
    """Whether an `else` follows, which a macro may supply, or the `while` of a `do`."""
    following = statement.code.after(editing.written_end(statement)).text
    openings = (owner.code.after(macro.body.start).text for owner, macro in source.macros(following))
    if following == "else" or "else" in openings:
        return True
    for outer in statement.enclosing():
        if outer.kind == "do_statement":
            return True
        if outer.kind == "compound_statement" or outer.end > statement.end:
            return outer.kind == "if_statement" and bool(outer.child("alternative"))
    return False


def _is_handed_to_a_branch(source: Source, position: int) -> bool:
    """Whether a macro, or a call of it, is an argument of another macro that holds an `else`."""
    call = nodes.call_at(source.code, position)
    outer, _ = argument_of(call.node if call else source.code.at(position))
    return outer is not None and "else" in source.expansion([outer.name])


def _must_be_one_statement(source: Source, macro: str, walk: Walk | None = None) -> bool:
    """Whether a use of the macro may need it to be one statement, also through a macro that ends with it."""
    walk = walk or walk_of(source, "one statement")
    return walk.ask((source, macro), partial(_has_use_in_a_branch, source, macro, walk), True)


def _has_use_in_a_branch(source: Source, macro: str, walk: Walk) -> bool:
    if scripts := source.project.containing(macro):  # their strings are not read along with this file
        ahead_of_else = re.compile(rf"\b{macro}\b[^;\n]*;\s*else\b")
        if any(wording.has_match(script, ahead_of_else) for script in scripts):
            return True
    for user in _users_of(source, macro):
        for position in user.code.find(macro):
            outer = user.code.macro_at(position)
            if not outer and not _may_branch(user):
                continue  # which spares a parse
            if _is_handed_to_a_branch(user, position):
                return True
            statement = user.code.at(position).statement
            if statement.kind != "expression_statement":  # as an argument too: `DEBUG_ONLY(CHECK(x));`
                continue
            if _needs_braces(user, statement):
                return True
            is_last = not user.code.after(editing.written_end(statement)).text
            if outer and outer.name != macro and is_last and _must_be_one_statement(user, outer.name, walk):
                return True
    return False


@kept
def _may_branch(source: Source) -> bool:
    """Whether a file has an `else` or a `do`, or sees a macro that may supply the `else`."""

    def supplies_else(text: Text) -> bool:
        return text.may_name("else") and any(map(text.code.macro_at, text.code.find("else")))

    code = source.code
    return code.mentions("else") or code.mentions("do") or source.sees("supplies else", supplies_else)
