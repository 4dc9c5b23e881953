"""What a test in Python gives on the newest releases of torch, Python and the other libraries."""

import re
import sys
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.project.guards import constants
from thc2aten.project.guards.branches import Evaluator
from thc2aten.project.guards.leads import leads_to
from thc2aten.project.guards.passage import Passage, of_answer
from thc2aten.project.known import targets
from thc2aten.project.project import Source
from thc2aten.project.python import meanings
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import names
from thc2aten.syntax.python.tree import ancestors, items, parent_of

# A name only makes a test worth evaluating. If that fails it costs a default fix, and never earns one.
_VERSION_NAME = re.compile(
    r"__version__|version_info|hexversion|python_version\w*|TYPE_CHECKING|_*(?:is_)?py(?:thon)?[23]\d*"
    r"|\w*(?:torch|numpy|python|vision)_?(?:version|ver|major|minor)(?:_\w+)?"
    r"|\w*torch_?(?:[a-z]{2,7}_)*\d[\d_x]*(?:_\w+)?"
    r"|\w*(?:old|legacy|new)_?(?:py)?torch|\w*torch_(?:is_)?(?:old|legacy|new)",
    re.IGNORECASE,
)
_TRUTHS = ("true", "false")


class VersionTests(Evaluator):
    mixed = Passage.TAKEN  # the program's data can lead there, as with any other test

    def __init__(self, source: Source) -> None:
        super().__init__(source.module, "versions", source.module.remember("tests of versions", Walk))
        self._source = source

    def of_plain_test(self, test: Node, wanted: bool) -> Passage:
        if test.type not in _TRUTHS and not self.is_about_versions(test):
            return Passage.TAKEN
        try:
            return of_answer(bool(constants.value_of(self._source, test)), wanted)
        except constants.Unevaluated:
            return Passage.UNSURE

    def is_about_versions(self, expression: Node) -> bool:
        """Whether an expression names a version, or something that was made from one."""
        known: dict[Node, bool] = self.module.remember("about versions", dict)
        return leads_to(expression, self._names_a_version, self._made_from, known)

    def _names_a_version(self, name: Node) -> bool:
        if name.type != "identifier":
            return False
        module, outer = self.module, parent_of(name)
        if _VERSION_NAME.fullmatch(module[name]):
            return True
        if not outer:
            return False
        if outer.type == "attribute":
            return module[outer] == "sys.version"
        if module[name] != "hasattr" or outer.type != "call":
            return False
        arguments = items(outer.child_by_field_name("arguments"))
        library = meanings.of(self._source, arguments[0]).partition(".")[0] if arguments else ""
        return library in targets.NEWEST_PACKAGES or (
            library in sys.stdlib_module_names and library != "builtins"
        )

    def _made_from(self, node: Node) -> Iterator[Node]:
        module = self.module
        if node.type != "identifier":
            yield from module.nodes("identifier", within=node)
        elif (outer := parent_of(node)) and outer.child_by_field_name("attribute") == node:
            yield from (value for value in names.values(module, outer) if value != outer)
        else:
            for binder in names.bindings(module, node):
                yield from self._given_by(binder)

    def _given_by(self, binder: Node) -> Iterator[Node]:
        """The expressions that decide the value which a binder gives."""
        if binder.type == "function_definition":
            yield from names.results(self.module, binder)
        elif binder.type == "assignment" and (value := binder.child_by_field_name("right")):
            if value.type in _TRUTHS:
                for outer in ancestors(binder):
                    if outer.type == "if_statement":
                        yield from outer.children_by_field_name("condition")
            elif _may_hold_version(value):
                yield value


def _may_hold_version(value: Node) -> bool:
    """A table that records a version is no version, and neither is data that a version chose."""
    if value.type == "conditional_expression":
        return items(value)[0].type in _TRUTHS
    return value.type != "dictionary"
