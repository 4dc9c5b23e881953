"""Cython is not migrated, so a `.pyx` file that the operator's path imports is named where it is built."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.operator.operator_path import imported_at_once, modules


@on_file("pyx", "pyximport", language="python")
def cython_source(source: Source, settings: Settings) -> Iterator[Site]:
    folder = source.path.parent
    for path in sorted(folder.rglob("*.pyx")):
        users = (s for s in source.project.sources(sorted(modules(source.project))) if s.may_name(path.stem))
        for user in users:
            if any(path.stem in dotted.split(".") for _, dotted in imported_at_once(user.module)):
                offset = max(source.text.find(path.name), source.text.find("pyx"))
                name = path.relative_to(folder).as_posix()
                yield Site(
                    offset, message=f"{name}, which {user.path.name} imports, is Cython and was not checked"
                )
                break
