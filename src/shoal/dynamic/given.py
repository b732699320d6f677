"""A fitted NARX from weights that were found elsewhere."""

from dataclasses import replace

import numpy as np

from shoal.common.arrays import Array
from shoal.core.scaling import Scaling
from shoal.core.stopping import StopReason
from shoal.dynamic import forms
from shoal.dynamic.ensemble import Ensemble
from shoal.dynamic.estimators import NARX
from shoal.dynamic.learning import Member


def narx_from_layers(
    bias: Array,
    by_output: dict[int, Array],
    by_input: dict[int, Array],
    outputs: Array,
    activation: str,
    scalings: tuple[Scaling, Scaling],
) -> NARX:
    """The hidden layer has a units × channels matrix for each lag. `outputs` has a bias and weights for each output."""
    (n_inputs, n_targets), lags = (len(each.unit) for each in scalings), (sorted(by_output), sorted(by_input))
    form = replace(forms.narx((n_inputs, n_targets), *lags, len(bias)), activation=activation)
    first, second, _ = form.parts(weights := np.zeros(form.n_weights))
    past = (by_output.get(lag, np.zeros((len(bias), n_targets))) for lag in range(1, form.window + 1))
    first[:] = np.column_stack([bias, *past, *(by_input[lag] for lag in lags[1])])
    second[:, 0], second[:, form.n_z :] = outputs[:, 0], outputs[:, 1:]
    model = NARX((len(bias),), output_lags=lags[0], input_lags=lags[1], difference=False, warm_start=True)
    model.learn_names(
        None, np.zeros((0, n_targets) if n_targets > 1 else 0), (np.zeros((0, n_inputs)), np.zeros((0, n_targets)))
    )
    model.ensemble_, model.held_out_, model.spread_ = Ensemble((Member(form, weights),), *scalings, False), None, None
    model.history_, model.n_iter_, model.stop_reason_ = {"loss": np.zeros(0)}, 0, StopReason.GIVEN.value
    return model
