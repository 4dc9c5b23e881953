"""setuptools names its folders and binaries after the Python that runs it."""

import re
from collections.abc import Iterator

from thc2aten.core.model import Site
from thc2aten.fixers.build.files.common import site_at
from thc2aten.project.jobs import Job
from thc2aten.syntax.build import edits
from thc2aten.syntax.build.model import Command, Word

_OLD_FOLDER = r"(?:(?<=build/lib\.)|(?<=build/temp\.))\w+-\w+-\d\.\d+"
_OLD_TAG = r"cpython-3\dm-[\w-]+(?=\.so)"
_COPIERS = ("cp", "mv", "ln")
_HARMLESS = ("rm", "echo", "message")


def product_paths(job: Job) -> Iterator[Site]:
    if not job.scripts:
        return
    # Given such a name, `mkdir` or `setup.py --build-lib` makes the folder, whatever the Python.
    makers = (c for c in job.commands if c.program == "mkdir" or "--build-" in " ".join(c.texts))
    if any(re.search(_OLD_FOLDER, text) for command in makers for text in command.texts):
        return
    for command in job.commands:
        if command.program in _HARMLESS:
            continue
        names = [(word, name) for word in command.arguments for name in _old_names(word, command)]
        is_plain = all(_takes_a_wildcard(word, name, command) for word, name in names)
        for word, name in names:
            fix = [edits.edit(name, "*")] if is_plain else []
            site = site_at(name, "today's setuptools gives its products another name", fix)
            # A wildcard would take an old product that is still there, too.
            yield site._replace(safe=not command.path(word).exists())


def _old_names(word: Word, command: Command) -> Iterator[Word]:
    is_in_build_folder = re.search(r"build/(?:lib|temp)\.", word.text)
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
        return word is not command.arguments[-1] and "-t" not in command.texts
    return command.program in ("cd", "ls")
