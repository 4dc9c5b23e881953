"""Exact questions about the words of native code, each behind its gate. A comment never changes an answer."""

from thc2aten.project.project import Project, Source


def in_file(source: Source, *names: str) -> bool:
    """Whether a native file writes one of the words, in any `#if` branch or directive."""
    return any(source.may_name(name) and source.code.writes(name) for name in names)


def in_sight(source: Source, name: str) -> bool:
    """Whether a file of this one's translation units writes the word."""
    return any(other.code.writes(name) for other in source.mentioning(name))


def in_project(project: Project, *names: str) -> bool:
    """Whether any native file writes one of the words."""

    def find() -> bool:
        return any(other.code.writes(name) for name in names for other in project.mentioning(name))

    return project.remember(("written in native code", names), find)
