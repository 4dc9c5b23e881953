"""Include folders in build scripts. Relative ones stop working because ninja compiles elsewhere."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from tree_sitter import Node

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, on_project
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.compiling.imports import import_of_os
from thc2aten.fixers.build.scripts import script_words
from thc2aten.project import Project, Source
from thc2aten.project.builds import flow, toolkit_guards
from thc2aten.project.builds.builds import Build, builds, scripts, setup_arguments
from thc2aten.project.builds.destinations import destinations, needs_the_same_list
from thc2aten.project.builds.flow import Value
from thc2aten.syntax.python.edits import line_break, operand, references, replace
from thc2aten.syntax.python.names import binders, in_scope
from thc2aten.syntax.python.tree import ancestors, items, previous_item

_KEEP_EVERY_ENTRY = (
    "list",
    "list_splat",
    "pair",
    "dictionary",
    "binary_operator",
    "parenthesized_expression",
)
_COMPILER_OPTIONS = {"include_dirs", "extra_compile_args"}
# The compiler, CUDA and torch bring these, and serve as long as a relative folder is not found.
_SUPPLIED = (
    *("alloca.h", "assert.h", "ctype.h", "dlfcn.h", "endian.h", "errno.h", "fcntl.h"),
    *("features.h", "fenv.h", "float.h", "inttypes.h", "libintl.h", "limits.h", "locale.h", "malloc.h"),
    *("math.h", "pthread.h", "sched.h", "semaphore.h", "setjmp.h", "signal.h", "stdarg.h", "stdbool.h"),
    *("stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h", "strings.h", "syscall.h", "time.h"),
    *("uchar.h", "unistd.h", "wchar.h", "wctype.h", "version", "Python.h", "pybind11/pybind11.h"),
    *("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "cuda_fp16.h", "cuda_bf16.h", "cublas_v2.h"),
    *("cusparse.h", "cub/cub.cuh", "thrust/version.h", "ATen/ATen.h", "torch/extension.h", "fmt/format.h"),
    *("omp.h", "complex.h", "cxxabi.h", "elf.h", "poll.h", "byteswap.h", "immintrin.h", "x86intrin.h"),
    *("sys/types.h", "sys/time.h", "sleef.h", "cpuinfo.h", "frameobject.h", "datetime.h", "cuda_fp8.h"),
    *("cuComplex.h", "cublasLt.h", "cudnn.h", "cufft.h", "curand.h", "curand_kernel.h", "cusolverDn.h"),
    *("device_functions.h", "library_types.h", "vector_types.h", "driver_types.h", "nvrtc.h", "nccl.h"),
    *("format", "random", "map", "set", "memory", "queue", "thread", "new"),  # likely names of a program too
)
# Any header here may be the copy of one of theirs.
_SUPPLIED_FOLDERS = (
    *("ATen/**/*.*h", "c10/**/*.h", "torch/csrc/**/*.h", "pybind11/*.h", "fmt/*.h"),
    *("thrust/*.h", "cub/*.cuh", "cub/block/*.cuh", "cub/device/*.cuh", "cuda/std/*"),
)
_SUPPLIED_LIBRARY = re.compile(r"(?i)(?:^|^-I|/)(?:pybind11|fmt|cub|thrust|cccl)(?:-[\d.]+)?(?:/|$)")
_INCLUDED = (".h", ".cuh", ".inc", ".inl", ".ipp", ".tpp")
_TOOLKITS_FOLDER = re.compile(r"/cuda[\d.-]*/include/?$")
_STAYS_A_FLAG = 'Under a folder with "arch" in its name, this flag keeps torch from choosing architectures'


@on_project("python")
def build_include_path(project: Project, selected: Sequence[Path], settings: Settings) -> Iterator[Site]:
    for script in scripts(project, selected):
        # load() has always compiled in its build folder, and makes extra_include_paths absolute itself.
        declared = [build for build in builds(script) if build.is_torch and not build.is_jit]
        if "use_ninja=False" not in script.text:
            yield from _relative_folders(script, declared)
            yield from _relative_flags(script, declared)


def _relative_folders(script: Source, declared: list[Build]) -> Iterator[Site]:
    for folder in dict.fromkeys(value for build in declared for value in build.argument("include_dirs")):
        if _is_relative(folder, ""):
            yield _site(script, folder, [replace(folder.node, _absolute(folder.text))])


def _relative_flags(script: Source, declared: list[Build]) -> Iterator[Site]:
    users: dict[Value, list[Build]] = {}
    for build in declared:
        for flag in build.flags():
            if _is_relative(flag, _prefix(flag)) and not _is_among_folders(flag, build):
                users.setdefault(flag, []).append(build)
    for_nvcc = {flag for build in declared for flag in build.nvcc_flags()} if users else set()
    # A folder that nvcc needs leaves every list of flags.
    wanted = {_folder(flag) for flag in users if flag in for_nvcc}
    shared = {flag for build in builds(script) if build not in declared for flag in build.flags()}
    moving = {
        flag: builds_
        for flag, builds_ in users.items()
        if _folder(flag) in wanted and flag not in shared and all(_can_move(flag, b) for b in builds_)
        if _destinations(flag) <= _COMPILER_OPTIONS and not _may_be_from_build_folder(script, flag)
        if not _hides_a_supplied_header(script, flag) and not _may_be_several(flag)
    }
    must_stay = _share_a_header(script, list(users)) or _reads_folders_back(script)
    moved = [] if must_stay or _would_overtake_a_folder(script, declared, users) else _moved(script, moving)
    if moved:
        yield _site(script, next(iter(moving)), moved)
    for flag in (flag for flag in users if not moved or flag not in moving):
        quote = next((character for character in flag.text if character in "\"'"), '"')
        option = f"{quote}-I{quote} + " if _prefix(flag) else ""
        site = _site(script, flag, [replace(flag.node, option + _absolute(_folder(flag)))])
        yield site._replace(notice=_STAYS_A_FLAG if site.edits and flag in for_nvcc else "")


def _site(script: Source, value: Value, edits: list[Edit]) -> Site:
    site = Site(value.node.start_byte, path=value.source.path)
    reached = _destinations(value)
    if reached.isdisjoint(_COMPILER_OPTIONS):  # the code on the way may well make it absolute
        return site._replace(severity="warning")
    if value.source is not script or script.may_name("chdir") or _may_be_several(value):
        return site
    first = min(edit.start for edit in edits)
    ahead = script.module.root.descendant_for_byte_range(first, first) or value.node
    imports = import_of_os(script.module, ahead)
    if imports is None:
        return site
    site = site._replace(edits=[*imports, *edits])
    if _may_be_from_build_folder(script, value) or _hides_a_supplied_header(script, value):
        return site._replace(safe=False, severity="warning")
    # Other readers may need it relative, as setuptools does its sources.
    is_read_back = "include_dirs" in reached and _reads_folders_back(script)
    return site._replace(safe=reached <= _COMPILER_OPTIONS and not is_read_back)


def _reads_folders_back(script: Source) -> bool:
    """From an extension's `include_dirs`, perhaps to put another folder ahead of each."""
    module = script.module
    members = (
        node for node in module.nodes("attribute") if module.field(node, "attribute") == "include_dirs"
    )
    return any(not destinations(module, member) <= _COMPILER_OPTIONS for member in members)


