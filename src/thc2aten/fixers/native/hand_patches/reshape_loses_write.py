"""`reshape` copies what `view` would refuse, so a write to the result may never reach the caller."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.syntax.cpp import member_call_on, scopes

_WRITES = {"copy_", "add_", "addmm_", "zero_", "fill_"}


@on_file("reshape")
def reshape_loses_write(source: Source, settings: Settings) -> Iterator[Site]:
    if source.words.isdisjoint(_WRITES):
        return
    for call in source.calls(".reshape"):
        variable = scopes.assigned_variable(call.node)
        is_itself = variable and call.receiver and call.receiver.text == variable.name
        if variable and is_itself and variable.kind == "parameter":
            later = [use for use in scopes.uses(variable) if use.start > call.end]
            members = {member.name for member in map(member_call_on, later) if member}
            is_returned = any(use.statement.kind == "return_statement" for use in later)
            if not is_returned and members & _WRITES:
                yield Site(call.start)
