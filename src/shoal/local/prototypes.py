"""Networks that answer from their nearest prototypes: counterpropagation and learning vector quantization."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import flag, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.distances import group_means, k_means, nearest
from shoal.core.predictor import ScaledPredictor
from shoal.core.scaling import Scaling, standard_scaling
from shoal.local.distance import standard_widths
from shoal.runtime.workers import Workers
from shoal.tasks.classes import Classes
from shoal.training.epochs import n_epochs, run_epochs
from shoal.validation.learner import Bounded, Learner
from shoal.validation.problem import Problem

_RULES = ("lvq1", "lvq2.1", "glvq")  # in the order of the kernel's codes


@dataclass(frozen=True, eq=False)
class Outstars(ScaledPredictor):
    """Each unit has a centre and the mean target of its rows."""

    centres: Array
    outstars: Array
    target_scaling: Scaling
    winners: int
    full: bool  # whether the units saw the targets

    def predict(self, inputs: Array) -> Array:
        cues, keys = self.scaling.apply(inputs).clip(-1e100, 1e100), self.scaling.apply(self.centres)
        places = nearest(cues, keys, min(self.winners, len(keys)))
        shares = 1 / (np.transpose([((cues - keys[own]) ** 2).sum(axis=1) for own in places.T]) + 1e-30)
        return np.einsum("nk,nkj->nj", shares / shares.sum(axis=1, keepdims=True), self.outstars[places])

    def inverse(self) -> "Outstars":
        if not self.full:
            raise ParameterError("The inverse mapping needs units that saw the targets. Fit with full=True.")
        return Outstars(self.target_scaling, self.outstars, self.centres, self.scaling, self.winners, self.full)

    def units(self) -> tuple[Array, None]:
        return self.centres, None

    def __str__(self) -> str:
        return f"{'full' if self.full else 'forward-only'} counterpropagation network"

    def describe(self) -> str:
        return paragraph(f"A {self} of {count(len(self.centres), 'unit')}, with {count(self.winners, 'winner')}.")


@dataclass(eq=False, repr=False)
class CounterpropagationLearner(Bounded):
    n_units: int | None = None
    _: KW_ONLY
    full: bool = False
    winners: int = 3
    scale: bool = True
    random_state: Any = 0
    is_dear = True

    def learn(self, problem: Problem, workers: Workers) -> Outstars:
        rows, full, winners = problem.rows(), flag("full", self.full), whole("winners", self.winners)
        scaling, targets = standard_widths(rows, self.scale), standard_scaling(rows.targets, rows.weights, tame=True)
        seen = np.hstack([scaling.apply(rows.inputs), *([targets.apply(rows.targets)] if full else [])])
        usual = len(rows) if problem.is_truth_table else min(len(rows) // 4 + 1, 1000)
        size = usual if self.n_units is None else whole("n_units", self.n_units)
        group = k_means(seen, rows.weights, size, np.random.default_rng(seed_from(self.random_state)))[1]
        centres, means = (
            group_means(group, of, rows.weights, group.max() + 1)[0] for of in (rows.inputs, rows.targets)
        )
        return Outstars(scaling, centres, means, targets, winners, full)


@dataclass(frozen=True, eq=False)
class Prototypes(ScaledPredictor):
    centres: Array
    owners: Indices  # each one's class
    n_classes: int
    rule: str
    probabilistic = False

    def predict(self, inputs: Array) -> Array:
        winners = nearest(self.scaling.apply(inputs), self.scaling.apply(self.centres))[:, 0]
        return (self.owners[winners, None] == np.arange(self.n_classes)).astype(float)

    def units(self) -> tuple[Array, Indices]:
        return self.centres, self.owners

    def __str__(self) -> str:
        return "LVQ"

    def describe(self) -> str:
        return paragraph(
            f"{count(len(self.centres), 'prototype')}, trained by {self.rule} for {count(self.log.n_iter, 'epoch')}."
        )


@dataclass(eq=False, repr=False)
class LVQLearner(Learner):
    rule: str = "glvq"
    _: KW_ONLY
    n_prototypes: int | None = None
    rate: float = 0.05
    window: float = 0.3
    max_iter: int | None = None
    scale: bool = True
    random_state: Any = 0
    task = Classes
    is_dear = True

    def learn(self, problem: Problem, workers: Workers) -> Prototypes:
        from shoal.local.kernels import lvq_sweep

        rows, rng = problem.rows(), np.random.default_rng(seed_from(self.random_state))
        rule, window = _RULES.index(one_of("rule", self.rule, _RULES)), number("window", self.window, high=1)
        epochs, scaling = n_epochs(self.max_iter, len(rows), 1_000_000, 30, 5), standard_widths(rows, self.scale)
        rates = number("rate", self.rate, high=1) * rows.weights / rows.weights.mean()
        inputs, codes, starts = np.ascontiguousarray(scaling.apply(rows.inputs)), rows.targets.argmax(axis=1), {}
        for code in np.unique(codes):
            own = codes == code
            usual = int(own.sum()) if problem.is_truth_table else min(int(np.sqrt(own.sum()) / 2 + 1), 100)
            size = usual if self.n_prototypes is None else whole("n_prototypes", self.n_prototypes)
            starts[code] = k_means(inputs[own], rows.weights[own], size, rng)[0]
        prototypes, owners = np.vstack(list(starts.values())), np.repeat(list(starts), list(map(len, starts.values())))

        def sweep(epoch: int) -> float:
            now = 0 if self.rule == "lvq2.1" and epoch < 0.8 * epochs - 0.5 else rule
            order, slowed = rng.permutation(len(rows)), rates * (1 - epoch / epochs)
            return lvq_sweep(prototypes, owners, inputs, codes, slowed, order, now, window) / len(rows)

        log = run_epochs(map(sweep, range(epochs)), epochs, workers)
        return Prototypes(scaling, scaling.invert(prototypes), owners, rows.targets.shape[1], self.rule, log=log)
