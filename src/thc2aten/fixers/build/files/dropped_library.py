"""The rule dropped-library in build files: they link a library that CUDA or torch has dropped."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.build.dropped import NVTX_2, has_own_copy, is_dropped, may_be_needed
from thc2aten.fixers.build.files.common import downloads_libtorch, remembered, site_at
from thc2aten.fixers.build.flags import DROPPED_LIBRARIES, PASS_ON, PASS_TO_LINKER
from thc2aten.project import Project
from thc2aten.project.builds.jobs import Job, commands, jobs, outputs
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build import edits, uses
from thc2aten.syntax.build.model import Command, Place, Word

_LIBRARY = re.compile(r"-l(?:CUDA::|\0\{CUDA_)?(\w+?)(?:_LIBRARY\})?|.*/lib(\w+)\.so[\d.]*")
_HAS_CUDA_HEADERS = re.compile(r"CUDA::(?!nvToolsExt|cublas_device)|TORCH_LIBRARIES|^torch$|\.cu$")
_TORCH_SOURCES = re.compile(r"(?i)(?:^|/)(?:pytorch|aten|caffe2)(?:/|$)")
_TAKES_A_LIST = re.compile(r"(?i)(?:\w*link_(?:libraries|options)|set|list|message)\s*\(")
# The last three are CMake's keywords.
_TAKES_THE_NEXT = (*PASS_ON, *PASS_TO_LINKER, "-loptimized", "-ldebug", "-lgeneral")


def dropped_library(job: Job, cuda: Toolkit) -> Iterator[Site]:
    for command in job.compilers:
        for previous, word in pairwise([command.head, *command.arguments]):
            linked = _LIBRARY.fullmatch(word.text)
            name = (linked[1] or linked[2]) if linked else ""
            if not is_dropped(name, cuda) or _is_own(job, name):
                continue
            written = word.find(rf"{name}(?=(?:_LIBRARY\}}|\.so[\d.]*)?>?$)")
            if not written or any(name in test for test in written.statement.conditions):
                continue
            whole = written.statement.word_at(written.start)
            if successor := DROPPED_LIBRARIES[name]:  # which has no number after `.so`, and no variable
                is_named_alike = ".so." not in word.text and not word.text.endswith("_LIBRARY}")
                fix = [edits.edit(written, successor)] if is_named_alike else []
            elif not whole or previous.text in _TAKES_THE_NEXT or not _leaves_whole(word, written):
                fix = []
            else:
                is_needed = _leaves_an_empty_argument(job, whole)
                fix = [] if is_needed else edits.rewrite(job.files.values(), {whole: ""})
            site = site_at(written, f"the library {name} is gone", fix)
            # The choice may be that of an older toolkit, and a torch of the build's own may be old.
            if (name == NVTX_2 and _is_chosen(word, written)) or (successor and _brings_torch(job)):
                yield site._replace(safe=False, severity="warning")
                continue
            is_shared = word.place in _of_other_builds(job.project) or may_be_needed(job.project, name)
            is_in_use = _is_ready_made(command, word) or _brings_the_headers(job, command, word)
            is_in_use = is_in_use or has_own_copy(job.project, name, _searched(command))
            yield site._replace(safe=_only_links(job, written) and not is_shared and not is_in_use)


@remembered
def _brings_torch(job: Job) -> bool:
    folders = (text for c in job.commands if c.program == "add_subdirectory" for text in c.texts)
    return downloads_libtorch(job) or any(map(_TORCH_SOURCES.search, folders))


def _searched(command: Command) -> Iterator[Path]:
    for word in command.arguments:
        if word.text.startswith("-L"):
            yield command.path(word._replace(text=word.text.removeprefix("-L")))


def _is_ready_made(command: Command, word: Word) -> bool:
    """Whether the project holds the very file."""
    if word.text.startswith("-l") and "/" not in word.text:
        return False
    path = command.path(word._replace(text=word.text.removeprefix("-l")))
    return path.is_relative_to(command.statement.file.path.parent) and os.path.isfile(path)


def _brings_the_headers(job: Job, command: Command, word: Word) -> bool:
    """One of CMake's `CUDA::` targets also gives the toolkit's include folder, which no other may give."""
    if not word.text.startswith("-lCUDA::"):
        return False
    return command.statement.words[1].written not in _targets_with_cuda_headers(job)


@remembered
def _targets_with_cuda_headers(job: Job) -> set[str]:
    lines = (command.statement.words for command in job.compilers)
    return {
        words[1].written for words in lines if any(_HAS_CUDA_HEADERS.search(w.written) for w in words[2:])
    }


def _is_chosen(word: Word, written: Word) -> bool:
    """Whether a branch holds it, links it, or gives its variable another value."""
    statement = written.statement
    if word.statement.conditions or statement.conditions:
        return True
    setters = statement.file.setters.get(statement.variable, ())
    return any(setter.conditions and setter.operator != "+=" for setter in setters)


@remembered
def _is_own(job: Job, name: str) -> bool:
    for command in job.commands:  # also an imported target that stands in for the library
        written = [word.written for word in command.statement.words[:2]]
        if written in (["add_library", name], ["add_library", f"CUDA::{name}"]):
            return True
        if command.program == "add_subdirectory" and any(name in t.split("/") for t in command.texts):
            return True
    return f"lib{name}" in _stems_made(job.project)


@remembered
def _stems_made(project: Project) -> set[str]:
    return {path.stem for command in commands(project) for path in outputs(command)}


def _leaves_an_empty_argument(job: Job, whole: Word) -> bool:
    """Whether it is all that a variable holds, which a shell reads in quotes or CMake as one argument."""
    statement = whole.statement
    if statement.kind != "assignment" or len(statement.words) > 1:
        return False
    found = uses.of(job.files.values(), statement.variable)
    if statement.file.language != "cmake":
        return any(file.text.endswith('"', 0, at) for file, at in found)
    readers = (each for file, at in found for each in file.statements_at(at))
    return not all(_TAKES_A_LIST.match(reader.text) for reader in readers)


def _leaves_whole(word: Word, written: Word) -> bool:
    """An empty variable would leave the `-l` of `-l$(NAME)`. A loop over one name fewer leaves nothing."""
    if word.statement is written.statement and word.start <= written.start < word.end:
        return True
    original = word.statement.word_at(word.start)
    if not original or original.place != word.place:
        return True
    setters = (s for r in original.references for s in word.statement.file.setters.get(r.name, ()))
    return all(setter.kind == "loop" for setter in setters)


def _only_links(job: Job, written: Word) -> bool:
    """A bare name in a variable that has several readers may also name a folder or a package."""
    variable, whole = written.statement.variable, written.statement.word_at(written.start)
    if not variable or not whole or whole.written != written.written:
        return True
    return len(uses.of(job.files.values(), variable)) == 1


@remembered
def _of_other_builds(project: Project) -> set[Place]:
    """The words that go to the compilers of the jobs that are not torch's."""
    others = (command for job in jobs(project) if not job.is_torch for command in job.compilers)
    return {word.place for command in others for word in command.arguments}
