"""The types of torch and the standard library, whose headers are not read."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from thc2aten.project.known.legacy import TORCH_NAMESPACES, table_lines
from thc2aten.project.known.tensor_members import POINTERS

_BUILT_IN = re.compile(
    r"(?:unsigned|signed|long|short|int|char|float|double|bool|void|half|size_t|u?int\d+_t|__\w+|cuda\w+_t"
    r"|(?:half|float|double|u?int)[234]|dim3|\d+)(?: \w+)*"
)
_HOLDER = re.compile(
    r"(?:(?:std|at|c10|torch)::)?"
    r"(?:vector|array|deque|list|List|ArrayRef|SmallVector|optional|shared_ptr|unique_ptr|MaybeOwned)"
)
_ACCESSOR_MEMBERS = re.compile(r"(?:(?:generic_)?packed_)?accessor(?:32|64)?")
_TENSOR_NAMES = ("Tensor", "TensorBase", "Variable")
_TENSOR_LISTS = ("TensorList", "variable_list", "tensor_list")
_OFTEN_UNQUALIFIED = ("Mat", "Mat_", "GpuMat", "Device", "vector")
# Widest first: a sum of two of them has the earlier type.
_BY_RANK = ("double", "float", "size_t", "uint64_t", "int64_t", "long", "unsigned int", "unsigned", "int")


class Type(NamedTuple):
    name: str
    pointers: int = 0
    is_parameter: bool = False  # of a template, or the `scalar_t` of a dispatch
    arguments: tuple[Type | None, ...] = ()
    is_const: bool = False  # of what it points to

    def pointer(self, stars: int = 1, is_const: bool = False) -> Type:
        is_const = self.is_const or (is_const and stars > 0)
        return self._replace(pointers=self.pointers + stars, is_const=is_const)

    @property
    def is_holder(self) -> bool:
        return bool(self.arguments and not self.pointers and _HOLDER.fullmatch(self.name))

    @property
    def is_accessor(self) -> bool:
        return "TensorAccessor" in self.name and len(self.arguments) > 1

    @property
    def is_map(self) -> bool:
        is_named = self.name.rpartition("::")[2] in ("map", "unordered_map")
        return is_named and not self.pointers and len(self.arguments) > 1

    @property
    def item(self) -> Type | None:
        """What a range-for gives."""
        return Type("std::pair", arguments=self.arguments[:2]) if self.is_map else self.element

    @property
    def element(self) -> Type | None:
        """What `*` or `[]` gives."""
        if self.pointers:
            return self._replace(pointers=self.pointers - 1, is_const=self.is_const and self.pointers > 1)
        if self.is_accessor and (rank := self.arguments[1]) and rank.name.isdigit():
            lower = (self.arguments[0], Type(str(int(rank.name) - 1)))
            return self._replace(arguments=lower) if rank.name != "1" else self.arguments[0]
        if self.is_map:
            return self.arguments[1]
        return self.arguments[0] if self.is_holder else self if self == TENSOR else None


TENSOR = Type("at::Tensor")
TENSORS = Type("std::vector", arguments=(TENSOR,))
OTHER = Type("void")  # known only to be no tensor
_IVALUE = Type("c10::IValue")
_RESULTS = {"tensor": TENSOR, "list": TENSORS, "integer": Type("int64_t"), "other": OTHER}


def is_built_in(name: str) -> bool:
    return _BUILT_IN.fullmatch(name) is not None


def is_concrete(name: str) -> bool:
    """Whether a type from outside the project is surely what its name says, and so no tensor."""
    if name.startswith(("std::conditional", "std::decay", "std::remove_")):
        return False
    return "::" in name or is_built_in(name) or "TensorAccessor" in name or name in _OFTEN_UNQUALIFIED


def is_number(kind: Type | None) -> bool:
    return bool(kind and kind != OTHER and not kind.pointers and is_built_in(kind.name))


def of_torch(word: str) -> Type | None:
    """What a type's name means inside torch's namespaces, if that is a tensor or a list of them."""
    if word in _TENSOR_NAMES:
        return TENSOR
    return TENSORS if word in _TENSOR_LISTS else None


def arithmetic(operands: list[Type | None]) -> Type | None:
    """The type of a sum or a product. Whatever is added to a pointer or a tensor gives one again."""
    known = [each for each in operands if each]
    pointers = [each for each in known if each.pointers]
    if pointers:
        return pointers[0] if len(pointers) == 1 else None
    if TENSOR in known:
        return TENSOR
    if len(known) < len(operands):
        return None
    if len(set(known)) == 1:
        return known[0]
    if not all(map(is_number, known)):
        return None
    return next((Type(name) for name in _BY_RANK if Type(name) in known), None)


def literal_type(text: str) -> Type:
    if "." in text or ("e" in text.lower() and "x" not in text.lower()):
        return Type("float" if text[-1] in "fF" else "double")
    return Type("long" if text[-1] in "lL" else "int")


@cache
def _results() -> dict[str, Type]:
    """The result of each `at::name`, and of each `.name` of Tensor. A tuple of tensors counts as one."""
    rows = (line.split("\t") for line in table_lines("results.tsv"))
    return {name: _RESULTS[kind] for name, kind in rows}


def function_result(qualifier: str, name: str, argument_count: int) -> Type | None:
    """The result of a function of torch's or OpenCV's, or of constructing a class of theirs."""
    if qualifier.startswith("cv") or qualifier.endswith("::cuda"):
        return OTHER
    if qualifier not in TORCH_NAMESPACES:
        return None
    if name[0].isupper():
        return of_torch(name) or Type(f"{qualifier}::{name}")
    if name == "where":  # the table lacks it, since a condition alone gives a list of indices
        return TENSOR if argument_count == 3 else None
    return _results().get(f"at::{name}")


def member_result(owner: Type | None, name: str, given: tuple[Type | None, ...]) -> Type | None:
    """The result of a call on one of the libraries' types. `given` are its template arguments."""
    if name in ("device", "scalar_type"):
        return OTHER  # no fix rests on this: it spares a warning, and ends the fixes that write such a call
    if not owner:
        return None
    if owner.name == TENSOR.name:
        return _tensor_member_result(name, given)
    if owner.name.startswith("cv::") or (owner == OTHER and name == "value"):
        return OTHER
    unqualified = owner.name.rpartition("::")[2]
    if (unqualified, name) == ("IValue", "toTensor"):
        return TENSOR
    if (unqualified, name) == ("AutogradContext", "get_saved_variables"):
        return TENSORS
    if name == "data" and owner.is_accessor:
        return owner.arguments[0] and owner.arguments[0].pointer()
    if name == "size" and (owner.is_holder or owner.is_accessor):
        return Type("int64_t" if owner.is_accessor else "size_t")
    return owner.element if name in ("at", "front", "back", "value", "value_or") else None


