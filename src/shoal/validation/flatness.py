"""Noticing a model that has learned nothing from its inputs."""

from dataclasses import replace

import numpy as np

from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

SAME_ANSWER = "The network gives almost the same answer for every row."
_JUDGED_ROWS = 200
_FLAT = 0.01  # of the targets' spread


def is_flat(predictor: Predictor, rows: Rows) -> bool:
    """Whether the answers on the training `rows` are all but constant, although inputs and targets vary."""
    some = rows[:: -(-len(rows) // _JUDGED_ROWS)]
    if rows.offset is not None or not np.ptp(some.inputs, axis=0).any():
        return False
    moved, spread = np.ptp(predictor.predict(some.inputs), axis=0).max(), np.ptp(some.targets, axis=0).max()
    if not moved < _FLAT * spread:
        return False
    quartiles = np.ptp(np.quantile(some.targets, [0.25, 0.75], axis=0), axis=0).max()  # these ignore a wild target
    return not quartiles or moved < _FLAT * quartiles


def with_flat_warning(predictor: Predictor, learner: Learner, problem: Problem) -> Predictor:
    """If a smoothing that the user has set made it constant."""
    given = [name for name in learner.smoothing if not isinstance(learner.settings()[name], str)]
    if not given or predictor.log.warning or not is_flat(predictor, problem.cases.rows):
        return predictor
    warning = f"{SAME_ANSWER} Check {' and '.join(given)}, or use 'auto'."
    return replace(predictor, log=replace(predictor.log, warning=warning))
