"""How a dynamic model does on held-out time."""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array
from shoal.common.text import paragraph
from shoal.dynamic.ensemble import Ensemble
from shoal.dynamic.recordings import Recording
from shoal.validation.summary import figure, table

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
    truth: Array
    one_step: Array
    free_run: Array
    last_value: tuple[Array, Array]  # what repeating it predicts, one step ahead and in free run

    def error(self, predictions: Array) -> Array:
        return np.sqrt(np.mean((predictions - self.truth).clip(-1e100, 1e100) ** 2, axis=0))


def traces(ensemble: Ensemble, stretches: list[Stretch]) -> Traces:
    parts = []
    for stretch in stretches:
        (inputs, outputs), first = stretch.recording, stretch.first
        times = np.arange(first, len(outputs))
        length = len(times) if inputs.shape[1] else min(FORECAST_STEPS, len(times))
        starts = np.minimum(times[::length], len(outputs) - length)
        free_run = np.empty_like(outputs)
        free_run[starts[:, None] + np.arange(length)] = ensemble.ahead(stretch.recording, starts, length)
        held = np.empty_like(outputs)
        held[starts[:, None] + np.arange(length)] = outputs[starts - 1, None]
        one_step = ensemble.ahead(stretch.recording, times, 1)[:, 0]
        parts.append((inputs[first:], outputs[first:], one_step, free_run[first:], outputs[times - 1], held[first:]))
    inputs, truth, one_step, free_run, previous, held = map(np.vstack, zip(*parts, strict=True))
    return Traces(inputs, truth, one_step, free_run, (previous, held))


def errors_by_horizon(ensemble: Ensemble, stretches: list[Stretch]) -> Array:
    """Horizons × outputs: the RMSE of forecasts from many starts, made never to fall with the horizon."""
    length = int(np.clip(max(len(each.recording[1]) - each.first for each in stretches) // 3, 1, HORIZONS))
    errors = []
    for stretch in stretches:
        outputs = stretch.recording[1]
        starts = np.arange(stretch.first, len(outputs) - length + 1)[:: len(outputs) // 2000 + 1]
        errors.append(ensemble.ahead(stretch.recording, starts, length) - outputs[starts[:, None] + np.arange(length)])
    return np.maximum.accumulate(np.sqrt((np.vstack(errors).clip(-1e100, 1e100) ** 2).mean(axis=0)), axis=0)


@dataclass(frozen=True)
class TimeScores:
    """RMSE for each output, by predictor: "model", "linear" (ARX) and "last_value"."""

    n_samples: int
    has_inputs: bool
    one_step: dict[str, list[float]]
    free_run: dict[str, list[float]]

    @classmethod
    def of(cls, model: Traces, linear: Traces) -> "TimeScores":
        one_step, free_run = (
            {
                name: model.error(values).tolist()
                for name, values in zip(("model", "linear", "last_value"), three, strict=True)
            }
            for three in (
                (model.one_step, linear.one_step, model.last_value[0]),
                (model.free_run, linear.free_run, model.last_value[1]),
            )
        )
        return cls(len(model.truth), bool(model.inputs.shape[1]), one_step, free_run)

    def rows(self, names: list[str]) -> list[list[str]]:
        kinds = {
            "One step": self.one_step,
            "Free run" if self.has_inputs else f"Up to {FORECAST_STEPS} steps": self.free_run,
        }
        return [["RMSE", "Model", "Linear ARX", "Last value"]] + [
            [
                f"{kind} of {name}" if len(names) > 1 else kind,
                *(figure("rmse", errors[k]) for errors in scores.values()),
            ]
            for kind, scores in kinds.items()
            for k, name in enumerate(names)
        ]

    def verdict(self) -> str:
        model, linear, last = (
            np.add(errors, 1e-300) for errors in (self.free_run if self.has_inputs else self.one_step).values()
        )
        what, margin = "free-run" if self.has_inputs else "one-step", 1 - max(0.03, 3 / self.n_samples)
        steps = {
            name: np.mean(np.add(errors, 1e-300) / np.add(self.one_step["last_value"], 1e-300))
            for name, errors in self.one_step.items()
        }
        if min(steps["model"], steps["linear"]) > margin and (
            not self.has_inputs or min(np.mean(model / last), np.mean(linear / last)) > 0.5
        ):
            return "Nothing beats repeating the last value: the series behaves like a random walk."
        if np.mean(model / last) > 1:
            return f"The model's {what} error is larger than that of repeating the last value."
        if (gain := 1 - np.mean(model / linear)) > 0.05:
            return f"The model's {what} error is {min(gain, 0.99):.0%} below a linear model's."
        if gain > -0.05:
            return "The model is about as good as a linear one."
        return f"A linear model has the lower {what} error."

    def method(self) -> str:
        return (
            f"Scored on the last {self.n_samples:,} samples, by networks trained on the time before them. Lags and "
            "size "
            "were chosen there too, where not given, and the final model was then trained on all samples."
        )

    def describe(self, names: list[str]) -> str:
        return "\n".join(
            ["Held-out score", table(self.rows(names), "<>>>"), paragraph(f"{self.verdict()} {self.method()}")]
        )
