"""A task from outside Shoal: several shares that sum to 1."""

import numpy as np

import shoal
from shoal.core.likelihoods import SoftmaxCrossEntropy
from shoal.tasks.regression import Regression


class Shares(Regression):
    name, title, has_intervals = "shares", "Composition", False
    default_loss = SoftmaxCrossEntropy()

    def truth(self, y, n_rows):
        return (shares := super().truth(y, n_rows)) / shares.sum(axis=1, keepdims=True)

    def scores(self, answers, truth, weights):
        return {"total_variation": float(np.average(np.abs(answers - truth).sum(axis=1) / 2, weights=weights))}


def register():
    shoal.register_task(Shares)
