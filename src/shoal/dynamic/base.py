"""What the dynamic estimators share: choosing a form on held-out time, and training a committee."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, count, suggest
from shoal.common.parameters import at_most, flag, networks, number, one_of, seed_from, whole
from shoal.common.text import Text, paragraph
from shoal.core.loss_names import as_loss
from shoal.core.losses import Loss, Squared
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.stopping import STOP_WORDS, StopReason, warn_about_stops
from shoal.dynamic import forms
from shoal.dynamic.assessment import Runner, Stretch, TimeScores, Traces, errors_by_horizon, traces
from shoal.dynamic.choosing import Choice, Contest, latest, split_in_time
from shoal.dynamic.ensemble import Ensemble
from shoal.dynamic.forecaster import Forecaster
from shoal.dynamic.learning import Member, Plan, learn, linear_start
from shoal.dynamic.logs import dead_times, unexplained, without_spikes
from shoal.dynamic.orders import Lags, best_linear_lags, find_seasons, is_nonlinear, needs_differences
from shoal.dynamic.recordings import Recording, Track, as_recordings, bridged, is_several
from shoal.dynamic.recurrence import Recurrence
from shoal.dynamic.running import FittedDynamics
from shoal.dynamic.smoothing import borne_out, seasonal_share
from shoal.dynamic.stamps import likely_seasons, on_calendar, sample_seconds
from shoal.feedforward.architecture import hidden_sizes, is_auto
from shoal.runtime.workers import Workers, start_workers
from shoal.training.config import checked_decay
from shoal.training.loop import Run, Stopping
from shoal.training.trainers.choice import as_trainer

_PILOT_SAMPLES, _STEP_WORK = 6000, 2.5e9
_MOST_AUTO_WEIGHTS = 1000  # of a form that is only one of the choices; a step costs their square


@dataclass(eq=False, repr=False)
class DynamicModel(FittedDynamics, ABC):
    """One recurrence with one hidden layer. A model says how it is wired.

    Parameters
    ----------
    hidden : "auto" or (int,)
        The units in the one hidden layer. "auto" tries sizes on held-out time and builds an ensemble.
    input_lags : "auto", int or list
        The input delays (a tapped delay line). A number n means 0 to n. "auto" tries several on held-out time.
    delay : "auto", int, list or dict
        Each input's dead time in samples, after which its lags are counted. "auto" finds it, unless lags are given.
    loss : str or Loss
        "squared", or against outliers in the outputs "huber", "absolute", "log_cosh" or "cauchy".
    n_networks : int or None
        The size of the ensemble, whose answer is the median. By default 4 to 16, or 1 if `hidden` is given.
    trainer : str or Trainer
        The optimizer; "auto" is Levenberg-Marquardt. Batch trainers get their gradient by backpropagation through time,
        "backprop" is real-time recurrent learning, and "kalman" is the extended Kalman filter. An object carries a
        learning rate, as in `shoal.Backprop(rate=0.01)`.
    weight_decay : "auto" or float
        L2 regularization. "auto" sets it by the Bayesian evidence, where that suits the trainer.
    max_iter : int or None
        The most steps on the longest stretches of free run. Each shorter stage gets half as many.
    tol : float
        The relative gain per step that counts as convergence.
    validation_fraction : float
        The last share of the time, on which lags and sizes are chosen and the score and intervals measured. The final
        model is trained on all.
    scale : bool
        Whether to standardize the inputs and outputs.
    """

    traces_ = cast(Traces | None, None)  # the held-out samples, which are not saved
    difference, horizon, warm_start, season = False, "free", False, False  # for models that have no such parameter
    hidden: Any = "auto"
    _: KW_ONLY
    delay: Any = "auto"
    loss: Any = "squared"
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
    def _candidates(
        self, channels: forms.Channels, recordings: list[Recording], linear: tuple[Lags, Lags]
    ) -> list[Recurrence]:
        """The forms to choose among, for these scaled recordings, whose best `linear` model has these lags."""

    @property
    def _chooses_lags(self) -> bool:
        """Whether the user has left the inputs' lags open."""
        return is_auto(vars(self).get("input_lags", "auto"))

    @property
    def _chooses_all(self) -> bool:
        """Whether a linear model or exponential smoothing may take the networks' place."""
        return False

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

        `u` is None for a series without inputs. A NaN marks a value that was not measured.
        """
        with self._all_or_nothing(), start_workers(self.n_jobs, self.verbose) as workers:
            u, y = on_calendar(u, y)
            recordings, remarks = as_recordings(u, y)
            self.learn_names(u, y, recordings[0])
            self.traces_ = None
            if flag("warm_start", self.warm_start) and (previous := getattr(self, "ensemble_", None)):
                runs = self._go_on(previous, recordings, workers)
            else:
                self.held_out_ = self.spread_ = self.relative_spread_ = self.forecaster_ = self.input_range_ = None
                self.remarks_, self.sample_seconds_ = remarks, sample_seconds(y[0] if is_several(y) else y)
                runs = self._fit_afresh(recordings, self._seasons(y, recordings), workers)
            inputs = np.vstack(
                [*(each for each, _ in recordings), *([] if self.input_range_ is None else [self.input_range_])]
            )
            self.input_range_ = np.array([inputs.min(axis=0), inputs.max(axis=0)])
        self.history_, self.n_iter_ = (runs[0].history, runs[0].n_iter) if runs else ({}, 0)
        reason = runs[0].stop_reason if runs else StopReason.CONVERGED
        self.stop_reason_ = (StopReason.INTERRUPTED if workers.interrupted.is_set() else reason).value
        warn_about_stops([self.stop_reason_], stacklevel=2)
        return self

    def _go_on(self, previous: Ensemble, recordings: list[Recording], workers: Workers) -> list[Run]:
        """The score and the intervals stay. Smoothing needs no update: it reads the past that it is given."""
        blank, members = self._continued(previous), previous.members
        self._learn_output_range(recordings, self.output_range_)
        self.remarks_ = ["The model has been updated since its score and intervals were measured."]
        scaled = [blank.for_training(pair) for pair in recordings]
        shapes, starts = [each.form for each in members], [each.weights for each in members]
        return self._keep(blank, self._train(shapes, scaled, blank, 1, workers, "Training", starts) if members else [])

    def _keep(self, blank: Ensemble, results: list[tuple[Member, Run]]) -> list[Run]:
        self.ensemble_ = replace(blank, members=tuple(member for member, _ in results))
        if self.forecaster_:
            self.forecaster_ = replace(self.forecaster_, networks=self.ensemble_ if results else None)
        return [run for _, run in results]

    def _fit_afresh(self, recordings: list[Recording], seasons: Lags, workers: Workers) -> list[Run]:
        if not seasons:
            recordings, counts = map(list, zip(*map(without_spikes, recordings), strict=True))
            words = (
                f"Treated {count(sum(counts), 'spike')} as missing: brief outliers in the outputs that the inputs do "
                "not explain."
            )
            self.remarks_ = [*(self.remarks_ or []), *[words] * any(counts)]
        self._learn_output_range(recordings)
        blank = self._blank(recordings, seasons)
        smooths = self._chooses_all and bool(seasons or not self.input_names_)
        fraction = number("validation_fraction", self.validation_fraction, high=1, closed=True)
        training, stretches = split_in_time(recordings, fraction, 6 if smooths else 40)
        earlier = [blank.for_training(pair) for pair in training]
        lags = best_linear_lags(earlier, seasons)
        linear = forms.narx(channels := (len(self.input_names_), len(self.output_names_)), *lags, 0)
        is_cyclic = len(lags[0]) > 1 and not (seasons or blank.difference) and sum(len(y) for _, y in earlier) >= 150
        tries_networks = not smooths or bool(self.input_names_) or is_cyclic or is_nonlinear(earlier, lags[0])
        candidates = _affordable(self._candidates(channels, earlier, lags)) if tries_networks else []
        choice, effort = Choice([len(candidates) // 2] * (not smooths), float(not smooths)), 1.0
        if stretches:
            smooth = Forecaster.fitted(training, seasons, blank.input_scaling) if smooths else None
            choice = self._pilot(
                candidates, linear, smooth, blank, earlier, stretches, max(seasons, default=0), workers
            )
            assert self.traces_
            # Where there is next to no noise, longer training goes on gaining.
            left = self.traces_.error(self.traces_.free_run) / (np.nanstd(self.traces_.truth, axis=0) + 1e-300)
            effort = 2.5 if left.max() < 0.03 else 1
        if choice.share < 1:
            self.forecaster_ = replace(Forecaster.fitted(recordings, seasons, blank.input_scaling), share=choice.share)
        if not choice.share:
            return self._keep_smoothing(blank, recordings, bool(stretches))
        scaled = [blank.for_training(pair) for pair in recordings]
        shapes = self._committee([candidates[k] for k in choice.teams] or [linear], recordings)
        # A step costs about the square of the weights for each sample.
        most = max(
            int(min(_STEP_WORK / form.n_weights / (form.n_weights + 3 * form.n_states) for form in shapes)), 15_000
        )
        if is_auto(self.hidden) and sum(len(y) for _, y in scaled) > 1.5 * most:
            scaled = latest(scaled, most)
            self.remarks_ = [*(self.remarks_ or []), f"Networks so large were trained on the last {most:,} samples."]
        horizon = None if choice.teams else 1
        return self._keep(blank, self._train(shapes, scaled, blank, effort, workers, "Training", horizon=horizon))

    def _keep_smoothing(self, blank: Ensemble, recordings: list[Recording], has_score: bool) -> list[Run]:
        """It has so few settings that its errors can be measured on most of the series."""
        assert self.forecaster_
        season = max(self.forecaster_.seasons, default=0)
        firsts = [max(len(y) // 4, min(2 * season, len(y) - 4), len(y) - 1000, 2) for _, y in recordings]
        if has_score and (
            stretches := [Stretch(*each) for each in zip(recordings, firsts, strict=True) if len(each[0][1]) > each[1]]
        ):
            self._measure_spread(self.forecaster_, stretches)
        return self._keep(blank, [])

    def _measure_spread(self, runner: Runner, stretches: list[Stretch]) -> None:
        is_positive = not self.input_names_ and all(np.nanmin(each.recording[1]) > 0 for each in stretches)
        spreads = errors_by_horizon(runner, stretches, relative=is_positive)
        self.spread_, self.relative_spread_ = spreads[0], spreads[1] if is_positive else None
        if self.relative_spread_ is not None:  # they stay unless errors plainly do not grow with the level
            logs = np.log(np.vstack([each.recording[1][each.first :] for each in stretches]))
            if (self.relative_spread_[0] * np.exp(np.nanmean(logs, axis=0)) > 1.2 * self.spread_[0]).any():
                self.relative_spread_ = None

    def _seasons(self, y: Any, recordings: list[Recording]) -> Lags:
        given: Any = self.season
        if not is_auto(given):
            listed = (
                []
                if given is None or given is False
                else given
                if np.iterable(given) and not isinstance(given, str)
                else [given]
            )
            seasons = tuple(sorted({at_most("season", each, 10_000) for each in listed} - {1}))
            if seasons and (longest := max(len(y) for _, y in recordings)) < seasons[-1] + 4:
                raise DataError(f"A season of {seasons[-1]:,} needs more than {longest:,} samples. Give season=False.")
            inputs, outputs = max(recordings, key=lambda pair: len(pair[1]))
            kept = seasons if inputs.shape[1] else borne_out(outputs[:, 0], seasons)
            words = [f"The data shows no seasonality of period {each}." for each in seasons if each not in kept]
            self.remarks_ = [*(self.remarks_ or []), *words]
            return kept
        inputs, outputs = max(recordings, key=lambda pair: len(pair[1]))
        if len(outputs) < 8 or np.isnan(outputs).mean() > 0.3 or not np.nanstd(outputs[:, 0]):
            return ()
        likely = likely_seasons(getattr(y[0] if is_several(y) else y, "index", None))
        if not inputs.shape[1]:
            return find_seasons(outputs[:, 0], likely)
        # A season that the inputs bring with them is none of the output's own.
        left = unexplained(inputs, outputs[:, 0])
        own = (
            find_seasons(left, likely)
            if self._chooses_all and np.nanvar(left) > 0.02 * np.nanvar(outputs[:, 0])
            else ()
        )
        return own if own and 4 * own[0] <= len(left) and seasonal_share(left, own) > 0.3 else ()

    def _continued(self, previous: Ensemble) -> Ensemble:
        channels = len(previous.input_scaling.unit), len(previous.output_scaling.unit)
        if channels != (len(self.input_names_), len(self.output_names_)):
            raise DataError(
                f"warm_start continues a model of {count(channels[0], 'input')} and {count(channels[1], 'output')}. "
                "Give as many, or set warm_start=False."
            )
        return replace(previous, members=())

    def _committee(self, chosen: list[Recurrence], recordings: list[Recording]) -> list[Recurrence]:
        """A form for each member."""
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

    def _blank(self, recordings: list[Recording], seasons: Lags) -> Ensemble:
        """The scalings and delays, without members."""
        difference = needs_differences(recordings) if is_auto(self.difference) else flag("difference", self.difference)
        signals = (
            np.vstack([u for u, _ in recordings]),
            np.vstack([np.diff(bridged(y), int(difference), axis=0) for _, y in recordings]),
        )
        if len(signals[1]) < 3:
            raise DataError(f"The recording has {count(len(signals[1]), 'usable sample')}. Use a longer one.")
        inputs, outputs = (
            standard_scaling(each, np.ones(len(each)), tame=False)
            if flag("scale", self.scale)
            else Scaling.identity(each.shape[1])
            for each in signals
        )
        given, n_inputs = self.delay, len(self.input_names_)
        if is_auto(given):
            self.dead_times_ = dead_times(recordings) if self._chooses_lags and not seasons else (0,) * n_inputs
            # An estimate may be a little late, and the lags that follow cover one that is early.
            return Ensemble((), inputs, outputs, difference, tuple(max(each - 2, 0) for each in self.dead_times_))
        if isinstance(given, Mapping):
            if unknown := given.keys() - set(self.input_names_):
                name = unknown.pop()
                raise ParameterError(f"delay names {name!r}, which is no input. {suggest(name, self.input_names_)}")
            given = [given.get(name, 0) for name in self.input_names_]
        if len(listed := list(given) if np.ndim(given) else [given or 0] * n_inputs) != n_inputs:
            raise ParameterError(f"delay must be 'auto', a number of samples, or one for each of {n_inputs} inputs.")
        self.dead_times_ = tuple(at_most("delay", each, 10_000, least=0) for each in listed)
        if (longest := max(len(y) for _, y in recordings)) < 2 * max(self.dead_times_, default=0):
            raise DataError(f"A delay of {max(self.dead_times_):,} needs twice as many samples, not {longest:,}.")
        return Ensemble((), inputs, outputs, difference, self.dead_times_)

    def _train(
        self,
        shapes: list[Recurrence],
        recordings: list[Recording],
        blank: Ensemble,
        effort: float,
        workers: Workers,
        stage: str,
        starts: list[Array] | None = None,
        horizon: Any = None,
    ) -> list[tuple[Member, Run]]:
        horizon = horizon or self.horizon
        if isinstance(horizon, str):
            horizon = 1 if one_of("horizon", horizon, ("auto", "free")) == "auto" and not self.input_names_ else None
        trainer, seed = as_trainer(self.trainer), seed_from(self.random_state)
        steps = self.max_iter if self.max_iter is not None or trainer else int(60 * min(effort, 1))
        finish = max(effort, 1) if self.max_iter is None else 1
        unit, stopping = float(np.mean(blank.output_scaling.unit**2)), Stopping(steps, self.tol)
        horizon = None if horizon is None else whole("horizon", horizon)
        plan = Plan(
            horizon, trainer, checked_decay(self.weight_decay), stopping, unit, finish, self._robust_loss(blank)
        )
        tracks = {lead: Track.of(recordings, lead) for lead in {form.lead for form in shapes}}

        def job_for(k: int) -> partial[tuple[Member, Run]]:
            start = starts[k] if starts else self._start_weights(shapes[k])
            return partial(learn, shapes[k], tracks[shapes[k].lead], plan, [seed, k], start)

        return workers.spread(stage, job_for, range(len(shapes)))

    def _robust_loss(self, blank: Ensemble) -> Loss | None:
        if type(loss := as_loss(self.loss)) is Squared:
            return None
        if not loss.robust or loss.own_score:
            raise ParameterError(f"loss must be 'squared', 'huber', 'absolute', 'log_cosh' or 'cauchy', not {loss}.")
        has_width = getattr(loss, "width", None) is not None
        return loss.rescaled(blank.output_scaling, lambda: np.ones(1)) if has_width else loss

    def _pilot(
        self,
        candidates: list[Recurrence],
        arx: Recurrence,
        smooth: Forecaster | None,
        blank: Ensemble,
        earlier: list[Recording],
        stretches: list[Stretch],
        season: int,
        workers: Workers,
    ) -> Choice:
        """Train on the earlier time, score on the later, and say what did best there."""
        brief = latest(earlier, _PILOT_SAMPLES)
        repeats = 3 if is_auto(self.hidden) and sum(len(y) for _, y in earlier) < _PILOT_SAMPLES / 2 else 1
        shapes = [form for form in candidates for _ in range(repeats)]
        results = self._train(shapes, brief, blank, 0.7, workers, "Trying lags and sizes") if shapes else []
        teams = [tuple(one for one, _ in results[first : first + repeats]) for first in range(0, len(shapes), repeats)]
        linear = (Member(arx, linear_start(arx, Track.of(earlier, arx.lead), np.random.default_rng(0))),)
        *own, plain = (traces(replace(blank, members=team), stretches, season) for team in (*teams, linear))
        smoothed = traces(smooth, stretches, season) if smooth else None
        # Least squares on the straight lines across many gaps is no model.
        admits_linear = self._chooses_all and bool(np.isnan(plain.truth).mean() < 0.3 or not own)
        choice, self.traces_ = Contest(own, plain, smoothed, admits_linear, bool(self.input_names_)).outcome()
        self.held_out_ = TimeScores.of(self.traces_, plain, season)
        if choice.share:
            pilot = replace(blank, members=sum((teams[k] for k in choice.teams), ()) or linear)
            mixed = replace(smooth, networks=pilot, share=choice.share) if smooth and choice.share < 1 else pilot
            self._measure_spread(mixed, stretches)
        return choice

    def describe(self) -> str:
        smoothing = self.forecaster_.describe() if self.forecaster_ else ""
        if not (members := self.ensemble_.members):
            return paragraph(smoothing)
        shapes = "; ".join(dict.fromkeys(member.form.label for member in members))
        name = type(self).__name__
        who = f"The median of {len(members)} {name} networks" if members[1:] else f"One {name} network"
        changes = " It models the differences between samples, and sums them." if self.ensemble_.difference else ""
        stop = f"Training stopped after {count(self.n_iter_, 'step')}: {STOP_WORDS[self.stop_reason_]}."
        if not self.n_iter_ and self.stop_reason_ == StopReason.CONVERGED:
            stop = "The starting weights already had the least loss, and needed no training."
        given = self.stop_reason_ == StopReason.GIVEN
        late = [f"{name} {own:,}" for name, own in zip(self.input_names_, self.dead_times_ or (), strict=False) if own]
        changes += f" Dead times, in samples: {', '.join(late)}." * bool(late)
        how = "Its weights were given, not trained." if given else stop
        return paragraph(f"{smoothing} {who} ({shapes}).{changes} {how}".strip())

    def summary(self) -> Text:
        """The score on held-out time beside its baselines, what was built, and why training stopped."""
        check_is_fitted(self)
        none = "No held-out score: no samples were held out."
        score = self.held_out_.describe(self.output_names_) if self.held_out_ else none
        return Text(
            "\n\n".join([score, self.describe(), *(paragraph(f"Note: {each}") for each in self.remarks_ or ())])
        )


def _affordable(candidates: list[Recurrence]) -> list[Recurrence]:
    sizes = [int(form.present.sum()) * bool(form.n_hidden) for form in candidates]
    most = max(_MOST_AUTO_WEIGHTS, min(filter(None, sizes), default=0))
    return [form for form, size in zip(candidates, sizes, strict=True) if size <= most]
