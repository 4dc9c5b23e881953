"""The operator's path: build scripts, the modules that use an extension, and all that those import."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.builds import flow
from thc2aten.project.files.text import module_name
from thc2aten.project.project import Project, Source
from thc2aten.syntax.cpp import words_of
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

LOADERS = ("torch.utils.cpp_extension.load", "torch.utils.cpp_extension.load_inline")
_BUILDERS = ("CUDAExtension", "CppExtension", "BuildExtension", "CMakeExtension", "create_extension")
_OWN_OPERATOR = re.compile(r"torch\.ops\.(?!(?:aten|prims?|quantized|torchvision|higher_order)\b)\w+\.")
_MODULE_NAME = re.compile(r"PYBIND11_MODULE\s*\(\s*(\w+)")
_IMPORT = re.compile(r"(?:from|import)[ \t](?:\([^)]*|\\\r?\n|[^\r\n])*")
_SIGNS = ("cpp_extension", "create_extension", "load_library")
_MAX_STEPS = 8


def is_on_path(source: Source) -> bool:
    return source.path in modules(source.project)


def modules(project: Project) -> set[Path]:
    return project.remember("operator's path", lambda: _path(project))


def is_build_script(source: Source) -> bool:
    return source.path.name == "setup.py" or any(map(source.may_name, _BUILDERS))


def is_ffi_stub(source: Source) -> bool:
    """The generated package that hands on what the binary beside it has."""
    return source.path.stem == "__init__" and f"from ._{source.path.parent.name} import" in source.text


def loads(module: Module) -> list[Node]:
    """The calls that build and import an extension on the spot."""
    return [c for c in names.calls(module, "load", "load_inline") if names.callee(module, c) in LOADERS]


def calls_extension(source: Source, call: Node) -> bool:
    return _holds(source, call.children[0])


def _path(project: Project) -> set[Path]:
    words = set(_extension_names(project))
    imported = {s: words_of(" ".join(_IMPORT.findall(s.text))) for s in project.containing("import")}
    users = [s for s in imported if (imported[s] & words or _may_build(s, words)) and _is_user(s)]
    stems = {module_name(user.path) for user in users}
    offered = {name for user in users for name in _offered(user)}
    importers = (s for s in imported if imported[s] & stems and not s.words.isdisjoint(offered))
    pending = [*users, *(s for s in importers if _reaches_one(s, stems))]
    found: set[Path] = set()
    while pending:
        if (source := pending.pop()).path not in found:
            found.add(source.path)
            pending += _run_with(source)
    return found


def _may_build(source: Source, extensions: set[str]) -> bool:
    return any(map(source.may_name, (*_SIGNS, *extensions) if is_build_script(source) else _SIGNS))


def _offered(user: Source) -> Iterator[str]:
    """Its global names for an extension, for a member of one, or for a function that gives one."""
    module = user.module
    bound = [(name, statement) for name, _, statement in module.imports()]
    bound += ((module.field(node, "left"), node) for node in module.with_tokens("="))
    bound += ((module.field(node, "name"), node) for node in module.nodes("function_definition"))
    for name, binder in bound:
        if name.isidentifier() and (names.scope_of(binder) == module.root or user.may_name("global")):
            yield from [name] * any(_binds_one(user, binder, name, 0, calling) for calling in (False, True))


def _reaches_one(source: Source, stems: set[str]) -> bool:
    """Whether it reads an extension, or a function that gives one, through a module of one of these names."""
    module, dotted = source.module, set()
    for bound, _, statement in module.imports():
        for node in edits.references(module, bound) if words_of(module[statement]) & stems else ():
            while outer := edits.attribute_of(node):
                node = outer
            dotted.add(names.resolve(module, node))
    return any(_imports_one(source, path, 0, calling) for path in dotted for calling in (False, True))


def _is_user(source: Source) -> bool:
    if any(builders_of(source, path) for path in imported_at_all(source.content.imports_only)):
        return True
    is_loader = source.may_name("cpp_extension") and bool(loads(source.module))
    return is_loader or is_build_script(source) or source.may_name("load_library")


def imported_at_all(module: Module) -> Iterator[str]:
    return (path for s in module.nodes(*edits.IMPORTS) for path in imported_by(module, s))


def imported_at_once(module: Module) -> Iterator[tuple[Node, str]]:
    """What is imported outside any function, with the statement."""
    statements = (s for s in module.nodes(*edits.IMPORTS) if names.scope_of(s) == module.root)
    return ((statement, path) for statement in statements for path in imported_by(module, statement))


def imported_by(module: Module, statement: Node) -> list[str]:
    named = [path for _, path, _ in edits.imported(module, statement)]
    return named or [module.field(statement, "module_name")]


def _run_with(source: Source) -> Iterator[Source]:
    """Its package, and the project's modules that it imports."""
    for folder in () if is_build_script(source) else source.path.parents:
        if source.project.holds(folder / "__init__.py"):
            yield from source.project.sources([folder / "__init__.py"])
    for _, path in imported_at_once(source.content.imports_only):
        yield from modules_along(source, path)


def modules_along(importer: Source, dotted: str) -> Iterator[Source]:
    """The project's modules that an import of this path runs."""
    return filter(None, (flow.find_module(importer, prefix) for prefix, _ in _prefixes(dotted)))


