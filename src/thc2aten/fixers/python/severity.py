"""How much a fault in Python weighs, by the operator's path and by the age of the code."""

from collections.abc import Iterable, Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings
from thc2aten.project import Source
from thc2aten.project.age.written_for import is_older
from thc2aten.project.guards import python as guards
from thc2aten.project.guards.passage import Passage
from thc2aten.project.operator.operator_path import is_on_path
from thc2aten.syntax.python import edits, validity


def throwing(source: Source, settings: Settings, sites: Iterable[Site]) -> Iterator[Site]:
    """What throws today. If it stays, it is an error on the operator's path and a warning elsewhere."""
    for site in editable(source, sites):
        yield site if settings.allows(site) or is_on_path(source) else site._replace(severity="warning")


def changed_in(release: tuple[int, int], source: Source, sites: Iterable[Site]) -> Iterator[Site]:
    """What silently changed its numbers. A fix is safe only on the path, in code known to be older."""
    for site in editable(source, sites):
        if (older := is_older(source, release)) is False:
            return
        is_certain = bool(older) and site.safe and is_on_path(source)
        yield site if is_certain else site._replace(safe=False, severity="warning")


def editable(source: Source, sites: Iterable[Site]) -> Iterator[Site]:
    """A file that Python cannot parse gets no edit, and code that may not run today no default one."""
    for site in sites:
        if site.has_fix and validity.fault(source.module):
            site = site.without_fix(f"{site.message}; it is left because Python cannot parse the file")
        if _is_doubtful(source, site.offset):
            message = site.message and f"{site.message}, unless a test of versions keeps today's from here"
            site = site._replace(message=message, safe=False, severity="warning")
        yield site


def _is_doubtful(source: Source, offset: int) -> bool:
    node = source.module.root.named_descendant_for_byte_range(offset, offset + 1)
    # A site starts where the expression at fault does, and that is the longest chain to start there.
    while node and node.parent and node.parent.type == "attribute" and node.parent.start_byte == offset:
        node = node.parent
    if node and (call := edits.call_of(node)):
        node = call
    return node is not None and guards.passage(source, node) is Passage.UNSURE
