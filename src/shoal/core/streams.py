"""What models that learn from a stream share. Their scaling is frozen once the warm-up's rows have been seen."""

from dataclasses import replace

import numpy as np

from shoal.common.arrays import Array
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling

WARM_UP_ROWS = 100


def warm_up(kept: Rows | None, new: Rows) -> tuple[Rows, Rows | None]:
    """All rows so far, from which a model starts afresh; and those to keep, or None if the warm-up is over."""
    joined = Rows.joined([kept, new] if kept else [new])
    return joined, joined if len(joined) < WARM_UP_ROWS else None


def recent_losses(history: dict[str, Array]) -> list[float]:
    """What stays in a stream's history, which is that of the last 1,000 batches, when one more is added."""
    return history["loss"][-999:].tolist() if history else []


def open_ended(scaling: Scaling) -> Scaling:
    """A column that has been constant so far may yet move, so it must not be dropped."""
    return replace(scaling, unit=np.where(scaling.unit > 0, scaling.unit, np.maximum(np.abs(scaling.centre), 1)))


def stream_scaling(values: Array, weights: Array) -> Scaling:
    return open_ended(standard_scaling(values, weights, tame=False))
