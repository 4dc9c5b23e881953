"""Which imports and expressions of Python code give an extension module, or a member of one."""

import re
from pathlib import Path

from tree_sitter import Node

from thc2aten.project.builds import builders, inventory
from thc2aten.project.project import Source
from thc2aten.project.python import imports, meanings
from thc2aten.project.python.meanings import Origin
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.python import names
from thc2aten.syntax.python.outline import prefixes
from thc2aten.syntax.python.tree import arms_of, callee_of, owner_of

_OWN_OPERATOR = re.compile(r"torch\.ops\.(?!(?:aten|prims?|quantized|torchvision|higher_order)\b)\w+\.")


def is_ffi_stub(source: Source) -> bool:
    """The generated package that hands on what the binary beside it has."""
    binary = f"._{source.path.parent.name}"
    return source.path.stem == "__init__" and any(each.module == binary for each in imports.of(source))


def load_calls(source: Source) -> list[Node]:
    """The calls that build and import an extension on the spot."""
    return [each.call.node for each in inventory.declared_in(source) if each.is_jit and each.call]


def calls_extension(source: Source, call: Node) -> bool:
    return _Search.of(source).holds(source, callee_of(call))


def leads_to_extension(source: Source, node: Node) -> bool:
    """Whether an expression may be an extension, a member of one, or a function that gives either."""
    search = _Search.of(source)
    return search.holds(source, node) or search.holds(source, node, when_called=True)


def offers_extension(source: Source, name: str) -> bool:
    """Whether a module's global may be an extension, a member of one, or a function that gives either."""

    def look() -> bool:
        search = _Search.of(source)
        return any(
            search.comes_from_one(origin, when_called)
            for origin in meanings.global_origins(source, name)
            for when_called in (False, True)
        )

    return source.project.remember(("offers extension", source.path, name), look)


def builders_of(source: Source, dotted: str) -> list[Path]:
    """What declares the extension module, or the stub of an ffi one, that an imported path leads through."""
    parts = dotted.lstrip(".").split(".")
    candidates = _named(source, parts)
    if parts[0] == "torch" or not candidates:
        return []
    prefix, owner = _innermost_module(source, dotted)
    if owner and not _is_within_reach(source, owner, prefix):
        # A namesake in a far folder, such as a mock for the documentation, does not hide the extension.
        if exact := [extension.declarer.path for name, extension in candidates if name == prefix]:
            return exact
    if owner and owner.path.stem != "__init__":
        return []
    if not (owner and is_ffi_stub(owner)):
        candidates = _named(source, dotted.removeprefix(prefix).split("."))
    return [extension.declarer.path for _, extension in candidates]


def _named(source: Source, parts: list[str]) -> list[tuple[str, inventory.Extension]]:
    by_name = inventory.importable(source.project)
    return [built for part in parts for name in (part, f"_{part}") for built in by_name.get(name, ())]


def _innermost_module(importer: Source, dotted: str) -> tuple[str, Source | None]:
    for prefix, _ in reversed(list(prefixes(dotted))):
        if module := imports.find_module(importer, prefix):
            return prefix, module
    return "", None


def _is_within_reach(importer: Source, module: Source, dotted: str) -> bool:
    """Whether the module has this name as seen from a folder above the importer."""
    depth = dotted.count(".") + (module.path.stem == "__init__")
    return dotted.startswith(".") or module.path.parents[depth] in importer.path.parents


class _Search:
    """Follows the values of one file's expressions. An extension that is too far off is not seen."""

    def __init__(self) -> None:
        self._walk = Walk()

    @staticmethod
    def of(source: Source) -> "_Search":
        return source.module.remember(("extension search", source.project), _Search)

    def holds(self, source: Source, node: Node, when_called: bool = False) -> bool:
        return self._walk.ask((node, when_called), lambda: self._holds(source, node, when_called), False)

    def _holds(self, source: Source, node: Node, when_called: bool) -> bool:
        if node.type == "call":
            return self._gives_one(source, node)
        if node.type == "conditional_expression":
            return any(self.holds(source, arm, when_called) for arm in arms_of(node))
        if node.type not in ("identifier", "attribute"):
            return False
        if any(self.comes_from_one(origin, when_called) for origin in meanings.origins(source, node)):
            return True
        if node.type == "identifier" or when_called:
            return False
        stored = (value for value in names.values(source.module, node) if value != node)
        return any(self.holds(source, each) for each in (owner_of(node), *stored))

    def _gives_one(self, source: Source, call: Node) -> bool:
        callee, (arguments, _) = meanings.callee(source, call), source.module.arguments(call)
        if callee == "builtins.getattr" and arguments:
            return self.holds(source, arguments[0])
        if callee in builders.LOADERS or (callee == "importlib.import_module" and load_calls(source)):
            return True
        return self.holds(source, callee_of(call), when_called=True)

    def comes_from_one(self, origin: Origin, when_called: bool) -> bool:
        source, binder = origin.source, origin.binder
        if not binder:
            is_binary = _OWN_OPERATOR.match(origin.path) or builders_of(source, origin.path)
            return bool(is_binary) and not when_called
        if when_called and origin.members:
            return False
        if binder.type == "function_definition":
            return when_called and any(
                self.holds(source, each) for each in names.results(source.module, binder)
            )
        value = names.assigned(source.module, binder, origin.name)
        return value is not None and self.holds(source, value, when_called)
