"""The order in which the native files of an extension are rewritten."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.draft import Port
from thc2aten.fixers.ffi.native import dialect, linkage, macros, messages, pointers, refusals, tensors
from thc2aten.fixers.ffi.native.th_table import HEADERS
from thc2aten.project import Source
from thc2aten.project.files.text import TRANSLATION_UNITS
from thc2aten.project.known.legacy import helper_text
from thc2aten.syntax import layout


def port(draft: Port, files: Sequence[Path], read_as_c: Sequence[Path], overloaded: Collection[Path]) -> None:
    """`read_as_c` are the files that were written as C. The `overloaded` had C++'s maths all the same."""
    c_files = [source.path for source in draft.project.sources(read_as_c) if dialect.is_c(source)]
    names = dialect.keyword_names(draft.project.sources(c_files))
    draft.run(partial(dialect.keywords, names=names), c_files)
    draft.run(partial(refusals.blockers, files=c_files), c_files)
    c_units = [path for path in c_files if path.suffix == ".c"]
    draft.run(partial(linkage.prototypes, files=files), c_units)
    draft.run(partial(linkage.shared_constants, files=files), c_units)
    draft.run(pointers.conversions, c_files)
    # A header that a kernel includes has been read as C++ too.
    units = [path for path in files if path.suffix in TRANSLATION_UNITS and path not in c_files]
    shared = {header for path in units for header in draft.project.includes.below(path)}
    draft.run(dialect.maths, [path for path in c_files if path not in shared and path not in overloaded])
    for step in (dialect.returns, dialect.own_calls):
        draft.run(step, [path for path in c_files if path not in shared])
    for preparation in (macros.generic_checks, macros.device_checks, messages.shapes, messages.formats):
        draft.run(preparation, files)
    draft.run(partial(tensors.port, settings=draft.settings), files)
    before = None
    while draft.project is not before:  # a macro may hand its state to another
        before = draft.project
        draft.run(partial(macros.unread_states, files=files), files)
    draft.run(dialect.jumps, files)
    draft.run(partial(linkage.c_linkage, files=files), read_as_c)
    draft.run(linkage.includes_outside_c_linkage, files)
    draft.run(linkage.includes_above_macros, c_files)
    for helper, helpers in HEADERS.items():
        users = [s for s in draft.project.sources(files) if any(_calls_helper(s, name) for name in helpers)]
        draft.run(partial(_include, helper), [source.path for source in users])
        for source in users:
            if not draft.project.holds(header := source.path.with_name(helper)):
                draft.create(header, helper_text(helper, layout.newline(source.text)))


def _calls_helper(source: Source, name: str) -> bool:
    return source.may_contain(f"thc2aten::{name}") and f"thc2aten::{name}" in source.code.mask


def _include(helper: str, source: Source) -> Iterator[Edit]:
    yield linkage.include_first(source, f'"{helper}"')
