"""The type of an expression, as far as declarations tell it. None means unknown."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from thc2aten.project.files.text import Text
from thc2aten.project.known import library
from thc2aten.project.known.legacy import TORCH_NAMESPACES
from thc2aten.project.known.library import TENSOR, Type
from thc2aten.project.native import macro_scopes
from thc2aten.project.native.facts import walk_of
from thc2aten.project.project import Source
from thc2aten.syntax.bounds import Walk
from thc2aten.syntax.cpp import Call, Declaration, Node, function_at, nodes, scopes
from thc2aten.syntax.cpp.declarations import is_const
from thc2aten.syntax.cpp.preprocess import Macro

_MAX_STEPS = 24
_ELEMENTWISE = ("==", "!=", "<", "<=", ">", ">=")
_WITH_TENSOR = ("at", "at::autograd", "at::native")  # the namespaces in which `Tensor` is torch's
_WITH_ANOTHER_TENSOR = ("caffe2", "tensorflow", "paddle", "ov")


def receiver_is_tensor(source: Source, member: Node) -> bool | None:
    """Whether a member belongs to a torch tensor."""
    receiver = nodes.receiver_of(member)
    verdict = is_tensor(source, receiver) if receiver else None
    if verdict is None and not source.uses_torch:
        return False
    return source.second_opinion(member.start) if verdict is None else verdict


def is_tensor(source: Source, node: Node) -> bool | None:
    """Whether the expression is a tensor, or points to one."""
    found = _reader(source).object(node)
    if found and found.name == TENSOR.name:
        return True
    if found and not found.is_parameter and _is_concrete(source, found):
        return False
    return None


def _is_concrete(source: Source, kind: Type) -> bool:
    if library.is_concrete(kind.name):
        return True
    bases = [scopes.base_names(each.node) for each in source.classes(kind.name)]
    return bool(bases) and not any(nodes.name_of(base).spelling == "Tensor" for base in bases[0])


def _is_torch_namespace(source: Source, name: str) -> bool:
    """Whether a namespace is torch's: by its own name, or by the alias of `namespace name = torch;`."""

    def gives_alias(text: Text) -> bool:
        aliases = [("namespace", name, "=", namespace, ";") for namespace in TORCH_NAMESPACES]
        if not text.may_name(name):
            return False
        return any(text.code.end_of(alias, at) for at in text.code.find("namespace") for alias in aliases)

    return name in TORCH_NAMESPACES or (bool(name) and source.sees(("torch alias", name), gives_alias))


def type_of(source: Source, node: Node) -> Type | None:
    return _reader(source).expression(node)


def named_type(source: Source, node: Node | None) -> Type | None:
    """What a written type means, aliases resolved."""
    return _reader(source).written(node)


def declared_type(source: Source, declared: Declaration) -> Type | None:
    """The type of a variable, or of a function's result."""
    return _reader(source).declared(declared)


def _agreed(found: Iterable[Type | None]) -> Type | None:
    """The type that all are. It asks for no more of them than it needs."""
    agreed = None
    for kind in found:
        if kind is None or agreed not in (None, kind):
            return None
        agreed = kind
    return agreed


def _reader(source: Source) -> "_Reader":
    return _Reader(source, walk_of(source, "types", _MAX_STEPS))


