"""What the fixes of a pinned standard and a pinned ABI share."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from thc2aten.core.model import Site
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.files import environment, other_uses
from thc2aten.fixers.build.files.asking_torch import goes_to_another_python
from thc2aten.fixers.build.files.common import downloads_libtorch, remembered
from thc2aten.fixers.build.files.torch_package import first_runs
from thc2aten.project.builds.jobs import Job, compiled
from thc2aten.project.known import targets
from thc2aten.syntax.build.model import BuildFile, Command, Statement, Word

_TAKE_A_VALUE = (*flags.PASS_ON, "-std", "--std", "-D")
BELOW_17 = "98|03|0x|1[14y]"
BELOW_20 = f"{BELOW_17}|1[7z]"
_IN_LIBTORCH = re.compile(r"(?i)libtorch[^/]*/include\b")
_IN_AN_ENVIRONMENT = re.compile(r"(?:venv|envs)/.*/torch/include\b")
_CHOOSES_TORCH = re.compile(
    r"(?:source|\.|conda|\w*mamba)\s.*\bactivate\b|(?:export )?PATH=.*(?:conda|env).*/bin"
    r"|.*\b(?:pip3?|conda|\w*mamba) install\b.*\s[\"']?(?:py)?torch(?![\w-])"
)
STANDARD_VARIABLES = ("CMAKE_CXX_STANDARD", "CMAKE_CUDA_STANDARD")
SHARED = "the flag may have other uses than in torch's build"
STANDARD_FLAG = re.compile(r"(?:-Xcompiler=)?-(-cuda)?-?std=(?:c|gnu)\+\+(.*)")
CARRIED = "the environment carries it both to torch's build and to another"
REFUSED = f"today's torch refuses a standard below C++{targets.NEWEST_STANDARD}"


def unless_another_torch_answers(job: Job, command: Command, site: Site) -> Site:
    """The torch that Python finds where the question stands must be the one that is compiled against."""
    question = next((edit for edit in site.edits if "import torch" in edit.text), None)
    if not question:
        return site
    if downloads_libtorch(job) or _has_an_argument(job, _IN_LIBTORCH):
        message = f"{site.message}; the build names a libtorch of its own"
        return site._replace(safe=False, severity="warning", message=message)
    if _has_an_argument(job, _IN_AN_ENVIRONMENT) or goes_to_another_python(job, question.text):
        return site._replace(safe=False, message=f"{site.message}; the build names a Python of its own")
    order = first_runs(job)
    for choice in _choices_of_torch(job, question.path):
        runs_earlier = choice in order and order[choice] < _position(job, command)
        is_set_earlier = bool(choice.variable) and choice.start < command.statement.start
        if choice.start >= question.start and (runs_earlier or is_set_earlier):
            return site._replace(safe=False, message=f"{site.message}; the script chooses its Python later")
    return site


@remembered
def _has_an_argument(job: Job, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(word.text) for command in job.commands for word in command.arguments)


def _position(job: Job, command: Command) -> int:
    """A command's place among the job's commands. A CMake target stands after all the others."""
    return job.project.remember(("positions", job), lambda: {id(c): i for i, c in enumerate(job.commands)})[
        id(command)
    ]


def _choices_of_torch(job: Job, path: Path | None) -> list[Statement]:
    """The statements of a file that activate an environment or install torch."""
    if path is None or path not in job.files:
        return []
    file = job.files[path]
    return file.remember(
        _CHOOSES_TORCH.pattern, lambda: [s for s in file.statements if _CHOOSES_TORCH.match(s.text)]
    )


def have_other_uses(job: Job, numbers: list[Word], is_removed: bool = False) -> bool:
    """Whether the number of a standard or an ABI may go anywhere but to the compilers that are seen."""
    for number in numbers:
        whole = number.statement.word_at(number.start) or number
        is_value = whole.written == number.written
        change = other_uses.FlagChange(
            whole, is_value, is_for_torch=True, is_removed=is_removed and not is_value
        )
        if environment.reaches_another_build(job.project, whole):
            return True
        if not other_uses.are_understood(job.project, change):
            return True
    return False


def has_torch_kernels(job: Job, command: Command) -> bool:
    """Whether it has kernels that need a new standard. Others keep theirs: C++20 refuses some old code."""
    kernels = job.project.sources(path for path in compiled(job.project, command) if path.suffix == ".cu")
    return any(kernel.sees_header(flags.needs_new_standard) for kernel in kernels)


def old_numbers(pins: Sequence[Word]) -> list[Word]:
    return list(filter(None, (pin.find(rf"(?:^|(?<=\+\+))(?:{BELOW_20})$") for pin in pins)))


def first_with_torch(job: Job, file: BuildFile) -> Statement:
    return _first_with_torch(job)[file]


@remembered
def _first_with_torch(job: Job) -> dict[BuildFile, Statement]:
    last_first = sorted((c.statement for c in job.against_torch), key=lambda s: s.start, reverse=True)
    return {statement.file: statement for statement in last_first}


def removal(job: Job, doomed: list[Word]) -> dict[Word, str]:
    """Some words to remove, with the options that would take the next flag. Empty unless all go cleanly."""
    if any(quote in word.written for word in doomed for quote in "\"'"):
        return {}
    found = dict.fromkeys(doomed, "")
    for word in doomed:
        for option in _options_by_value(job).get(word, ()):
            if option.text.startswith("SHELL:") or not _is_whole_value(word, option):
                return {}
            found[option] = ""
    return found


@remembered
def _options_by_value(job: Job) -> dict[Word, dict[Word, None]]:
    found: dict[Word, dict[Word, None]] = {}
    for command in job.compilers:
        for option, value in pairwise(command.arguments):
            if option.text.removeprefix("SHELL:") in _TAKE_A_VALUE:
                found.setdefault(value, {})[option] = None
    return found


def _is_whole_value(word: Word, option: Word) -> bool:
    """Whether it is written beside its option, and is not the first of several in quotes."""
    text = word.statement.file.text
    opening = text[word.start - 1]
    return word.statement is option.statement and (opening not in "\"'" or text[word.end] == opening)
