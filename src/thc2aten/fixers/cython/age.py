"""Whether a file was written for the defaults of a Cython before 3."""

import re
from collections.abc import Iterator

from thc2aten.fixers.cython.includes import governed, together
from thc2aten.project import Source, instructions
from thc2aten.project.age.written_for import is_older
from thc2aten.project.builds import generated
from thc2aten.project.wording import has_match, has_word, scripts_with
from thc2aten.syntax import cython
from thc2aten.syntax.cython import Cython, Lexeme, Row, text_at

_LAST_BEFORE_CYTHON_3 = (2, 0)  # of torch
_GONE_BEFORE_CYTHON_3 = ("int", "float", "object", "str")  # from NumPy
_NEEDS_CYTHON_3 = re.compile(r"(?i)\bcython *[>=~]=? *3")
_LEVEL_3 = re.compile(r"""[\s"'=(](?:-3|--3str|PY3)[\s"')]""")
LEVEL = "language_level"


def expects_old_default(source: Source, name: str) -> bool | None:
    """Whether the file was written for a directive's old default, going by how it stood before any fix."""
    original = source.project.original.source(source.path) or source
    if any(any(texts_as_bytes(code)) or any(print_statements(code)) for code in governed(original)):
        return True  # Python 3 refuses these, so no build can have asked for it
    is_old = _has_old_dtype(cython.read(original.text)) or is_older(source, _LAST_BEFORE_CYTHON_3)
    return None if is_old and (_is_kept_up(original) or _may_be_set(original, name)) else is_old


def texts_as_bytes(code: Cython) -> Iterator[Row]:
    """The statements that end in `str(x)`, and store it in a local of the type `bytes`."""
    declared: dict[str, str] = {}
    for statement in code.statements:
        tokens, words = statement.tokens, statement.words
        if words[0] in ("def", "cdef", "cpdef") and words[-1] == ":" and "(" in words:
            declared = dict(cython.declarations(tokens[words.index("(")].inner, are_parameters=True))
        declared.update(cython.declarations(tokens))
        is_stored = words[-3:] == ["=", "str", "("] and "." not in words
        if is_stored and declared.get(text_at(tokens, len(tokens) - 4)) == "bytes":
            yield tokens


def print_statements(code: Cython) -> Iterator[Lexeme]:
    """The `print` and `exec` statements of Python 2."""
    for row, _ in code.statements:
        for index, token in enumerate(row[:-1]):
            if token.text in ("print", "exec") and text_at(row, index - 1) in ("", ":"):
                following = row[index + 1]
                has_operand = following.kind in ("name", "number", "string") or following.text == ">>"
                if has_operand or (following.text, text_at(row, index + 2)) == ("(", "%"):
                    yield token


def _has_old_dtype(code: Cython) -> bool:
    numpy = {bound for _, verb, path, bound in code.imports() if (verb, path) == ("import", "numpy")}
    for _, _, row in code.rows():
        for index, token in enumerate(row):
            is_value = text_at(row, index - 1) == "=" and text_at(row, index + 1) == "."
            if token.text in numpy and is_value and text_at(row, index + 2) in _GONE_BEFORE_CYTHON_3:
                return True
    return False


def _is_kept_up(source: Source) -> bool:
    """Whether someone has built it with Cython 3. A module can be younger than the extension beside it."""
    project = source.project
    outputs = filter(project.holds, map(source.path.with_suffix, (".c", ".cpp")))
    return (
        any(has_word(each, "noexcept") for each in together(source))
        or any((file := generated.at(project, path)) and not file.stale_version for path in outputs)
        or any(has_match(file, _NEEDS_CYTHON_3) for file in project.sources(instructions.everywhere(project)))
    )


def _may_be_set(source: Source, name: str) -> bool:
    """Whether a build that we cannot follow may make the choice, which a directive would overrule."""
    project = source.project
    if scripts_with(project, name):
        return True
    # A .pxd is read under the directives of the module that cimports it.
    if source.path.suffix == ".pxd":
        users = project.sources(project.files("cython"))
        if any(user.may_contain(name) and user.may_name(source.path.stem) for user in users):
            return True
    if name != LEVEL:
        return False
    files = (*project.sources(instructions.everywhere(project)), *scripts_with(project, ".pyx"))
    is_asked = any("cython" in file.text.lower() and has_match(file, _LEVEL_3) for file in files)
    return is_asked or any(project.holds(folder / "meson.build") for folder in source.path.parents)
