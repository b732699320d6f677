"""Networks from R's nnet and neuralnet, or any other program that can list its weights."""

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shoal.common.errors import DataError, ParameterError, ShoalWarning
from shoal.common.parameters import whole
from shoal.core.activations import Identity
from shoal.estimators.given import from_layers
from shoal.feedforward import architecture
from shoal.importing.classifiers import classifier
from shoal.importing.contents import READERS
from shoal.importing.model import imported_model

_MOST_BYTES = 200_000_000


def from_weights(
    weights: Any,
    sizes: Sequence[int] | None = None,
    *,
    activation: Any = "auto",
    output: str = "identity",
    skip: bool = False,
    classes: Any = None,
    input_names: Sequence[str] | None = None,
    target: str | Sequence[str] | None = None,
) -> Any:
    """An `MLPRegressor` or `MLPClassifier` with these weights. `fit` trains on from them.

    Parameters
    ----------
    weights : flat array, list of matrices, or the path of a text file of numbers
        Layer by layer and unit by unit: the bias, then the incoming weights, then any from the inputs. A matrix is
        (1 + fan-in) × units, with the biases in its first row.
    sizes : tuple of int
        Inputs, hidden layers and outputs, as in nnet's `n`. Matrices show their own.
    activation : str, Activation or list
        Of the hidden units. "auto" is the logistic: for flat weights nnet's, which is 0 or 1 beyond ±15.
    output : "identity", "logistic", "softmax" or another activation
        neuralnet with linear.output=FALSE has its act.fct here too.
    skip : bool
        Whether the inputs also feed the outputs.
    classes : list, optional
        The labels, which make it a classifier. Softmax outputs are numbered from 0 without them. Several logistic
        outputs are divided by their sum, with a warning.
    input_names : list of str, optional
        A name for each input, by which it is found in a table.
    target : str or list of str, optional
        The target's column. The result is then an `ImportedModel`, which takes tables.

    Examples
    --------
    One ReLU unit, y = 1 + 3 max(2x − 1, 0):

    >>> import shoal
    >>> model = shoal.from_weights([-1, 2, 1, 3], sizes=(1, 1, 1), activation="relu")
    >>> model.predict([[0.0], [1.0]])
    array([1., 4.])
    """
    values = _read(weights) if isinstance(weights, str | os.PathLike) else weights
    try:
        parts = [np.asarray(part, float) for part in values]
    except (TypeError, ValueError):
        raise ParameterError("weights must be numbers: one flat list, or a matrix for each layer.") from None
    flat = not parts or parts[0].ndim < 2
    if sizes is None:
        if flat or any(part.ndim != 2 for part in parts):
            raise ParameterError("Flat weights need sizes: the inputs, hidden units and outputs, such as (4, 3, 1).")
        sizes = (len(parts[0]) - 1, *(part.shape[1] for part in parts))
    if np.ndim(sizes) != 1 or len(sizes) < 2:
        raise ParameterError(f"sizes must list the inputs, hidden units and outputs, such as (4, 3, 1), not {sizes!r}.")
    sizes = tuple(whole("Each size", size) for k, size in enumerate(sizes) if size != 0 or k in (0, len(sizes) - 1))
    network = architecture.build_network(sizes, "tanh", Identity(), skip)
    if flat and len(parts) != network.n_weights:
        raise ParameterError(
            f"A {'-'.join(map(str, sizes))} network{' with skip' if network.skips else ''} has {network.n_weights} "
            f"weights, and {len(parts)} were given. Check sizes and skip."
        )
    layers = architecture.matrices(network, architecture.flatten(network, parts, "weights"))
    logistic = "clipped_logistic" if flat and architecture.is_auto(activation) else "logistic"
    shared: dict[str, Any] = {
        "activation": logistic if architecture.is_auto(activation) else activation,
        "skip": skip,
        "input_names": input_names,
    }
    if classes is None and output != "softmax":
        model, note = from_layers(layers, output_activation=logistic if output == "logistic" else output, **shared), ""
    else:
        labels = range(sizes[-1]) if classes is None else classes
        model, note = classifier(layers, shared.pop("activation"), output, labels, **shared)
    if target is not None:
        return imported_model(model, "given weights", notes=[note] if note else []).named(target=target)
    if note:
        warnings.warn(f"{note} Without classes, predict gives the outputs themselves.", ShoalWarning, stacklevel=2)
    return model


def _read(path: Any) -> list[float]:
    if (path := Path(path).expanduser()).stat().st_size > _MOST_BYTES:
        raise DataError(f"{path} is past the limit of {_MOST_BYTES // 10**6} MB. Is it a list of weights?")
    if reader := READERS.get(path.suffix.lower()):
        raise DataError(f"{path} is no list of numbers. Read it with shoal.{reader}.")
    numbers: list[float] = []
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    for number, line in enumerate(lines, 1):
        try:
            numbers += map(float, line.split())
        except ValueError:
            has_header = number == 1 and re.search(r"[^\W\deE]", line) and re.search(r"[,;\t]", line)
            if has_header or path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet"):
                raise DataError(f"{path} is a table, not a trained network. To learn from it, use shoal fit.") from None
            raise DataError(
                f"{path}, line {number}: {line[:40]!r} is not a number. Write bare numbers with decimal points."
            ) from None
    return numbers
