"""What an extension's C files were compiled with."""

from collections.abc import Iterator
from itertools import pairwise

from thc2aten.fixers.ffi.script import FfiScript
from thc2aten.project.builds import jobs
from thc2aten.syntax.build.model import Statement


def is_cpp(script: FfiScript) -> bool:
    """TH's last headers needed a C++ compiler, so some builds named one for their `.c` files."""
    flags = [text for _, text in script.strings("extra_compile_args")]
    if "-xc++" in flags or ("-x", "c++") in pairwise(flags):
        return True
    return any("++" in value for value in _settings(script, "CC"))


def has_openmp(script: FfiScript) -> bool:
    flags = (text for _, text in script.strings("extra_compile_args"))
    return any("openmp" in text for text in (*flags, *_settings(script, "CFLAGS")))


def _settings(script: FfiScript, variable: str) -> Iterator[str]:
    """What the script, or a build file that runs it, puts in a variable of its environment."""
    module = script.module
    for assignment in module.nodes("assignment", "augmented_assignment"):
        if module.field(assignment, "left").replace('"', "'").endswith(f"environ['{variable}']"):
            yield module.field(assignment, "right")
    for command in jobs.commands(script.source.project):
        if jobs.python_script(command) == script.path:
            for setting in command.statement.file.statements:
                if setting.variable == variable and _reaches(setting, command.statement):
                    yield setting.text


def _reaches(setting: Statement, run: Statement) -> bool:
    if run.start <= setting.start < run.end:
        return True
    is_one_commands = any(
        other.kind == "command" and other.start <= setting.start < other.end for other in run.file.statements
    )
    return setting.is_exported and setting.start < run.start and not is_one_commands
