"""Class labels and class weights, checked and coded as numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, listing, suggest
from shoal.common.parameters import number
from shoal.core.checks import check_finite, column_of

MOST_CLASSES = 1000


def coded_classes(y: Any, weights: Array, *, several: bool = True) -> tuple[Array, Indices]:
    """The sorted labels and each row's place among them; or, for 0/1 columns, their numbers and the columns."""
    labels = column_of(y, "y", len(weights), several=True)
    if labels.dtype.kind == "f":
        check_finite(labels.reshape(len(labels), -1), "y")
        if (labels % 1).any() and len(np.unique(labels)) > 2:
            raise DataError("Unknown label type: y is continuous. Use a regressor, or give class labels.")
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not several:
            raise DataError(f"y has shape {labels.shape}. Give one label for each row.")
        if labels.dtype.kind not in "biuf" or not np.isin(labels, (0, 1)).all():
            raise DataError("With several columns, y must hold only 0 and 1. Fit one model per column instead.")
        return np.arange(labels.shape[1]), labels.astype(int)
    if labels.ndim == 2:
        from sklearn.utils.validation import column_or_1d

        labels = column_or_1d(labels, warn=True)
    try:
        classes, codes = _sorted_and_coded(labels)
    except TypeError:
        raise DataError(
            "Unknown label type: y mixes types or has missing values. Give every row a label of one type."
        ) from None
    if len(present := np.flatnonzero(np.bincount(codes, weights))) < 2:
        raise DataError(f"y has only one class, {str(classes[present[0]])!r}. A classifier needs rows of two or more.")
    if len(classes) > MOST_CLASSES:
        raise DataError(
            f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Is it an identifier or a number?"
        )
    return classes, codes


def _sorted_and_coded(labels: Array) -> tuple[Array, Indices]:
    if labels.dtype.kind == "i" and 0 <= labels.min() <= labels.max() < MOST_CLASSES:  # counting beats sorting
        present = np.bincount(labels) > 0
        return np.flatnonzero(present).astype(labels.dtype), (np.cumsum(present) - 1)[labels]
    return np.unique(labels, return_inverse=True)


def stream_classes(y: Any, classes: Any, known: Array | None) -> Array:
    """The labels of a stream: those `known` already, or else those announced or in its first batch."""
    if known is None:
        labels = np.asarray(y if classes is None else classes)
        if classes is None and len(np.unique(labels)) < 2:
            raise DataError("The first rows have only one class. Give partial_fit all labels in `classes`.")
        return coded_classes(labels, np.ones(len(labels)), several=False)[0]
    if classes is not None and not np.array_equal(np.unique(classes), np.sort(known)):
        raise ParameterError(f"classes is not the same as before: {listing(known)}. Leave it out after the first call.")
    return known


def known_codes(y: Any, classes: Array, n_rows: int) -> Indices:
    """Each label's place among `classes`, which need not be sorted."""
    labels, order = column_of(y, "y", n_rows, several=True).reshape(n_rows, -1), np.argsort(classes)
    if labels.shape[1] > 1:
        raise DataError(f"y has shape {labels.shape}. Give one label for each row.")
    numbered = labels.dtype.kind == classes.dtype.kind == "i" and np.array_equal(classes, np.arange(len(classes)))
    if numbered and 0 <= labels.min() <= labels.max() < len(classes):  # they are their own places
        return labels[:, 0]
    found = np.isin(labels[:, 0], classes)
    if not found.all():
        raise DataError(
            f"y has the label {str(labels[found.argmin(), 0])!r}, which is not among the model's {listing(classes)}. "
            "For partial_fit, give all labels in `classes` on the first call."
        )
    return order[np.searchsorted(classes[order], labels[:, 0])]


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """The factor that `class_weight` puts on each class, whose rows weigh `totals`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ParameterError(f"class_weight must be 'balanced' or a dict from label to weight, not {class_weight!r}.")
    # By spelling too, because a dict that came as JSON has only text for keys.
    places = {key: place for place, label in enumerate(classes.tolist()) for key in (label, str(label))}
    factors = np.ones(len(classes))
    for label, factor in class_weight.items():
        if label not in places:
            raise ParameterError(f"class_weight names {label!r}, which is not in y. {suggest(label, classes)}")
        factors[places[label]] = number(f"class_weight[{label!r}]", factor)
    return factors
