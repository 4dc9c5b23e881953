"""What a script says in its code and its strings. A comment or a docstring decides nothing."""

import re

from thc2aten.project import Source
from thc2aten.syntax.python.tree import Module, is_docstring


def says(script: Source, *parts: str) -> bool:
    return script.may_contain(*parts) and any(part in _without_prose(script.module) for part in parts)


def matches(script: Source, pattern: re.Pattern[str]) -> bool:
    return script.may_match(pattern) and pattern.search(_without_prose(script.module)) is not None


def _without_prose(module: Module) -> str:
    def blank() -> str:
        text = bytearray(module.text, "latin-1")
        for node in module.nodes("comment", "string"):
            if node.type == "comment" or (node.parent and is_docstring(node.parent)):
                text[node.start_byte : node.end_byte] = b"\n" * (node.end_byte - node.start_byte)
        return text.decode("latin-1")

    return module.remember("without prose", blank)
