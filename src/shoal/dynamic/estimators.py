"""The dynamic networks."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import flag, number, one_of, whole
from shoal.dynamic import forms
from shoal.dynamic.base import DynamicModel
from shoal.dynamic.forms import Channels
from shoal.dynamic.orders import Lags
from shoal.dynamic.recordings import Recording, bridged
from shoal.dynamic.recurrence import ACTIVATIONS, Recurrence
from shoal.feedforward.architecture import is_auto

MOST_LAG = 10_000


def _lags(name: str, given: Any, first: int) -> Lags:
    """A number n means all from `first` to n."""
    if isinstance(given, str) or not (isinstance(given, Integral) or np.ndim(given) == 1):
        raise ParameterError(f"{name} must be 'auto', a number or a list of lags, not {given!r}.")
    if isinstance(given, Integral):
        largest = whole(name, given, 0)
    else:
        largest = max((whole(name, lag, first) for lag in given), default=0)
    if largest > MOST_LAG:
        raise ParameterError(f"{name} may reach {MOST_LAG:,}, not {largest:,}. Resample the recording.")
    return tuple(range(first, largest + 1) if isinstance(given, Integral) else sorted(set(map(int, given))))


def _need_inputs(model: DynamicModel, channels: Channels) -> None:
    if not channels[0]:
        raise DataError(f"{type(model).__name__} is driven by its inputs. For a series without any, use NARX.")


def _longest(recordings: list[Recording]) -> int:
    """In measured samples."""
    return max(int(np.isfinite(outputs).sum(axis=0).min()) for _, outputs in recordings)


def _state_space(channels: Channels, recordings: list[Recording], order: int, n_hidden: int, window: int) -> Recurrence:
    # The network gives the state's rate, in units of the outputs' usual change per step.
    changes = np.vstack([np.diff(bridged(outputs), axis=0) for _, outputs in recordings])
    return forms.state_space(channels, order, n_hidden, window, min(float(np.sqrt(np.nanmean(changes**2))) or 1.0, 1))


@dataclass(eq=False, repr=False, kw_only=True)
class NARX(DynamicModel):
    """A network beside a linear term, on past outputs and on present and past inputs. Without inputs, NAR.

    Parameters
    ----------
    hidden : "auto" or (int,)
        "auto" tries sizes on held-out time and builds a committee. () is a linear ARX model.
    output_lags, input_lags : "auto", int or list
        A number n means 1 to n for the outputs, and 0 to n for the inputs.
    form : "additive", "coefficients" or "linear_inputs"
        Whether the network adds to the linear model, sets its coefficients, or adds to it but sees only outputs.
    horizon : "auto", "free" or int
        How many steps the model runs on its own outputs in training. "auto" is free run over whole recordings, and
        one step for a series without inputs.
    difference : "auto" or bool
        Whether to model the changes and sum them, as for a trend or an integrating plant.
    season : "auto", False, int or list
        The samples in a season, such as 12, or [24, 168]. "auto" looks in the time stamps of y's index and in the data.
    delay : "auto", int, list or dict
        Each input's dead time in samples, after which its lags are counted. "auto" finds it, unless lags are given.
    loss : str or Loss
        "squared", or against wild outputs "huber", "absolute", "log_cosh" or "cauchy".
    n_networks : int, optional
        The answer is their median.
    trainer : str or Trainer
        "auto" is Levenberg-Marquardt. Batch trainers get their gradient by backpropagation through time;
        "backprop" is real-time recurrent learning, and "kalman" follows the recording too.
    weight_decay : "auto" or float
        "auto" is set by the evidence.
    max_iter : int, optional
        Steps on the longest stretches. Each shorter stage gets half as many.
    validation_fraction : float
        The last share of the time, on which forms are chosen and the score and intervals measured. The final model
        is trained on all.
    warm_start : bool
        Whether a further `fit` goes on from the fitted networks and scaling. It keeps the score and the intervals.
    """

    output_lags: Any = "auto"
    input_lags: Any = "auto"
    form: str = "additive"
    horizon: Any = "auto"
    difference: Any = "auto"
    season: Any = "auto"
    warm_start: bool = False

    @property
    def _chooses_all(self) -> bool:
        is_open = all(
            is_auto(vars(self)[name]) for name in ("hidden", "output_lags", "input_lags", "horizon", "trainer")
        )
        return is_open and self.form == "additive" and is_auto(self.difference)

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        form = one_of("form", self.form, ("additive", "coefficients", "linear_inputs"))
        orders = [tuple(range(1, p + 1)) for p in (2, 3, 5, 9) if p == 2 or 12 * p < _longest(recordings)]
        # The linear model's lags find a long delay or a season. Many lags make a free run costly, so they are capped.
        options = [*orders, linear[0]] if not channels[0] or linear[0][-1] <= 9 else orders
        pairs = [(lags, (0, *lags)) for lags in options]
        if channels[0] and linear[0][-1] > 9:
            pairs.append((orders[:2][-1], linear[1]))
        pairs = [
            (
                own if is_auto(self.output_lags) else _lags("output_lags", self.output_lags, 1),
                fed if is_auto(self.input_lags) else _lags("input_lags", self.input_lags, 0),
            )
            for own, fed in pairs
        ]
        if not (pairs[0][0] or (pairs[0][1] and channels[0])):
            raise ParameterError("The model has nothing to predict from. Give output_lags or input_lags.")
        settings: dict[str, Any] = {"gated": form == "coefficients", "linear_inputs": form == "linear_inputs"}
        candidates = [
            forms.narx(channels, *pair, size, **settings) for pair in dict.fromkeys(pairs) for size in self._units(3, 7)
        ]
        if self._chooses_all and channels[0]:
            # A force enters linearly, and a model that knows so holds outside the training range.
            candidates += [forms.narx(channels, *pair, 5, linear_inputs=True) for pair in pairs[:2]]
            if (size := sum(len(outputs) for _, outputs in recordings)) > 5000:
                candidates += [forms.narx(channels, *pair, 12) for pair in pairs[2:3]]
            elif size < 2000:  # few noisy samples suit a small state better than many lags
                candidates += [_state_space(channels, recordings, channels[1] + extra, 6, 8) for extra in (1, 2)]
        plain = linear if is_auto(self.output_lags) and is_auto(self.input_lags) else pairs[-1]
        return [forms.narx(channels, *plain, 0), *candidates] if is_auto(self.hidden) else candidates


@dataclass(eq=False, repr=False, kw_only=True)
class TimeDelayNetwork(DynamicModel):
    """A network beside a linear term, on present and past inputs alone. It cannot drift. Parameters are `NARX`'s."""

    input_lags: Any = "auto"

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        _need_inputs(self, channels)
        usual = [p for p in (3, 8, 20, 50) if p == 3 or 15 * p < _longest(recordings)]
        depths = usual if is_auto(self.input_lags) else [self.input_lags]
        return [
            forms.narx(channels, (), _lags("input_lags", depth, 0), size)
            for depth in depths
            for size in self._units(3, 7)
        ]


