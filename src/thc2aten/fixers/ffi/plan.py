"""Drafts the port of the extensions that share files, and settles which of them are blocked."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from thc2aten.core.model import Edit, Site
from thc2aten.engine import Settings, stages
from thc2aten.engine.draft import Draft
from thc2aten.fixers.ffi import (
    binding,
    compiler,
    file_names,
    outdated,
    packaging,
    script_strings,
    toolkit_archives,
)
from thc2aten.fixers.ffi.draft import PORT, Blocked, Blocker, Port
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.native import steps, threads
from thc2aten.fixers.ffi.script import FfiScript, calls
from thc2aten.fixers.ffi.script_edits import ScriptPort, imports
from thc2aten.fixers.native.leftovers import leftovers
from thc2aten.project import Source


def groups(
    extensions: Sequence[FfiExtension], shared: Callable[[FfiExtension], set[Path]]
) -> list[list[FfiExtension]]:
    """The extensions, joined wherever their `shared` files meet."""
    found: list[tuple[list[FfiExtension], set[Path]]] = []
    for extension in extensions:
        files = shared(extension)
        joined = [(group, theirs) for group, theirs in found if not theirs.isdisjoint(files)]
        found = [(group, theirs) for group, theirs in found if theirs.isdisjoint(files)]
        members = [other for group, _ in joined for other in group]
        found.append(([*members, extension], files.union(*(theirs for _, theirs in joined))))
    return [group for group, _ in found]


def fate_sharing_files(extension: FfiExtension) -> set[Path]:
    """Extensions that have one of these in common are ported together or not at all."""
    return {*extension.files, *(setup.path for setup in packaging.setup_scripts(extension.script))}


def draft_port(group: Sequence[FfiExtension], settings: Settings) -> Port:
    draft = Port(group[0].project, settings)
    try:
        _port(draft, group)
    except Blocked as error:
        draft.block(error.blocker)
    return draft


def _port(draft: Port, group: Sequence[FfiExtension]) -> None:
    for extension in group:
        draft.block(*extension.blockers(), *binding.blockers(extension), *outdated.lost_flags(extension))
        draft.block(*file_names.blockers(extension))
        if compiler.has_openmp(extension.script):
            draft.run(partial(threads.blockers, files=extension.native_files), extension.native_files)
    files = list(dict.fromkeys(path for extension in group for path in extension.native_files))
    read_as_c = list(dict.fromkeys(path for extension in group for path in extension.read_as_c))
    overloaded = {
        path for extension in group if compiler.is_cpp(extension.script) for path in extension.files
    }
    steps.port(draft, files, read_as_c, overloaded)
    if draft.blockers:
        return
    for sharing in groups(group, lambda extension: {extension.script.path}):
        _port_script(draft, sorted(sharing, key=lambda extension: extension.script.call.start_byte))
    setups = {setup.path for extension in group for setup in packaging.setup_scripts(extension.script)}
    draft.run(partial(packaging.setup_edits, ported=[e.script.path for e in group]), sorted(setups))
    if not draft.blockers:
        renames = {old: new for extension in group for old, new in extension.renames.items()}
        renaming = Site(0, renames=list(renames.items()), path=group[0].script.path, rule=PORT)
        if not renames or not draft.settle(lambda: [renaming]):
            _block_leftovers(draft, [renames.get(path, path) for path in files])


def _port_script(draft: Port, extensions: Sequence[FfiExtension]) -> None:
    """Ports the extensions of one script, in its order."""
    parts = []
    for extension in extensions:
        module, place = binding.generate(extension, draft.project), packaging.layout_of(extension.script)
        draft.create(module.path, module.text)
        if place.committed_stub:
            text = packaging.stub_text(place, module.functions)
            draft.run(partial(packaging.stub_edits, text=text), [place.committed_stub])
        parts.append((extension, module, place))

    def ports(source: Source) -> list[ScriptPort]:
        scripts = (FfiScript(source, call) for call in calls(source))
        return [ScriptPort(*part, script) for part, script in zip(parts, scripts, strict=True)]

    path = [extensions[0].script.path]
    draft.run(
        lambda source: _merged(script_strings.edits(p.extension, p.script) for p in ports(source)), path
    )
    draft.run(lambda source: _merged(toolkit_archives.removals(port.script) for port in ports(source)), path)
    draft.run(
        lambda source: [*imports(ports(source)), *_merged(port.build() for port in ports(source))], path
    )


def _merged(edits: Iterable[Iterable[Edit]]) -> list[Edit]:
    """Extensions that share a variable make the same edit to it."""
    return list(dict.fromkeys(chain.from_iterable(edits)))


def _block_leftovers(draft: Port, files: Sequence[Path]) -> None:
    """Rehearse the ordinary rules on the result: any TH name that they leave blocks the port."""
    catalog = draft.settings.catalog
    for_th = {rule.id for word in catalog.words if word.startswith("TH") for rule in catalog.by_word[word]}
    active = (draft.settings.active & {*for_th, "thc-state-parameter"}) | {"th-api"}
    settings = draft.settings._replace(active=active)
    rehearsal = Draft(draft.project, settings)
    stages.ProjectStage(rehearsal, files).run()
    for path in files:
        alone = Draft(rehearsal.project, settings)
        left = stages.rewrite_file(alone, path)
        source = alone.alone(path)
        for site in (*left, *leftovers(source, settings, left)):
            if source.text.startswith("TH", site.offset):
                offset = rehearsal.first_offset(path, alone.first_offset(path, site.offset))
                draft.block(Blocker(path, offset, site.message))
