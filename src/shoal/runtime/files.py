"""Writing a file so that a failure or an interruption leaves the old one whole."""

import errno
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]

_PAUSES = (0.05, 0.15, 0.3, 0.5, 1.0, 1.0, 2.0)  # seconds between tries at a file that another program holds


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block has ended without an error."""
    with _drafting(path) as (target, draft):
        if draft is None:
            with target.open("wb") as file:
                yield file
            return
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _once_released(lambda: draft.replace(target))


def check_writable(path: FilePath) -> None:
    """Raise the error that `replacing(path)` would, as far as that can be known beforehand. Nothing is changed."""
    with _drafting(path) as (target, draft):
        if draft is not None:
            draft.write_bytes(b"\0")  # a full disk still takes an empty file
            if target.exists():
                _once_released(lambda: target.open("r+b").close())


@contextmanager
def _drafting(path: FilePath) -> Iterator[tuple[Path, Path | None]]:
    """The file behind any links, and a free name beside it: None for a device or a pipe, which is written in place."""
    target, draft = Path(path).expanduser(), None
    try:
        if _is_replaceable(target):
            target = target.resolve()
            draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.tmp")
        yield target, draft
    except OSError as error:
        if error.filename not in (None, str(draft), str(target)):  # about a file that the block was reading
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        if draft is not None:
            with suppress(OSError):
                draft.unlink()


def _is_replaceable(target: Path) -> bool:
    """Renaming asks only the folder's permission, so files that must stay are refused here."""
    try:
        facts = target.stat()
    except FileNotFoundError:
        return True
    if not stat.S_ISREG(facts.st_mode):
        return False
    if not (facts.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, "it is read-only")
    if _is_standard_input(facts):
        raise OSError(errno.EBUSY, "it is the standard input, and would be overwritten")
    return True


def _is_standard_input(facts: os.stat_result) -> bool:
    try:
        return bool(facts.st_ino) and os.path.samestat(facts, os.fstat(0))  # some drives number no files
    except OSError:
        return False


def _once_released(action: Callable[[], object]) -> object:
    """On Windows, a file that Excel or a virus scanner has open can be neither written nor renamed."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    try:
        return action()
    except PermissionError as error:
        raise OSError(error.errno, "it is open in another program, or protected") from None