@dataclass(eq=False, repr=False, kw_only=True)
class FIRNetwork(DynamicModel):
    """Wan's network, in which each connection is a finite impulse response filter. Other parameters are `NARX`'s.

    Parameters
    ----------
    taps : "auto" or (int, int)
        The length of the filters into the hidden units, and of those into the outputs. "auto" tries 6, 14 and 40.
    """

    taps: Any = "auto"

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        _need_inputs(self, channels)
        if is_auto(self.taps):
            lengths = [each for each in (6, 14, 40) if each == 6 or 100 * each < _longest(recordings)]
            sizes = {6: self._units(2, 5), 14: self._units(3), 40: self._units(2)}
            return [forms.fir(channels, range(each), size, each - 1) for each in lengths for size in sizes[each]]
        if np.shape(self.taps) != (2,):
            raise ParameterError(f"taps must be two filter lengths, such as (6, 6), not {self.taps!r}.")
        first, second = (whole("Each of taps", length) - 1 for length in self.taps)
        return [forms.fir(channels, _lags("taps", first, 0), size, second) for size in self._units(2, 5)]


@dataclass(eq=False, repr=False, kw_only=True)
class Elman(DynamicModel):
    """The hidden units also see a context: their own last activities. Other parameters are `NARX`'s.

    Parameters
    ----------
    memory : float
        The share of itself that the context keeps from step to step.
    activation : "tanh" or "logistic"
    output_activation : "identity" or "logistic"
        "logistic" is for scale=False and outputs from 0 to 1.
    context_start : float or array
    start_weights : (matrix, matrix), optional
        For scale=False. Into the hidden units: a row of biases, the context's rows, then the inputs'. Into the
        outputs: a row of biases, then the hidden units'.
    """

    _of_outputs = False
    input_lags: Any = 0
    memory: float = 0.3
    activation: str = "tanh"
    output_activation: str = "identity"
    context_start: Any = 0.0
    start_weights: Any = None

    @property
    def _chooses_lags(self) -> bool:
        return self.start_weights is None and np.ndim(self.input_lags) == 0 and self.input_lags == 0

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        _need_inputs(self, channels)
        settings: dict[str, Any] = {
            "rest": tuple(number("context_start", value, -np.inf) for value in np.ravel(self.context_start)),
            "activation": one_of("activation", self.activation, ACTIVATIONS),
            "squashed": one_of("output_activation", self.output_activation, ("identity", "logistic")) == "logistic",
        }
        if settings["squashed"] and self.scale:
            raise ParameterError("Logistic outputs lie between 0 and 1, so they need scale=False.")
        lags = _lags("input_lags", self.input_lags, 0)
        memory = number("memory", self.memory, high=1, closed=True)
        return [
            forms.context(channels, size, lags, of_outputs=self._of_outputs, memory=memory, **settings)
            for size in self._units(3, 6)
        ]

    def _start_weights(self, form: Recurrence) -> Array | None:
        if self.start_weights is None:
            return None
        shapes = [(form.n_z, form.n_hidden), (1 + form.n_hidden, form.n_targets)]
        if flag("scale", self.scale) or [np.shape(matrix) for matrix in self.start_weights] != shapes:
            raise ParameterError(f"start_weights needs scale=False, and matrices of shapes {shapes}.")
        weights = np.zeros(form.n_weights)
        weights[form.present] = np.concatenate([np.transpose(matrix).ravel() for matrix in self.start_weights])
        return weights


