"""Replaces legacy includes by the headers that the code uses, and adds those that came indirectly.

This runs last in each file, so it sees the names that the other rules wrote.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, applies
from thc2aten.engine.guards import with_guards_weighed
from thc2aten.fixers.native import forwarders, header_uses
from thc2aten.fixers.native.header_uses import Uses
from thc2aten.fixers.native.include_layout import NEEDS_CUDA, Addition, place
from thc2aten.project import Source
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.known import legacy
from thc2aten.project.native import reach
from thc2aten.project.native.instantiation import enclosing_calls
from thc2aten.project.native.macro_scopes import may_be_spelled_out
from thc2aten.project.native.reach import Reach
from thc2aten.syntax import layout
from thc2aten.syntax.cpp.preprocess import Include

LEGACY, MISSING = "legacy-include", "missing-include"
# The header that defines each, and the one to include for it. cuBLAS brings the runtime, so it comes first.
_VERSION_MACROS = {
    **dict.fromkeys(("CUBLAS_VER_MAJOR", "CUBLAS_VERSION"), ("cublas_v2.h", "cublas_v2.h")),
    "CUDART_VERSION": ("cuda_runtime_api.h", "cuda_runtime.h"),
}
# <math.h> has every `abs` too, so it comes first.
_GLOBAL_MATHS = {**dict.fromkeys(("isnan", "isinf", "isfinite", "signbit"), "math.h"), "abs": "stdlib.h"}


def sites(source: Source, settings: Settings, wanted: Collection[str]) -> list[Site]:
    """`wanted` are the headers that applied fixes asked for. The fixed sites share one list of edits."""
    if not wanted and "include" not in source.words and source.words.isdisjoint(legacy.header_table().needs):
        return []
    fates = {
        include: fate
        for include in legacy_includes(source)
        if applies(LEGACY, source, include.start, settings)
        and (fate := _fate(source, include)) != include.header
    }
    edits = [_redirected(source, include, fate) for include, fate in fates.items() if fate]
    found = [_legacy_site(include, () if fate is None else edits) for include, fate in fates.items()]
    is_edited = bool(wanted) or any(fate is not None for fate in fates.values())
    if any(fate == "" and _is_unused(source, include.header) for include, fate in fates.items()):
        wanted = {*wanted, "ATen/ATen.h"}  # the table leaves out the names that this one gives
    lacking = [each for each in _additions(source, wanted) if each[0].header not in fates.values()]
    nesting = reach.nesting_includer(source) if lacking else None
    additions = []
    for addition, is_consequence in lacking:
        host = nesting or _c_host(source, addition)
        if is_consequence and is_edited and not host:
            additions.append(addition)
        elif applies(MISSING, source, addition.uses[0], settings):
            if not host:
                additions.append(addition)
            found.append(_missing_site(source, addition, host, edits))
    edits.extend(place(source, additions, [include for include, fate in fates.items() if fate == ""]))
    if edits and not any(site.edits for site in found):
        found.append(Site(0, edits))
    return [with_guards_weighed(source, site, settings)._replace(path=source.path) for site in found]


def legacy_includes(source: Source) -> Iterator[Include]:
    for include in source.code.includes:
        if legacy.is_legacy_header(include.header) and not source.project.includes.resolve(
            source.path, include.header, include.quoted
        ):
            yield include


def _fate(source: Source, include: Include) -> str | None:
    """The header to name instead. Empty if the line goes, and None if a person has to see to it."""
    if _is_asked_for(include):
        return include.header
    if _needs_namespace(source, include.header):
        return None
    moved = legacy.header_table().moved.get(include.header)
    successor = moved or forwarders.needed_target(source, include.header)
    if not successor and legacy.is_th_header(include.header):
        successor = _version_header(source, include) or _global_maths_header(source)
    if not successor:
        return "" if legacy.is_th_header(include.header) or _is_unused(source, include.header) else None
    newer = [set(other.conditions) for other in source.code.includes if other.header == successor]
    if any(conditions <= set(include.conditions) for conditions in newer):
        return ""
    is_chosen = moved and newer and include.conditions  # by the project, between the old place and the new
    return include.header if is_chosen else successor


def _is_unused(source: Source, header: str) -> bool:
    """Whether no file of the translation units has a name that a vanished header gave beyond ATen's."""
    names = legacy.vanished_header_names().get(header)
    if names is None:
        return False
    for name in names:
        for user in source.mentioning(name):
            code = user.code
            uses = (at for at in code.find(name) if not code.is_member(at) and code.qualifier(at) != "std")
            if any(True for _ in uses) or code.is_mentioned_unread(name):
                return False
    return True


