"""Noticing a network that has learned nothing from its inputs."""

import numpy as np

from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason
from shoal.training.config import Trained

_JUDGED_ROWS = 200
_FLAT = 0.01  # of the targets' spread


def constant_warning(predictor: Predictor, trained: Trained, rows: Rows) -> str:
    """Empty unless the answers on the training `rows` are all but constant, although inputs and targets vary."""
    some, run = rows[:: -(-len(rows) // _JUDGED_ROWS)], trained.run
    if run.stop_reason in (StopReason.DIVERGED, StopReason.INTERRUPTED) or rows.offset is not None:
        return ""
    if not (run.n_iter or run.stop_reason == StopReason.CONVERGED) or not trained.free.any():
        return ""
    moved, spread = np.ptp(predictor.predict(some.inputs), axis=0).max(), np.ptp(some.targets, axis=0).max()
    if not moved < _FLAT * spread or not np.ptp(some.inputs, axis=0).any():
        return ""
    quartiles = np.ptp(np.quantile(some.targets, [0.25, 0.75], axis=0), axis=0).max()  # these ignore a wild target
    if quartiles and moved >= _FLAT * quartiles:
        return ""
    start = "The network gives almost the same answer for every row."
    if trained.by_evidence:
        has_hidden = trained.objective.network.weight_groups("layer").any()
        remedy = "Check any start_weights or scale=False. If the data has no noise, set weight_decay=1e-4."
        return f"{start} It found no pattern that stands out from noise. {remedy}" if has_hidden else ""
    if trained.decay.max(initial=0) > 0.01:
        return f"{start} The weight decay may be too strong: lower it, or leave weight_decay='auto'."
    return (
        f"{start} Its units may be dead or saturated, or it has hardly been trained. Try the default activation, "
        "trainer, start weights and scaling."
    )
