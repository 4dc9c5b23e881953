"""A source archive or an installed package that holds a source must hold its new helper header too."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.project import Project, Source, wording
from thc2aten.project.builds import flow
from thc2aten.project.builds.destinations import reached_by
from thc2aten.project.files.discovery import repository_root
from thc2aten.syntax import layout

_DATA_SECTION = re.compile(r"(?ms)^\[(?:options\.package_data|tool\.setuptools\.package-data)\].*?(?=^\[|\Z)")
_BLANKS_AND_COMMENTS = re.compile(r"(?:\s|[#;].*)*")
_QUOTED = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
_UNQUOTED = re.compile(r"[^\s,=]+")


def written(path: Path) -> str:
    """A path as it stands in a file's text."""
    return os.fsencode(path.as_posix()).decode("latin-1")


def folders_above(project: Project, path: Path) -> list[Path]:
    """The folders above a path, up to the top of its own repository, which may be a submodule."""
    top = repository_root(path) or project.root
    return [folder for folder in path.parents if folder.is_relative_to(top)]


def distribution(project: Project, path: Path) -> Path | None:
    """The folder that is packaged. A `setup.py` inside another's package only builds in place."""

    def has(folder: Path, *names: str) -> bool:
        return any(project.holds(folder / name) for name in names)

    found = [folder for folder in folders_above(project, path) if has(folder, "setup.py", "pyproject.toml")]
    whole = (folder for folder in found if has(folder, "MANIFEST.in") or not has(folder, "__init__.py"))
    return next(whole, next(iter(found), None))


def sites(project: Project, user: Path, header: Path) -> Iterator[Site]:
    if top := distribution(project, user):
        for site in (*_manifest(project, top, header), *_package_data(project, top, user, header)):
            if site.path and not project.finder.reason_to_leave(site.path):
                yield site


def _manifest(project: Project, top: Path, header: Path) -> Iterator[Site]:
    path, name = top / "MANIFEST.in", written(header.relative_to(top))
    line = "include " + re.sub(r"[\s#]", "?", name)
    if project.holds(path) and (manifest := project.source(path)):
        text = manifest.text
        if not any(_takes(name, *words) for words in map(str.split, text.splitlines()) if words):
            ending = layout.newline(text)
            if text[-1:] not in "\r\n":
                line = ending + line
            if text.rstrip("\r\n").endswith("\\"):  # a blank line ends the continued one
                line = ending + line
            yield Site(0, [Edit(len(text), len(text), line + ending)], path=path)
    elif not os.path.lexists(path) and _needed_no_manifest(project, top):
        yield Site(0, path=path, creates=[(path, line + "\n")])


def _takes(name: str, command: str, *words: str) -> bool:
    patterns = {
        "include": words,
        "global-include": [f"**/{word}" for word in words],
        "recursive-include": [f"{words[0]}/**/{word}" for word in words[1:]],
        "graft": [f"{word}/**/*" for word in words],
    }
    return any(_matches(name.split("/"), each.split("/")) for each in patterns.get(command, ()))


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if pattern[:1] in ([""], ["."]):
        return _matches(parts, pattern[1:])
    if pattern[:1] == ["**"]:
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    if not parts or not pattern:
        return parts == pattern
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _needed_no_manifest(project: Project, top: Path) -> bool:
    """setuptools takes the sources of an extension but not its headers, so one with none was whole."""
    setup, graph = project.source(top / "setup.py"), project.original.includes
    if not setup or not wording.has_word(setup, "ext_modules") or wording.has_word(setup, "use_scm_version"):
        return False
    return not any(graph.targets(path) for path in project.original.files("c++") if path.is_relative_to(top))


def _package_data(project: Project, top: Path, user: Path, header: Path) -> Iterator[Site]:
    """Beside a pattern that takes the source, one for the header."""

    def takes(path: Path, pattern: str) -> bool:
        return _matches(written(path).split("/"), ["**", *pattern.strip("\"'").split("/")])

    for file in project.sources(top / name for name in ("setup.py", "setup.cfg", "pyproject.toml")):
        patterns = dict(_data_patterns(file))
        if header.parent != user.parent or any(takes(header, pattern) for pattern in patterns.values()):
            continue
        if taking := next((each for each in patterns.items() if takes(user, each[1])), None):
            end, pattern = taking
            is_alone = file.text[layout.line_start(file.text, end) : end].strip() == pattern
            below = layout.newline(file.text, end) + layout.indentation(file.text, end)
            comma = "," if pattern[-1] in "\"'" else ""
            separator = comma + below if is_alone else ", "
            # A list goes on past blank lines and comments.
            gap = _BLANKS_AND_COMMENTS.match(file.text, layout.line_end(file.text, end).end)
            following = layout.indentation(file.text, gap.end()) if gap else ""
            key = layout.indentation(file.text, end)
            if not is_alone and file.path.suffix == ".cfg" and len(following) > len(key):
                separator = layout.newline(file.text, end) + following  # in a list of lines, a comma is text
            added = re.sub(r"""[^/"']+(?=["']?$)""", header.name, pattern)
            yield Site(0, [Edit(end, end, separator + added)], path=file.path)


def _data_patterns(file: Source) -> Iterator[tuple[int, str]]:
    """Each pattern of package data with its quotes, after the offset where it ends."""
    if file.language != "python":
        entry = _QUOTED if file.path.suffix == ".toml" else _UNQUOTED
        for section in _DATA_SECTION.finditer(file.text):
            for found in entry.finditer(file.text, *section.span()):
                before = file.text[layout.line_start(file.text, found.start()) : found.start()]
                after = file.text[found.end() : layout.line_end(file.text, found.end()).start]
                is_key = after.lstrip().startswith("=")
                if "#" not in before and not f"{before}{found[0]}".lstrip().startswith(";") and not is_key:
                    yield found.end(), found[0]
    elif file.may_contain("package_data"):
        for call in file.module.nodes("call"):
            if data := file.module.arguments(call)[1].get("package_data"):
                for value in flow.elements(flow.Value(file, data)):
                    if value.source is file and _is_only_a_pattern(value):
                        yield value.node.end_byte, value.text


def _is_only_a_pattern(value: flow.Value) -> bool:
    """A list that also gives an extension its sources cannot take a header."""
    holder = value.node.parent
    if value.node.type != "string" or not holder or holder.type != "list":
        return False
    return reached_by(value) == {"package_data"}
