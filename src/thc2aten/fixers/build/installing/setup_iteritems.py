"""A build script that is Python 3 but for the way in which it loops over a dictionary."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.builds import builders
from thc2aten.project.guards.python import is_guarded
from thc2aten.syntax.python import edits, names, validity
from thc2aten.syntax.python.tree import owner_of

_METHODS = ("iteritems", "iterkeys", "itervalues")
_DICTIONARIES = ("dictionary", "dictionary_comprehension")


@on_file(*_METHODS, language="python")
def setup_iteritems(source: Source, settings: Settings) -> Iterator[Site]:
    # A script that does not parse is converted as a whole.
    if source.may_name("setup") and builders.setup_calls(source) and not validity.fault(source.module):
        yield from throwing(source, settings, _sites(source))


def _sites(script: Source) -> Iterator[Site]:
    module = script.module
    for method in (name for each in _METHODS for name in module.identifiers(each)):
        attribute = method.parent
        call = edits.call_of(attribute) if attribute and attribute.type == "attribute" else None
        if not attribute or not call or not call.parent or not call.parent.type.startswith("for_"):
            continue
        values = names.values(module, owner_of(attribute))
        if values and all(value.type in _DICTIONARIES for value in values) and not is_guarded(script, call):
            fix = [edits.replace(method, module[method].removeprefix("iter"))]
            yield Site(call.start_byte, fix, f"a dictionary has no {module[method]}()")
