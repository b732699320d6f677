"""Losses by name."""

import re
from typing import Any

from shoal.common.errors import ParameterError
from shoal.common.parameters import named
from shoal.core.deviances import Binomial, Gamma, Multinomial, NegativeBinomial, Poisson, Tweedie
from shoal.core.likelihoods import BinaryCrossEntropy, SoftmaxCrossEntropy, ZeroOne
from shoal.core.losses import Absolute, Angular, Cauchy, Huber, LogCosh, Loss, Power, Quantile, Squared

_TAKE_A_NUMBER: tuple[Any, ...] = (Huber, Power, LogCosh, Cauchy, Quantile, Tweedie, NegativeBinomial)
_KINDS: tuple[Any, ...] = (
    *(Squared, Absolute, Angular, Poisson, Gamma, Binomial, Multinomial),
    *_TAKE_A_NUMBER,
    *(BinaryCrossEntropy, SoftmaxCrossEntropy, ZeroOne),
)
LOSSES: dict[str, Loss] = {kind.name: kind() for kind in _KINDS}


def as_loss(given: Any) -> Loss:
    """A loss, its name, or its name with a number, as in "quantile(0.9)"."""
    if isinstance(given, Loss):
        return given
    if callable(given):
        raise ParameterError("A loss needs its derivative: pass shoal.CustomLoss(label, function, derivative).")
    if not (isinstance(given, str) and (call := re.fullmatch(r"(\w+) ?[(:=] ?(-?\d*\.?\d+(?:e-?\d+)?) ?\)?", given))):
        return named("loss", given, LOSSES)
    kind: Any = type(named("loss", call[1], LOSSES))
    if kind not in _TAKE_A_NUMBER:
        raise ParameterError(f"The {call[1]} loss takes no number. Write loss={call[1]!r}.")
    return kind(float(call[2]))
