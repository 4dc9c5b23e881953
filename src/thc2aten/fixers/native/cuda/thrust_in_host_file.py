"""thrust or cub included by a file that nvcc does not compile."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.native import mentions


@on_file("thrust", "cub")
def thrust_in_host_file(source: Source, settings: Settings) -> Iterator[Site]:
    if source.path.suffix in (".cpp", ".cc", ".cxx") and not mentions.in_file(source, "__global__"):
        for include in source.code.includes:
            is_theirs = include.header.startswith(("thrust/", "cub/")) and not include.conditions
            if is_theirs and not source.project.includes.above(source.path):
                yield Site(include.start)
                return
