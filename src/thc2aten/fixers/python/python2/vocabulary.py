"""The names that are proven to mean the same in Python 2 and 3. Any other holds a conversion back."""

import builtins
import io
import sys
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python.python2.difference import Difference, has_future, receiving_call, word_set
from thc2aten.fixers.python.python2.texts import is_shown
from thc2aten.fixers.python.removed import name_rows
from thc2aten.project import Source
from thc2aten.project.guards import attempts
from thc2aten.project.operator.binaries import builders_of
from thc2aten.project.operator.operator_path import is_build_script
from thc2aten.project.operator.siblings import Package
from thc2aten.project.python import exports, imports, meanings
from thc2aten.project.python.exports import Offer
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items

_WHOLE_LIBRARIES = word_set(
    """Cython copy distutils errno fnmatch glob pdb runpy setuptools shutil time torch torchvision
    warnings"""
)
_MEMBERS = {
    "builtins": word_set(
        """abs all any bool callable classmethod dict divmod exit float isinstance issubclass len list max min
        next object ord pow print property range reversed setattr slice sorted staticmethod sum super tuple
        type vars"""
    ),
    "collections": word_set("OrderedDict abc namedtuple"),
    "functools": word_set("partial wraps"),
    "itertools": word_set("count repeat"),
    "math": word_set("acos asin atan atan2 cos e exp fabs isinf isnan log log10 pi pow sin sqrt tan tanh"),
    "numbers": word_set("Integral Number Real"),
    "numpy": word_set(
        """abs all allclose any arange argmax argmin argsort array asarray ascontiguousarray ceil clip
        concatenate cos dot empty exp expand_dims eye float32 float64 floor full get_include get_numpy_include
        hstack inf int32 int64 linspace log max maximum mean meshgrid min minimum nan ndarray newaxis ones
        ones_like pi prod random repeat reshape round sin sqrt squeeze stack sum tile transpose uint8 vstack
        where zeros zeros_like"""
    ),
    "os": word_set(
        """chdir curdir environ getcwd getenv listdir makedirs mkdir name pardir path pathsep remove rename
        sep system walk"""
    ),
    "pickle": word_set("HIGHEST_PROTOCOL dump load"),
    "platform": word_set("system"),
    "subprocess": word_set("call check_call"),
    "sys": word_set("argv executable exit maxsize modules path stderr stdout version_info"),
    "unittest": word_set("TestCase main"),
}
# The neighbouring modules judge the calls of these, and cannot follow one that is passed on.
_JUDGED_CALLS = {f"builtins.{name}" for name in ("enumerate", "filter", "iter", "map", "str", "zip")}
_SPECIAL_NAMES = word_set(
    """all author call class constants contains dict doc enter exit file future getitem init iter len main
    name new path repr setitem str version"""
)
# Any method that a built-in type may answer to must be listed. The others are code that is judged apart.
_OF_BUILTIN_TYPES = {"tobytes", "tostring"}.union(*map(dir, (str, bytes, dict, list, io.TextIOWrapper)))
_ALIKE_METHODS = word_set(
    """append clear close copy count detach endswith extend find flush format get index insert items join keys
    lower lstrip pop read readline readlines remove replace reverse rsplit rstrip setdefault sort split
    splitlines startswith strip update upper values write"""
)
_MAKE_TEXT = ("builtins.format", "builtins.repr", "builtins.str")
# These are gone, but their successors give bytes where they gave text.
_RENAMED_TO_BYTES = ("SocketServer.", "cPickle.dumps", "httplib.", "urllib2.urlopen")
_LOADERS = ("pickle.load", "cPickle.load", "torch.load")


def differences(source: Source) -> Iterator[Difference]:
    module = source.module
    for bound, path, statement in module.imports():
        if (bound == "*" and not _is_alike(source, path)) or _took_sibling(source, path, statement):
            yield Difference.unproven(statement, f"the import of {path}")
    imported = {bound for bound, _, _ in module.imports()}
    for node in module.nodes("identifier"):
        word = module[node]
        if word.startswith("__") and word.endswith("__"):
            if word.strip("_") not in _SPECIAL_NAMES:
                yield Difference.unproven(node, word)
        elif edits.is_reference(node):
            yield from _of_variable(source, node, word in imported)
        elif word in _OF_BUILTIN_TYPES and word not in _ALIKE_METHODS:
            if node.parent and edits.call_of(node.parent):
                yield Difference.unproven(node, f"{word}()")


