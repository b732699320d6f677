"""Multilayer perceptrons and Kolmogorov-Arnold networks."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from shoal.common.arrays import Array, Mask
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
from shoal.kan.learner import KANClassifierLearner, KANRegressorLearner
from shoal.kan.network import EdgeLayer, SplineNetwork
from shoal.training.evidence import Evidence


class _Network(Supervised):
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
        """Fit to a numeric array or frame.

        `sample_weight` says how much each row matters, and `counts` how many cases it stands for. Rows with the same
        label in `groups` are held out together. A single network can stop on a `validation_set`, a pair (X, y).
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


class _MLP(_Network):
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


class MLPRegressor(IntervalRegressor, StreamRegressor, _MLP, MLPRegressorLearner):
    """A multilayer perceptron, or by default a committee of them, for one or several numeric targets.

    Parameters
    ----------
    hidden : "auto" or tuple of int
        The units in each hidden layer; () is linear regression. "auto" builds a committee.
    activation : str, Activation or list
        One for all hidden layers, one per layer, or per layer a list with one per unit. "auto" is tanh.
    output_activation : str, Activation or list
        Targets are left unscaled unless this is "identity".
    skip : bool, "all" or list of (from, to)
        True joins the inputs to the outputs. Layers are numbered from 0, the inputs.
    loss : str or Loss
        "squared", "absolute", "huber", "power", "log_cosh", "cauchy", "angular", "quantile(0.9)"; or with a link,
        "poisson", "negative_binomial", "gamma", "tweedie", "binomial" for proportions and "multinomial" for shares.
    bounds : (lowest, highest), False or a dict of those by target, optional
        The targets' range, with None for an open end. By default Shoal looks for one; False lifts it.
    monotone : dict, optional
        +1 for each input, by name or place, that the answers rise with, and -1 for each that they fall with.
    trainer : str or Trainer
        A name from docs/trainers.md, such as "lm", "lbfgs", "adam" or "rprop+". "auto" picks by estimated cost.
    weight_decay : float, "evidence", "relevance" or "auto"
        A number adds weight_decay × Σw² to the summed loss, on the scaled data. "evidence" sets it from the
        data, and "relevance" sets one per input. "auto" is the evidence wherever that is affordable.
    effort : "quick", "default" or "thorough"
        The committee's work: about two fifths of the default's, or about four times as much.
    candidates : list
        Other models, by name or as estimators, that race and mix with the committee's networks.
    n_networks : int
        How many networks to average.
    restarts : int
        How many random starts each network is the best of.
    grow, prune : str, Grow or Prune, optional
        Find the size: grow="units" or "cascade" up to `hidden`, or prune="obs", "obd" or "magnitude" from it.
    max_iter : int, optional
        Steps, or epochs.
    tol : float, optional
        The relative gain per step that counts as convergence.
    gradient_tol, target_loss, max_time : float, optional
        Stop when the objective's largest partial derivative or the mean loss is this small, or after so many
        seconds. A committee takes `max_time` only, and plans its race to end by then.
    validation_fraction : float
        The share of rows set aside to stop on, after `patience` (20) steps without a new best.
    callback : function, optional
        Gets a `Step` after each step, and stops training by returning True. It is not saved.
    init : "random" or "nguyen_widrow"
    scale : bool
        Whether to standardize inputs and targets.
    start_weights, absent, frozen : flat array or list of matrices, optional
        Start values in the data's units (NaN for random), and masks of weights that are held at zero or at
        their start values. Shaped like `weights_`.
    warm_start : bool
        Whether a further `fit` continues from the fitted weights and scaling.
    n_jobs : int, optional
        Threads; by default one per core. The result does not depend on it.
    verbose : bool
        Whether to print progress to standard error.
    random_state : int, Generator or None

    Attributes
    ----------
    held_out_ : HeldOut or None
        Cross-validated scores beside a linear and a constant baseline.
    weights_, coefs_, intercepts_ : list of arrays
        A single network's weights, in the data's units.
    evidence_ : Evidence or None
        A single network's noise level, effective number of weights and log evidence.
    history_, n_iter_, stop_reason_
        The course of training; for a committee, that of its leading member.
    """


