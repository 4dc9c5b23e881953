"""The modules of one package that import each other by bare names, as Python 2 allowed."""

import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from thc2aten.project import builds, flow
from thc2aten.project.operator_path import imported_at_all
from thc2aten.project.project import Project, Source
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module, items

_DEFINITIONS = (
    *edits.IMPORTS,
    *("future_import_statement", "class_definition", "function_definition", "decorated_definition"),
)


class Package:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.folder = project, folder
        self.names = _layout(project).get(folder, set())

    @staticmethod
    def of(source: Source) -> "Package | None":
        project, folder = source.project, source.path.parent
        if not project.holds(folder / "__init__.py") or project.holds(folder / "setup.py"):
            return None
        return project.remember(("package", folder), lambda: Package(project, folder))

    def has_any_imported_by(self, file: Source) -> bool:
        return not self.names.isdisjoint(file.words) and not self.names.isdisjoint(_heads(file))

    def module(self, name: str) -> Source | None:
        """None for one that is compiled."""
        paths = (self.folder / name / "__init__.py", self.folder / f"{name}.py")
        return next(self.project.sources(filter(self.project.holds, paths)), None)

    def is_only_here(self, name: str) -> bool:
        """Whether the package has this module, and nothing shows that `import name` can work."""
        if name not in self.names or name in sys.stdlib_module_names or self._may_be_on_the_path:
            return False
        return self.project.remember(("only here", self.folder, name), lambda: self._is_only_here(name))

    def _is_only_here(self, name: str) -> bool:
        project, layout = self.project, _layout(self.project)
        if name == self.folder.name:
            return False
        for folder, names in layout.items():
            if name in names and folder != self.folder:
                if folder in self.folder.parents or "__init__" not in names or "setup" in names:
                    return False
        for file in project.containing(name):
            has_sibling = name in layout[file.path.parent] and file.path.stem != name
            if not has_sibling and name in _heads(file):
                return False
        return True

    @cached_property
    def _may_be_on_the_path(self) -> bool:
        for file in (*self.project.containing("sys.path"), *self.project.containing("addsitedir")):
            if file.path.parent == self.folder:
                return True
            if self.folder.name in file.text:
                strings = edits.literal_strings(file.module, file.module.root)
                if any(Path(text).name == self.folder.name for _, text in strings):
                    return True
        return False

    @cached_property
    def members(self) -> set[str]:
        """The modules that are seen to be imported as part of the package."""
        found = {"__init__"}
        for file in self.project.containing(self.folder.name):
            for path in imported_at_all(file.content.imports_only):
                parts = path.split(".")
                found.update(parts[i + 1] for i in range(len(parts) - 1) if parts[i] == self.folder.name)
        for file in self._files:
            relative = [path for path in imported_at_all(file.content.imports_only) if path.startswith(".")]
            if relative:
                found.add(file.path.stem)
            found.update(path.split(".")[1] for path in relative)
        return self._with_their_imports(found)

    @cached_property
    def loose(self) -> set[str]:
        """The modules that may also run outside the package, where a relative import fails."""
        found = set()
        for file in self._files:
            name, module = file.path.stem, file.module
            if name == "__init__" or any(path.startswith(".") for path in _at_top(module)):
                continue
            is_script = "__main__" in file.text or file.text.startswith("#!") or self._is_named_in_text(name)
            if name not in self.members and not all(_only_defines(module, s) for s in items(module.root)):
                is_script = True
            if items(module.root) and _does_work(items(module.root)[-1]):
                is_script = True
            importers = (other for other in self.project.containing(name) if other.path.parent != self.folder)
            layout = _layout(self.project)
            if is_script or any(name not in layout[o.path.parent] and name in _heads(o) for o in importers):
                found.add(name)
        return self._with_their_imports(found)

    def _is_named_in_text(self, name: str) -> bool:
        """As a command names a script, or `import_module` a module."""
        signs = (f"{self.folder.name}/{name}.py", f"import_module('{name}')", f'import_module("{name}")')
        return any(self.project.containing(sign) for sign in signs)

    @cached_property
    def shared_with_scripts(self) -> set[str]:
        """What a script of this folder imports by a bare name, while it imports the package too."""
        found: set[str] = set()
        for file in self._files:
            is_script = file.path.stem in self.loose - self.members
            if is_script and self.folder.name in _heads(file):
                found |= self._with_their_imports(_heads(file))
        return found

    @cached_property
    def _files(self) -> list[Source]:
        paths = (self.folder / f"{name}.py" for name in sorted(self.names))
        return list(self.project.sources(filter(self.project.holds, paths)))

    def _with_their_imports(self, names: Iterable[str]) -> set[str]:
        files = {file.path.stem: file for file in self._files}
        found, pending = set(), list(names)
        while pending:
            name = pending.pop()
            if name in files and name not in found:
                found.add(name)
                pending += _heads(files[name])
        return found


def _layout(project: Project) -> dict[Path, set[str]]:
    """The modules and packages in each folder, with those that a script builds there."""

    def find() -> dict[Path, set[str]]:
        found: dict[Path, set[str]] = {}
        for path in project.files("python"):
            found.setdefault(path.parent, set()).add(path.stem)
            if path.stem == "__init__":
                found.setdefault(path.parent.parent, set()).add(path.parent.name)
        for script in project.containing("cpp_extension"):
            # A script inside a package, under whatever name, may install its modules at the top level.
            if project.holds(script.path.with_name("__init__.py")) and "--inplace" not in script.text:
                continue
            for name in _built_by(script):
                folder = script.path.parent
                for part in name.split("."):
                    found.setdefault(folder, set()).add(part)
                    folder /= part
        return found

    return project.remember("modules by folder", find)


def _built_by(script: Source) -> Iterator[str]:
    for build in builds.builds(script):
        positional, keywords = script.module.arguments(build.call.node)
        name = keywords.get("name") or next(iter(positional), None)
        if name and not build.is_jit:
            yield from flow.strings(build.call.at(name))


def _at_top(module: Module) -> Iterator[str]:
    statements = (s for s in module.root.children if s.type == "import_from_statement")
    return (module.field(statement, "module_name") for statement in statements)


def _heads(file: Source) -> set[str]:
    def find() -> set[str]:
        return {path.partition(".")[0] for path in imported_at_all(file.content.imports_only)}

    return file.project.remember(("imported heads", file.path), find)


def _does_work(last: Node) -> bool:
    """Whether a file ends as a script does, in a call such as `main()` or in a loop."""
    is_call = last.type == "expression_statement" and last.children[0].type == "call"
    return is_call or last.type in ("for_statement", "while_statement", "with_statement")


def _only_defines(module: Module, statement: Node) -> bool:
    if statement.type in _DEFINITIONS:
        return True
    return statement.type == "expression_statement" and not any(module.nodes("call", within=statement))