def _of_variable(source: Source, node: Node, is_imported: bool) -> Iterator[Difference]:
    word = source.module[node]
    possible: set[str] = set()
    if hasattr(builtins, word) and not is_imported:
        possible.add(meanings.of(source, node))
    if is_imported or _may_be_starred(source, node):
        while member := edits.attribute_of(node):
            node = member
        possible = meanings.possible(source, node)
    for dotted in sorted(possible - {meanings.UNKNOWN}):
        if not _is_alike(source, dotted) and not _is_alike_here(source, node, dotted):
            yield Difference.unproven(node, dotted.removeprefix("builtins."))


def _may_be_starred(source: Source, variable: Node) -> bool:
    """Whether a module of the project may give the name. A library's star import is judged as a whole."""
    module, word = source.module, source.module[variable]
    least = Offer.MAYBE if hasattr(builtins, word) else Offer.UNREAD
    own = (package for _, package in names.stars(module) if exports.own_module(source, package))
    is_offered = any(exports.by_star(source, package, word) >= least for package in own)
    return is_offered and names.is_free(module, word, variable)


def _is_alike(source: Source, dotted: str) -> bool:
    """What is gone fails aloud, and another rule answers for it."""
    library, _, rest = dotted.partition(".")
    member = rest.partition(".")[0]
    if dotted.startswith(_RENAMED_TO_BYTES):
        return False
    if library in _WHOLE_LIBRARIES or member in _MEMBERS.get(library, ()) or name_rows.lookup(dotted):
        return True
    if library == "builtins":
        return member[:1].isupper()
    return library not in sys.stdlib_module_names and _is_own(source, dotted)


def _is_own(source: Source, dotted: str) -> bool:
    package, head = Package.of(source), dotted.partition(".")[0]
    if not head or (package and head in package.names):
        return True
    return bool(builders_of(source, dotted)) or any(imports.modules_along(source, dotted))


def _is_alike_here(source: Source, node: Node, dotted: str) -> bool:
    module, call = source.module, edits.call_of(node)
    if dotted in _MAKE_TEXT and is_shown(source, node):
        return True
    if dotted == "builtins.str" and node.parent and node.parent.type == "tuple":
        return sum(module[each] in ("str", "unicode", "basestring") for each in items(node.parent)) > 1
    if not call:
        # NumPy's int64 was an `int`, so only its use as a converter or a dtype is alike.
        taker = receiving_call(node)
        is_converter = taker is not None and module.field(taker, "function").endswith(("map", ".astype"))
        return dotted == "builtins.int" and (
            is_converter or module.field(node.parent or node, "name") == "dtype"
        )
    positional, _ = module.arguments(call)
    match dotted:
        case "math.floor" | "math.ceil":  # they gave floats
            outer = receiving_call(call)
            return outer is not None and meanings.callee(source, outer) == "builtins.int"
        case "builtins.hasattr" | "builtins.getattr":  # the built-in types have other members now
            is_probe = dotted == "builtins.hasattr" or len(positional) > 2
            return not is_probe or any(
                module[owner] in ("self", "ctx") or meanings.of(source, owner).startswith("torch")
                for owner in positional[:1]
            )
        case "builtins.open":
            return _opens_alike(source, call)
    return dotted in _JUDGED_CALLS or dotted == "builtins.int"


def _opens_alike(source: Source, call: Node) -> bool:
    """What is read was bytes and text at once. A build script only reads its description and requirements."""
    module = source.module
    positional, keywords = module.arguments(call)
    given = next(iter(positional[1:]), keywords.get("mode"))
    mode = module.string_value(given) if given else "r"
    if mode in ("w", "a", "wb") or (mode == "r" and is_build_script(source)):
        return True
    return all(taker and meanings.callee(source, taker) in _LOADERS for taker in _takers(module, call))


def _takers(module: Module, opened: Node) -> Iterator[Node | None]:
    holder, uses = opened.parent, [opened]
    if holder and holder.type == "as_pattern":
        uses = names.uses(module, items(holder)[-1], module[items(holder)[-1]])
    return map(receiving_call, uses)


def _took_sibling(source: Source, path: str, statement: Node) -> bool:
    """Python 2 looked in the package first. Python 3 may quietly find another module, or a fallback."""
    head, module, package = path.partition(".")[0], source.module, Package.of(source)
    if not package or head not in package.names or has_future(module, "absolute_import"):
        return False
    if head in sys.stdlib_module_names:
        return True
    is_also_relative = any(other.split(".")[:2] == ["", head] for _, other, _ in module.imports())
    if is_also_relative or source.path.stem not in package.members:
        return False
    return package.may_be_hidden(head) or attempts.is_in_try(statement)
