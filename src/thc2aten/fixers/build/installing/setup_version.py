"""A version that is not of PEP 440, which today's setuptools refuses."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.builds import flow
from thc2aten.project.builds.builds import setup_arguments
from thc2aten.project.builds.destinations import reached_by
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import Module

_NUMBERS = re.compile(r"[vV]?(\d+(?:\.\d+)*)?(.*)", re.DOTALL)
_WRITTEN_OUT = re.compile(r"[\w.+ -]*", re.ASCII)


@on_file("setuptools", "distutils", language="python")
def setup_version(source: Source, settings: Settings) -> Iterator[Site]:
    for given in setup_arguments(source, "version"):
        literal = flow.literal(given)
        text = literal.source.module.string_value(literal.node) if literal else None
        if not literal or text is None or (mended := _as_pep_440(text)) == text:
            continue
        fix = [edits.with_content(literal.node, mended)] if literal.source is source else []
        site = Site(given.node.start_byte, fix, f"setuptools refuses the version {text!r}")
        is_template = not _WRITTEN_OUT.fullmatch(text) or "VERSION" in text  # a release script may fill it in
        if is_template or (literal != given and _may_be_placeholder(literal.source.module, text)):
            yield site._replace(safe=False, severity="warning")
        else:  # elsewhere the text may be shown or compared
            yield site._replace(safe=reached_by(literal) == {"version"})


def _may_be_placeholder(module: Module, text: str) -> bool:
    """A script may test a variable for being empty, and `exec` or `import *` may give it the real version."""
    if re.search(r"\d", text):
        return False
    return not text or any(module.identifiers("exec")) or any(module.nodes("wildcard_import"))


def _as_pep_440(text: str) -> str:
    """Whatever follows the numbers becomes a local label."""
    [(numbers, rest)] = _NUMBERS.findall(text)[:1]
    if numbers and not rest:
        return text
    from packaging.version import InvalidVersion, Version

    try:
        Version(text)
    except InvalidVersion:
        return "+".join(filter(None, (numbers or "0", ".".join(re.findall(r"[A-Za-z0-9]+", rest)))))
    return text
