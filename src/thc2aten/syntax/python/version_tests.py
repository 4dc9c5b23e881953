"""What a condition gives on the newest releases."""

import re
import sys
from enum import Enum, auto

from tree_sitter import Node

from thc2aten.syntax.python import constants, names, today
from thc2aten.syntax.python.tree import Module, ancestors, items

_MAX_DEPTH = 6
# A name only makes a test worth evaluating. If that fails it costs a default fix, and never earns one.
_VERSION_NAME = re.compile(
    r"__version__|version_info|hexversion|python_version\w*|TYPE_CHECKING|_*(?:is_)?py(?:thon)?[23]\d*"
    r"|\w*(?:torch|numpy|python|vision)_?(?:version|ver|major|minor)(?:_\w+)?"
    r"|\w*torch_?(?:[a-z]{2,7}_)*\d[\d_x]*(?:_\w+)?"
    r"|\w*(?:old|legacy|new)_?(?:py)?torch|\w*torch_(?:is_)?(?:old|legacy|new)",
    re.IGNORECASE,
)


class Answer(Enum):
    YES = auto()
    NO = auto()
    EITHER = auto()  # it depends on the program's data, as most tests do
    UNREAD = auto()  # it depends on a version, in a way that could not be evaluated

    @property
    def negated(self) -> "Answer":
        return {Answer.YES: Answer.NO, Answer.NO: Answer.YES}.get(self, self)


def answer(module: Module, test: Node, depth: int = 0) -> Answer:
    return module.remember(("answer", test), lambda: _answer(module, test, depth))


def _answer(module: Module, test: Node, depth: int) -> Answer:
    parts = items(test)
    if test.type == "parenthesized_expression" and parts:
        return answer(module, parts[0], depth)
    if test.type == "not_operator" and parts:
        return answer(module, parts[0], depth).negated
    if test.type == "boolean_operator":
        sides = [answer(module, part, depth) for part in parts]
        if module.field(test, "operator") == "and":
            return _conjunction(sides)
        return _conjunction([side.negated for side in sides]).negated
    if test.type not in ("true", "false") and not is_about_versions(module, test, depth):
        return Answer.EITHER
    try:
        return Answer.YES if constants.value_of(module, test) else Answer.NO
    except constants.Unknown:
        return Answer.UNREAD


def _conjunction(sides: list[Answer]) -> Answer:
    return next(
        (ruling for ruling in (Answer.NO, Answer.UNREAD, Answer.EITHER) if ruling in sides), Answer.YES
    )


def is_about_versions(module: Module, expression: Node, depth: int = 0) -> bool:
    def look() -> bool:
        mentions = module.nodes("identifier", within=expression)
        return any(_stands_for_version(module, name, depth) for name in mentions)

    return depth < _MAX_DEPTH and module.remember(("about versions", expression, depth), look)


def _stands_for_version(module: Module, name: Node, depth: int) -> bool:
    outer = name.parent
    if _VERSION_NAME.fullmatch(module[name]) or module[outer] == "sys.version":
        return True
    if not outer or outer.child_by_field_name("attribute") == name:
        given = names.values(module, outer) if outer else []
        return any(value != outer and is_about_versions(module, value, depth + 1) for value in given)
    if module[name] == "hasattr" and outer.type == "call":
        owner = names.resolve(module, next(iter(items(outer.children[-1])), None))
        library = owner.partition(".")[0]
        return library in today.versions() or (library in sys.stdlib_module_names and library != "builtins")
    for binder in names.bindings(module, name):
        if binder.type == "assignment" and binder.children[-1].type in ("true", "false"):
            sources = [items(choice)[0] for choice in ancestors(binder) if choice.type == "if_statement"]
        elif binder.type == "assignment" and _may_hold_version(binder.children[-1]):
            sources = [binder.children[-1]]
        elif binder.type == "function_definition":
            sources = [value for r in module.nodes("return_statement", within=binder) for value in items(r)]
        else:
            continue
        if any(is_about_versions(module, source, depth + 1) for source in sources):
            return True
    return False


def _may_hold_version(value: Node) -> bool:
    """A table that records a version is no version, and neither is data that a version chose."""
    if value.type == "conditional_expression":
        return items(value)[0].type in ("true", "false")
    return value.type != "dictionary"
