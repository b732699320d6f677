"""A committee: shares over predictors of any family."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import count
from shoal.common.text import paragraph
from shoal.core.graph import Node
from shoal.core.losses import Loss
from shoal.core.predictor import Predictor
from shoal.core.stopping import STOP_WORDS, StopReason
from shoal.ensemble.fence import Fence
from shoal.validation.summary import table


@dataclass(frozen=True, eq=False)
class Committee(Predictor):
    parts: tuple[Predictor, ...]  # each may have several members of its own
    part_shares: tuple[float, ...]
    loss: Loss  # which says what an average is, for angles
    fence: Fence | None = None

    @cached_property
    def members(self) -> list[Predictor]:
        return [member for part in self.parts for member in part.members]

    @cached_property
    def shares(self) -> Array:
        return np.concatenate([share * part.shares for part, share in zip(self.parts, self.part_shares, strict=True)])

    @cached_property
    def tile_rows(self) -> int:
        """Each part cuts them further, to what suits it."""
        return min(8 * min(part.tile_rows for part in self.parts), 2**16)

    def _inside(self, inputs: Array) -> Array:
        return self.fence.inside(inputs) if self.fence else inputs

    def member_predictions(self, inputs: Array) -> Array:
        inside = self._inside(inputs)
        by_part = (np.hstack([part.member_predictions(tile) for tile in part.tiles(inside)]) for part in self.parts)
        stack = np.concatenate(list(by_part))
        return stack + self.fence.beyond(inputs) if self.fence and (inside != inputs).any() else stack

    def predict(self, inputs: Array) -> Array:
        return np.concatenate([self.loss.average(self.member_predictions(t), self.shares) for t in self.tiles(inputs)])

    def posterior_variance(self, inputs: Array) -> Array | None:
        return mixed_variance([part.posterior_variance(self._inside(inputs)) for part in self.parts], self.part_shares)

    @property
    def noise_variance(self) -> Array | None:
        """That of the parts that know theirs, if they have most of the say."""
        known = [part.noise_variance for part in self.parts]
        say = sum(share for share, each in zip(self.part_shares, known, strict=True) if each is not None)
        return mixed_variance(known, self.part_shares) if say > 0.5 else None

    @property
    def has_steps(self) -> bool:
        return any(part.has_steps for part in self.parts)

    def input_gradient(self, inputs: Array, delta: Array) -> Array | None:
        inside = self._inside(inputs)
        slopes: list[Any] = [part.input_gradient(inside, delta) for part in self.parts]
        if any(each is None for each in slopes):
            return None
        mean = np.tensordot(self.part_shares, slopes, 1)
        return self.fence.gradient(inputs, delta, mean) if self.fence else mean

    def graph(self, x: Node) -> Any:
        inside, beyond = self.fence.graphs(x) if self.fence else (x, 0)
        graphs = [part.graph(inside) for part in self.parts]
        if any(each is None for each in graphs):
            return None
        return self.loss.average_graph(graphs, np.array(self.part_shares)) + beyond

    def member_graphs(self, x: Node) -> list[Any]:
        inside, beyond = self.fence.graphs(x) if self.fence else (x, 0)
        return [member + beyond for part in self.parts for member in part.member_graphs(inside)]

    def variance_graph(self, x: Node) -> Any:
        inside = self.fence.graphs(x)[0] if self.fence else x
        return mixed_variance([part.variance_graph(inside) for part in self.parts], self.part_shares)

    def typical_input(self) -> Array | None:
        return self.parts[0].typical_input()

    def check(self) -> None:
        for part in self.parts:
            part.check()

    def __str__(self) -> str:
        return "committee"

    def describe(self) -> str:
        details = self.parts[0].details()
        return "\n".join([describe_members(self, self.loss), *([paragraph(details)] if details else [])])


def mixed_variance(variances: Sequence[Array | None], shares: Sequence[float]) -> Array | None:
    """The mean of those that are known. It counts for less, as far as a part without one has a larger share."""
    known = [(share, each) for share, each in zip(shares, variances, strict=True) if each is not None and share]
    total = max(sum(share for share, _ in known), *shares)
    return reduce(np.add, [share / total * each for share, each in known]) if known else None


def kinds_of_member(predictor: Predictor) -> dict[tuple[str, str], tuple[int, float]]:
    """By shape and trainer: how many members there are, and their share."""
    kinds: dict[tuple[str, str], tuple[int, float]] = {}
    for member, share in zip(predictor.members, predictor.shares.tolist(), strict=True):
        number, total = kinds.get(key := (str(member), member.log.trainer), (0, 0.0))
        kinds[key] = number + 1, total + share
    return kinds


def describe_members(predictor: Predictor, loss: Loss) -> str:
    rows = [["Weight", "Members", "Architecture", "Trainer"]]
    for (shape, trainer), (number, share) in sorted(kinds_of_member(predictor).items(), key=lambda kind: -kind[1][1]):
        rows.append([f"{share:.0%}", str(number), shape, trainer or "-"])
    lines = [
        f"An ensemble (weighted average) of {count(len(predictor.shares), 'model')} with {loss} loss",
        table(rows, ">><<"),
    ]
    reasons = Counter(each.log.stop_reason or "" for each in predictor.members if each.log.trainer)
    stops = [f"in {count(times, 'network')} because {STOP_WORDS[reason]}" for reason, times in reasons.most_common()]
    if predictor.log.stop_reason == StopReason.INTERRUPTED:
        lines.append("The fit was interrupted, so the ensemble holds only what had been trained by then.")
    elif stops:
        lines.append(paragraph(f"Training stopped {', and '.join(stops)}."))
    return "\n".join(lines)
