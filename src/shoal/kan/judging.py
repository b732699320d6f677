"""Scoring a stage by its evidence, so that shapes and grids can be compared."""

import numpy as np

from shoal.training.config import Trained
from shoal.training.evidence import assess, dispersion
from shoal.training.trainers.levenberg import sample_size

# The Gaussian approximation counts one mode among the many that a larger network has, and so undervalues it.
_CREDIT_PER_WEIGHT = 0.3


def evidence_score(trained: Trained, n_tuned: int) -> float:
    """The log evidence, with a credit for each effective weight, less 1 for each of `n_tuned` further decays."""
    objective, point = trained.objective, trained.run.best
    n_rows = 2 * sample_size(len(objective.rows), objective.n_free, objective.n_outputs)
    with np.errstate(all="ignore"):  # float32 would blur the weakly determined directions, which decide the score
        evidence = assess(objective, point, objective.curvature(point.weights, np.float64, slice(n_rows)))
    if evidence.log_evidence is None or not np.isfinite(evidence.log_evidence):
        return -np.inf
    score = evidence.log_evidence + _CREDIT_PER_WEIGHT * evidence.n_effective - n_tuned
    if degree := objective.loss.degree:
        # At the most probable noise level, which a fit that stopped early or interpolates has not reached.
        value, n_targets = objective.value(point), objective.total_weight * objective.n_outputs
        ratio = max(degree * value / n_targets, 1e-30) / dispersion(objective, point, evidence.n_effective)
        score += n_targets / degree * (ratio - 1 - np.log(ratio))
    return float(score)