def _version_header(source: Source, include: Include) -> str | None:
    """The header of a version macro that came with THC. Without it, `#if` would take the macro for 0."""
    if "THC" not in include.header:
        return None
    given = reach.of_source(source, include.conditions) | reach.implicit(source)
    for macro, (declaring, header) in _VERSION_MACROS.items():
        if declaring not in given.surely:
            directives = (each for user in source.mentioning(macro) for each in user.code.directives)
            if any(macro in directive.argument for directive in directives):
                return header
    return None


def _global_maths_header(source: Source) -> str | None:
    """TH included C's headers, as ATen does. With <cmath> alone, `abs` takes an int and `isnan` fails."""
    if source.is_c or source.code.is_cuda:
        return None
    if any(source.is_written_as(offset, "at") for offset in source.code.find("Tensor")):
        return None  # the file gets ATen's header for that
    if "ATen/core/Tensor.h" in reach.of_source(source).surely:
        return None
    for name, header in _GLOBAL_MATHS.items():
        hosts = (user for user in source.mentioning(name) if not user.code.is_cuda and not user.is_c)
        if any(any(host.callees(name)) for host in hosts):
            return header
    return None


def _is_asked_for(include: Include) -> bool:
    """Whether the compiler chooses by `__has_include`, of this header or of its new place."""
    places = (include.header, legacy.header_table().moved.get(include.header, include.header))
    tests = "".join(include.conditions).replace(" ", "")
    return any(f"__has_include(<{place}>)" in tests for place in places)


def _needs_namespace(source: Source, header: str) -> bool:
    """Whether the code has a global name of the header's, which the moved header no longer declares."""
    for name in legacy.header_table().namespaced.get(header, ()):
        for user in source.mentioning(name):
            if any(user.is_written_as(offset, "") for offset in user.code.find(name)):
                return not user.opens("at::cuda")
    return False


def _redirected(source: Source, include: Include, successor: str) -> Edit:
    if include.header not in legacy.header_table().moved_lately:
        return Edit(include.name_start + 1, include.end - 1, successor)
    text, start = source.text, include.start
    end = len(text[: include.line_end].rstrip("\r"))
    lines = [
        f"#if __has_include(<{successor}>)",
        f"#include <{successor}>",
        "#else",
        text[start:end],
        "#endif",
    ]
    return Edit(start, end, (layout.newline(text, start) + layout.indentation(text, start)).join(lines))


def _legacy_site(include: Include, edits: Sequence[Edit]) -> Site:
    folder, _, name = include.header.partition("/")
    if folder == "THC" and name in forwarders.TARGETS:
        message = f"{include.header} is a forwarder marked for removal"
        return Site(include.start, edits, message, severity="warning", rule=LEGACY)
    message, table = f"{include.header} is gone", legacy.header_table()
    if not edits and include.header in table.namespaced:
        message += f"; {table.moved[include.header]} has what is left of it, inside at::cuda"
    return Site(include.start, edits, message, rule=LEGACY)


def _c_host(source: Source, addition: Addition) -> Source | None:
    """An includer that a header of C++ would break. Uses behind an `#if` may be for C++ alone."""
    header = addition.header
    is_cpp = "." not in header or header.startswith(("ATen/", "c10/", "thrust/", legacy.HELPER_PREFIX))
    if is_cpp and not all(map(source.code.conditions_at, addition.uses)):
        return reach.c_includer(source)
    return None


def _missing_site(source: Source, addition: Addition, host: Source | None, edits: Sequence[Edit]) -> Site:
    offset = addition.uses[0]
    needs = f"{source.code.after(offset).text or 'this'} needs <{addition.header}>"
    if host and host.is_c:
        return Site(offset, message=f"{needs}, but {host.path.name} includes this file as C", rule=MISSING)
    if host:
        message = f"{needs}; add that to {host.path.name}, which includes this file inside braces"
        return Site(offset, message=message, rule=MISSING)
    return Site(offset, edits, f"{needs}, which no longer comes indirectly", rule=MISSING)


def _additions(source: Source, wanted: Collection[str]) -> Iterator[tuple[Addition, bool]]:
    """Each header to add, and whether that follows from our own edits."""
    own = reach.of_source(source) | reach.implicit(source)
    is_unit = source.path.suffix in TRANSLATION_UNITS
    uses = header_uses.declared(source, _provider(source, own, bool(own.lost or wanted)))
    if not (uses or own.lost or wanted):
        return
    around = reach.from_includers(source)
    context = around or Reach()
    if lost := own.lost | context.lost:
        uses = header_uses.after_loss(source, lost, own.surely)
    elif not wanted:
        is_native = (around or is_unit) and (source.code.is_cuda or source.uses_torch)
        if not is_native or reach.may_go_to_nvrtc(source):
            return
    for header in sorted(set(wanted) - own.surely):
        uses.setdefault(header, header_uses.of_wanted(source, header))
    lacking = {
        declaring: offsets
        for declaring, offsets in uses.items()
        if _lacks(source, declaring, offsets, context._replace(lost=lost), declaring in wanted)
    }
    for addition in _fewest(source, lacking):
        yield addition, bool(lost) or addition.header in wanted


