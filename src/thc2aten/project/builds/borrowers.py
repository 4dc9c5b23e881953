"""The files that have a builder from another module of the project, under a name that tells nothing."""

import sys
from collections.abc import Iterator
from pathlib import Path

from thc2aten.project.builds import builders, takers
from thc2aten.project.files.text import module_name
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports, meanings, top_level

_LIBRARIES = sys.stdlib_module_names | {"torch", "numpy", "setuptools"}


def includes(source: Source) -> bool:
    """Whether a file is a borrower. One that imports only the usual libraries costs no search."""
    if source.language != "python":
        return False
    packages = (each.module.partition(".")[0] for each in imports.of(source))
    return not _LIBRARIES.issuperset(packages) and source.path in paths(source.project)


def paths(project: Project) -> set[Path]:
    """No fix makes a new borrower, so they are sought once, in the project as it was read."""
    original = project.original
    return original.remember("borrowers of builders", lambda: set(_borrowers(original)))


def _borrowers(project: Project) -> Iterator[Path]:
    lenders = project.containing(builders.SHARED_PART)
    pending = [(source, name) for source in lenders for name in _names_for_builders(source)]
    seen: set[tuple[Source, str]] = set()
    for lender, lent in pending:
        # Whoever uses one of these words is found by it.
        if lent in builders.WORDS or (lender, lent) in seen:
            continue
        for holder, name in takers.holders(lender, lent):
            seen.add((holder, name))
            pending += ((holder, alias) for alias in _aliases(holder, name))
            for other in takers.candidates(holder, name):
                if _reads_from(other, holder, name):
                    yield other.path
                    pending += ((other, alias) for alias in _aliases(other, name))


def _names_for_builders(source: Source) -> Iterator[str]:
    """The globals that may be builders."""
    for builder in builders.BUILDERS:
        names = [builder.name]
        for each in imports.at_once(source):
            if each.is_star and each.module == builder.module:
                yield builder.name
            elif builders.is_meant(builder, each.path):
                yield each.bound
                names.append(each.bound)
        for name in filter(source.may_name, dict.fromkeys(names)):
            yield from _aliases(source, name)


def _aliases(source: Source, name: str) -> list[str]:
    return [alias for alias, words in top_level.aliases(source).items() if name in words]


def _reads_from(source: Source, holder: Source, name: str) -> bool:
    """Whether a file imports the holder, and has the name in its code."""
    stem = module_name(holder.path)
    likely = (path for path in imports.paths(source) if stem in path or path.startswith("."))
    is_importer = any(holder in imports.modules_along(source, path) for path in likely)
    return is_importer and meanings.names_any(source, name)
