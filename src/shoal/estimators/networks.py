"""Multilayer perceptrons, and what they share with other networks that are trained by gradients."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from shoal.common.arrays import Array, Mask
from shoal.common.docstrings import documented
from shoal.common.errors import DataError
from shoal.core.stopping import StopReason
from shoal.ensemble.model import Model
from shoal.estimators.base import (
    IntervalRegressor,
    ProbabilisticClassifier,
    StreamClassifier,
    StreamRegressor,
    Supervised,
)
from shoal.feedforward.learner import MLPClassifierLearner, MLPOrdinalLearner, MLPRegressorLearner
from shoal.training.evidence import Evidence


class TrainedNetwork(Supervised):
    """A network whose weights a trainer finds.

    Parameters
    ----------
    trainer : str or Trainer
        The optimizer: a name such as "lm" (Levenberg-Marquardt), "lbfgs", "adam", "backprop" or "rprop+", or an object
        that carries a learning rate, momentum or batch size, such as `shoal.Adam(rate=0.001)`. "auto" is
        Levenberg-Marquardt wherever that is affordable.
    restarts : int
        How many random starts each network is the best of.

    Attributes
    ----------
    evidence_ : Evidence or None
        Where the Bayesian evidence set a network's weight decay: its `noise` level, effective number of weights
        (`n_effective`) and `log_evidence`.
    decay_ : array or None
        The first network's weight decay for each flat weight, on the scaled data.
    inputs_used_ : array of bool
        Which inputs any weight leaves from. Pruning removes the others.
    free_ : array of bool or None
        For networks of one shape, a flat mask of the weights that were trained.
    restarts_ : dict of arrays or None
        With several `restarts`: the loss, steps and stop reason of each.
    distillation_ : dict or None
        For a model from `shoal.distill`: how much accuracy it gave up.
    history_ : dict of arrays or None
        The learning curve: the mean "loss" and the penalized "objective" at the start and after each step, and any
        "validation_loss". An ensemble has that of its leading member, if that was trained in steps.
    """

    @documented(Supervised.fit)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        validation_set: Any = None,
        *,
        counts: Any = None,
    ) -> Self:
        """Fit to a numeric array or frame. For categories and missing values, use `shoal.fit`.

        Parameters
        ----------
        X, y, sample_weight, groups
        validation_set : (X, y) or None
            Rows for the early stopping of one network.
        counts
        """
        return self._fit(X, y, sample_weight, groups, counts, validation_set)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = bool(self.task_options().get("several"))
        return tags

    @property
    def evidence_(self) -> Evidence | None:
        return self._fitted.log.evidence

    @property
    def restarts_(self) -> dict[str, Array] | None:
        return self._fitted.log.restarts

    @property
    def sizes_(self) -> dict[str, Array] | None:
        return self._fitted.log.sizes

    @property
    def distillation_(self) -> dict[str, float] | None:
        return self.model_.distillation

    @property
    def free_(self) -> Mask | None:
        """For networks of one shape, a flat mask of the weights that were trained."""
        nets = [member.as_network() for member in self._fitted.members]
        return nets[0].trained if all(net and net.network == nets[0].network for net in nets) else None

    @property
    def decay_(self) -> Array | None:
        """The first network's decay for each flat weight, on the scaled data, if it had any."""
        net = self._fitted.members[0].as_network()
        return None if not net or net.decay is None else net.decay[0]

    @property
    def inputs_used_(self) -> Mask:
        """Which inputs any weight or edge leaves from. Pruning and forgetting remove the others."""
        nets = [member.as_network() for member in self._fitted.members]
        return np.any([net.inputs_used() if net else np.ones(self.n_features_in_, bool) for net in nets], axis=0)


