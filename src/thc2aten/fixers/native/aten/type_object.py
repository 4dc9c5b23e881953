"""`at::CUDA(kFloat)` where it stands for options, and `at::Type` as a declared type."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.native.aten.factories import as_conversion, old_factory, options_last
from thc2aten.fixers.native.aten.type_uses import use_of
from thc2aten.project import Source
from thc2aten.syntax.cpp import member_call_on, replace
from thc2aten.syntax.cpp.declarations import declaration_at


@on_file("CUDA", "CPU", "Type")
def type_object(source: Source, settings: Settings) -> Iterator[Site]:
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
