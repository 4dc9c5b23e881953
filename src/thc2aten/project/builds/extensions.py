"""The files in each extension's folder, and whether a folder comes from another project."""

from pathlib import Path

from thc2aten.project.builds import builds, inventory
from thc2aten.project.project import Project

_VENDOR_FOLDERS = frozenset(
    {"thirdparty", "thirdparties", "thirdpart", "3rdparty", "3rd", "vendor", "vendors", "vendored", "contrib"}
    | {"extern", "external", "externals", "extlibs", "submodules", "deps", "dependencies"}
)
_LICENCES = ("license", "licence", "copying")


def members(project: Project, extension: Path | None) -> list[Path]:
    """The files of an extension, or with None those of no extension."""

    def group() -> dict[Path | None, list[Path]]:
        groups: dict[Path | None, list[Path]] = {}
        for path in (*project.files("c++"), *project.files("python")):
            groups.setdefault(inventory.folder_of(project, path), []).append(path)
        return groups

    return project.remember("extension members", group).get(extension, [])


def is_vendored(project: Project, folder: Path) -> bool:
    """Whether a folder comes from another project, going by its place, its licence or its repository."""

    def look() -> bool:
        if _is_top(project, folder):
            return False
        if "".join(filter(str.isalnum, folder.name.lower())) in _VENDOR_FOLDERS:
            return True
        return (folder / ".git").exists() or _holds(folder, _LICENCES) or is_vendored(project, folder.parent)

    return project.remember(("vendored", folder), look)


def may_be_vendored(project: Project, extension: Path) -> bool:
    """Whether a folder is vendored, or presents itself apart: with a README, or an author in its script."""
    if _is_top(project, extension):
        return False
    for script in inventory.folders(project).get(extension, ()):
        if any(builds.setup_arguments(script, "author", "url")):
            return True
    is_apart = is_vendored(project, extension) or _holds(extension, ("readme",))
    return is_apart or may_be_vendored(project, extension.parent)


def _is_top(project: Project, folder: Path) -> bool:
    return folder == project.root or not folder.is_relative_to(project.root)


def _holds(folder: Path, prefixes: tuple[str, ...]) -> bool:
    return any(path.name.lower().startswith(prefixes) for path in folder.glob("*"))
