"""scikit-learn's gradient boosting, as a baseline for `compare`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from shoal.common.arrays import Array
from shoal.core.predictor import Predictor
from shoal.runtime.workers import Workers
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem


@dataclass(frozen=True, eq=False)
class _Trees(Predictor):
    models: list[Any]  # one for each target, or one for all classes
    n_classes: int

    def predict(self, inputs: Array) -> Array:
        with threadpool_limits(1, "openmp"):
            if not self.n_classes:
                return np.column_stack([model.predict(inputs) for model in self.models])
            chances, known = np.zeros((len(inputs), self.n_classes)), self.models[0].classes_
            chances[:, known] = self.models[0].predict_proba(inputs)[:, : len(known)]
        return chances


class Boosting(Learner):
    def learn(self, problem: Problem, workers: Workers) -> Predictor:
        rows, classes = problem.in_order(), problem.task.exclusive
        kind: Any = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
        columns = [rows.targets.argmax(axis=1)] if classes else list(rows.targets.T)
        leaf = int(np.clip(len(rows) // 10, 2, 20))  # its usual 20 would allow no split of a short table
        with threadpool_limits(1, "openmp"):
            kind = partial(kind, min_samples_leaf=leaf, random_state=0)
            models = [kind().fit(rows.inputs, y, rows.weights / rows.weights.mean()) for y in columns]
        return _Trees(models, rows.targets.shape[1] if classes else 0)
