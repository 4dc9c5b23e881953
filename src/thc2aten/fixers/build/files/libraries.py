"""Libraries that CUDA or torch has dropped, where a build file links them."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.build.dropped import NVTX_2, has_own_copy, is_dropped, may_be_needed
from thc2aten.fixers.build.files.common import compilers, downloads_libtorch, site_at
from thc2aten.fixers.build.flags import DROPPED_LIBRARIES, PASS_ON, PASS_TO_LINKER
from thc2aten.project.builds.jobs import Job, commands, jobs, outputs
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import Command, Word

_LIBRARY = re.compile(r"-l(?:CUDA::|\0\{CUDA_)?(\w+?)(?:_LIBRARY\})?|.*/lib(\w+)\.so[\d.]*")
_HAS_CUDA_HEADERS = re.compile(r"CUDA::(?!nvToolsExt|cublas_device)|TORCH_LIBRARIES|^torch$|\.cu$")
_TORCH_SOURCES = re.compile(r"(?i)(?:^|/)(?:pytorch|aten|caffe2)(?:/|$)")
_TAKES_A_LIST = re.compile(r"(?i)(?:\w*link_(?:libraries|options)|set|list|message)\s*\(")
# The last three are CMake's keywords.
_TAKES_THE_NEXT = (*PASS_ON, *PASS_TO_LINKER, "-loptimized", "-ldebug", "-lgeneral")


def dropped_libraries(job: Job, cuda: Toolkit) -> Iterator[Site]:
    for command in compilers(job):
        for previous, word in pairwise([command.head, *command.arguments]):
            linked = _LIBRARY.fullmatch(word.text)
            name = (linked[1] or linked[2]) if linked else ""
            if not is_dropped(name, cuda) or _is_own(job, name):
                continue
            written = word.find(rf"{name}(?=(?:_LIBRARY\}}|\.so[\d.]*)?>?$)")
            if not written or any(name in test for test in written.statement.conditions):
                continue
            whole = _whole(written)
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
            is_shared = _serves_another_build(job, word) or may_be_needed(job.project, name)
            is_in_use = _is_ready_made(command, word) or _brings_the_headers(job, command, word)
            is_in_use = is_in_use or has_own_copy(job.project, name, _searched(command))
            yield site._replace(safe=_only_links(job, written) and not is_shared and not is_in_use)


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
    target = command.statement.words[1].written
    for other in compilers(job):
        if [each.written for each in other.statement.words[1:2]] == [target]:
            if any(_HAS_CUDA_HEADERS.search(each.written) for each in other.statement.words[2:]):
                return False
    return True


def _is_chosen(word: Word, written: Word) -> bool:
    """Whether a branch holds it, links it, or gives its variable another value."""
    statement = written.statement
    if word.statement.conditions or statement.conditions:
        return True
    setters = (s for s in statement.file.statements if s.variable and s.variable == statement.variable)
    return any(setter.conditions and setter.operator != "+=" for setter in setters)


def _is_own(job: Job, name: str) -> bool:
    for command in job.commands:  # also an imported target that stands in for the library
        written = [word.written for word in command.statement.words[:2]]
        if written in (["add_library", name], ["add_library", f"CUDA::{name}"]):
            return True
        if command.program == "add_subdirectory" and any(name in t.split("/") for t in command.texts):
            return True
    made = (path for command in commands(job.project) for path in outputs(command))
    return any(path.stem == f"lib{name}" for path in made)


def _whole(written: Word) -> Word | None:
    """None inside one of Make's functions."""
    return next((word for word in written.statement.words if word.start <= written.start < word.end), None)


def _leaves_an_empty_argument(job: Job, whole: Word) -> bool:
    """Whether it is all that a variable holds, which a shell reads in quotes or CMake as one argument."""
    statement = whole.statement
    if statement.kind != "assignment" or len(statement.words) > 1:
        return False
    uses = edits.uses(job.files.values(), statement.variable)
    if statement.file.language != "cmake":
        return any(file.text.endswith('"', 0, at) for file, at in uses)
    readers = (each for file, at in uses for each in file.statements if each.start <= at < each.end)
    return not all(_TAKES_A_LIST.match(reader.text) for reader in readers)


def _leaves_whole(word: Word, written: Word) -> bool:
    """An empty variable would leave the `-l` of `-l$(NAME)`. A loop over one name fewer leaves nothing."""
    if word.statement is written.statement and word.start <= written.start < word.end:
        return True
    assigned = {
        statement.variable for statement in word.statement.file.statements if statement.kind != "loop"
    }
    original = (w for w in word.statement.words if (w.start, w.end) == (word.start, word.end))
    return not any(reference.name in assigned for w in original for reference in w.references)


def _only_links(job: Job, written: Word) -> bool:
    """A bare name in a variable that has several readers may also name a folder or a package."""
    variable, whole = written.statement.variable, _whole(written)
    if not variable or not whole or whole.written != written.written:
        return True
    return len(edits.uses(job.files.values(), variable)) == 1


def _serves_another_build(job: Job, word: Word) -> bool:
    others = (other for other in jobs(job.project) if not other.is_torch)
    return any(w.place == word.place for other in others for c in compilers(other) for w in c.arguments)
