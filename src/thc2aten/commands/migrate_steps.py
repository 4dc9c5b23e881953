"""Carries out `thc2aten migrate`: decides what goes to which stream, and the exit status."""

import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from thc2aten.commands.migrate_options import Mode
from thc2aten.core.errors import Thc2atenError
from thc2aten.migration.run import Migration, Request, build_lines, project_roots, run
from thc2aten.migration.workers import Progress
from thc2aten.output import JOURNAL, report
from thc2aten.output.text import as_argument, command_line, inert, way_to

if TYPE_CHECKING:
    from thc2aten.verify import Verdict


def run_migration(request: Request, mode: Mode) -> int:
    if mode.extensions and not mode.verify:
        raise Thc2atenError("--extension only has a meaning with --verify")
    if mode.run is not None or mode.timeout or mode.probe:
        from thc2aten.verify.options import Options

        if not mode.verify:
            raise Thc2atenError("--run, --timeout and --probe only have a meaning with --verify")
        Options(run=mode.run, timeout=mode.timeout, probe=mode.probe)  # refuses before any file is written
    if mode.clang:
        from thc2aten.commands.second_opinion import clang_opinion

        request = request._replace(second_opinion=clang_opinion(mode.python))
    roots = project_roots(request)
    request = _following(request, _finish_killed_runs(roots, mode))
    with _progress() as progress:
        result = run(request._replace(progress=progress))
    gc.freeze()  # Python would search all that the run has read as it exits
    stream = sys.stderr if mode.diff and not mode.output else sys.stdout
    if mode.verify:
        result, verdicts = _deliver_and_verify(result, request, mode, roots, stream)
    else:
        _deliver(result, request, mode, roots, stream)
        verdicts = []
    _print(_closing(result, mode, verdicts), stream)
    if any(skip.failed for skip in result.skipped):
        return 2
    needs_person = any(finding.severity == "error" and not finding.fixed for finding in result.findings)
    return int(
        needs_person
        or (mode.check and bool(result.changes))
        or not all(verdict.passed for verdict in verdicts)
    )


def _deliver(
    result: Migration, request: Request, mode: Mode, roots: Sequence[Path], stream: TextIO
) -> Request:
    """Writes the files or the patch, and reports. Gives the request for the files as they then stand."""
    # The project is read on demand, so it is asked before it changes on disk.
    build = build_lines(result, Path(os.path.realpath(os.getcwd())))
    if mode.diff:
        _emit_patch(result, mode.output)
    elif mode.writes and result.changes:
        from thc2aten.output.writer import write_changes

        write_changes(result.changes, roots)
        request = _following(request, {old: new for old, new, _ in result.changes if old and old != new})
    if mode.format == "text":
        listed = [finding for finding in result.findings if mode.check or not finding.fixed]
        _print(report.finding_lines(listed, _wants_colour(stream)), stream)
    _print([*_summary(result, request, mode), *(f"Build: {line}" for line in build)], sys.stderr)
    return request


def _deliver_and_verify(
    result: Migration, request: Request, mode: Mode, roots: Sequence[Path], stream: TextIO
) -> "tuple[Migration, list[Verdict]]":
    """Prints each verdict as it comes, unless they are for the JSON document."""
    from thc2aten.commands.probe_and_fix import probe_and_fix
    from thc2aten.verify import TextReport

    text = TextReport(stream if mode.format == "text" else sys.stderr)
    show = text.show if mode.format != "json" else _show_nothing
    if mode.probe:
        # Probes may add fixes, so they come first. Should they be cut short, the migration still stands.
        try:
            verdicts = _verify(request, mode, result.contents, show)
            result, verdicts = probe_and_fix(
                request, result, verdicts, lambda trial: _verify(request, mode, trial.contents, _show_nothing)
            )
        finally:
            _deliver(result, request, mode, roots, stream)
    else:
        request = _deliver(result, request, mode, roots, stream)
        verdicts = _verify(request, mode, {} if mode.writes else result.contents, show)
    if mode.format != "json":
        text.close(verdicts)
    return result, verdicts


def _finish_killed_runs(roots: Sequence[Path], mode: Mode) -> dict[Path, Path]:
    moved: dict[Path, Path] = {}
    for root in roots:
        if (root / JOURNAL).exists():
            from thc2aten.output import journal

            if not mode.writes:
                raise Thc2atenError(
                    f"{root / JOURNAL}: a run was killed as it wrote. Run migrate in place to finish it"
                )
            moved |= journal.finish(root)
    return moved


def _following(request: Request, moved: Mapping[Path, Path]) -> Request:
    """The request with the new name of each named file that a port has renamed."""
    paths = []
    for path in request.paths:
        new = moved.get(Path(os.path.realpath(path))) if moved else None
        paths.append(way_to(new, Path.cwd()) if new else path)
    return request._replace(paths=paths)


def _print(lines: Iterable[str], stream: TextIO) -> None:
    stream.write("".join(line + "\n" for line in lines))
    stream.flush()


def _wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


