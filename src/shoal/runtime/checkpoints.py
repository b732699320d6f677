"""Checkpoints. A fit is a series of training runs that always come out the same, so it resumes by going through them
again: a finished run is read back, and an unfinished one goes on from its best weights.

Each run has a file, named by a hash of all that decides its course. Changed data or settings find none.
"""

import hashlib
import json
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ShoalWarning
from shoal.runtime.files import FilePath, replacing

folder_in_use: ContextVar[Path | None] = ContextVar("folder_in_use", default=None)


@contextmanager
def checkpoint(folder: FilePath | None) -> Iterator[None]:
    """Fits inside `with shoal.checkpoint(folder):` keep their progress. Run again, they resume where they were.

    Parameters
    ----------
    folder : path or None
        Where the progress is kept. None keeps none.
    """
    if folder is not None:
        (folder := Path(folder).expanduser().absolute()).mkdir(parents=True, exist_ok=True)
    token = folder_in_use.set(folder or folder_in_use.get())
    try:
        yield
    finally:
        folder_in_use.reset(token)


@dataclass(frozen=True, eq=False)
class Progress:
    weights: Array
    decay: Array
    history: dict[str, Array]
    stop_reason: str | None  # None while there is more to do
    generator: Any


def path_for(folder: Path, *facts: Any) -> Path:
    parts = (fact.tobytes() if isinstance(fact, np.ndarray) else repr(fact).encode() for fact in facts)
    return folder / f"{hashlib.sha256(b'|'.join(parts)).hexdigest()[:32]}.npz"


def write(path: Path, progress: Progress) -> None:
    """A checkpoint that cannot be written must not cost the fit that it is there to protect."""
    notes = json.dumps([progress.stop_reason, progress.generator])
    try:
        with replacing(path) as file:
            np.savez(file, weights=progress.weights, decay=progress.decay, notes=notes, **progress.history)  # type: ignore[arg-type]
    except OSError as error:
        message = f"A checkpoint could not be written in {path.parent}: {error.strerror}. The fit goes on without it."
        warnings.warn(message, ShoalWarning, stacklevel=1)


def read(path: Path) -> Progress | None:
    """A file that is missing or damaged only means that the run is done again."""
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        weights, decay, notes = arrays.pop("weights"), arrays.pop("decay"), json.loads(str(arrays.pop("notes")))
        return Progress(weights, decay, arrays, *notes)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