class _Reader(NamedTuple):
    source: Source
    walk: Walk

    def _in(self, source: Source) -> "_Reader":
        return _Reader(source, self.walk)

    def expression(self, node: Node | None) -> Type | None:
        if not node:
            return None
        return self.walk.ask(("value", self.source, node), lambda: self._expression(nodes.bare(node)), None)

    def _expression(self, node: Node) -> Type | None:
        if cast := nodes.as_cast(node):
            return self.written(cast[0])
        if call := nodes.as_call(node):
            return self._call(call)
        if operand := nodes.unary(node, "*", "&", "-", "++", "--"):
            found = self.expression(operand)
            return found and {"*": found.element, "&": found.pointer()}.get(node.operator, found)
        match node.kind:
            case "identifier" | "qualified_identifier" | "field_expression":
                return self._name(nodes.name_of(node))
            case "subscript_expression":
                container = self.expression(node.child("argument"))
                return container and container.element
            case "binary_expression":
                return self._arithmetic(node)
            case "conditional_expression":
                return _agreed(self.expression(arm) for arm in node.children if arm.role != "condition")
            case "compound_literal_expression":
                return self.written(node.child("type"))
            case "number_literal":
                return library.literal_type(node.spelling)
            case "this":
                return self._own_class(node)
        return None

    def object(self, receiver: Node) -> Type | None:
        """The type that a member is taken from: `->` reaches into a smart pointer or an optional."""
        found = self.expression(receiver)
        return found.element if found and found.is_holder and nodes.is_arrow(receiver) else found

    def _own_class(self, node: Node) -> Type | None:
        function = function_at(node)
        if not function:
            return None
        if function.owner:
            name = function.owner.child("name")
        else:
            qualified = function.identifier.inside("qualified_identifier")
            name = qualified.child("scope") if qualified else None
        return Type(nodes.name_of(name).spelling, 1) if name else None

    def _arithmetic(self, node: Node) -> Type | None:
        if node.operator in _ELEMENTWISE:
            return TENSOR if TENSOR in map(self.expression, node.children) else None
        operands = []
        while node.kind == "binary_expression":
            if not (sides := nodes.operands(node, "+", "-", "*", "/", "%")):
                return None
            node, right = sides
            operands.append(self.expression(right))
        return library.arithmetic([self.expression(node), *operands])

    def _call(self, call: Call) -> Type | None:
        given = tuple(map(self.written, call.template_arguments))
        if call.node.kind == "new_expression":
            made = self.written(call.node.child("type"))
            return made and made.pointer()
        if call.receiver:
            owner = self.object(call.receiver)
            known = library.member_result(owner, call.name, given)
            return known or (owner and self._member(owner, call.name))
        if call.qualifier == "std" and call.arguments and call.name in ("get", "move"):
            return library.std_result(call.name, given, self.expression(call.arguments[0]))
        if call.qualifier.partition("::")[0] in (*TORCH_NAMESPACES, "cv"):
            return library.function_result(call.qualifier, call.name, len(call.arguments))
        if macros := [(owner, m) for owner, m in self.source.macros(call.name) if m.parameters is not None]:
            return _agreed(self._in(owner).expression(owner.code.as_value(m)) for owner, m in macros)
        if library.is_built_in(call.name) and not call.name.startswith("__"):
            return Type(call.name)
        return self._result(call)

    def _result(self, call: Call) -> Type | None:
        """The result of a call that has no receiver. Any overload in sight may be the one that is meant."""
        declared = None if call.qualifier else scopes.lookup(call.identifier, classes=self.source.classes)
        if declared and declared.kind in ("variable", "parameter"):
            return None  # what an object gives when it is called is not its own type
        if declared and declared.owner and declared.kind == "function" and not declared.type:
            return Type(call.name)  # within a class, its own name finds its constructors
        if declared and (declared.owner or declared.kind != "function"):
            return self._elsewhere(declared)
        return self._outside_functions(call.name, call.qualifier)

    def _name(self, identifier: Node) -> Type | None:
        source, name = self.source, identifier.spelling
        if receiver := nodes.receiver_of(identifier):
            owner = self.object(receiver)
            return owner and (library.field(owner, name) or self._member(owner, name))
        if qualifier := source.code.qualifier(identifier.start):
            return self._outside_functions(name, qualifier)
        return self._named_at(identifier, name)

    def _named_at(self, place: Node, name: str) -> Type | None:
        source = self.source
        if declared := scopes.lookup(place, name, source.classes):
            is_hidden = macro_scopes.may_be_redeclared(source, place, declared)
            return None if is_hidden else self._elsewhere(declared)
        macro = source.code.macro_at(place.start)
        if macro and name in (macro.parameters or ()):
            passed = self._passed(macro, name)
            return self.walk.ask(("passed", source, macro, name), lambda: _agreed(passed), None)
        if constants := [(owner, m) for owner, m in source.macros(name) if m.parameters is None]:
            return _agreed(self._in(owner).expression(owner.code.as_value(m)) for owner, m in constants)
        return self._at_uses(macro, name) if macro else self._outside_functions(name)

    def _passed(self, macro: Macro, parameter: str) -> Iterator[Type | None]:
        """What each use of a macro gives for a parameter."""
        index = (macro.parameters or ()).index(parameter)
        for user in self.source.with_includers():
            for position in user.code.find(macro.name):
                call = nodes.call_at(user.code, position)
                if call and index < len(call.arguments):
                    yield self._in(user).expression(call.arguments[index])
                else:
                    yield None  # as when the macro is itself handed to another

    def _at_uses(self, macro: Macro, name: str) -> Type | None:
        """A free name in a macro body is whatever it is where the macro is used."""
        uses = ((user, at) for user in self.source.with_includers() for at in user.code.find(macro.name))
        found = (self._in(user)._named_at(user.code.at(at), name) for user, at in uses)
        return self.walk.ask(("free name", self.source, macro, name), lambda: _agreed(found), None)

    def _member(self, owner: Type, name: str) -> Type | None:
        source, members = self.source, []
        for _, each in source.declarations(owner.name.rpartition("::")[2]):
            definition = each.type if each.kind == "alias" else each.node  # typedef struct { ... } name;
            if each.kind in ("class", "alias") and definition and not owner.is_parameter:
                members.append(scopes.member(definition, name, source.classes))
        return _agreed(map(self._elsewhere, filter(None, members)))

    def _elsewhere(self, declared: Declaration) -> Type | None:
        return self._in(self.source.owning(declared.node)).declared(declared)

    def _outside_functions(self, name: str, qualifier: str = "") -> Type | None:
        """The type of a global, a function or a qualified name, if all that it may be agree."""
        found = self.source.declarations(name)
        fitting = ((owner, each) for owner, each in found if scopes.is_reached_by(each, qualifier))
        kinds = (self._in(owner).declared(each) for owner, each in fitting)
        return self.walk.ask(("global", self.source, name, qualifier), lambda: _agreed(kinds), None)

    def declared(self, declared: Declaration) -> Type | None:
        if declared.kind == "class":
            return Type(declared.name)
        is_type_parameter = declared.kind == "template" and not declared.type
        if is_type_parameter or declared.kind in ("unknown", "import", "enumerator"):
            return None
        if declared.type_name != "auto":
            found = self.written(declared.type)
            return found and found.pointer(declared.pointers, declared.is_const)
        value = declared.initializer
        if value and value.kind == "initializer_list" and value.code.before(value.start).text == "=":
            return None  # a std::initializer_list
        if value and value.kind in ("argument_list", "initializer_list"):
            value = value.first if len(value.children) == 1 else None
        found = self.expression(value)
        if found and declared.node.kind == "for_range_loop":
            found = found.item
        if found and declared.declarator.kind == "structured_binding_declarator":
            return library.tuple_element(found, declared.identifier.index)
        return found

    def written(self, node: Node | None) -> Type | None:
        if not node:
            return None
        return self.walk.ask(("written", self.source, node), lambda: self._written(node), None)

    def _written(self, node: Node) -> Type | None:
        if node.kind == "type_descriptor":
            found, declarator = self.written(node.child("type")), node.child("declarator")
            stars = len(list(declarator.walk("abstract_pointer_declarator"))) if declarator else 0
            return found and found.pointer(stars, is_const(node))
        if node.kind == "decltype":
            return self.expression(node.first)
        identifier = nodes.name_of((node.kind.endswith("_specifier") and node.child("name")) or node)
        qualifier, word = node.code.qualifier(identifier.start), identifier.spelling
        if ">" in qualifier:
            return None  # a member of a template can be anything
        arguments = tuple(map(self.written, nodes.template_arguments(identifier)))
        known = library.of_torch(word)
        if known and _is_torch_namespace(self.source, qualifier.removesuffix("::autograd")):
            return known
        is_keyword = identifier.kind == "primitive_type" or not word.isidentifier()
        if is_keyword or qualifier.partition("::")[0] in ("std", *TORCH_NAMESPACES):
            return Type(f"{qualifier}::{word}".removeprefix("::"), arguments=arguments)
        if meanings := self._meanings(identifier, qualifier):
            return _agreed(meanings)
        if qualifier in ("", "autograd") and self._is_torchs(word):
            return library.of_torch(word)
        return Type(f"{qualifier}::{word}".removeprefix("::"), arguments=arguments)

    def _meanings(self, identifier: Node, qualifier: str) -> list[Type | None]:
        """What a type's name may mean: a type for each alias, macro or template parameter of that name."""
        source, name = self.source, identifier.spelling
        if qualifier:
            found = [pair for pair in source.declarations(name) if scopes.is_reached_by(pair[1], qualifier)]
        elif declared := scopes.lookup(identifier, classes=source.classes):
            if declared.kind in ("template", "unknown"):
                return [Type(name, is_parameter=True)]
            found = [(source.owning(declared.node), declared)]
        elif name == "scalar_t":  # what torch's dispatch macros call their type
            return [Type(name, is_parameter=True)]
        else:
            found = list(source.declarations(name))
        macros = ((owner, macro) for owner, macro in source.macros(name) if macro.parameters is None)
        meanings = [self._in(owner).written(owner.code.as_type(macro)) for owner, macro in macros]
        for owner, each in found:
            is_alias = each.kind in ("alias", "import") and each.type_name != name
            if is_alias and each.type and not each.type.child("body"):
                target = self._in(owner).written(each.type)
                meanings.append(target and target.pointer(each.pointers, each.is_const))
        if meanings and any(each.kind == "class" for _, each in found):
            meanings.append(Type(name))
        return meanings

    def _is_torchs(self, name: str) -> bool:
        """Whether `Tensor` or one of its kin, with no qualifier, is reached through an open namespace."""
        source = self.source
        if not library.of_torch(name) or any(source.classes(name)):
            return False
        return any(map(source.opens, _WITH_TENSOR)) and not any(map(source.opens, _WITH_ANOTHER_TENSOR))
