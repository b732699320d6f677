"""Threshold units and the reward network, which follow learning rules of their own."""

from typing import Any, Self

import numpy as np

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import whole
from shoal.core.checks import check_finite, column_of
from shoal.core.stopping import StopReason
from shoal.ensemble.model import Model
from shoal.estimators.base import ProbabilisticClassifier, StreamClassifier
from shoal.feedforward.reward import RewardNetworkLearner
from shoal.feedforward.threshold import AdalineLearner, PerceptronLearner


class _ThresholdLayer(StreamClassifier):
    """One layer of threshold units.

    Parameters
    ----------
    max_iter : int or None
        The most epochs. By default 200, or for a long table as many as present 5 million rows.
    shuffle : bool
        Whether each epoch takes the rows in a new order.
    scale : bool
        Whether to standardize the inputs first. For a calculation by hand, set this and `shuffle` to False.
    start_weights : array of shape (1 + inputs, units) or None
        Initial weights in the data's units, biases first. By default zero.

    Attributes
    ----------
    coef_ : array of shape (units, inputs)
        The weights, in the data's units. Two classes share one unit, and more have one each.
    intercept_ : array of shape (units,)
        The biases.
    weights_ : list of one array
        Both, as for an MLP: a (1 + inputs, units) matrix with the biases in row 0.
    """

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


@documented()
class Perceptron(_ThresholdLayer, PerceptronLearner):
    """Rosenblatt's perceptron, a linear classifier.

    A misclassified row is added to its class's weights and taken from its rival's.

    Parameters
    ----------
    rule : "averaged", "pocket" or "rosenblatt"
        Which weights predict if the data was not separated: their average over training, those that ended an epoch with
        the fewest errors, or the last. Weights that separate the data are always kept.
    rate : float
        The learning rate: the multiple of a misclassified row that is added.
    max_iter, shuffle, scale, start_weights, random_state

    Attributes
    ----------
    classes_, coef_, intercept_, weights_
    separated_ : bool
        Whether an epoch passed without a mistake.
    n_updates_ : int
        The number of mistakes that were corrected.
    history_ : dict of arrays
        The learning curve: "loss" is the share of rows that were misclassified in each epoch.
    n_iter_, stop_reason_, held_out_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Rosenblatt (1958). The perceptron: a probabilistic model for information storage and organization in the brain.
      Psychological Review 65.
    - Gallant (1990). Perceptron-based learning algorithms. IEEE Transactions on Neural Networks 1.
    - Freund and Schapire (1999). Large margin classification using the perceptron algorithm. Machine Learning 37.

    Examples
    --------
    It learns AND, and cannot learn XOR:

    >>> import shoal
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> model = shoal.Perceptron().fit(X, [0, 0, 0, 1])
    >>> model.separated_, model.predict(X)
    (True, array([0, 0, 0, 1]))
    >>> shoal.Perceptron().fit(X, [0, 1, 1, 0]).separated_
    False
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


@documented()
class Adaline(_ThresholdLayer, AdalineLearner):
    """The adaptive linear neuron, a linear classifier that is trained by the LMS (Widrow-Hoff, or delta) rule.

    That is gradient descent on the squared error between ±1 targets and the sum before the threshold.

    Parameters
    ----------
    rate : float or None
        The learning rate. By default a tenth of one over a row's mean squared length, which is stable. It is then
        lowered for any row so long that it would overshoot, and halved in `fit` whenever an epoch gains nothing.
    max_iter
    tol : float
        The relative gain per epoch that counts as none. Eight such epochs end training.
    shuffle, scale, start_weights, random_state

    Attributes
    ----------
    classes_, coef_, intercept_, weights_, history_, n_iter_, stop_reason_, held_out_
    n_features_in_, feature_names_in_, model_

    References
    ----------
    - Widrow and Hoff (1960). Adaptive switching circuits. IRE WESCON Convention Record.

    Examples
    --------
    For AND it nears the least-squares plane, x₁ + x₂ − 1.5:

    >>> import shoal
    >>> model = shoal.Adaline().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1])
    >>> model.coef_.round(1), model.intercept_.round(1)
    (array([[1., 1.]]), array([-1.5]))
    """


@documented()
class RewardNetwork(ProbabilisticClassifier, RewardNetworkLearner):
    """Reinforcement learning of one step (a contextual bandit): call `act`, then `reward` for each action.

    `fit(X, y)` plays that game on a table: the network hears only whether its guess was right. `predict_proba` is the
    chance that `act` picks each action: a policy, and no estimate of being right.

    Parameters
    ----------
    actions : int or list
        How many actions there are, or their labels. `fit` takes them from `y`.
    hidden : tuple of int
        The number of units in each hidden layer.
    activation : str, Activation or list
        The hidden units' activation function, as for `MLPClassifier`. It must have a gradient.
    rule : "reward_penalty" or "reinforce"
        Barto and Anandan's rule takes rewards from 0 to 1, and moves toward a rewarded action and away from a failed
        one. Williams's policy gradient takes any rewards, and measures them against a running baseline.
    rate : float
        The learning rate.
    penalty : float
        For "reward_penalty": the move away from a failed action, as a multiple of that toward a rewarded one.
    max_iter : int or None
        Epochs, for `fit`. By default 50, or for a long table as many as present 250,000 rows.
    scale, random_state

    Attributes
    ----------
    classes_ : array
        The actions' labels, sorted.
    history_ : dict of arrays
        The learning curve: the mean "reward" of each epoch, or of the recent calls of `reward`.
    n_iter_ : int
        The epochs, or the calls of `reward`.
    stop_reason_ : str or None
        Why `fit` stopped.
    threshold_ : None
        The likeliest action is always the one predicted.
    held_out_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Barto and Anandan (1985). Pattern-recognizing stochastic learning automata. IEEE Transactions on Systems, Man, and
      Cybernetics 15.
    - Williams (1992). Simple statistical gradient-following algorithms for connectionist reinforcement learning.
      Machine Learning 8.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> agent = shoal.RewardNetwork(actions=["cool", "heat"])
    >>> for degrees in np.random.default_rng(0).uniform(10, 30, (50, 20, 1)):
    ...     actions = agent.act(degrees)
    ...     agent = agent.reward((actions == "heat") == (degrees[:, 0] < 20))
    >>> agent.predict([[12.0], [28.0]]).tolist()
    ['heat', 'cool']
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
