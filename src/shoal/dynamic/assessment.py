"""How a dynamic model does on held-out time."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.common.advice import Advice
from shoal.common.arrays import Array, Mask
from shoal.common.text import paragraph
from shoal.dynamic.ensemble import Ensemble
from shoal.dynamic.forecaster import Forecaster
from shoal.dynamic.recordings import Recording, held
from shoal.validation.summary import figure, table

Runner = Ensemble | Forecaster
HORIZONS = 50  # over which errors are measured for the intervals
FORECAST_STEPS = 10  # the "free run" of a series without inputs, which has nothing to hold it on course


@dataclass(frozen=True, eq=False)
class Stretch:
    """A recording whose samples from `first` on were not trained on."""

    recording: Recording
    first: int


@dataclass(frozen=True, eq=False)
class Traces:
    """Over the held-out stretches, end to end."""

    inputs: Array
    truth: Array  # NaN where it was not measured
    one_step: Array
    free_run: Array
    last_value: tuple[Array, Array]  # what repeating it predicts, one step ahead and in free run

    last_season: tuple[Array, Array] | None = None  # likewise

    def error(self, predictions: Array, rows: Mask | slice = slice(None)) -> Array:
        return _root_mean_square((predictions - self.truth)[rows], np.isnan(self.truth[rows]))

    def mixed_with(self, other: "Traces", share: Array | float) -> "Traces":
        """With this `share` of the other's predictions."""
        one_step, free_run = (
            np.where(share == 1, b, a + share * np.nan_to_num(b - a).clip(-1e100, 1e100))
            for a, b in [(self.one_step, other.one_step), (self.free_run, other.free_run)]
        )
        return replace(self, one_step=one_step, free_run=free_run)


def _root_mean_square(errors: Array, unknown: Mask) -> Array:
    squares = np.where(unknown, 0, errors.clip(-1e100, 1e100)) ** 2
    return np.sqrt(squares.sum(axis=0) / np.maximum((~unknown).sum(axis=0), 1))


def traces(runner: Runner, stretches: list[Stretch], season: int = 0) -> Traces:
    """With a `season`, or without inputs, the free run is begun anew after a while."""
    parts = []
    for stretch in stretches:
        (inputs, outputs), first = stretch.recording, stretch.first
        times, known = np.arange(first, len(outputs)), held(outputs)
        length = min(forecast_steps(season) if season or not inputs.shape[1] else len(times), len(times))
        starts = np.minimum(times[::length], len(outputs) - length)
        places, runs = starts[:, None] + np.arange(length), np.empty((3, *outputs.shape))
        runs[0, places] = runner.ahead(stretch.recording, starts, length)
        runs[1, places] = known[starts - 1, None]
        runs[2, places] = known[(starts[:, None] - season + np.arange(length) % max(season, 1)).clip(0)]
        one_step = runner.ahead(stretch.recording, times, 1)[:, 0]
        naive = known[times - 1], runs[1, first:], known[(times - season).clip(0)], runs[2, first:]
        parts.append((inputs[first:], outputs[first:], one_step, runs[0, first:], *naive))
    inputs, truth, one_step, free_run, *others = map(np.concatenate, zip(*parts, strict=True))
    return Traces(inputs, truth, one_step, free_run, (others[0], others[1]), (others[2], others[3]) if season else None)


def forecast_steps(season: int) -> int:
    return min(max(season, FORECAST_STEPS), 24)


