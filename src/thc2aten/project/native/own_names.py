"""Tells the project's names from torch's, where they look alike."""

from thc2aten.project.project import Source
from thc2aten.syntax.cpp import scopes


def is_own(source: Source, name: str) -> bool:
    """Whether a file sees a name's definition, or the prototype of a function that the project defines."""
    if source.defines(name):
        return True
    if not any(each.kind == "function" for _, each in source.declarations(name)):
        return False
    declared = (
        scopes.outside_functions(other.code).get(name, ()) for other in source.project.mentioning(name)
    )
    return any(each.body and "static" not in each.specifiers for found in declared for each in found)
