"""From paths to findings and a patch. Writes nothing."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.changes import Change
from thc2aten.core.errors import Thc2atenError
from thc2aten.core.model import Finding, Skip
from thc2aten.engine import Settings
from thc2aten.engine.catalog import Rule, load_catalog
from thc2aten.engine.settings import SettingsOf
from thc2aten.migration.project import ProjectResult, migrate_project
from thc2aten.migration.workers import Progress
from thc2aten.project import Project, Text
from thc2aten.project.age import written_for
from thc2aten.project.age.dating import Mark, Release, parse_release
from thc2aten.project.builds.programs import scripts_without_ending
from thc2aten.project.files.config import Config
from thc2aten.project.files.discovery import Finder, is_worktree, repository_root
from thc2aten.project.known.toolkit import Toolkit, parse_toolkit
from thc2aten.project.project import SecondOpinion

StrPath = str | os.PathLike[str]


class Request(NamedTuple):
    paths: Sequence[StrPath]
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    exclude: Sequence[str] = ()
    rules: Sequence[StrPath] = ()
    unsafe_fixes: bool = False
    hints: bool = False
    jobs: int | None = None
    second_opinion: SecondOpinion | None = None
    progress: Progress | None = None
    from_torch: str | None = None
    cuda: str | None = None
    seen: frozenset[tuple[str, str]] = frozenset()  # as in Settings


class NamedFolder(NamedTuple):
    path: Path
    migrated: Project
    cuda: Toolkit


class Migration(NamedTuple):
    findings: list[Finding]
    skipped: list[Skip]
    base: Path  # the folder that the patch applies in
    changes: list[Change]
    files_read: int
    ages: list[tuple[Path, Mark]]  # a folder, and the line that dates it
    rules: dict[str, Rule]  # those of the findings
    folders: list[NamedFolder]

    @property
    def contents(self) -> dict[Path, bytes | None]:
        """What each changed file is to hold. None for one that goes."""
        gone: dict[Path, bytes | None] = {old: None for old, _, _ in self.changes if old}
        return gone | {new: revision.text.encode("latin-1") for _, new, revision in self.changes}

    @property
    def patch(self) -> bytes:
        from thc2aten.output.patch import unified_diff

        for change in self.changes:
            for path in filter(None, change[:2]):
                if not path.is_relative_to(self.base):
                    folder = os.path.commonpath([self.base, *(p for c in self.changes for p in c[:2] if p)])
                    raise Thc2atenError(
                        f"{path} must change too, and a patch for {self.base} cannot reach it. "
                        f"Run the command from {folder}"
                    )
        return unified_diff(
            self.changes, self.base, git_renames=repository_root(self.base) in (None, self.base)
        )


def run(request: Request) -> Migration:
    here = Path(os.path.realpath(os.getcwd()))
    paths = [_resolved(path) for path in request.paths or ["."]]
    from_torch = _release(request.from_torch)
    total, read, ages = ProjectResult([], [], []), 0, []
    rules: dict[str, Rule] = {}
    folders: list[NamedFolder] = []
    for root, members in _by_project(paths).items():
        finder = Finder(root, members, [(here, pattern) for pattern in request.exclude])
        settings_of = _settings_by_file(request, finder)
        files, skipped = finder.selection()
        project = Project(finder, request.second_opinion, from_torch=from_torch)
        outcome = migrate_project(project, files, settings_of, request.jobs, request.progress)
        total.findings.extend(outcome.findings)
        total.changes.extend(outcome.changes)
        # A fix that spans files takes ignored ones too.
        edited = {change.old_path for change in outcome.changes}
        passed_over = (skip for skip in skipped if skip.failed or skip.path not in edited)
        total.skipped.extend(sorted({*outcome.skipped, *passed_over}))
        read += len(files)
        rules |= {f.rule: settings_of(f.path).catalog.rules[f.rule] for f in outcome.findings}
        reported = dict.fromkeys(finding.path for finding in outcome.findings)
        total.skipped.extend(written_for.passed_over(project, reported))
        ages += written_for.inferred(project, filter(project.holds, reported))
        if named := [path for path in members if path.is_dir()]:
            total.skipped.extend(skip for path in named for skip in scripts_without_ending(project, path))
            migrated = _migrated(project, outcome.changes)
            folders += (NamedFolder(path, migrated, settings_of(path / "any").cuda) for path in named)
    base = here if all(path.is_relative_to(here) for path in paths) else _common_folder(paths)
    return Migration(total.findings, total.skipped, base, total.changes, read, ages, rules, folders)


def project_roots(request: Request) -> list[Path]:
    """The projects that hold the paths. A path need not exist, since a port may have renamed it."""
    paths = [Path(path) for path in request.paths or ["."]]
    existing = [path if os.path.lexists(path) else path.parent for path in paths]
    return list(_by_project([_resolved(path) for path in existing if os.path.lexists(path)]))


def build_lines(migration: Migration, start: Path) -> list[str]:
    """What builds the folders that were named, once they are migrated, in a shell that stands at `start`."""
    if not migration.folders:  # a hook names files
        return []
    from thc2aten.output.route import lines

    found = (line for path, project, cuda in migration.folders for line in lines(project, path, start, cuda))
    return list(dict.fromkeys(found))


def _migrated(project: Project, changes: Sequence[Change]) -> Project:
    """The project after the changes. It shares all that has been read of the other files."""
    gone: dict[Path, Text | None] = {old: None for old, _, _ in changes if old}
    texts = {new: project.as_text(new, revision.text) for _, new, revision in changes}
    return project.changed(gone | texts) if changes else project


def _release(text: str | None) -> Release | None:
    try:
        return None if text is None else parse_release(text)
    except ValueError:
        raise Thc2atenError(f"--from-torch takes a release such as 1.4, not {text!r}") from None


def _resolved(path: StrPath) -> Path:
    """The real path, except that a link to a file stays a link."""
    if not os.path.lexists(path):
        raise Thc2atenError(f"{os.fspath(path)}: no such file or folder")
    if os.path.isdir(path):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(Path(path).parent)) / Path(path).name


def _common_folder(paths: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([path if os.path.isdir(path) else path.parent for path in paths]))


def _by_project(paths: Sequence[Path]) -> dict[Path, list[Path]]:
    groups: dict[Path | None, list[Path]] = {}
    roots = {path: repository_root(path) for path in paths}
    for path, root in roots.items():
        # A submodule named beside its parent goes with it, or two fixes could each rewrite one file.
        around = (other for other in reversed(root.parents) if other in roots.values()) if root else iter(())
        groups.setdefault(root if root and is_worktree(root) else next(around, root), []).append(path)
    projects: dict[Path, list[Path]] = {}
    for root, members in groups.items():
        common = root or _common_folder(members)
        # Unrelated folders have only the top of the disk in common, which is nobody's project.
        for path in members:
            projects.setdefault(common if common.parent != common else _common_folder([path]), []).append(
                path
            )
    return projects


def _settings_by_file(request: Request, finder: Finder) -> SettingsOf:
    """Each file goes by its nearest configuration."""
    known: dict[Path | None, Settings] = {}

    def settings_of(path: Path) -> Settings:
        config = next(iter(finder.configs.at(path.parent)), Config())
        if config.path not in known:
            known[config.path] = _settings(request, config)
        return known[config.path]

    settings_of(finder.root / "any")  # a wrong option is an error even where there is no file
    return settings_of


def _settings(request: Request, config: Config) -> Settings:
    folders = [Path(folder).absolute() for folder in request.rules]
    folders += [config.path.parent / folder for folder in config.rules if config.path]
    rule_folders = tuple(dict.fromkeys(Path(os.path.normpath(folder)) for folder in folders))
    catalog = load_catalog(rule_folders)
    for rule_id in (*config.select, *config.ignore):
        catalog.get(rule_id, f"{config.path}: ")
    selected = {catalog.get(rule_id).id for rule_id in request.select or config.select}
    ignored = {catalog.get(rule_id).id for rule_id in request.ignore} | (
        set(config.ignore) - set(request.select)
    )
    hints = request.hints or config.hints
    active = selected or {rule.id for rule in catalog.rules.values() if hints or rule.severity != "hint"}
    cuda = config.cuda if request.cuda is None else parse_toolkit(request.cuda, "--cuda")
    unsafe = request.unsafe_fixes or config.unsafe_fixes
    only_where_seen = frozenset(() if selected else {rule for rule, _ in request.seen} - active)
    active = (active | only_where_seen) - ignored
    return Settings(
        frozenset(active), unsafe, rule_folders, cuda, frozenset(selected), request.seen, only_where_seen
    )
