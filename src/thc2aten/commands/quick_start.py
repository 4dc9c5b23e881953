"""Reads a call of `migrate` without typer, because setting typer up takes longer than a hook's whole job.

Help, wrong calls, and the options that start a compiler anyway are left to typer.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from thc2aten.commands.migrate_options import MigrateFormat, Mode, comma_separated
from thc2aten.migration.run import Request


class _LeftToTyper(Exception):
    pass


class _SilentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _LeftToTyper


def _parser() -> argparse.ArgumentParser:
    parser = _SilentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("paths", nargs="+", type=Path)
    for switch in ("--diff", "--check", "--unsafe-fixes", "--hints"):
        parser.add_argument(switch, action="store_true")
    for repeatable in ("--select", "--ignore", "--exclude"):
        parser.add_argument(repeatable, action="append")
    parser.add_argument("--rules", action="append", type=Path)
    parser.add_argument("--output", "-o", type=Path)
    parser.add_argument("--from-torch")
    parser.add_argument("--cuda")
    parser.add_argument("--jobs", "-j", type=int)
    parser.add_argument("--format", type=MigrateFormat, default=MigrateFormat.text)
    return parser


def read_call(arguments: Sequence[str]) -> tuple[Request, Mode] | None:
    """What the arguments after `migrate` ask for, or None if typer has to read them."""
    # argparse and typer differ on `--`, on `-o=FILE`, and on paths that look like options.
    if any(argument == "--" or argument.startswith(("-o=", "-j=")) for argument in arguments):
        return None
    try:
        given = _parser().parse_intermixed_args(arguments)
    except _LeftToTyper:
        return None
    if any(str(path).startswith("-") for path in given.paths) or (given.jobs is not None and given.jobs < 1):
        return None
    request = Request(
        paths=given.paths,
        select=comma_separated(given.select),
        ignore=comma_separated(given.ignore),
        exclude=comma_separated(given.exclude),
        rules=given.rules or (),
        unsafe_fixes=given.unsafe_fixes,
        hints=given.hints,
        jobs=given.jobs,
        from_torch=given.from_torch,
        cuda=given.cuda,
    )
    is_diff = given.diff or given.output is not None
    return request, Mode(diff=is_diff, output=given.output, check=given.check, format=given.format.value)
