"""What a trainer is: a source of steps on an objective. It knows no network, and never decides to stop."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from shoal.core.objective import Objective, Point


class Trainer(ABC):
    name: ClassVar[str]
    title: ClassVar[str]  # how a summary calls it
    stochastic: ClassVar[bool] = False  # whether a step is an epoch of noisy updates, and may go uphill
    patience: ClassVar[int] = 10  # steps over which a gain below `tol` counts as convergence

    @abstractmethod
    def steps(
        self, objective: Objective, start: Point, max_iter: int, rng: np.random.Generator
    ) -> Iterator[Point]:
        """Yield the point after each step, and return when no step can lower the objective.

        The objective's decay may change between steps. Yielded weights must not be written to again.
        """

    def default_max_iter(self, objective: Objective) -> int:
        return 1000

    def check(self, objective: Objective) -> None:  # noqa: B027
        """Refuse, before any work, an objective that this trainer cannot serve."""
