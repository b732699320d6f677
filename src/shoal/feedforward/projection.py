"""A kernel network or a quadratic, made monotone by copying it into a network that must be.

On few rows a kernel network finds smooth interactions that networks miss. If the truth is monotone, the nearest
monotone function is nearer to it still.
"""

from dataclasses import dataclass

import numpy as np

from shoal.core.rows import Rows
from shoal.feedforward.candidates import Candidate
from shoal.feedforward.predictor import LayeredNetworks
from shoal.runtime.workers import Workers
from shoal.training.config import fit_network
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

_ROWS = 500


@dataclass(eq=False, repr=False, kw_only=True)
class Projection(Candidate):
    teacher: Learner

    def learn(self, problem: Problem, workers: Workers) -> LayeredNetworks:
        rng, given = np.random.default_rng(problem.seed), problem.rows()
        # Each made-up row takes a few of its values from another row.
        own, other = rng.integers(len(given), size=(2, max(_ROWS - len(given), 0)))
        swapped = rng.random((len(own), given.inputs.shape[1])) < min(2 / given.inputs.shape[1], 0.5)
        inputs = np.vstack([given.inputs, np.where(swapped, given.inputs[other], given.inputs[own])])
        answers = self.teacher.learn(problem, workers).predict(inputs)
        rows = self.coding.coded(Rows(inputs, answers, np.ones(len(inputs))))
        return LayeredNetworks.of(
            self.config, self.coding, [fit_network(self.config, self.coding.loss, rows, rng, workers)]
        )

    def favour(self, predictors: list[LayeredNetworks]) -> float:
        return 5.0
