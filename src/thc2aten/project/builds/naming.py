"""The files through which a source may get to a compiler.

Its "nobody" is final, so it errs the other way: it takes any text that could spell the file's name for that
name, and a build whose list of sources is not read in full for one that takes every source near it.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from thc2aten.project import instructions, wording
from thc2aten.project.builds import builders, flow, source_lists
from thc2aten.project.files.text import MAKEFILES, TRANSLATION_UNITS
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports

# Builds that we cannot follow, and templates of those that we can.
_OTHER_BUILDS: instructions.Kind = (
    *("*makefile*", "*.bat", "*.cmd", "*.ps1", "*.in", "*.am", "configure*", "*.rockspec", "*.ninja"),
    *("build", "compile", "make", "*.zsh", "*.sbatch", "*.slurm"),
    *("*.bazel", "*.bzl", "meson.build", "sconstruct", "sconscript", "*.vcxproj", "*.pro", "*.gyp"),
)
_MAY_NAME: instructions.Kind = (*instructions.EVERY_KIND, *_OTHER_BUILDS, "*.i", "*.hip", "*.m", "*.mm")
_LONGEST_PATH = 120
# What stands before a file's ending: its folder, a part that is not spelled out, and the end of its stem.
_SPELLING = re.compile(
    r"(?:(?<![$%\w.+-])(?P<folder>\w[\w.+-]*)[/\\]+)?(?P<any>\*|[$%]\w*)?(?P<stem>[\w.+-]*)\Z", re.ASCII
)
_LISTS_IN_PYTHON = re.compile(r"""\b(?:listdir|scandir|iterdir|walk|rglob|copytree)\b|\*["']|/\*\s""")
_LISTS_IN_BUILDS = re.compile(
    r"\*(?![\w-]*\.\w+(?![\w*?[{$]))|\.[$[{%]|\b(?:find|ls|cat|STRINGS|(?i:aux_source_directory))[\s(]"
)
_DESCENDS = re.compile(r"\*\*[/\\\"']|\b(?:walk|rglob|find|GLOB_RECURSE)\b")
_COMPILERS = ("nvcc", "gcc", "clang", "cupy", "pycuda", "pynvrtc", "g++")
_COMPILER = re.compile(rf"\b(?:{'|'.join(map(re.escape, _COMPILERS))})(?!\w)")
_COPIES = re.compile(r"\b(?:cp|[Cc]opy|[Rr]eplace)\b")


def namers(project: Project, path: Path) -> list[Source]:
    """The files that may name this one, by its name, a wildcard or a listing of its folder."""

    def find() -> list[Source]:
        return [each for each in _candidates(project) if each.path != path and _may_take(each, path)]

    return project.remember(("namers", path), find)


def is_build(source: Source) -> bool:
    """Whether it is a build file of any kind, as opposed to code and prose."""
    return source.language == "build" or (
        source.language is None and instructions.is_of(_OTHER_BUILDS, source.path.name)
    )


def _candidates(project: Project) -> list[Source]:
    def find() -> list[Source]:
        others = (
            p for p in project.finder.whole.others if instructions.is_of(_MAY_NAME, os.path.basename(p))
        )
        paths = [path for kind in ("build", "python", "cython", "c++") for path in project.files(kind)]
        found = project.sources(dict.fromkeys([*paths, *map(Path, others)]))
        return [each for each in found if not _is_only_prose(each)]

    return project.remember("files that may name a source", find)


def _is_only_prose(source: Source) -> bool:
    """A guide counts if it may tell the reader to compile something, or to copy it into another build."""
    if source.language or not instructions.is_of(instructions.PROSE, source.path.name):
        return False
    return not (
        source.may_match(_COMPILER) or source.may_match(_COPIES) or source.may_contain(*builders.WORDS)
    )


def _may_take(source: Source, path: Path) -> bool:
    if _spells(source, path):
        return True
    if path.suffix not in TRANSLATION_UNITS:
        return False
    if source.language == "python":
        is_open = _lists_unread(source) or _has_bare_ending(source, path)
        return _links(source, path) or (is_open and _is_near(source, path))
    if not is_build(source) or not _is_near(source, path):
        return False
    # Make's own rules find the source of an object or a program.
    has_own_rules = source.path.name in MAKEFILES or source.path.suffix == ".mk" or source.language is None
    if has_own_rules and wording.has_text(source, path.name.partition(".")[0]):
        return True
    return wording.has_match(source, _LISTS_IN_BUILDS)


def _links(script: Source, path: Path) -> bool:
    names = "|".join(map(re.escape, (path.name, path.stem, "*")))
    return script.may_contain(".o") and wording.has_match(script, re.compile(rf"(?:{names})\.o\b"))


def _has_bare_ending(script: Source, path: Path) -> bool:
    """As in `"*." + ending for ending in ("cpp", "cu")`."""
    quoted = (quote + path.suffix[1:] + quote for quote in "'\"")
    return any(wording.has_text(script, each) for each in quoted) and any(_source_arguments(script))


