"""setuptools refuses an absolute path among an extension's sources when it collects a package's data."""

import configparser
from collections.abc import Iterator
from typing import Any

from thc2aten.core.errors import Thc2atenError
from thc2aten.core.model import Edit, Site
from thc2aten.core.toml_files import read_toml
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.python.severity import editable
from thc2aten.project import Source
from thc2aten.project.builds import builders, flow
from thc2aten.project.builds.builds import builds, setup_arguments
from thc2aten.project.builds.flow import Value
from thc2aten.project.python import spelling
from thc2aten.syntax.python import edits
from thc2aten.syntax.python.tree import items

# pip runs a script with an absolute `__file__`.
_ABSOLUTE = ("__file__", "abspath", "realpath", "getcwd", "resolve", "absolute", "cwd")
_RELATIVE = ("relpath", "relative_to", "basename", "listdir", "name")
_CUTTING = ("replace", "removeprefix")


@on_file("ext_modules", language="python")
def absolute_sources(source: Source, settings: Settings) -> Iterator[Site]:
    if any(map(source.may_name, _ABSOLUTE)) and _collects_data(source):
        yield from editable(source, _sites(source))


def _sites(script: Source) -> Iterator[Site]:
    module = script.module
    for build in builds(script):
        listed = builders.argument(build.call, "sources", 1)
        if (
            build.is_jit
            or build.call.source is not script
            or not listed
            or listed.node.type.endswith("splat")
        ):
            continue
        sources = listed.node
        is_written_out = sources.type == "list" and all(each.type != "list_splat" for each in items(sources))
        parts = items(sources) if is_written_out else [sources]
        absolute = [part for part in parts if _is_absolute(build.call.at(part))]
        if not absolute:
            continue
        fix: list[Edit] = []
        if spelled := spelling.spell(script, "os.path:relpath", sources) if _has_os_path(script) else None:
            relpath, fix = spelled
        elif spelled := spelling.spell(script, "os", sources):
            relpath, fix = f"{spelled[0]}.path.relpath", spelled[1]
        else:
            yield Site(absolute[0].start_byte)
            continue
        for part in absolute:
            before, after = f"{relpath}(", ")"
            if not is_written_out:
                before, after = f"[{relpath}(each) for each in ", "]"
            if not is_written_out and edits.operand(module, part) != module[part]:
                before, after = f"{before}(", f"){after}"
            fix += (Edit(part.start_byte, part.start_byte, before), Edit(part.end_byte, part.end_byte, after))
        # The paths are taken from the folder that is current at this line.
        yield Site(absolute[0].start_byte, fix, safe=not any(module.identifiers("chdir")))


def _has_os_path(script: Source) -> bool:
    """Whether the script has `os.path` under a name of its own."""
    return any(path == "os.path" for _, path, _ in script.module.imports())


def _is_absolute(value: Value) -> bool:
    words = set()
    for part in flow.trace(value, flow.pieces, stop=_is_made_relative):
        if not _is_made_relative(part):
            words.add(_last_word(part))
    return not words.isdisjoint(_ABSOLUTE)


def _is_made_relative(value: Value) -> bool:
    if value.node.type == "call":
        return _last_word(value.child("function")) in (*_RELATIVE, *_CUTTING)
    if value.node.type == "subscript":
        return value.child("subscript").node.type == "slice"
    return value.node.type == "attribute" and _last_word(value) in _RELATIVE


def _last_word(value: Value) -> str:
    return value.text.rpartition(".")[2] if value.node.type in ("identifier", "attribute") else ""


def _collects_data(script: Source) -> bool:
    """Only with `include_package_data` and Python files to install does setuptools look at the paths."""
    if not any(setup_arguments(script, "ext_modules")):
        return False
    options, pyproject = _options(script), _pyproject(script)
    tool = pyproject.get("tool", {}).get("setuptools", {})
    is_declared = bool(pyproject.get("project") or tool)  # which also has packages looked for
    asked = [value.text == "True" for value in setup_arguments(script, "include_package_data")]
    if "include_package_data" in options:
        asked.append(options["include_package_data"].lower() in ("1", "true", "yes"))
    listed = (value.text != "[]" for value in setup_arguments(script, "packages", "py_modules"))
    has_python = is_declared or any(listed) or "packages" in options or "py_modules" in options
    return has_python and bool(tool.get("include-package-data", asked[0] if asked else is_declared))


def _options(script: Source) -> dict[str, str]:
    parser, file = configparser.RawConfigParser(), script.project.source(script.path.with_name("setup.cfg"))
    try:
        parser.read_string(file.text if file else "")
        return dict(parser.items("options"))
    except configparser.Error:
        return {}


def _pyproject(script: Source) -> dict[str, Any]:
    try:
        return read_toml(script.path.with_name("pyproject.toml"))
    except Thc2atenError:
        return {}