@contextmanager
def _progress() -> Iterator[Progress | None]:
    def show(done: int, total: int) -> None:
        if done % 100 == 0:
            print(f"\r{done} of {total} files", end="", file=sys.stderr, flush=True)
            shown.append(done)

    shown: list[int] = []
    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if shown:
            print("\r" + " " * 32 + "\r", end="", file=sys.stderr)


def _emit_patch(result: Migration, output: Path | None) -> None:
    patch = result.patch
    if output:
        from thc2aten.output.writer import write_file

        write_file(output, patch)
    elif sys.stdout.isatty():
        sys.stdout.write(report.patch_for_terminal(patch, _wants_colour(sys.stdout)))
    else:
        sys.stdout.buffer.write(patch)
    sys.stdout.flush()


def _summary(result: Migration, request: Request, mode: Mode) -> Iterator[str]:
    changes = result.changes
    if not result.files_read and not result.skipped and not result.folders:
        return  # a hook named nothing but our helper headers
    yield from report.skip_lines(result.skipped)
    yield from report.age_lines(result.ages)
    yield from report.summary_lines(result.findings, changes, result.rules, result.files_read, mode.writes)
    if mode.diff and changes and result.base != Path(os.path.realpath(os.getcwd())):
        yield inert(f"The patch is relative to {result.base}: apply it there.")
    if mode.writes and changes:
        from thc2aten.doctor.leftovers import rebuild_note

        changed = [change.new_path for change in changes if change.new_path]
        yield from (rebuild_note(changed, result.base) or "").splitlines()
    if command := _next_command(result, request, mode):
        yield f"Next: {command_line(command)}"


def _next_command(result: Migration, request: Request, mode: Mode) -> list[str]:
    python = ["--python", mode.python] if mode.python else []
    again = [*_same_call(request, mode), *python]
    left = [finding for finding in result.findings if not finding.fixed and finding.severity == "error"]
    if result.changes and not mode.writes:
        if mode.probe and mode.run:  # some fixes are made only where a probe has seen the fault
            again += ["--verify", *(word for name in mode.extensions for word in ("--extension", name))]
            again += [
                "--run",
                mode.run,
                *(["--timeout", f"{mode.timeout:g}"] if mode.timeout else []),
                "--probe",
            ]
        return [*again, "--unsafe-fixes"] if request.unsafe_fixes else again
    if any(finding.fix for finding in left):
        return [*again, "--unsafe-fixes", "--diff"]
    if left:
        return ["thc2aten", "explain", left[0].rule, *_rule_folders(request)]
    if result.changes and not mode.verify and sys.platform == "linux":
        return ["thc2aten", "verify", *_paths(request), *python]
    return []


def _same_call(request: Request, mode: Mode) -> list[str]:
    """The command that finds the same again."""
    words = ["thc2aten", "migrate", *_paths(request), *_rule_folders(request)]
    if request.hints:
        words.append("--hints")
    if mode.clang:
        words.append("--clang")
    options = {
        "--select": ",".join(request.select),
        "--ignore": ",".join(request.ignore),
        "--exclude": ",".join(request.exclude),
        "--from-torch": request.from_torch,
        "--cuda": request.cuda,
    }
    for option, value in options.items():
        if value:
            words += [option, value]
    return words


def _paths(request: Request) -> list[str]:
    return [as_argument(os.fspath(path)) for path in request.paths]


def _rule_folders(request: Request) -> list[str]:
    return [word for folder in request.rules for word in ("--rules", os.fspath(folder))]


def _verify(
    request: Request, mode: Mode, overlay: Mapping[Path, bytes | None], show: "Callable[[Verdict], None]"
) -> "list[Verdict]":
    from thc2aten.verify import verify

    return verify(
        [Path(path) for path in request.paths],
        overlay=overlay,
        python=mode.python,
        extensions=mode.extensions,
        jobs=request.jobs,
        run=mode.run,
        timeout=mode.timeout,
        probe=mode.probe,
        on_verdict=show,
    )


def _show_nothing(_: "Verdict") -> None:
    pass


def _closing(result: Migration, mode: Mode, verdicts: "Sequence[Verdict]") -> Iterator[str]:
    """The formats that are one document."""
    if mode.format == "text":
        return
    if mode.format == "markdown":
        from thc2aten.output.description import Description
        from thc2aten.output.route import NONE

        text = []
        if verdicts:
            from thc2aten.verify import render_text

            text = render_text(verdicts).splitlines()
        build = [f"# {line}" if line.startswith(NONE) else line for line in build_lines(result, result.base)]
        facts = result.findings, result.skipped, result.changes, result.rules, result.base
        yield from Description(*facts, build, text).lines()
        return
    import json

    from thc2aten.output import formats

    open_findings = [finding for finding in result.findings if not (mode.writes and finding.fixed)]
    if mode.format == "github":
        yield from formats.github_lines(open_findings)
    elif mode.format == "sarif":
        yield json.dumps(formats.as_sarif(open_findings, result.skipped, result.rules), indent=2)
    else:
        document = formats.as_json(result.findings, result.skipped)
        if mode.verify:
            from thc2aten.verify import to_json

            document["extensions"] = to_json(verdicts)
        yield json.dumps(document, indent=2)
