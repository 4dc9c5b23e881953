"""From a file's text to its statements."""

from pathlib import Path

from thc2aten.syntax.build.limits import NotUnderstood
from thc2aten.syntax.build.model import BuildFile, Language

_BY_SUFFIX: dict[str, Language] = {".txt": "cmake", ".cmake": "cmake", ".sh": "shell", ".bash": "shell"}


def read(path: Path, text: str, language: Language) -> BuildFile | NotUnderstood:
    """Each reader is imported when it is first needed, since the parsers are slow to load."""
    file = BuildFile(path, text, language)
    try:
        if language == "make":
            from thc2aten.syntax.build import make_reader

            make_reader.read(file)
        elif language == "shell":
            from thc2aten.syntax.build import shell_reader

            shell_reader.read(file)
        else:
            from thc2aten.syntax.build import cmake_reader

            cmake_reader.read(file)
    except NotUnderstood as problem:
        return problem.with_traceback(None)
    return file


def reads_worse(path: Path, before: str, after: str) -> bool:
    old, new = (read(path, text, _BY_SUFFIX.get(path.suffix, "make")) for text in (before, after))
    if isinstance(old, NotUnderstood):
        return False
    return isinstance(new, NotUnderstood) or _opaque_recipes(new) > _opaque_recipes(old)


def _opaque_recipes(file: BuildFile) -> int:
    return len([statement for statement in file.statements if statement.kind == "opaque" and statement.rule])
