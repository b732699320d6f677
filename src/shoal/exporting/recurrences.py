"""The graph of a dynamic model's one step.

The state holds: 1 until the first sample; the last output; the recent inputs and outputs, scaled and latest first;
and each member's own state.
"""

from typing import Any

import numpy as np

from shoal.common.errors import ParameterError
from shoal.core.graph import Node, affine, constant, join, logistic
from shoal.dynamic.learning import Member
from shoal.exporting.program import Stepper


def _member_step(member: Member, state: Any, inputs: Node) -> tuple[Node, Node]:
    """The member's outputs and next state. `inputs` holds the latest sample first."""
    form = member.form
    first, second, _ = form.parts(member.weights)
    features = inputs[np.add.outer(np.array(form.input_lags, int) * form.n_inputs, np.arange(form.n_inputs)).ravel()]
    fed = z = join([state.clip(-1e6, 1e6) if state.size else state, features])
    if form.n_hidden:
        hidden = (np.tanh if form.activation == "tanh" else logistic)(affine(first, z))
        unit, entry = np.divmod(np.arange(form.n_hidden * z.size * form.gated), z.size)
        fed = join([z, hidden, *([hidden[unit] * z[entry]] if form.gated else [])])
    outputs = logistic(affine(second, fed)) if form.squashed else affine(second, fed)
    signals, (targets, sources) = join([1, fed, outputs]), form.wiring.T
    # Each state is the sum of a few wires: all the first ones, plus all the second ones, and so on.
    following = constant(np.zeros(form.n_states))
    ranks = np.array([(targets[:k] == targets[k]).sum() for k in range(len(targets))])
    for rank in np.unique(ranks):
        places, gains, own = np.zeros(form.n_states, int), np.zeros(form.n_states), ranks == rank
        places[targets[own]], gains[targets[own]] = sources[own], form.gains[own]
        following = signals[places] * gains + following
    return outputs[: form.n_targets], following


def _observed_state(member: Member, inputs: Node, outputs: Node) -> Node:
    form = member.form
    before = outputs[: form.window * form.n_targets]
    if not form.n_past:
        return before
    return affine(
        np.roll(form.parts(member.weights)[2], 1, axis=1), join([before, inputs[: form.window * form.n_inputs]])
    )


def stepper_of(model: Any, title: str) -> Stepper:
    if model.forecaster_:
        raise ParameterError(
            "This model mixes in exponential smoothing, which needs the whole past and cannot be exported. For "
            "networks alone, fit it with hidden=(3,), or hidden=() for a linear one."
        )
    ensemble, at_rest = model.ensemble_, model.start()
    n_inputs, n_outputs, depth = len(model.input_names_), len(model.output_names_), max(ensemble.lead, 1)
    parts: list[Any] = [
        [1],
        at_rest.level,
        np.zeros(depth * n_inputs),
        np.zeros(depth * n_outputs),
        *(each[0] for each in at_rest.states),
    ]
    rest, ends = np.concatenate(parts), np.cumsum([len(part) for part in parts])
    state, measured = Node("input", len(rest), data="state"), Node("input", n_outputs, data="y")
    fresh, level, inputs, outputs, *own = (state[end - len(part) : end] for part, end in zip(parts, ends, strict=True))
    now = ensemble.input_scaling.graph(Node("input", n_inputs, data="u")) if n_inputs else constant([])

    def late(recent: Node) -> Any:
        delays = np.array(ensemble.delays or [0] * n_inputs, int)
        times = np.arange(depth + 1 - delays.max(initial=0))[:, None] + delays
        return recent[(times * n_inputs + np.arange(n_inputs)).ravel()]

    recent = join([now, inputs])
    runs, following = zip(
        *(_member_step(member, each, late(recent)) for member, each in zip(ensemble.members, own, strict=True)),
        strict=True,
    )
    middle: Any = Node("median", n_outputs, runs) if len(runs) > 1 else runs[0]
    output: Any = ensemble.output_scaling.invert(middle) + (level if ensemble.difference else 0)
    after_step = join([0, output, recent[: inputs.size], join([middle, outputs])[: outputs.size], *following])

    def pushed(newest: Any, earlier: Node) -> Any:
        """Before its first sample, a signal is taken to have held that value."""
        if not newest.size:
            return newest
        return np.where(fresh, newest[np.tile(np.arange(newest.size), depth + 1)], join([newest, earlier]))

    change = np.where(fresh, 0, measured - level) if ensemble.difference else measured
    recent, seen = pushed(now, inputs), pushed(ensemble.output_scaling.graph(change), outputs)
    known = [
        _member_step(member, each, late(recent))[1]
        if member.form.start == "rest"
        else _observed_state(member, late(recent), seen)
        for member, each in zip(ensemble.members, own, strict=True)
    ]
    after_observing = join([0, measured, recent[: inputs.size], seen[: outputs.size], *known])
    return Stepper(
        title, model.input_names_, model.output_names_, model.flat_output_, rest, output, after_step, after_observing
    )