class _MLP(TrainedNetwork):
    """Layers of units.

    Parameters
    ----------
    hidden : "auto" or tuple of int
        The number of units (neurons) in each hidden layer, such as (10,) or (20, 10). () is a linear model. "auto"
        builds the ensemble.
    activation : str, Activation or list
        The hidden units' activation function, such as "tanh", "logistic" or "relu": one for all layers, one per layer,
        or per layer a list with one per unit. "auto" is tanh in one network, and leaves an ensemble free to choose.
    skip : bool, "all" or list of (from, to)
        Skip-layer connections. True joins the inputs to the outputs, and "all" every pair of layers. Layers are
        numbered from 0, the inputs.
    monotone : dict or None
        Monotonic constraints: +1 for each input, by name or place, that the answers rise with, and -1 for each that
        they fall with.
    effort : "quick", "default" or "thorough"
        The ensemble's work: "quick" is about two fifths of the default's, and "thorough" about ten times as much.
    candidates : list
        Other models, by name or as estimators, that compete with the ensemble's networks and are stacked with them.
    weight_decay : float, "evidence", "relevance" or "auto"
        L2 regularization. A number adds weight_decay × Σw² to the summed loss, on the scaled data. "evidence" sets it
        from the data (Bayesian regularization), and "relevance" sets one per input (automatic relevance determination).
        "auto" is the evidence wherever that is affordable and suits the trainer.
    n_networks : int
        How many networks of the shape `hidden` to average, each from its own random start.
    restarts : "auto" or int
        How many random starts each network is the best of. "auto" is one, and more only if that one is plainly stuck
        in a local minimum. With `max_iter`, `callback` or `start_weights` it is always one.
    grow : "units", "cascade", Grow or None
        Add units up to `hidden`, to one layer or by cascade-correlation, and keep the best size.
    prune : "obs", "obd", "magnitude", Prune or None
        Remove weights from `hidden` by Optimal Brain Surgeon, Optimal Brain Damage or their size, and keep the best
        size.
    max_iter : int or None
        The most steps, or epochs. By default the trainer decides.
    tol : float or None
        The relative gain per step that counts as convergence. By default 1e-6 for one network.
    gradient_tol : float or None
        Stop when no partial derivative of the objective is larger than this.
    target_loss : float or None
        Stop when the mean training loss is this small.
    max_time : float or None
        A time limit in seconds. An ensemble plans its work to end by then.
    validation_fraction : float
        The share of rows set aside for early stopping.
    patience : int or None
        Early stopping comes after so many steps without a new best validation loss. By default 20.
    callback : function or None
        It is called after each step, with the step's `number`, `loss`, `validation_loss` and `weights` as fields of one
        argument, and stops training by returning True. It is not saved.
    init : "random" or "nguyen_widrow"
        The weight initialization.
    scale : bool
        Whether to standardize the inputs and numeric targets. Weights are shown in the data's units either way.
    start_weights : flat array, list of matrices or None
        Initial weights in the data's units, shaped like `weights_`. NaN starts a weight at random.
    absent : flat array, list of matrices or None
        A mask of the weights that are held at zero, shaped like `weights_`.
    frozen : flat array, list of matrices or None
        A mask of the weights that keep their `start_weights`, shaped like `weights_`.
    warm_start : bool
        Whether a further `fit` continues from the fitted weights and scaling.

    Attributes
    ----------
    weights_ : list of arrays
        Only for one network: a (1 + fan-in, units) matrix for each layer, in the data's units, with the biases in row
        0. For an ensemble, see `member_weights`.
    coefs_ : list of arrays
        Only for one network: `weights_` without the biases, as in scikit-learn.
    intercepts_ : list of arrays
        Only for one network: each layer's biases.
    sizes_ : dict of arrays or None
        After `grow` or `prune`: the number of weights and the score of each size that was tried.
    """

    def _check_continues(self, previous: Model, labels: list[str]) -> None:
        super()._check_continues(previous, labels)
        was_given = previous.predictor.log.stop_reason == StopReason.GIVEN and self.is_pretrained
        if was_given and previous.task.exclusive and len(labels) != (before := len(previous.task.labels)):
            raise DataError(f"The network has {before} classes, and y has {len(labels)}. Give rows of each.")

    def member_weights(self, member: int = 0) -> list[Array]:
        """`weights_` of one member, counted from the largest share. Skewed inputs may be warped."""
        if not (layers := self._fitted.member(member).layers()):
            raise AttributeError(f"Member {member} is a {self._fitted.member(member)}, which has no layers of weights.")
        return layers.plain

    @property
    def weights_(self) -> list[Array]:
        """A single network's weights in the data's units: a (1 + fan-in, units) matrix per layer, biases first."""
        if len(self._fitted.shares) > 1:
            raise AttributeError("An ensemble has no single set of weights. Fit one network, such as hidden=(10,).")
        return self.member_weights()

    @property
    def coefs_(self) -> list[Array]:
        return [matrix[1:] for matrix in self.weights_]

    @property
    def intercepts_(self) -> list[Array]:
        return [matrix[0] for matrix in self.weights_]


@documented()
class MLPRegressor(IntervalRegressor, StreamRegressor, _MLP, MLPRegressorLearner):
    """A multilayer perceptron (feedforward network), or by default an ensemble of them, for numeric targets.

    The ensemble, or committee, tries networks of several sizes by cross-validation and mixes the best by stacking. Give
    `hidden` for one network, which the settings for skips, given weights, restarts, growing, pruning and early stopping
    need. `y` may have several columns.

    Parameters
    ----------
    hidden, activation
    output_activation : str, Activation or list
        The output units' activation function. Targets are left unscaled unless this is "identity".
    loss : str or Loss
        "squared", "absolute", "huber", "power", "log_cosh", "cauchy", "angular" or "quantile(0.9)"; or with a link
        function, "poisson", "negative_binomial", "gamma", "tweedie", "binomial" for proportions and "multinomial" for
        shares.
    bounds, monotone, effort, candidates, skip, trainer, weight_decay, n_networks, restarts, grow, prune
    max_iter, tol, gradient_tol, target_loss, max_time, validation_fraction, patience, callback
    init, scale, start_weights, absent, frozen, warm_start, n_jobs, verbose, random_state

    Attributes
    ----------
    held_out_, weights_, coefs_, intercepts_, evidence_, decay_, inputs_used_, free_, restarts_, sizes_
    distillation_, history_, n_iter_, stop_reason_, target_names_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Rumelhart, Hinton and Williams (1986). Learning representations by back-propagating errors. Nature 323.
    - MacKay (1992). A practical Bayesian framework for backpropagation networks. Neural Computation 4.
    - Wolpert (1992). Stacked generalization. Neural Networks 5.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-3, 3, (60, 1))
    >>> y = X[:, 0] ** 2 + rng.normal(0, 0.1, 60)
    >>> model = shoal.MLPRegressor().fit(X, y)
    >>> model.predict([[1.0], [2.0]]).round()
    array([1., 4.])
    >>> round(model.held_out_.model["rmse"], 1)
    0.1

    One network of three units, whose evidence finds the noise level:

    >>> net = shoal.MLPRegressor(hidden=(3,)).fit(X, y)
    >>> [layer.shape for layer in net.weights_]
    [(2, 3), (4, 1)]
    >>> net.evidence_.noise.round(1)
    array([0.1])
    """


