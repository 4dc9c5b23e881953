"""The project's extensions as folders: that of a build script, less any extensions inside it."""

from pathlib import Path

from thc2aten.project import builds
from thc2aten.project.project import Project, Source

_BUILDERS = ("CUDAExtension", "CppExtension", "BuildExtension", "create_extension", "load", "load_inline")
_VENDOR_FOLDERS = frozenset(
    {"thirdparty", "thirdparties", "thirdpart", "3rdparty", "3rd", "vendor", "vendors", "vendored", "contrib"}
    | {"extern", "external", "externals", "extlibs", "submodules", "deps", "dependencies"}
)
_OF_A_PROJECT = ("license", "licence", "copying", "readme")


def extension_of(project: Project, path: Path) -> Path | None:
    found = scripts(project)
    return next((folder for folder in path.parents if folder in found), None)


def scripts(project: Project) -> dict[Path, list[Source]]:
    """The build scripts, by the folder of their extension."""

    def find() -> dict[Path, list[Source]]:
        found: dict[Path, list[Source]] = {}
        for script in dict.fromkeys(
            [*project.containing("cpp_extension"), *project.containing("create_extension")]
        ):
            if any(map(script.has_word, _BUILDERS)):
                found.setdefault(script.path.parent, []).append(script)
        # A loader that has no sources of its own is part of the extension around it.
        with_sources = {folder for path in project.files("c++") for folder in path.parents}
        return {f: found[f] for f in found if f in with_sources or found.keys().isdisjoint(f.parents)}

    return project.remember("extension scripts", find)


def members(project: Project, extension: Path | None) -> list[Path]:
    """The files of an extension, or with None those of no extension."""

    def group() -> dict[Path | None, list[Path]]:
        groups: dict[Path | None, list[Path]] = {}
        for path in (*project.files("c++"), *project.files("python")):
            groups.setdefault(extension_of(project, path), []).append(path)
        return groups

    return project.remember("extension members", group).get(extension, [])


def may_be_vendored(project: Project, folder: Path) -> bool:
    """Whether a folder may come from another project, going by its place, its papers or its author."""

    def look() -> bool:
        if folder == project.root or not folder.is_relative_to(project.root):
            return False
        if "".join(filter(str.isalnum, folder.name.lower())) in _VENDOR_FOLDERS:
            return True
        entries = [path.name.lower() for path in folder.glob("*")]
        if any(name == ".git" or name.startswith(_OF_A_PROJECT) for name in entries):
            return True
        credits = (builds.setup_arguments(s, "author", "url") for s in scripts(project).get(folder, ()))
        return any(map(any, credits)) or may_be_vendored(project, folder.parent)

    return project.remember(("vendored", folder), look)
