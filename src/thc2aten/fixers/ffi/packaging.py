"""Where the new module goes, the stub that imports it, and `setup(cffi_modules=...)`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.core.model import Edit
from thc2aten.fixers.ffi.cffi_uses import needs_cffi
from thc2aten.fixers.ffi.draft import Blocker
from thc2aten.fixers.ffi.script import FfiScript
from thc2aten.fixers.ffi.users import imports_ffi
from thc2aten.project import Source
from thc2aten.project.builds import jobs
from thc2aten.project.python import imports
from thc2aten.syntax import layout
from thc2aten.syntax.build.model import UNKNOWN
from thc2aten.syntax.python import edits as python_edits
from thc2aten.syntax.python.tree import Module, items, part


class Layout(NamedTuple):
    """As under torch.utils.ffi, the extension is a package whose stub imports the binary."""

    name: str  # of the binary module
    committed_stub: Path | None
    script_writes_stub: bool  # it is not committed, or a build file removes it


def layout_of(script: FfiScript) -> Layout:
    project, parts = script.source.project, script.name.split(".")
    stub = script.folder.joinpath(*parts, "__init__.py")
    removals = (command for command in jobs.commands(project) if command.program == "rm")
    removed = [
        command.path(word) for command in removals for word in command.arguments if UNKNOWN not in word.text
    ]
    is_generated = any(map(imports_ffi, project.sources([stub])))
    is_committed = is_generated and stub in project.files("python")
    is_wiped = any(stub.is_relative_to(path) for path in removed)
    return Layout(f"{script.name}._{parts[-1]}", stub if is_committed else None, is_wiped or not is_committed)


def stub_text(place: Layout, functions: Sequence[str]) -> str:
    """Importing torch first loads the libraries that the binary needs."""
    binary = place.name.rpartition(".")[2]
    text = f"import torch\nfrom .{binary} import *\n"
    if private := [name for name in functions if name.startswith("_")]:
        text += f"from . import {binary}\n"
        text += f"globals().update((n, f) for n, f in vars({binary}).items() if n in {private})\n"
    return text


def stub_edits(source: Source, text: str) -> Iterator[Edit]:
    yield Edit(0, len(source.text), text.replace("\n", layout.newline(source.text)))


def setup_scripts(script: FfiScript) -> list[Source]:
    """The setup scripts that build this one through `cffi_modules`, or import it."""
    above = (
        folder / "setup.py"
        for folder in script.path.parents
        if folder.is_relative_to(script.source.project.root)
    )
    found = []
    for source in script.source.project.sources(filter(script.source.project.holds, above)):
        if script.path in (path for _, path, _ in _entries(source)) or _imports(source, script):
            found.append(source)
    return found


def _imports(setup: Source, script: FfiScript) -> bool:
    if setup.path.parent != script.folder:
        return False
    return any(path.partition(".")[0] == script.path.stem for path in imports.paths(setup))


def _entries(setup: Source) -> Iterator[tuple[Node, Path, str]]:
    """Each `"build.py:ffi"`: the string, the script and the variable."""
    module = setup.module
    texts = dict(python_edits.literal_strings(module, module.root))
    if not any(module.identifiers("cffi_modules")) and "cffi_modules" not in texts.values():
        return
    for node, text in texts.items():
        if match := re.fullmatch(r"/?(.*\.py):(\w+)", text):
            yield node, setup.path.parent / match[1], match[2]


def setup_edits(setup: Source, ported: Sequence[Path]) -> Iterator[Edit | Blocker]:
    module = setup.module
    keywords = {module.field(node, "name"): node for node in module.nodes("keyword_argument")}
    keyword = keywords.get("cffi_modules")
    listed = keyword.child_by_field_name("value") if keyword else None
    entries = list(_entries(setup))
    if not keyword or not listed or listed.type != "list" or len(items(listed)) != len(entries):
        yield Blocker(setup.path, 0, "this uses the cffi object other than through a plain cffi_modules list")
        return
    if keywords.keys() & {"ext_modules", "cmdclass"}:
        yield Blocker(setup.path, keyword.start_byte, "this setup() has its own ext_modules or cmdclass")
    for element, (string, path, variable) in zip(items(listed), entries, strict=True):
        if path not in ported or path.parent != setup.path.parent:
            yield Blocker(
                setup.path, string.start_byte, f"{path.name} cannot be ported with this setup script"
            )
        quote = module[string][-1]
        text = module[element].replace(f":{variable}{quote}", quote)
        yield python_edits.replace(element, f"runpy.run_path({text})[{quote}{variable}{quote}]")
    line = python_edits.line_break(module, keyword).replace("; ", " ")
    quote = module[entries[0][0]][-1] if entries else '"'
    yield python_edits.replace(part(keyword, "name"), "ext_modules")
    yield Edit(
        keyword.end_byte, keyword.end_byte, f",{line}cmdclass={{{quote}build_ext{quote}: BuildExtension}}"
    )
    yield from _without_cffi(setup, keywords)
    yield from _new_imports(module, keyword)


def _without_cffi(setup: Source, keywords: dict[str, Node]) -> Iterator[Edit]:
    is_imported = needs_cffi(setup.project, setup.path.parent)
    module, emptied = setup.module, []
    for name in ("setup_requires",) if is_imported else ("setup_requires", "install_requires"):
        if name not in keywords:
            continue
        strings = python_edits.literal_strings(module, keywords[name])
        doomed = [node for node, text in strings if re.match(r"cffi\b", text)]
        if doomed and doomed == items(keywords[name].child_by_field_name("value")):
            emptied.append(keywords[name])
        else:
            yield from python_edits.remove_from_lists(module, doomed)
    yield from python_edits.remove_from_lists(module, emptied)
    for comment in (keyword.prev_sibling for keyword in emptied):
        if comment and comment.type == "comment" and "cffi" in module[comment]:
            yield layout.remove_lines(module.text, *comment.byte_range)


def _new_imports(module: Module, use: Node) -> Iterator[Edit]:
    ahead = [s for s in items(module.root) if s.type in python_edits.IMPORTS and s.end_byte < use.start_byte]
    end = layout.line_end(module.text, ahead[-1].end_byte).end if ahead else 0
    yield Edit(
        end, end, "from torch.utils.cpp_extension import BuildExtension" + layout.newline(module.text, end)
    )
    yield from module.add_import("runpy", use)