def _destinations(value: Value) -> set[str]:
    return destinations(value.source.module, value.node)


def _may_be_several(value: Value) -> bool:
    """nvcc splits the value of `-I` at commas."""
    return any("," in text for text in flow.strings(value))


def _may_be_from_build_folder(script: Source, value: Value) -> bool:
    """A path that leads up, and to nothing from the script's folder, may be written for where ninja runs."""
    for text in flow.strings(value):
        folder = text.removeprefix("-I").partition(flow.UNKNOWN)[0]
        if folder.startswith("../..") and not _is_project_folder(script, folder):
            return True
    return False


def _paths(script: Source, value: Value) -> set[Path]:
    known = (text for text in flow.strings(value) if flow.UNKNOWN not in text)
    return {Path(os.path.normpath(script.path.parent / text.removeprefix("-I"))) for text in known}


def _hides_a_supplied_header(script: Source, value: Value) -> bool:
    is_named_so = any(map(_SUPPLIED_LIBRARY.search, flow.strings(value)))
    for folder in _paths(script, value):
        if is_named_so and not any(folder.glob("*")):  # a submodule or a download that is yet to come
            return True
        if any(os.path.isfile(folder / name) for name in _SUPPLIED):
            return True
        if any(any(folder.glob(pattern)) for pattern in _SUPPLIED_FOLDERS):
            return True
    return False


