"""The commands, gathered into one application."""

from typing import Annotated

import typer

from thc2aten import __version__
from thc2aten.commands import doctor, migrate, rules, verify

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
