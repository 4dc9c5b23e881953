"""A build script that is Python 3 but for the way in which it loops over a dictionary."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.builds import builders
from thc2aten.project.guards.python import is_guarded
from thc2aten.project.python import meanings
from thc2aten.project.wording import scripts_with
from thc2aten.syntax.python import edits, names, validity
from thc2aten.syntax.python.tree import arguments_of, items, owner_of, part

_METHODS = ("iteritems", "iterkeys", "itervalues")
_DICTIONARIES = ("dictionary", "dictionary_comprehension")
_LOOPING = ("sorted", "list", "dict", "tuple", "set", "enumerate", "all", "any", "join")
_MAKERS = ("dict", "OrderedDict", "get_config_vars")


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
        if not attribute or not call or items(arguments_of(call)) or is_guarded(script, call):
            continue
        fix = [edits.replace(method, module[method].removeprefix("iter"))]
        site = Site(call.start_byte, fix, f"a dictionary has no {module[method]}()")
        if _is_dictionary(script, owner_of(attribute)):
            yield site._replace(safe=_is_looped_over(script, call))
        elif not scripts_with(script.project, f"def {module[method]}("):
            yield site._replace(safe=False, severity="warning")


def _is_looped_over(script: Source, call: Node) -> bool:
    holder = call.parent
    if holder and holder.type == "argument_list" and holder.parent:
        return script.module.field(holder.parent, "function").rpartition(".")[2] in _LOOPING
    return holder is not None and holder.type.startswith("for_")


def _is_dictionary(script: Source, owner: Node, follows_calls: bool = True) -> bool:
    def is_one(value: Node) -> bool:
        if value.type != "call":
            return value.type in _DICTIONARIES or meanings.of(script, value) == "os.environ"
        found = meanings.definition(script, part(value, "function"))
        if not found:
            return script.module.field(value, "function").rpartition(".")[2] in _MAKERS
        if not follows_calls or found.source is not script or found.node.type != "function_definition":
            return False
        results = names.results(script.module, found.node)
        return bool(results) and all(_is_dictionary(script, each, False) for each in results)

    values = names.values(script.module, owner) if owner.type == "identifier" else [owner]
    return bool(values) and all(map(is_one, values))
