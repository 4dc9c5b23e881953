"""The modules of one package that import each other by bare names, as Python 2 allowed."""

import re
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from thc2aten.project import instructions
from thc2aten.project.builds import inventory
from thc2aten.project.project import Project, Source
from thc2aten.project.python import imports, meanings, top_level
from thc2aten.project.wording import has_match, has_text
from thc2aten.syntax.python.names import reading
from thc2aten.syntax.python.tree import Module, inner_of

_SETS_PATH = re.compile(r"PYTHONPATH|sys\.path|package_dir")
_COMPUTED_IMPORTS = ("import_module", "__import__")


class Package:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.folder = project, folder
        self.names = _layout(project).get(folder, set())

    @staticmethod
    def of(source: Source) -> "Package | None":
        project, folder = source.project, source.path.parent

        def find() -> "Package | None":
            is_package = project.holds(folder / "__init__.py") and not project.holds(folder / "setup.py")
            return Package(project, folder) if is_package else None

        return project.remember(("package", folder), find)

    def module(self, name: str) -> Source | None:
        """None for one that is compiled."""
        paths = (self.folder / name / "__init__.py", self.folder / f"{name}.py")
        return next(self.project.sources(filter(self.project.holds, paths)), None)

    def is_only_here(self, name: str) -> bool:
        """Whether the package has this module, and nothing shows that `import name` can work."""
        if name not in self.names or name in sys.stdlib_module_names or self._may_be_on_the_path:
            return False
        return self.project.remember(("only here", self.folder, name), lambda: self._is_only_here(name))

    def may_be_hidden(self, name: str) -> bool:
        """Whether the package has this module, and `import name` may find another one."""
        return name in self.names and not self._may_be_on_the_path and not self.is_only_here(name)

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
            if file.path.parent == self.folder and _changes_path(file):
                return True
            if file.may_contain(self.folder.name) and _changes_path(file):
                parts = file.module.nodes("string_content")  # of f-strings too
                if any(Path(file.module[part]).name == self.folder.name for part in parts):
                    return True
        return False

    @cached_property
    def members(self) -> set[str]:
        """The modules that are seen to be imported as part of the package."""
        found = {"__init__"}
        for file in self.project.containing(self.folder.name):
            for path in imports.paths(file):
                if self.folder.name in path.split("."):
                    found.update(
                        m.path.stem for m in imports.modules_along(file, path) if m.path.parent == self.folder
                    )
        for file in self._files:
            relative = [path for path in imports.paths(file) if path.startswith(".")]
            if relative:
                found.add(file.path.stem)
            found.update(path.split(".")[1] for path in relative)
        return self._with_their_imports(found)

    @cached_property
    def loose(self) -> set[str]:
        """The modules that may also run outside the package, where a relative import fails."""
        return self.imported_bare | {file.path.stem for file in self._scripts}

    @cached_property
    def imported_bare(self) -> set[str]:
        """The modules that may be imported by bare names. The package's copy of one has other globals."""
        if self._is_open or any(meanings.names_any(file, *_COMPUTED_IMPORTS) for file in self._scripts):
            absolute = {file.path.stem for file in self._files if _is_absolute(file)}
            return self._with_their_imports(absolute - {"__init__"})
        return self._with_their_imports(head for file in self._scripts for head in _heads(file))

    @cached_property
    def _scripts(self) -> list[Source]:
        return list(filter(self._may_run_alone, self._files))

    def _may_run_alone(self, file: Source) -> bool:
        name = file.path.stem
        if not _is_absolute(file):
            return False
        if name not in self.members or _has_string(file, "__main__"):
            return True
        if name == "__init__":
            return False
        statements = file.module.statements
        if file.text.startswith("#!") or (statements and _does_work(file.module, statements[-1])):
            return True
        signs = (f"{self.folder.name}/{name}.py", f"import_module('{name}')", f'import_module("{name}")')
        if any(has_text(other, sign) for other in self.project.containing(name) for sign in signs):
            return True
        layout = _layout(self.project)
        return any(
            name not in layout[o.path.parent] and name in _heads(o) for o in self.project.containing(name)
        )

    @cached_property
    def _is_open(self) -> bool:
        """Whether a notebook, a command or an installation may import any of its modules by its bare name."""
        if any(self.folder.glob("*.ipynb")):
            return True
        named = re.compile(rf"(?:{_SETS_PATH.pattern}).*\b{re.escape(self.folder.name)}\b(?!/\w)")
        for file in _path_instructions(self.project):
            if file.may_contain(self.folder.name) and has_match(file, named):
                return True
            if file.path.parent == self.folder and has_text(file, "PYTHONPATH"):
                return True
        return False

    def is_installed(self, name: str) -> bool:
        """Whether the project asks for a library of this name."""
        word = name.replace("_", "[-_]")
        asked = re.compile(
            rf"""\binstall\b.* {word}(?![\w/.-])|^[ \t*-]*{word}[ \t]*(?:[<>=~#;\r]|$)""",
            re.IGNORECASE | re.MULTILINE,
        )
        listed = re.compile(rf"""requires?\s*=\s*\[[^\]]*["']{word}[ <>=~"']""", re.IGNORECASE)
        return any(
            has_match(file, listed) or (file.language != "python" and has_match(file, asked))
            for file in _instructions(self.project)
        )

    @cached_property
    def _files(self) -> list[Source]:
        paths = (self.folder / f"{name}.py" for name in sorted(self.names))
        return list(self.project.sources(filter(self.project.holds, paths)))

    def _with_their_imports(self, names: Iterable[str]) -> set[str]:
        files = {file.path.stem: file for file in self._files}
        found, pending = set(), list(names)
        while pending:
            name = pending.pop()
            if name in self.names and name not in found:
                found.add(name)
                if name in files:
                    pending += _heads(files[name])
        return found


