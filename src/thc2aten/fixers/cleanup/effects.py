"""What clean-up must know before it removes Python: whether it does anything, and who else can see it."""

from tree_sitter import Node

from thc2aten.project import Source, wording
from thc2aten.project.python import imports, meanings
from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import callee_of, items, owner_of, part

_MADE_OF_PARTS = (
    *("parenthesized_expression", "list", "tuple", "subscript", "slice", "keyword_argument", "argument_list"),
    *("not_operator", "boolean_operator", "comparison_operator", "binary_operator", "unary_operator"),
)
_PLAIN = ("identifier", "integer", "float", "true", "false", "none")
_ONLY_ASK = {
    *("builtins.int", "builtins.float", "builtins.str", "builtins.len", "builtins.hasattr"),
    *("os.getenv", "os.environ.get", "os.path.exists", "os.path.isdir", "os.path.isfile"),
    *("platform.system", "platform.machine", "torch.cuda.is_available", "packaging.version.parse"),
    *("packaging.version.Version", "distutils.version.LooseVersion", "pkg_resources.parse_version"),
}
_PLAIN_MODULES = ("os", "sys", "platform", "torch")
_STRING_METHODS = ("startswith", "endswith", "lower", "upper", "strip", "split")
_SEE_EVERY_NAME = ("exec", "execfile", "eval", "globals", "locals", "vars")


def is_inert(source: Source, node: Node) -> bool:
    """Whether an expression is known to do nothing but give a value."""
    module = source.module
    if node.type == "call":
        function, arguments = callee_of(node), part(node, "arguments")
        is_of_a_string = module.field(function, "attribute") in _STRING_METHODS and is_inert(source, function)
        return (is_of_a_string or meanings.callee(source, node) in _ONLY_ASK) and is_inert(source, arguments)
    if node.type == "attribute":
        # A member of one of the project's objects may be a property.
        owner = owner_of(node)
        if module.field(node, "attribute") in _STRING_METHODS:
            return is_inert(source, owner)
        return meanings.of(source, owner).partition(".")[0] in _PLAIN_MODULES
    if node.type == "string":
        return module.string_value(node) is not None
    if node.type in _MADE_OF_PARTS:
        return all(is_inert(source, item) for item in items(node))
    return node.type in _PLAIN


def is_plain_sequence(source: Source, node: Node) -> bool:
    """Whether a loop over it is known to do nothing. One over a generator or a file uses that up."""
    module = source.module
    if node.type == "identifier":
        given = [names.assigned(module, binder, module[node]) for binder in names.bindings(module, node)]
        return bool(given) and all(
            v and v.type != "identifier" and is_plain_sequence(source, v) for v in given
        )
    is_split = node.type == "call" and module.field(callee_of(node), "attribute") == "split"
    return (is_split or node.type in ("list", "tuple")) and is_inert(source, node)


def keeps_its_names(source: Source) -> bool:
    """Whether this is a setup script whose variables and imports are read only where they are spelled."""
    if source.path.name != "setup.py":
        return False
    if any(any(edits.references(source.module, builtin)) for builtin in _SEE_EVERY_NAME):
        return False
    packages = {each.module.partition(".")[0] for each in imports.of(source) if each.is_star}
    if not packages.issubset((*_PLAIN_MODULES, "setuptools", "distutils")):
        return False
    return not source.project.remember("takes a setup script's names", lambda: _is_any_setup_loaded(source))


def _is_any_setup_loaded(source: Source) -> bool:
    for other in source.project.containing("setup"):
        if wording.has_word(other, "run_path") and wording.has_text(other, "setup.py"):
            return True
        for path in imports.paths(other):
            *packages, last = path.split(".")
            if "setup" in packages or (last == "setup" and not any(packages)):
                return True
    return False
