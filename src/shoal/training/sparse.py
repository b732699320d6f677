"""Finding the few inputs that matter among very many."""

import warnings
from typing import NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.rows import Rows

_MOST_SCREENED = 30


def screened(rows: Rows) -> Indices:
    """Forward selection among the standardized inputs and their squares, to the least extended BIC (Chen and Chen)."""
    rows, n_inputs = rows[:2000], rows.inputs.shape[1]
    terms, rest = _centred(Rows(np.hstack([rows.inputs, rows.inputs**2]), rows.targets, rows.weights))
    lengths, moments, most = (terms**2).sum(axis=0), terms.T @ rest, min(_MOST_SCREENED, len(rows) // 3 + 1)
    floor, left = 1e-8 * lengths + 1e-100, np.maximum((rest**2).sum(axis=0), 1e-100)
    prices = np.log(len(rows)) * (rest.shape[1] + 1) / 2 + np.repeat([1.4, 2.4], n_inputs) * np.log(n_inputs)
    directions, chosen, scores, least = np.zeros((most, len(rows))), [], [0.0], 1e-12 * left
    n_rows, independent = min(rows.weights.sum(), len(rows)), rest.shape[1] if rest.shape[1] < 3 else 3
    for step in range(most):
        shares = moments**2 / np.where(lengths > floor, lengths, np.inf)[:, None] / left
        gains = -max(n_rows - step - 1, 1) * np.log1p(-shares.clip(0, 1 - 1e-12)).mean(axis=1) * independent - prices
        if lengths[best := int(np.where(lengths > floor, gains, -np.inf).argmax())] <= floor[best]:
            break
        new = terms[:, best]
        new = new - (directions @ new) @ directions
        directions[step] = new = new / (np.linalg.norm(new) or 1)
        overlaps, explained = new @ terms, new @ rest
        lengths, moments = lengths - overlaps**2, moments - np.outer(overlaps, explained)
        left = np.maximum(left - explained**2, least)
        chosen.append(best % n_inputs)
        scores.append(scores[-1] + gains[best])
        # An input's later terms are no new find.
        prices[[best % n_inputs, best % n_inputs + n_inputs]] = np.log(len(rows)) + 4
    return np.unique(chosen[: int(np.argmax(scores))] or chosen[:1] or [0])


class Lasso(NamedTuple):
    slopes: Array
    penalty: float  # on Σ|slope|, beside half the sum of squares
    error: float  # the weighted sum of squares of the rows, each left out


def lasso(rows: Rows) -> Lasso:
    """For one target, with the penalty that has the least approximate leave-one-out error (Rad and Maleki)."""
    from sklearn.linear_model import lasso_path

    design, targets = _centred(rows)
    design, target, own = np.asfortranarray(design), targets[:, 0].copy(), rows.weights / rows.weights.sum()
    penalty = float(np.abs(design.T @ target).max())
    best = last = Lasso(np.zeros(design.shape[1]), penalty, float(((target / (1 - own.clip(0, 0.9))) ** 2).sum()))
    for _ in range(40 if penalty > 0 else 0):
        penalty *= 0.8
        # Tibshirani's strong rule: the other inputs will all but surely stay at zero.
        pulls = np.abs(design.T @ (target - design @ last.slopes))
        tried = np.flatnonzero((pulls > 0.75 * penalty) | (last.slopes != 0))
        slopes, columns = np.zeros(design.shape[1]), np.asfortranarray(design[:, tried])
        with warnings.catch_warnings(action="ignore"):
            settings = {"coef_init": last.slopes[tried], "max_iter": 200, "precompute": False, "check_input": False}
            slopes[tried] = lasso_path(columns, target, alphas=[penalty / len(rows)], **settings)[1][:, 0]
        if (used := np.flatnonzero(slopes)).size > min(0.8 * len(rows), 400):
            break
        # The estimate gets noisier as inputs come in, so they are charged a little extra.
        leverage = own + 1.04 * (np.linalg.qr(design[:, used])[0] ** 2).sum(axis=1)
        last = Lasso(slopes, penalty, float((((target - design @ slopes) / (1 - leverage.clip(0, 0.95))) ** 2).sum()))
        best = min(best, last, key=lambda each: each.error)
        if last.error > 1.3 * best.error and penalty < 0.4 * best.penalty:
            break
    return best


def _centred(rows: Rows) -> tuple[Array, Array]:
    """The inputs and the targets, times the roots of the weights."""
    shares, root = rows.weights / rows.weights.sum(), np.sqrt(rows.weights)[:, None]
    return root * (rows.inputs - shares @ rows.inputs), root * (rows.targets - shares @ rows.targets)
