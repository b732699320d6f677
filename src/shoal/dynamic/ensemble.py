"""Trained recurrences that answer together, in the data's units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError
from shoal.core.scaling import Scaling
from shoal.dynamic.learning import Member
from shoal.dynamic.recordings import Recording, delayed, times_of

_BLOWN_UP = 1e4  # standard deviations
_BLOCK = 8192


class SimulationError(DataError):
    """A free run blew up."""


class History(NamedTuple):
    """All that a stream remembers. Steps return a new one."""

    inputs: Array  # the latest, scaled
    states: tuple[Array, ...]  # of each member
    level: Array  # the latest output


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Each member runs on its own outputs. The answer is their median, which one that drifts cannot spoil."""

    members: tuple[Member, ...]
    input_scaling: Scaling
    output_scaling: Scaling
    difference: bool  # whether the members model the outputs' changes

    @property
    def lead(self) -> int:
        return max(member.form.lead for member in self.members) + self.difference

    def scaled(self, recording: Recording) -> Recording:
        inputs, outputs = recording
        if self.difference:
            outputs = np.diff(outputs, axis=0, prepend=outputs[:1])
        return self.input_scaling.apply(inputs), self.output_scaling.apply(outputs)

    def for_training(self, recording: Recording) -> Recording:
        """The scaled recording. A model of changes drops the first sample, whose change is unknown."""
        inputs, outputs = self.scaled(recording)
        return inputs[self.difference :], outputs[self.difference :]

    def _combined(self, runs: list[Array]) -> Array:
        return self.output_scaling.invert(np.median(runs, axis=0) if len(runs) > 1 else runs[0])

    def start(self, past: Recording) -> History:
        """The state after a recorded past or, without any, at rest at the training means."""
        if at_rest := not len(past[1]):
            past = self.input_scaling.centre[None], self.output_scaling.centre[None] * (not self.difference)
        level, (inputs, outputs), states = past[1][-1], self.scaled(past), []
        for member in self.members:
            form = member.form
            states.append(form.first_states(member.weights, form.pasts(inputs, outputs, np.array([len(outputs)]))))
            if form.start == "rest" and not at_rest:
                form.run(member.weights, form.features(inputs), np.array([[0, len(inputs)]]), states[-1])
        return History(delayed(inputs, [0], np.arange(len(inputs) - self.lead, len(inputs))), tuple(states), level)

    def advance(self, inputs: Array, state: History, first_step: int | None = 0) -> tuple[Array, History]:
        """Run free over these inputs. Unless `first_step` is None, a blow-up is an error that names its step."""
        inputs = np.vstack([state.inputs, self.input_scaling.apply(inputs)])
        states = tuple(each.copy() for each in state.states)
        blocks = [np.zeros((0, len(state.level)))]
        for first in range(len(state.inputs), len(inputs), _BLOCK):
            times = range(first, min(first + _BLOCK, len(inputs)))
            features = {
                lags: delayed(inputs, lags, times) for lags in {member.form.input_lags for member in self.members}
            }
            span = np.array([[0, len(times)]])
            pairs = zip(self.members, states, strict=True)
            runs = [one.form.run(one.weights, features[one.form.input_lags], span, own) for one, own in pairs]
            blocks.append(self._combined(runs))
        outputs = np.vstack(blocks)
        tame = np.abs(self.output_scaling.apply(outputs)) < _BLOWN_UP
        if first_step is not None and not tame.all():
            raise SimulationError(
                f"The simulation blew up at step {first_step + int(tame.all(axis=1).argmin())} (counting from 0). The "
                "model is unstable there. Keep the inputs within those it was trained on, or train with horizon='free'."
            )
        if self.difference:
            outputs = state.level + np.cumsum(outputs, axis=0)
        level = outputs[-1] if len(outputs) else state.level
        return outputs, History(inputs[len(inputs) - len(state.inputs) :], states, level)

    def ahead(self, recording: Recording, firsts: Indices, length: int) -> Array:
        """Starts × length × outputs: free runs that each begin at one of `firsts`, knowing the outputs before it."""
        (inputs, outputs), spans = self.scaled(recording), np.column_stack([firsts, firsts + length])
        runs = []
        for member in self.members:
            form, features = member.form, member.form.features(inputs)
            if form.start == "rest":  # it never looks at measured outputs
                states = form.first_states(member.weights, outputs[:1])
                whole = form.run(member.weights, features, np.array([[0, len(inputs)]]), states)
                runs.append(whole[times_of(spans)])
            else:
                states = form.first_states(member.weights, form.pasts(inputs, outputs, firsts))
                runs.append(form.run(member.weights, features, spans, states))
        values = self._combined(runs).reshape(len(firsts), length, outputs.shape[1])
        return recording[1][firsts - 1, None] + np.cumsum(values, axis=1) if self.difference else values
