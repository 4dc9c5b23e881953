"""What the fixes of a pinned standard and a pinned ABI share."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from thc2aten.core.model import Site
from thc2aten.fixers.build import flags
from thc2aten.fixers.build.files import other_uses
from thc2aten.fixers.build.files.asking_torch import goes_to_another_python
from thc2aten.fixers.build.files.common import assignments, compilers, downloads_libtorch
from thc2aten.project.builds.jobs import Job, compiled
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


def unless_another_torch_answers(job: Job, command: Command, site: Site) -> Site:
    """The torch that Python finds where the question stands must be the one that is compiled against."""
    question = next((edit for edit in site.edits if "import torch" in edit.text), None)
    if not question:
        return site
    words = [text for other in job.commands for text in other.texts]
    if downloads_libtorch(job) or any(map(_IN_LIBTORCH.search, words)):
        message = f"{site.message}; the build names a libtorch of its own"
        return site._replace(safe=False, severity="warning", message=message)
    if any(map(_IN_AN_ENVIRONMENT.search, words)) or goes_to_another_python(question, job.files.values()):
        return site._replace(safe=False, message=f"{site.message}; the build names a Python of its own")
    earlier = [other.statement for other in takewhile(lambda other: other is not command, job.commands)]
    for statement in (*earlier, *(s for s in assignments(job) if s.start < command.statement.start)):
        is_below = statement.file.path == question.path and statement.start >= question.start
        if is_below and _CHOOSES_TORCH.match(statement.text):
            return site._replace(safe=False, message=f"{site.message}; the script chooses its Python later")
    return site


def have_other_uses(job: Job, numbers: list[Word], is_removed: bool = False) -> bool:
    """Whether the number of a standard or an ABI may go anywhere but to the compilers that are seen."""
    for number in numbers:
        whole = next(
            (word for word in number.statement.words if word.start <= number.start < word.end), number
        )
        is_value = whole.written == number.written
        change = other_uses.Change(whole, is_value, is_for_torch=True, is_removed=is_removed and not is_value)
        if not other_uses.are_understood(job.project, change):
            return True
    return False


def has_torch_kernels(job: Job, command: Command) -> bool:
    """Those that need a new standard. Others keep theirs, since C++20 refuses some older code."""
    kernels = job.project.sources(path for path in compiled(job.project, command) if path.suffix == ".cu")
    return any(kernel.sees_header(flags.needs_new_standard) for kernel in kernels)


def old_numbers(pins: Sequence[Word]) -> list[Word]:
    return list(filter(None, (pin.find(rf"(?:^|(?<=\+\+))(?:{BELOW_20})$") for pin in pins)))


def first_with_torch(job: Job, file: BuildFile) -> Statement:
    return min((c.statement for c in job.against_torch if c.statement.file is file), key=lambda s: s.start)


def removal(job: Job, doomed: list[Word]) -> dict[Word, str]:
    """With the options that would otherwise take the next flag. Empty unless all can go cleanly."""
    if any(quote in word.written for word in doomed for quote in "\"'"):
        return {}
    found = dict.fromkeys(doomed, "")
    for option, word in (pair for command in compilers(job) for pair in pairwise(command.arguments)):
        if word in doomed and option.text.removeprefix("SHELL:") in _TAKE_A_VALUE:
            if option.text.startswith("SHELL:") or not _is_whole_value(word, option):
                return {}
            found[option] = ""
    return found


def _is_whole_value(word: Word, option: Word) -> bool:
    """Whether it is written beside its option, and is not the first of several in quotes."""
    text = word.statement.file.text
    opening = text[word.start - 1]
    return word.statement is option.statement and (opening not in "\"'" or text[word.end] == opening)
