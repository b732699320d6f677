"""Scores of predictions against the truth."""

from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.losses import Loss, Squared

Scores = dict[str, Any]  # a number for each score, or a list with one for each output or class


def regression_scores(predictions: Array, targets: Array, weights: Array, loss: Loss | None = None) -> Scores:
    """`loss` says what a residual is, which matters for angles."""
    shares, loss = weights / weights.sum(), loss or Squared()
    residuals = loss.residual(predictions, targets)
    middle = shares @ targets if loss.scalable else loss.predict(loss.constant(targets, weights)[None])
    error, variance = shares @ residuals**2, shares @ loss.residual(middle, targets) ** 2
    varies = np.ptp(targets, axis=0) > 0
    unexplained = np.divide(error, variance, out=np.full_like(error, np.nan), where=varies & (variance > 0))
    scores = {loss.own_score: shares @ loss.score(predictions, targets)} if loss.own_score else {}
    scores |= {"rmse": np.sqrt(error), "mae": shares @ np.abs(residuals), "r2": 1 - unexplained}
    return {name: _plain(values if len(values) > 1 else values[0]) for name, values in scores.items()}


def class_scores(
    probabilities: Array, targets: Array, weights: Array, chosen: Indices | None, focus: int | None = None
) -> Scores:
    """Both arrays have a column per class, or if none is `chosen`, a column per yes-or-no label.

    A class in `focus` is rare or has a threshold, and calls for precision.
    """
    shares, truth = weights / weights.sum(), targets > 0.5
    if chosen is not None:
        said = chosen[:, None] == np.arange(targets.shape[1])
        likelihood, right = (probabilities * targets).sum(axis=1, keepdims=True), (said & truth).any(axis=1)
    else:
        said = probabilities > 0.5
        likelihood, right = np.where(truth, probabilities, 1 - probabilities), (said == truth).mean(axis=1)
    areas = [_auc(probabilities[:, k], truth[:, k], shares) for k in range(truth.shape[1])]
    defined = [area for area in areas if not np.isnan(area)]
    with np.errstate(invalid="ignore"):
        recall, precision = (shares @ (said & truth) / (shares @ whole) for whole in (truth, said))
    scores = {
        "log_loss": _plain(-shares @ np.log(np.maximum(likelihood, 1e-15)).mean(axis=1)),
        "accuracy": _plain(shares @ right),
        "auc": _plain(np.mean(defined) if defined else np.nan),
        "recall": _plain(recall),
    }
    if focus is None:
        return scores
    area = _average_precision(probabilities[:, focus], truth[:, focus], shares)
    return scores | {"precision": _plain(precision), "average_precision": _plain(area)}


def _average_precision(scores: Array, truth: Array, weights: Array) -> float:
    """The mean, over the positive rows, of the precision among the rows that score as high."""
    level = np.unique(-scores, return_inverse=True)[1]
    positive, every = np.bincount(level, weights * truth), np.bincount(level, weights)
    precision = np.cumsum(positive) / np.maximum(np.cumsum(every), 1e-300)
    return float(positive @ precision / positive.sum()) if positive.any() else np.nan


def _auc(scores: Array, truth: Array, weights: Array) -> float:
    """The chance that a positive row outscores a negative one, ties counting half."""
    if truth.all() or not truth.any():
        return np.nan
    level = np.unique(scores, return_inverse=True)[1]
    positive, negative = np.bincount(level, weights * truth), np.bincount(level, weights * ~truth)
    return float(positive @ (np.cumsum(negative) - negative / 2) / (positive.sum() * negative.sum()))


def _plain(values: Any) -> Any:
    """Python numbers, with None for a score that is undefined."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
