"""Threshold units and the reward network, which follow learning rules of their own."""

from typing import Any, Self

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import whole
from shoal.core.checks import check_finite, column_of
from shoal.core.stopping import StopReason
from shoal.ensemble.model import Model
from shoal.estimators.base import ProbabilisticClassifier, StreamClassifier
from shoal.feedforward.reward import RewardNetworkLearner
from shoal.feedforward.threshold import AdalineLearner, PerceptronLearner


class _ThresholdLayer(StreamClassifier):
    def decision_function(self, X: Any) -> Array:
        """Each unit's weighted sum before the threshold. Of two classes, a positive sum is the second."""
        inputs = self._inputs(X)
        net = self._fitted.net(inputs)
        return net[:, 0] if net.shape[1] == 1 else net

    @property
    def weights_(self) -> list[Array]:
        """As for an MLP: one (1 + inputs, units) matrix in the data's units, biases first."""
        return self._fitted.layers().plain

    @property
    def coef_(self) -> Array:
        """Units × inputs."""
        return self.weights_[0][1:].T

    @property
    def intercept_(self) -> Array:
        return self.weights_[0][0]


class Perceptron(_ThresholdLayer, PerceptronLearner):
    """Rosenblatt's rule: a misclassified row is added to its class's weights and taken from its rival's.

    Parameters
    ----------
    rule : "averaged", "pocket" or "rosenblatt"
        Which weights predict if the data was not separated: their average over training, those that ended an
        epoch with the fewest errors, or the last. Weights that separate the data are always kept.
    rate : float
    max_iter : int, optional
        Epochs. By default 200, or for a long table as many as present 5 million rows.
    start_weights : array of shape (1 + inputs, units), optional
        In the data's units, biases first. By default zero.

    Attributes
    ----------
    separated_ : bool
        Whether an epoch passed without a mistake.
    n_updates_ : int
    """

    @classmethod
    def threshold_unit(cls, weights: Any, threshold: float) -> "Perceptron":
        """A McCulloch-Pitts unit, ready to predict: 1 where the weighted sum reaches `threshold`, else 0."""
        start = np.append(-np.nextafter(threshold, -np.inf), weights)
        return cls(max_iter=0, scale=False, start_weights=start).fit(np.zeros((2, len(start) - 1)), [0, 1])

    @property
    def separated_(self) -> bool:
        return self.stop_reason_ == StopReason.SEPARATED

    @property
    def n_updates_(self) -> int:
        return int(self._fitted.memory["counts"][1])


class Adaline(_ThresholdLayer, AdalineLearner):
    """The LMS rule: descent on the squared error between ±1 targets and the sum before the threshold.

    Parameters
    ----------
    rate : float, optional
        By default a tenth of one over a row's mean squared length, which is stable. It is then lowered for
        any row so long that it would overshoot, and halved in `fit` whenever an epoch gains nothing.
    max_iter : int, optional
        Epochs. By default 200, or for a long table as many as present 5 million rows.
    tol : float
        The relative gain per epoch that counts as none.
    start_weights : array of shape (1 + inputs, units), optional
        In the data's units, biases first. By default zero.
    """


class RewardNetwork(ProbabilisticClassifier, RewardNetworkLearner):
    """Call `act` with situations, then `reward` with how each action turned out.

    `fit(X, y)` plays that game on a table: the network hears only whether its guess was right. `predict_proba` is the
    chance that `act` picks each action: a policy, and no estimate of being right.

    Parameters
    ----------
    actions : int or list
        How many actions there are, or their labels. `fit` takes them from `y`.
    hidden : tuple of int
    rule : "reward_penalty" or "reinforce"
        Barto and Anandan's rule takes rewards from 0 to 1, and moves toward a rewarded action and `penalty`
        times as far away from a failed one. Williams's takes any rewards, and follows their gradient against
        a running baseline.
    rate : float
    max_iter : int, optional
        Epochs, for `fit`. By default 50, or for a long table as many as present 250,000 rows.
    """

    def act(self, X: Any) -> Array:
        """An action for each row, drawn by the network's probabilities. `predict` gives the likeliest instead."""
        with self._all_or_nothing():
            if previous := vars(self).get("model_"):
                inputs, task = self._inputs(X), previous.task
            else:
                labels = np.unique(self.actions) if np.ndim(self.actions) else np.arange(whole("actions", self.actions))
                if len(labels) < 2:
                    raise ParameterError("actions must be at least 2, or a list of two or more labels.")
                inputs, task = self._training_inputs(X), self.task_for(labels, np.ones(len(labels)))
            policy, chosen = self.acted(previous and previous.predictor, inputs, len(task.labels))
            self.model_ = Model(task, policy, inputs.shape[1])
        return self.classes_[chosen]

    def reward(self, rewards: Any) -> Self:
        """Learn from one reward for each row of the last `act`."""
        if not self.__sklearn_is_fitted__() or "chosen" not in self._fitted.memory:
            raise DataError("There is no action to reward. Call act first, and reward once after each.")
        values = column_of(np.atleast_1d(rewards), "rewards", len(self._fitted.memory["chosen"]), dtype=np.float64)
        check_finite(values[:, None], "rewards")
        self.model_ = Model(self.model_.task, self.rewarded(self._fitted, values), self.n_features_in_)
        return self
