"""What torch has to do with a compilation: whether its headers are included, and its flags added."""

from pathlib import Path

from thc2aten.fixers.build import flags
from thc2aten.fixers.build.scripts.compilations import Compilation
from thc2aten.project import Source
from thc2aten.project.builds import compiled, flow
from thc2aten.project.builds.builds import Build, setup_arguments
from thc2aten.project.python import imports, meanings
from thc2aten.project.wording import has_word, scripts_with


def lacks_torchs_headers(compilation: Compilation) -> bool:
    """Whether no source that a compilation may compile includes a header that needs a new standard."""
    script, build = compilation.script, compilation.build
    if not build or "load_inline" in build.builders:
        return False
    if named := _named_sources(script, build):
        return not _needs_new_standard(script, named)
    traced = compiled.by_builds(script, [build])
    if not traced or _needs_new_standard(script, traced):
        return False
    return not script.project.remember(
        ("untraced need torch", script), lambda: _needs_new_standard(script, compiled.untraced(script))
    )


def _needs_new_standard(script: Source, paths: list[Path]) -> bool:
    return any(source.sees_header(flags.needs_new_standard) for source in script.project.sources(paths))


def _named_sources(script: Source, build: Build) -> list[Path]:
    """The files that a build compiles. Empty unless its call names them all."""
    listed = sources_argument(build)
    if not listed or listed.node.type != "list":
        return []
    paths = []
    for element in flow.elements(listed):
        for text in flow.strings(element):
            # A computed folder in front is taken for the script's own, if that holds such a file.
            name = text.rpartition(f"{flow.UNKNOWN}/")[2]
            if flow.UNKNOWN in name or not script.project.holds(script.path.parent / name):
                return []
            paths.append(script.path.parent / name)
    return paths


def sources_argument(build: Build) -> flow.Value | None:
    positional, keywords = build.call.source.module.arguments(build.call.node)
    given = [keywords["sources"]] if "sources" in keywords else positional[1:2]
    return build.call.at(given[0]) if given else None


def torch_adds_flags(compilation: Compilation) -> bool:
    """BuildExtension does, and nothing else compiles the kernels of a CUDAExtension."""
    build, script = compilation.build, compilation.script
    if not build or build.builders - {"CppExtension"}:
        return True
    return script.project.remember(("has BuildExtension", script), lambda: _has_build_extension(script))


def _has_build_extension(script: Source) -> bool:
    if not meanings.names_any(script, "setup"):
        return True
    if not any(setup_arguments(script, "ext_modules")):  # another script may hand it to setup()
        return all(scripts_with(script.project, word) for word in ("BuildExtension", "cmdclass"))
    if not has_word(script, "cmdclass"):
        return False
    imported = (
        module for path in imports.paths(script) for module in imports.modules_along(script, path)[-2:]
    )
    return any(map(_uses_build_extension, (script, *imported)))


def _uses_build_extension(source: Source) -> bool:
    for node in meanings.mentions(source, "BuildExtension"):
        if any(name.endswith(".BuildExtension") for name in meanings.possible(source, node)):
            return True
    return False
