"""Plots of a dynamic model, on the time that `fit` held out."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.signal import correlate

from shoal.common.errors import ParameterError, suggest
from shoal.common.registry import purpose_of
from shoal.dynamic.assessment import Traces
from shoal.plot.style import BLUE, GREY, MOST_POINTS, RED, axes, legend, text


def _held_out(model: Any, output: str | None) -> tuple[Traces, int]:
    if purpose_of(model) != "signals" or not model.traces_:
        raise ParameterError(
            "This needs a dynamic model fresh from fit, with held-out time. A saved one holds no samples."
        )
    if output is not None and output not in model.output_names_:
        raise ParameterError(f"The model has no output {output!r}. {suggest(output, model.output_names_)}")
    return model.traces_, 0 if output is None else model.output_names_.index(output)


def free_run(model: Any, *, output: str | None = None, ax: Axes | None = None) -> Axes:
    """The last 2,000 held-out samples, and the model's free run over them."""
    (traces, k), ax = _held_out(model, output), axes(ax, (8, 3.2))
    times = np.arange(len(traces.truth))[-MOST_POINTS:]
    lines = ax.plot(
        times, traces.truth[times, k], ".-" if np.isnan(traces.truth).any() else "-", color=GREY, linewidth=1
    )
    lines += ax.plot(times, traces.free_run[times, k], "--", color=BLUE, linewidth=1)
    run = model.held_out_.run_name.lower().replace("up to", "forecasts of")
    legend(ax, lines, ["measured", run])
    ax.set(xlabel="Held-out sample", ylabel=text(model.output_names_[k]), title="On held-out time")
    return ax


def residual_correlation(
    model: Any, *, with_input: str | None = None, output: str | None = None, lags: int = 30, ax: Axes | None = None
) -> Axes:
    """The held-out one-step errors' correlation with their own past or an input's, and the band of pure chance."""
    traces, k = _held_out(model, output)
    if with_input is not None and with_input not in model.input_names_:
        raise ParameterError(f"The model has no input {with_input!r}. {suggest(with_input, model.input_names_)}")
    errors = np.nan_to_num(traces.truth[:, k] - traces.one_step[:, k])
    other = errors if with_input is None else traces.inputs[:, model.input_names_.index(with_input)]
    errors, other = ((each - each.mean()) / (each.std() or 1) for each in (errors, other))
    shown, ax = np.arange(with_input is None, min(lags + 1, len(errors))), axes(ax)
    ax.bar(shown, correlate(errors, other)[len(errors) - 1 + shown] / len(errors), color=BLUE)
    ax.axhspan(-2 / np.sqrt(len(errors)), 2 / np.sqrt(len(errors)), color=RED, alpha=0.15, linewidth=0)
    past = "errors" if with_input is None else text(with_input, 18)
    ax.set(xlabel="Lag", ylabel="Correlation", title=f"Errors and past {past}")
    return ax
