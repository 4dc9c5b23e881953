"""Reports a loop that makes flags of dead architectures, where its values were not followed into the flag."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.core.model import Severity, Site
from thc2aten.fixers.build.dead_words import PREFIXES
from thc2aten.fixers.build.gpus import targets
from thc2aten.fixers.build.scripts import script_words
from thc2aten.project import Source
from thc2aten.project.builds import flow, toolkit_guards
from thc2aten.project.builds.flow import Value
from thc2aten.project.guards.passage import Passage
from thc2aten.project.known.toolkit import Toolkit
from thc2aten.syntax.python.tree import ancestors, items

_VIEWS = {"keys()": ("key",), "values()": ("value",), "items()": ("key", "value")}
_FERMI = 20  # a lower number is a release of CUDA, or half of an architecture


def sites(script: Source, cuda: Toolkit, traced: set[flow.Key]) -> Iterator[Site]:
    """`traced` holds the literals that were judged as entries of a list."""
    if not script.may_contain(*PREFIXES):
        return
    for node in script.module.nodes("string"):
        template = Value(script, node)
        if "arch" not in template.text:
            continue
        if not any(map(script_words.is_arch_template, script_words.of_literal(template))):
            continue
        rows = _rows_read(script_words.formatted(template))
        dead = [(row[0], number) for row in rows for number in _numbers(row, traced) if cuda.refuses(number)]
        if not dead:
            continue
        cell, number = dead[0]
        reach = min(toolkit_guards.reach(template, cuda), toolkit_guards.reach(cell, cuda))
        if reach > Passage.BARRED:
            message = f"{cuda} refuses the architecture sm_{number}, which a loop puts into this flag"
            severity: Severity | None = None if reach is Passage.TAKEN else "warning"
            yield Site(node.start_byte, message=message, severity=severity, path=script.path)


def _rows_read(value: Value) -> Iterator[list[Value]]:
    """For each turn of a loop, the cells that an expression reads, also by way of a function's parameter."""
    module = value.source.module
    read = {module[name] for name in module.nodes("identifier", within=value.node)}
    for outer in map(value.at, ancestors(value.node)):
        for loop in map(value.at, _loops(outer.node)):
            names = [module[name] for name in module.nodes("identifier", within=loop.child("left").node)]
            if read.isdisjoint(names):
                continue
            for row in _rows(loop.child("right")):
                if len(names) == len(row):
                    yield [cell for name, cell in zip(names, row, strict=True) if name in read]
                elif len(names) == 1:
                    yield row
        call = outer.node.parent and outer.node.parent.parent
        if outer.node.type == "lambda" and call and module.field(call, "function") == "map":
            yield from (row for each in module.arguments(call)[0][1:] for row in _rows(value.at(each)))
        elif outer.node.type == "function_definition":
            for name in (value.at(flow.name_of(each)) for each in flow.parameters(module, outer.node)):
                if name.text in read:
                    origins = (each for given in flow.origins(name) for each in flow.origins(given))
                    yield from (row for each in origins if each.role == "each" for row in _rows(each))


def _loops(node: Node) -> list[Node]:
    if node.type == "for_statement":
        return [node]
    return [clause for clause in items(node) if clause.type == "for_in_clause"]


def _rows(looped: Value) -> Iterator[list[Value]]:
    """The cells of each member of a sequence, or of each entry of a table."""
    method = looped.text.rpartition(".")[2]
    if method not in _VIEWS:
        yield from map(_cells, flow.elements(looped.at(looped.node)))
        return
    for table in flow.origins(looped.child("function").child("object")):
        for pair in (table.at(each) for each in items(table.node) if each.type == "pair"):
            yield [cell for side in _VIEWS[method] for cell in _cells(pair.child(side))]


def _cells(row: Value) -> list[Value]:
    return list(map(row.at, items(row.node))) if row.node.type in ("tuple", "list") else [row]


def _numbers(cells: list[Value], traced: set[flow.Key]) -> list[int]:
    """The architectures in cells such as `61`, `"compute_60", "sm_61"` or `6, 1`."""
    if any(cell.node.type not in ("string", "integer") or cell.key in traced for cell in cells):
        return []
    texts = [flow.strings(cell)[0] for cell in cells]
    if len(texts) == 2 and all(map(str.isdecimal, texts)) and len(texts[1]) == 1:
        texts = ["".join(texts)]
    if not all(map(targets.is_bare, texts)):
        return []
    numbers = [number for text in texts for number in targets.written_numbers(text)]
    return numbers if min(numbers, default=0) >= _FERMI else []