def _share_a_header(script: Source, given: list[Value]) -> bool:
    """Then it matters which compiler gets which folder, and in what order."""
    folders = {folder for flag in given for folder in _paths(script, flag)}
    if len(folders) < 2:
        return False
    found = ((folder, path) for folder in folders for path in folder.rglob("*.*"))
    headers = [path.relative_to(folder) for folder, path in found if path.suffix.startswith(_INCLUDED)]
    return len(headers) != len(set(headers))


def _is_project_folder(script: Source, folder: str) -> bool:
    path = Path(os.path.normpath(script.path.parent / folder))
    return path.is_relative_to(script.project.root) and os.path.isdir(path)


def _absolute(folder: str) -> str:
    """From the working folder, as the compiler once took it and as setuptools takes the sources."""
    return "os.path.abspath({})".format(re.sub(r"""^(["'])\./(?=\w)""", r"\1", folder))


def _option_before(flag: Value) -> Node | None:
    previous = previous_item(flag.node)
    return previous if previous and flag.source.module.string_value(previous) in ("-I", "-isystem") else None


def _prefix(flag: Value) -> str:
    return "" if _option_before(flag) else "-I"


def _is_relative(value: Value, prefix: str) -> bool:
    return all(flags.is_relative(text, prefix) and " -" not in text for text in flow.strings(value))


def _is_among_folders(flag: Value, build: Build) -> bool:
    """Whether `include_dirs` has the same folder, so that the flag does no harm."""
    folders = [text for value in build.argument("include_dirs") for text in flow.strings(value)]
    paths = tuple(posixpath.normpath(text.removeprefix("-I")) for text in flow.strings(flag))
    return all(
        any(posixpath.normpath(f).endswith(f"{flow.UNKNOWN}/{path}") for f in folders) for path in paths
    )


def _folder(flag: Value) -> str:
    """An expression for the folder that a flag names."""
    module, node = flag.source.module, flag.node
    if not _prefix(flag):
        return flag.text
    if node.type == "binary_operator" and module.string_value(node.children[0]) in ("-I", "-I%s"):
        rest = flag.child("right")
        return module[items(rest.node)[0]] if rest.node.type == "tuple" else rest.text
    if node.type == "call" and module.field(node, "function")[1:] in ("-I{}'.format", '-I{}".format'):
        return module[module.arguments(node)[0][0]]
    if node.type != "conditional_expression" and re.match(r"""\w{0,2}["']-I""", flag.text):
        return flag.text.replace("-I", "", 1)
    return f"{flag.text if node.type == 'identifier' else f'({flag.text})'}[2:]"


def _can_move(flag: Value, build: Build) -> bool:
    """Whether the flag always applies, and means the same among the arguments of the call."""
    module, call = build.call.source.module, build.call.node
    option = _option_before(flag)
    if flag.source is not build.call.source or (option and module.string_value(option) != "-I"):
        return False
    if any(argument.type.endswith("splat") for argument in module.arguments(call)[0]):
        return False
    if len(module.arguments(call)[0]) > 2 or not set(toolkit_guards.tests(flag)) <= set(
        toolkit_guards.tests(build.call)
    ):
        return False
    previous = previous_item(option or flag.node)
    if previous and (module.string_value(previous) or "").startswith(("-Xcompiler", "--compiler-options")):
        if not re.search("[= ]", module[previous]):  # it would take the next flag instead
            return False
    present = module.arguments(call)[1].get("include_dirs")
    if (present and needs_the_same_list(module, present)) or any(flow.stores(flag.source, "include_dirs")):
        return False
    if flag.node.parent and flag.node.parent.type == "list_comprehension":
        return False
    names = {module[name] for name in module.nodes("identifier", within=flag.node)}
    variables = [flag.at(node) for name in names for node in references(module, name, flag.node)]
    if any(in_scope(module, each.text, call) != in_scope(module, each.text, each.node) for each in variables):
        return False
    if call in ancestors(flag.node):
        return True
    return _always_reaches(flag, build.call) and all(map(_is_constant, variables))


