"""What is known to mean the same in Python 2 and 3. Whatever else a file uses holds its conversion back."""

import builtins
import sys
from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.fixers.python import removed
from thc2aten.fixers.python.python2.difference import Difference, has_future, method_calls, receiving_call
from thc2aten.project import Source
from thc2aten.project.siblings import Package
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, items


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# With those whose differences the neighbouring modules read, such as `map`, `open` and `round`.
_BUILTINS = _words(
    """abs all any bool callable classmethod complex delattr dict divmod enumerate exit filter float format
    frozenset getattr hasattr input int isinstance issubclass iter len list map max min next object open ord
    pow print property quit range reversed round set setattr slice sorted staticmethod str sum super tuple
    type vars zip"""
)
_WHOLE_MODULES = _words(
    """abc argparse atexit bisect contextlib copy datetime distutils errno fnmatch functools gc getopt glob
    heapq importlib itertools logging multiprocessing numbers operator optparse pdb pprint queue shutil signal
    tempfile threading time timeit traceback typing unittest warnings weakref"""
)
_MEMBERS = {
    "collections": _words("OrderedDict abc defaultdict deque namedtuple"),
    "gzip": _words("GzipFile open"),
    "json": _words("dump load loads"),
    "math": _words(
        """acos asin atan atan2 copysign cos cosh degrees e erf exp fabs factorial fmod hypot isinf isnan log
        log10 log1p pi pow radians sin sinh sqrt tan tanh trunc"""
    ),
    "os": _words(
        """chdir curdir devnull environ getcwd getenv getpid listdir makedirs mkdir name pardir path pathsep
        remove rename rmdir sep stat symlink system unlink walk"""
    ),
    "pickle": _words("HIGHEST_PROTOCOL dump load"),
    # The others, such as `shuffle` and `randint`, draw other numbers from the same seed.
    "random": _words("gauss random seed uniform"),
    "struct": _words("calcsize unpack unpack_from"),
    "subprocess": _words("PIPE Popen call check_call check_output"),
    "sys": _words("argv executable exit float_info maxsize modules path stderr stdout version version_info"),
}
# NumPy's `divide` rounded integers down, and the others give bytes for what was text.
_UNLIKE = _words("h5py lmdb numpy.bytes_ numpy.chararray numpy.divide numpy.genfromtxt numpy.string_")
_HIDE_BUILTINS = ("numpy.*", "pylab.*", "scipy.*", "matplotlib.pylab.*")  # their `sum` takes no iterator
_ROUNDING = ("math.floor", "math.ceil")  # they gave floats
_SPECIAL_METHODS = _words(
    """init new del call len getitem setitem delitem contains iter next getattr setattr delattr enter exit
    repr str copy deepcopy getstate setstate reduce bool add sub mul pow neg radd rsub rmul iadd isub imul
    truediv floordiv lt le gt ge ne hash"""
)
# Of the methods that strings, dictionaries and arrays still have, all others are alike.
_OTHER_METHODS = ("popitem", "translate", "tobytes", "tostring")


def differences(source: Source) -> Iterator[Difference]:
    module = source.module
    found = [*_library_names(module), *_special_methods(module), *_hidden_siblings(source)]
    for method in _OTHER_METHODS:
        found += ((call, f"{method}()") for call, _ in method_calls(module, method))
    found += ((statement, "exec") for statement in module.nodes("exec_statement"))
    for node, name in found:
        yield Difference(node.start_byte, f"{name} is not known to mean in Python 3 what it did in Python 2")


def _library_names(module: Module) -> Iterator[tuple[Node, str]]:
    for bound, path, statement in module.imports():
        if bound == "*" and (path in _HIDE_BUILTINS or not _is_understood(path)):
            yield statement, path
    imported = {bound for bound, _, _ in module.imports()}
    for identifier in module.nodes("identifier"):
        word = module[identifier]
        if (word not in imported and not hasattr(builtins, word)) or not edits.is_reference(identifier):
            continue
        node = identifier
        while word in imported and (member := edits.attribute_of(node)):
            node = member
        dotted = names.resolve(module, node)
        if dotted and not _is_understood(dotted) and not _is_made_integer(module, node, dotted):
            yield node, dotted.removeprefix("builtins.")


def _is_understood(dotted: str) -> bool:
    """What is gone fails aloud, and another rule answers for it."""
    library, _, rest = dotted.partition(".")
    member = rest.partition(".")[0]
    if library in _UNLIKE or f"{library}.{member}" in _UNLIKE:
        return False
    if library == "builtins":
        return member in _BUILTINS or not member[:1].islower()
    if library not in sys.stdlib_module_names or library in _WHOLE_MODULES or removed.lookup(dotted):
        return True
    return member in _MEMBERS.get(library, ())


def _is_made_integer(module: Module, function: Node, dotted: str) -> bool:
    call = edits.call_of(function)
    outer = receiving_call(call) if call and dotted in _ROUNDING else None
    return outer is not None and names.callee(module, outer) == "builtins.int"


def _special_methods(module: Module) -> Iterator[tuple[Node, str]]:
    for owner in module.nodes("class_definition"):
        members = items(owner.child_by_field_name("body"))
        methods = {module.field(m, "name"): m for m in members if m.type == "function_definition"}
        for name, method in methods.items():
            is_paired = name == "__eq__" and "__ne__" in methods
            if name.startswith("__") and name.endswith("__"):
                if name.strip("_") not in _SPECIAL_METHODS and not is_paired:
                    yield method, name


def _hidden_siblings(source: Source) -> Iterator[tuple[Node, str]]:
    """Python 2 took a module of the package before the standard library's."""
    package, module = Package.of(source), source.module
    if not package or has_future(module, "absolute_import"):
        return
    for _, path, statement in module.imports():
        head = path.partition(".")[0]
        if head in package.names and head in sys.stdlib_module_names:
            yield statement, f"the import of {head}, which this package has too,"
