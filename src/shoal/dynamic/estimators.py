"""The dynamic networks whose memory is a line of delays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError
from shoal.common.parameters import one_of, whole
from shoal.dynamic import forms
from shoal.dynamic.base import DynamicModel
from shoal.dynamic.candidates import checked_lags, longest, need_inputs, state_space_for
from shoal.dynamic.forms import Channels
from shoal.dynamic.orders import Lags
from shoal.dynamic.recordings import Recording
from shoal.dynamic.recurrence import Recurrence
from shoal.feedforward.architecture import is_auto


@documented()
@dataclass(eq=False, repr=False, kw_only=True)
class NARX(DynamicModel):
    """Nonlinear autoregression with exogenous inputs, for system identification and time series forecasting.

    It is a network beside a linear term, on past outputs and on present and past inputs. Without inputs it is NAR.

    Parameters
    ----------
    hidden : "auto" or (int,)
        The units in the one hidden layer. "auto" tries sizes on held-out time and builds an ensemble. () is a linear
        ARX model.
    output_lags : "auto", int or list
        The feedback delays. A number n means 1 to n. "auto" tries several on held-out time.
    input_lags
    form : "additive", "coefficients" or "linear_inputs"
        Whether the network adds to the linear model, sets its coefficients, or adds to it but sees only outputs.
    horizon : "auto", "free" or int
        How many steps the model runs on its own outputs in training: 1 is open loop (series-parallel), and "free" is
        closed loop over whole recordings. "auto" is "free", or 1 for a series without inputs.
    difference : "auto" or bool
        Whether to model the changes and sum them, as for a trend or an integrating plant.
    season : "auto", False, int or list
        The samples in a season, such as 12, or [24, 168]. "auto" looks in the time stamps of y's index and in the data.
    delay, loss, n_networks, trainer, weight_decay, max_iter, tol, validation_fraction, scale
    warm_start : bool
        Whether a further `fit` goes on from the fitted networks and scaling. It keeps the score and the intervals.
    n_jobs, verbose, random_state

    Attributes
    ----------
    held_out_, traces_, dead_times_, warm_up_, remarks_, ensemble_, forecaster_, spread_, relative_spread_
    input_names_, output_names_, input_range_, output_range_, sample_seconds_, flat_output_
    history_, n_iter_, stop_reason_, n_features_in_

    References
    ----------
    - Narendra and Parthasarathy (1990). Identification and control of dynamical systems using neural networks. IEEE
      Transactions on Neural Networks 1.
    - Chen, Billings and Grant (1990). Non-linear system identification using neural networks. International Journal of
      Control 51.

    Examples
    --------
    A first-order lag behind a saturation, which settles at tanh(u):

    >>> import numpy as np
    >>> import shoal
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).uniform(-2, 2, 300)
    >>> y = lfilter([0, 0.5], [1, -0.5], np.tanh(u))
    >>> model = shoal.NARX(hidden=(3,), output_lags=1, input_lags=1).fit(u, y)
    >>> model.simulate(np.ones(6), y_start=[0.0]).round(2)
    array([0.  , 0.38, 0.57, 0.67, 0.71, 0.74])

    A series without inputs:

    >>> sales = np.tile([10.0, 20.0, 40.0, 30.0], 8)
    >>> shoal.NARX(season=4).fit(None, sales).forecast(sales, 4).round()
    array([10., 20., 40., 30.])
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
        orders = [tuple(range(1, p + 1)) for p in (2, 3, 5, 9) if p == 2 or 12 * p < longest(recordings)]
        # The linear model's lags find a long delay or a season. Many lags make a free run costly, so they are capped.
        options = [*orders, linear[0]] if not channels[0] or linear[0][-1] <= 9 else orders
        pairs = [(lags, (0, *lags)) for lags in options]
        if channels[0] and linear[0][-1] > 9:
            pairs.append((orders[:2][-1], linear[1]))
        pairs = [
            (
                own if is_auto(self.output_lags) else checked_lags("output_lags", self.output_lags, 1),
                fed if is_auto(self.input_lags) else checked_lags("input_lags", self.input_lags, 0),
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
                candidates += [state_space_for(channels, recordings, channels[1] + extra, 6, 8) for extra in (1, 2)]
        plain = linear if is_auto(self.output_lags) and is_auto(self.input_lags) else pairs[-1]
        return [forms.narx(channels, *plain, 0), *candidates] if is_auto(self.hidden) else candidates


@documented()
@dataclass(eq=False, repr=False, kw_only=True)
class TimeDelayNetwork(DynamicModel):
    """A time-delay neural network (TDNN): a network beside a linear term, on present and past inputs alone.

    It has no feedback, so it cannot drift.

    Parameters
    ----------
    hidden, input_lags, delay, loss, n_networks, trainer, weight_decay, max_iter, tol, validation_fraction, scale
    n_jobs, verbose, random_state

    Attributes
    ----------
    held_out_, traces_, dead_times_, warm_up_, remarks_, ensemble_, forecaster_, spread_, relative_spread_
    input_names_, output_names_, input_range_, output_range_, sample_seconds_, flat_output_
    history_, n_iter_, stop_reason_, n_features_in_

    References
    ----------
    - Waibel, Hanazawa, Hinton, Shikano and Lang (1989). Phoneme recognition using time-delay neural networks. IEEE
      Transactions on Acoustics, Speech, and Signal Processing 37.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> u = np.random.default_rng(0).uniform(-2, 2, 300)
    >>> y = np.tanh(np.convolve(u, [0.5, 0.3, 0.2])[:300])
    >>> model = shoal.TimeDelayNetwork(hidden=(2,), input_lags=2).fit(u, y)
    >>> print(model.simulate(np.ones(10))[-1].round(2))  # tanh 1
    0.76
    """

    input_lags: Any = "auto"

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        need_inputs(self, channels)
        usual = [p for p in (3, 8, 20, 50) if p == 3 or 15 * p < longest(recordings)]
        depths = usual if is_auto(self.input_lags) else [self.input_lags]
        return [
            forms.narx(channels, (), checked_lags("input_lags", depth, 0), size)
            for depth in depths
            for size in self._units(3, 7)
        ]


@documented()
@dataclass(eq=False, repr=False, kw_only=True)
class FIRNetwork(DynamicModel):
    """Wan's network, in which each connection is a finite impulse response (FIR) filter.

    Parameters
    ----------
    hidden
    taps : "auto" or (int, int)
        The length of the filters into the hidden units, and of those into the outputs. "auto" tries 6, and on long
        recordings 14 and 40.
    delay, loss, n_networks, trainer, weight_decay, max_iter, tol, validation_fraction, scale
    n_jobs, verbose, random_state

    Attributes
    ----------
    held_out_, traces_, dead_times_, warm_up_, remarks_, ensemble_, forecaster_, spread_, relative_spread_
    input_names_, output_names_, input_range_, output_range_, sample_seconds_, flat_output_
    history_, n_iter_, stop_reason_, n_features_in_

    References
    ----------
    - Wan (1990). Temporal backpropagation for FIR neural networks. International Joint Conference on Neural Networks.

    Examples
    --------
    A saturation between two filters:

    >>> import numpy as np
    >>> import shoal
    >>> u = np.random.default_rng(0).uniform(-2, 2, 300)
    >>> y = np.convolve(np.tanh(np.convolve(u, [0.7, 0.3])), [0.6, 0.4])[:300]
    >>> model = shoal.FIRNetwork(hidden=(2,), taps=(2, 2)).fit(u, y)
    >>> print(model.simulate(np.ones(10))[-1].round(2))  # tanh 1
    0.76
    """

    taps: Any = "auto"

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        need_inputs(self, channels)
        if is_auto(self.taps):
            lengths = [each for each in (6, 14, 40) if each == 6 or 100 * each < longest(recordings)]
            sizes = {6: self._units(2, 5), 14: self._units(3), 40: self._units(2)}
            return [forms.fir(channels, range(each), size, each - 1) for each in lengths for size in sizes[each]]
        if np.shape(self.taps) != (2,):
            raise ParameterError(f"taps must be two filter lengths, such as (6, 6), not {self.taps!r}.")
        first, second = (whole("Each of taps", length) - 1 for length in self.taps)
        return [forms.fir(channels, checked_lags("taps", first, 0), size, second) for size in self._units(2, 5)]
