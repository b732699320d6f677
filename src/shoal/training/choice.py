"""Trainers by name, and the choice among them by estimated cost."""

from typing import Any

from shoal.core.network import Network
from shoal.core.objective import curvature_flops, gradient_flops
from shoal.core.parameters import one_of
from shoal.training.adam import Adam
from shoal.training.lbfgs import LBFGS
from shoal.training.levenberg import LevenbergMarquardt, sample_size
from shoal.training.trainer import Trainer

TRAINERS: dict[str, type[Trainer]] = {kind.name: kind for kind in (LevenbergMarquardt, LBFGS, Adam)}


def as_trainer(given: Any) -> Trainer | None:
    """The trainer that a user asked for, or None for "auto"."""
    if isinstance(given, Trainer):
        return given
    return None if one_of("trainer", given, ["auto", *TRAINERS]) == "auto" else TRAINERS[given]()


def lm_step_flops(network: Network, n_rows: int, n_outputs: int) -> float:
    sampled = sample_size(n_rows, network.n_weights, n_outputs)
    return curvature_flops(sampled * n_outputs, network.n_weights) + gradient_flops(network, n_rows)


def cheapest_trainer(network: Network, n_rows: int, n_outputs: int) -> Trainer:
    """One Levenberg-Marquardt step does the work of some 100 L-BFGS steps, and it ends in better minima."""
    step, gradient = lm_step_flops(network, n_rows, n_outputs), gradient_flops(network, n_rows)
    if step < max(100 * gradient, 2e9):
        return LevenbergMarquardt()
    return LBFGS() if gradient < 3e8 else Adam(shrink=0.05)