def _tensor_member_result(name: str, given: tuple[Type | None, ...]) -> Type | None:
    if name in POINTERS and given:
        return given[0] and given[0].pointer()
    if name == "item":
        return given[0] if given else OTHER
    if name == "data":
        return TENSOR
    if _ACCESSOR_MEMBERS.fullmatch(name):
        return Type("TensorAccessor", arguments=given[:2])
    return _results().get(f".{name}")


def field(owner: Type, name: str) -> Type | None:
    if owner.name == "std::pair" and name in ("first", "second"):
        return tuple_element(owner, ("first", "second").index(name))
    if (owner.name.rpartition("::")[2], name) == ("AutogradContext", "saved_data"):
        return Type("std::unordered_map", arguments=(Type("std::string"), _IVALUE))
    return None


def std_result(name: str, given: tuple[Type | None, ...], argument: Type | None) -> Type | None:
    """The result of `std::move` and `std::get`."""
    if name == "move" or not argument:
        return argument
    index = given[0].name if given and given[0] else ""
    return tuple_element(argument, int(index)) if index.isdigit() else None


def tuple_element(whole: Type, index: int) -> Type | None:
    if whole.name in ("std::tuple", "std::pair"):
        return next(iter(whole.arguments[index:]), None)
    return TENSOR if whole == TENSOR else None  # the table has a tuple of tensors as one


def gives_memory(member: str) -> bool:
    """Whether a member of a tensor gives a pointer to its elements, or an accessor."""
    return member in POINTERS or bool(_ACCESSOR_MEMBERS.fullmatch(member))