@documented()
class MLPClassifier(ProbabilisticClassifier, StreamClassifier, _MLP, MLPClassifierLearner):
    """A multilayer perceptron (feedforward network), or by default an ensemble of them, for classes.

    `y` holds one label per row, or a 0/1 column for each of several labels (multilabel). The ensemble is made as for
    `MLPRegressor`. Give `hidden` for one network; with `hidden=()` this is logistic or multinomial regression.

    Parameters
    ----------
    hidden, activation
    loss : str or Loss
        "auto" is the log loss: "binary_cross_entropy" for two classes and "softmax_cross_entropy" for more. A loss on
        errors, such as "squared", is applied to logistic outputs.
    class_weight : dict, "balanced" or None
        For imbalanced classes: a factor on each class's rows, in training and in scores. It shifts the probabilities
        toward the heavier classes.
    threshold, costs, monotone, effort, candidates, skip, trainer, weight_decay, n_networks, restarts, grow, prune
    max_iter, tol, gradient_tol, target_loss, max_time, validation_fraction, patience, callback
    init, scale, start_weights, absent, frozen, warm_start, n_jobs, verbose, random_state

    Attributes
    ----------
    classes_, threshold_, held_out_, weights_, coefs_, intercepts_, evidence_, decay_, inputs_used_, free_, restarts_
    sizes_, distillation_, history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Rumelhart, Hinton and Williams (1986). Learning representations by back-propagating errors. Nature 323.
    - MacKay (1992). The evidence framework applied to classification networks. Neural Computation 4.

    Examples
    --------
    >>> import shoal
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(100, noise=0.1, factor=0.3, random_state=0)  # class 1 is the inner ring
    >>> model = shoal.MLPClassifier(hidden=(4,)).fit(X, y)
    >>> model.predict([[0.0, 0.0], [1.0, 0.0]])
    array([1, 0])
    >>> model.predict_proba([[0.0, 0.0]]).round(1)
    array([[0., 1.]])
    """


@documented()
class MLPOrdinal(ProbabilisticClassifier, StreamClassifier, _MLP, MLPOrdinalLearner):
    """Ordinal regression by a cumulative link: P(y ≤ k) = logistic(cut point k − the network's one output).

    It is for ordered classes, such as ratings. By default it is an ensemble, made as for `MLPRegressor`. With
    `hidden=()` this is proportional-odds regression.

    Parameters
    ----------
    hidden
    levels : list or None
        The labels from lowest to highest. Numbers and ordered categoricals have their own order; words need this.
    activation, threshold, costs, monotone, effort, candidates, skip, trainer, weight_decay, n_networks, restarts, prune
    max_iter, tol, gradient_tol, target_loss, max_time, validation_fraction, patience, callback
    init, scale, start_weights, absent, frozen, warm_start, n_jobs, verbose, random_state

    Attributes
    ----------
    classes_ : array
        The labels, lowest first.
    cut_points_ : array
        Only for one network: the cut point between each two levels. The output unit's bias is folded into them.
    threshold_, held_out_, weights_, coefs_, intercepts_, evidence_, decay_, inputs_used_, free_, restarts_, sizes_
    distillation_, history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - McCullagh (1980). Regression models for ordinal data. Journal of the Royal Statistical Society B 42.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 9, (1000, 1))
    >>> levels = ["poor", "fair", "good"]
    >>> rating = np.take(levels, np.digitize(X[:, 0] + rng.logistic(size=1000), [3, 6]))
    >>> model = shoal.MLPOrdinal(hidden=(), levels=levels).fit(X, rating)
    >>> model.cut_points_.round()
    array([3., 6.])
    >>> model.predict([[1.0], [4.5], [8.0]]).tolist()
    ['poor', 'fair', 'good']
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    @property
    def cut_points_(self) -> Array:
        return self.weights_[-1][0]
