"""Which file a dotted name is, as seen from a folder. Folders are strings, as `Path` is slow to join."""

import os
from functools import cached_property
from pathlib import Path

from thc2aten.project.files.text import module_name
from thc2aten.project.project import Project
from thc2aten.syntax.python.outline import prefixes

_NEVER_OWN = frozenset({"torch", "os", "sys", "setuptools", "numpy", "distutils", "glob"})


def _home(module: Path, parts: list[str]) -> Path:
    """The folder from which a module has this dotted name."""
    return module.parents[len(parts) if module.name == "__init__.py" else len(parts) - 1]


class Locator:
    """Answers for one state of a project. What no added or removed module bears on, the original answers."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._original = self if project.original is project else Locator.of(project.original)
        self._come_or_gone = [
            path
            for path, text in project.overlay.items()
            if path.suffix == ".py" and (text is not None) != project.original.holds(path)
        ]
        self._changed_names = set(map(module_name, self._come_or_gone))
        self._found: dict[tuple[str, str], Path | None] = {}
        self._along: dict[tuple[str, str], list[Path]] = {}
        self._rivals: dict[tuple[str, str], list[Path]] = {}
        self._only: dict[str, Path | None] = {}
        self._files: dict[str, Path | None] = {}
        self._listings: dict[str, set[str]] = {}
        self._search_paths: dict[str, list[tuple[str, set[str]]]] = {}
        self._packages: dict[str, list[Path]] = {}

    @staticmethod
    def of(project: Project) -> "Locator":
        return project.remember("locator of modules", lambda: Locator(project))

    def find(self, folder: str, dotted: str) -> Path | None:
        """The nearest module of this name above the folder, else the project's only one."""
        key = folder, dotted
        if key not in self._found:
            is_same = self._original is not self and self._is_unchanged(dotted)
            self._found[key] = self._original.find(*key) if is_same else self._find(*key)
        return self._found[key]

    def rivals(self, folder: str, dotted: str) -> list[Path]:
        """The other modules that an import may name, where `find` has taken one from inside a package."""
        key = folder, dotted
        if key not in self._rivals:
            found = None if dotted.startswith(".") else self.find(folder, dotted)
            self._rivals[key] = self._rivals_of(found, dotted.split(".")) if found else []
        return self._rivals[key]

    def _rivals_of(self, found: Path, parts: list[str]) -> list[Path]:
        """Python 3 looks inside a package only for a script that lies there, or by `sys.path`."""
        home = _home(found, parts)
        if not self._is_package(home):
            return []
        homes = {path: _home(path, parts) for path in self._ending_in(parts) if path != found}
        return [path for path, other in homes.items() if other in home.parents or not self._is_package(other)]

    def _is_package(self, folder: Path) -> bool:
        entries = self.entries(str(folder))
        return "__init__.py" in entries and "setup.py" not in entries and folder != self._project.root

    def along(self, folder: str, dotted: str) -> list[Path]:
        """The modules that an import of this path runs."""
        key = folder, dotted
        if key not in self._along:
            if dotted.partition(".")[0] in _NEVER_OWN:
                return []
            found = (self.find(folder, prefix) for prefix, _ in prefixes(dotted))
            self._along[key] = [path for path in found if path]
        return self._along[key]

    def packages(self, folder: str) -> list[Path]:
        """The `__init__.py` of this folder and of each above it that has one."""
        if folder not in self._packages:
            found = (self._module_in(above, []) for above, _ in self._search_path(folder))
            self._packages[folder] = [path for path in found if path]
        return self._packages[folder]

    def _is_unchanged(self, dotted: str) -> bool:
        """Only a module that is named in a path bears on it. A path of dots alone names any package."""
        return not dotted.endswith(".") and self._changed_names.isdisjoint(dotted.split("."))

    def _find(self, folder: str, dotted: str) -> Path | None:
        parts = [part for part in dotted.split(".") if part]
        if parts and parts[0] in _NEVER_OWN:
            return None
        if level := len(dotted) - len(dotted.lstrip(".")):
            for _ in range(level - 1):
                folder = os.path.dirname(folder)
            return self._module_in(folder, parts)
        if not parts:
            return None
        for above, entries in self._search_path(folder):
            if parts[0] not in entries and f"{parts[0]}.py" not in entries:
                continue
            if parts[0] == os.path.basename(above) and "__init__.py" in entries:
                continue  # inside the package `a`, `import a.b` does not mean a file a.py
            if found := self._module_in(above, parts):
                return found
        if dotted not in self._only:
            self._only[dotted] = self._only_module(parts)
        return self._only[dotted]

    def _search_path(self, folder: str) -> list[tuple[str, set[str]]]:
        """The folders from this one up to the root, each with what is in it."""
        if folder not in self._search_paths:
            above = os.path.dirname(folder)
            rest = [] if folder in (str(self._project.root), above) else self._search_path(above)
            self._search_paths[folder] = [(folder, self.entries(folder)), *rest]
        return self._search_paths[folder]

    def entries(self, folder: str) -> set[str]:
        """All that may be in a folder. It saves asking the disk about each module that might be there."""
        listings = self._original._listings
        if folder not in listings:
            try:
                listings[folder] = set(os.listdir(folder))
            except (OSError, ValueError):
                listings[folder] = set()
        created = self._created.get(folder)
        return listings[folder] | created if created else listings[folder]

    @cached_property
    def _created(self) -> dict[str, set[str]]:
        """By folder, the names that fixes may have added to those on disk."""
        found: dict[str, set[str]] = {}
        for path in self._come_or_gone:
            for entry in (path, *path.parents):
                found.setdefault(str(entry.parent), set()).add(entry.name)
        return found

    def _module_in(self, folder: str, parts: list[str]) -> Path | None:
        *packages, last = parts or [""]
        folder = os.sep.join([folder, *packages])
        entries = self.entries(folder)
        if last and f"{last}.py" in entries and (found := self._file(f"{folder}{os.sep}{last}.py")):
            return found
        if last and last not in entries:
            return None
        return self._file(os.path.join(folder, last, "__init__.py"))

    def _file(self, name: str) -> Path | None:
        if name not in self._files:
            path = Path(name)
            text = self._project.text(path) if self._project.holds(path) else None
            self._files[name] = text.path if text else None
        return self._files[name]

    def _only_module(self, parts: list[str]) -> Path | None:
        fitting = self._ending_in(parts)
        return fitting[0] if len(fitting) == 1 and self._project.text(fitting[0]) else None

    def _ending_in(self, parts: list[str]) -> list[Path]:
        named = self._by_name.get(parts[-1])
        if not named:
            return []
        stem = os.path.join(os.sep, *parts)
        tails = (stem + ".py", os.path.join(stem, "__init__.py"))
        return [path for path in named if str(path).endswith(tails)]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for path in self._project.files("python"):
            found.setdefault(module_name(path), []).append(path)
        return found
