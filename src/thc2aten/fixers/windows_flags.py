"""Hints: flags in a build script that MSVC refuses."""

import re
from collections.abc import Iterator

from thc2aten.model import Site
from thc2aten.project.builds import builds
from thc2aten.project.source import Source

_ASKS_FOR_PLATFORM = re.compile(r"(?i)win32|windows|msvc|os\.name|sys\.platform|platform\.system")


def warning_flags(source: Source) -> Iterator[Site]:
    if "cpp_extension" not in source.text or _ASKS_FOR_PLATFORM.search(source.text):
        return
    flags = (flag for build in builds(source) if build.is_torch for flag in build.flags())
    for flag in flags:
        if flag.source.text == source.text and re.match(r"""["']-W(?:no-|extra|error)""", flag.text):
            yield Site(flag.node.start_byte)
