"""`eig`. The closing scan reports the other names that have vanished."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.native.aten.linalg import through_helpers
from thc2aten.project import Source


@on_file("eig")
def vanished_name(source: Source, settings: Settings) -> Iterator[Site]:
    if source.uses_torch:
        yield from through_helpers(source, "eig")
