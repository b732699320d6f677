"""The dynamic networks whose memory is a state of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, number, one_of, whole
from shoal.dynamic import forms
from shoal.dynamic.base import DynamicModel
from shoal.dynamic.candidates import checked_lags, longest, need_inputs, state_space_for
from shoal.dynamic.estimators import NARX
from shoal.dynamic.forms import Channels
from shoal.dynamic.orders import Lags
from shoal.dynamic.recordings import Recording
from shoal.dynamic.recurrence import ACTIVATIONS, Recurrence
from shoal.feedforward.architecture import is_auto


@documented()
@dataclass(eq=False, repr=False, kw_only=True)
class Elman(DynamicModel):
    """Elman's simple recurrent network (RNN): the hidden units also see a context of their own last activities.

    Parameters
    ----------
    hidden
    input_lags : int or list
        The input delays. A number n means 0 to n, so 0 is the present input alone.
    memory : float
        The share of itself that the context keeps from step to step.
    activation : "tanh" or "logistic"
        The hidden units' activation function.
    output_activation : "identity" or "logistic"
        The outputs' activation function. "logistic" is for scale=False and outputs from 0 to 1.
    context_start : float or array
        The context before the first sample.
    start_weights : (matrix, matrix) or None
        Initial weights, for scale=False. Into the hidden units: a row of biases, the context's rows, then the inputs'.
        Into the outputs: a row of biases, then the hidden units'.
    delay, loss, n_networks, trainer, weight_decay, max_iter, tol, validation_fraction, scale
    n_jobs, verbose, random_state

    Attributes
    ----------
    held_out_, traces_, dead_times_, warm_up_, remarks_, ensemble_, forecaster_, spread_, relative_spread_
    input_names_, output_names_, input_range_, output_range_, sample_seconds_, flat_output_
    history_, n_iter_, stop_reason_, n_features_in_

    References
    ----------
    - Elman (1990). Finding structure in time. Cognitive Science 14.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).uniform(-1, 1, 100).repeat(3)
    >>> y = lfilter([1.0], [1, -0.5], u)  # a lag with a gain of 2
    >>> model = shoal.Elman(hidden=(2,)).fit(u, y)
    >>> print(model.simulate(np.full(30, 0.5))[-1].round(1))
    1.0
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
        need_inputs(self, channels)
        settings: dict[str, Any] = {
            "rest": tuple(number("context_start", value, -np.inf) for value in np.ravel(self.context_start)),
            "activation": one_of("activation", self.activation, ACTIVATIONS),
            "squashed": one_of("output_activation", self.output_activation, ("identity", "logistic")) == "logistic",
        }
        if settings["squashed"] and self.scale:
            raise ParameterError("Logistic outputs lie between 0 and 1, so they need scale=False.")
        lags = checked_lags("input_lags", self.input_lags, 0)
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


@documented()
class Jordan(Elman):
    """Jordan's recurrent network (RNN): the hidden units also see a context of the network's own last outputs.

    Parameters
    ----------
    hidden, input_lags, memory, activation, output_activation, context_start, start_weights
    delay, loss, n_networks, trainer, weight_decay, max_iter, tol, validation_fraction, scale
    n_jobs, verbose, random_state

    Attributes
    ----------
    held_out_, traces_, dead_times_, warm_up_, remarks_, ensemble_, forecaster_, spread_, relative_spread_
    input_names_, output_names_, input_range_, output_range_, sample_seconds_, flat_output_
    history_, n_iter_, stop_reason_, n_features_in_

    References
    ----------
    - Jordan (1986). Serial order: a parallel distributed processing approach. Report 8604, Institute for Cognitive
      Science, University of California, San Diego.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).uniform(-1, 1, 100).repeat(3)
    >>> y = lfilter([1.0], [1, -0.5], u)  # a lag with a gain of 2
    >>> model = shoal.Jordan(hidden=(2,), memory=0).fit(u, y)
    >>> print(model.simulate(np.full(30, 0.5))[-1].round(1))
    1.0
    """

    _of_outputs = True


