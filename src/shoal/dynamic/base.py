"""What the dynamic estimators share: choosing a form on held-out time, training a committee, and running it."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
from scipy.special import stdtrit
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.parameters import at_most, flag, networks, number, one_of, seed_from, whole
from shoal.common.text import Text, paragraph
from shoal.core.estimator import Estimator
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.stopping import STOP_WORDS, StopReason, warn_about_stops
from shoal.dynamic import forms
from shoal.dynamic.assessment import Stretch, TimeScores, Traces, errors_by_horizon, traces
from shoal.dynamic.ensemble import Ensemble, History
from shoal.dynamic.learning import Member, Plan, learn, linear_start
from shoal.dynamic.orders import best_linear_lags, needs_differences
from shoal.dynamic.recordings import Recording, Track, as_recordings, as_signal, is_several
from shoal.dynamic.recurrence import Recurrence
from shoal.feedforward.architecture import hidden_sizes, is_auto
from shoal.runtime.workers import Workers, start_workers
from shoal.training.config import checked_decay
from shoal.training.loop import Run, Stopping
from shoal.training.trainers.choice import as_trainer

_PILOT_SAMPLES = 6000
_MOST_AUTO_WEIGHTS = 1000  # of a form that is only one of the choices; a step costs their square


@dataclass(eq=False, repr=False)
class DynamicModel(Estimator, ABC):
    saved: ClassVar[dict[str, Any]] = {
        "ensemble_": Ensemble,
        "held_out_": TimeScores | None,
        "spread_": np.ndarray | None,
        "input_names_": list[str],
        "output_names_": list[str],
        "flat_output_": bool,
        "history_": dict[str, np.ndarray],
        "n_iter_": int,
        "stop_reason_": str,
    }
    purpose = "signals"
    traces_ = cast(Traces | None, None)  # the held-out samples, which are not saved
    difference, horizon, warm_start = False, "free", False  # for the models that have no such parameter
    hidden: Any = "auto"
    _: KW_ONLY
    n_networks: int | None = None
    trainer: Any = "auto"
    weight_decay: float | str = "auto"
    max_iter: int | None = None
    tol: float = 1e-4
    validation_fraction: float = 0.25
    scale: bool = True
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = 0

    @abstractmethod
    def _candidates(self, channels: forms.Channels, recordings: list[Recording]) -> list[Recurrence]:
        """The forms to choose among, for these scaled recordings."""

    def _start_weights(self, form: Recurrence) -> Array | None:
        return None

    def _units(self, *usual: int) -> tuple[int, ...]:
        sizes = usual if is_auto(self.hidden) else hidden_sizes(self.hidden)
        if not is_auto(self.hidden) and len(sizes) > 1:
            raise ParameterError(f"A dynamic network has one hidden layer. Use hidden=({sum(sizes)},).")
        at_most("hidden", max(sizes, default=0), 10_000, least=0)
        return sizes or (0,)

    def fit(self, u: Any, y: Any) -> Self:
        """Fit to a recording of inputs and outputs, each samples × channels, or to lists of recordings.

        `u` is None for a series without inputs. A NaN splits a recording in two.
        """
        with self._all_or_nothing(), start_workers(self.n_jobs, self.verbose) as workers:
            recordings = as_recordings(u, y)
            previous = getattr(self, "ensemble_", None) if flag("warm_start", self.warm_start) else None
            self.learn_names(u, y, recordings[0])
            self.held_out_: TimeScores | None = None
            self.spread_: Array | None = None
            self.traces_ = None
            if previous:
                blank = self._continued(previous)
                shapes, starts = [each.form for each in previous.members], [each.weights for each in previous.members]
            else:
                blank = self._blank(recordings)
                shapes, starts = self._chosen_forms(recordings, blank, workers), None
            scaled = [blank.for_training(pair) for pair in recordings]
            results = self._train(shapes, scaled, blank, 1, workers, "Training", starts)
            self.ensemble_: Ensemble = replace(blank, members=tuple(member for member, _ in results))
            run = results[0][1]
        self.history_, self.n_iter_ = run.history, run.n_iter
        self.stop_reason_ = (StopReason.INTERRUPTED if workers.interrupted.is_set() else run.stop_reason).value
        warn_about_stops([self.stop_reason_], stacklevel=2)
        return self

    def _continued(self, previous: Ensemble) -> Ensemble:
        channels = len(previous.input_scaling.unit), len(previous.output_scaling.unit)
        if channels != (len(self.input_names_), len(self.output_names_)):
            raise DataError(
                f"warm_start continues a model of {count(channels[0], 'input')} and {count(channels[1], 'output')}. "
                "Give as many, or set warm_start=False."
            )
        return replace(previous, members=())

    def _chosen_forms(self, recordings: list[Recording], blank: Ensemble, workers: Workers) -> list[Recurrence]:
        """A network's form for each member of the committee."""
        fraction = number("validation_fraction", self.validation_fraction, high=1, closed=True)
        training, stretches = _split(recordings, fraction)
        earlier = [blank.for_training(pair) for pair in training]
        candidates = self._candidates((len(self.input_names_), len(self.output_names_)), earlier)
        sizes = [int(form.present.sum()) * bool(form.n_hidden) for form in candidates]
        affordable = max(_MOST_AUTO_WEIGHTS, min(filter(None, sizes), default=0))
        candidates = [form for form, size in zip(candidates, sizes, strict=True) if size <= affordable]
        if stretches:
            chosen = self._pilot(candidates, blank, earlier, stretches, workers)
        else:
            chosen = [candidates[len(candidates) // 2]]
        n_samples, size = sum(len(outputs) for _, outputs in recordings), 1
        if self.n_networks is not None:
            size = networks("n_networks", self.n_networks)
        elif is_auto(self.hidden) and chosen[0].n_hidden:
            size = 16 if n_samples < 3000 else 6 if n_samples < 20_000 else 4
        return [chosen[k % len(chosen)] for k in range(size)]

    def learn_names(self, u: Any, y: Any, first: Recording) -> None:
        def names(given: Any, letter: str, size: int) -> list[str]:
            given = given[0] if isinstance(given, list | tuple) else given
            own = getattr(given, "columns", [name] if (name := getattr(given, "name", None)) else None)
            usual = [letter] if size == 1 else [f"{letter}{k + 1}" for k in range(size)]
            return usual if own is None else [str(each) for each in own]

        self.input_names_, self.output_names_ = names(u, "u", first[0].shape[1]), names(y, "y", first[1].shape[1])
        self.flat_output_ = np.ndim(y[0] if is_several(y) else y) == 1
        self.n_features_in_ = len(self.input_names_)

    def _blank(self, recordings: list[Recording]) -> Ensemble:
        """The scalings, without members."""
        difference = needs_differences(recordings) if is_auto(self.difference) else flag("difference", self.difference)
        signals = (
            np.vstack([u for u, _ in recordings]),
            np.vstack([np.diff(y, int(difference), axis=0) for _, y in recordings]),
        )
        if len(signals[1]) < 3:
            raise DataError(f"The recording has {count(len(signals[1]), 'usable sample')}. Use a longer one.")
        inputs, outputs = (
            standard_scaling(each, np.ones(len(each)), tame=False)
            if flag("scale", self.scale)
            else Scaling.identity(each.shape[1])
            for each in signals
        )
        return Ensemble((), inputs, outputs, difference)

    def _train(
        self,
        shapes: list[Recurrence],
        recordings: list[Recording],
        blank: Ensemble,
        effort: float,
        workers: Workers,
        stage: str,
        starts: list[Array] | None = None,
    ) -> list[tuple[Member, Run]]:
        horizon: Any = self.horizon
        if isinstance(horizon, str):
            horizon = 1 if one_of("horizon", horizon, ("auto", "free")) == "auto" and not self.input_names_ else None
        trainer, seed = as_trainer(self.trainer), seed_from(self.random_state)
        steps = self.max_iter if self.max_iter is not None or trainer else int(60 * effort)
        unit, stopping = float(np.mean(blank.output_scaling.unit**2)), Stopping(steps, self.tol)
        horizon = None if horizon is None else whole("horizon", horizon)
        plan = Plan(horizon, trainer, checked_decay(self.weight_decay), stopping, unit)
        tracks = {lead: Track.of(recordings, lead) for lead in {form.lead for form in shapes}}

        def job_for(k: int) -> partial[tuple[Member, Run]]:
            start = starts[k] if starts else self._start_weights(shapes[k])
            return partial(learn, shapes[k], tracks[shapes[k].lead], plan, [seed, k], start)

        return workers.spread(stage, job_for, range(len(shapes)))

    def _pilot(
        self,
        candidates: list[Recurrence],
        blank: Ensemble,
        earlier: list[Recording],
        stretches: list[Stretch],
        workers: Workers,
    ) -> list[Recurrence]:
        """Train on the earlier time, score on the later, and return the forms that did best there."""
        room, brief = _PILOT_SAMPLES, []
        for inputs, outputs in reversed(earlier):
            if room > 0:
                brief.append((inputs[-room:], outputs[-room:]))
            room -= len(outputs)
        repeats = (3 if room > 3000 else 1) if is_auto(self.hidden) else 1
        shapes = [form for form in candidates for _ in range(repeats)]
        trained = [member for member, _ in self._train(shapes, brief, blank, 0.7, workers, "Trying lags and sizes")]
        teams = [tuple(trained[first : first + repeats]) for first in range(0, len(trained), repeats)]
        results = [traces(replace(blank, members=team), stretches) for team in teams]
        spread = results[0].truth.std(axis=0) + 1e-100
        errors = np.array(
            [np.mean(each.error(each.free_run if self.input_names_ else each.one_step) / spread) for each in results]
        )
        # A short stretch cannot tell forms apart, so more of them are kept.
        most, margin = (3, 1.15) if len(results[0].truth) >= 1000 or not self.input_names_ else (6, 1.5)
        best = [k for k in np.argsort(errors, kind="stable")[:most] if not errors[k] > margin * np.nanmin(errors)]
        pilot = replace(blank, members=sum((teams[k] for k in best), ()))
        arx = forms.narx((len(self.input_names_), len(self.output_names_)), *best_linear_lags(earlier), 0)
        weights = linear_start(arx, Track.of(earlier, arx.lead), np.random.default_rng(0))
        linear = replace(blank, members=(Member(arx, weights),))
        self.traces_, self.spread_ = traces(pilot, stretches), errors_by_horizon(pilot, stretches)
        self.held_out_ = TimeScores.of(self.traces_, traces(linear, stretches))
        return [candidates[k] for k in best]

    def _signals(self, u: Any, y: Any, n_samples: int | None = None) -> Recording:
        """Frames are matched by name."""
        check_is_fitted(self)
        u, y = (
            given[names] if set(names) <= set(getattr(given, "columns", [0])) and names else given
            for given, names in ((u, self.input_names_), (y, self.output_names_))
        )
        outputs = as_signal(np.zeros((0, len(self.output_names_))) if y is None else y, "y", len(self.output_names_))
        if u is None and self.input_names_:
            raise DataError(f"This model needs its inputs, u: {', '.join(self.input_names_)}.")
        u = np.zeros((len(outputs) + (n_samples or 0), 0)) if u is None else u
        return as_signal(u, "u", len(self.input_names_)), outputs

    def _shaped(self, values: Array) -> Array:
        return values[:, 0] if self.flat_output_ else values

    def simulate(self, u: Any, y_start: Any = None) -> Array:
        """Free run: a row for each row of `u`, the first len(y_start) being the given ones."""
        inputs, given = self._signals(u, y_start)
        if len(given) > len(inputs):
            raise DataError(f"y_start has {len(given):,} samples, more than u's {len(inputs):,}.")
        state = self.ensemble_.start((inputs[: len(given)], given))
        return self._shaped(np.vstack([given, self.ensemble_.advance(inputs[len(given) :], state, len(given))[0]]))

    def predict(self, u: Any, y: Any = None, horizon: int = 1) -> Array:
        """Row t predicts y[t] from the inputs up to t and the outputs up to t − horizon.

        The first `horizon` rows have no such outputs, and are the given ones. Without `y` this is `simulate`.
        """
        if y is None:
            return self.simulate(u)
        (inputs, outputs), horizon = self._signals(u, y), whole("horizon", horizon)
        if len(inputs) != len(outputs):
            raise DataError(
                f"u has {count(len(inputs), 'sample')} and y has {len(outputs):,}. They must be equally long."
            )
        firsts = np.arange(1, len(outputs) - horizon + 1)
        blocks = np.array_split(firsts, len(firsts) * horizon // 2**20 + 1)
        ahead = [self.ensemble_.ahead((inputs, outputs), block, horizon)[:, -1] for block in blocks]
        return self._shaped(np.vstack([outputs[:horizon], *ahead]))

    def forecast(self, y: Any, steps: int, u: Any = None) -> Array:
        """The `steps` samples after `y`. `u` covers both: len(y) + steps samples."""
        inputs, past = self._signals(u, y, whole("steps", steps))
        if len(inputs) != len(past) + steps:
            raise DataError(
                f"u must cover the past and the future: {len(past) + steps:,} samples, not {len(inputs):,}."
            )
        return self.simulate(inputs, past)[len(past) :]

    def forecast_interval(self, y: Any, steps: int, u: Any = None, level: float = 0.95) -> Array:
        """Steps × (lower, upper), or steps × outputs × (lower, upper), from the held-out errors at each horizon."""
        middle = self.forecast(y, steps, u)
        if self.spread_ is None or self.held_out_ is None:
            raise ParameterError(
                "Intervals need held-out time. Fit with validation_fraction above 0, on 40 samples or more."
            )
        horizons, known = np.arange(1, steps + 1)[:, None], len(self.spread_)
        spread = self.spread_[np.minimum(horizons[:, 0], known) - 1]
        if self.ensemble_.difference:  # errors add up, at least as a random walk's do
            spread = np.maximum(
                spread * np.sqrt(np.maximum(horizons / known, 1)), self.spread_[0] * np.sqrt(horizons) / 2
            )
        # Forecasts that overlap share their errors, so a long horizon has few independent ones.
        freedom = np.maximum(self.held_out_.n_samples / np.minimum(horizons, known), 3)
        half = self._shaped(spread * stdtrit(freedom, 0.5 + number("level", level, high=1) / 2))
        return np.stack([middle - half, middle + half], axis=-1)

    def start(self, u: Any = None, y: Any = None) -> History:
        """The state after this past, for `step`; without one, at rest."""
        check_is_fitted(self)
        inputs, outputs = self._signals(np.zeros((0, len(self.input_names_))) if u is None and y is None else u, y)
        if len(inputs) != len(outputs):
            raise DataError("The past needs as many samples of u as of y.")
        return self.ensemble_.start((inputs, outputs))

    def step(self, u: Any, state: History) -> tuple[Any, History]:
        """One sample of free run: the output and the next state. Neither the model nor `state` is changed."""
        inputs = as_signal(np.reshape([] if u is None else u, (1, -1)), "u", len(self.input_names_))
        outputs, state = self.ensemble_.advance(inputs, state)
        return self._shaped(outputs)[0], state

    def check_state(self) -> None:
        self.ensemble_.advance(np.zeros((1, len(self.input_names_))), self.start(), None)

    def describe(self) -> str:
        members = self.ensemble_.members
        shapes = "; ".join(dict.fromkeys(member.form.label for member in members))
        name = type(self).__name__
        who = f"The median of {len(members)} {name} networks" if members[1:] else f"One {name} network"
        changes = " It models the changes from sample to sample, and sums them." if self.ensemble_.difference else ""
        stop = f"Training stopped after {count(self.n_iter_, 'step')}: {STOP_WORDS[self.stop_reason_]}."
        given = self.stop_reason_ == StopReason.GIVEN
        return paragraph(f"{who} ({shapes}).{changes} {'Its weights were given, not trained.' if given else stop}")

    def summary(self) -> Text:
        check_is_fitted(self)
        none = "No held-out score: no time was set aside."
        score = self.held_out_.describe(self.output_names_) if self.held_out_ else none
        return Text(f"{score}\n\n{self.describe()}")


def _split(recordings: list[Recording], fraction: float) -> tuple[list[Recording], list[Stretch]]:
    """The last share of the time is held out, up to 10,000 samples: whole recordings, then the end of one."""
    total = sum(len(outputs) for _, outputs in recordings)
    wanted = min(int(fraction * total), 10_000) * (total >= 40)
    training: list[Recording] = []
    stretches: list[Stretch] = []
    for inputs, outputs in reversed(recordings):
        first = max(len(outputs) - wanted, 0)
        if first:
            training.insert(0, (inputs[:first], outputs[:first]))
        if (lead := max(first, min(len(outputs) // 4, 50), 1)) < len(outputs):
            stretches.insert(0, Stretch((inputs, outputs), lead))
        wanted -= len(outputs) - first
    return training, stretches
