"""A `CppExtension` that calls into CUDA, mostly through a library. Only `CUDAExtension` finds the toolkit."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine.registry import on_project
from thc2aten.engine.settings import Settings
from thc2aten.fixers.build.compiling.imports import import_of_os
from thc2aten.fixers.build.compiling.torchs_part import sources_argument
from thc2aten.project.builds import flow
from thc2aten.project.builds.builds import Build, builds, scripts, setup_arguments
from thc2aten.project.builds.destinations import needs_the_same_list
from thc2aten.project.project import Project, Source
from thc2aten.project.wording import has_match, has_text
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import callee_of

_NEEDS_TOOLKIT = re.compile(r"(?:ATen/cuda|c10/cuda|THC)/.*|(?:THC|cuda|cuda_runtime(?:_api)?|cublas_v2)\.h")
_FINDS_TOOLKIT = re.compile(r"(?i)CUDAExtension|include_paths|CPATH|cuda.*include|include.*cuda")


@on_project("python")
def build_cuda_headers(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    for script in scripts(project, selected):
        if has_match(script, _FINDS_TOOLKIT) or any(edits.references(script.module, "CUDA_HOME")):
            continue
        for build in builds(script):
            if build.builders == {"CppExtension"} and _includes_cuda(script, build):
                site = Site(build.call.node.start_byte, _with_toolkit(script, build), path=script.path)
                yield site._replace(safe=not _has_later_folders(script, build))


def _has_later_folders(script: Source, build: Build) -> bool:
    """Such folders may hold another toolkit's headers, or stand-ins, and `include_dirs` would go first."""
    if any(setup_arguments(script, "include_dirs")):
        return True
    return any(text.startswith(("-I", "-isystem")) for flag in build.flags() for text in flow.strings(flag))


def _includes_cuda(script: Source, build: Build) -> bool:
    """Whether a source needs the toolkit's headers, which only nvcc finds by itself."""
    listed = sources_argument(build)
    if not listed:
        return False
    files = (text for value in flow.elements(listed) for text in flow.strings(value))
    paths = (
        script.path.parent / name for name in files if not name.endswith(".cu") and flow.UNKNOWN not in name
    )
    sources = script.project.sources(filter(script.project.holds, paths))
    return any(_needs_toolkit(script, source) for source in sources)


def _needs_toolkit(script: Source, source: Source) -> bool:
    """Always, or behind a macro that the script defines."""
    project = script.project
    for include in source.code.includes:
        if not _NEEDS_TOOLKIT.fullmatch(include.header):
            continue
        tests = " ".join(source.code.conditions_at(include.start))
        if "__has_include" in tests:  # the source does without, and would not link with
            continue
        own = project.remember("native file names", lambda: {path.name for path in project.files("c++")})
        if include.header in own:  # a stand-in
            continue
        if all(has_text(script, macro) for macro in re.findall(r"\b_*[A-Z]\w+", tests)):
            return True
    return False


def _with_toolkit(script: Source, build: Build) -> list[Edit]:
    module, call = script.module, build.call.node
    callee = callee_of(call)
    reaching = names.bindings(module, callee) if callee.type == "identifier" else []
    if len(reaching) != 1 or reaching[0].type != "import_from_statement":
        return []
    imported = edits.imported(module, reaching[0])
    builder = next((node for node, path, _ in imported if path.endswith(".CppExtension")), None)
    positional, keywords = module.arguments(call)
    if not builder or len(positional) > 2 or any(node.type.endswith("splat") for node in positional):
        return []
    imports = import_of_os(module, call)
    if imports is None or names.binders(module, "CUDA_HOME"):
        return []
    quote = next((character for character in module[call] if character in "\"'"), '"')
    folders = f"[os.path.join(CUDA_HOME, {quote}include{quote})] if CUDA_HOME else []"
    if given := keywords.get("include_dirs"):
        if needs_the_same_list(module, given):
            return []
        addition = edits.replace(given, f"{edits.operand(module, given)} + ({folders})")
    else:
        end = max(node.end_byte for node in (*positional, *keywords.values()))
        addition = Edit(end, end, f", include_dirs={folders}")
    return [*imports, Edit(builder.end_byte, builder.end_byte, ", CUDA_HOME"), addition]
