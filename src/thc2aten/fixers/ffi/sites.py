"""The findings of the ffi port: one fix for each extension, or all that blocks it."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.engine import Settings
from thc2aten.engine.suppressions import is_suppressed
from thc2aten.fixers.ffi import cffi_uses, outdated, packaging, plan
from thc2aten.fixers.ffi.build_files.rewriting import build_edits
from thc2aten.fixers.ffi.draft import PORT, Blocked, Port
from thc2aten.fixers.ffi.extension import FfiExtension
from thc2aten.fixers.ffi.script import FfiScript, calls
from thc2aten.fixers.ffi.users import ffi_imports
from thc2aten.project import Project, Source
from thc2aten.project.builds import jobs
from thc2aten.project.guards.passage import Passage
from thc2aten.project.guards.python import passage
from thc2aten.project.known import legacy
from thc2aten.project.python import imports
from thc2aten.syntax.layout import line_start

OUTDATED = "ffi-outdated"
_NAMESPACE = re.compile(r"(?:at|torch)::")
_HEADER = re.compile(r"(?:ATen|torch)/")


def sites(project: Project, selected: Collection[Path], settings: Settings) -> Iterator[Site]:
    users = []
    for source in project.containing("ffi"):
        passages = {passage(source, s) for s in ffi_imports(source)}
        if Passage.TAKEN in passages:
            users.append(source)
        elif Passage.UNSURE in passages:
            message = "torch.utils.ffi is gone, and this test may not keep today's releases from it"
            yield _other_use(source)._replace(message=message, severity="warning")
    extensions = [FfiExtension(FfiScript(source, call)) for source in users for call in calls(source)]
    stubs = {extension: _stub(extension) for extension in extensions}
    rewritten = {path for stub in stubs.values() for path in stub}
    for source in users:
        if not calls(source) and source.path in selected and source.path not in rewritten:
            yield _other_use(source)
    # A build file that builds several extensions is edited once, for all that can be ported.
    for family in plan.groups(extensions, lambda e: plan.fate_sharing_files(e) | e.build_files):
        related = [path for e in family for path in (*sorted(plan.fate_sharing_files(e)), *stubs[e])]
        related += [path for e in family for path in _dependents(e) if path in selected]
        if any(path in selected for path in (*related, *(p for e in family for p in e.build_files))):
            yield from _family_sites(family, extensions, related, settings)


def _dependents(extension: FfiExtension) -> Iterator[Path]:
    """The modules that import it and the files that run its script, whose fixes follow from its port."""
    script = extension.script
    for job in jobs.jobs(extension.project):
        if any(jobs.python_script(command) == script.path for command in job.commands):
            yield from job.files
    try:
        parts = script.name.split(".")
    except Blocked:
        return
    for source in extension.project.containing(parts[-1]):
        if any(set(parts) <= set(path.split(".")) for path in imports.paths(source)):
            yield source.path


def _stub(extension: FfiExtension) -> list[Path]:
    try:
        stub = packaging.layout_of(extension.script).committed_stub
    except Blocked:
        return []
    return [stub] if stub else []


def _other_use(source: Source) -> Site:
    offset = next(source.module.nodes("identifier", within=ffi_imports(source)[0])).start_byte
    if source.path.name == "__init__.py" and any(source.module.identifiers("_wrap_function")):
        message = "no build script makes this torch.utils.ffi wrapper any more; delete its folder"
        return Site(offset, message=message, path=source.path, rule=OUTDATED)
    return Site(
        offset, message="torch.utils.ffi is gone, and this use of it has no automatic port", path=source.path
    )


def _family_sites(
    family: Sequence[FfiExtension],
    everything: Sequence[FfiExtension],
    related: Sequence[Path],
    settings: Settings,
) -> Iterator[Site]:
    ported: list[FfiExtension] = []
    fixes: list[Site] = []
    for group in plan.groups(family, plan.fate_sharing_files):
        draft = plan.draft_port(group, settings)
        if draft.blockers or any(
            is_suppressed(e.script.source, PORT, e.script.call.start_byte) for e in group
        ):
            yield from _blocked_sites(group, draft, everything)
        else:
            ported += group
            fixes.append(draft.as_site())
    edits = [*(edit for fix in fixes for edit in fix.edits), *build_edits(ported)]
    edits += (edit for extension in ported for edit in cffi_uses.removals(extension.script))
    for extension in ported:
        script = extension.script
        yield Site(
            script.call.start_byte,
            edits,
            f"{script.name} is built with torch.utils.ffi; it becomes a C++ extension",
            notice=_ignored_notice(extension),
            path=script.path,
            creates=[file for fix in fixes for file in fix.creates],
            renames=[names for fix in fixes for names in fix.renames],
            related=related,
        )
        yield from (site._replace(related=related, rule=OUTDATED) for site in outdated.lines(extension))


def _ignored_notice(extension: FfiExtension) -> str:
    """Some projects ignore `*.cpp`, which used to be what Cython generated."""
    project = extension.project
    folders = {folder for path in extension.headers for folder in project.folders_above(path)}
    for ignore in project.sources(folder / ".gitignore" for folder in sorted(folders)):
        if "*.cpp" in ignore.text.split():
            name = ignore.path.relative_to(project.root)
            return f"{name} ignores *.cpp, so add the new sources with `git add -f`"
    return ""


def _unlisted(extension: FfiExtension, everything: Sequence[FfiExtension]) -> Iterator[Path]:
    """The TH code below a script that no extension claims. It may be pasted in, or named by code."""
    project = extension.project
    claimed = {path for other in everything for path in other.native_files}
    below = (path for path in project.files("c++") if path.is_relative_to(extension.script.folder))
    for source in project.sources(path for path in below if path not in claimed):
        names = filter(legacy.is_th_name, source.words)
        if any(list(source.code.find(name)) for name in names) and not _uses_aten(source):
            yield from (source.path, *project.includes.below(source.path))


def _uses_aten(source: Source) -> bool:
    code = source.code
    return bool(_NAMESPACE.search(code.mask)) or any(_HEADER.search(each.header) for each in code.includes)


def _blocked_sites(
    group: Sequence[FfiExtension], draft: Port, everything: Sequence[FfiExtension]
) -> Iterator[Site]:
    files = sorted({path for extension in group for path in plan.fate_sharing_files(extension)})
    frozen = [*files, *(path for extension in group for path in _unlisted(extension, everything))]
    project = group[0].project
    by_line = {}
    for blocker in sorted(draft.blockers, reverse=True):
        for source in project.sources([blocker.path]):
            by_line[blocker.path, line_start(source.text, blocker.offset)] = blocker
    for blocker in by_line.values():
        yield Site(
            blocker.offset,
            message=f"blocks the port: {blocker.message}",
            path=blocker.path,
            related=files,
            freezes=frozen,
        )
    for extension in group:
        message = "this torch.utils.ffi extension cannot be ported whole, so its files are left as they are"
        yield Site(
            extension.script.call.start_byte,
            message=message,
            path=extension.script.path,
            related=files,
            freezes=frozen,
        )
