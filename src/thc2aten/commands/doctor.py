"""`thc2aten doctor`."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from thc2aten.commands.verify import VerifyFormat
from thc2aten.core.errors import Thc2atenError
from thc2aten.core.model import Finding

_LONGEST_LOG = 64 << 20


def doctor(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Built extensions, or folders. Default: this folder."),
    ] = None,
    log: Annotated[
        str | None, typer.Option(metavar="FILE", help="A traceback or build log to explain; - reads stdin.")
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="The interpreter whose torch is meant.")
    ] = None,
    gpu: Annotated[
        str | None, typer.Option(metavar="X.Y", help="Check for this compute capability, not the GPU here.")
    ] = None,
    output_format: Annotated[
        VerifyFormat, typer.Option("--format", help="How to print the report.")
    ] = VerifyFormat.text,
) -> None:
    """Explain why a built extension will not load, or why this machine cannot build one. Changes nothing."""
    from thc2aten.doctor.examine import examine
    from thc2aten.doctor.offers import with_offers_tried
    from thc2aten.doctor.report import render_json, render_text
    from thc2aten.toolchain.python import find_interpreter

    if gpu is not None and not re.fullmatch(r"[1-9][0-9]?\.[0-9]", gpu):
        raise Thc2atenError(f"--gpu {gpu}: expected a compute capability, such as 8.6")
    text = None if log is None else _read_log(log)
    places = paths or ([Path()] if log is None else [])
    report = examine(places, find_interpreter(python), text, int(gpu.replace(".", "")) if gpu else None)
    report = replace(report, findings=with_offers_tried(report.findings, _dry_run))
    print(render_json(report) if output_format is VerifyFormat.json else render_text(report, log is not None))
    raise typer.Exit(report.exit_status)


def _dry_run(folder: Path) -> list[Finding]:
    from thc2aten.migration.run import Request, run

    return run(Request([folder], hints=True)).findings


def _read_log(name: str) -> str:
    try:
        with sys.stdin.buffer if name == "-" else open(name, "rb") as file:
            content = file.read(_LONGEST_LOG + 1)
    except OSError as error:
        raise Thc2atenError(f"{name}: {error.strerror}") from error
    if len(content) > _LONGEST_LOG:
        raise Thc2atenError(
            f"{name}: longer than {_LONGEST_LOG >> 20} MB; pass the part with the first error"
        )
    # PowerShell redirects output as UTF-16.
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8", "replace")
