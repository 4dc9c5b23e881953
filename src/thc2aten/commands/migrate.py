"""`thc2aten migrate`."""

from pathlib import Path
from typing import Annotated

import typer

from thc2aten.commands.migrate_options import MigrateFormat, Mode, comma_separated
from thc2aten.commands.rules import RuleFolders, complete_rule
from thc2aten.commands.verify import Command, Timeout


def migrate(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Folders or files to migrate.", readable=False)
    ],
    diff: Annotated[bool, typer.Option("--diff", help="Print the patch and write nothing.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the patch here. Implies --diff."),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="List the findings and write nothing.")] = False,
    unsafe_fixes: Annotated[
        bool, typer.Option("--unsafe-fixes", help="Also apply fixes whose meaning had to be guessed.")
    ] = False,
    from_torch: Annotated[
        str | None,
        typer.Option(metavar="X.Y", help="The torch that the code was written for, if not inferred."),
    ] = None,
    cuda: Annotated[
        str | None,
        typer.Option(metavar="X.Y", help="The CUDA toolkit whose GPUs to keep: 11.8 to 13, by default 13."),
    ] = None,
    verify: Annotated[
        bool,
        typer.Option("--verify", help="Then build and import the result. Runs the project's build scripts."),
    ] = False,
    extension: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --verify: only this extension.")
    ] = None,
    run: Command = None,
    timeout: Timeout = None,
    probe: Annotated[
        bool,
        typer.Option("--probe", help="Replay the command's calls of each operator, and fix what that finds."),
    ] = False,
    clang: Annotated[
        bool,
        typer.Option("--clang", help="Ask libclang about unknown receivers. Runs --python to find torch."),
    ] = False,
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="The interpreter whose torch --verify and --clang use.")
    ] = None,
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE,...", help="Run only these rules.", autocompletion=complete_rule),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE,...", help="Do not run these rules.", autocompletion=complete_rule),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="GLOB,...", help="Pass over these paths, in .gitignore form.")
    ] = None,
    rules: RuleFolders = None,
    hints: Annotated[bool, typer.Option("--hints", help="Also show hints, such as Windows hazards.")] = False,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Processes to use at most.")] = None,
    output_format: Annotated[
        MigrateFormat,
        typer.Option("--format", help="How to print findings; markdown describes a pull request."),
    ] = MigrateFormat.text,
) -> None:
    """Rewrite old extension code in place. Runs none of it, unless --verify is given."""
    from thc2aten.commands.migrate_steps import run_migration
    from thc2aten.migration.run import Request

    request = Request(
        paths,
        comma_separated(select),
        comma_separated(ignore),
        comma_separated(exclude),
        rules or (),
        unsafe_fixes,
        hints,
        jobs,
        from_torch=from_torch,
        cuda=cuda,
    )
    mode = Mode(
        diff or output is not None,
        output,
        check,
        output_format.value,
        verify,
        extension or (),
        clang,
        python,
        run,
        timeout,
        probe,
    )
    raise typer.Exit(run_migration(request, mode))