class MLPClassifier(ProbabilisticClassifier, StreamClassifier, _MLP, MLPClassifierLearner):
    """A multilayer perceptron, or by default a committee of them, for classes.

    `y` holds one label per row, or a 0/1 column for each of several labels. With `hidden=()` this is logistic
    or multinomial regression. Parameters and attributes are those of `MLPRegressor`, and:

    Parameters
    ----------
    loss : str or Loss
        "auto" is "binary_cross_entropy" for two classes and "softmax_cross_entropy" for more. Any loss on
        errors, such as "squared", is applied to logistic outputs.
    class_weight : dict, "balanced" or None
        A factor on each class's rows, in training and in scores. It shifts the probabilities toward the heavier
        classes.
    threshold : float, str or {class: either}, optional
        The probability from which the positive class is predicted; or a goal to choose it by on held-out rows:
        "f1", "balanced", "recall>=0.9" or "precision>=0.8".
    costs : matrix or dict, optional
        Of each actual class (row) being predicted as each class (column), or {class: the cost of missing it}.

    Attributes
    ----------
    classes_ : array
        The labels, sorted. Of two, the second is the positive class.
    """


class MLPOrdinal(ProbabilisticClassifier, StreamClassifier, _MLP, MLPOrdinalLearner):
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    @property
    def cut_points_(self) -> Array:
        return self.weights_[-1][0]


class _KAN(_Network):
    def edges(self, member: int = 0) -> list[EdgeLayer]:
        """The network as piecewise polynomials, from inputs in the data's units to its raw outputs.

        Those are the predictions, or for classes and counts their log-odds or logarithms.
        """
        return self._fitted.member(member).edges()

    @property
    def network_(self) -> SplineNetwork:
        """On scaled inputs and targets; of several networks, the first."""
        return self._fitted.members[0].network

    @property
    def hidden_(self) -> tuple[int, ...]:
        return self.network_.sizes[1:-1]

    @property
    def grid_(self) -> int:
        return self.network_.intervals

    @property
    def ranges_(self) -> list[list[Array]]:
        return [member.ranges for member in self._fitted.members]


class KANRegressor(IntervalRegressor, _KAN, KANRegressorLearner):
    """A Kolmogorov-Arnold network for one or several numeric targets: a learned spline on every edge.

    Parameters
    ----------
    hidden : "auto" or tuple of int
        The units in each hidden layer; () is an additive model. "auto" tries (), (1,), (2,), (4,) and so on, and
        on nearly noiseless rows (4, 2). It keeps the one that the evidence favours.
    grid : "auto", int or tuple of int
        The intervals of each spline. "auto" doubles them from 3 for as long as the evidence rises. A number is
        reached by doubling, and a tuple gives every stage.
    degree : int
        Of the splines, from 1 to 5.
    loss, bounds, trainer
        As for `MLPRegressor`. "auto" is Levenberg-Marquardt wherever that is affordable.
    weight_decay : float, "evidence", "relevance" or "auto"
        It penalizes the edges' slopes and roughness. "auto" is "relevance", which smooths each input's edges by as
        much as the data asks.
    n_networks : "auto" or int
        How many networks to average. "auto" is one, unless hidden="auto" has settled on two or more units and the
        fit is not all but exact: then up to five of that shape.
    restarts : int
        How many random starts each network is the best of.
    prune : bool, str or Prune, optional
        Remove whole edges, or with `Prune(remove=...)` units or inputs, and then refine what is left.
    max_iter, tol : optional
        The steps in each stage, and the relative gain per step that ends one.
    max_time : float, optional
        Seconds for the whole search.
    validation_fraction : float
        The share of rows set aside to choose the shape and the grid, in place of the evidence.
    warm_start : bool
        Whether a further `fit` continues from the fitted edges, on the `grid` and `degree` then set.
    n_jobs, verbose, random_state
        As for `MLPRegressor`.

    Attributes
    ----------
    hidden_, grid_
        The hidden layers and the number of intervals that were chosen.
    ranges_ : list
        For each network, and in it the inputs and each hidden layer: nodes × (lowest, highest) value in training.
    sizes_ : dict of arrays or None
        The shape, grid, number of weights and score of each stage of the search.
    evidence_ : Evidence or None
    history_, n_iter_, stop_reason_
        The course of training, through all the stages that led to the network that was kept.
    """


class KANClassifier(ProbabilisticClassifier, _KAN, KANClassifierLearner):
    """A Kolmogorov-Arnold network for classes. Its outputs are log-odds.

    `loss`, `class_weight`, `threshold`, `costs` and `classes_` are those of `MLPClassifier`, and
    the rest those of `KANRegressor`.
    """
