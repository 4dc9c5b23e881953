"""Puts changes on disk so that every file is always whole: the old one or the new one."""

import os
import secrets
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from thc2aten.core.changes import Change
from thc2aten.core.errors import Thc2atenError
from thc2aten.output import JOURNAL, journal


def write_changes(changes: Sequence[Change], roots: Sequence[Path] = ()) -> None:
    """Stage everything beside its target, check that nothing moved meanwhile, then rename.

    While that lasts, each of the projects at `roots` holds a journal of its renames.
    """
    staged: dict[Path, Path] = {}
    try:
        for old, new, revision in changes:
            with _writing(new):
                if old and not os.access(old, os.W_OK):
                    raise PermissionError(0, "it is read-only")
                new.parent.mkdir(parents=True, exist_ok=True)
                staged[new] = _stage(new, revision.text.encode("latin-1"), like=old)
        for old, new, revision in changes:
            with _writing(old or new):
                if old and old.read_bytes() != revision.original.encode("latin-1"):
                    raise OSError(0, "it changed while thc2aten was running")
                if new != old and os.path.lexists(new):
                    raise OSError(0, f"{new.name} already exists")
        with _signals_held(), _journals(roots, changes, staged):
            _rename_all(changes, staged)
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyboardInterrupt) as error:
        cause = error.strerror if isinstance(error, OSError) else "interrupted"
        raise Thc2atenError(f"{path}: cannot be written: {cause}. No file was changed") from error


@contextmanager
def _journals(
    roots: Sequence[Path], changes: Sequence[Change], staged: Mapping[Path, Path]
) -> Iterator[None]:
    with ExitStack() as written:
        for root in roots:
            own = [change for change in changes if change.new_path.is_relative_to(root)]
            is_one_rename = len(own) == 1 and own[0].old_path in (None, own[0].new_path)
            if own and not is_one_rename:
                path = root / JOURNAL
                with _writing(path):
                    _stage(path, journal.journal_of(root, own, staged), like=None).rename(path)
                written.callback(path.unlink, missing_ok=True)
        yield


def _rename_all(changes: Sequence[Change], staged: Mapping[Path, Path]) -> None:
    """All or none: half of a fix that spans files cannot always be told from code that needs none."""
    with ExitStack() as undo:
        # New files first: a killed run must not leave an include without its header.
        for old, new, revision in sorted(changes, key=lambda change: change.old_path is not None):
            with _writing(new):
                os.replace(staged[new], new)
                undo.callback(_restore, old, new, revision.original)
                if old and old != new:
                    old.unlink()
        undo.pop_all()


def _restore(old: Path | None, new: Path, text: str) -> None:
    try:
        if old and (old == new or not old.exists()):
            os.replace(_stage(old, text.encode("latin-1"), like=new), old)
        if old != new:
            new.unlink()
    except OSError as error:
        message = f"{new}: cannot be put back: {error.strerror}. Every file is whole; run the command again"
        raise Thc2atenError(message) from error


@contextmanager
def _signals_held() -> Iterator[None]:
    caught: list[int] = []
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handlers = {stop: signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
    for number in caught[:1]:
        signal.raise_signal(number)


def write_file(path: Path, data: bytes) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            target = Path(os.path.realpath(path))
            os.replace(_stage(target, data, like=target if target.exists() else None), target)
    except OSError as error:
        raise Thc2atenError(f"{path}: cannot be written: {error.strerror}") from error


def _stage(target: Path, data: bytes, like: Path | None) -> Path:
    temporary = target.with_name(f"{journal.STAGED_PREFIX}{secrets.token_hex(6)}.tmp")
    try:
        with open(temporary, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if like:
            shutil.copymode(like, temporary)
            with suppress(OSError, AttributeError):
                os.chown(temporary, like.stat().st_uid, like.stat().st_gid)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise
    return temporary
