"""AT_CUDNN_CHECK declares its own `status`, which would be initialised from itself."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_call
from thc2aten.project import Source
from thc2aten.project.native import mentions
from thc2aten.project.native.macro_scopes import has_hidden_uses
from thc2aten.syntax.cpp import Call, replace, scopes


@on_call("AT_CUDNN_CHECK")
def cudnn_check_status(source: Source, call: Call, settings: Settings) -> Iterator[Site]:
    if call.argument_list.spelling == "(status)" and (declared := scopes.variable(call.arguments[0])):
        if mentions.in_file(source, "cudnn_status") or has_hidden_uses(source, declared):
            yield Site(call.start)
            return
        names = (declared.identifier, *scopes.uses(declared))
        yield Site(call.start, [replace(name, "cudnn_status") for name in names])
