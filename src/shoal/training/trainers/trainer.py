"""What a trainer is: a source of steps on an objective. It knows no network, and never decides to stop."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.core.objective import Objective, Point

_MOST_NUMBERS = 12_000**2  # in a matrix that a trainer holds; a few copies of it take about 4 GB
State = dict[str, Array]


class Trainer(ABC):
    """An optimizer. To write your own, derive from it and yield points from `steps`. One loop does the stopping."""

    patience: ClassVar[int] = 10  # steps over which a gain below `tol` counts as convergence
    needs_gradient: ClassVar[bool] = True
    reaches_minima: ClassVar[bool] = True  # soon enough for the evidence, which assumes one, to set the decay
    keeps_signs: ClassVar[bool] = False  # whether its steps stay `feasible`

    @property
    def title(self) -> str:
        """How a summary calls it."""
        return type(self).__name__

    @property
    def stochastic(self) -> bool:
        """Whether a step is an epoch of noisy updates, whose loss is only a running one."""
        return False

    @abstractmethod
    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        """Yield the point after each step, and return when no step can lower the objective.

        The objective's decay may change between steps. Yielded weights must not be written to again.
        """

    def default_max_iter(self, objective: Objective) -> int:
        return 1000

    def precision(self, work: int) -> type[np.floating] | None:
        """That of values and gradients for `work` = rows × weights, if the trainer has a preference."""
        return None

    def penalty(self, objective: Objective, weights: Array) -> float:
        """What this trainer minimizes besides the objective. The loop counts it in choosing the best point."""
        return 0.0

    def check(self, objective: Objective) -> None:
        """Refuse, before any work, an objective that this trainer cannot serve."""
        if objective.signs is not None and not self.keeps_signs:
            raise ParameterError(f"{self.title} cannot keep a network monotone. Use trainer='lm' or 'adam'.")
        if self.needs_gradient and not objective.differentiable:
            raise ParameterError(
                f"{self.title} needs gradients, and step or sign units and the zero_one loss have none. "
                "Use trainer='genetic' or trainer='random_search'."
            )


class OnlineTrainer(Trainer):
    """One that can also learn from a stream, because all it remembers is a `State` of arrays."""

    reaches_minima = False

    @property
    def stochastic(self) -> bool:
        return True

    @abstractmethod
    def sweep(self, objective: Objective, weights: Array, state: State, order: Array | None = None) -> Point:
        """One pass over the rows, in the given `order` or their own. Updates `state`, which starts empty."""

    def steps(self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator) -> Iterator[Point]:
        point = start
        state: State = {}
        while True:
            self.start_epoch(state, max_iter * objective.n_parts)
            total = 0.0
            for part in objective.parts(rng):
                point = self.sweep(part, point.weights, state, rng.permutation(len(part.rows)))
                total += point.loss
            yield Point(point.weights, total)

    def check(self, objective: Objective) -> None:
        super().check(objective)
        if objective.in_order and self.stochastic and getattr(self, "batch_size", 1) != 1:
            raise ParameterError(
                f"{self.title} takes shuffled batches, which a recording cannot give. Use trainer='lm', 'lbfgs' or "
                "another batch method, or 'backprop' or 'kalman', which go sample by sample."
            )

    def start_epoch(self, state: State, max_iter: int) -> None:
        """A hook for what differs when the same rows come again and again."""


def check_matrix_fits(numbers: int, n_weights: int, method: str, remedy: str = "trainer='lbfgs' or 'adam'") -> None:
    if numbers > _MOST_NUMBERS:
        raise ParameterError(
            f"{method} would need a matrix of {8 * numbers / 1e9:,.1f} GB for {n_weights:,} weights. "
            f"Use {remedy}, or fewer hidden units."
        )