def _always_reaches(entry: Value, call: Value) -> bool:
    """Through sums and variables that have no other value, with no choice on the way."""
    module = entry.source.module
    holder = next(outer for outer in ancestors(entry.node) if outer.type not in _KEEP_EVERY_ENTRY)
    if not set(toolkit_guards.tests(entry)) <= set(toolkit_guards.tests(call)):
        return False
    if holder.type == "keyword_argument":
        return holder.parent == call.child("arguments").node
    name = module.field(holder, "left")
    setters = (each for own in binders(module, name).values() for each in own)
    if holder.type != "assignment" or [s for s in setters if s.type != "augmented_assignment"] != [holder]:
        return False
    if any(module.field(other, "left").startswith(f"{name}[") for other in module.nodes("assignment")):
        return False
    later = (use for use in references(module, name) if use.start_byte > holder.end_byte)
    return any(_always_reaches(entry.at(use), call) for use in later)


def _would_overtake_a_folder(script: Source, declared: list[Build], relative: Collection[Value]) -> bool:
    """`include_dirs` goes ahead of that of `setup()` and of every `-I`, which may hold a namesake header."""
    if any(setup_arguments(script, "include_dirs")):
        return True
    others = (flag for build in declared for flag in build.flags() if flag not in relative)
    texts = (
        text
        for flag in others
        for text in flow.strings(flag)
        if text.startswith(_prefix(flag))
        if text != "-I"
    )
    return not all(map(_TOOLKITS_FOLDER.search, texts))


def _is_constant(variable: Value) -> bool:
    """Imported, or set once at the top level."""
    origins = list(flow.origins(variable))
    if not origins:
        return any(bound == variable.text for bound, _, _ in variable.source.module.imports())
    around = [outer.type for origin in origins for outer in ancestors(origin.node)]
    return around == ["assignment", "expression_statement", "module"]


def _moved(script: Source, users: dict[Value, list[Build]]) -> list[Edit]:
    """torch takes any nvcc flag that holds "arch" for a choice of GPUs, and an absolute path may hold it."""
    options = [flag.at(option) for flag in users if (option := _option_before(flag))]
    words = script_words.of_elements([*users, *options])
    removals = script_words.edits(script.module, words, dict.fromkeys(words, ""))
    if not removals or any(map(script_words.is_counted_on, users)):
        return []
    folders: dict[Value, dict[str, None]] = {}
    for flag, builds_ in users.items():
        for build in builds_:
            folders.setdefault(build.call, {})[_absolute(_folder(flag))] = None
    return [
        *removals,
        *(edit for call, added in folders.items() for edit in _with_folders(call, ", ".join(added))),
    ]


def _with_folders(call: Value, folders: str) -> list[Edit]:
    module = call.source.module
    present = module.arguments(call.node)[1].get("include_dirs")
    if present and present.type == "list":
        end = items(present)[-1].end_byte if items(present) else present.start_byte + 1
        return [Edit(end, end, f", {folders}" if items(present) else folders)]
    if present:
        opener, closer = ("", "") if operand(module, present) == module[present] else "()"
        start, end = present.byte_range
        return [Edit(start, start, opener), Edit(end, end, f"{closer} + [{folders}]")]
    arguments = items(call.node.child_by_field_name("arguments"))
    end = arguments[-1].end_byte
    space = line_break(module, arguments[-1]).removeprefix(";")
    return [Edit(end, end, f",{space}include_dirs=[{folders}]")]
