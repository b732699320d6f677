"""The multilayer perceptron for ordered answers."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, listing
from shoal.core.activations import Activation, Identity
from shoal.core.labels import known_codes
from shoal.core.likelihoods import CumulativeLogit
from shoal.core.losses import Loss
from shoal.ensemble.committee import Team
from shoal.feedforward.classifier import MLPClassifier
from shoal.feedforward.mlp import MLP
from shoal.training.config import NetworkConfig
from shoal.validation.problem import Problem


class MLPOrdinal(MLPClassifier):
    """A cumulative link model: P(y ≤ k) = logistic(cut point k − the network's one output).

    With `hidden=()` this is proportional-odds regression. Other parameters are those of `MLPClassifier`.

    Parameters
    ----------
    levels : list, optional
        The labels from lowest to highest. Numbers and ordered categoricals have their own order; words need this.

    Attributes
    ----------
    classes_ : array
        The labels, lowest first.
    cut_points_ : array
        Of a single network. The output unit's bias is folded into them.
    """

    levels: Any
    grow = class_weight = None

    def __init__(
        self,
        hidden: Any = "auto",
        *,
        levels: Any = None,
        activation: Any = "auto",
        skip: Any = False,
        trainer: Any = "auto",
        weight_decay: float | str = "auto",
        n_networks: int = 1,
        restarts: int = 1,
        prune: Any = None,
        max_iter: int | None = None,
        tol: float | None = None,
        gradient_tol: float | None = None,
        target_loss: float | None = None,
        max_time: float | None = None,
        validation_fraction: float = 0.0,
        patience: int | None = None,
        callback: Any = None,
        scale: bool = True,
        init: str = "random",
        start_weights: Any = None,
        absent: Any = None,
        frozen: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = False
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def _set_classes(self, classes: Array, y: Any, *, multilabel: bool) -> None:
        dtype: Any = getattr(y, "dtype", None)
        levels = dtype.categories if self.levels is None and getattr(dtype, "ordered", False) else self.levels
        if multilabel:
            raise ParameterError("MLPOrdinal takes one target. Fit one model for each column of y.")
        if levels is None and isinstance(classes[0], str) and len(classes) > 2:
            raise ParameterError(f"The order of {listing(classes)} is not known. List them, lowest first, in levels.")
        if levels is not None:
            if np.ndim(levels) != 1:
                raise ParameterError(f"levels must list the labels, lowest first, not {levels!r}.")
            rank = {str(level): place for place, level in enumerate(levels)}
            if unlisted := [label for label in classes.tolist() if str(label) not in rank]:
                raise ParameterError(f"levels lacks {listing(unlisted)}. List every label in y, lowest first.")
            classes = classes[np.argsort([rank[str(label)] for label in classes.tolist()])]
        super()._set_classes(classes, y, multilabel=False)

    def _targets(self, y: Any, n_rows: int) -> Array:
        return (known_codes(y, self.classes_, n_rows)[:, None] <= np.arange(len(self.classes_) - 1)).astype(float)

    def _classes(self, targets: Array) -> Indices:
        return (targets == 0).sum(axis=1)

    def _loss(self) -> Loss:
        return CumulativeLogit()

    def _output_activation(self, n_outputs: int) -> Activation:
        return Identity()

    def _n_outputs(self, problem: Problem) -> int:
        return 1

    def _completed(self, config: NetworkConfig, problem: Problem) -> NetworkConfig:
        """Add a layer whose biases are the cut points and whose weights are fixed at −1."""
        body, n_cuts = config.network, len(self.classes_) - 1
        assert isinstance(body, MLP)
        network = replace(body, sizes=(*body.sizes, n_cuts), activations=(*body.activations, Identity()))
        start = np.append(
            np.full(body.n_weights, np.nan) if config.start is None else config.start, [np.nan, -1] * n_cuts
        )
        free = np.ones(body.n_weights, bool) if config.free is None else config.free
        free = np.append(free, [free.any(), False] * n_cuts)
        start[body.output_biases], free[body.output_biases] = 0, False
        return replace(config, network=network, start=start, free=free, label=str(config))

    def _answers(self, predictions: Array) -> Array:
        return CumulativeLogit().probabilities(predictions)

    def _in_data_units(self, team: Team, weights: Array) -> list[Array]:
        *body, last, cuts = super()._in_data_units(team, weights)
        cuts[0] -= last[0]
        last[0] = 0
        return [*body, last, cuts]

    @property
    def cut_points_(self) -> Array:
        return self.weights_[-1][0]
