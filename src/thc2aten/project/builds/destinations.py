"""Where an entry of a list in a build script ends up. Only plain ways of handing it on are followed."""

from collections.abc import Iterator

from tree_sitter import Node

from thc2aten.syntax.python import edits, names
from thc2aten.syntax.python.tree import Module, ancestors, items

ELSEWHERE = ""  # code that may do anything with the entry

_HOLDERS = ("list", "tuple", "list_splat", "dictionary", "dictionary_splat", "parenthesized_expression")
_CHOICES = ("boolean_operator", "conditional_expression")
_TESTS = ("if_statement", "elif_clause", "not_operator")
_TAKE_NO_VALUE = ("parameters", "pattern_list", "global_statement", "expression_statement")
_ADDERS = ("append", "extend", "insert", "update")
_COPIERS = ("builtins.list", "builtins.tuple", "builtins.dict", "copy.copy", "copy.deepcopy")
_ONLY_SHOW = ("builtins.print", "builtins.len")
_OPTIONS = ("include_dirs", "extra_compile_args", "libraries", "extra_link_args", "package_data")


def destinations(module: Module, entry: Node) -> set[str]:
    """The keywords under which calls to other modules get it unchanged, and `ELSEWHERE` for any other use."""
    found: set[str] = set()
    pending, seen = [entry], {entry}
    for node in pending:
        for step in _steps(module, node):
            if isinstance(step, str):
                found.add(step)
            elif step not in seen:
                seen.add(step)
                pending.append(step)
    return found


def needs_the_same_list(module: Module, given: Node) -> bool:
    """Whether a copy would miss what the script adds afterwards, or what torch adds for another builder."""
    if given.type != "identifier":
        return False
    for mention in edits.references(module, module[given], names.scope_of(given)):
        if _builder(module, mention) not in ("", _builder(module, given)):
            return True
        if mention.start_byte > given.start_byte and (outer := mention.parent):
            is_added_to = outer.type == "augmented_assignment" and outer.children[0] == mention
            if is_added_to or module.field(outer, "attribute") in _ADDERS:
                return True
    return False


def _builder(module: Module, folders: Node) -> str:
    """The function that is given this expression as `include_dirs`."""
    keyword = folders.parent
    if not keyword or keyword.type != "keyword_argument" or keyword.children[0] == folders:
        return ""
    call = keyword.parent.parent if keyword.parent else None
    return module.field(call, "function") if call and module.field(keyword, "name") == "include_dirs" else ""


def _steps(module: Module, node: Node) -> Iterator[Node | str]:
    """The expressions that next hold what `node` holds, or a destination."""
    outer = node.parent
    if not outer or outer.type in _TESTS:
        return
    kind, operator = outer.type, module.field(outer, "operator")
    if kind in _HOLDERS or kind in _CHOICES or (kind == "binary_operator" and operator == "+"):
        yield outer
    elif kind == "pair" and outer.parent:
        key = module.string_value(outer.children[0])
        yield key if key in _OPTIONS else outer.parent
    elif kind == "subscript":
        is_of_a_table = outer.children[0] == node and items(outer)[-1].type == "string"
        yield outer if is_of_a_table else ELSEWHERE
    elif kind == "list_comprehension":  # of which it is the body
        yield outer
    elif kind in ("assignment", "augmented_assignment"):
        if outer.children[0] != node:
            yield from _readers(module, outer.children[0])
        if outer.parent and outer.parent.type == "assignment":
            yield outer
    elif kind == "default_parameter":
        yield from _readers(module, outer.children[0])
    elif kind == "attribute" and (call := edits.call_of(outer)):
        method = module.field(outer, "attribute")
        if method == "copy":
            yield call
        elif method not in _ADDERS:
            yield ELSEWHERE
    elif kind in ("argument_list", "keyword_argument"):
        yield from _passed(module, node)
    elif kind == "return_statement":
        yield from _calls_of(module, names.scope_of(outer))
    elif kind not in _TAKE_NO_VALUE:
        yield ELSEWHERE


def _readers(module: Module, target: Node) -> Iterator[Node | str]:
    """Every mention of the variable that is written, in the scope that owns it."""
    while target.type == "subscript":
        if (key := module.string_value(items(target)[-1])) in _OPTIONS:
            yield str(key)
            return
        target = target.children[0]
    if target.type == "attribute" and module.field(target, "attribute") in _OPTIONS:
        yield module.field(target, "attribute")
    elif target.type != "identifier" or names.scope_of(target).type == "class_definition":
        yield ELSEWHERE
    else:
        owners = names.binders(module, module[target])
        scope = next((outer for outer in ancestors(target) if outer in owners), module.root)
        yield from edits.references(module, module[target], scope)


def _passed(module: Module, argument: Node) -> Iterator[Node | str]:
    call = next((outer for outer in ancestors(argument) if outer.type == "call"), None)
    if not call or not argument.parent:
        yield ELSEWHERE
        return
    keyword, function = module.field(argument.parent, "name"), call.children[0]
    callee = names.callee(module, call)
    own = names.bindings(module, function) if function.type == "identifier" else []
    if own and all(binder.type == "function_definition" for binder in own):
        for definition in own:
            if parameter := _parameter(module, definition, call, argument):
                yield from _readers(module, parameter)
            else:
                yield keyword if keyword in _OPTIONS else ELSEWHERE
    elif keyword in _OPTIONS:
        yield keyword
    elif callee in _COPIERS:
        yield call
    elif module.field(function, "attribute") in _ADDERS:
        yield from _readers(module, function.children[0])
    elif keyword == "version" and module[function].rpartition(".")[2] != "setup":
        yield ELSEWHERE
    elif callee not in _ONLY_SHOW:
        yield keyword or ELSEWHERE


def _parameter(module: Module, definition: Node, call: Node, argument: Node) -> Node | None:
    """The name under which a function of the script takes an argument."""
    parameters = items(definition.child_by_field_name("parameters"))
    plain = [p if p.type == "identifier" else p.child_by_field_name("name") for p in parameters]
    positional, keywords = module.arguments(call)
    if argument in positional:
        index = positional.index(argument)
        is_in_place = not any(each.type.endswith("splat") for each in positional[: index + 1])
        return plain[index] if is_in_place and index < len(plain) else None
    return next((name for name in plain if name and keywords.get(module[name]) == argument), None)


def _calls_of(module: Module, function: Node) -> Iterator[Node | str]:
    if names.scope_of(function).type == "class_definition":
        yield ELSEWHERE
        return
    for mention in edits.references(module, module.field(function, "name")):
        if mention.parent != function:
            yield edits.call_of(mention) or ELSEWHERE
