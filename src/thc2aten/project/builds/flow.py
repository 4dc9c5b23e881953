"""Where the values in a Python build script come from. It reads names; it runs nothing."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.project.files.text import module_name
from thc2aten.project.project import Project, Source
from thc2aten.syntax.python.tree import Module, ancestors, items

UNKNOWN = "\0"  # stands for any part of a string that only running the script would tell

_MUTATORS = {"append": "element", "insert": "element", "extend": "value", "update": "value"}
_WRITERS = (
    "assignment",
    "augmented_assignment",
    "for_statement",
    "for_in_clause",
    "call",
    "function_definition",
)
_MAX_VALUES = 32
_MAX_DEPTH = 8

Key = tuple[Path, int, int]


class Value(NamedTuple):
    source: Source
    node: Node
    role: str = "value"  # or "element" of the name's list, or "each" for a loop over it

    @property
    def text(self) -> str:
        return self.source.module[self.node]

    @property
    def key(self) -> Key:
        return self.source.path, self.node.start_byte, self.node.end_byte

    def at(self, node: Node, role: str = "value") -> "Value":
        return Value(self.source, node, role)

    def child(self, field: str) -> "Value":
        return self.at(self.node.child_by_field_name(field) or self.node.children[0])


def origins(value: Value) -> Iterator[Value]:
    """All that is assigned or added to the name that `value` reads."""
    found = _origins(value)
    return (o for o in found if o.source is not value.source or not are_exclusive(value.node, o.node))


def are_exclusive(one: Node, other: Node) -> bool:
    """Whether two places are in different branches of an `if` that runs only once."""
    taken = _branches(one)
    return bool(taken) and any(taken.get(head, branch) != branch for head, branch in _branches(other).items())


def _branches(node: Node) -> dict[Node, Node]:
    """For each `if` around a node that runs only once, the branch that holds it."""
    chain = [node, *ancestors(node)]
    found: dict[Node, Node] = {}
    for inner, outer in pairwise(chain):
        if outer.type in ("for_statement", "while_statement"):
            found.clear()
        elif outer.type == "if_statement" and inner.type in ("block", "elif_clause", "else_clause"):
            found[outer] = inner
    return found


def _origins(value: Value) -> Iterator[Value]:
    module, node = value.source.module, value.node
    if node.type == "attribute":
        owner, name = module.field(node, "object"), module.field(node, "attribute")
        imported = {bound: path for bound, path, _ in module.imports()}
        if other := owner in imported and find_module(value.source, imported[owner]):
            yield from _writes(other, name, other.module.root)
        elif owner in ("self", "cls"):
            yield from _writes(value.source, f"{owner}.{name}", module.root, function=name)
        return
    name = value.text
    for scope in (outer for outer in ancestors(node) if outer.type == "function_definition"):
        passed = list(_passed(value.source, scope, name))
        if passed or _binds(value.source, scope, name):
            yield from (*passed, *_writes(value.source, name, scope))
            return
    yield from _writes(value.source, name, module.root)
    for bound, path, _ in module.imports():
        package, _, member = path.rpartition(".")
        if bound in (name, "*") and (other := find_module(value.source, package or ".")):
            yield from _writes(other, name if bound == "*" else member, other.module.root)


def _binds(source: Source, function: Node, name: str) -> bool:
    return name in source.project.remember(("locals", function), lambda: _locals(source.module, function))


def _locals(module: Module, function: Node) -> set[str]:
    parameters = items(function.child_by_field_name("parameters"))
    assignments = module.nodes("assignment", "for_statement", within=function)
    declared = {module[name] for s in module.nodes("global_statement", within=function) for name in items(s)}
    assigned = {module.field(node, "left") for node in assignments}
    return {_parameter_name(module, parameter) for parameter in parameters} | (assigned - declared)


def _parameter_name(module: Module, parameter: Node) -> str:
    while parameter.type != "identifier" and parameter.named_children:
        parameter = parameter.named_children[0]
    return module[parameter]


def _passed(source: Source, function: Node, name: str) -> Iterator[Value]:
    module = source.module
    parameters = [
        p for p in items(function.child_by_field_name("parameters")) if module[p] not in ("self", "cls")
    ]
    for index, parameter in enumerate(parameters):
        if _parameter_name(module, parameter) != name:
            continue
        if default := parameter.child_by_field_name("value"):
            yield Value(source, default)
        for call in module.nodes("call"):
            if module.field(call, "function").rpartition(".")[2] == module.field(function, "name"):
                positional, keywords = module.arguments(call)
                rest = {
                    "dictionary_splat_pattern": [*keywords.values()],
                    "list_splat_pattern": positional[index:],
                }
                given = rest.get(parameter.type, [keywords.get(name), *positional[index : index + 1]])
                yield from (Value(source, node) for node in given if node)


def _writes(source: Source, name: str, scope: Node, function: str = "") -> Iterator[Value]:
    module = source.module
    writers = _writers(source)
    found = [*writers.get(name, ()), *writers.get(f"def {function or name}", ())]
    for node in sorted(found, key=lambda node: node.start_byte):
        if not scope.start_byte <= node.start_byte < scope.end_byte:
            continue
        if node.type == "function_definition":
            returns = module.nodes("return_statement", within=node)
            yield from (Value(source, result) for statement in returns for result in items(statement))
            continue
        inner = next((outer for outer in ancestors(node) if outer.type == "function_definition"), scope)
        if inner != scope and not function and _binds(source, inner, name):
            continue
        if node.type == "call":
            method = module.field(node, "function").rpartition(".")[2]
            yield from (Value(source, last, _MUTATORS[method]) for last in module.arguments(node)[0][-1:])
        elif right := node.child_by_field_name("right"):
            yield Value(source, right, "each" if node.type.startswith("for") else "value")


def _writers(source: Source) -> dict[str, list[Node]]:
    """By name, what assigns or adds to it or to an entry of it. A function is under "def NAME"."""
    return source.project.remember(("writers", source.module.root), lambda: _index_writers(source.module))


def _index_writers(module: Module) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in module.nodes(*_WRITERS):
        owner, _, method = module.field(node, "function").rpartition(".")
        if node.type == "function_definition":
            found.setdefault(f"def {module.field(node, 'name')}", []).append(node)
        elif target := owner if method in _MUTATORS else module.field(node, "left"):
            found.setdefault(target.partition("[")[0], []).append(node)
    return found


def find_module(importer: Source, dotted: str) -> Source | None:
    """The project file that an import names: the nearest above the importer, else the only one."""
    key = ("module", importer.path.parent, dotted)
    return importer.project.remember(key, lambda: _find_module(importer, dotted))


def _find_module(importer: Source, dotted: str) -> Source | None:
    project = importer.project
    parts = [part for part in dotted.split(".") if part]
    if parts[:1] in (["torch"], ["os"], ["sys"], ["setuptools"], ["numpy"], ["distutils"], ["glob"]):
        return None
    level = len(dotted) - len(dotted.lstrip("."))
    for folder in importer.path.parents[level - 1 : level] if level else importer.path.parents:
        if not level and parts[:1] == [folder.name] and project.holds(folder / "__init__.py"):
            continue  # inside the package `a`, `import a.b` does not mean a file a.py
        if found := _module_in(project, folder, parts):
            return found
        if folder == project.root:
            break
    tails = tuple(os.path.join(os.sep, *parts) + end for end in (".py", f"{os.sep}__init__.py"))
    named = project.remember("modules by name", lambda: _by_name(project.files("python")))
    fitting = (
        [] if level or not parts else [path for path in named.get(parts[-1], ()) if str(path).endswith(tails)]
    )
    return project.source(fitting[0]) if len(fitting) == 1 else None


def _module_in(project: Project, folder: Path, parts: list[str]) -> Source | None:
    def find() -> Source | None:
        file = folder.joinpath(*parts[:-1], "".join(parts[-1:]) + ".py")
        return next(
            project.sources(filter(project.holds, (file, folder.joinpath(*parts, "__init__.py")))), None
        )

    return project.remember(("module in", folder, *parts), find)


def _by_name(paths: Iterable[Path]) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in paths:
        found.setdefault(module_name(path), []).append(path)
    return found


def elements(value: Value, without: str = "", seen: set[Key] | None = None) -> Iterator[Value]:
    """Every expression that can end up in the list, or in the dictionary of lists `without` one key."""
    seen = set() if seen is None else seen
    if value.role == "element":
        yield value
    elif value.key not in seen and not (without and _stored_under(value) == without):
        seen.add(value.key)
        for part in parts(value):
            yield from elements(part, without, seen)


def leaves(value: Value, seen: set[Key] | None = None) -> Iterator[Value]:
    """Every string and name that an expression is made of, in the order in which it is put together."""
    seen = set() if seen is None else seen
    if value.key in seen:
        return
    seen.add(value.key)
    kind = value.node.type
    if kind in ("string", "identifier", "attribute"):
        yield value
    inner = parts(value)
    if kind == "string":
        inner = [value.at(hole) for hole in items(value.node) if hole.type == "interpolation"]
    elif kind == "attribute" and not inner:
        inner = [value.child("object")]
    for part in inner:
        yield from leaves(part, seen)


def parts(value: Value) -> list[Value]:
    """One step toward where a list, or an entry of a table, comes from."""
    node, kind = value.node, value.node.type
    if kind in ("list", "tuple", "set", "expression_list"):
        return [value.at(item, "value" if item.type == "list_splat" else "element") for item in items(node)]
    if kind in ("identifier", "attribute"):
        return list(origins(value))
    if kind in ("subscript", "pair", "keyword_argument"):
        return [value.child("value")]
    if kind == "conditional_expression":
        return [value.at(part) for part in items(node)[::2]]
    if kind == "list_comprehension":
        body = value.child("body")
        loops = [value.at(c).child("right") for c in items(node) if c.type == "for_in_clause"]
        return loops if body.node.type == "identifier" else [body._replace(role="element")]
    if kind == "call":
        function = value.child("function")
        arguments = items(node.child_by_field_name("arguments"))
        if function.text == "shlex.split":
            return [value.at(argument, "element") for argument in arguments[:1]]
        if function.text.endswith((".split", ".copy")) and function.text != "copy.copy":
            role = "element" if function.text.endswith(".split") else "value"
            return [function.child("object")._replace(role=role)]
        return [function, *map(value.at, arguments)]
    return [] if kind == "string" else [value.at(part) for part in items(node)]


def target(value: Value) -> Node | None:
    """What a value is directly assigned or added to."""
    holder = value.node.parent
    if holder and holder.type == "argument_list" and holder.parent:
        method = holder.parent.children[0]
        is_added = value.source.module.field(method, "attribute") in _MUTATORS
        return method.child_by_field_name("object") if is_added else None
    return holder.child_by_field_name("left") if holder and holder.type.endswith("assignment") else None


def _stored_under(value: Value) -> str:
    holder = target(value) or value.node
    field = {"subscript": "subscript", "pair": "key", "keyword_argument": "name"}.get(holder.type)
    return value.source.module.field(holder, field).strip("\"'") if field else ""


def stores(source: Source, attribute: str) -> Iterator[Value]:
    """All that is assigned or added to the attribute of that name, whatever the object."""
    for name in _writers(source) if f".{attribute}" in source.text else ():
        if name.endswith(f".{attribute}"):
            yield from _writes(source, name, source.module.root, function=attribute)


def literal(value: Value, depth: int = 0) -> Value | None:
    """The one plain string that an expression stands for."""
    if value.source.module.string_value(value.node) is not None:
        return value
    found = (
        list(origins(value)) if value.node.type in ("identifier", "attribute") and depth < _MAX_DEPTH else []
    )
    return literal(found[0], depth + 1) if len(found) == 1 and found[0].role == "value" else None


def strings(value: Value, depth: int = 0) -> list[str]:
    """The strings that an expression may give."""
    module, node = value.source.module, value.node
    if depth > _MAX_DEPTH:
        return [UNKNOWN]

    def joined(template: list[str], holes: list[Value]) -> list[str]:
        choices = [strings(hole, depth + 1)[:_MAX_VALUES] for hole in holes[:3]] + [[UNKNOWN]] * len(
            holes[3:]
        )
        filled = (zip(template, (*choice, ""), strict=False) for choice in product(*choices))
        return ["".join(a + b for a, b in pairs) for pairs in filled][:_MAX_VALUES]

    if node.type == "string":
        holes = [child for child in node.children if child.type == "interpolation"]
        edges = [
            node.children[0].end_byte,
            *(e for h in holes for e in (h.start_byte, h.end_byte)),
            node.children[-1].start_byte,
        ]
        return joined(
            [module.text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)],
            [value.at(h).child("expression") for h in holes],
        )
    if node.type in ("integer", "float"):
        return [value.text]
    if node.type == "concatenated_string" or (
        node.type == "binary_operator" and module.field(node, "operator") == "+"
    ):
        return joined([""] * (len(items(node)) + 1), [value.at(part) for part in items(node)])
    if node.type in ("conditional_expression", "parenthesized_expression"):
        return [text for part in items(node)[::2] for text in strings(value.at(part), depth + 1)]
    if node.type == "identifier":
        found: list[str] = []
        for origin in origins(value):
            found += (_each if origin.role == "each" else strings)(origin, depth + 1) or [UNKNOWN]
        return found or [UNKNOWN]
    if module.field(node, "function").endswith(("getenv", "environ.get")):
        defaults = module.arguments(node)[0][1:]
        return [UNKNOWN, *(text for default in defaults for text in strings(value.at(default), depth + 1))]
    if module.field(node, "function").endswith(".replace"):
        old_and_new = [module.string_value(argument) for argument in module.arguments(node)[0]]
        if old_and_new == [".", ""]:  # which turns 7.0 into the 70 of a flag
            return [
                text.replace(".", "") for text in strings(value.child("function").child("object"), depth + 1)
            ]
    template, holes_in = _template(value)
    if template is not None and len(template) == len(holes_in) + 1:
        return joined(template, holes_in)
    return [UNKNOWN.join(template or ["", ""])]


def _each(looped: Value, depth: int) -> list[str]:
    """What the variable of a loop over a list may be."""
    found: list[str] = []
    for member in elements(looped._replace(role="value")):
        is_split = member.source.text.startswith(".split(", member.node.end_byte)
        for text in strings(member, depth):
            found += re.split(r"[\s;,]+", text.strip()) if is_split else [text]
    return found


def _template(value: Value) -> tuple[list[str] | None, list[Value]]:
    """The fixed parts and the holes of `"..." % x`, `"...".format(x)` and `os.path.join(a, b)`."""
    module, node = value.source.module, value.node
    if node.type == "binary_operator" and (text := module.string_value(value.child("left").node)) is not None:
        right = value.child("right")
        return re.split(r"%[sd]", text), [
            *map(value.at, items(right.node))
        ] if right.node.type == "tuple" else [right]
    if node.type != "call":
        return None, []
    function = value.child("function")
    holes = [*map(value.at, module.arguments(node)[0])]
    if (
        function.text.endswith(".format")
        and (text := module.string_value(function.child("object").node)) is not None
    ):
        template = re.split(r"\{\w*\}", text)
        return template, holes * (len(template) - 1) if len(holes) == 1 else holes
    if re.fullmatch(r"(?:(?:os\.)?path\.|osp\.|p)?join", function.text) and holes:
        return ["", *["/"] * (len(holes) - 1), ""], holes
    return None, []
