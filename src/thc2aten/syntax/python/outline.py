"""What other files can see of a module, read without parsing the bodies of its functions and classes.

A scan only cuts the text down. The grammar reads what is left.
"""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from tree_sitter import Node

from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module

COMMENT_OR_STRING = re.compile(
    r"(#[^\n]*"
    r'|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*(?:""")?'
    r"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*(?:''')?"
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
    r"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'?)",
    re.DOTALL,
)
# A definition ends at the first line that begins a statement and is not further in.
_DEFINITION = re.compile(
    r"\n([ \t]*)(?:async[ \t]+)?(?:def|class)[ \t]+(\w+).*(?:\n(?:\1[ \t]|(?![ \t]*[A-Za-z_@(\[])).*)*"
)
_FROM_KEYWORD_ON = re.compile(r"import(?<!\wimport)\b(?:[ \t]*\([^()]*\)|[^\n;]*)")
_NEXT_DEFINITION = re.compile(r"\n[ \t]*(?:def|class) ")
_GLOBAL = re.compile(r"global(?<!\wglobal)[ \t]")
_FORMAT_PREFIXES = ("f", "fr", "t", "tr")


class Import(NamedTuple):
    """One name of an import statement."""

    module: str  # `a.b`, in `import a.b` and in `from a.b import c`; a relative one has its dots
    member: str  # `c`, or `*`; empty in a plain `import`
    alias: str

    @property
    def is_star(self) -> bool:
        return self.member == "*"

    @property
    def path(self) -> str:
        """All that the statement may load: `a.b.c`, or for a star `a.b`."""
        if self.member in ("", "*"):
            return self.module
        return self.module + self.member if self.module.endswith(".") else f"{self.module}.{self.member}"

    @property
    def bound(self) -> str:
        return self.alias or self.member or self.module.partition(".")[0]


def join(module: str, *members: str) -> str:
    """A dotted path. The dots of a relative module are not doubled."""
    rest = ".".join(filter(None, members))
    return module + rest if not rest or not module.strip(".") else f"{module}.{rest}"


def prefixes(dotted: str) -> Iterator[tuple[str, str]]:
    """Each module on a path with the name after it: `.a.b` gives (".", "a"), (".a", "b") and (".a.b", "")."""
    relative = dotted.lstrip(".")
    prefix = dotted.removesuffix(relative)
    for name in filter(None, relative.split(".")):
        if prefix:
            yield prefix, name
        prefix = join(prefix, name)
    yield prefix, ""


def imports_in(module: Module, statement: Node) -> list[Import]:
    package = module.field(statement, "module_name")
    found = []
    for name in statement.children_by_field_name("name"):
        written, alias = module.field(name, "name") or module[name], module.field(name, "alias")
        found.append(Import(package, written, alias) if package else Import(written, "", alias))
    if any(child.type == "wildcard_import" for child in statement.children):
        found.append(Import(package, "*", ""))
    return found


def imports_binding(module: Module, statement: Node, name: str) -> list[Import]:
    """The imports of a statement that bind one name."""
    by_name = module.remember(("imports binding", statement), lambda: _by_name(imports_in(module, statement)))
    return by_name.get(name, [])


def _by_name(imports: list[Import]) -> dict[str, list[Import]]:
    found: dict[str, list[Import]] = {}
    for each in imports:
        found.setdefault(each.bound, []).append(each)
    return found


class Outline:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def imports(self) -> list[Import]:
        """Every import, in source order."""
        return list(_imports(_code(self._head())))

    @cached_property
    def imports_at_once(self) -> list[Import]:
        """The imports outside any function or class."""
        return list(_imports(_without_bodies(_code(self._head()))))

    def _head(self) -> str:
        """Enough of the text to hold all its imports, which is often a twentieth of it."""
        last = self._text.rfind("import")
        if last < 0:
            return ""
        # The word may be in a comment or a name inside a longer statement.
        following = _NEXT_DEFINITION.search(self._text, last)
        return self._text[: following.start()] if following else self._text

    @cached_property
    def top(self) -> str:
        """A text that, if it parses, binds the same globals in the same way. Its strings are its own."""
        code = _code(self._text)
        top = _without_bodies(code)
        return self._text if _GLOBAL.search(code) or "getattr" in top else top

    @cached_property
    def imports_by_name(self) -> dict[str, list[Import]]:
        """Every import, under the name that it binds, or `*`."""
        return _by_name(self.imports)


def _code(text: str) -> str:
    """The text without comments, continued lines and the insides of strings."""
    text = text.removeprefix("\xef\xbb\xbf").replace("\r\n", "\n").replace("\r", "\n")
    parts = COMMENT_OR_STRING.split(text)
    parts[1::2] = ["" if part[0] == "#" else '"" ' for part in parts[1::2]]
    return "\n" + "".join(parts).replace("\\\n", " ").replace("\f", "")


def without_prose(text: str) -> str:
    """At least all that may be code, the fields of f-strings included."""
    parts = COMMENT_OR_STRING.split(text.replace("\r\n", "\n").replace("\r", "\n"))
    for index in range(1, len(parts), 2):
        part = parts[index]
        if part[0] == "#":
            parts[index] = ""
        elif not parts[index - 1][-2:].lower().endswith(_FORMAT_PREFIXES):
            parts[index] = '""'
        elif part.count("{") != part.count("}"):  # a field may hold the quote of its own string
            return text
    return "".join(parts)


def _without_bodies(code: str) -> str:
    return _DEFINITION.sub(lambda found: f"\n{found[1]}def {found[2]}():0", code)


def _imports(code: str) -> Iterator[Import]:
    previous_end = 0
    for found in _FROM_KEYWORD_ON.finditer(code):
        start = max(code.rfind(separator, previous_end, found.start()) for separator in "\n;:")
        yield from _read(code[max(start + 1, previous_end) : found.end()].strip())
        previous_end = found.end()


@lru_cache(maxsize=1 << 14)
def _read(statement: str) -> tuple[Import, ...]:
    """Most statements are the same in many files."""
    module = Module(statement)
    statements = (node for node in module.root.children if node.type in edits.IMPORTS)
    return tuple(each for node in statements for each in imports_in(module, node))
