"""setuptools names its folders and binaries after the Python that runs it."""

import glob
import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.fixers.build.files.common import site_at
from thc2aten.project.builds.jobs import Job, python_script
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import Command, Word

_OLD_FOLDER = r"(?:(?<=build/lib\.)|(?<=build/temp\.))\w+-\w+-\d\.\d+"
_OLD_TAG = r"cpython-3\dm-[\w-]+(?=\.so)"
_OLD_NAME = re.compile(f"{_OLD_FOLDER}|{_OLD_TAG}")
# Other ways to name one Python's product, which get no wildcard.
_OTHER_NAME = re.compile(r"cpython-\d|\b3\dm\b|\b(?:lib|temp)\.[\w.-]+-\d\.\d")
_PYTHON_2_MODULE = re.compile(r"lib\.\w+-\w+-2\.\d/(?:.*/)?\w+\.so")  # which now has a tag
_COPIERS = ("cp", "mv")  # not `ln`, whose target is read from the link's folder and need not exist yet
_TARGET_FIRST = re.compile(r"-[a-zA-Z]*t|--target")
_IN_BUILD_FOLDER = r"build/(?:lib|temp)\."
_HARMLESS = ("rm", "echo", "message")


def product_paths(job: Job) -> Iterator[Site]:
    if not job.scripts or not any(
        _OLD_NAME.search(text) for command in job.commands for text in command.texts
    ):
        return
    # Given such a name, `mkdir` or `setup.py --build-lib` makes the folder, whatever the Python.
    makers = (c for c in job.commands if c.program == "mkdir" or "--build-" in " ".join(c.texts))
    if any(re.search(_OLD_FOLDER, text) for command in makers for text in command.texts):
        return
    statements = (statement for file in job.files.values() for statement in file.statements)
    tests = " ".join({test for statement in statements for test in statement.conditions})
    is_filled = any(_fills_build_folder(job, command) for command in job.commands)
    sites = []
    for command in job.commands:
        if command.program in _HARMLESS:
            continue
        names = [(word, name) for word in command.arguments for name in _old_names(word, command)]
        is_plain = all(_takes_a_wildcard(word, name, command) for word, name in names)
        is_tested_for = any(name.text in tests for _, name in names)
        is_made = is_filled or not any(re.search(_IN_BUILD_FOLDER, word.text) for word, _ in names)
        for word, name in names:
            fix = [edits.edit(name, "*")] if is_plain and is_made and not is_tested_for else []
            site = site_at(name, "today's setuptools gives its products another name", fix)
            is_in_old_folder = bool(re.search(_OLD_FOLDER, word.text))
            is_safe = is_in_old_folder and not _would_take_an_old_product(word, command)
            sites.append(site._replace(safe=is_safe))
    is_whole = all(site.edits and site.safe for site in sites) and _is_for_one_python(job)
    is_whole = is_whole and not _keeps_an_old_name(job)
    for site in sites:
        yield site._replace(safe=is_whole)


def _keeps_an_old_name(job: Job) -> bool:
    # An `rm` that misses today's folder forces no rebuild, so a wildcard would copy a stale product.
    removed = (text for command in job.commands if command.program == "rm" for text in command.texts)
    if any(re.search(_OLD_FOLDER, text) for text in removed):
        return True
    texts = [text for command in job.commands if command.program not in _HARMLESS for text in command.texts]
    if any(map(_PYTHON_2_MODULE.search, texts)):
        return True
    return any(_OTHER_NAME.search(_OLD_NAME.sub("*", text)) for text in texts)


def _is_for_one_python(job: Job) -> bool:
    """A wildcard would take the products of all."""
    texts = " ".join(text for command in job.commands for text in command.texts)
    builds = [command for command in job.commands if python_script(command) in job.scripts]
    pythons = {command.head.text for command in builds}
    is_called_again = any(python_script(command) in job.scripts for command in job.repeated_commands)
    is_repeated = is_called_again or len(builds) > len({python_script(command) for command in builds})
    return len(set(re.findall(_OLD_FOLDER, texts))) == 1 and len(pythons) == 1 and not is_repeated


def _fills_build_folder(job: Job, command: Command) -> bool:
    """An editable install now builds in a temporary folder."""
    if python_script(command) not in job.scripts:
        return False
    if any(text.startswith(("-b", "--build-")) for text in command.texts):  # it builds elsewhere
        return False
    is_editable = not {"develop", "-e", "--editable"}.isdisjoint(command.texts)
    return not is_editable or not {"build", "build_ext"}.isdisjoint(command.texts)


def _would_take_an_old_product(word: Word, command: Command) -> bool:
    pattern = _OLD_NAME.sub("*", glob.escape(command.path(word).as_posix())).replace("[*]", "*")
    return any(_OLD_NAME.search(path) for path in glob.iglob(pattern))


def _old_names(word: Word, command: Command) -> Iterator[Word]:
    is_in_build_folder = re.search(_IN_BUILD_FOLDER, word.text)
    for pattern in (_OLD_FOLDER, _OLD_TAG):
        if not re.search(pattern, word.text):
            continue
        is_ready_made = not is_in_build_folder and (word.text.startswith("/") or command.path(word).exists())
        if not is_ready_made and (name := word.find(pattern)):
            yield name


def _takes_a_wildcard(word: Word, name: Word, command: Command) -> bool:
    """Only where a shell reads an existing path, and the name is written in that command alone."""
    statement = command.statement
    if name.statement is not statement or statement.file.language == "cmake":
        return False
    if any(statement.file.text.count(quote, statement.start, name.start) % 2 for quote in "\"'"):
        return False
    if command.program in _COPIERS:
        paths = [argument for argument in command.arguments if not argument.text.startswith("-")]
        return word in paths[:-1] and not any(map(_TARGET_FIRST.match, command.texts))
    return command.program in ("cd", "ls")
