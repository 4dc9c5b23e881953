"""`thc2aten verify`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer


class VerifyFormat(str, Enum):
    text = "text"
    json = "json"


Command = Annotated[
    str | None, typer.Option("--run", metavar="COMMAND", help="Run this shell command in the built copy.")
]
Timeout = Annotated[
    float | None,
    typer.Option("--timeout", metavar="SECONDS", min=1, help="Stop the command of --run after this long."),
]


def verify(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Folders or files of extensions.")],
    extension: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this extension. May be repeated.")
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="The interpreter whose torch to build against.")
    ] = None,
    run: Command = None,
    timeout: Timeout = None,
    probe: Annotated[
        bool,
        typer.Option("--probe", help="Replay the command's calls of each operator, to find wrong numbers."),
    ] = False,
    real_flags: Annotated[
        bool, typer.Option("--real-flags", help="Compile exactly as the project does, which takes longer.")
    ] = False,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Compilers to run at once.")] = None,
    output_format: Annotated[
        VerifyFormat, typer.Option("--format", help="How to print verdicts.")
    ] = VerifyFormat.text,
) -> None:
    """Build and import every extension under PATH, in a scratch folder. Runs the project's build scripts."""
    import json
    import sys

    from thc2aten.verify import TextReport, to_json
    from thc2aten.verify import verify as build_and_import

    report = TextReport(sys.stdout)
    verdicts = build_and_import(
        paths,
        python=python,
        extensions=extension or (),
        jobs=jobs,
        real_flags=real_flags,
        run=run,
        timeout=timeout,
        probe=probe,
        on_verdict=report.show if output_format is VerifyFormat.text else lambda _: None,
    )
    if output_format is VerifyFormat.json:
        print(json.dumps({"version": 1, "extensions": to_json(verdicts)}, indent=2))
    else:
        report.close(verdicts)
    raise typer.Exit(0 if all(verdict.passed for verdict in verdicts) else 1)
