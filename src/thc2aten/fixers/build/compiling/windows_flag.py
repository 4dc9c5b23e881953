"""Hints: flags in a build script that MSVC refuses."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.builds.builds import builds

_ASKS_FOR_PLATFORM = re.compile(r"(?i)win32|windows|msvc|os\.name|sys\.platform|platform\.system")


@on_file("Wno", "Wextra", "Werror", language="python")
def windows_flag(source: Source, settings: Settings) -> Iterator[Site]:
    if "cpp_extension" not in source.text or _ASKS_FOR_PLATFORM.search(source.text):
        return
    flags = (flag for build in builds(source) if build.is_torch for flag in build.flags())
    for flag in flags:
        if flag.source.text == source.text and re.match(r"""["']-W(?:no-|extra|error)""", flag.text):
            yield Site(flag.node.start_byte)
