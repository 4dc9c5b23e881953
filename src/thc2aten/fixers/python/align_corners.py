"""`grid_sample` and `affine_grid` aligned the corners by default before torch 1.4.

A grid may travel anywhere in a project, and it is right only if both functions agree. So where `affine_grid`
is used, all calls are one fix.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.model import Edit, Severity, Site
from thc2aten.engine import Settings, on_project
from thc2aten.engine.suppressions import is_suppressed
from thc2aten.fixers.python import removed
from thc2aten.project import Project, Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.syntax.python import edits, guards, names

_CHANGED_IN = (1, 4)
_POSITIONS = {"grid_sample": 4, "affine_grid": 2}  # of `align_corners`


class _Use(NamedTuple):
    source: Source
    node: Node
    function: str
    is_default: bool = False  # it is a call that surely leaves the argument out
    is_aligned: bool = False  # it is a call that passes True

    @property
    def edit(self) -> Edit:
        return edits.add_argument(self.node, "align_corners=True")._replace(path=self.source.path)

    @property
    def is_surely_old(self) -> bool:
        """Code that tests the version around the call may know of the change. So may a stand-in."""
        if removed.supplier_of(self.source.project, f"torch.nn.functional.{self.function}"):
            return False
        module = self.source.module
        is_aware = guards.depends_on_version(module, self.node) or guards.guard(module, self.node)
        return bool(is_older(self.source, _CHANGED_IN)) and not is_aware

    def site(self, fix: Sequence[Edit], is_safe: bool, message: str = "") -> Site:
        severity: Severity | None = None if is_safe else "warning"
        return Site(self.node.start_byte, fix, message, is_safe, severity, path=self.source.path)


@on_project("python", words=list(_POSITIONS))
def align_corners(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    if not any(name in source.text for source in project.sources(selected) for name in _POSITIONS):
        return
    uses = [use for name in _POSITIONS for source in project.containing(name) for use in _uses(source, name)]
    defaults = [use for use in uses if use.is_default and is_older(use.source, _CHANGED_IN) is not False]
    if defaults:
        uses += (use for source in _excluded(project) for name in _POSITIONS for use in _uses(source, name))
    if _has_partner_in_notebook(project, defaults):
        yield from (use.site([use.edit], is_safe=False) for use in defaults)
    elif not any(use.function == "affine_grid" for use in uses):
        yield from (use.site([use.edit], use.is_surely_old and is_on_path(use.source)) for use in defaults)
    elif defaults:
        yield from _together(defaults, uses, settings)


def _excluded(project: Project) -> Iterator[Source]:
    """The files that sample and may not be edited, which the project's own list leaves out."""
    for skip in project.finder.listing(project.root).skipped:
        if "excluded" in skip.reason:
            paths = [skip.path] if skip.path.suffix == ".py" else sorted(skip.path.rglob("*.py"))
            yield from (source for source in project.sources(paths) if any(map(source.may_name, _POSITIONS)))


def _has_partner_in_notebook(project: Project, defaults: list[_Use]) -> bool:
    """Whether a notebook, which no fix edits, calls one function and may leave the other to these calls."""
    if not defaults:
        return False
    paths = (Path(other) for other in project.finder.whole.others if other.endswith(".ipynb"))
    for notebook in project.sources(paths):
        called = {name for name in _POSITIONS if f"{name}(" in notebook.text}
        if called and any(use.function not in called for use in defaults):
            return True
    return False


def _together(defaults: list[_Use], uses: list[_Use], settings: Settings) -> Iterator[Site]:
    defaults = [
        use for use in defaults if not is_suppressed(use.source, "align-corners", use.node.start_byte)
    ]
    will_agree = len(defaults) + sum(use.is_aligned for use in uses) == len(uses)
    is_safe = will_agree and all(use.is_surely_old for use in defaults)
    is_safe = is_safe and any(is_on_path(use.source) for use in defaults)
    if not is_safe and not settings.unsafe:
        yield from (use.site([use.edit], is_safe=False) for use in defaults)
    elif defaults:
        message = (
            "the default alignment has changed, here and in each affine_grid and grid_sample of the project"
        )
        yield defaults[0].site([use.edit for use in defaults], is_safe, message)


def _uses(source: Source, function: str) -> Iterator[_Use]:
    """Each mention that today's torch may get to, and that may be torch's function."""
    module, dotted = source.module, f"torch.nn.functional.{function}"
    for call in dict.fromkeys(names.calls(module, function)):
        if guards.is_guarded(module, call):
            continue
        if names.callee(module, call) == dotted:
            yield _call(source, call, function)
        elif not _is_defined(source.project, function):
            yield _Use(source, call, function)
    for name in dict.fromkeys([function, *(bound for bound, path, _ in module.imports() if path == dotted)]):
        for node in module.identifiers(name):
            if node.parent and node.parent.child_by_field_name("attribute") == node:
                node = node.parent
            is_import = edits.statement_of(node).type in edits.IMPORTS
            if not is_import and not edits.call_of(node) and names.resolve(module, node) == dotted:
                yield _Use(source, node, function)


def _call(source: Source, call: Node, function: str) -> _Use:
    positional, keywords = source.module.arguments(call)
    given = keywords.get("align_corners") or next(iter(positional[_POSITIONS[function] :]), None)
    is_unpacked = any(node.type.endswith("splat") for node in positional)
    return _Use(source, call, function, not given and not is_unpacked, source.module[given] == "True")


def _is_defined(project: Project, function: str) -> bool:
    """Whether the project has a function of this name, whose own calls are then seen where they stand."""

    def look() -> bool:
        modules = (source.module for source in project.containing(function))
        return any(m.field(d, "name") == function for m in modules for d in m.nodes("function_definition"))

    return project.remember(("defines", function), look)
