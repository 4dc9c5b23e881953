"""Finds the files that are native code only because a source includes them."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from thc2aten.core.errors import Unreadable
from thc2aten.project.files.reading import read_text

_INCLUDE = re.compile(r"""#[ \t]*include[ \t]*[<"]([^>"\r\n\0]+)""")


def headers_named(text: str) -> Iterator[str]:
    """What a text seems to include, before it is read as code."""
    return (re.sub(r"\\+", "/", header) if "\\" in header else header for header in _INCLUDE.findall(text))


def tail_of(header: str) -> str:
    """How the path of the file that an `#include` names must end."""
    return "/" + re.sub(r"^(?:\.\.?/)+", "", os.fsdecode(header.encode("latin-1")))


def included_among(others: Iterable[str], sources: Iterable[Path]) -> Iterator[Path]:
    """The files among `others` that the sources include, directly or not."""
    by_name: dict[str, list[Path]] = {}
    for other in others:
        by_name.setdefault(os.path.basename(other), []).append(Path(other))
    pending = list(sources) if by_name else []
    for source in pending:
        with suppress(Unreadable):
            text = read_text(source)
            for header in headers_named(text):
                if "." not in header and f'"{header}"' not in text:
                    continue  # <random> is the standard library's, whatever script bears that name
                tail = tail_of(header)
                candidates = by_name.get(tail.rpartition("/")[2], [])
                for path in [path for path in candidates if path.as_posix().endswith(tail)]:
                    candidates.remove(path)
                    pending.append(path)
                    yield path
