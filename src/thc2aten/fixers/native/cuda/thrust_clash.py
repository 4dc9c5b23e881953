"""Code that clashes with what the thrust and cub of CUDA 13 bring along."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source, Type, wording
from thc2aten.project.native import mentions, types
from thc2aten.syntax.cpp import nodes

_OF_LIBCUDA = ("thrust::pair", "thrust::tuple", "cuda::std::")


@on_file("nvtx3", "shared_ptr")
def thrust_clash(source: Source, settings: Settings) -> Iterator[Site]:
    if source.sees_header(_is_thrusts):
        yield from _own_nvtx(source)
        yield from _shared_pointers(source)


def _is_thrusts(header: str) -> bool:
    return header.startswith(("thrust/", "cub/"))


def _own_nvtx(source: Source) -> Iterator[Site]:
    """Later copies of nvtx3.hpp define a macro by which they give way to each other."""
    code = source.code
    opened = [offset for offset in code.find("nvtx3") if code.after(offset + len("nvtx3")).text == "{"]
    if opened and not mentions.in_file(source, "NVTX3_CPP_DEFINITIONS_V1_0"):
        if not wording.scripts_with(source.project, "CCCL_DISABLE_NVTX", "NVTX_DISABLE"):
            message = (
                "cub brings its own nvtx3, which clashes with this copy: compile with -DCCCL_DISABLE_NVTX"
            )
            yield Site(opened[0], message=message)


def _shared_pointers(source: Source) -> Iterator[Site]:
    """libstdc++ calls `__to_address` unqualified, and such a type lets it find that of `cuda::std` too."""
    for offset in source.callees("std::shared_ptr<"):
        for argument in nodes.template_arguments(source.code.at(offset))[:1]:
            kind = types.named_type(source, argument)
            if not kind or not _mentions_libcuda(kind):
                continue
            if any(mentions.in_file(owner, "unique_ptr") for owner, _ in source.declarations(kind.name)):
                message = (
                    "a unique_ptr to this type no longer converts to a shared_ptr, as its thrust arguments "
                    "make __to_address ambiguous: pass the shared_ptr `p.release(), p.get_deleter()`"
                )
                yield Site(offset, message=message, severity="warning")


def _mentions_libcuda(kind: Type | None) -> bool:
    return bool(kind and (kind.name.startswith(_OF_LIBCUDA) or any(map(_mentions_libcuda, kind.arguments))))
