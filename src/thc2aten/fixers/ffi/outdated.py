"""Instructions and build steps that the port outdates, and that only a person can reword."""

import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.extension import Extension
from thc2aten.fixers.ffi.kernels import changes_results
from thc2aten.fixers.ffi.packaging import imports_cffi
from thc2aten.project import Project, Source

_DOCUMENTS = ("[Rr][Ee][Aa][Dd][Mm][Ee]*", "[Ii][Nn][Ss][Tt][Aa][Ll][Ll]*.[mrt]*")
_BUILD_FILES = ("Dockerfile*", "*.bat", "CMakeLists.txt")
_NO_CFFI = (r"\binstall\b.*\bcffi\b", "cffi is no longer needed")
_ADVICE = (
    (r"(?<![\w-])(?:--?arch|CUDA_ARCH|-gencode)\b", "set TORCH_CUDA_ARCH_LIST to choose GPU architectures"),
    (r"\b(?:py)?torch\b[\s=<>*`v:(-]*0\.[1-4]\b", "the extension now needs torch 1.13 or later"),
)


def lines(extension: Extension) -> Iterator[Site]:
    project, script = extension.project, extension.script
    names = "|".join(re.escape(path.name) for path in extension.kernel_sources)
    compiles = [(rf"nvcc\b.*\b(?:{names})\b", "the build script now compiles this kernel")] if names else []
    advice = _ADVICE if imports_cffi(project, project.root) else (_NO_CFFI, *_ADVICE)
    documents = [s for pattern in _DOCUMENTS for s in _files_near(project, script.folder, pattern)]
    others = [s for pattern in _BUILD_FILES for s in _files_near(project, script.folder, pattern)]
    for source in (*documents, *others, script.source):
        reported = set()
        for pattern, message in (*compiles, *advice) if source in documents else compiles:
            for match in re.finditer(rf"(?m)^.*?({pattern})", source.text, re.IGNORECASE):
                if match.start() in reported:
                    continue
                reported.add(match.start())
                yield Site(match.start(1), message=f"out of date: {message}", path=source.path)


def lost_flags(extension: Extension) -> Iterator[Blocker]:
    """Where no build file compiles a kernel, its flags can only stand in a document or a string."""
    project, script = extension.project, extension.script
    unbuilt = [path for kernel in extension.kernels if not kernel.commands for path in kernel.object.paths]
    if not unbuilt:
        return
    included = [header for path in unbuilt for header in project.includes.below(path)]
    words = {word for source in project.sources([*unbuilt, *included]) for word in source.words}
    near = (
        s for pattern in (*_DOCUMENTS, *_BUILD_FILES) for s in _files_near(project, script.folder, pattern)
    )
    for source in (*near, script.source):
        for command in re.finditer(r"nvcc\b(?:\\\r?\n|.)*", source.text):
            flags = re.findall(r"(?<![\w-])-(?:[DU] +)?[\w=-]+", command[0])
            lost = [flag for flag in flags if changes_results(flag.replace(" ", ""), words)]
            if lost and any(path.name in command[0] for path in unbuilt):
                message = (
                    f"{lost[0]} would be lost; put this command in a shell script beside the build script"
                )
                yield Blocker(source.path, command.start(), message)


def _files_near(project: Project, folder: Path, pattern: str) -> Iterator[Source]:
    """The files with such a name in and above a folder, and one or two folders down."""
    above = [place for place in folder.parents if place.is_relative_to(project.root)]
    found = [path for depth in ("", "*/", "*/*/") for path in folder.glob(depth + pattern)]
    found += [path for place in above for depth in ("", "scripts/") for path in place.glob(depth + pattern)]
    usable = (path for path in found if not path.is_symlink() and not project.finder.reason_to_leave(path))
    return project.sources(sorted(set(usable)))
