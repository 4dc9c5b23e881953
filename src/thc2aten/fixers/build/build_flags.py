"""Flags in Python scripts that today's torch refuses: an old standard, or a forced ABI."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build import flags, guards
from thc2aten.fixers.build.compilations import Compilation, Verdict, sites
from thc2aten.fixers.build.flags import Mend
from thc2aten.project import Project, Source
from thc2aten.project.builds import compiled, flow
from thc2aten.project.builds.builds import Build, setup_arguments
from thc2aten.syntax.python.edits import references

_OLD_TORCH = "With no -std flag, torch 1.13 would fall back to C++14"
_NEW_STANDARDS = ("++2", "++latest")


@on_project("python")
def build_std(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    return sites(project, selected, _judge_standards)


@on_project("python")
def build_abi(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    return sites(project, selected, _judge_abi)


def _judge_standards(compilation: Compilation) -> Verdict | None:
    # A script that knows C++20 and asks which torch or compiler it has makes its own choice.
    chosen = {word.value for word in compilation.words if any(new in word.text for new in _NEW_STANDARDS)}
    if chosen:
        chosen.update(
            w.value for w in compilation.words if guards.is_tested_for(w.value, "(?i)vers|major|rocm|hip")
        )
    texts = ["" if word.value in chosen else word.text for word in compilation.words]
    mend = flags.mend_standards(texts)
    if mend and (kept := _for_plain_kernels(compilation)):
        texts = [
            "" if word.value.key in kept else text
            for word, text in zip(compilation.words, texts, strict=True)
        ]
        mend = flags.mend_standards(texts)
    if mend and compilation.by_torch:
        if _lacks_torchs_headers(compilation):  # C++20 refuses some older code
            return Verdict(mend._replace(stops_the_build=False), safe=False)
        if not _torch_adds_flags(compilation):
            return Verdict(_with_first(mend, "-std=c++20"), safe=False)
        is_gnu = any("gnu++" in texts[index] for index in mend.changes)
        if is_gnu and compilation.script.project.mentioning("typeof"):  # which torch's -std=c++20 lacks
            return Verdict(_with_first(mend, "-std=gnu++20"), safe=False)
        return Verdict(mend, _OLD_TORCH if any("17" in texts[index] for index in mend.changes) else "")
    if mend and compilation.includes_torch:  # an nvcc older than 12 would refuse the new flag
        return Verdict(_with_first(mend, "-std=c++20"), safe=False)
    return None


def _for_plain_kernels(compilation: Compilation) -> set[flow.Key]:
    """The flags that only nvcc gets, if its standard is free. C++20 refuses some older code."""
    script, build = compilation.script, compilation.build
    if not build or not any(path.suffix == ".cu" for path in compiled.by_script(script)):
        return set()
    kernels = script.project.sources(path for path in script.project.files("c++") if path.suffix == ".cu")
    if any(kernel.sees_header(flags.needs_new_standard) for kernel in kernels):
        return set()
    for_host = build.argument("extra_compile_args", "extra_cflags", without="nvcc")
    return {flag.key for flag in build.nvcc_flags()} - {flag.key for flag in for_host}


def _lacks_torchs_headers(compilation: Compilation) -> bool:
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


def _torch_adds_flags(compilation: Compilation) -> bool:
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


def _judge_abi(compilation: Compilation) -> Verdict | None:
    mend = flags.mend_abi(compilation.texts)
    if not mend or not (compilation.by_torch or compilation.includes_torch):
        return None
    follows_torch = any(guards.is_tested_for(compilation.words[i].value, "(?i)abi") for i in mend.changes)
    if follows_torch:
        return None
    if _lacks_torchs_headers(compilation):  # its ABI may be that of a library that it links
        return Verdict(mend._replace(stops_the_build=False), safe=False)
    return Verdict(mend, safe=compilation.by_torch and _torch_adds_flags(compilation))


def _with_first(mend: Mend, replacement: str) -> Mend:
    return mend._replace(changes={**mend.changes, min(mend.changes): replacement})
