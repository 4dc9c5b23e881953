"""Turns pointers to TH tensors into `at::Tensor` handles, which share and re-point just as they did."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Edit
from thc2aten.engine import Settings
from thc2aten.fixers.ffi.draft import Blocked, Blocker
from thc2aten.fixers.ffi.native import c_functions, macros, th_names, th_table
from thc2aten.fixers.ffi.native.lifetimes import check_lifetime
from thc2aten.fixers.ffi.native.parts import arms_of, indices_of, member_of, operand_of, type_in, value_of
from thc2aten.fixers.ffi.native.rewrites import Parts, Rewrite, flatten
from thc2aten.fixers.ffi.native.th_calls import TensorCall, dimensions, fill, is_condition
from thc2aten.fixers.ffi.native.th_names import Kind
from thc2aten.project import Source
from thc2aten.project.known import legacy
from thc2aten.project.native.own_names import is_own
from thc2aten.syntax.cpp import (
    NULLS,
    Call,
    Declaration,
    Node,
    argument_of,
    as_call,
    bare,
    declared_by,
    function_at,
    nodes,
    scopes,
)
from thc2aten.syntax.cpp.preprocess import Macro

_PASTED = re.compile(r"\bTH\w*\s*##|##\s*(?:Tensor|Storage)\w*")
_METHOD = re.compile(r"(?:\.|::)(\w+)\(")  # in the text that the table gives
_FIELDS = ("size", "stride", "nDimension", "storageOffset", "storage", "data")
_ANY_TENSOR = Kind(is_cuda=False, element="Float", is_storage=False)


def port(source: Source, settings: Settings) -> Iterator[Edit | Blocker]:
    file = _File(source)
    file.read(settings)
    yield from file.blockers
    for edit in flatten(source.text, file.rewrites.values()):
        yield edit
        yield from _captured(source, edit)


def _captured(source: Source, edit: Edit) -> Iterator[Blocker]:
    """A macro such as `max(a, b)` would also replace the method of that name, except in its own body."""
    around = source.code.macro_at(edit.start)
    for method in dict.fromkeys(_METHOD.findall(edit.text)):
        if any(source.macros(method)) and not (around and around.name == method):
            yield Blocker(source.path, edit.start, f"the macro {method} hides ATen's {method}(); rename it")


def _variable(node: Node) -> Declaration | None:
    declared = scopes.variable(bare(node))
    return declared if declared and th_names.kind_of(declared.type_name) else None


def pointer_tests(owner: Source, macro: Macro, index: int) -> list[Node]:
    """Where a macro compares one of its arguments or asks for its truth, which a handle does not have."""
    uses = ((name, nodes.with_parentheses(name)) for name in macros.mentions(owner, macro, index))
    return [name for name, use in uses if is_condition(use) or nodes.other_operand(use, "==", "!=")]


class _File:
    def __init__(self, source: Source) -> None:
        self.source, self.code = source, source.code
        self.rewrites: dict[tuple[int, int], Rewrite] = {}
        self.blockers: list[Blocker] = []
        self.functions = c_functions.overloads(source)

    def read(self, settings: Settings) -> None:
        code = self.code
        names = [word for word in self.source.words if th_names.parse(word) and not is_own(self.source, word)]
        for offset in sorted(offset for word in (*names, *_FIELDS) for offset in code.find(word)):
            try:
                self._word(code.at(offset), offset)
            except Blocked as error:
                self.blockers.append(error.blocker)
        self._own_calls()
        self._alike_overloads()
        self._macro_parameters()
        self._macro_calls()
        self._other_th_names(settings)

    def _replace(self, start: int, end: int, parts: Parts) -> None:
        self.rewrites[start, end] = Rewrite(start, end, parts)

    def _block(self, offset: int, message: str) -> None:
        self.blockers.append(Blocker(self.source.path, offset, message))

    def _other_th_names(self, settings: Settings) -> None:
        for match in _PASTED.finditer(self.code.mask):
            self._block(match.start(), "a TH name is pasted together here")
        for word in sorted(w for w in self.source.words if legacy.is_th_name(w) and not th_names.parse(w)):
            rule = settings.catalog.rule_for_name(word)
            if not (rule and rule.fixable) and word != "THCAssertSameGPU" and not is_own(self.source, word):
                is_generic = word.endswith("_") or word.startswith("TH_CONCAT")
                for offset in self.code.find(word):
                    fault = "pastes TH names together" if is_generic else "has no automatic port"
                    self._block(offset, f"{word} {fault}")

    def _word(self, name: Node, offset: int) -> None:
        word = self.code.after(offset).text
        parsed = th_names.parse(word)
        if not parsed and self.code.before(offset).text != "->":
            return
        if name.is_damaged:
            self._block(offset, f"the code around {word} cannot be parsed")
        elif not parsed:
            self._field(name)
        elif not parsed[1]:
            self._type(name)
        elif call := nodes.call_at(self.code, offset):
            self._replace(*TensorCall(self.source, call, *parsed).rewrite())
        else:
            self._block(offset, f"{word} is not called here")

    def _type(self, name: Node) -> None:
        code, written = self.code, name.inside("struct_specifier") or name
        owner = written.parent if written.role == "type" else None
        if owner and (cast := owner.inside("cast_expression")) and owner.spelling.count("*") == 1:
            operand = value_of(cast)
            if not _variable(operand) and operand.spelling not in NULLS:
                raise Blocked(self.source.path, name.start, "only a tensor can be cast to a tensor")
            self._replace(cast.start, operand.start, [])
            return
        found = declared_by(owner) if owner else []
        if not found or any(each.kind == "alias" or each.declarator.text[0] != "*" for each in found):
            raise Blocked(self.source.path, name.start, f"{name.text} is ported only as a plain pointer")
        before = code.before(written.start)
        for declared in found:
            star = declared.declarator.start
            end = declared.offset if declared.name else declared.declarator.end
            if declared is not found[0]:
                self._replace(star, end, [" "] if code.text[star - 1] == "," else [])
            else:
                gap = code.text[star + 1 : end]
                if not gap.isspace():
                    gap = " " if declared.name else ""
                start = before.start if before.text == "const" else written.start
                self._replace(start, end, ["at::Tensor" + gap])
            self._declared(declared)

    def _declared(self, declared: Declaration) -> None:
        is_elsewhere = "extern" in declared.specifiers and declared.kind != "function"
        if declared.pointers != 1 or declared.owner or is_elsewhere:
            self._block(
                declared.offset, "a tensor in an array, a struct or another file has no automatic port"
            )
        elif declared.kind == "function":
            for statement in declared.node.walk("return_statement"):
                self._value(*statement.children)
        elif declared.name:
            if declared.initializer and declared.initializer.spelling in NULLS:
                self._replace(declared.identifier.end, declared.initializer.end, [])
            elif declared.initializer:
                self._value(declared.initializer)
            for use in scopes.uses(declared):
                if not self._use(use):
                    self._block(use.start, f"{declared.name} is used as a raw pointer")

    def _use(self, name: Node) -> bool:
        """Rewrite one mention of a tensor as need be. False if a handle cannot stand there."""
        use = nodes.with_parentheses(name)
        parent, (call, index) = use.parent, argument_of(use)
        if not parent or use.is_damaged:
            return False
        if parent.kind == "field_expression":
            return member_of(parent).text in _FIELDS
        if value := nodes.assigned_value(use):
            self._value(value)
            return True
        if other := nodes.other_operand(use, "==", "!="):
            return self._comparison(parent, use, other)
        if is_condition(use):
            self._replace(*name.span, [name.text, ".defined()"])
            return True
        if parent.kind == "cast_expression":
            written = type_in(parent).spelling
            return written == "void" or bool(th_names.kind_of(written.rstrip("*")))
        if call:
            return self._takes_tensor(call, index)
        target = function_at(use) if parent.kind == "return_statement" else scopes.assigned_variable(use)
        return bool(th_names.kind_of(target.type_name)) if target else parent.kind == "conditional_expression"

    def _called(self, call: Call) -> Declaration | None:
        """The last declaration that has as many parameters, or else the last."""
        declared = self.functions.get(call.name, [])
        fitting = [each for each in declared if len(each.parameters) == len(call.arguments)]
        return next(reversed(fitting or declared), None)

    def _takes_tensor(self, call: Call, index: int) -> bool:
        if defined := list(self.source.macros(call.name)):
            return all(
                macros.takes_tensor(*each, index) or not pointer_tests(*each, index) for each in defined
            )
        if not (function := self._called(call)):
            return bool(th_names.parse(call.name)) or legacy.is_th_name(call.name)
        parameters = function.parameters
        return index < len(parameters) and bool(th_names.kind_of(parameters[index].type_name))

    def _comparison(self, comparison: Node, tensor: Node, other: Node) -> bool:
        if _variable(other):
            left, right = comparison.children
            test, negated = f"{left.text}.is_same({right.text})", comparison.operator == "!="
        elif other.spelling in NULLS:
            test, negated = f"{tensor.text}.defined()", comparison.operator == "=="
        else:
            return False
        self._replace(*comparison.span, [f"!{test}" if negated else test])
        return True

    def _value(self, *values: Node) -> None:
        """Expressions that have to give a tensor."""
        for node in map(bare, values):
            if node.kind == "conditional_expression":
                self._value(*arms_of(node))
            elif node.spelling in NULLS:
                self._replace(*node.span, ["at::Tensor()"])
            elif node.kind == "identifier" and not _variable(node) and not self.code.macro_at(node.start):
                self._block(node.start, f"{node.text} is not declared as a tensor")

    def _own_calls(self) -> None:
        """The calls of the project's functions that take tensors."""
        for name, declared in self.functions.items():
            parameters = (each for function in declared for each in function.parameters)
            if not any(th_names.kind_of(each.type_name) for each in parameters):
                continue
            for call in nodes.calls(self.code, name):
                function = self._called(call) or declared[-1]
                places = [th_names.kind_of(parameter.type_name) for parameter in function.parameters]
                tensors = [node for node, kind in zip(call.arguments, places, strict=False) if kind]
                self._value(*tensors)
                if function.pointers and not th_names.kind_of(function.type_name):
                    self._check_result(call.node, tensors)

    def _alike_overloads(self) -> None:
        """Every TH tensor becomes the same type, so it can no longer choose a function."""
        seen: dict[tuple[object, ...], list[str]] = {}
        for function in (each for each in c_functions.functions(self.source) if each.body):
            taken = [(each.type_name, each.pointers) for each in function.parameters]
            tensors = [name for name, _ in taken if th_names.kind_of(name)]
            after = (None if name in tensors else (name, stars) for name, stars in taken)
            key = (function.name, self.code.conditions_at(function.offset), *after)
            if seen.setdefault(key, tensors) != tensors:
                self._block(
                    function.offset, f"{function.name} is overloaded by the type of a tensor; rename one"
                )

    def _macro_parameters(self) -> None:
        """A macro's tests and assignments of the parameters that it also hands to TH."""
        for macro in self.code.macros:
            for index in range(len(macro.parameters or ())):
                if not macros.takes_tensor(self.source, macro, index):
                    continue
                assigned = filter(nodes.assigned_value, macros.mentions(self.source, macro, index))
                for name in (*pointer_tests(self.source, macro, index), *assigned):
                    if not self._use(name):
                        self._block(name.start, f"{name.text} is used as a raw pointer")

    def _macro_calls(self) -> None:
        """The NULLs that macros are given for tensors."""
        for null in (self.code.at(offset) for word in ("NULL", "nullptr") for offset in self.code.find(word)):
            call, index = argument_of(null)
            if call and any(macros.takes_tensor(*each, index) for each in self.source.macros(call.name)):
                self._value(null)

    def _check_result(self, pointer: Node, tensors: list[Node]) -> None:
        """A pointer that a function gives may be the data of any tensor that it took."""
        try:
            for tensor in tensors:
                check_lifetime(self.source, pointer, tensor)
        except Blocked as error:
            self.blockers.append(error.blocker)

    def _kind(self, node: Node) -> Kind | None:
        """What a pointer points to, if that is a tensor or a storage."""
        node = bare(node)
        if node.kind == "field_expression" and member_of(node).text == "storage":
            kind = self._kind(operand_of(node))
            return kind._replace(is_storage=True) if kind else None
        call = as_call(node)
        if call and (parsed := th_names.parse(call.name)):
            return parsed[0]._replace(is_storage=True) if parsed[1] == "storage" else parsed[0]
        declared = self._called(call) if call else _variable(node)
        return th_names.kind_of(declared.type_name) if declared else None

    def _field(self, field: Node) -> None:
        if not (owner := nodes.receiver_of(field)):
            return
        kind, whole, arguments = self._kind(owner), nodes.whole_name(field), [owner]
        if not kind and self.code.macro_at(field.start) and field.text in ("size", "stride", "nDimension"):
            # A macro's argument is a tensor unless the project has a struct with such a member.
            kind = None if any(self.source.declarations(field.text)) else _ANY_TENSOR
        if not kind:
            return
        element = whole.inside("subscript_expression") if whole.role == "argument" else None
        if kind.is_storage and field.text == "data":
            check_lifetime(self.source, whole, nodes.receiver_of(nodes.name_of(owner)) or owner)
        if kind.is_storage:
            template = {"data": "@0.data_ptr<$T>()", "size": "@0.numel()"}.get(field.text)
        elif element and field.text in ("size", "stride"):
            template, whole = f"@0.{field.text}($1)", element
            arguments += indices_of(element)
        else:
            template = {
                "size": "const_cast<int64_t *>(@0.sizes().data())",
                "stride": "const_cast<int64_t *>(@0.strides().data())",
                "nDimension": dimensions(whole, owner),
                "storageOffset": "@0.storage_offset()",
                "storage": th_table.WHOLE_STORAGE,
            }.get(field.text)
        if not template or nodes.is_written(whole):
            message = f"this use of the field {field.text} has no automatic port"
            raise Blocked(self.source.path, field.start, message)
        self._replace(*whole.span, fill(self.source, template, kind, arguments))