def _spells(source: Source, path: Path) -> bool:
    if not source.may_contain(path.name if source.language == "c++" else path.suffix):
        return False
    for ending in re.finditer(rf"{re.escape(path.suffix)}(?!\w)", source.text):
        spelling = _SPELLING.search(source.text[max(ending.start() - _LONGEST_PATH, 0) : ending.start()])
        if spelling and _fits(source, spelling, path):
            if _counts(source, path, spelling[0] + path.suffix, ending.start()):
                return True
    return False


def _fits(source: Source, spelling: re.Match[str], path: Path) -> bool:
    folder, stem, is_wild = spelling["folder"], spelling["stem"], bool(spelling["any"])
    is_elsewhere = folder and not (folder.endswith(path.parent.name) or path.parent.name.endswith(folder))
    if stem == path.stem and not is_wild:
        if is_elsewhere:  # with no namesake there, the file may be copied to that place
            return not _is_held(source.project, folder, path.name)
        beside = source.path.parent / (folder or "") / path.name
        is_another = source.language == "c++" and source.project.holds(beside)
        return not is_another or source.project.finder.real(beside) == path
    if source.language == "c++" or (is_elsewhere and not (is_wild and source.may_match(_DESCENDS))):
        return False
    joins_names = not folder and (source.language == "python" or is_build(source))
    return (is_wild or joins_names) and path.stem.endswith(stem) and _is_near(source, path)


def _is_held(project: Project, folder: str, name: str) -> bool:
    held = project.remember("native names", lambda: {path.parts[-2:] for path in project.files("c++")})
    return (folder, name) in held


def _counts(source: Source, path: Path, spelled: str, offset: int) -> bool:
    """Not in a comment, except Cython's, which hold settings. Nor where it is the path of a namesake."""
    if source.language == "python":
        node = source.module.root.descendant_for_byte_range(offset, offset + 1)
        if not node or not node.type.startswith("string"):
            return False
        return not any(e.node == node.parent and file != path for e, file in _written_out(source))
    return source.language == "cython" or wording.has_text(source, spelled)


def _written_out(script: Source) -> list[tuple[flow.Value, Path]]:
    """Each source of a script with its file, if all are plain paths from its folder. Else none."""
    entries = [each for listed in _source_arguments(script) if listed for each in flow.elements(listed)]
    texts = [each.source.module.string_value(each.node) for each in entries]
    files = [Path(os.path.normpath(script.path.parent / text)) for text in texts if text]
    is_plain = len(files) == len(entries) and all(map(script.project.holds, files))
    return list(zip(entries, files, strict=True)) if is_plain else []


def _is_near(build: Source, path: Path) -> bool:
    """Whether a wildcard of the build can match there. To get into another branch, it has to name that."""
    shared = Path(os.path.commonpath([build.path.parent, path.parent]))
    if shared in (build.path.parent, path.parent) or build.path.suffix in (".mk", ".cmake"):
        return True
    readers = [build]
    if build.language == "python":  # its own imports may hold a folder, and its importers may hand it one
        importers = list(imports.importers(build))
        if any(path.is_relative_to(each.path.parent) for each in importers):
            return True
        readers += (*importers, *build.project.sources(imports.files_run(build, imports.of(build))))
    else:  # a build above may hand it a folder in a variable
        above = (each for each in build.project.files("build") if each.parent in build.path.parents)
        readers += build.project.sources(above)
    branch = path.relative_to(shared).parts[0]
    return any(wording.has_text(reader, branch) for reader in readers) or _leaves_and_descends(build)


def _leaves_and_descends(build: Source) -> bool:
    return build.may_match(_DESCENDS) and build.may_contain(
        "..", "dirname", "parent", "pardir", "_SOURCE_DIR"
    )


def _lists_unread(script: Source) -> bool:
    """Whether a Python file may compile sources of which it does not spell even the ending."""
    calls = builders.calls(script) if script.may_contain(builders.SHARED_PART) else []
    if not calls and builders.imported_by(script):
        return True
    names_a_compiler = script.may_contain(*_COMPILERS) and wording.has_match(script, _COMPILER)
    if (calls or names_a_compiler) and wording.has_match(script, _LISTS_IN_PYTHON):
        return True
    return not all(listed and source_lists.has_known_endings(listed) for listed in _source_arguments(script))


def _source_arguments(script: Source) -> Iterator[flow.Value | None]:
    """The `sources` of each extension of any kind that a file declares. None where they cannot be found."""
    if not script.may_contain(builders.SHARED_PART):
        return
    for call, (builder, *_) in builders.calls(script):
        if builder.sources_at is not None:
            yield builders.argument(call, "sources", builder.sources_at)


def listed_files(script: Source) -> Iterator[tuple[flow.Value, Path]]:
    """Each string that a file's extensions have among their sources, with the one file that it is."""
    for listed in filter(None, _source_arguments(script)):
        for element in flow.elements(listed):
            paths = source_lists.trace(element, script.path.parent)
            if len(paths) == 1:
                yield element, paths[0]