def _provider(source: Source, own: Reach, is_edited: bool) -> Callable[[str], bool]:
    """Rules headers out by the file's own includes, which spares most files a look at their includers."""
    if is_edited:
        return own.surely.__contains__
    is_unit = source.path.suffix in TRANSLATION_UNITS
    may_have_lost = own.unknown and not is_unit and source.path in source.project.includes.near_legacy
    return own.maybe.__contains__ if may_have_lost else own.may_give


def _spelling(source: Source, declaring: str) -> str:
    spellings = legacy.header_table().spellings.get(declaring, [declaring])
    if source.is_c:
        return spellings[-1]
    if "std::" in source.code.mask or not reach.c_includer(source):
        return spellings[0]
    return declaring if declaring == "cuda_runtime_api.h" else spellings[-1]  # cuda_runtime.h has templates


def _lacks(source: Source, declaring: str, offsets: list[int], context: Reach, is_wanted: bool) -> bool:
    """Where our edits take a header away or call for it, it must surely be there; elsewhere, possibly."""
    code, header, is_ours = source.code, _spelling(source, declaring), is_wanted or context.lost
    if source.is_c and header.startswith(("ATen/", "c10/")):
        return False
    # A macro's names are needed where it is used, which may be after later includes.
    first = min((offset for offset in offsets if not code.macro_at(offset)), default=len(code.text))
    if first == len(code.text) and not is_ours and source.path.suffix not in TRANSLATION_UNITS:
        return False
    ahead = [include for include in code.includes if include.start < first]
    conditions = set.intersection(*(set(code.conditions_at(offset)) for offset in offsets))
    given = reach.ahead_of(source, first, conditions) | reach.implicit(source) | context
    if _comes_under_nvcc(declaring, given):
        return False
    if not is_ours:
        is_for_cpu = not code.is_cuda and "cuda_runtime_api.h" not in given.surely
        if is_for_cpu and NEEDS_CUDA.match(header) and all(_may_be_dropped(source, at) for at in offsets):
            return False
        return not given.may_give(declaring) and not _are_declared_ahead(source, offsets)
    # A header that the file names, under whatever condition, is not added again.
    named = {include.header for include in ahead if not legacy.is_legacy_header(include.header)}
    if header.startswith(legacy.HELPER_PREFIX):
        named = {each.rpartition("/")[2] for each in named}
    if (header if context.lost and header == "ATen/ATen.h" else declaring) in given.surely | named:
        return False
    return not (declaring in given.maybe and declaring in reach.beside_lost(source))


def _may_be_dropped(source: Source, offset: int) -> bool:
    """Whether a macro may drop a name: one that is unused, that quotes it, or that is empty without CUDA."""
    if may_be_spelled_out(source, source.code.at(offset)):
        return True
    if macro := source.code.macro_at(offset):
        return sum(1 for _ in source.code.find(macro.name)) <= 1 and not any(source.callers(macro.name))
    for call in enclosing_calls(source.code.at(offset)):
        if any(not owner.code.body_spelling(macro) for owner, macro in source.macros(call.name)):
            return True
    return False


def _are_declared_ahead(source: Source, offsets: list[int]) -> bool:
    """Whether each name has a `class Tensor;`, with which a header does without the definition."""
    code = source.code
    names = (code.after(at + len(word)) for word in ("class", "struct") for at in code.find(word))
    declared = {name.text for name in names if code.after(name.end).text == ";"}
    return all(code.after(offset).text in declared for offset in offsets)


def _comes_under_nvcc(declaring: str, given: Reach) -> bool:
    """Whether torch's headers bring it under nvcc. `float.h` comes by a detour, so only as it does today."""
    if declaring == "float.h" and given.lost <= forwarders.TARGETS.keys():
        return {".cu", "ATen/core/Tensor.h"} <= given.maybe
    return declaring == "cuda_fp16.h" and {".cu", "c10/util/Half.h"} <= given.maybe


def _fewest(source: Source, lacking: Uses) -> Iterator[Addition]:
    """One addition for each header, unless another of them brings all that it is needed for."""
    chosen: dict[str, Uses] = {}
    for declaring, offsets in lacking.items():
        chosen.setdefault(_spelling(source, declaring), {})[declaring] = offsets
    places = {header: sorted(chain(*uses.values())) for header, uses in chosen.items()}
    unconditional = [h for h in chosen if not all(map(source.code.conditions_at, places[h]))]
    # What one of thrust's headers brings of another shrinks from release to release.
    dependable = [header for header in unconditional if not header.startswith("thrust/")]
    for header in sorted(chosen):
        others = (h for h in dependable if h != header and h not in reach.of_header(header).surely)
        if not any(chosen[header].keys() <= reach.of_header(other).surely for other in others):
            yield Addition(header, places[header])
