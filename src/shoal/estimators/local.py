"""Networks whose units each answer for one neighbourhood of the inputs."""

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.estimators.base import (
    IntervalRegressor,
    ProbabilisticClassifier,
    StreamClassifier,
    StreamRegressor,
    Supervised,
)
from shoal.local.cmac import CMACLearner
from shoal.local.kernel_networks import GRNNLearner, PNNLearner
from shoal.local.rbf import RBFClassifierLearner, RBFRegressorLearner


class LocalNetwork(Supervised):
    """Units that each have a centre.

    Attributes
    ----------
    centres_ : array of shape (units, inputs)
        Each unit's centre (prototype), in the data's units.
    history_ : None
        There is no learning curve, since the network is not trained in steps.
    n_iter_ : int
        Always 1.
    stop_reason_ : None
        There is no training to stop.
    """

    @property
    def centres_(self) -> Array:
        """Centres × inputs, in the data's units."""
        return self._fitted.units()[0]


class _Kernels(LocalNetwork):
    """Units that each have a centre and a width.

    Parameters
    ----------
    width : "auto", "single", float or array
        The kernel's bandwidth σ. "auto" chooses one for each input by leave-one-out error, and "single" one for all the
        standardized inputs. Numbers are in the data's units. MATLAB's spread is 1.177 σ.
    n_prototypes : int or None
        Keep this many cluster means in place of the rows.
    precision : "auto" or "double"
        With over 2,000 rows, "auto" uses float32 for the queries where its error stays under 1e-5.

    Attributes
    ----------
    widths_ : array of shape (inputs,)
        The bandwidth along each input, in the data's units.
    """

    @property
    def widths_(self) -> Array:
        """In the data's units: one for each input, or in an RBF network for each centre and input."""
        return self._fitted.widths


class _RBF(_Kernels):
    """A weighted sum of radial bases.

    Parameters
    ----------
    n_centres : int or None
        The most centres. By default a third of the rows for "kmeans", up to 1,200 (20 with a `trainer`), and 500 for
        "ols".
    goal : float or None
        The mean squared error, in the data's units, at which "ols" stops adding centres.
    basis : "auto", "gaussian", "matern", "multiquadric" or "thin_plate"
        The kernel. "auto" leaves a Gaussian process to choose among Gaussian, Matérn and exponential ones, and in a
        classical network it is "gaussian".
    width : "auto", float or array
        The bases' σ (length scale) in the data's units, for all inputs or for each. "auto" sets it by the evidence, or
        in a classical network by leave-one-out error. MATLAB's spread is 1.177 σ.
    ridge : "auto" or float
        L2 regularization of the output weights. "auto" is chosen as the width is.
    normalized : bool
        Whether the Gaussians are divided by their sum.
    trainer : str, Trainer or None
        An optimizer, such as "lm", that goes on to train centres, widths and output weights together.
    max_iter : int or None
        The most steps of that `trainer`.

    Attributes
    ----------
    widths_ : array of shape (units, inputs)
        Each unit's width along each input, in the data's units.
    ridge_ : float
        The ridge penalty that was used; for a Gaussian process, the noise variance over the kernel's.
    history_ : dict of arrays or None
        With a `trainer`, the learning curve: the "loss" at each step.
    n_iter_ : int
        The steps of a `trainer` or of a Gaussian process's search for its kernel, or else 1.
    stop_reason_ : str or None
        Why those steps stopped, such as "converged" or "max_iter".
    """

    @property
    def ridge_(self) -> float:
        return self._fitted.ridge


@documented()
class RBFRegressor(IntervalRegressor, _RBF, RBFRegressorLearner):
    """A radial basis function (RBF) network for one or several numeric targets.

    By default it is a Gaussian process (kriging), with a width for each input and the noise set by the evidence, which
    suits a surrogate of a simulator. With a `width`, `ridge`, `goal`, `trainer`, `normalized`, "ols", "multiquadric" or
    "thin_plate" it is the classical network.

    Parameters
    ----------
    centres : "auto", "all", "kmeans" or "ols"
        Every row, k-means cluster centres, or rows picked by orthogonal least squares (MATLAB's newrb). "auto" is "ols"
        with a `goal`, "kmeans" with `n_centres`, a `trainer` or over 2,000 rows, and else "all". With ridge=0, "all"
        interpolates exactly.
    n_centres, goal, basis, width, ridge, normalized, trainer, max_iter, bounds, scale, random_state

    Attributes
    ----------
    centres_, widths_, ridge_, held_out_, history_, n_iter_, stop_reason_, target_names_
    n_features_in_, feature_names_in_, model_

    References
    ----------
    - Broomhead and Lowe (1988). Multivariable functional interpolation and adaptive networks. Complex Systems 2.
    - Chen, Cowan and Grant (1991). Orthogonal least squares learning algorithm for radial basis function networks. IEEE
      Transactions on Neural Networks 2.
    - Rasmussen and Williams (2006). Gaussian Processes for Machine Learning. MIT Press.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> X = np.linspace(0, 6, 15)[:, None]
    >>> model = shoal.RBFRegressor().fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.0], [4.0]]).round(2)
    array([ 0.84, -0.76])
    """


