"""Kolmogorov-Arnold networks."""

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.estimators.base import (
    IntervalRegressor,
    ProbabilisticClassifier,
)
from shoal.estimators.networks import MLPClassifier, TrainedNetwork
from shoal.kan.learner import KANClassifierLearner, KANRegressorLearner
from shoal.kan.network import EdgeLayer, SplineNetwork


class _KAN(TrainedNetwork):
    """Layers of splines.

    Parameters
    ----------
    hidden : "auto" or tuple of int
        The units in each hidden layer; () is a generalized additive model. "auto" tries (), (1,), (2,), (4,) and so on,
        and on nearly noiseless rows (4, 2). It keeps the one that the evidence favours.
    grid : "auto", int or tuple of int
        The number of intervals between each spline's knots. "auto" doubles them from 3 for as long as the evidence
        rises. A number is reached by doubling, and a tuple gives every stage.
    degree : int
        The degree of the splines, from 1 to 5.
    weight_decay : float, "evidence", "relevance" or "auto"
        L2 regularization of the edges' slopes and roughness. "evidence" sets it from the data, and "relevance" sets it
        for each input apart. "auto" is the evidence, for each input if that pays.
    n_networks : "auto" or int
        How many networks to average as an ensemble. "auto" is one, unless hidden="auto" has settled on two or more
        units and the fit is not all but exact: then up to five of that shape.
    prune : bool, str, Prune or None
        Remove whole edges, or with `Prune(remove=...)` units or inputs, and then refine what is left.
    max_iter : int or None
        The most steps in each stage of the search.
    tol : float or None
        The relative gain per step that ends a stage.
    max_time : float or None
        A time limit in seconds, for the whole search.
    validation_fraction : float
        The share of rows set aside to choose the shape and the grid, in place of the evidence.
    warm_start : bool
        Whether a further `fit` continues from the fitted edges, on the `grid` and `degree` then set.

    Attributes
    ----------
    hidden_ : tuple of int
        The hidden layers that were chosen.
    grid_ : int
        The number of intervals that was chosen.
    network_ : SplineNetwork
        The first network's structure, on scaled data. `edges()` gives its splines in the data's units.
    ranges_ : list
        For each network, and in it the inputs and each hidden layer: nodes × (lowest, highest) value in training.
    sizes_ : dict of arrays or None
        The shape, grid, number of weights and score of each stage of the search.
    history_ : dict of arrays
        The learning curve: the "loss" at each step, through all the stages that led to the network that was kept.
    """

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


@documented()
class KANRegressor(IntervalRegressor, _KAN, KANRegressorLearner):
    """A Kolmogorov-Arnold network (KAN) for one or several numeric targets: a learned spline on every edge.

    It suits a smooth law that must be fitted to many digits, or read off as a formula by `shoal.explain.formula`.

    Parameters
    ----------
    hidden, grid, degree
    loss : str or Loss
        As for `MLPRegressor`: "squared", "huber", "poisson", "gamma", "quantile(0.9)" and so on.
    bounds, trainer, weight_decay, n_networks, restarts, prune, max_iter, tol, max_time, validation_fraction
    warm_start, n_jobs, verbose, random_state

    Attributes
    ----------
    hidden_, grid_, network_, ranges_, sizes_, held_out_, evidence_, decay_, inputs_used_, free_, restarts_
    distillation_, history_, n_iter_, stop_reason_, target_names_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Liu, Wang, Vaidya, Ruehle, Halverson, Soljačić, Hou and Tegmark (2024). KAN: Kolmogorov-Arnold networks.
      arXiv:2404.19756.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> X = np.random.default_rng(0).uniform(-2, 2, (100, 2))
    >>> y = np.sin(X[:, 0]) + X[:, 1] ** 2
    >>> model = shoal.KANRegressor(hidden=(), grid=6).fit(X, y)
    >>> model.predict([[1.0, 1.0]]).round(2)  # sin 1 + 1
    array([1.84])
    """


@documented(MLPClassifier)
class KANClassifier(ProbabilisticClassifier, _KAN, KANClassifierLearner):
    """A Kolmogorov-Arnold network (KAN) for classes: a learned spline on every edge. Its outputs are log-odds.

    Parameters
    ----------
    hidden, grid, degree
    loss : str or Loss
        "auto" is the log loss: "binary_cross_entropy" for two classes and "softmax_cross_entropy" for more.
    class_weight, threshold, costs, trainer, weight_decay, n_networks, restarts, prune, max_iter, tol, max_time
    validation_fraction, warm_start, n_jobs, verbose, random_state

    Attributes
    ----------
    classes_, threshold_, hidden_, grid_, network_, ranges_, sizes_, held_out_, evidence_, decay_, inputs_used_
    free_, restarts_, distillation_, history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Liu, Wang, Vaidya, Ruehle, Halverson, Soljačić, Hou and Tegmark (2024). KAN: Kolmogorov-Arnold networks.
      arXiv:2404.19756.

    Examples
    --------
    >>> import shoal
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(100, noise=0.1, factor=0.3, random_state=0)  # class 1 is the inner ring
    >>> model = shoal.KANClassifier(hidden=(), grid=3).fit(X, y)
    >>> model.predict([[0.0, 0.0], [1.0, 0.0]])
    array([1, 0])
    """