class Jordan(Elman):
    """Like `Elman`, with a context of the network's own last outputs."""

    _of_outputs = True


@dataclass(eq=False, repr=False, kw_only=True)
class RecurrentNetwork(DynamicModel):
    """Any feedback among the hidden units and outputs, each with a delay of one step. Other parameters are `NARX`'s.

    Parameters
    ----------
    feedback : "all", some of ("self", "lateral", "output"), or a square 0/1 matrix
        Each unit to itself, hidden units to each other, outputs to the hidden units. In a matrix, [i, j] says
        whether unit j feeds unit i; the hidden units come first.
    """

    feedback: Any = "all"

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        _need_inputs(self, channels)
        return [forms.feedback(channels, size, self._mask(size, channels[1])) for size in self._units(3, 6)]

    def _mask(self, n_hidden: int, n_outputs: int) -> Array:
        size = n_hidden + n_outputs
        if np.ndim(self.feedback) == 2:
            if np.shape(self.feedback) != (size, size):
                raise ParameterError(f"feedback must be {size} × {size}, for hidden=({n_hidden},) and the outputs.")
            return np.asarray(self.feedback) != 0
        own, hidden = np.eye(size, dtype=bool), np.arange(size) < n_hidden
        kinds = {
            "all": own | ~own,
            "self": own,
            "lateral": np.outer(hidden, hidden) & ~own,
            "output": np.outer(hidden, ~hidden),
        }
        chosen = [kinds[one_of("feedback", str(kind), kinds)] for kind in np.atleast_1d(self.feedback)]
        return np.any([own & ~own, *chosen], axis=0)


@dataclass(eq=False, repr=False, kw_only=True)
class StateSpaceNetwork(DynamicModel):
    """A state that a network moves and reads out, each beside a linear term. Other parameters are `NARX`'s.

    It starts from a subspace fit. A learned linear map of the last `window` samples gives the first state.

    Parameters
    ----------
    n_states : "auto" or int
    window : int
    """

    n_states: Any = "auto"
    window: int = 8
    horizon: Any = "free"
    difference: Any = "auto"

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        usual = [channels[1] + extra for extra in (1, 2, 3)]
        if channels[0] and _longest(recordings) > 5000 and (order := min(len(linear[0]) + 1, 8)) > usual[-1]:
            usual = [usual[1], usual[-1], order]  # as many as the linear model needs
        orders = usual if is_auto(self.n_states) else [whole("n_states", self.n_states)]
        window = whole("window", self.window)
        return [
            _state_space(channels, recordings, order, size, window) for order in orders for size in self._units(4, 8)
        ]