def errors_by_horizon(runner: Runner, stretches: list[Stretch], *, relative: bool = False) -> list[Array]:
    """Horizons × outputs: the RMSE of forecasts from many starts, made never to fall; and if `relative`, of logs."""
    length = min(max(max(len(each.recording[1]) - each.first for each in stretches) // 3, 1), HORIZONS)
    errors, unknown = [], []
    for stretch in stretches:
        (inputs, outputs), size = stretch.recording, len(stretch.recording[1])
        if len(starts := np.arange(size - 1, stretch.first - 1, -(size // 2000 + 1))[::-1]):
            # The latest forecasts run past the end, and count as far as they can be checked.
            inputs = np.vstack([inputs, inputs[-1:].repeat(length, axis=0)])
            said = runner.ahead(
                (inputs, np.vstack([outputs, held(outputs)[-1:].repeat(length, axis=0)])), starts, length
            )
            truth = np.vstack([outputs, np.full((length, outputs.shape[1]), np.nan)])[
                starts[:, None] + np.arange(length)
            ]
            errors.append([said - truth, np.log(np.maximum(said / truth, 0.01))] if relative else [said - truth])
            unknown.append(np.isnan(truth))
    gaps = np.vstack(unknown)
    return [np.maximum.accumulate(_root_mean_square(np.vstack(own), gaps)) for own in zip(*errors, strict=True)]


@dataclass(frozen=True)
class TimeScores:
    """RMSE for each output, by predictor: "model", "linear" (ARX), "last_value", and with a season "last_season"."""

    n_samples: int
    has_inputs: bool
    one_step: dict[str, list[float]]
    free_run: dict[str, list[float]]
    season: int = 0
    n_measured: int | None = None  # of the samples, those with an output, if some have none

    @classmethod
    def of(cls, model: Traces, linear: Traces, season: int = 0) -> "TimeScores":
        pairs = {"model": (model.one_step, model.free_run), "linear": (linear.one_step, linear.free_run)}
        pairs |= {"last_value": model.last_value} | ({"last_season": model.last_season} if model.last_season else {})
        one_step, free_run = ({name: model.error(pair[k]).tolist() for name, pair in pairs.items()} for k in (0, 1))
        is_measured = ~np.isnan(model.truth).all(axis=1)
        n_measured = None if is_measured.all() else int(is_measured.sum())
        return cls(len(model.truth), bool(model.inputs.shape[1]), one_step, free_run, season, n_measured)

    @property
    def run_name(self) -> str:
        is_free = self.has_inputs and not self.season
        return "Free run" if is_free else f"Up to {min(forecast_steps(self.season), self.n_samples)} steps"

    def rows(self, names: list[str]) -> list[list[str]]:
        kinds = {"One step": self.one_step, self.run_name: self.free_run}
        return [["RMSE", "Model", "Linear ARX", "Last value", *["Last season"] * bool(self.season)]] + [
            [
                f"{kind} of {name}" if len(names) > 1 else kind,
                *(figure("rmse", errors[k]) for errors in scores.values()),
            ]
            for kind, scores in kinds.items()
            for k, name in enumerate(names)
        ]

    def verdict(self) -> str:
        scores = self.free_run if self.has_inputs or self.season else self.one_step
        model, linear, last, *seasonal = (np.add(errors, 1e-300) for errors in scores.values())
        if seasonal:
            gain = 1 - np.mean(model / seasonal[0])
            rival = _linear_lead("On these samples a linear model's error", linear / model)
            if abs(gain) < 0.05:
                return f"The model is about as good as repeating the last season.{rival}"
            way = f"{min(gain, 0.99):.0%} below" if gain > 0 else f"{-gain:.0%} above"
            return f"The model's error is {way} that of repeating the last season.{rival}"
        what, margin = "free-run" if self.has_inputs else "one-step", 1 - max(0.03, 3 / self.n_samples)
        steps = {
            name: np.mean(np.add(errors, 1e-300) / np.add(self.one_step["last_value"], 1e-300))
            for name, errors in self.one_step.items()
        }
        # A drift hardly shows in one step, but adds up in a free run.
        own, plain, held = (np.add(errors, 1e-300) for errors in self.free_run.values())
        ahead = min(np.mean(own / held), np.mean(plain / held))
        if min(steps["model"], steps["linear"]) > margin and ahead > (0.5 if self.has_inputs else 0.8):
            return "Nothing beats repeating the last value: the series behaves like a random walk."
        if np.mean(model / last) > 1:
            return f"The model's {what} error is larger than that of repeating the last value."
        if (gain := 1 - np.mean(model / linear)) > 0.05:
            rival = _linear_lead("Further ahead, a linear model's", plain / own)
            return f"The model's {what} error is {min(gain, 0.99):.0%} below a linear model's.{rival}"
        if gain > -0.05:
            return "The model is about as good as a linear one."
        return f"A linear model has the lower {what} error."

    def method(self) -> str:
        some = "" if self.n_measured is None else f"{self.n_measured:,} measured values in the "
        return (
            f"Scored on the {some}last {self.n_samples:,} samples, by models fitted to the time before them. So that "
            "choosing among them does not flatter the score, the choice for each half of those samples was made on the "
            "other half. The final model was then fitted to all samples."
        )

    def describe(self, names: list[str]) -> str:
        return "\n".join(
            [
                "Held-out score",
                table(self.rows(names), "<" + ">" * len(self.one_step)),
                paragraph(f"{self.verdict()} {self.method()}"),
            ]
        )


def _linear_lead(subject: str, ratios: Array) -> str:
    """A sentence, if a linear model's errors over the model's are clearly below 1."""
    lead = 1 - np.mean(ratios)
    return f" {subject} is {min(lead, 0.99):.0%} lower. {Advice.LINEAR}" if lead > 0.05 else ""
