"""A regressor from outside Shoal: ridge regression on random cosine features."""

from dataclasses import dataclass

import numpy as np

import shoal
from shoal.core.graph import affine


@dataclass(frozen=True)
class Waves(shoal.Predictor):
    phases: np.ndarray  # units × (1 + inputs)
    heights: np.ndarray  # targets × (1 + units)

    def predict(self, inputs):
        return self.heights[:, 0] + np.cos(self.phases[:, 0] + inputs @ self.phases[:, 1:].T) @ self.heights[:, 1:].T

    def graph(self, x):
        return affine(self.heights, np.cos(affine(self.phases, x)))


@dataclass
class WaveLearner(shoal.Learner):
    n_units: int = 60

    def learn(self, problem, workers):
        rows, rng = problem.rows(), np.random.default_rng(0)
        slopes = rng.normal(size=(self.n_units, rows.inputs.shape[1])) / (rows.inputs.std(axis=0) + 1e-9)
        phases = np.column_stack([rng.uniform(0, 2 * np.pi, self.n_units), slopes])
        design = np.column_stack([np.ones(len(rows)), np.cos(phases[:, 0] + rows.inputs @ slopes.T)])
        weighted = design.T * rows.weights
        heights = np.linalg.solve(weighted @ design + 1e-3 * np.eye(1 + self.n_units), weighted @ rows.targets)
        return Waves(phases, heights.T)


def register():
    shoal.register_model("waves", WaveLearner, Waves, description="Random cosine features")
