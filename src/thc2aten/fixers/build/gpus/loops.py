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
        rows = [row for looped in _looped_over(script_words.formatted(template)) for row in _rows(looped)]
        dead = [(row, number) for row in rows for number in _numbers(row, traced) if cuda.refuses(number)]
        if not dead:
            continue
        row, number = dead[0]
        reach = min(toolkit_guards.reach(template, cuda), toolkit_guards.reach(row, cuda))
        if reach > Passage.BARRED:
            message = f"{cuda} refuses the architecture sm_{number}, which this flag makes of {row.text}"
            severity: Severity | None = None if reach is Passage.TAKEN else "warning"
            yield Site(node.start_byte, message=message, severity=severity, path=script.path)


def _looped_over(value: Value) -> Iterator[Value]:
    """What the loops run over whose variables an expression reads, also by way of a function's parameter."""
    module = value.source.module
    read = {module[name] for name in module.nodes("identifier", within=value.node)}

    def is_read(variables: Value) -> bool:
        return any(module[name] in read for name in module.nodes("identifier", within=variables.node))

    for outer in map(value.at, ancestors(value.node)):
        for loop in map(value.at, _loops(outer.node)):
            if is_read(loop.child("left")):
                yield loop.child("right")
        call = outer.node.parent and outer.node.parent.parent
        if outer.node.type == "lambda" and call and module.field(call, "function") == "map":
            yield from map(value.at, module.arguments(call)[0][1:])
        elif outer.node.type == "function_definition":
            for name in (value.at(flow.name_of(each)) for each in flow.parameters(module, outer.node)):
                passed = flow.origins(name) if name.text in read else ()
                yield from (each for given in passed for each in flow.origins(given) if each.role == "each")


def _loops(node: Node) -> list[Node]:
    if node.type == "for_statement":
        return [node]
    return [clause for clause in items(node) if clause.type == "for_in_clause"]


def _rows(looped: Value) -> Iterator[Value]:
    """The members of a sequence, or the values of a table."""
    if looped.text.endswith((".values()", ".items()")):
        for table in flow.origins(looped.child("function").child("object")):
            pairs = (table.at(each) for each in items(table.node) if each.type == "pair")
            yield from (pair.child("value") for pair in pairs)
    else:
        yield from flow.elements(looped.at(looped.node))


def _numbers(row: Value, traced: set[flow.Key]) -> list[int]:
    """The architectures in a member such as `61`, `("compute_60", "sm_61")` or `(6, 1)`."""
    cells = list(map(row.at, items(row.node))) if row.node.type in ("tuple", "list") else [row]
    if any(cell.node.type not in ("string", "integer") or cell.key in traced for cell in cells):
        return []
    texts = [flow.strings(cell)[0] for cell in cells]
    if len(texts) == 2 and all(map(str.isdecimal, texts)) and len(texts[1]) == 1:
        texts = ["".join(texts)]
    return [number for text in texts if targets.is_bare(text) for number in targets.written_numbers(text)]
