"""The model file: a zip of `model.json` and `.npy` arrays. docs/model-file.md has the format."""

import json
import zipfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from shoal import __version__
from shoal.common.arrays import Array
from shoal.common.errors import ModelFileError
from shoal.common.registry import purpose_of
from shoal.ensemble.model import StoredEstimator
from shoal.runtime.files import FilePath, replacing
from shoal.storage import format_1
from shoal.storage.records import name_for
from shoal.storage.state import decode, encode, label_of

FORMAT_VERSION = 2
_INDEX = "model.json"


def save(model: Any, path: FilePath) -> None:
    """Write a fitted model to a file, which every later release of Shoal opens.

    Parameters
    ----------
    model : a fitted model
        Any of Shoal's estimators, or a model from `shoal.fit` or `shoal.fit_map`.
    path : path
        By custom it ends in .shoal. If writing fails or is interrupted, a file already there is left as it was.

    Examples
    --------
    >>> import shoal
    >>> shoal.save(shoal.GRNN(width=1.0).fit([[0.0], [2.0]], [10.0, 20.0]), "model.shoal")
    >>> shoal.load("model.shoal").predict([[1.0]]).round()
    array([15.])
    """
    if purpose_of(model) != "target" and not (name_for(type(model)) or "").startswith(("fitted/", "table_")):
        remedy = " Convert it with to_mlp()." if purpose_of(model) == "approximation" else ""
        raise ModelFileError(f"shoal.save(model, path) takes a Shoal model, not a {type(model).__name__}.{remedy}")
    arrays: list[Array] = []
    index = {"format": "shoal", "version": FORMAT_VERSION, "written_by": __version__}
    text = json.dumps(index | {"model": encode(model.stored(), arrays)}, allow_nan=False)
    # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), text)
        for place, array in enumerate(arrays):
            large = array.nbytes > 2**30
            with archive.open(zipfile.ZipInfo(f"arrays/{place}.npy"), "w", force_zip64=large) as entry:
                np.save(entry, array, allow_pickle=False)


def load(path: FilePath, functions: Iterable[Any] = ()) -> Any:
    """Read a model that `save` wrote. Unlike a pickle, the file cannot run code.

    Parameters
    ----------
    path : path
        The model file.
    functions : list of CustomActivation or CustomLoss
        Your own activations and losses, if the model uses any. The file holds only their labels.
    """
    own = {label_of(function): function for function in functions}
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                model = _read(archive, file.seek(0, 2), own)
            with np.errstate(all="ignore"):
                model.check_state()
        except ModelFileError as error:
            raise ModelFileError(f"{path}: {error}") from None
        except Exception as error:  # whatever a damaged file sets off, in zipfile, json, NumPy or a model
            raise ModelFileError(
                f"{path} is damaged, cut short, or not a Shoal model file ({error}). "
                "Copy it again, or write a new one with shoal.save or `shoal fit -o`."
            ) from None
    return model


def _read(archive: zipfile.ZipFile, size: int, functions: dict[str, Any]) -> Any:
    # Shoal does not compress, but a file that was unpacked and zipped again should still open.
    if sum(entry.file_size for entry in archive.infolist()) > 20 * size + 2**24:
        raise ValueError("it would unpack to far more than its size")
    index = json.loads(archive.read(_INDEX))
    if index["format"] != "shoal" or index["version"] < 1:
        raise ValueError("it has another format")
    if index["version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"the file has format {index['version']}, and this Shoal reads up to {FORMAT_VERSION}. Upgrade Shoal."
        )

    @cache
    def array(place: int) -> Array:
        with archive.open(f"arrays/{place}.npy") as entry:
            values = np.lib.format.read_array(entry, allow_pickle=False)
            if entry.read(1):  # reading to the end also makes zipfile test the checksum
                raise ValueError(f"array {place} is longer than its header says")
            return values

    model = decode(index["model"], array, functions, format_1.read if index["version"] == 1 else None)
    return model.estimator() if isinstance(model, StoredEstimator) else model
