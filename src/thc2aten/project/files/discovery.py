"""Finds the project, and the source files under a path."""

import os
import re
from collections.abc import Container, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from thc2aten.core.model import Skip
from thc2aten.project.files import build_output, ignoring
from thc2aten.project.files.config import Configs
from thc2aten.project.files.included import included_among
from thc2aten.project.files.text import language_of
from thc2aten.project.known.legacy import HELPER_PREFIX

OUTSIDE = "is outside the project"

_NEVER_SOURCES = {".git", ".hg", ".svn", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
# A folder that holds one of these files is what the value says.
_MARKERS = {
    "pyvenv.cfg": "a virtual environment",
    "conda-meta": "a conda environment",
    "cuda_runtime_api.h": "a vendored copy of CUDA",
}
_VENDORED = {
    "ATen": ("torch", "ATen.h"),
    "c10": ("torch", "macros/Macros.h", "util/Exception.h"),
    "torch": ("torch", "csrc", "extension.h"),
    "TH": ("torch", "TH.h"),
    "THC": ("torch", "THCGeneral.h", "THCGeneral.h.in"),
    "Eigen": ("Eigen", "Core", "src"),
    "thrust": ("thrust", "version.h"),
    "cub": ("cub", "cub.cuh"),
    "pybind11": ("pybind11", "pybind11.h", "include/pybind11/pybind11.h"),
}
_PEEK_FOLDERS = 200
_LIBRARY_HEADER_BYTES = 40_000  # a project's own wrapper of that name is far smaller


class Listing(NamedTuple):
    files: list[Path]  # real paths, each once
    links: dict[Path, Path]
    others: list[str]  # the files that are not migrated for their name
    skipped: list[Skip]


def repository_root(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)


class Finder:
    """The only place that resolves links, and that says which files may be edited."""

    def __init__(
        self, root: Path, named: Sequence[Path] = (), exclude: Sequence[tuple[Path, str]] = ()
    ) -> None:
        """Each pattern of `exclude` is in .gitignore form, and comes with the folder that it starts from."""
        self.root, self.named = root, named
        self._tops = {root, *named}
        self.configs = Configs(root)
        self._exclude = exclude
        self._listings: dict[Path, Listing] = {}
        self._real: dict[Path, Path] = {}
        self._folder_reason = cache(lambda folder: _foreign_folder(folder, _names_in(folder), self._tops))
        self._exclusions = cache(self._exclusions_at)
        self._ignored_by_git = cache(ignoring.by_git)

    def __reduce__(self) -> tuple[type["Finder"], tuple[Path, Sequence[Path], Sequence[tuple[Path, str]]]]:
        """Compiled patterns cannot be sent to a worker."""
        return Finder, (self.root, self.named, self._exclude)

    def real(self, path: Path) -> Path:
        """Like realpath, but each folder is resolved once."""
        if path not in self._real:
            is_plain = path.name not in ("", "..") and not os.path.islink(path)
            real = self.real(path.parent) / path.name if is_plain else Path(os.path.realpath(path))
            self._real[path] = self._real.setdefault(
                real, real
            )  # equal paths compare slowly, one object fast
        return self._real[path]

    def listing(self, path: Path) -> Listing:
        """The sources at or under `path`. Naming a path overrides .gitignore; naming a folder, all else."""
        if path not in self._listings:
            listing = Listing([], {}, [], [])
            if os.path.isdir(path):
                self._walk(path, listing)
            elif reason := self._reason_by_place(path):
                listing.skipped.append(Skip(path, reason))
            elif not self.language(path):
                listing.skipped.append(Skip(path, "is not a C, C++, CUDA, Python or build file"))
            else:
                self._add_file(path, listing, os.path.islink(path))
            listing.files[:] = dict.fromkeys(listing.files)
            self._listings[path] = listing
        return self._listings[path]

    @cached_property
    def whole(self) -> Listing:
        """All of the project, with what was passed over in it but named."""
        parts = [self.listing(path) for path in (self.root, *filter(os.path.isdir, self.named))]
        return Listing(
            list(dict.fromkeys(file for part in parts for file in part.files)),
            {link: target for part in parts for link, target in part.links.items()},
            list(dict.fromkeys(file for part in parts for file in part.others)),
            [],
        )

    @cached_property
    def listed(self) -> set[Path]:
        return set(self.whole.files)

    @cached_property
    def by_language(self) -> dict[str | None, list[Path]]:
        index: dict[str | None, list[Path]] = {}
        for path in self.whole.files:
            index.setdefault(language_of(path), []).append(path)
        return index

    @cached_property
    def included(self) -> Listing:
        """The files of other endings that a source includes. Dear: it reads every native file."""
        listing = Listing([], {}, [], [])
        others = (other for other in self.whole.others if not language_of(other))
        for path in included_among(others, (file for file in self.whole.files if language_of(file) == "c++")):
            is_ignored = self._ignore_test(path.parent, repository_root(path) or self.root)
            if reason := self._reason_to_pass(path, False, is_ignored):
                listing.skipped.append(Skip(path, reason))
            else:
                self._add_file(path, listing, os.path.islink(path))
        return listing

    def language(self, path: Path) -> str | None:
        return language_of(path) or ("c++" if path in self.included.files else None)

    def selection(self) -> tuple[list[Path], list[Skip]]:
        """The files at or under the named paths, and what was passed over there."""
        listings = list(map(self.listing, self.named))
        files = {file for listing in listings for file in listing.files}
        skipped = [skip for listing in listings for skip in listing.skipped]
        if others := {other for listing in listings for other in listing.others}:
            included = (*self.included.files, *self.included.links)
            files.update(self.real(path) for path in included if str(path) in others)
            skipped += (skip for skip in self.included.skipped if str(skip.path) in others)
        for path, listing in zip(self.named, listings, strict=True):
            if _is_helper(path.name):
                continue  # a hook is handed the header that we wrote
            if not (listing.files or listing.skipped or any(file.is_relative_to(path) for file in files)):
                skipped.append(Skip(path, "holds no C, C++, CUDA, Python or build file"))
        return sorted(files, key=str), skipped

    def reason_to_leave(self, file: Path) -> str | None:
        """Why a file must not be edited, even if a hook names it."""
        target = self.real(file)
        return self._reason_by_place(target) if target.is_relative_to(self.root) else OUTSIDE

    def _reason_by_place(self, file: Path) -> str | None:
        if self._is_excluded(file):
            return "is excluded"
        for folder in file.parents:
            if folder in self._tops or not folder.is_relative_to(self.root):
                break
            if reason := self._folder_reason(folder):
                return f"is in {reason}"
        return None

    def _is_excluded(self, path: Path, is_folder: bool = False) -> bool:
        return any(matches(path, is_folder) for matches in self._exclusions(path.parent))

    def _exclusions_at(self, folder: Path) -> list[ignoring.Matcher]:
        configured = [(c.path.parent, p) for c in self.configs.at(folder) if c.path for p in c.exclude]
        patterns = (*self._exclude, *configured)
        return [ignoring.matcher(base, [pattern.removeprefix("./")]) for base, pattern in patterns]

    def _walk(self, top: Path, listing: Listing) -> None:
        pending = [(top, self._ignore_test(top, repository_root(top) or self.root))]
        while pending:
            folder, is_ignored = pending.pop()
            try:
                with os.scandir(folder) as scan:
                    entries = {entry.name: entry for entry in scan}
            except OSError as error:
                listing.skipped.append(Skip(folder, f"cannot be read: {error.strerror}", failed=True))
                continue
            if folder != top and (reason := _foreign_folder(folder, entries, self._tops)):
                _skip_folder(folder, f"is {reason}", listing)
                continue
            if folder != top and ".git" in entries:
                is_ignored = self._ignore_test(folder, folder)
            for name in sorted(entries.keys() - _NEVER_SOURCES):
                if inner := self._visit(entries[name], top, listing, is_ignored):
                    pending.append((inner, is_ignored))

    def _visit(
        self, entry: "os.DirEntry[str]", top: Path, listing: Listing, is_ignored: ignoring.Matcher
    ) -> Path | None:
        """Lists one entry of a folder. Gives the folder to walk next, if there is one."""
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
        if not is_folder and (not language_of(entry.name) or _is_helper(entry.name)):
            listing.others.append(entry.path)
            return None
        path = Path(entry.path)
        if reason := self._reason_to_pass(path, is_folder, is_ignored):
            if is_folder:
                _skip_folder(path, reason, listing)
            else:
                listing.skipped.append(Skip(path, reason))
        elif not is_folder:
            self._add_file(path, listing, entry.is_symlink())
        elif not entry.is_symlink():
            return path
        elif not (target := self.real(path)).is_relative_to(self.root):
            _skip_folder(path, "is a link out of the project", listing)
        elif not target.is_relative_to(top) and not top.is_relative_to(target):
            is_new = target not in listing.links.values()
            listing.links[path] = target
            if reason := self._reason_by_place(target):
                _skip_folder(path, f"is a link to a folder that {reason}", listing)
            elif is_new:
                return target
        return None

    def _reason_to_pass(self, path: Path, is_folder: bool, is_ignored: ignoring.Matcher) -> str | None:
        if self._is_excluded(path, is_folder):
            return "is excluded"
        is_kept = path.name == "CMakeLists.txt" or not is_ignored(path, is_folder)  # despite *.txt
        return None if is_kept else "is ignored by .gitignore"

    def _add_file(self, path: Path, listing: Listing, is_link: bool) -> None:
        if _is_helper(path.name):
            return
        if path.name == "cudnn.h" and os.path.isfile(path) and path.stat().st_size > _LIBRARY_HEADER_BYTES:
            listing.skipped.append(Skip(path, "is a vendored copy of cuDNN"))
            return
        if path.name.startswith("._"):
            listing.skipped.append(Skip(path, "is macOS's record of another file's attributes"))
            return
        if not is_link:
            listing.files.append(self._real.setdefault(path, path))
            return
        try:
            target = Path(os.path.realpath(path, strict=True))
        except OSError as error:
            listing.skipped.append(
                Skip(path, f"is a broken link: {error.strerror}", language_of(path) != "build")
            )
            return
        if not target.is_relative_to(self.root):
            listing.skipped.append(Skip(path, f"is a link out of the project, to {target}"))
        elif reason := self.reason_to_leave(target):
            listing.skipped.append(Skip(path, f"is a link to a file that {reason}"))
        else:
            listing.files.append(target)
            listing.links[path] = target

    def _ignore_test(self, top: Path, repository: Path) -> ignoring.Matcher:
        ignored = self._ignored_by_git(repository)
        return ignoring.by_files(top, repository) if ignored is None else lambda path, _: str(path) in ignored


def _is_helper(name: str) -> bool:
    return name.startswith(HELPER_PREFIX) and name.endswith((".h", ".cuh"))


def _names_in(folder: Path) -> list[str]:
    """A fix may create the folder."""
    return os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def is_worktree(folder: Path) -> bool:
    """A submodule has a `.git` file too, which points among the modules."""
    pointer = folder / ".git"
    return os.path.isfile(pointer) and bool(
        re.search(rb"(?<!modules)/worktrees/[^/]+$", pointer.read_bytes())
    )


def _foreign_folder(folder: Path, names: Container[str], tops: Container[Path]) -> str | None:
    if build_output.is_output(folder, names, tops):
        return "a build folder"
    if folder.name == ".git":
        return "git's own folder"
    if ".git" in names and is_worktree(folder):
        return "another checkout of a repository"
    library, *markers = _VENDORED.get(folder.name, ("",))
    if any(os.path.exists(folder / marker) for marker in markers):
        return f"a vendored copy of {library}"
    return next((reason for marker, reason in _MARKERS.items() if marker in names), None)


def _skip_folder(folder: Path, reason: str, listing: Listing) -> None:
    """Name it, unless a quick look shows that it holds no source."""
    for walked, (_, _, names) in enumerate(os.walk(folder)):
        if walked == _PEEK_FOLDERS or any(map(language_of, names)):
            listing.skipped.append(Skip(folder, reason))
            return
