"""The libraries and objects that torch's build scripts link, which ties a build file to torch."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.builds import builds
from thc2aten.project.project import Project, Source

_KEYWORDS = ("libraries", "extra_objects", "extra_link_args", "extra_ldflags")
_WILDCARD = re.compile(r"[*?[]")


def library_files(name: str) -> list[str]:
    return [f"lib{name}.a", f"lib{name}.so"]


def linked_names(script: Source) -> list[str]:
    """The file names of the libraries and objects that a script's extensions link."""
    if not script.may_contain(*_KEYWORDS, "**"):  # `**options` may come from another file
        return []
    return script.project.remember(("linked", script.path), lambda: list(_linked_names(script)))


def _linked_names(script: Source) -> Iterator[str]:
    for build in builds(script):
        if not build.is_torch:
            continue
        for keyword in _KEYWORDS:
            for text in (text for value in build.argument(keyword) for text in flow.strings(value)):
                if keyword == "libraries" or text.startswith("-l"):
                    yield from library_files(text.removeprefix("-l"))
                else:
                    yield re.split(r"[/\0]", text)[-1]


def linkers(project: Project, output: Path) -> list[Path]:
    """The torch build scripts that link a file, whose name may be a pattern."""
    if output.stem.removeprefix("lib") == "*" and output.suffix != ".o":
        return []
    by_name = project.remember("linkers", lambda: _by_name(project))
    scripts = [script for name in _matching(output.name, by_name) for script in by_name[name]]
    if output.name.startswith("lib"):
        return scripts
    return [script for script in scripts if output.is_relative_to(script.parent)]


def is_pattern(name: str) -> bool:
    return _WILDCARD.search(name) is not None


def is_among(pattern: str, names: Collection[str]) -> bool:
    return bool(_matching(pattern, names))


def _matching(pattern: str, names: Collection[str]) -> list[str]:
    if is_pattern(pattern):
        return [name for name in names if fnmatchcase(name, pattern)]
    return [pattern] if pattern in names else []


def _by_name(project: Project) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for script in builders.cpp_extension_users(project):
        for name in dict.fromkeys(linked_names(script)):
            found.setdefault(name, []).append(script.path)
    return found
