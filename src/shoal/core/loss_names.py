"""Losses by name."""

from typing import Any

from shoal.common.errors import ParameterError
from shoal.common.parameters import named
from shoal.core.likelihoods import BinaryCrossEntropy, Poisson, SoftmaxCrossEntropy, ZeroOne
from shoal.core.losses import Absolute, Angular, Cauchy, Huber, LogCosh, Loss, Power, Squared

LOSSES: dict[str, Loss] = {
    kind.name: kind()
    for kind in (
        *(Squared, Absolute, Huber, Power, LogCosh, Cauchy),
        *(Angular, Poisson, BinaryCrossEntropy, SoftmaxCrossEntropy, ZeroOne),
    )
}


def as_loss(given: Any) -> Loss:
    if isinstance(given, Loss):
        return given
    if callable(given):
        raise ParameterError("A loss needs its derivative: pass shoal.CustomLoss(label, function, derivative).")
    return named("loss", given, LOSSES)
