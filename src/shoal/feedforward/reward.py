"""A network that learns to choose actions from right-or-wrong feedback alone."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.parameters import flag, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.activations import Identity
from shoal.core.estimator import Estimator, check_finite, checked_weights, column_of
from shoal.core.labels import coded_classes
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.core.streams import stream_scaling, warm_up
from shoal.feedforward import architecture
from shoal.feedforward.mlp import MLP
from shoal.training.epochs import n_epochs
from shoal.training.loop import StopReason, warn_about_stops

_BATCH_ROWS, _HISTORY = 16, 10_000


class RewardNetwork(ClassifierMixin, Estimator):
    """Call `act` with situations, then `reward` with how each action turned out.

    `fit(X, y)` plays that game on a table: the network hears only whether its guess was right.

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

    saved: ClassVar[dict[str, Any]] = {
        "classes_": np.ndarray,
        "network_": MLP,
        "scaling_": Scaling,
        "state_": dict[str, np.ndarray],
        "warm_up_": Rows | None,
        "history_": dict[str, np.ndarray],
        "n_iter_": int,
        "stop_reason_": str | None,
    }
    warm_up_: Rows | None
    actions: Any
    hidden: Any
    activation: Any
    rule: str
    rate: float
    penalty: float
    max_iter: int | None
    scale: bool
    random_state: Any

    def __init__(
        self,
        actions: Any = 2,
        hidden: Any = (16,),
        *,
        activation: Any = "tanh",
        rule: str = "reward_penalty",
        rate: float = 0.1,
        penalty: float = 0.05,
        max_iter: int | None = None,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def act(self, X: Any) -> Array:
        """An action for each row, drawn by the network's probabilities. `predict` gives the likeliest instead."""
        with self._all_or_nothing():
            first = not self.__sklearn_is_fitted__()
            inputs = self._training_inputs(X) if first else self._inputs(X)
            if first:
                labels = np.unique(self.actions) if np.ndim(self.actions) else np.arange(whole("actions", self.actions))
                self._start(inputs.shape[1], labels)
            if first or self.warm_up_:
                seen, self.warm_up_ = warm_up(self.warm_up_, Rows(inputs, inputs[:, :0], np.ones(len(inputs))))
                self._scale_by(seen.inputs, seen.weights)
            return self.classes_[self._choose(self.scaling_.apply(inputs))]

    def reward(self, rewards: Any) -> Self:
        """Learn from one reward for each row of the last `act`."""
        if "chosen" not in getattr(self, "state_", {}):
            raise DataError("There is no action to reward. Call act first, and reward once after each.")
        values = column_of(np.atleast_1d(rewards), "rewards", len(self.state_["chosen"]), dtype=np.float64)
        check_finite(values[:, None], "rewards")
        self._learn(values, np.ones(len(values)))
        self._record(float(values.mean()))
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._all_or_nothing():
            inputs = self._training_inputs(X)
            weights = checked_weights(sample_weight, len(inputs))
            classes, codes = coded_classes(y, weights, several=False)
            rng = self._start(inputs.shape[1], classes)
            self._scale_by(inputs, weights)
            rows = Rows(self.scaling_.apply(inputs), codes, weights / weights[weights > 0].mean())[weights > 0]
            self.stop_reason_ = StopReason.MAX_ITER.value
            try:
                for _ in range(n_epochs(self.max_iter, len(rows), 250_000, 50)):
                    earned = 0.0
                    for batch in rows[rng.permutation(len(rows))].tiles(_BATCH_ROWS):
                        rewards = (self._choose(batch.inputs) == batch.targets).astype(float)
                        self._learn(rewards, batch.weights)
                        earned += float(rewards @ batch.weights)
                    self._record(earned / len(rows))
            except KeyboardInterrupt:
                self.stop_reason_ = StopReason.INTERRUPTED.value
                warn_about_stops([self.stop_reason_], stacklevel=2)
        return self

    def predict_proba(self, X: Any) -> Array:
        """The chance that `act` picks each action. It is a policy, and no estimate of being right."""
        inputs = self._inputs(X)
        return softmax(self.network_.forward(self.state_["weights"], self.scaling_.apply(inputs)).outputs, axis=1)

    def predict(self, X: Any) -> Array:
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def describe(self) -> str:
        latest = "".join(f" The last mean reward was {value:.3g}." for value in self.history_["reward"][-1:])
        return paragraph(
            f"A {self.network_} network, after {count(self.n_iter_, 'round')} of the {self.rule} rule.{latest}"
        )

    def _start(self, n_inputs: int, labels: Array) -> np.random.Generator:
        if len(labels) < 2:
            raise ParameterError("actions must be at least 2, or a list of two or more labels.")
        seed, sizes = (seed_from(self.random_state), (n_inputs, *architecture.hidden_sizes(self.hidden), len(labels)))
        self.classes_, self.network_ = (labels, architecture.build_network(sizes, self.activation, Identity(), False))
        if not self.network_.differentiable:
            raise ParameterError("These rules need gradients, and step or sign units have none. Use 'tanh'.")
        rng = np.random.default_rng(seed)
        # Each draw has a stream of its own, named by the seed and a count, so that a saved model can go on.
        self.state_ = {
            "weights": self.network_.init(rng),
            "draws": np.array([seed % 2**63, 0]),
            "baseline": np.zeros(3),
        }
        self.warm_up_ = None
        self.history_, self.n_iter_ = {"reward": np.zeros(0)}, 0
        return rng

    def _scale_by(self, inputs: Array, weights: Array) -> None:
        self.scaling_ = (
            stream_scaling(inputs, weights) if flag("scale", self.scale) else Scaling.identity(inputs.shape[1])
        )

    def _record(self, reward: float) -> None:
        self.history_, self.n_iter_ = (
            {"reward": np.append(self.history_["reward"][1 - _HISTORY :], reward)},
            self.n_iter_ + 1,
        )

    def _choose(self, scaled: Array) -> Indices:
        state, outputs = self.state_, self.network_.forward(self.state_["weights"], scaled).outputs
        state["draws"][1] += 1
        chosen = (outputs + np.random.default_rng(state["draws"]).gumbel(size=outputs.shape)).argmax(axis=1)
        state.update(inputs=scaled, chosen=chosen)
        return chosen

    def _learn(self, rewards: Array, weights: Array) -> None:
        rule, rate = one_of("rule", self.rule, ("reward_penalty", "reinforce")), number("rate", self.rate)
        state, n_actions, rewards = self.state_, len(self.classes_), rewards[:, None]
        trace = self.network_.forward(state["weights"], state["inputs"])
        chances, taken = softmax(trace.outputs, axis=1), np.eye(n_actions)[state["chosen"]]
        if rule == "reinforce":
            # Rewards are measured from their running mean, in units of their running spread.
            seen, mean, variance = state["baseline"]
            share = max(len(rewards) / (seen + len(rewards)), 1 - 0.99 ** len(rewards))
            surprise = rewards - (mean if seen else rewards.mean())
            variance += share * ((surprise**2).mean() - variance)
            state["baseline"] = np.array([seen + len(rewards), mean + share * (rewards.mean() - mean), variance])
            ascent = surprise / (2 * np.sqrt(variance) or 1) * (taken - chances)
        elif rewards.min() < 0 or rewards.max() > 1:
            raise DataError("The reward-penalty rule takes rewards from 0 to 1. Rescale them, or use rule='reinforce'.")
        else:
            away = number("penalty", self.penalty, high=1e6, closed=True) * ((1 - taken) / (n_actions - 1) - chances)
            ascent = rewards * (taken - chances) + (1 - rewards) * away
        step = rate / np.sqrt(len(rewards)) * min(1, 8 / np.sqrt(len(rewards)))
        state["weights"] = state["weights"] + step * self.network_.backward(
            state["weights"], trace, ascent * weights[:, None]
        )
        del state["inputs"], state["chosen"]
