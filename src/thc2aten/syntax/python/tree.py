"""Python files as syntax trees with byte offsets. The grammar also reads Python 2."""

import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property
from typing import TypeVar, cast

from tree_sitter import Language, Node, Parser, Query, QueryCursor, Tree

from thc2aten.core.model import Edit
from thc2aten.syntax.grammar import AS_ASCII
from thc2aten.syntax.layout import line_start, newline, remove_lines
from thc2aten.syntax.python.ancestry import Ancestry

_KEYWORDS = {
    "import_statement": "import",
    "import_from_statement": "import",
    "class_definition": "class",
    "function_definition": "def",
    "return_statement": "return",
}
_WORD = re.compile(r"[0-9A-Za-z_\x80-\xff]+")
_WORD_CHARACTERS = frozenset(filter(_WORD.match, map(chr, range(256))))
_SEARCHES_BEFORE_INDEX = 100  # an index of a file's words costs about as much as this many searches
_T = TypeVar("_T")


@cache
def _language() -> Language:
    import tree_sitter_python

    return Language(tree_sitter_python.language())


@cache
def _query(types: tuple[str, ...]) -> Query:
    return Query(_language(), f"[{' '.join(f'({kind})' for kind in types)}] @node")


def _in_source_order(node: Node) -> tuple[int, int]:
    return node.start_byte, -node.end_byte


def _token(top: Node, start: int, end: int, kind: str) -> Node | None:
    node = top.descendant_for_byte_range(start, end)
    return node if node and node.type == kind and node.byte_range == (start, end) else None


def _without_mark(text: str) -> str:
    return text.replace("\xef\xbb\xbf", "\f\f\f", 1)


def _parse(text: str) -> Tree:
    # Any encoding parses once its other bytes look like letters; offsets do not move.
    source = _without_mark(text)
    if "\r" in source:
        source = re.sub(r"\r(?!\n)", "\n", source)
    return Parser(_language()).parse(source.encode("latin-1").translate(AS_ASCII))


