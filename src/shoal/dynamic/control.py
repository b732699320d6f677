"""A dynamic model about an operating point: its step response, its textbook constants, and its linear form."""

from dataclasses import replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError
from shoal.dynamic.ensemble import Ensemble, History

_SETTLING, _MOST_SETTLING, _MOST_STATES = 1000, 64_000, 3000


def at_rest(ensemble: Ensemble, inputs: Array, window: int) -> History:
    """After these inputs have held for long. An integrating plant only reaches a steady rate."""
    state = ensemble.start((np.zeros((0, len(inputs))), np.zeros((0, len(ensemble.output_scaling.unit)))))
    length = min(window, _SETTLING) + ensemble.lead
    while length <= _MOST_SETTLING:
        outputs, state = ensemble.advance(np.tile(inputs, (length, 1)), state)
        rates = np.diff(outputs[-50:] * ensemble.output_scaling.gain, axis=0)
        if (np.ptp(rates, axis=0) < 1e-7 + 0.1 * abs(rates).min(axis=0)).all():
            return state
        length *= 4
    raise DataError("The model does not come to rest at these inputs: it oscillates. Choose other inputs.")


def step_response(ensemble: Ensemble, inputs: Array, sizes: Array, window: int, n_steps: int | None) -> Array:
    """Steps × outputs × inputs: the change per unit of a step in each input.

    By default until it has settled, or for a `window` if it is still a ramp by then.
    """
    state, length = at_rest(ensemble, inputs, window), n_steps or window + ensemble.lead
    while True:
        still, *moved = (
            ensemble.advance(np.tile(inputs + change, (length, 1)), state)[0] for change in [0 * sizes, *np.diag(sizes)]
        )
        response = (np.array(moved) - still).transpose(1, 2, 0) / sizes
        if n_steps or _is_ramp(response).any():
            return response
        unsettled = np.flatnonzero((abs(response - response[-1]) > 2e-3 * abs(response).max(axis=0)).any(axis=(1, 2)))
        if (end := int(1.2 * unsettled.max(initial=0)) + 10) < 0.7 * length or length > _MOST_SETTLING:
            return response[:end]
        length *= 4


def _is_ramp(response: Array) -> Array:
    """Whether it rises in its last third nearly as much as in the one before."""
    third = len(response) // 3
    earlier, later = response[-1 - third] - response[-1 - 2 * third], response[-1] - response[-1 - third]
    return (later * earlier > 0.7 * earlier**2) & (abs(later) > 0.15 * abs(response).max(axis=0))


def first_order_constants(response: Array) -> tuple[float, float, float, bool]:
    """Gain, time constant and dead time, by Smith's two points at 28% and 63%; and whether they are those of a rate."""
    if integrates := bool(_is_ramp(response)):
        response = np.diff(response, prepend=0)
        response = response[: max(len(response) // 4, int((abs(response) > 0.9 * abs(response[-1])).argmax()) * 2 + 5)]
    if not abs(gain := float(response[-1])) > 0.02 * abs(response).max():
        return gain, np.nan, np.nan, integrates
    risen = np.maximum.accumulate(np.append(0, response / gain))
    early, late = (
        k - 1 - (risen[k] - at) / (risen[k] - risen[k - 1])
        for at in (0.283, 0.632)
        for k in [np.searchsorted(risen, at)]
    )
    constant = 1.5 * (late - early)
    return gain, float(constant), float(max(late - constant, 0)), integrates


def linearized(ensemble: Ensemble, inputs: Array, sizes: Array, window: int) -> Any:
    """That member's whose step response is nearest to the ensemble's, by central differences."""
    from scipy.signal import StateSpace

    whole = step_response(ensemble, inputs, sizes, window, None)

    def distance(one: Ensemble) -> float:
        try:
            return float(np.linalg.norm((step_response(one, inputs, sizes, window, len(whole)) - whole) * sizes))
        except DataError:
            return np.inf

    one = min((replace(ensemble, members=(member,)) for member in ensemble.members), key=distance)
    rest = at_rest(one, inputs, window)
    depth = max(one.members[0].form.input_lags, default=0) + max(one.delays, default=0)
    parts = [rest.inputs[len(rest.inputs) - depth :], rest.states[0], rest.level[: None if one.difference else 0]]
    ends = np.cumsum([part.size for part in parts])
    if ends[-1] > _MOST_STATES:
        raise DataError(f"The linear form would have {ends[-1]:,} states, and the limit is {_MOST_STATES:,}.")

    def stepped(point: Array) -> Array:
        recent, own, level, now = np.split(point, ends)
        history = np.vstack([rest.inputs[: len(rest.inputs) - depth], recent.reshape(depth, len(inputs))])
        state = History(history, rest.outputs, (own[None],), level if one.difference else rest.level)
        output, state = one.advance(now[None], state)
        following = state.inputs[len(history) - depth :], state.states[0], state.level[: len(level)], output
        return np.concatenate([part.ravel() for part in following])

    point = np.concatenate([*(part.ravel() for part in parts), inputs])
    steps = np.concatenate(
        [np.full(ends[1], 1e-5), 1e-3 * one.output_scaling.unit[: parts[2].size] + 1e-300, sizes / 100]
    )
    slopes = np.array([(stepped(point + step) - stepped(point - step)) / (2 * step.sum()) for step in np.diag(steps)]).T
    top, bottom = np.vsplit(slopes, [ends[-1]])
    return StateSpace(*np.hsplit(top, [ends[-1]]), *np.hsplit(bottom, [ends[-1]]), dt=1)
