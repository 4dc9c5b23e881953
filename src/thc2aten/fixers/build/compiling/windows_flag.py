"""Hints: flags in a build script that MSVC refuses."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.project import Source
from thc2aten.project.builds import builders
from thc2aten.project.builds.builds import builds
from thc2aten.project.guards import python as guards

_WARNINGS = ("Wno", "Wextra", "Werror")
_REFUSED = re.compile(rf"""["']-(?:{"|".join(_WARNINGS)})\b""")


@on_file(*_WARNINGS, language="python")
def windows_flag(source: Source, settings: Settings) -> Iterator[Site]:
    if not builders.uses_cpp_extension(source) or guards.asks_for_platform(source):
        return
    flags = (flag for build in builds(source) if build.is_torch for flag in build.flags())
    for flag in flags:
        if flag.source.module is source.module and _REFUSED.match(flag.text):
            yield Site(flag.node.start_byte)
