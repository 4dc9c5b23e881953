"""Instructions and build steps that the port outdates, and that only a person can reword."""

import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.ffi.cffi_uses import needs_cffi
from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.kernels import changes_results, words_reaching
from thc2aten.project import Project, Source, instructions
from thc2aten.project.builds import jobs
from thc2aten.project.instructions import BATCH, CMAKE, GUIDES, IMAGES, MAKE, SHELL
from thc2aten.project.known import targets

_BUILD_FILES = (*IMAGES, *BATCH, *CMAKE)
_PROGRAMS = (*_BUILD_FILES, *SHELL, *MAKE, "*.py")
_OLDEST = targets.dotted(targets.OLDEST_TORCH)
_COMPILES = re.compile(r"(?i)nvcc|cuda_(?:add|compile)")
_KERNEL_NAME = re.compile(r"""[^\s"'=]*\.cu\b(?!\.)""")
_PLAIN_NAME = re.compile(r"[\w.-]+\.cu")  # any other is a pattern, or is computed
_FLAG = re.compile(r"""(?<![\w-])-(?:[DU][ ,"']+)?[\w=-]+""")
_NO_CFFI = (r"\binstall\b.*\bcffi\b", "cffi is no longer needed")
_ADVICE = (
    (
        r"(?<![\w-])(?:-arch|--arch(?=[ =]+(?:sm|compute)_)|CUDA_ARCH|-gencode)\b",
        "set TORCH_CUDA_ARCH_LIST to choose GPU architectures",
    ),
    (r"\b(?:py)?torch\b[\s=<>*`v:(-]*0\.[1-4]\b", f"the extension now needs torch {_OLDEST} or later"),
)


def lines(extension: FfiExtension) -> Iterator[Site]:
    project, script = extension.project, extension.script
    names = "|".join(re.escape(path.name) for path in extension.kernel_sources)
    compiles = [(rf"nvcc\b.*\b(?:{names})\b", "the build script now compiles this kernel")] if names else []
    advice = _ADVICE if needs_cffi(project, project.root) else (_NO_CFFI, *_ADVICE)
    documents = _files_near(project, script.folder, GUIDES)
    others = _files_near(project, script.folder, _BUILD_FILES)
    followed = {
        command.statement.file.path for command in jobs.commands(project) if jobs.is_compiler(command)
    }
    others += (
        each for each in _files_near(project, script.folder, (*SHELL, *MAKE)) if each.path not in followed
    )
    for source in (*documents, *others, script.source):
        reported = set()
        for pattern, message in (*compiles, *advice) if source in documents else compiles:
            for match in re.finditer(rf"(?m)^.*?({pattern})", source.text, re.IGNORECASE):
                if match.start() in reported or (source in others and match[0].lstrip().startswith("#")):
                    continue
                reported.add(match.start())
                yield Site(match.start(1), message=f"out of date: {message}", path=source.path)


def lost_flags(extension: FfiExtension) -> Iterator[Blocker]:
    """Where no command that compiles a kernel was followed, a scan of words looks for its flags."""
    project = extension.project
    unbuilt = [path for kernel in extension.kernels if not kernel.commands for path in kernel.object.paths]
    if not unbuilt:
        return
    words = words_reaching(project, unbuilt)
    for source, start, text in _possible_commands(extension):
        named = {Path(name).name for name in _KERNEL_NAME.findall(text)}
        if any(path.name in named for path in unbuilt) or not all(map(_PLAIN_NAME.fullmatch, named)):
            for flag in _FLAG.finditer(text):
                if changes_results(re.sub(r"[ ,\"']", "", flag[0]), words):
                    advice = "compile the kernel with a plain nvcc command, in a shell script"
                    yield Blocker(source.path, start + flag.start(), f"{flag[0]} would be lost; {advice}")


def _possible_commands(extension: FfiExtension) -> Iterator[tuple[Source, int, str]]:
    """A document's commands stand alone. A program may gather the flags anywhere in its text."""
    project, folder = extension.project, extension.script.folder
    for source in _files_near(project, folder, GUIDES):
        for command in re.finditer(r"nvcc\b(?:\\\r?\n|.)*", source.text):
            yield source, command.start(), command[0]
    for source in _files_near(project, folder, _PROGRAMS):
        if source.may_match(_COMPILES):
            code = re.sub(r"(?m)^[ \t]*#.*", lambda comment: " " * len(comment[0]), source.text)
            if _COMPILES.search(code):
                yield source, 0, code


def _files_near(project: Project, folder: Path, kind: instructions.Kind) -> list[Source]:
    """The files of a kind in and above a folder, and one or two folders down."""
    above = project.folders_above(folder)
    children = instructions.subfolders(project, folder)
    grandchildren = [place for child in children for place in instructions.subfolders(project, child)]
    places = [folder, *children, *grandchildren, *above, *(place / "scripts" for place in above)]
    found = instructions.in_folders(project, places, kind)
    usable = (path for path in found if not path.is_symlink() and not project.finder.reason_to_leave(path))
    return list(project.sources(usable))
