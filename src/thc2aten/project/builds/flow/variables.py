"""A variable, with all that is written to it in its own module and in those that it is imported from."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Node

from thc2aten.project.builds.flow import writes
from thc2aten.project.builds.flow.branches import Branches, branches_around, conflict
from thc2aten.project.builds.flow.values import Value
from thc2aten.project.project import Source
from thc2aten.project.python import exports, imports, meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.outline import imports_in
from thc2aten.syntax.python.tree import left_of, owner_of

READS = ("identifier", "attribute")

Viewpoint = frozenset[tuple[Node, Node]]


class Variable:
    """A name in one scope, or an attribute such as `self.flags`."""

    def __init__(self, source: Source, name: str) -> None:
        self.source, self.name = source, name
        self.written: list[Value] = []
        self.takes_from: list[tuple[Source, str]] = []  # the globals that it may start as
        self.has_unread_write = False  # as by `with`, by unpacking, or by an import from a library
        self.parameter_of: Value | None = None

    @cached_property
    def lineage(self) -> list["Variable"]:
        """This variable, and each global that it is handed down from."""
        found, seen = [self], {self}
        for variable in found:
            for source, name in variable.takes_from:
                earlier = global_variable(source, name)
                if earlier not in seen:
                    seen.add(earlier)
                    found.append(earlier)
        return found

    @cached_property
    def origins(self) -> list[Value]:
        return [origin for variable in self.lineage for origin in variable.written]

    @cached_property
    def is_complete(self) -> bool:
        """Whether `origins` accounts for all that binds the name."""
        if self.parameter_of and writes.may_get_more(self.parameter_of, self.name):
            return False
        return not any(variable.has_unread_write for variable in self.lineage)

    @cached_property
    def first_values(self) -> list[Value]:
        """The origins that do not build on the variable itself."""
        return [
            each for each in self.origins if not any(each.source.module.identifiers(self.name, each.node))
        ]

    def viewpoint(self, read: Value) -> Viewpoint:
        """The branches around a read that hide a write from it. They settle which origins it has."""
        hiding = set()
        for statement, branch in _branches(read).items():
            if any(other != branch for other in self._branches_written.get(statement, ())):
                hiding.add((statement, branch))
        return frozenset(hiding)

    def reaching(self, read: Value, among: Sequence[Value]) -> Iterator[Value]:
        """The origins `among` some that are not in another branch than the read."""
        taken = dict(self.viewpoint(read))
        return (origin for origin in among if not taken or not conflict(taken, _branches(origin)))

    @cached_property
    def _branches_written(self) -> dict[Node, set[Node]]:
        found: dict[Node, set[Node]] = {}
        for origin in self.written:
            for statement, branch in _branches(origin).items():
                found.setdefault(statement, set()).add(branch)
        return found


class FreshOrigins:
    """Hands out each origin once, so that many reads of a much written variable take linear time."""

    def __init__(self) -> None:
        self._left: dict[Variable, list[Value]] = {}
        self._asked: set[tuple[Variable, Viewpoint]] = set()

    def of(self, read: Value) -> list[Value] | None:
        """None if the read has no origins at all."""
        variable = variable_of(read)
        if not variable.origins:
            return None
        question = variable, variable.viewpoint(read)
        if question in self._asked:
            return []
        self._asked.add(question)
        left = self._left.get(variable, variable.origins)
        fresh = dict.fromkeys(variable.reaching(read, left))
        self._left[variable] = [origin for origin in left if origin not in fresh]
        return list(fresh)


def origins(read: Value) -> Iterator[Value]:
    """All that is assigned, added or passed to the name that is read. For a function, what it returns."""
    variable = variable_of(read)
    return variable.reaching(read, variable.origins)


def is_traced(read: Value) -> bool:
    """Whether it is a name that has origins, and gets its value from nowhere else."""
    return read.node.type in READS and variable_of(read).is_complete and any(origins(read))


def stores(source: Source, attribute: str) -> list[Value]:
    """All that is assigned or added to the attribute of that name, whatever the object."""
    return [value for written in _attribute_writes(source, attribute).values() for value in written]


def variable_of(read: Value) -> Variable:
    source, module, node = read.source, read.source.module, read.node
    if node.type == "attribute":
        return module.remember(("flow of", source, node), lambda: _attribute(read))
    if node.type != "identifier":
        return Variable(source, "")
    return _variable(source, read.text, names.owner(module, read.text, node))


def global_variable(source: Source, name: str) -> Variable:
    return _variable(source, name, source.module.root)


def _variable(source: Source, name: str, scope: Node) -> Variable:
    return source.module.remember(
        ("flow of", source, name, scope), lambda: _read_variable(source, name, scope)
    )


def _read_variable(source: Source, name: str, scope: Node) -> Variable:
    module, variable = source.module, Variable(source, name)
    own = list(_name_writes(source, name).get(scope, []))
    for binder in names.binders(module, name).get(scope, []):
        if binder.type == "function_definition":
            own += (Value(source, result) for result in names.results(module, binder))
        elif binder.type in edits.IMPORTS:
            _add_import(variable, binder)
        elif "parameter" in binder.type and scope.type == "function_definition":
            variable.parameter_of = Value(source, scope)
            variable.written += writes.passed_to(variable.parameter_of, name)
            variable.has_unread_write |= not variable.written
        elif binder.type not in ("assignment", *writes.LOOPS) or module[left_of(binder)] != name:
            variable.has_unread_write = True
    variable.written += sorted(own, key=lambda value: value.node.start_byte)
    if scope.type == "class_definition":  # whose body reads the global until it has the name itself
        variable.takes_from.append((source, name))
    elif scope.type == "module":
        for _, package in names.stars(module):
            other = imports.find_module(source, package)
            if other and exports.by_star(source, package, name) is not exports.Offer.NO:
                variable.takes_from.append((other, name))
    return variable


def _add_import(variable: Variable, statement: Node) -> None:
    for each in imports_in(variable.source.module, statement):
        if each.bound != variable.name:
            continue
        if each.member and (other := imports.find_module(variable.source, each.module)):
            variable.takes_from.append((other, each.member))
        else:
            variable.has_unread_write = True


def _name_writes(source: Source, name: str) -> dict[Node, list[Value]]:
    """What is assigned or added to a name, by the scope that it belongs to."""
    module = source.module

    def index() -> dict[Node, list[Value]]:
        found: dict[Node, list[Value]] = {}
        for mention in edits.references(module, name):
            if value := writes.written_to(Value(source, mention)):
                found.setdefault(names.owner(module, name, mention), []).append(value)
        return found

    return module.remember(("name writes", source, name), index)


def _attribute(read: Value) -> Variable:
    """Only the attributes of `self` and of the project's modules are followed."""
    source, module = read.source, read.source.module
    holder, name = owner_of(read.node), module.field(read.node, "attribute")
    if module[holder] in writes.SELVES:
        return module.remember(
            ("flow of", source, read.text), lambda: _own_attribute(source, read.text, name)
        )
    other = module_named(read.at(holder))
    if not other:
        return Variable(source, name)

    def of_module() -> Variable:
        variable = Variable(source, name)
        variable.written += _attribute_writes(source, name).get(read.text, [])
        variable.takes_from.append((other, name))
        return variable

    return module.remember(("flow of", source, read.text, other), of_module)


def module_named(value: Value) -> Source | None:
    """The module of the project that an expression stands for."""
    if value.node.type not in READS or not (dotted := meanings.of(value.source, value.node)):
        return None
    return imports.find_module(value.source, dotted)


def _own_attribute(source: Source, spelling: str, name: str) -> Variable:
    module, variable = source.module, Variable(source, name)
    own = list(_attribute_writes(source, name).get(spelling, []))
    for method in writes.functions_named(module, name):
        own += (Value(source, result) for result in names.results(module, method))
    variable.written += sorted(own, key=lambda value: value.node.start_byte)
    return variable


def _attribute_writes(source: Source, name: str) -> dict[str, list[Value]]:
    """What is assigned or added to the attributes of a name, by how they are spelled, as in `self.name`."""
    module = source.module

    def index() -> dict[str, list[Value]]:
        found: dict[str, list[Value]] = {}
        for attribute in writes.attributes_named(source, name):
            if value := writes.written_to(attribute):
                found.setdefault(attribute.text, []).append(value)
        return found

    return module.remember(("attribute writes", source, name), index)


def _branches(value: Value) -> Branches:
    return value.source.module.remember(("branches", value.node), lambda: branches_around(value.node))
