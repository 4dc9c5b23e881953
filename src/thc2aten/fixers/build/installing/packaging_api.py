"""The uses of pkg_resources and numpy.distutils that a row of the removed names cannot express."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python import removed
from thc2aten.fixers.python.severity import throwing
from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import imports, meanings, spelling
from thc2aten.syntax import layout
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, callee_of, items, owner_of

_NEEDS_PACKAGING = "Without pkg_resources, the code needs the `packaging` package"
_ASKS_THE_LINKER = "Where numpy.distutils fails, the script asks the linker for its libraries by name"
_PARTS_OF_PACKAGING = {
    f"packaging.{part}" for part in ("markers", "requirements", "specifiers", "tags", "utils", "version")
}
# The sections of get_info() that are named after their library. That of "fftw" is fftw3, and of "mkl" mkl_rt.
_LIBRARY_SECTIONS = {"blas", "blis", "flexiblas", "lapack", "openblas", "fftw3"}
# Where numpy.distutils is still there, today's setuptools makes its search raise a TypeError.
_GET_INFO = (
    "def get_info(name):",
    "\ttry:",
    "\t\tfrom numpy.distutils import system_info",
    "\t\treturn system_info.get_info(name)",
    "\texcept (ImportError, TypeError):",
    "\t\tfrom ctypes.util import find_library",
    '\t\treturn {"libraries": [name]} if find_library(name) else {}',
)


@on_file("pkg_resources", "system_info", language="python")
def packaging_api(source: Source, settings: Settings) -> Iterator[Site]:
    module = source.module
    found = [*_version_imports(module), *_version_calls(source), *_distributions(source), *_libraries(source)]
    sites = [site for node, site in found if not removed.is_expected(source, node)]
    return throwing(source, settings, sites)


def _with_fallback(module: Module, old: str, new: str) -> list[str]:
    """The lines of a `try` that imports. The old import goes first, since older releases parse any text."""
    return _indented(module, ["try:", f"\t{old}", "except ImportError:", f"\t{new}"])


def _indented(module: Module, lines: Sequence[str]) -> list[str]:
    """The lines keep their tabs only in a module that indents with tabs."""
    block = next(module.nodes("block"), None)
    if block and "\t" in layout.indentation(module.text, block.start_byte):
        return list(lines)
    return [line.expandtabs(4) for line in lines]


def _is_alone(module: Module, statement: Node) -> bool:
    """Whether it has its lines to itself, so that a compound statement can stand there."""
    rest = module.text[statement.end_byte : layout.line_end(module.text, statement.end_byte).start]
    return edits.line_break(module, statement) != "; " and rest.strip()[:1] in ("", "#")


def _below(module: Module, statement: Node, lines: Sequence[str]) -> Edit:
    end = layout.line_end(module.text, statement.end_byte).start
    return Edit(end, end, "".join(edits.line_break(module, statement) + line for line in lines))


def _version_imports(module: Module) -> Iterator[tuple[Node, Site]]:
    for statement in module.nodes("import_from_statement"):
        for node, path, bound in edits.imported(module, statement):
            line = _from_packaging(module, statement, path, bound)
            if not line or not _is_alone(module, statement):
                continue
            lines = _with_fallback(module, f"from pkg_resources import {module[node]}", line)
            fix = _in_place_of(module, statement, node, lines, _setuptools_after(module, statement))
            yield node, Site(node.start_byte, fix, f"{path} is gone", notice=_NEEDS_PACKAGING)


def _in_place_of(
    module: Module, statement: Node, name: Node, lines: Sequence[str], later: Node | None = None
) -> list[Edit]:
    """Takes a name out of its import, and puts the lines there or below a `later` statement."""
    if later or len(statement.children_by_field_name("name")) > 1:
        return [
            *edits.rewrite_import(module, statement, [name], []),
            _below(module, later or statement, lines),
        ]
    return [edits.replace(statement, lines[0]), _below(module, statement, lines[1:])]


def _from_packaging(module: Module, statement: Node, path: str, bound: str) -> str:
    if path == "pkg_resources.parse_version":
        return f"from packaging.version import parse as {bound}"
    if path != "pkg_resources.packaging" or bound != "packaging":
        return ""
    used = {module[edits.attribute_of(use)] for use in names.uses(module, statement, bound)}
    return f"import {', '.join(sorted(used))}" if used and used <= _PARTS_OF_PACKAGING else ""


def _setuptools_after(module: Module, statement: Node) -> Node | None:
    """The first import of setuptools, which brings `packaging`, if only imports lead up to it."""
    later = (other for other in items(module.root) if other.start_byte > statement.start_byte)
    run = list(takewhile(lambda other: other.type in edits.IMPORTS, later))
    first = next((s for _, path, s in module.imports() if path.partition(".")[0] == "setuptools"), None)
    if first and first in run and statement.parent == module.root and _is_alone(module, first):
        return first
    return None


def _calls(source: Source, function: str) -> list[tuple[Node, Value]]:
    """The calls of a function that have one argument, each with that."""
    module = source.module
    library = function.partition(".")[0]
    if not any(path.partition(".")[0] == library for path in imports.paths(source)):
        return []  # a module that hands the function on is mended itself
    found = []
    for call in meanings.calls(source, function):
        positional, keywords = module.arguments(call)
        is_plain = len(positional) == 1 and not keywords and not positional[0].type.endswith("splat")
        if is_plain:
            found.append((call, Value(source, positional[0])))
    return found


def _import_behind(module: Module, call: Node) -> Node | None:
    """The one statement, on lines of its own, that binds the first name of what is called."""
    head = callee_of(call)
    while head.type == "attribute":
        head = owner_of(head)
    reaching = names.bindings(module, head)
    if len(reaching) == 1 and reaching[0].type in edits.IMPORTS and _is_alone(module, reaching[0]):
        return reaching[0]
    return None


def _version_calls(source: Source) -> Iterator[tuple[Node, Site]]:
    module = source.module
    for call, _ in _calls(source, "pkg_resources.parse_version"):
        callee, statement = callee_of(call), _import_behind(module, call)
        if callee.type != "attribute" or not statement or names.binders(module, "parse_version"):
            continue
        new = "from packaging.version import parse as parse_version"
        lines = _with_fallback(module, "from pkg_resources import parse_version", new)
        place = _setuptools_after(module, statement) or statement
        fix = [_below(module, place, lines), edits.replace(callee, "parse_version")]
        yield call, Site(call.start_byte, fix, notice=_NEEDS_PACKAGING)


def _distributions(source: Source) -> Iterator[tuple[Node, Site]]:
    """The successor takes no requirement, raises another exception and gives another object."""
    for call, name in _calls(source, "pkg_resources.get_distribution"):
        spelled = spelling.spell(source, "importlib.metadata:distribution", call)
        is_requirement = any(re.search(r"[<>=\[]", text) for text in flow.strings(name))
        if spelled and not is_requirement and not edits.attribute_of(call):
            fix = [edits.replace(callee_of(call), spelled[0]), *spelled[1]]
            yield call, Site(call.start_byte, fix, safe=False)


def _libraries(source: Source) -> Iterator[tuple[Node, Site]]:
    """A script that takes only the `libraries` of get_info() can ask the linker instead."""
    module = source.module
    calls = _calls(source, "numpy.distutils.system_info.get_info")
    statements = {_import_behind(module, call) for call, _ in calls}
    statement = statements.pop() if len(statements) == 1 else None
    if not statement or not all(_takes_libraries(module, call, name) for call, name in calls):
        return
    [(node, _, bound), *others] = edits.imported(module, statement)
    taken = [binder for binders in names.binders(module, "get_info").values() for binder in binders]
    if others or len(names.uses(module, statement, bound)) != len(calls):
        return
    if taken not in ([], [statement]):
        return
    fix = _in_place_of(module, statement, node, _indented(module, _GET_INFO))
    fix += (edits.replace(callee_of(c), "get_info") for c, _ in calls if module[callee_of(c)] != "get_info")
    yield statement, Site(node.start_byte, fix, "numpy.distutils is gone", notice=_ASKS_THE_LINKER)


def _takes_libraries(module: Module, call: Node, section: Value) -> bool:
    use = call.parent
    if not use or not (use.type == "subscript" or module.field(use, "operators") == "in"):
        return False
    # A search through several sections may pass over the others, and still ends at a library.
    sections = flow.strings(section)
    is_library = all(map(str.isalnum, sections)) and not _LIBRARY_SECTIONS.isdisjoint(sections)
    return is_library and any(module.string_value(part) == "libraries" for part in items(use))
