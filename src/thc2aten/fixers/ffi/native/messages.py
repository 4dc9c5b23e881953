"""Readies the messages of TH's checks for TORCH_CHECK, which concatenates and reads no formats."""

from collections.abc import Iterator

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.native.parts import member_of
from thc2aten.fixers.ffi.native.th_names import operation_of
from thc2aten.project import Source
from thc2aten.project.native.macro_scopes import may_be_several
from thc2aten.syntax.cpp import (
    Call,
    Declaration,
    Node,
    argument_of,
    as_call,
    can_repeat,
    declared_by,
    editing,
    insert,
    printf,
    replace,
    scopes,
    wrap,
)

_FORMAT_PLACES = {"THError": 0, "THAssertMsg": 1, "THArgCheck": 2}
_BUFFERS = ("THDescBuff", "THCDescBuff")


def formats(source: Source) -> Iterator[Edit]:
    for name, place in _FORMAT_PLACES.items():
        for call in source.calls(name):
            message = call.arguments[place:]
            is_forwarded = any(may_be_several(source, part) for part in message)
            if is_forwarded or (len(message) > 1 and not _is_written_out(message[0])):
                yield from (insert(message[0].start, "thc2aten::format("), insert(message[-1].end, ")"))
            elif len(message) > 1:
                yield from _unprinted_values(*message)


def _is_written_out(format_: Node) -> bool:
    """Whether every place for a value is in sight: none can come from a macro or its argument."""
    parts = format_.children if format_.kind == "concatenated_string" else [format_]
    is_whole = format_.code.after(format_.end).text in (",", ")")  # the grammar splits `"op: " text`
    return is_whole and all(part.text.startswith(('"', "#", "PRI")) for part in parts)


def _unprinted_values(format_: Node, *values: Node) -> Iterator[Edit]:
    """printf passed over the values that its format had no place for; a concatenation would not."""
    for count, last_printed in enumerate((format_, *values[:-1])):
        if printf.concatenation(format_, values[:count]):
            yield Edit(last_printed.end, values[-1].end, "")


def _is_concatenated(call: Call | None) -> bool:
    """Whether it is a check whose literal format has a place for each value."""
    message = call.arguments[_FORMAT_PLACES[call.name] :] if call and call.name in _FORMAT_PLACES else []
    return bool(message and _is_written_out(message[0]) and printf.concatenation(message[0], message[1:]))


def shapes(source: Source) -> Iterator[Edit | Blocker]:
    """Takes the buffer from around each `sizeDesc`, which the table then turns into `sizes()`."""
    code = source.code
    for word in _BUFFERS:
        if source.defines(word):
            continue
        for offset in code.find(word):
            name = code.at(offset)
            buffers = declared_by(name.parent) if name.parent and name.role == "type" else []
            if len(buffers) == 1 and (edits := _without_buffer(name, buffers[0])):
                yield from edits
            else:
                yield Blocker(source.path, offset, f"{word} is ported only as a tensor's sizeDesc")
    if source.may_contain("_sizeDesc"):
        for field in code.nodes("field_expression"):
            if field.first and _is_shape(field.first):
                yield replace(field, _shown(field, field.first))


def _is_shape(value: Node) -> bool:
    return operation_of(as_call(value)) == "sizeDesc"


def _without_buffer(type_name: Node, buffer: Declaration) -> list[Edit]:
    shape = buffer.initializer
    reads = [use.inside("field_expression") for use in scopes.uses(buffer)]
    texts = [read for read in reads if read and member_of(read).text == "str"]
    if not shape or not _is_shape(shape) or len(texts) < len(reads):
        return []
    call, following = as_call(shape), _next_action(buffer.node)
    is_used_at_once = all(text.statement is following and argument_of(text)[0] for text in texts)
    if call and is_used_at_once and all(map(can_repeat, call.arguments)):
        return [editing.remove_declaration(buffer), *(replace(text, _shown(text, shape)) for text in texts)]
    edits = [replace(type_name, "std::string"), *wrap(shape, "c10::str(", ")")]
    return edits + [replace(member_of(text), "c_str()") for text in texts]


def _next_action(declaration: Node) -> Node | None:
    """The statement after a buffer's declaration and those of any other buffers."""
    siblings = declaration.parent.children if declaration.parent else []
    later = (each for each in siblings if each.start > declaration.start)
    return next((each for each in later if not each.first or each.first.text not in _BUFFERS), None)


def _shown(place: Node, shape: Node) -> str:
    return shape.text if _is_concatenated(argument_of(place)[0]) else f"c10::str({shape.text}).c_str()"
