"""A fitted model as a weighted average of networks. A single network is a committee of one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shoal.common.arrays import Array, Mask
from shoal.common.errors import ParameterError
from shoal.common.parameters import whole
from shoal.core.losses import Loss
from shoal.core.network import Network
from shoal.core.scaling import Scaling
from shoal.training.config import Fitted, NetworkConfig

_TILE_NUMBERS = 2**16


@dataclass(frozen=True, eq=False)
class Team:
    """Networks of one shape that differ in their weights, and share equally in the team's `share`."""

    network: Network
    scaling: Scaling
    weights: Array  # members × weights
    share: float
    label: str
    trainer: str  # its title; empty if there was nothing to train
    stop_reasons: tuple[str, ...]
    free: Mask | None = None  # of the weights that were trained, if not all
    decay: Array | None = None  # members × weights, if any is positive

    @classmethod
    def of(cls, config: NetworkConfig, members: Sequence[Fitted], share: float) -> "Team":
        weights, decay = (np.array([getattr(one, name) for one in members]) for name in ("weights", "decay"))
        reasons, free = tuple(one.run.stop_reason.value for one in members), members[0].free
        trainer = members[0].trainer.title if free.any() else ""
        extras = None if free.all() else free, decay if decay.any() else None
        return cls(config.network, config.scaling, weights, share, str(config), trainer, reasons, *extras)

    @property
    def trained(self) -> Mask:
        return np.ones(self.network.n_weights, bool) if self.free is None else self.free

    def __post_init__(self) -> None:
        if self.weights.shape != (len(self.stop_reasons), self.network.n_weights):
            raise ValueError(f"weights of shape {self.weights.shape} do not fit the network {self.network}")


@dataclass(frozen=True, eq=False)
class Committee:
    """Predictions are of the scaled targets; `target_scaling` takes them back to the data's units."""

    teams: tuple[Team, ...]
    loss: Loss
    target_scaling: Scaling

    @cached_property
    def shares(self) -> Array:
        """One for each member, team after team."""
        return np.concatenate([np.full(len(team.weights), team.share / len(team.weights)) for team in self.teams])

    @cached_property
    def _tile_rows(self) -> int:
        return max(_TILE_NUMBERS // max(team.network.width for team in self.teams), 256)

    @property
    def member_teams(self) -> list[Team]:
        return [team for team in self.teams for _ in team.weights]

    def member(self, number: int) -> tuple[Team, Array]:
        """A member's team and its flat weights."""
        places = [(team, weights) for team in self.teams for weights in team.weights]
        if whole("member", number, least=0) >= len(places):
            raise ParameterError(f"member counts from 0 and must be below {len(places)}, not {number}.")
        return places[number]

    def members(self, inputs: Array) -> Array:
        """Members × rows × outputs."""
        predictions = []
        for team in self.teams:
            scaled = team.scaling.apply(inputs)
            predictions += [self.loss.predict(team.network.forward(w, scaled).outputs) for w in team.weights]
        return self.loss.aligned(np.array(predictions))

    def predict(self, inputs: Array) -> Array:
        if len(self.shares) == 1 and len(inputs) <= self._tile_rows:  # spares one row the cost of stacking
            team = self.teams[0]
            return self.loss.predict(team.network.forward(team.weights[0], team.scaling.apply(inputs)).outputs)
        return np.concatenate([self._average(stack) for stack in self._stacks(inputs)])

    def predict_with_spread(self, inputs: Array) -> tuple[Array, Array]:
        """The prediction, and the members' variance about it."""
        means, variances = [], []
        for stack in self._stacks(inputs):
            means.append(self._average(stack))
            variances.append(np.tensordot(self.shares, self.loss.residual(stack, means[-1]) ** 2, 1))
        return np.concatenate(means), np.concatenate(variances)

    def _average(self, stack: Array) -> Array:
        return self.loss.canonical(np.tensordot(self.shares, stack, 1))

    def _stacks(self, inputs: Array) -> Iterator[Array]:
        for first in range(0, len(inputs), self._tile_rows):
            yield self.members(np.asfortranarray(inputs[first : first + self._tile_rows]))


def predict_one(network: Network, scaling: Scaling, weights: Array, loss: Loss, inputs: Array) -> Array:
    team = Team(network, scaling, weights[None], 1.0, "", "", ("",))
    return Committee((team,), loss, Scaling.identity(1)).predict(inputs)