def _prefixes(dotted: str) -> Iterator[tuple[str, str]]:
    """`.a.b` gives (".", "a"), (".a", "b") and (".a.b", "")."""
    for part in re.finditer(r"\w+|$", dotted):
        prefix = dotted[: part.start()]
        if prefix := prefix.removesuffix(".") if prefix.strip(".") else prefix:
            yield prefix, part[0]


class _Built(NamedTuple):
    name: str  # in full
    declarer: Path  # the build script, or the source that binds it


def _extension_names(project: Project) -> dict[str, list[_Built]]:
    """The modules that the project builds, by the last part of their names."""

    def find() -> dict[str, list[_Built]]:
        found: dict[str, list[_Built]] = {}
        for script in filter(is_build_script, project.containing("xtension")):
            for name in _declared(script):
                *packages, last = name.split(".")
                found.setdefault(last, []).append(_Built(name, script.path))
                if packages and last == f"_{packages[-1]}":  # the stub of a ported ffi extension
                    found.setdefault(packages[-1], []).append(_Built(name, script.path))
        for native in project.mentioning("PYBIND11_MODULE"):
            for name in _MODULE_NAME.findall(native.text) if native.uses_torch else ():
                found.setdefault(name, []).append(_Built(name, native.path))
        return {last: built for last, built in found.items() if last.isidentifier()}

    return project.remember("extension names", find)


def _declared(script: Source) -> Iterator[str]:
    module = script.module
    for call in module.nodes("call"):
        written = [node for node in names.values(module, call.children[0]) if node.type != "call"]
        written.append(call.children[0])
        if any(module[n] in _BUILDERS for node in written for n in module.nodes("identifier", within=node)):
            positional, keywords = module.arguments(call)
            if name := keywords.get("name") or next(iter(positional), None):
                yield from flow.strings(flow.Value(script, name))


def builders_of(source: Source, dotted: str) -> list[Path]:
    """What declares the extension module, or the stub of an ffi one, that an imported path leads through."""
    by_name = _extension_names(source.project)

    def among(parts: list[str]) -> list[_Built]:
        return [built for part in parts for name in (part, f"_{part}") for built in by_name.get(name, ())]

    parts = dotted.lstrip(".").split(".")
    candidates = among(parts)
    if parts[0] == "torch" or not candidates:
        return []
    found = ((prefix, flow.find_module(source, prefix)) for prefix, _ in reversed(list(_prefixes(dotted))))
    prefix, owner = next((pair for pair in found if pair[1]), ("", None))
    if owner and not _is_within_reach(source, owner, prefix):
        # A namesake in a far folder, such as a mock for the documentation, does not hide the extension.
        if exact := [built.declarer for built in candidates if built.name == prefix]:
            return exact
    if owner and owner.path.stem != "__init__":
        return []
    if not (owner and is_ffi_stub(owner)):
        candidates = among(dotted.removeprefix(prefix).split("."))
    return [built.declarer for built in candidates]


def _is_within_reach(importer: Source, module: Source, dotted: str) -> bool:
    """Whether the module has this name as seen from a folder above the importer."""
    depth = dotted.count(".") + (module.path.stem == "__init__")
    return dotted.startswith(".") or module.path.parents[depth] in importer.path.parents


def _holds(source: Source, node: Node, step: int = 0, calling: bool = False) -> bool:
    """Whether an expression gives an extension or one of its members, or does so when `calling` it."""
    module = source.module
    if step > _MAX_STEPS:
        return False
    if node.type == "call":
        callee, (arguments, _) = names.callee(module, node), module.arguments(node)
        if callee == "builtins.getattr" and arguments:
            return _holds(source, arguments[0], step + 1)
        is_loaded = callee in LOADERS or (callee == "importlib.import_module" and bool(loads(module)))
        return is_loaded or _holds(source, node.children[0], step + 1, calling=True)
    if node.type == "conditional_expression":
        return any(_holds(source, arm, step + 1, calling) for arm in items(node)[::2])
    dotted = names.resolve(module, node)
    if dotted and not dotted.startswith("builtins."):
        return _imports_one(source, dotted, step, calling)
    if node.type == "attribute":
        given = (value for value in names.values(module, node) if value != node)
        return not calling and any(_holds(source, part, step + 1) for part in (node.children[0], *given))
    binders = names.bindings(module, node) if node.type == "identifier" else []
    return any(_binds_one(source, binder, module[node], step, calling) for binder in binders)


def _imports_one(source: Source, dotted: str, step: int, calling: bool) -> bool:
    if _OWN_OPERATOR.match(dotted) or builders_of(source, dotted):
        return not calling
    for owner, member in _prefixes(dotted):
        if member and (other := flow.find_module(source, owner)) and other.may_name(member):
            binders = names.binders(other.module, member).get(other.module.root, [])
            if any(_binds_one(other, binder, member, step + 1, calling) for binder in binders):
                return True
    return False


def _binds_one(source: Source, binder: Node, name: str, step: int, calling: bool) -> bool:
    module = source.module
    if binder.type in edits.IMPORTS:
        paths = (path for bound, path, statement in module.imports() if (bound, statement) == (name, binder))
        return step < _MAX_STEPS and any(_imports_one(source, path, step + 1, calling) for path in paths)
    if binder.type == "function_definition" and calling:
        results = (value for r in module.nodes("return_statement", within=binder) for value in items(r))
        return any(_holds(source, result, step + 1) for result in results)
    value = names.assigned(module, binder, name)
    return bool(value and _holds(source, value, step + 1, calling))
