"""The `thc2aten` command."""

import io
import os
import sys
from typing import Annotated

import typer

from thc2aten import __version__
from thc2aten.commands import doctor, migrate, rules, verify
from thc2aten.errors import Thc2atenError
from thc2aten.output.text import inert

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (migrate.migrate, verify.verify, doctor.doctor, rules.rules, rules.explain):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"thc2aten {__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Migrate old PyTorch C++/CUDA extensions to today's torch."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="thc2aten")
        finally:
            sys.stdout.flush()
    except Thc2atenError as error:
        print("\n".join(map(inert, f"error: {error}".split("\n"))), file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        # Python would report the unwritten output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            print(inert(f"error: {error.filename or 'standard output'}: {error.strerror}"), file=sys.stderr)
        sys.exit(2)
