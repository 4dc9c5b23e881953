"""What torch has to do with a compilation: whether its headers are included, and its flags added."""

from pathlib import Path

from thc2aten.fixers.build import flags
from thc2aten.fixers.build.scripts.compilations import Compilation
from thc2aten.project import Source
from thc2aten.project.builds import compiled, flow
from thc2aten.project.builds.builds import Build, setup_arguments
from thc2aten.syntax.python.edits import references


def lacks_torchs_headers(compilation: Compilation) -> bool:
    """Whether no source that it may compile includes a header that needs a new standard."""
    script, build = compilation.script, compilation.build
    if not build or "load_inline" in build.builders:
        return False
    paths = _named_sources(script, build)
    if not paths and (traced := compiled.by_builds(script, [build])):
        paths = traced + compiled.untraced(script)
    sources = script.project.sources(paths)
    return bool(paths) and not any(source.sees_header(flags.needs_new_standard) for source in sources)


def _named_sources(script: Source, build: Build) -> list[Path]:
    """Empty unless the call names them all."""
    positional, keywords = script.module.arguments(build.call.node)
    given = [keywords["sources"]] if "sources" in keywords else positional[1:2]
    listed = [
        element for node in given if node.type == "list" for element in flow.elements(build.call.at(node))
    ]
    # A computed folder in front is taken for the script's own, if that holds such a file.
    names = (name.rpartition(f"{flow.UNKNOWN}/")[2] for element in listed for name in flow.strings(element))
    paths = [script.path.parent / name for name in names]
    return (
        paths if all(flow.UNKNOWN not in str(path) and script.project.holds(path) for path in paths) else []
    )


def torch_adds_flags(compilation: Compilation) -> bool:
    """BuildExtension does, and nothing else compiles the kernels of a CUDAExtension."""
    build, script = compilation.build, compilation.script
    if not build or build.builders - {"CppExtension"} or not script.may_name("setup"):
        return True
    if not any(setup_arguments(script, "ext_modules")):  # another script may hand it to setup()
        return all(script.project.containing(word) for word in ("BuildExtension", "cmdclass"))
    paths = (path for _, path, _ in script.module.imports())
    imported = (flow.find_module(script, name) for path in paths for name in (path, path.rpartition(".")[0]))
    users = (source for source in (script, *imported) if source and source.may_name("BuildExtension"))
    return script.may_name("cmdclass") and any(map(_uses_build_extension, users))


def _uses_build_extension(source: Source) -> bool:
    module = source.module
    bound = [name for name, path, _ in module.imports() if path.endswith(".BuildExtension")]
    return ".BuildExtension" in source.text or any(any(references(module, name)) for name in bound)
