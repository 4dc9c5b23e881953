"""The names and headers in native code that only some releases of torch accept."""

import re
from collections.abc import Container, Iterable, Iterator
from functools import partial
from pathlib import Path

from thc2aten.project.age.dating import EARLIEST, NEVER, Mark, releases
from thc2aten.project.known import legacy
from thc2aten.project.native import types
from thc2aten.project.project import Project, Source
from thc2aten.syntax.build.comments import without_comments
from thc2aten.syntax.cpp import nodes, words_of
from thc2aten.syntax.cpp.conditions import evaluate

_TH_GONE = (1, 11)
_GPU_SWITCH = re.compile(r"(?:WITH|USE|HAVE|HAS|ENABLE)_(?:CUDA|GPU)|\w+_WITH_CUDA")
_BUILD_SIGNS = ("cpp_extension", "define_macros", "-D")


def refusals(source: Source, among: Container[Path] | None = None) -> Iterator[Mark]:
    """What stops a newer torch from compiling the file. A macro counts where a file `among` these uses it."""
    for entry, before in _refused_in(source).items():
        if _build_names(source.project, entry) or source.defines(entry):
            continue
        for offset in source.code.find(entry):
            if _is_compiled(source, offset, among) and source.uses_torch:
                yield Mark(EARLIEST, before, entry, source, offset)
                break
    if not source.may_contain("TH"):
        return
    for include in source.code.includes:
        is_gone = legacy.is_th_header(include.header) and include.header not in releases("refused")
        if is_gone and _hold(source.project, include.conditions):
            if not source.project.includes.resolve(source.path, include.header, include.quoted):
                yield Mark(EARLIEST, _TH_GONE, include.header, source, include.start)


def _refused_in(source: Source) -> dict[str, tuple[int, int]]:
    listed = {name: before for name, before in releases("refused").items() if before < NEVER}
    if not source.may_contain("TH", *(name for name in listed if "TH" not in name)):
        return {}
    th_names = sorted(word for word in source.words if word.startswith("TH") and legacy.is_th_name(word))
    return dict.fromkeys(th_names, _TH_GONE) | {name: listed[name] for name in listed if name in source.words}


def requirements(source: Source) -> Iterator[Mark]:
    """The names that an older torch lacks."""
    for name, since in releases("introduced").items():
        if source.may_name(name) and source.uses_torch and not source.defines(name):
            for offset in source.code.find(name):
                if _hold(source.project, source.code.conditions_at(offset)):
                    yield Mark(since, NEVER, name, source, offset)
                    break


def stand_ins(source: Source) -> Iterator[Mark]:
    """Each refused name that a macro or a flag may supply: someone has built this code without torch's."""
    for name, release in releases("refused").items():
        if release < NEVER and source.may_name(name):
            is_defined = name in source.code.macros_named
            offset = (
                source.code.macros_named[name][0].start if is_defined else next(source.code.find(name), None)
            )
            if offset is not None and (is_defined or _build_names(source.project, name)):
                yield Mark(release, NEVER, name, source, offset)


def is_outdated(source: Source) -> bool:
    """Whether a file has a form that sets no bound. Asked last, since it takes the types of receivers."""
    forms = [entry for entry, release in releases("refused").items() if release == NEVER]
    if not source.may_contain(*forms):
        return False
    if any(include.header in forms for include in source.code.includes):
        return True
    return any(_has_form(source, form) for form in forms) and source.uses_torch


def _has_form(source: Source, form: str) -> bool:
    word = form.rstrip("(<")
    if not source.may_contain(form):
        return False
    for offset in source.code.find(word):
        if source.text.startswith(form, offset) and _is_compiled(source, offset, None):
            if word == form:
                return not source.defines(word)
            receiver = nodes.receiver_of(source.code.at(offset))
            if receiver and types.is_tensor(source, receiver):
                return True
    return False


def included(unit: Source) -> list[Source]:
    """A file, with the project's headers that it surely includes."""
    project, found = unit.project, {unit.path: unit}
    pending = [unit]
    for source in pending:
        for include in source.code.includes:
            path = project.includes.resolve(source.path, include.header, include.quoted)
            if path and path not in found and _hold(project, include.conditions):
                if header := project.source(path):
                    found[path] = header
                    pending.append(header)
    return pending


def _is_compiled(source: Source, offset: int, among: Container[Path] | None) -> bool:
    """Whether the compiler meets this place: no `#if` may hide it, and a macro that holds it is expanded."""
    places, tried = [(source, offset)], set()
    for file, place in places:
        if not _hold(file.project, file.code.conditions_at(place)):
            continue
        macro = file.code.macro_at(place)
        if not macro:
            return True
        if macro.name not in tried:
            tried.add(macro.name)
            for user in file.with_includers():
                if macro.name in user.words and (among is None or user.path in among):
                    places += ((user, use) for use in user.code.find(macro.name))
    return False


def _hold(project: Project, conditions: Iterable[str]) -> bool:
    """Whether some `#if` conditions hold in a build for the GPU, whatever else its flags say."""

    def holds(condition: str) -> bool:
        switches = filter(_GPU_SWITCH.fullmatch, words_of(condition))
        defined = [name for name in switches if _build_names(project, name)]
        return bool(evaluate(condition, [dict.fromkeys([*defined, "__cplusplus", "__CUDACC__"], 1)]))

    return all(project.remember(("holds", each), partial(holds, each)) for each in conditions)


def _build_names(project: Project, macro: str) -> bool:
    """Whether a build may define a macro: its name stands in a build file or a script, outside comments."""

    def look() -> bool:
        word = re.compile(rf"\bD?{macro}\b")
        files = (file for file in project.remember("may define macros", definers) if file.may_contain(macro))
        return any(word.search(text) for file in files for text in _uncommented(file))

    def definers() -> list[Source]:
        scripts = dict.fromkeys(script for sign in _BUILD_SIGNS for script in project.containing(sign))
        return [*project.sources(project.files("build")), *scripts]

    return project.remember(("named by a build", macro), look)


def _uncommented(file: Source) -> list[str]:
    """The code of a build file, or the names and strings of a Python file that may define macros."""
    if file.language != "python":
        return [without_comments(file.text)]
    texts = [file.module[node] for node in file.module.nodes("identifier", "string")]
    return texts if any(sign in text for text in texts for sign in _BUILD_SIGNS) else []
