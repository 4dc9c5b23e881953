"""A first look at a Python file, for gates that its comments and strings would nearly always open."""

from functools import lru_cache
from pathlib import Path

from thc2aten.project.files.text import Text
from thc2aten.project.project import Source
from thc2aten.syntax.python.outline import without_prose


def code_of(source: Source) -> Text:
    """The file without them, to be asked the `may_` questions. It costs a tenth of a parse."""
    return _code_of(source.path, source.text)


@lru_cache(maxsize=1)  # the questions about one file come in a run
def _code_of(path: Path, text: str) -> Text:
    return Text(path, without_prose(text), None)
