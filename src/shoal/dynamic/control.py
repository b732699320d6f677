"""A dynamic model about an operating point: its step response, its textbook constants, and its linear form."""

from dataclasses import replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError
from shoal.dynamic.ensemble import Ensemble, History

_SETTLING, _MOST_SETTLING, _MOST_STATES = 1000, 64_000, 3000


def at_rest(ensemble: Ensemble, inputs: Array) -> History:
    """After these inputs have held for long. An integrating plant only reaches a steady rate."""
    state, length = (
        ensemble.start((np.zeros((0, len(inputs))), np.zeros((0, len(ensemble.output_scaling.unit))))),
        _SETTLING,
    )
    while length <= _MOST_SETTLING:
        outputs, state = ensemble.advance(np.tile(inputs, (length, 1)), state)
        if (
            np.ptp(
                np.diff(outputs[-100:], int(ensemble.difference), axis=0) * ensemble.output_scaling.gain, axis=0
            ).max()
            < 1e-7
        ):
            return state
        length *= 4
    raise DataError("The model does not come to rest at these inputs. Choose others, nearer to those in training.")


def step_response(ensemble: Ensemble, inputs: Array, sizes: Array, n_steps: int | None) -> Array:
    """Steps × outputs × inputs: the change per unit of a step in each input. By default, until it has settled."""
    state, length = at_rest(ensemble, inputs), n_steps or _SETTLING
    while True:
        still, *moved = (
            ensemble.advance(np.tile(inputs + change, (length, 1)), state)[0] for change in [0 * sizes, *np.diag(sizes)]
        )
        response = (np.array(moved) - still).transpose(1, 2, 0) / sizes
        rates = np.diff(response, axis=0) if ensemble.difference else response
        unsettled = np.flatnonzero((abs(rates - rates[-1]) > 2e-3 * abs(rates).max(axis=0)).any(axis=(1, 2)))
        end = int(1.2 * unsettled.max(initial=0)) + 10
        if n_steps or end < 0.7 * length or length > _MOST_SETTLING:
            return response[: n_steps or end]
        length *= 4


def first_order_constants(response: Array, *, integrates: bool) -> tuple[float, float, float]:
    """Gain, time constant and dead time, by Smith's two points at 28% and 63%. An integrator's gain is its rate."""
    response = np.diff(response, prepend=0) if integrates else response
    if not abs(gain := float(response[-1])) > 0.02 * abs(response).max():
        return gain, np.nan, np.nan
    risen = np.maximum.accumulate(np.append(0, response / gain))
    early, late = (
        k - 1 - (risen[k] - at) / (risen[k] - risen[k - 1])
        for at in (0.283, 0.632)
        for k in [np.searchsorted(risen, at)]
    )
    constant = 1.5 * (late - early)
    return gain, float(constant), float(max(late - constant, 0))


def linearized(ensemble: Ensemble, inputs: Array, sizes: Array) -> Any:
    """That member's whose step response is nearest to the ensemble's, by central differences."""
    from scipy.signal import StateSpace

    whole = step_response(ensemble, inputs, sizes, None)

    def distance(one: Ensemble) -> float:
        try:
            return float(np.linalg.norm((step_response(one, inputs, sizes, len(whole)) - whole) * sizes))
        except DataError:
            return np.inf

    one = min((replace(ensemble, members=(member,)) for member in ensemble.members), key=distance)
    rest = at_rest(one, inputs)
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
