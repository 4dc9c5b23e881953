"""The copy of a project that its scripts run in, and the folders that outlive a run."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from thc2aten.core.errors import Thc2atenError
from thc2aten.project.files.ignoring import by_git

_SKIPPED_FOLDERS = {".git", ".hg", ".svn", ".tox", ".nox", "__pycache__", "node_modules"}
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# Research code keeps data sets and checkpoints beside its sources. No build reads them.
_DATA_SUFFIX = re.compile(
    r"\.(jpe?g|png|gif|bmp|tiff?|exr|wav|flac|mp[34]|avi|np[yz]|mat|h5|hdf5|pkl|pth?|ckpt|safetensors|onnx"
    r"|caffemodel|tfrecord|ply|pcd|flo|parquet)",
    re.IGNORECASE,
)
_LARGEST_OTHER_FILE = 32 << 20
# What git ignores is taken for data too, unless it is code: a generated file, a vendored library.
_CODE_NAME = re.compile(
    r"[^.]*|CMakeLists\.txt|.*\.(py[xi]?|pxd|[ch](c|h|pp|xx)?|cuh?|in[cl]?|[it]pp|cmake|mk|sh)"
)
_MOST_DATA = 256 << 20
_MOST_LINKED_FILES = 20_000
_BLOCK = 4096
_SYSTEM_FOLDERS = ("/dev", "/proc", "/run", "/tmp", "/var/tmp")  # CUDA writes to the first two


@dataclass
class Share:
    """How much has been taken of a linked folder, which may be a whole data set or disk."""

    files: int = 0
    size: int = 0

    @property
    def is_used_up(self) -> bool:
        return self.files > _MOST_LINKED_FILES or self.size > _MOST_DATA


class Scratch:
    """One folder for each project and interpreter, so that a second run finds the first one's objects."""

    def __init__(self, root: Path, python: Path) -> None:
        key = hashlib.sha256(os.fsencode(f"{root}\0{python}")).hexdigest()[:12]
        self.root = root
        self.cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "thc2aten"
        self.folder = self.cache / "verify" / f"{root.name}-{key}"
        # The copy keeps the project's name, which may be that of a package.
        self.tree = self.folder / "tree" / root.name
        self.builds = self.folder / "build"
        self.logs = self.folder / "logs"
        self.precompiled = self.folder / "precompiled"
        self.site = self.folder / "site"
        self.environment = self.folder / "environment"
        self.probes = self.folder / "probes"
        self._data: list[Path] = []
        """The files that were left out of the copy, since no build reads them."""
        self._copies: dict[Path, Path] = {}
        """For each real folder that has a copy, where that is."""
        self.linked_out: dict[Path, Share] = {}
        """The links to folders outside the project."""

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for any other run on this project to end."""
        import fcntl

        self.logs.mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @property
    def writable(self) -> list[Path]:
        """Where the project's code may write: among caches and temporary files. Empty for anywhere."""
        if (shutil.which("cmake") or "").startswith("/snap/"):
            return []  # a snap cannot start in a restricted process
        named = filter(None, map(os.environ.get, ("CCACHE_DIR", "SCCACHE_DIR")))
        caches = [str(self.cache.parent), *map(os.path.expanduser, ("~/.cache", "~/.ccache")), *named]
        return list(map(Path, [*caches, tempfile.gettempdir(), *_SYSTEM_FOLDERS]))

    def copy_of(self, path: Path) -> Path:
        return self.tree / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def original_of(self, path: Path) -> Path:
        return self.root / path.relative_to(self.tree) if path.is_relative_to(self.tree) else path

    def log_of(self, file: Path, command: str = "") -> Path:
        key = hashlib.sha256(os.fsencode(f"{file} {command}")).hexdigest()[:8]
        return self.logs / f"{file.name}-{key}.log"

    def in_users_terms(self, text: str) -> str:
        return text.replace(str(self.tree), str(self.root))

    def fill(self, overlay: Mapping[Path, bytes | None]) -> list[Path]:
        """Make the copy afresh, with `overlay` applied, and return its files."""
        if self.tree.parent.exists():
            shutil.rmtree(self.tree.parent)
        self.tree.mkdir(parents=True)
        self._share_history()
        self._data, self._copies, self.linked_out = [], {self.root: self.tree}, {}
        files = set(self._copy_folder(self.root))
        for path, content in overlay.items():
            # A patch to a link is a patch to its target, unless the copy has no such link.
            copy = self.copy_of(path)
            if content is not None and copy.resolve().is_relative_to(self.tree):
                copy = copy.resolve()
            if not copy.parent.resolve().is_relative_to(self.tree):
                raise Thc2atenError(f"{path}: cannot patch a copy of it, since it lies outside {self.root}")
            if content is None or copy.is_symlink():
                copy.unlink(missing_ok=True)
                files.discard(copy)
            if content is not None:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
                files.add(copy)
        return sorted(files)

    def add_data(self) -> int:
        """Copy the data too, the smallest files first, and say how many were too much.

        A link would cost less, but a command could then overwrite the user's checkpoint.
        """
        sizes = sorted((path.stat().st_size, path) for path in self._data if os.access(path, os.R_OK))
        totals = accumulate(max(size, _BLOCK) for size, _ in sizes)
        taken = [path for (_, path), total in zip(sizes, totals, strict=True) if total <= _MOST_DATA]
        self._add(taken)
        return len(sizes) - len(taken)

    def add_data_named(self, names: Collection[str]) -> None:
        """A build may read or install such a file."""
        self._add([path for path in self._data if path.name in names and os.access(path, os.R_OK)])

    def _add(self, data: list[Path]) -> None:
        for path in data:
            if not os.path.lexists(self.copy_of(path)) and self.copy_of(path).parent.is_dir():
                self._copy(path)

    def _share_history(self) -> None:
        """Scripts ask git for their version. A shared clone answers, and cannot change the original."""
        if (self.root / ".git").exists() and shutil.which("git"):
            clone = ["clone", "--quiet", "--shared", "--no-checkout", str(self.root), str(self.tree)]
            for words in (clone, [f"--git-dir={self.tree}/.git", "read-tree", "HEAD"]):
                subprocess.run(["git", *words], capture_output=True, env=without_git_variables(os.environ))

    def _copy_folder(self, root: Path) -> Iterator[Path]:
        ignored = by_git(root) or set()
        for parent, folders, names in os.walk(root):
            here = Path(parent)
            if parent in ignored:
                ignored.update(os.path.join(parent, name) for name in folders)
            self.copy_of(here).mkdir(exist_ok=True)
            names += [name for name in folders if (here / name).is_symlink()]
            folders[:] = [name for name in folders if name not in names and self._is_wanted(here / name)]
            for name in names:
                # What cannot be read shows up as a missing file, if the build needs it at all.
                with contextlib.suppress(PermissionError, FileNotFoundError):
                    if name != ".git" and self._copy_file(
                        here / name, parent in ignored or str(here / name) in ignored
                    ):
                        yield self.copy_of(here / name)

    def _is_wanted(self, folder: Path) -> bool:
        if folder.name in _SKIPPED_FOLDERS or folder == self.cache:
            return False
        return not any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)

    def _copy_file(self, path: Path, is_ignored: bool) -> bool:
        copy = self.copy_of(path)
        if path.is_symlink():
            target = Path(os.path.realpath(path))
            if copied := self._copy_of_real(target):
                copy.symlink_to(copied)
                return True
            if os.path.isdir(target):
                self._copy_linked_folder(path, target)
                return False
        if not path.is_file():
            return False
        if _is_data(path, is_ignored):
            self._data.append(path)
            return False
        self._copy(path)
        return True

    def _copy_of_real(self, path: Path) -> Path | None:
        for folder in (path, *path.parents):
            if folder in self._copies:
                return self._copies[folder] / path.relative_to(folder)
        return None

    def _copy_linked_folder(self, link: Path, target: Path) -> None:
        """No link may leave the copy: a step or a command would write through it, into the user's files."""
        self._copies[target] = self.copy_of(link)
        outermost = next((parent for parent in link.parents if parent in self.linked_out), link)
        share = self.linked_out.setdefault(outermost, Share())
        for parent, folders, names in os.walk(link):
            here = Path(parent)
            self.copy_of(here).mkdir()
            for name in list(folders):
                real = Path(os.path.realpath(here / name))
                if (here / name).is_symlink():
                    names.append(name)
                elif real in self._copies:
                    self.copy_of(here / name).symlink_to(self._copies[real])
                elif self._is_wanted(real):
                    continue
                folders.remove(name)
            for name in sorted(names):
                share.files += 1
                if share.is_used_up:
                    return
                with contextlib.suppress(PermissionError, FileNotFoundError):
                    if self._copy_file(here / name, is_ignored=True):
                        share.size += self.copy_of(here / name).lstat().st_size

    def _copy(self, path: Path) -> None:
        copy = Path(shutil.copy2(path, self.copy_of(path)))
        copy.chmod(copy.stat().st_mode | 0o200)


def _is_data(path: Path, is_ignored: bool) -> bool:
    if {".so", ".a", ".o"} & set(path.suffixes):
        return False
    if _DATA_SUFFIX.fullmatch(path.suffix) or (is_ignored and not _CODE_NAME.fullmatch(path.name)):
        return True
    return path.stat().st_size > _LARGEST_OTHER_FILE


def without_git_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Inside a git hook these point at the user's repository."""
    names = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    return {name: value for name, value in environment.items() if name not in names}
