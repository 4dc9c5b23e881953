"""The files that Cython reads as one module."""

from thc2aten.project import Source
from thc2aten.syntax import cython


def included(source: Source) -> list[Source]:
    """A file and all that it takes in with `include`."""
    found = [source]
    for each in found:
        rows = (statement.words for statement in cython.read(each.text).statements)
        paths = [each.path.parent / words[-1][1:-1] for words in rows if words[:-1] == ["include"]]
        named = source.project.sources(filter(source.project.holds, paths))
        found += (other for other in named if other not in found)
    return found


def together(source: Source) -> list[Source]:
    """The files whose imports and declarations a file sees, in the order in which they are likely read."""
    project = source.project
    if source.path.suffix == ".pxi":
        modules = project.sources(path for path in project.files("cython") if path.suffix != ".pxi")
        groups = (included(each) for each in modules if each.may_contain(source.path.name))
        return [*(each for group in groups if source in group for each in group), source]
    header = project.sources(filter(project.holds, [source.path.with_suffix(".pxd")]))
    return [*header, *reversed(included(source))]


def governed(source: Source) -> list[cython.Cython]:
    """The code that a file's directives hold for. An included file can have none of its own."""
    return [] if source.path.suffix == ".pxi" else [cython.read(each.text) for each in included(source)]