@documented()
@dataclass(eq=False, repr=False, kw_only=True)
class RecurrentNetwork(DynamicModel):
    """A fully recurrent network (RNN): any feedback among the hidden units and outputs, each delayed by one step.

    Parameters
    ----------
    hidden
    feedback : "all", some of ("self", "lateral", "output"), or a square 0/1 matrix
        Each unit to itself, hidden units to each other, outputs to the hidden units. In a matrix, `[i, j]` says whether
        unit j feeds unit i; the hidden units come first.
    delay, loss, n_networks, trainer, weight_decay, max_iter, tol, validation_fraction, scale
    n_jobs, verbose, random_state

    Attributes
    ----------
    held_out_, traces_, dead_times_, warm_up_, remarks_, ensemble_, forecaster_, spread_, relative_spread_
    input_names_, output_names_, input_range_, output_range_, sample_seconds_, flat_output_
    history_, n_iter_, stop_reason_, n_features_in_

    References
    ----------
    - Williams and Zipser (1989). A learning algorithm for continually running fully recurrent neural networks. Neural
      Computation 1.
    - Werbos (1990). Backpropagation through time: what it does and how to do it. Proceedings of the IEEE 78.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).uniform(-1, 1, 100).repeat(3)
    >>> y = lfilter([1.0], [1, -0.5], u)  # a lag with a gain of 2
    >>> model = shoal.RecurrentNetwork(hidden=(2,), feedback="self").fit(u, y)
    >>> print(model.simulate(np.full(30, 0.5))[-1].round(1))
    1.0
    """

    feedback: Any = "all"

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        need_inputs(self, channels)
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


@documented(NARX)
@dataclass(eq=False, repr=False, kw_only=True)
class StateSpaceNetwork(DynamicModel):
    """A nonlinear state-space model: a state that a network moves and reads out, each beside a linear term.

    It starts from a subspace fit. A learned linear map of the last `window` samples gives the first state.

    Parameters
    ----------
    hidden : "auto" or (int,)
        The units in the one hidden layer. "auto" tries sizes on held-out time and builds an ensemble. () is a linear
        state-space model.
    n_states : "auto" or int
        The model's order. "auto" tries one to three more than there are outputs, and on long recordings up to 8.
    window : int
        How many past samples the first state is estimated from.
    horizon, difference, delay, loss, n_networks, trainer, weight_decay, max_iter, tol, validation_fraction, scale
    n_jobs, verbose, random_state

    Attributes
    ----------
    held_out_, traces_, dead_times_, warm_up_, remarks_, ensemble_, forecaster_, spread_, relative_spread_
    input_names_, output_names_, input_range_, output_range_, sample_seconds_, flat_output_
    history_, n_iter_, stop_reason_, n_features_in_

    References
    ----------
    - Beintema, Tóth and Schoukens (2021). Nonlinear state-space identification using deep encoder networks. Learning
      for Dynamics and Control, PMLR 144.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> from scipy.signal import lfilter
    >>> u = np.random.default_rng(0).uniform(-1, 1, 100).repeat(3)
    >>> y = lfilter([0, 0.5], [1, -1.2, 0.45], u)  # a second-order plant with a gain of 2
    >>> model = shoal.StateSpaceNetwork(hidden=(2,), n_states=2).fit(u, y)
    >>> model.characteristics()["gain"].round(1).tolist()
    [2.0]
    """

    n_states: Any = "auto"
    window: int = 8
    horizon: Any = "free"
    difference: Any = "auto"

    def _candidates(
        self, channels: Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        usual = [channels[1] + extra for extra in (1, 2, 3)]
        if channels[0] and longest(recordings) > 5000 and (order := min(len(linear[0]) + 1, 8)) > usual[-1]:
            usual = [usual[1], usual[-1], order]  # as many as the linear model needs
        orders = usual if is_auto(self.n_states) else [whole("n_states", self.n_states)]
        window = whole("window", self.window)
        return [
            state_space_for(channels, recordings, order, size, window) for order in orders for size in self._units(4, 8)
        ]
