"""CUDA 12 removed texture and surface references."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.syntax.cpp import nodes


@on_file("texture", "surface")
def cuda_texture(source: Source, settings: Settings) -> Iterator[Site]:
    for offset in source.callees("texture<", "surface<"):
        name = source.code.at(offset)
        if nodes.whole_name(name).role == "type" and name.statement.kind == "declaration":
            yield Site(offset, message=f"{name.text} references are gone")