def _instructions(project: Project) -> list[Source]:
    return project.remember(
        "instruction files", lambda: list(project.sources(instructions.everywhere(project)))
    )


def _path_instructions(project: Project) -> list[Source]:
    """The instructions that may put a folder on Python's path."""
    return project.remember(
        "path instructions", lambda: [file for file in _instructions(project) if file.may_match(_SETS_PATH)]
    )


def _layout(project: Project) -> dict[Path, set[str]]:
    """The modules and packages in each folder, with those that a script builds there."""

    def find() -> dict[Path, set[str]]:
        found: dict[Path, set[str]] = {}
        for path in project.files("python"):
            found.setdefault(path.parent, set()).add(path.stem)
            if path.stem == "__init__":
                found.setdefault(path.parent.parent, set()).add(path.parent.name)
        for extension in inventory.declared(project):
            if extension.kind != "setuptools":
                continue
            script = extension.declarer
            # A script inside a package, under whatever name, may install its modules at the top level.
            if project.holds(script.path.with_name("__init__.py")) and not has_text(script, "--inplace"):
                found.setdefault(project.root.parent, set()).update(extension.names)
                continue
            for name in extension.names:
                folder = script.path.parent
                for part in name.split("."):
                    found.setdefault(folder, set()).add(part)
                    folder /= part
        return found

    return project.remember("modules by folder", find)


def _changes_path(file: Source) -> bool:
    """Whether its code may add to the folders in which Python looks for modules."""
    module = file.module
    owners = (reading(node) for node in module.identifiers("path"))
    return any(module[node].endswith("sys.path") for node in owners) or any(module.identifiers("addsitedir"))


def _has_string(file: Source, part: str) -> bool:
    return file.may_contain(part) and any(part in file.module[node] for node in file.module.nodes("string"))


def _is_absolute(file: Source) -> bool:
    """Whether it has no relative import that would stop it outside its package."""
    if not any(each.module.startswith(".") for each in imports.at_once(file)):
        return True
    top = top_level.module(file)
    statements = (s for s in top.statements if s.type == "import_from_statement")
    return not any(top.field(statement, "module_name").startswith(".") for statement in statements)


def _heads(file: Source) -> set[str]:
    def find() -> set[str]:
        return {path.partition(".")[0] for path in imports.paths(file)}

    return file.project.remember(("imported heads", file.path), find)


def _does_work(module: Module, last: Node) -> bool:
    """Whether a file ends as a script does, in a call such as `main()` or in a loop."""
    if last.type in ("if_statement", "try_statement"):
        return any(_does_work(module, inner) for inner in module.nodes("expression_statement", within=last))
    is_call = last.type == "expression_statement" and inner_of(last).type == "call"
    return is_call or last.type in ("for_statement", "while_statement", "with_statement")
