"""Drafts the port of the extensions that share files, and settles which of them are blocked."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from thc2aten.catalog import load_catalog
from thc2aten.engine.rules import Settings
from thc2aten.engine.run import migrate_project
from thc2aten.model import Edit
from thc2aten.port.draft import Blocked, Blocker, Draft
from thc2aten.port.ffi import binding, packaging, shell
from thc2aten.port.ffi.binding import Binding
from thc2aten.port.ffi.extension import Extension
from thc2aten.port.ffi.script import calls
from thc2aten.port.ffi.script_edits import ScriptPort
from thc2aten.port.native import steps
from thc2aten.project.source import Source


def groups(
    extensions: Sequence[Extension], shared: Callable[[Extension], set[Path]]
) -> list[list[Extension]]:
    """The extensions, joined wherever their `shared` files meet."""
    found: list[list[Extension]] = []
    for extension in extensions:
        files = shared(extension)
        joined = [group for group in found if any(files & shared(other) for other in group)]
        found = [group for group in found if group not in joined]
        found.append([*(other for group in joined for other in group), extension])
    return found


def fate_sharing_files(extension: Extension) -> set[Path]:
    """Extensions that have one of these in common are ported together or not at all."""
    return {*extension.files, *(setup.path for setup in packaging.setup_scripts(extension.script))}


def draft_port(group: Sequence[Extension]) -> Draft:
    draft = Draft(group[0].project)
    try:
        _port(draft, group)
    except Blocked as error:
        draft.block(error.blocker)
    return draft


def _port(draft: Draft, group: Sequence[Extension]) -> None:
    for extension in group:
        script = extension.script
        if len(calls(script.source)) > 1:
            raise script.blocked(script.call, "this script makes several extensions; give each its own")
        draft.blockers += [*extension.blockers(), *binding.blockers(extension)]
    files = list(dict.fromkeys(path for extension in group for path in extension.native_files))
    steps.port(draft, files, list(dict.fromkeys(path for extension in group for path in extension.read_as_c)))
    if draft.blockers:
        return
    for extension in group:
        _port_build(draft, extension, binding.generate(extension, draft.project))
    setups = {setup.path for extension in group for setup in packaging.setup_scripts(extension.script)}
    draft.run(partial(packaging.setup_edits, ported=[e.script.path for e in group]), sorted(setups))
    if not draft.blockers:
        _block_leftovers(draft, files)


def _port_build(draft: Draft, extension: Extension, module: Binding) -> None:
    place = packaging.layout_of(extension.script)
    draft.renames.update(extension.renames)
    draft.creates[module.path] = module.text
    if place.committed_stub:
        text = packaging.stub_text(place, module.functions)
        draft.run(partial(packaging.stub_edits, text=text), [place.committed_stub])
    script_port = partial(ScriptPort, extension, module, place)
    draft.run(lambda source: script_port(source).strings(), [extension.script.path])
    draft.run(lambda source: script_port(source).build(), [extension.script.path])


def _block_leftovers(draft: Draft, files: Sequence[Path]) -> None:
    """Rehearse the ordinary rules on the result: any TH name that they leave blocks the port."""
    project = draft.result()
    old_names = {draft.renames.get(path, path): path for path in files}
    active = frozenset(
        rule.id for rule in load_catalog().rules.values() if not rule.fixer.startswith("port.")
    )
    outcome = migrate_project(project, list(old_names), Settings(active), jobs=1, progress=None)
    for finding in outcome.findings:
        source = project.source(finding.path)
        is_th = finding.source_line[finding.column - 1 :].startswith("TH")
        if source and is_th and not finding.fixed and finding.path in old_names:
            starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", source.text))]
            offset = starts[finding.line - 1] + finding.column - 1
            draft.block(Blocker(old_names[finding.path], offset, finding.message))


def shell_edits(ported: Sequence[Extension]) -> Iterator[Edit]:
    compiles = [
        command for extension in ported for kernel in extension.kernels for command in kernel.commands
    ]
    scripts: dict[Path, Source] = {command.source.path: command.source for command in compiles}
    for path, source in scripts.items():
        yield from (edit._replace(path=path) for edit in shell.without(source, compiles))