@documented()
class RBFClassifier(ProbabilisticClassifier, _RBF, RBFClassifierLearner):
    """A radial basis function (RBF) network for classes.

    Outputs are fitted to one-hot targets by least squares, and become probabilities by a softmax that is fitted to
    their leave-one-out values. As in `RBFRegressor`, the default is a Gaussian process.

    Parameters
    ----------
    centres : "auto", "all", "kmeans", "ols" or "dda"
        As for `RBFRegressor`; or by dynamic decay adjustment, which gives each unit a class and its own width.
    n_centres, goal, basis, width, ridge, normalized, trainer, max_iter
    thresholds : (float, float)
        For "dda": no unit answers another class's row above the first, and one answers each row above the second.
    threshold, costs, scale, random_state

    Attributes
    ----------
    classes_, threshold_, centres_, widths_, ridge_, held_out_, history_, n_iter_, stop_reason_
    n_features_in_, feature_names_in_, model_

    References
    ----------
    - Moody and Darken (1989). Fast learning in networks of locally-tuned processing units. Neural Computation 1.
    - Berthold and Diamond (1995). Boosting the performance of RBF networks with dynamic decay adjustment. Advances in
      Neural Information Processing Systems 7.

    Examples
    --------
    >>> import shoal
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(60, noise=0.1, factor=0.3, random_state=0)  # class 1 is the inner ring
    >>> model = shoal.RBFClassifier().fit(X, y)
    >>> model.predict([[0.0, 0.0], [1.0, 0.0]])
    array([1, 0])
    """


@documented()
class GRNN(StreamRegressor, _Kernels, GRNNLearner):
    """The general regression neural network: Nadaraya-Watson kernel regression, with exp(−½ Σ (distance / width)²).

    `partial_fit` keeps further rows. Widths and prototypes are chosen again whenever the rows have doubled.

    Parameters
    ----------
    width, n_prototypes, precision, bounds, scale, n_jobs, random_state

    Attributes
    ----------
    centres_, widths_, held_out_, history_, n_iter_, stop_reason_, target_names_
    n_features_in_, feature_names_in_, model_

    References
    ----------
    - Specht (1991). A general regression neural network. IEEE Transactions on Neural Networks 2.

    Examples
    --------
    Half way between two rows it gives their mean, and nearer to one it leans that way:

    >>> import shoal
    >>> model = shoal.GRNN(width=1.0).fit([[0.0], [2.0]], [10.0, 20.0])
    >>> model.predict([[1.0], [2.0]]).round(1)
    array([15. , 18.8])
    """


@documented()
class PNN(ProbabilisticClassifier, StreamClassifier, _Kernels, PNNLearner):
    """The probabilistic neural network: Bayes' rule on a kernel density estimate (Parzen window) for each class.

    Parameters
    ----------
    width
    priors : "uniform", dict, list or None
        Each class's prior probability. By default, its share of the rows.
    n_prototypes, precision, threshold, costs, scale, n_jobs, random_state

    Attributes
    ----------
    classes_, threshold_, centres_, widths_, held_out_, history_, n_iter_, stop_reason_
    n_features_in_, feature_names_in_, model_

    References
    ----------
    - Specht (1990). Probabilistic neural networks. Neural Networks 3.

    Examples
    --------
    >>> import shoal
    >>> model = shoal.PNN(width=1.0).fit([[0.0], [2.0]], ["low", "high"])
    >>> model.classes_.tolist()
    ['high', 'low']
    >>> model.predict_proba([[1.0], [2.0]]).round(2)
    array([[0.5 , 0.5 ],
           [0.88, 0.12]])
    """


@documented()
class CMAC(StreamRegressor, CMACLearner):
    """The cerebellar model articulation controller (tile coding): the mean of one table entry from each offset grid.

    Outside its `bounds` it answers as at their edge. Where it has seen no rows it answers with the mean target.

    Parameters
    ----------
    n_tilings : int
        The number of offset grids.
    cells : "auto" or int
        The cells along each input in each tiling; fewer generalize further. "auto" picks on held-out rows for least
        squares, and is 8 for LMS.
    basis : "binary" or "bspline"
        Whether an active cell counts fully, or less toward its edges, which makes the answer continuous.
    solver : "least_squares" or "lms"
        How `fit` finds the table. `partial_fit` always uses LMS (least mean squares, the delta rule).
    rate : float
        The learning rate: the share of a row's error that LMS removes.
    ridge : "auto" or float
        L2 regularization of the table, for least squares. "auto" picks on held-out rows.
    bounds : (lows, highs) or None
        The range of the inputs. By default that of the training rows; for `partial_fit`, of the first 100.
    table_size : int or None
        The most entries. With more cells than that they are hashed. By default 262,144.
    max_iter : int
        Epochs of LMS in `fit`, over which the learning rate falls.
    random_state

    Attributes
    ----------
    held_out_, history_, n_iter_, stop_reason_, target_names_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Albus (1975). A new approach to manipulator control: the cerebellar model articulation controller (CMAC). Journal
      of Dynamic Systems, Measurement, and Control 97.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> X = np.linspace(0, 6, 300)[:, None]
    >>> model = shoal.CMAC(cells=12).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.6], [4.7]]).round(1)
    array([ 1., -1.])
    """
