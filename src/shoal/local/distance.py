"""How the local networks measure distance."""

from typing import Any

import numpy as np

from shoal.common.errors import ParameterError
from shoal.common.parameters import flag
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling


def standard_widths(rows: Rows, scale: bool) -> Scaling:
    """Centred even without `scale`, which distances need to keep their digits."""
    scaling = standard_scaling(rows.inputs, rows.weights, tame=True)
    return scaling if flag("scale", scale) else Scaling(scaling.centre, np.ones_like(scaling.unit))


def given_widths(width: Any, rows: Rows) -> Scaling:
    """The scaling under which a width in the data's units, for all inputs or for each, becomes 1."""
    try:
        widths = np.broadcast_to(np.asarray(width, float), rows.inputs.shape[1]).copy()
    except (TypeError, ValueError):
        widths = np.zeros(1)
    if not ((widths > 1e-100) & (widths < 1e150)).all():
        raise ParameterError(
            f"width must be a positive number, or one for each of {rows.inputs.shape[1]} inputs, not {width!r}."
        )
    return Scaling(np.median(rows.inputs, axis=0), widths)
