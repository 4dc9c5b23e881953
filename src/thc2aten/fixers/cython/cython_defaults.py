"""What Cython 3 changed at every language level: powers, callbacks and the operators of a class."""

from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.engine import Settings, on_file
from thc2aten.fixers.cython import directives, operands
from thc2aten.fixers.cython.includes import governed, together
from thc2aten.fixers.cython.severity import weighed
from thc2aten.project import Source
from thc2aten.project.wording import has_word
from thc2aten.syntax import cython
from thc2aten.syntax.cython import Cython, Lexeme, split, text_at

_OPERATORS = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_OF_LIBC = ("qsort", "bsearch", "atexit", "signal")  # those that take a function


@on_file(language="cython")
def cython_defaults(source: Source, settings: Settings) -> Iterator[Site]:
    return weighed(source, settings, _sites(source))


def _sites(source: Source) -> Iterator[Site]:
    for directive, find, message in (
        ("cpow=True", _powers, "Cython 3 gives this power another type"),
        ("legacy_implicit_noexcept=True", _callbacks, "Cython 3 wants noexcept on a function that C calls"),
        ("c_api_binop_methods=True", _operators, "Cython 3 no longer calls this for a right operand"),
    ):
        found = ((code, token) for code in governed(source) for token in find(source, code))
        if signs := [directives.sign(source, code, token, message) for code, token in found]:
            yield from directives.restored(source, directive, signs)


def _powers(source: Source, code: Cython) -> Iterator[Lexeme]:
    """A power of two integers is now a double, and any other with a fraction may be complex."""
    places = list(operands.places(code, "**"))
    if not places or has_word(source, "cpow"):
        return
    known = operands.Operands(cython.read(each.text) for each in together(source))
    for row, index in places:
        base, exponent = operands.left(row, index), operands.right(row, index)
        kinds = known.kind(base), known.kind(exponent)
        is_whole = len(exponent) == 1 and exponent[0].text.removesuffix(".0").rstrip(".").isdecimal()
        if None in kinds or is_whole:
            continue
        # Cython keeps the old meaning for a value that is stored at once.
        start = index - len(base)
        is_stored = text_at(row, start - 1) == "=" and row[-1] == exponent[-1]
        if kinds == ("integer", "integer") or (kinds[1] == "float" and not is_stored):
            yield row[index]


def _callbacks(source: Source, code: Cython) -> Iterator[Lexeme]:
    """The file's own C functions that it hands to one of a C library."""
    if has_word(source, "noexcept"):
        return
    own = {
        _called(words)
        for words in (statement.words for statement in code.statements)
        if words[0] == "cdef" and words[-1] == ":" and {"except", "class"}.isdisjoint(words)
    }
    paths = [path.split(".") for _, verb, path, _ in code.imports() if verb == "cimport"]
    stems = {source.path.stem}.union(*paths)
    headers = (
        path for path in source.project.files("cython") if path.suffix == ".pxd" and path.stem in stems
    )
    foreign = {*_OF_LIBC, *_externs(code)}
    foreign.update(*(_externs(cython.read(header.text)) for header in source.project.sources(headers)))
    for row, index in operands.places(code, *foreign):
        if text_at(row, index + 1) != "(":
            continue
        for argument in split(row[index + 1].inner, ","):
            if argument[-1].text in own and all(token.text == "&" for token in argument[:-1]):
                yield argument[-1]


def _externs(code: Cython) -> Iterator[str]:
    is_extern = False
    for statement in code.statements:
        is_extern = is_extern if statement.indent else statement.words[:2] == ["cdef", "extern"]
        if is_extern:
            yield _called(statement.words)


def _called(words: list[str]) -> str:
    """The name that a statement declares as a function, or empty text."""
    return words[words.index("(", 1) - 1] if "(" in words[1:] else ""


def _operators(source: Source, code: Cython) -> Iterator[Lexeme]:
    """A method such as `__mul__(a, b)` that asks what its first argument is was called for both sides."""
    if any(has_word(source, f"__r{name}__") for name in _OPERATORS):
        return
    method = None
    for statement, _, row in code.rows():
        if text_at(statement.tokens, 0) == "def" and len(statement.tokens) > 2:
            method = statement.tokens if statement.words[1].strip("_") in _OPERATORS else None
        for index, token in enumerate(row[:-1]):
            if method and method[1].text.startswith("__") and token.text == "isinstance":
                if text_at(row[index + 1].inner, 0) == text_at(method[2].inner, 0):
                    yield method[1]
