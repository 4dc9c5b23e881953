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
from thc2aten.project.guards import python as guards
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.project.python import imports, meanings
from thc2aten.project.values import operations
from thc2aten.syntax.python import edits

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
        source = self.source
        is_aware = guards.depends_on_version(source, self.node) or guards.may_be_guarded(source, self.node)
        return bool(is_older(self.source, _CHANGED_IN)) and not is_aware

    def site(self, fix: Sequence[Edit], is_safe: bool, message: str = "") -> Site:
        severity: Severity | None = None if is_safe else "warning"
        return Site(self.node.start_byte, fix, message, is_safe, severity, path=self.source.path)


@on_project("python", words=list(_POSITIONS))
def align_corners(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    if not any(source.may_contain(*_POSITIONS) for source in project.sources(selected)):
        return
    words = [word for name in _POSITIONS for word in imports.spellings(project, name)]
    files = {source.path: source for word in words for source in project.containing(word)}
    uses = [use for name in _POSITIONS for source in files.values() for use in _uses(source, name)]
    defaults = [use for use in uses if use.is_default and is_older(use.source, _CHANGED_IN) is not False]
    if not defaults:
        return
    uses += (
        use for source in _excluded(project, words) for name in _POSITIONS for use in _uses(source, name)
    )
    if _has_partner_in_notebook(project, defaults):
        yield from (use.site([use.edit], is_safe=False) for use in defaults)
    elif not any(use.function == "affine_grid" for use in uses):
        yield from (use.site([use.edit], use.is_surely_old and is_on_path(use.source)) for use in defaults)
    else:
        yield from _together(defaults, uses, settings)


def _excluded(project: Project, words: list[str]) -> Iterator[Source]:
    """The files that sample and may not be edited, which the project's own list leaves out."""
    for skip in project.finder.listing(project.root).skipped:
        if "excluded" in skip.reason:
            paths = [skip.path] if skip.path.suffix == ".py" else sorted(skip.path.rglob("*.py"))
            yield from (source for source in project.sources(paths) if any(map(source.may_name, words)))


def _has_partner_in_notebook(project: Project, defaults: list[_Use]) -> bool:
    """Whether a notebook, which no fix edits, calls one function and may leave the other to these calls."""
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
    dotted = f"torch.nn.functional.{function}"
    for node in meanings.mentions(source, function):
        call, is_torchs = edits.call_of(node), meanings.of(source, node) == dotted
        if not call:
            if is_torchs:
                yield _Use(source, node, function)
        elif guards.is_guarded(source, call):
            continue
        elif is_torchs:
            yield _call(source, call, function)
        elif not operations.has_namesake(source.project, function):  # whose calls are seen where they stand
            yield _Use(source, call, function)


def _call(source: Source, call: Node, function: str) -> _Use:
    positional, keywords = source.module.arguments(call)
    given = keywords.get("align_corners") or next(iter(positional[_POSITIONS[function] :]), None)
    is_unpacked = any(node.type.endswith("splat") for node in positional)
    return _Use(source, call, function, not given and not is_unpacked, source.module[given] == "True")
