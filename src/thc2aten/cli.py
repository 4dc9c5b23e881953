"""The `thc2aten` command."""

import sys

import typer

from thc2aten.errors import Thc2atenError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def root() -> None:
    """Migrate old PyTorch C++/CUDA extensions to today's torch."""


def main() -> None:
    try:
        app()
    except Thc2atenError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
