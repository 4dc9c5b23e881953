"""The lines by which a build file asks the installed torch for its C++ standard or ABI."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from thc2aten.core.model import Edit
from thc2aten.fixers.build.files.common import remembered
from thc2aten.project import Project
from thc2aten.project.builds.jobs import Job
from thc2aten.project.known.targets import NEWEST_STANDARD
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import BuildFile, Statement, Word

_PYTHON_VARIABLE = re.compile(r"(?i)py(?:thon)?3?(?:_(?:bin|exe|exec|executable))?")
_INTERPRETER = re.compile(r"(?:\S*bin/)?python[\d.]*|\$\((?:shell )?(?:which|command -v) python[\d.]*\)")
_ASKS_TORCH = re.compile(
    r"""((?:\w+ run (?:-\S+ (?:\w\S* )?)*)?(?:\$\(\w+\)|[\w${}~./-])+)"""  # with any launcher
    r""""? +-c +["'].*?(?:import|from) torch\b"""
)
_ON_THE_PATH = re.compile(r"python3?|\$\((?:shell )?(?:which|command -v) python3?\)|\$\{\w+:-python3?\}")
_FOUND_BY_CMAKE = re.compile(r"(?i)\$\{Python3?_EXECUTABLE\}")
_RUNS_PYTHON = re.compile(r"(?<![\w/$({-])python(?:3[\d.]*)?(?= +(?:-[cm]|\S+\.py))")
_VARIABLE = re.compile(r"\$[({]?(\w+)[)}]?")


class Question(NamedTuple):
    variable: str
    python: str
    today: str  # the answer where Python cannot import torch
    mark: re.Pattern[str]  # of the statements that may need the answer


STANDARD = Question(
    "TORCH_CXX_STANDARD",
    "torch.__config__.show().split('C++ Version: 20')[1][:2]",
    str(NEWEST_STANDARD),
    re.compile(r"std[=:](?:c|gnu)\+\+|CXX_STANDARD\b"),
)
ABI = Question("TORCH_CXX11_ABI", "int(torch.compiled_with_cxx11_abi())", "1", re.compile("CXX11_ABI"))


def in_place_of(question: Question, numbers: Sequence[Word]) -> list[Edit]:
    """Puts a variable in the place of each number, and defines it above the first such number of the file."""
    found = []
    for number in numbers:
        statement, file = number.statement, number.statement.file
        if file.language == "shell" and file.text.count("'", statement.start, number.start) % 2:
            return []
        found.append(edits.edit(number, value(question.variable, file)))
        found += defined_for(question, statement)
    return found


def defined_for(question: Question, statement: Statement) -> list[Edit]:
    """The same edit for every statement of a file that holds the question's mark, so that they merge."""
    file = statement.file
    if question.variable in file.setters:
        return []
    marked = _first_marked(file, question)
    return _defined_above(file, question, marked if marked and marked.start <= statement.start else statement)


@remembered
def _first_marked(file: BuildFile, question: Question) -> Statement | None:
    return next((statement for statement in file.statements if question.mark.search(statement.text)), None)


@remembered
def _defined_above(_: BuildFile, question: Question, first: Statement) -> list[Edit]:
    return [edits.insert_above(first, *definition(question, first))]


def value(variable: str, file: BuildFile) -> str:
    return f"$({variable})" if file.language == "make" else f"${{{variable}}}"


def definition(question: Question, place: Statement) -> list[str]:
    name, language = question.variable, place.file.language
    command = f'{_python(place)} -c "import torch; print({question.python})"'
    if language == "cmake":
        return [
            f"execute_process(COMMAND {command}",
            f"                OUTPUT_VARIABLE {name} OUTPUT_STRIP_TRAILING_WHITESPACE)",
            f'if({name} STREQUAL "")',
            f"  set({name} {question.today})",
            "endif()",
        ]
    command += f" || echo {question.today}"
    return [f"{name} := $(shell {command})" if language == "make" else f"{name}=$({command})"]


@remembered
def goes_to_another_python(job: Job, question: str) -> bool:
    """Whether the build itself asks its torch through an interpreter that may not be the question's."""
    return _goes_to_another_python(job.project, tuple(job.files.values()), question)


@remembered
def _goes_to_another_python(_: Project, files: tuple[BuildFile, ...], question: str) -> bool:
    def meaning(program: str) -> str:
        variable = _VARIABLE.fullmatch(program)
        setters = [s for file in files for s in file.setters.get(variable[1], ())] if variable else []
        values = [" ".join(word.written for word in setter.words) for setter in setters] or [program]
        if all(map(_ON_THE_PATH.fullmatch, values)):
            return "python"
        return variable[1] if variable else program

    ours = set(map(meaning, _ASKS_TORCH.findall(question)))
    statements = (s for file in files for s in file.statements if "torch" in s.text)
    return any(meaning(own) not in ours for s in statements for own in _ASKS_TORCH.findall(s.text))


def _python(place: Statement) -> str:
    """The interpreter, as the file names it."""
    file = place.file
    outermost = place.rule or place
    start = outermost.blocks[0].start if outermost.blocks else outermost.start
    holder = _python_holder(file)
    if holder and holder.start < start:
        return value(holder.variable, file)
    found_by_cmake, named = _first_match(file, _FOUND_BY_CMAKE), _first_match(file, _RUNS_PYTHON)
    if found_by_cmake and found_by_cmake.end() <= start:
        return found_by_cmake[0]
    return named[0] if named else "python3"


@remembered
def _python_holder(file: BuildFile) -> Statement | None:
    """The first assignment of a variable that holds the interpreter."""
    programs = {s.words[0].variable for s in file.statements if s.kind == "command" and s.words}
    for statement in file.statements:
        if not statement.rule and _PYTHON_VARIABLE.fullmatch(statement.variable):
            given = " ".join(word.written for word in statement.words)
            if statement.variable in programs or _INTERPRETER.fullmatch(given):
                return statement
    return None


@remembered
def _first_match(file: BuildFile, pattern: re.Pattern[str]) -> re.Match[str] | None:
    return pattern.search(file.code)