class Module:
    def __init__(self, text: str, tree: Tree | None = None) -> None:
        """`tree` is what an earlier Module made of the same text."""
        self._facts: dict[Hashable, object] = {}
        self._found: dict[tuple[tuple[str, ...], Node], list[Node]] = {}
        self.text = text
        self.tree = tree or _parse(text)
        self.root = self.tree.root_node
        self._offsets: dict[str, list[int]] = {}
        self._ancestry = Ancestry(self.root)

    def __getitem__(self, node: Node | None) -> str:
        return self.text[node.start_byte : node.end_byte] if node else ""

    def remember(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        if key not in self._facts:
            self._facts[key] = compute()
        return cast(_T, self._facts[key])

    @cached_property
    def statements(self) -> list[Node]:
        """The statements at the top level."""
        return items(self.root)

    @cached_property
    def mask(self) -> str:
        """The text with comments and the insides of strings blanked."""
        result = bytearray(self.text, "latin-1")
        for node in self.nodes("comment", "string"):
            start = node.start_byte + (node.type == "string")
            result[start : node.end_byte] = b" " * (node.end_byte - start)
        return result.decode("latin-1")

    def nodes(self, *types: str, within: Node | None = None) -> Iterator[Node]:
        """Every node of the given types, in source order."""
        top = within or self.root
        if (types, top) not in self._found:
            if all(kind in _KEYWORDS for kind in types):
                owners = self.with_tokens(*{_KEYWORDS[kind] for kind in types}, within=top)
                found = [node for node in owners if node.type in types]
            else:
                found = QueryCursor(_query(types)).captures(top).get("node", [])
            self._found[types, top] = sorted(found, key=_in_source_order)
        return iter(self._found[types, top])

    def with_tokens(self, *tokens: str, within: Node | None = None) -> list[Node]:
        """The nodes that have one of these keywords or operators as their own, in source order."""
        found = (node for token in tokens for node in self._spelled(token, token, within))
        return sorted({node.parent for node in found if node.parent}, key=_in_source_order)

    def identifiers(self, name: str, within: Node | None = None) -> Iterator[Node]:
        return self._spelled(name, "identifier", within)

    def plain_identifiers(self, name: str, within: Node | None = None) -> Iterator[Node]:
        """The identifiers without a dot next to them. Outside an import, only such a one can be bound."""
        text, top = self.text, within or self.root
        for start in self._places(name, top):
            if text[start - 1 : start] != "." and not text.startswith(".", start + len(name)):
                if node := _token(top, start, start + len(name), "identifier"):
                    yield node

    def _spelled(self, text: str, kind: str, within: Node | None) -> Iterator[Node]:
        """Searching the text is far quicker than a walk of the tree."""
        top = within or self.root
        for start in self._places(text, top):
            if node := _token(top, start, start + len(text), kind):
                yield node

    def _places(self, token: str, top: Node) -> list[int]:
        """The offsets in a node at which a token may stand."""
        if token not in self._offsets:
            is_indexed = len(self._offsets) > _SEARCHES_BEFORE_INDEX and _WORD.fullmatch(token)
            self._offsets[token] = self._word_index.get(token, []) if is_indexed else self._search(token)
        offsets = self._offsets[token]
        return offsets[bisect_left(offsets, top.start_byte) : bisect_left(offsets, top.end_byte)]

    def _search(self, token: str) -> list[int]:
        text, found, end = self.text, [], 0
        is_word = token[-1:] in _WORD_CHARACTERS
        while token and (start := text.find(token, end)) >= 0:
            end = start + len(token)
            if not (is_word and text[end : end + 1] in _WORD_CHARACTERS):
                found.append(start)
        return found

    @cached_property
    def _word_index(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        # A name may follow a byte order mark, and a keyword a number, as in `1if x else 2`.
        for word in re.finditer(r"[A-Za-z_\x80-\xff][0-9A-Za-z_\x80-\xff]*", _without_mark(self.text)):
            found.setdefault(word[0], []).append(word.start())
        return found

    def field(self, node: Node, name: str) -> str:
        return self[node.child_by_field_name(name)]

    def string_value(self, node: Node) -> str | None:
        """The content of a plain string literal, escapes left as written."""
        if node.type != "string" or any(child.type == "interpolation" for child in node.children):
            return None
        opening, closing = quotes_of(node)
        return self.text[opening.end_byte : closing.start_byte]

    def arguments(self, call: Node) -> tuple[list[Node], dict[str, Node]]:
        """A call's positional and keyword arguments."""
        positional, keywords = [], {}
        for argument in items(call.child_by_field_name("arguments")):
            if argument.type != "keyword_argument":
                positional.append(argument)
            elif value := argument.child_by_field_name("value"):
                keywords[self.field(argument, "name")] = value
        return positional, keywords

    def imports(self) -> list[tuple[str, str, Node]]:
        """Each bound name, the dotted path that it stands for, and the statement."""
        return self.remember("imports", lambda: list(self._read_imports()))

    def _read_imports(self) -> Iterator[tuple[str, str, Node]]:
        for statement in self.nodes("import_statement", "import_from_statement"):
            source = self.field(statement, "module_name")
            prefix = source + "." if source and not source.endswith(".") else source
            if any(child.type == "wildcard_import" for child in statement.children):
                yield "*", prefix + "*", statement
            for name in statement.children_by_field_name("name"):
                if name.type == "aliased_import":
                    yield self.field(name, "alias"), prefix + self.field(name, "name"), statement
                else:
                    bound = self[name].split(".")[0]
                    yield bound, prefix + bound, statement

    def remove_statement(self, statement: Node) -> Edit:
        """Delete a statement, leaving `pass` if it was its block's only one."""
        return self.remove_statements([statement])[0]

    def remove_statements(self, statements: Sequence[Node]) -> list[Edit]:
        edits = []
        firsts = {items(block)[0] for block in emptied_blocks(statements)}
        for statement in statements:
            shares_line = any(n and n.type == ";" for n in (statement.next_sibling, statement.prev_sibling))
            if shares_line or statement in firsts:
                edits.append(Edit(statement.start_byte, statement.end_byte, "pass"))
            else:
                edits.append(remove_lines(self.text, statement.start_byte, statement.end_byte))
        return edits

    def remove_items(self, container: Node, doomed: Sequence[Node]) -> list[Edit]:
        """Delete elements of a list or tuple, with their commas and the lines that they leave empty."""
        elements, gone = items(container), set(doomed)
        kept = [element for element in elements if element not in gone]
        opener, closer = container.start_byte + 1, container.end_byte - 1
        if not kept and len(elements) == container.named_child_count:
            return [Edit(opener, closer, "")]
        runs: list[list[int]] = []
        for element in (element for element in elements if element in gone):
            comma = element.next_sibling
            end = comma.end_byte if comma and comma.type == "," else element.end_byte
            if runs and not self.text[runs[-1][1] : element.start_byte].strip():
                runs[-1][1] = end
            else:
                runs.append([element.start_byte, end])
        edits = [self._remove_run(start, end, container, kept) for start, end in runs]
        if runs and container.type == "tuple" and kept == elements[-1:]:
            following = kept[0].next_sibling
            if not following or following.type != ",":
                edits.append(Edit(kept[0].end_byte, kept[0].end_byte, ","))
        return edits

    def _remove_run(self, start: int, end: int, container: Node, kept: list[Node]) -> Edit:
        text = self.text
        before, after = start, end
        while text[before - 1] in " \t":
            before -= 1
        while text[after : after + 1].isspace():
            after += 1
        ends_line = text[end : after + 1].lstrip(" \t")[:1] in "#\r\n"
        if text[before - 1] in "\r\n" and ends_line:
            return remove_lines(text, start, end)
        if not kept or kept[-1].start_byte > start:
            if ends_line and kept and kept[0].start_byte < start:
                return Edit(before, end, "")
            return Edit(start, after, "")
        needs_comma = container.type == "tuple" and len(kept) == 1
        if "#" in text[kept[-1].end_byte : start]:
            return Edit(start, end, "")
        return Edit(kept[-1].end_byte, end, "," if needs_comma or text[end - 1] == "," else "")

    def add_import(self, name: str, before: Node) -> list[Edit]:
        """Add `import name`, unless the module binds that name at its top level ahead of `before`."""
        top = [s for bound, _, s in self.imports() if bound == name and s.parent == self.root]
        if any(statement.start_byte < before.start_byte for statement in top):
            return []
        start = None
        for statement in self.statements:
            if is_docstring(statement) or statement.type == "future_import_statement":
                continue
            start = line_start(self.text, statement.start_byte) if start is None else start
            end = self.text.find("\n", statement.end_byte) + 1
            is_alone = not self.text[statement.end_byte : end].strip() and 0 < end <= before.start_byte
            if statement.type != "import_statement" or not is_alone:
                break
            if _import_order(self.field(statement, "name")) > _import_order(name):
                break
            start = end
        return [] if start is None else [Edit(start, start, f"import {name}{newline(self.text, start)}")]


def _import_order(name: str) -> tuple[bool, str]:
    return name.split()[0].partition(".")[0] not in sys.stdlib_module_names, name


def items(node: Node | None) -> list[Node]:
    """A node's named children, less comments."""
    return [c for c in node.named_children if c.type not in ("comment", "line_continuation")] if node else []


def part(node: Node, field: str) -> Node:
    """A field that the grammar requires. In a broken tree that lacks it, the node's first child."""
    return node.child_by_field_name(field) or node.children[0]


def callee_of(call: Node) -> Node:
    return part(call, "function")


def arguments_of(call: Node) -> Node:
    """The argument list of a call, or the generator that stands for one."""
    return part(call, "arguments")


def owner_of(node: Node) -> Node:
    """The `a` of `a.b` or of `a[b]`."""
    return part(node, "value" if node.type == "subscript" else "object")


def member_of(attribute: Node) -> Node:
    """The `b` of `a.b`."""
    return part(attribute, "attribute")


def left_of(node: Node) -> Node:
    """The target of an assignment or a loop, or the first operand of an operator or a comparison."""
    return part(node, "left")


def right_of(node: Node) -> Node:
    """The value of an assignment, what a loop runs over, or the last operand of any operator."""
    return node.child_by_field_name("right") or items(node)[-1]


def inner_of(node: Node) -> Node:
    """What parentheses, a splat, a decorator, `not`, a sign or an expression statement holds."""
    return items(node)[0]


def arms_of(conditional: Node) -> list[Node]:
    """The `a` and `b` of `a if test else b`."""
    return items(conditional)[::2]


def condition_of(node: Node) -> Node:
    """The test of an `if`, an `elif`, a `while` or a conditional expression."""
    return items(node)[1] if node.type == "conditional_expression" else part(node, "condition")


def quotes_of(string: Node) -> tuple[Node, Node]:
    """The opening quote with its prefix, and the closing one."""
    return string.children[0], string.children[-1]


def is_docstring(statement: Node) -> bool:
    """Whether a statement is only a string."""
    return statement.type == "expression_statement" and inner_of(statement).type == "string"


def emptied_blocks(statements: Sequence[Node]) -> set[Node]:
    """The blocks that hold nothing but some of these statements."""
    blocks = {block for statement in statements if (block := statement.parent) and block.type == "block"}
    gone = set(statements)
    return {block for block in blocks if gone.issuperset(items(block))}


def previous_item(node: Node) -> Node | None:
    previous = node.prev_named_sibling
    while previous and previous.is_extra:
        previous = previous.prev_named_sibling
    return previous


def parent_of(node: Node) -> Node | None:
    """`node.parent`, without tree-sitter's search from the root if the way up is known."""
    ancestry = Ancestry.latest()
    return (ancestry and ancestry.parents.get(node)) or node.parent


def ancestors(node: Node) -> Iterator[Node]:
    parents = Ancestry.of(node).parents
    parent = parents[node]
    while parent:
        yield parent
        parent = parents[parent]


def enclosing(node: Node, *types: str) -> Node | None:
    """The nearest ancestor of one of these types. The way up from any node is gone only once."""
    ancestry = Ancestry.of(node)
    top = ancestry.below(node, types)
    return top and ancestry.parents[top]


def below(node: Node, types: tuple[str, ...]) -> Node | None:
    """The node itself or its nearest ancestor whose parent is of one of these types."""
    return Ancestry.of(node).below(node, types)


def contains(outer: Node, inner: Node) -> bool:
    """Whether one node's text holds another's."""
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte
