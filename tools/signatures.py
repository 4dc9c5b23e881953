"""Reads the signatures of a release's public functions with libclang, and finds those that were lost."""

import re
import subprocess
import sysconfig
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from clang.cindex import AccessSpecifier, Cursor, CursorKind, Index, TranslationUnit, Type, TypeKind

from thc2aten.project.known.overloads import DEBUG_SWITCH, Overload, Parameter, takes

# Those of these that a release has are read.
ENTRIES = """cuda_runtime.h ATen/ATen.h ATen/NativeFunctions.h ATen/TensorUtils.h ATen/ExpandUtils.h
ATen/Parallel.h ATen/cuda/CUDAContext.h ATen/cuda/CUDABlas.h c10/cuda/CUDACachingAllocator.h
torch/csrc/autograd/generated/variable_factories.h torch/custom_class.h cub/cub.cuh"""
SCOPES = re.compile(
    r"|at(?:::native|::cuda(?:::blas|::CUDACachingAllocator)?|::Tensor|::TensorBase)?|cub(?:::Device\w+)?"
)
FUNCTIONS = (CursorKind.FUNCTION_DECL, CursorKind.FUNCTION_TEMPLATE, CursorKind.CXX_METHOD)
CONTAINERS = (CursorKind.NAMESPACE, CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.LINKAGE_SPEC)
# By the name of a parameter's type: which literals it takes. Any other type may take all.
KINDS = {
    "number": r"(?:unsigned )?(?:char|short|int|long|long long)|float|double"
    r"|c10::(?:Scalar|SymInt|ArrayRef<long>)",
    "text": r"(?:std|c10)::basic_string(?:_view)?<char>|const char \*",
    "object": r"at::(?:Tensor|Generator)|c10::(?:ScalarType|MemoryFormat|Layout)|cudaMemLocation"
    r"|.*type-parameter.*\*",  # no literal lets a `T*` be deduced
    "pointer": r".*\*",
}


def read_signatures(folder: Path, toolkit: Sequence[Path]) -> dict[str, set[Overload]]:
    found: dict[str, set[Overload]] = {}
    for name, function in public_functions(folder, toolkit):
        found.setdefault(name, set()).add(tuple(parameters(function)))
    return found


def public_functions(folder: Path, toolkit: Sequence[Path]) -> Iterator[tuple[str, Cursor]]:
    """By qualified name, or `.name` for a member of Tensor. `toolkit` has the headers that these include."""
    cccl = [folder / "cccl"] * (folder / "cccl").is_dir()
    entries = [name for name in ENTRIES.split() if any((top / name).exists() for top in (folder, *cccl))]
    builtin = subprocess.run(["g++", "-print-file-name=include"], capture_output=True, text=True).stdout
    folders = [folder, *cccl, *toolkit, sysconfig.get_path("include"), builtin.strip()]
    language = [
        "-xcuda",
        "-nocudainc",
        "-nocudalib",
        "--cuda-host-only",
        "-D__CUDACC__",
        "-includecuda_runtime.h",
    ]
    standard = "-std=c++20" if (folder / "torch/headeronly").is_dir() else "-std=c++17"
    arguments = [standard, "-ferror-limit=0", *(f"-I{path}" for path in folders)]
    unit = Index.create().parse(
        "all.cpp",
        [*arguments, *(language if "cub/cub.cuh" in entries else ())],
        [("all.cpp", "".join(f"#include <{name}>\n" for name in entries))],
        TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )
    for problem in unit.diagnostics:
        if problem.severity == problem.Fatal:
            raise SystemExit(str(problem))
    for name, function in functions(unit.cursor, ""):
        if Path(function.location.file.name).is_relative_to(folder):
            yield name, function


def functions(container: Cursor, scope: str) -> Iterator[tuple[str, Cursor]]:
    for child in container.get_children():
        try:
            kind, name = child.kind, child.spelling
        except ValueError:  # a kind of node that the bindings do not list
            continue
        if kind in CONTAINERS:
            inner = scope if is_transparent(child) else f"{scope}::{name}".removeprefix("::")
            inner = "at" if inner in ("c10", "torch") else inner
            if SCOPES.fullmatch(inner):
                yield from functions(child, inner)
        elif kind in FUNCTIONS and name.isidentifier() and is_wanted(child, container):
            if scope.startswith("at::Tensor"):
                yield f".{name}", child
            elif scope or name.startswith("cuda"):
                yield f"{scope}::{name}".removeprefix("::"), child


def is_wanted(function: Cursor, container: Cursor) -> bool:
    """A member counts inside its class. Named tensors went whole, and the table of names has them."""
    is_out_of_line = (
        container.kind == CursorKind.NAMESPACE and function.semantic_parent.kind != container.kind
    )
    is_private = function.access_specifier == AccessSpecifier.PRIVATE
    return not (is_out_of_line or is_private or "Dimname" in function.displayname)


def is_transparent(container: Cursor) -> bool:
    """`extern "C"`, or the inline namespace that holds cub's version."""
    return container.kind == CursorKind.LINKAGE_SPEC or container.spelling.startswith(("CUB_", "_V_"))


def parameters(function: Cursor) -> Iterator[Parameter]:
    declared = [child for child in function.get_children() if child.kind == CursorKind.PARM_DECL]
    for parameter in declared:
        if parameter.type.spelling.endswith("..."):
            yield from [Parameter("", "any", True)] * 12
        else:
            yield Parameter(parameter.spelling, kind_of(parameter.type), has_default(parameter))


def has_default(parameter: Cursor) -> bool:
    """The default comes after the name; an expression ahead of it is part of the type."""
    values = (child for child in parameter.get_children() if child.kind.is_expression())
    return any(value.extent.end.offset > parameter.location.offset for value in values)


def kind_of(declared: Type) -> str:
    plain = declared.get_canonical()
    if plain.kind in (TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE):
        plain = plain.get_pointee()
    name = plain.spelling if plain.kind == TypeKind.POINTER else plain.spelling.removeprefix("const ")
    name = re.sub(r"^(?:std|c10)::optional<(.*)>$", r"\1", name)
    return next((kind for kind, names in KINDS.items() if re.fullmatch(names, name)), "any")


def probes(overload: Overload) -> Iterator[list[str]]:
    """Two calls of each length that an overload takes: with no literal, and with one wherever it fits."""
    literals = [parameter.kind if parameter.kind in ("number", "text") else "" for parameter in overload]
    if overload and overload[-1].name == DEBUG_SWITCH:
        literals[-1] = "bool"
    calls = (call[:count] for call in ([""] * len(overload), literals) for count in range(len(overload) + 1))
    return (call for call in calls if takes(overload, call))


def is_lost(old: Overload, present: Collection[Overload]) -> bool:
    return any(not any(takes(overload, call) for overload in present) for call in probes(old))


def changed_signatures(
    old: Sequence[tuple[str, Path]], new: Sequence[Path], toolkit: Sequence[Path]
) -> Iterator[str]:
    """A row for each lost overload, with its last release, and for each present one of the same function."""
    present: dict[str, set[Overload]] = {}
    for folder in new:
        present.update(read_signatures(folder, toolkit))
    rows: dict[tuple[str, Overload], str] = {}
    for label, folder in old:
        for name, overloads in read_signatures(folder, toolkit).items():
            for overload in overloads if name in present else ():
                if is_lost(overload, present[name]):
                    rows[name, overload] = label
                    rows.update({(name, kept): "" for kept in present[name]})
    for (name, overload), label in sorted(rows.items()):
        yield f"{name}\t{label}\t{' '.join(map(str, overload))}\n"
