"""What the code of a project has somewhere. A comment that looks the same does not count."""

import re

from tree_sitter import Node

from thc2aten.project import Project, Source
from thc2aten.project.python import meanings
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module, parent_of


def named(module: Module, word: str) -> list[Node]:
    """Each `something.word`, and each other identifier of that name."""
    found = []
    for name in module.identifiers(word):
        outer = parent_of(name)
        found.append(outer if outer and outer.child_by_field_name("attribute") == name else name)
    return found


def calls_named(source: Source, *last_names: str) -> list[Node]:
    """The calls of any function or method that has one of these names, or of an alias of one."""
    return [call for node in meanings.mentions(source, *last_names) if (call := edits.call_of(node))]


def steps(module: Module, target: str) -> list[Node]:
    """Every `target += ...` and its kin."""

    def index() -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for step in module.nodes("augmented_assignment"):
            found.setdefault(module.field(step, "left"), []).append(step)
        return found

    return module.remember("steps", index).get(target, [])


def has_word(project: Project, word: str) -> bool:
    """Whether any file has this name, or quotes it."""
    return any(any(s.module.identifiers(word)) or quotes(s, word) for s in project.containing(word))


def quotes(source: Source, text: str) -> bool:
    """Whether a file has a string that is this text."""
    if not source.may_contain(f"'{text}'", f'"{text}"'):
        return False
    module = source.module

    def find() -> set[str]:
        return {value for _, value in edits.literal_strings(module, module.root)}

    return text in module.remember("quoted texts", find)


def defines(source: Source, name: str) -> bool:
    """Whether a file defines a function or a method of this name."""
    return _has_in_code(source, re.compile(rf"def[ \t]+{name}\b"))


def is_defined(project: Project, name: str) -> bool:
    """Whether any file defines a function or a method of this name."""
    return project.remember(
        ("defines function", name), lambda: any(defines(source, name) for source in project.containing(name))
    )


def sets_attribute(project: Project, name: str) -> bool:
    """Whether any file has `something.name = ...`."""
    pattern = re.compile(rf"\.{name}[ \t]*=(?!=)")
    return project.remember(
        ("sets attribute", name), lambda: any(_has_in_code(s, pattern) for s in project.containing(name))
    )


def _has_in_code(source: Source, pattern: re.Pattern[str]) -> bool:
    return source.may_match(pattern) and pattern.search(source.module.mask) is not None
