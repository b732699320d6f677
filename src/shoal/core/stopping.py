"""Why training stopped, and what else it leaves for the record."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from shoal.common.arrays import Array
from shoal.common.errors import ShoalWarning


class StopReason(StrEnum):
    CONVERGED = "converged"
    GRADIENT = "gradient"
    TARGET = "target_loss"
    MAX_ITER = "max_iter"
    MAX_TIME = "max_time"
    VALIDATION = "validation"
    CALLBACK = "callback"
    SEPARATED = "separated"
    DIVERGED = "diverged"
    INTERRUPTED = "interrupted"
    GIVEN = "given"


STOP_WORDS: dict[str, str] = {
    StopReason.CONVERGED: "the loss had converged",
    StopReason.GRADIENT: "the gradient had become small",
    StopReason.TARGET: "the target loss was reached",
    StopReason.MAX_ITER: "the planned number of iterations was reached",
    StopReason.MAX_TIME: "the time limit was reached",
    StopReason.VALIDATION: "the validation error had stopped falling (early stopping)",
    StopReason.CALLBACK: "the callback asked for it",
    StopReason.SEPARATED: "every row was classified correctly",
    StopReason.DIVERGED: "training diverged (the loss blew up)",
    StopReason.INTERRUPTED: "training was interrupted",
    StopReason.GIVEN: "the weights were given",
}
DIVERGENCE = (
    "Training diverged: the loss blew up. The best weights before that were kept. "
    "Lower the learning rate, and leave scale=True."
)


def warn_about_stops(reasons: Collection[str], stacklevel: int) -> None:
    """`stacklevel` counts from the caller."""
    if StopReason.DIVERGED in reasons:
        warnings.warn(DIVERGENCE, ShoalWarning, stacklevel=stacklevel + 1)
    if StopReason.INTERRUPTED in reasons:
        warnings.warn("Training was interrupted. The best model so far was kept.", ShoalWarning, stacklevel + 1)


@dataclass(frozen=True, eq=False)
class TrainingLog:
    """Of several members, the history is the leading one's."""

    stop_reason: str | None = None
    history: dict[str, Array] = field(default_factory=dict)
    n_iter: int = 1
    trainer: str = ""  # its title
    member_stops: tuple[str, ...] = ()
    n_folds: int = 0  # if member j was trained without fold j modulo this
    all_folds: int = 8  # into which the rows were cut, of which only so many may have been run
    evidence: Any = None
    restarts: dict[str, Array] | None = None
    sizes: dict[str, Array] | None = None
    warning: str = ""  # given at the end of the fit, and again in the summary

    def warn(self, stacklevel: int) -> None:
        if self.warning:
            warnings.warn(self.warning, ShoalWarning, stacklevel + 1)
        warn_about_stops({self.stop_reason or "", *self.member_stops}, stacklevel + 1)
