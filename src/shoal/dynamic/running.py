"""What a fitted dynamic model does: simulate, predict, forecast, step, and describe itself about an operating point."""

import warnings
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, ShoalWarning, count, listing
from shoal.common.parameters import at_most, number
from shoal.core.estimator import Estimator
from shoal.dynamic import control
from shoal.dynamic.assessment import TimeScores
from shoal.dynamic.ensemble import Ensemble
from shoal.dynamic.forecaster import Forecaster
from shoal.dynamic.recordings import SHORT_GAP, Recording, as_signal, bridged, is_several
from shoal.dynamic.screening import Screen
from shoal.dynamic.stamps import check_order, on_calendar, sample_seconds

MOST_STEPS = 100_000
_DRIFTING = 0.6  # the power of the horizon with which a smoothed series' errors grow, past those that were measured


class FittedDynamics(Estimator):
    """A fitted model of a signal.

    Attributes
    ----------
    held_out_ : TimeScores or None
        The RMSE on held-out time, `one_step` ahead and in `free_run`: of the "model", a "linear" ARX model and
        repeating the "last_value".
    traces_ : Traces or None
        The held-out samples and their predictions, for plots. They are not saved.
    dead_times_ : tuple of int
        Each input's dead time in samples, as found or given.
    warm_up_ : int
        How many first rows of a prediction rest on a past that is too short.
    remarks_ : list of str
        What was done about missing values, spikes and the like. The summary shows them.
    ensemble_ : Ensemble
        The networks (`members`) and their scalings.
    forecaster_ : Forecaster or None
        The exponential smoothing that `NARX` may mix with its networks for a series.
    spread_ : array of shape (horizons, outputs) or None
        The RMSE of past forecasts at each horizon, which sizes the prediction intervals.
    relative_spread_ : array or None
        The same on logarithms, for a positive series whose errors grow with its level.
    input_names_ : list of str
        The names of the inputs: their columns', or "u", or "u1", "u2" and so on.
    output_names_ : list of str
        Likewise for the outputs, with "y".
    input_range_ : array of shape (2, inputs)
        The lowest and highest inputs in training. Inputs far outside bring a warning.
    output_range_ : array of shape (2, outputs)
        The lowest and highest outputs in training, by which later measurements are screened.
    sample_seconds_ : float or None
        The sampling interval, if `y` had time stamps.
    flat_output_ : bool
        Whether `y` had one dimension, as the answers then have.
    history_ : dict of arrays
        The learning curve of the first network, in the last stage of training: the "loss" at each step.
    """

    saved: ClassVar[dict[str, Any]] = {
        "ensemble_": Ensemble,
        "forecaster_": Forecaster | None,
        "held_out_": TimeScores | None,
        "spread_": np.ndarray | None,
        "relative_spread_": np.ndarray | None,
        "input_range_": np.ndarray | None,
        "output_range_": np.ndarray | None,
        "dead_times_": tuple[int, ...] | None,
        "remarks_": list[str] | None,
        "sample_seconds_": float | None,
        "input_names_": list[str],
        "output_names_": list[str],
        "flat_output_": bool,
        "history_": dict[str, np.ndarray],
        "n_iter_": int,
        "stop_reason_": str,
    }
    purpose = "signals"
    ensemble_: Ensemble
    held_out_: TimeScores | None
    spread_: Array | None
    input_names_: list[str]
    output_names_: list[str]
    flat_output_: bool
    # Older files and imported networks lack these.
    forecaster_ = cast(Forecaster | None, None)
    relative_spread_ = cast(Array | None, None)  # of the logarithms, for a positive series
    input_range_ = cast(Array | None, None)
    output_range_ = cast(Array | None, None)
    dead_times_ = cast(tuple[int, ...] | None, None)
    sample_seconds_ = cast(float | None, None)
    remarks_ = cast(list[str] | None, None)

    @property
    def _runner(self) -> Any:
        check_is_fitted(self)
        return self.forecaster_ or self.ensemble_

    @property
    def warm_up_(self) -> int:
        """The first rows of a prediction, which rest on a past that is too short."""
        starts_blind = any(each.form.start == "rest" and each.form.n_states for each in self.ensemble_.members)
        return max(self._runner.lead, 50 * starts_blind, 1)

    def _signals(self, u: Any, y: Any, n_samples: int | None = None) -> Recording:
        """Frames are matched by name."""
        check_is_fitted(self)
        u, y = (
            given[names] if set(names) <= set(getattr(given, "columns", [0])) and names else given
            for given, names in ((u, self.input_names_), (y, self.output_names_))
        )
        for given in u, y:
            check_order(given)
            if (own := sample_seconds(given)) and self.sample_seconds_ and not 0.8 < own / self.sample_seconds_ < 1.25:
                raise DataError(
                    f"These samples are {own:,g} seconds apart, and the model's were {self.sample_seconds_:,g}. "
                    "Resample them, or fit a model at this rate."
                )
        width = len(self.output_names_)
        outputs = as_signal(np.zeros((0, width)) if y is None else y, "y", width, gaps=True)
        if len(outputs) and np.isnan(outputs).all(axis=0).any():
            raise DataError(f"y has no value of {self.output_names_[np.isnan(outputs).all(axis=0).argmax()]!r}.")
        if u is None and self.input_names_:
            raise DataError(f"This model needs its inputs, u: {', '.join(self.input_names_)}.")
        u = np.zeros((len(outputs) + (n_samples or 0), 0)) if u is None else u
        return self._checked_inputs(as_signal(u, "u", len(self.input_names_), gaps=True)), outputs

    def _checked_inputs(self, inputs: Array) -> Array:
        """With their gaps bridged."""
        if len(inputs) and (empty := np.isnan(inputs).all(axis=0)).any():
            raise DataError(f"u has no value of {self.input_names_[empty.argmax()]!r}.")
        doubts, names = [], np.array(self.input_names_, object)
        if (unknown := np.isnan(bridged(inputs, SHORT_GAP))).any():
            doubts.append(
                f"{count(unknown.any(axis=1).sum(), 'sample')} in long gaps of {listing(names[unknown.any(axis=0)])}"
            )
        if self.input_range_ is not None:
            (low, high), margin = self.input_range_, 0.1 * np.diff(self.input_range_, axis=0)[0]
            if (far := (inputs < low - margin) | (inputs > high + margin)).any():
                where = f"outside the training range of {listing(names[far.any(axis=0)])}"
                doubts.append(
                    f"{count(far.any(axis=1).sum(), 'sample')} {where}, the first being {far.any(axis=1).argmax()}"
                )
        if doubts:
            warnings.warn(
                f"These samples, and those after them, are less reliable: {'; '.join(doubts)}.",
                ShoalWarning,
                stacklevel=4,
            )
        return bridged(inputs)

    def _learn_output_range(self, recordings: list[Recording], earlier: Array | None = None) -> None:
        outputs = np.vstack([*(each for _, each in recordings), *([] if earlier is None else [earlier])])
        self.output_range_ = np.array([np.nanmin(outputs, axis=0), np.nanmax(outputs, axis=0)])

    def first_screen(self) -> Screen:
        """What measured outputs are judged by. Without a range, it is guessed from their scaling if that tells it."""
        scaling = self.ensemble_.output_scaling
        tells = ((scaling.centre != 0) | (scaling.unit != 1)) * (not self.ensemble_.difference)
        guess = scaling.centre + np.outer([-3, 3], scaling.unit) * tells
        low, high = guess if self.output_range_ is None else self.output_range_
        return Screen(np.where(low < high, low, -1e27), np.where(low < high, high, 1e27), np.zeros(len(low)))

    def _screened(self, given: Array, screen: Screen | None = None) -> tuple[Array, Screen]:
        """With gaps for spikes. Without a `screen`, these samples are the whole past."""
        outputs, far, after = (screen or self.first_screen()).passed(given)
        names, doubts = np.array(self.output_names_, object), []
        if screen is None and len(outputs) and (empty := np.isnan(outputs).all(axis=0)).any():
            raise DataError(f"All of {listing(names[empty])} is far outside its training range. Check its units.")
        for found, fate in (
            (np.isnan(outputs) & ~np.isnan(given), "treated as missing"),
            (far, "kept, so the result is less reliable"),
        ):
            if (rows := found.any(axis=1)).any():
                doubts.append(
                    f"Far outside the range of {listing(names[found.any(axis=0)])} so far, and {fate}: "
                    f"{count(rows.sum(), 'measured sample')}, the first being {given[found][0]:g} at {rows.argmax()}."
                )
        if doubts:
            warnings.warn(" ".join(doubts), ShoalWarning, stacklevel=3)
        return outputs, after

    def _shaped(self, values: Array) -> Array:
        return values[:, 0] if self.flat_output_ else values

    def simulate(self, u: Any, y_start: Any = None) -> Any:
        """Free run: a row for each row of `u`, the first len(y_start) being the given ones. Lists give a list."""
        if is_several(u):
            return list(map(self.simulate, u, _as_many(y_start, u, "y_start")))
        inputs, given = self._signals(u, y_start)
        if len(given) > len(inputs):
            raise DataError(f"y_start has {len(given):,} samples, more than u's {len(inputs):,}.")
        future = self._after(inputs, past := self._screened(given)[0])
        filled = np.where(np.isnan(given), self._completed(inputs[: len(past)], past), given)
        return self._shaped(np.vstack([filled, future]))

    def _after(self, inputs: Array, past: Array) -> Array:
        state = self._runner.start((inputs[: len(past)], past))
        return self._runner.advance(inputs[len(past) :], state, len(past))[0]

    def _completed(self, inputs: Array, outputs: Array) -> Array:
        """With predictions in the gaps."""
        if not (gaps := np.isnan(outputs)).any():
            return outputs
        return np.where(gaps, self._predicted(inputs, outputs, 1), outputs)

    def _predicted(self, inputs: Array, outputs: Array, horizon: int) -> Array:
        firsts = np.arange(1, len(outputs) - horizon + 1)
        blocks = np.array_split(firsts, len(firsts) * horizon // 2**19 + 1)
        ahead = [self._runner.ahead((inputs, outputs), block, horizon)[:, -1] for block in blocks if len(block)]
        return np.vstack([bridged(outputs)[:horizon], *ahead])

    def predict(self, u: Any, y: Any = None, horizon: int = 1) -> Any:
        """Row t predicts y[t] from the inputs up to t and the outputs up to t − horizon.

        The first `horizon` rows have no such outputs, and are the given ones. Without `y` this is `simulate`.
        """
        if y is None:
            return self.simulate(u)
        if is_several(y):
            return [self.predict(*pair, horizon) for pair in zip(_as_many(u, y, "u"), y, strict=True)]
        (inputs, outputs), horizon = self._signals(u, y), at_most("horizon", horizon, MOST_STEPS)
        if len(inputs) != len(outputs):
            raise DataError(
                f"u has {count(len(inputs), 'sample')} and y has {len(outputs):,}. They must be equally long."
            )
        return self._shaped(self._predicted(inputs, self._screened(outputs)[0], horizon))

    def forecast(self, y: Any, steps: int, u: Any = None) -> Any:
        """The `steps` samples after `y`. `u` covers both: len(y) + steps samples. Lists give a list."""
        if is_several(y):
            return [self.forecast(own, steps, fed) for own, fed in zip(y, _as_many(u, y, "u"), strict=True)]
        inputs, past = self._signals(
            u, on_calendar(None, y)[1] if u is None else y, steps := at_most("steps", steps, MOST_STEPS)
        )
        if len(inputs) != len(past) + steps:
            raise DataError(
                f"u must cover the past and the future: {len(past) + steps:,} samples, not {len(inputs):,}."
            )
        return self._shaped(self._after(inputs, self._screened(past)[0]))

    def forecast_interval(self, y: Any, steps: int, u: Any = None, level: float = 0.95) -> Any:
        """Steps × (lower, upper), or steps × outputs × (lower, upper), from the errors of past forecasts."""
        if is_several(y):
            pairs = zip(y, _as_many(u, y, "u"), strict=True)
            return [self.forecast_interval(own, steps, fed, level) for own, fed in pairs]
        middle = self.forecast(y, steps, u).reshape(steps, -1)
        if self.spread_ is None or self.held_out_ is None:
            raise ParameterError(
                "Intervals need held-out time. Fit with validation_fraction above 0, on 40 samples or more; for a "
                "series with the default settings, 6 will do."
            )
        is_relative = self.relative_spread_ is not None and middle.min() > 0
        past = self.first_screen().passed(self._signals(u, y, steps)[1])[0]
        lowest = np.minimum(middle.min(axis=0), np.nanmin(past, axis=0, initial=0))
        horizons = np.arange(1, steps + 1)[:, None]
        ends = self.forecast_ends(middle, horizons, number("level", level, high=1), None if is_relative else lowest)
        return np.stack([self._shaped(each) for each in ends], axis=-1)

    def forecast_ends(self, middle: Any, horizons: Any, level: float, lowest: Any) -> tuple[Any, Any]:
        """The bounds of forecasts so many steps ahead, as arrays or graphs. `lowest` is the least of the past and the
        forecasts, or None if the errors are relative."""
        assert self.held_out_
        spread, n_samples = (
            np.asarray(self.relative_spread_ if lowest is None else self.spread_),
            self.held_out_.n_samples,
        )
        known, power = np.arange(1, len(spread) + 1), 0.0
        if self.forecaster_ and not self.forecaster_.networks:  # those errors were measured on most of the series
            power, n_samples = _DRIFTING, max(n_samples, 3 * len(known))
        elif self.ensemble_.difference or self.forecaster_:  # errors add up, at least as a random walk's do
            power = 0.5
        halves = spread * stdtrit(np.maximum(n_samples / known[:, None], 3), 0.5 + level / 2)
        half = np.hstack([np.interp(horizons, known, own) for own in halves.T])
        half = half * np.maximum(horizons / len(known), 1) ** power
        if lowest is None:  # past a factor of e the upper bound goes on straight
            return middle * np.exp(-half), middle * np.exp(np.minimum(half, 1)) * np.maximum(half, 1)
        lower = middle - half
        return np.where(lowest >= 0, np.maximum(lower, 0), lower) if self.forecaster_ else lower, middle + half

    def start(self, u: Any = None, y: Any = None) -> Any:
        """The state after this past, for `step`; without one, at rest."""
        check_is_fitted(self)
        inputs, outputs = self._signals(np.zeros((0, len(self.input_names_))) if u is None and y is None else u, y)
        if len(inputs) != len(outputs):
            raise DataError("The past needs as many samples of u as of y.")
        outputs, screen = self._screened(outputs)
        return self._runner.start((inputs, outputs)), screen

    def step(self, u: Any, state: Any, y: Any = None) -> tuple[Any, Any]:
        """One sample: the predicted output, and the next state, which goes on from the measured `y` if there is one.

        Neither the model nor `state` is changed.
        """
        inputs = as_signal(np.reshape([] if u is None else u, (1, -1)), "u", len(self.input_names_))
        state, screen = state
        if y is None:
            outputs, state = (self.forecaster_ or self.ensemble_).advance(inputs, state)
        else:
            measured = as_signal(np.reshape(y, (1, -1)), "y", len(self.output_names_), gaps=True)
            measured, screen = self._screened(measured, screen)
            outputs, state = (self.forecaster_ or self.ensemble_).observe(inputs, measured, state)
        return self._shaped(outputs)[0], (state, screen)

    def _operating_point(self, u0: Any, size: Any = None) -> tuple[Ensemble, Array, Array, int]:
        """The networks, the inputs, a step for each, and the samples over which a ramp counts as an integrator's."""
        check_is_fitted(self)
        if self.forecaster_ or not self.input_names_:
            raise ParameterError("This needs a model with inputs and without a season. Fit one with season=False.")
        scaling, width = self.ensemble_.input_scaling, len(self.input_names_)
        if hasattr(u0, "keys"):
            if missing := [name for name in self.input_names_ if name not in u0]:
                raise ParameterError(f"u0 lacks {listing(missing)}.")
            u0 = [u0[name] for name in self.input_names_]
        inputs = (
            scaling.centre if u0 is None else self._checked_inputs(as_signal(np.reshape(u0, (1, -1)), "u0", width))[0]
        )
        sizes = 0.01 * np.where(scaling.unit > 0, scaling.unit, 1) if size is None else np.ravel(size) * 1.0
        if len(sizes) not in (1, width) or not (np.isfinite(sizes) & (sizes != 0)).all():
            raise ParameterError(f"size must be a number other than 0, or one for each input, not {size!r}.")
        return (
            self.ensemble_,
            inputs,
            np.broadcast_to(sizes, width),
            max(self.held_out_.n_samples, 100) if self.held_out_ else 1000,
        )

    def step_response(self, u0: Any = None, size: Any = None, steps: int | None = None) -> Array:
        """The change of the outputs for each unit of a step in an input, from rest at `u0`, by default their means.

        It is steps × outputs × inputs, without the axis of a flat output or of a single input. Row 0 is the sample at
        which the input steps. `size` is small by default, and `steps` as many as it takes to settle.
        """
        steps = None if steps is None else at_most("steps", steps, MOST_STEPS)
        response = self._shaped(control.step_response(*self._operating_point(u0, size), steps))
        return response[..., 0] if len(self.input_names_) == 1 else response

    def characteristics(self, u0: Any = None) -> pd.DataFrame:
        """For each input and output, the `gain`, `time_constant` and `dead_time` of its step response, in samples.

        If the response is `integrating`, they are those of its rate.
        """
        response = control.step_response(*self._operating_point(u0), None).transpose(2, 1, 0)
        found = list(map(control.first_order_constants, np.vstack(list(response))))
        names = pd.MultiIndex.from_product([self.input_names_, self.output_names_], names=["input", "output"])
        return pd.DataFrame(found, names, ["gain", "time_constant", "dead_time", "integrating"])

    def linearize(self, u0: Any = None) -> Any:
        """A discrete `scipy.signal.StateSpace`, with dt=1, of the departures from rest at the inputs `u0`."""
        return control.linearized(*self._operating_point(u0))

    def check_state(self) -> None:
        self._runner.advance(np.zeros((1, len(self.input_names_))), self.start()[0], None)


def _as_many(given: Any, others: Any, name: str) -> Any:
    if given is not None and not (is_several(given) and len(given) == len(others)):
        raise DataError(f"{name} must be a list with {count(len(others), 'recording')} too, or None.")
    return [None] * len(others) if given is None else given
