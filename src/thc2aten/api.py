"""The public Python interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from thc2aten.core.model import Finding, Skip
from thc2aten.migration.run import Request, StrPath, run


@dataclass(frozen=True)
class Result:
    """What a migration found, and what it would change."""

    findings: list[Finding]
    """Fixed and unfixed, by path and position."""
    skipped: list[Skip]
    """What was passed over, and why."""
    patch: bytes
    """A unified diff for `git apply` or `patch -p1`; empty if nothing changes."""
    base: Path
    """The folder that `patch` applies in."""


def migrate(
    *paths: StrPath,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    exclude: Sequence[str] = (),
    rules: Sequence[StrPath] = (),
    unsafe_fixes: bool = False,
    from_torch: str | None = None,
    cuda: str | None = None,
) -> Result:
    """Work out the migration of `paths`, as `thc2aten migrate --diff` does, and write nothing.

    The options are those of the command, and the project's configuration applies.
    Raises `Thc2atenError` for a path, rule, release or configuration that cannot be used.
    """
    migration = run(
        Request(paths, select, ignore, exclude, rules, unsafe_fixes, jobs=1, from_torch=from_torch, cuda=cuda)
    )
    return Result(migration.findings, migration.skipped, migration.patch, migration.base)
