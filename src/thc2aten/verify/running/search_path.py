"""The folders that a project puts on Python's path by itself, with no help from a build step."""

import re
from collections import defaultdict
from pathlib import Path

from thc2aten.verify.finding.scripts import strings_of
from thc2aten.verify.running.wrappers import is_run_as_a_script
from thc2aten.verify.workplace.workshop import Workshop

_INSTRUCTIONS = (".md", ".rst", ".txt", ".sh", "")


def starting_folders(module: Path, workshop: Workshop, anywhere: bool) -> list[Path]:
    """The folders around a module in which a user may start Python, from the innermost to the project's."""
    tree = workshop.scratch.tree
    folders = [each for each in module.parents if each.is_relative_to(tree) and each != tree]
    inner = [each for each in folders if anywhere or _has_a_start(each, workshop)]
    # The project's own folder may be the package, to be cloned into another project.
    is_a_package = anywhere or (tree / "__init__.py").exists() or _reaches_above(module, workshop)
    return [*inner, *([tree.parent] if is_a_package else []), tree]


def added_folders(workshop: Workshop, with_binaries: list[Path]) -> list[Path]:
    """Those that are named where a module changes `sys.path`, or a document or script sets PYTHONPATH."""

    def find() -> set[str]:
        words: set[str] = set()
        for source in workshop.project.containing("sys.path"):
            if source.language == "python":
                words.update(word for text in strings_of(source) for word in text.split("/"))
        for path in workshop.files:
            if path.suffix in _INSTRUCTIONS and path.is_file():
                for line in re.findall(r"(?m)PYTHONPATH\b.*", path.read_text("utf-8", "replace")):
                    words.update(re.findall(r"[\w.-]+", line))
        return words

    names, tree = workshop.project.remember("names on the search path", find), workshop.scratch.tree
    holders = {path.parent for path in workshop.files if path.suffix == ".py"}.union(with_binaries)
    folders = {above for each in holders for above in (each, *each.parents) if above.is_relative_to(tree)}
    return sorted(folder for folder in folders if folder.name in names)


def _has_a_start(folder: Path, workshop: Workshop) -> bool:
    def index() -> dict[Path, list[Path]]:
        found = defaultdict(list)
        for path in workshop.files:
            found[path.parent].append(path)
        return found

    def find() -> bool:
        files = workshop.project.remember("copied files by folder", index)[folder]
        if any(path.name.upper().startswith("README") or path.suffix == ".ipynb" for path in files):
            return True
        return any(map(is_run_as_a_script, workshop.project.sources(p for p in files if p.suffix == ".py")))

    return workshop.project.remember(("has a start", folder), find)


def _reaches_above(module: Path, workshop: Workshop) -> bool:
    source = workshop.project.source(module)
    return source is not None and source.may_contain(f"{workshop.scratch.tree.name}.")
