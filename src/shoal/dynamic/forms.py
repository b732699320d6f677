"""The classical dynamic networks, each as a wiring of the one recurrence and a mask of its weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shoal.common.errors import ParameterError, count
from shoal.dynamic.recurrence import Recurrence

Channels = tuple[int, int]  # inputs, targets
Wire = tuple[int, int, float]  # state, signal, gain
MOST_WEIGHTS = 200_000


def _blank(
    channels: Channels, input_lags: Sequence[int], n_states: int, n_hidden: int, label: str, **settings: Any
) -> Recurrence:
    settings.setdefault("n_outputs", channels[1])
    settings |= {"wiring": np.zeros((0, 2), int), "gains": np.zeros(0), "present": np.zeros(0, bool), "label": label}
    form = Recurrence(channels[0], channels[1], tuple(input_lags), n_states, n_hidden, **settings)
    if form.n_weights > MOST_WEIGHTS:
        raise ParameterError(
            f"This makes {form.n_weights:,} weights, and the limit is {MOST_WEIGHTS:,}. Use fewer lags or units."
        )
    return replace(form, present=np.ones(form.n_weights, bool))


def _wired(form: Recurrence, wires: Sequence[Wire]) -> Recurrence:
    table = np.array([wire for wire in wires if wire[2]]).reshape(-1, 3)
    return replace(form, wiring=table[:, :2].astype(int), gains=table[:, 2].astype(float))


def _delay_line(first_signal: int, width: int, n_states: int) -> list[Wire]:
    return [(i, first_signal + i if i < width else 1 + i - width, 1) for i in range(n_states)]


def narx(
    channels: Channels,
    output_lags: Sequence[int],
    input_lags: Sequence[int],
    n_hidden: int,
    *,
    gated: bool = False,
    linear_inputs: bool = False,
) -> Recurrence:
    depth, n_targets = max(output_lags, default=0), channels[1]
    kinds = {"output": output_lags, "input": input_lags if channels[0] else ()}
    lags = [f"{what} lags {_ranges(own)}" for what, own in kinds.items() if own]
    label = f"{count(n_hidden, 'unit') if n_hidden else 'linear'}, {', '.join(lags)}"
    form = _blank(channels, input_lags, depth * n_targets, n_hidden, label, start="outputs", window=depth, gated=gated)
    first, second, _ = form.parts(form.present)
    unused = 1 + np.flatnonzero(~np.isin(np.arange(form.n_states) // n_targets + 1, output_lags))
    first[:, unused] = second[:, unused] = False
    second[:, form.n_z + n_hidden :] &= np.tile(second[0, 1 : form.n_z], n_hidden * gated)
    first[:, 1 + form.n_states :] = not linear_inputs
    return _wired(form, _delay_line(form.n_fed, n_targets, form.n_states))


def _ranges(lags: Sequence[int]) -> str:
    runs = np.split(lags, np.flatnonzero(np.diff(lags) > 1) + 1)
    return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def fir(channels: Channels, input_lags: Sequence[int], n_hidden: int, depth: int) -> Recurrence:
    label = f"{count(n_hidden, 'unit')}, filters of {len(input_lags)} and {depth + 1} taps"
    form = _blank(channels, input_lags, depth * n_hidden, n_hidden, label)
    form.parts(form.present)[0][:, 1 : 1 + form.n_states] = False
    return _wired(form, _delay_line(form.n_z, n_hidden, form.n_states))


def context(
    channels: Channels,
    n_hidden: int,
    input_lags: Sequence[int] = (0,),
    *,
    of_outputs: bool,
    memory: float,
    **settings: Any,
) -> Recurrence:
    """Elman's and Jordan's: context ← source + memory × context."""
    size = channels[1] if of_outputs else n_hidden
    form = _blank(channels, input_lags, size, n_hidden, f"{count(n_hidden, 'unit')}, context of {size}", **settings)
    if len(form.rest) not in (1, size):
        raise ParameterError(f"context_start must be one number or {size}, not {len(form.rest)}.")
    form.parts(form.present)[1][:, 1 : form.n_z] = False
    source = form.n_fed if of_outputs else form.n_z
    return _wired(form, [(i, source + i, 1) for i in range(size)] + [(i, 1 + i, memory) for i in range(size)])


def feedback(channels: Channels, n_hidden: int, mask: Any) -> Recurrence:
    """mask[i, j] says whether unit j's last activity feeds unit i. Hidden units come first, then the outputs."""
    size = n_hidden + channels[1]
    form = _blank(channels, [0], size, n_hidden, f"{count(n_hidden, 'unit')}, {count(mask.sum(), 'feedback link')}")
    first, second, _ = form.parts(form.present)
    first[:, 1 : 1 + size], second[:, 1 : 1 + size] = mask[:n_hidden], mask[n_hidden:]
    return _wired(form, [(i, form.n_z + i, float(mask[:, i].any())) for i in range(size)])


def state_space(channels: Channels, n_states: int, n_hidden: int, window: int, step: float) -> Recurrence:
    """state ← state + step × network(state, input). The outputs are the network's too."""
    label, n_targets = f"{count(n_states, 'state')}, {count(n_hidden, 'unit')}", channels[1]
    form = _blank(
        channels, [0], n_states, n_hidden, label, n_outputs=n_targets + n_states, start="encoder", window=window
    )
    return _wired(
        form,
        [(i, 1 + i, 1) for i in range(n_states)] + [(i, form.n_fed + n_targets + i, step) for i in range(n_states)],
    )
