"""Networks whose units each answer for one neighbourhood of the inputs."""

from typing import Any

from sklearn.utils import Tags

from shoal.common.arrays import Array
from shoal.estimators.base import (
    Classifier,
    IntervalRegressor,
    ProbabilisticClassifier,
    Regressor,
    StreamClassifier,
    StreamRegressor,
    Supervised,
)
from shoal.local.cmac import CMACLearner
from shoal.local.kernel_networks import GRNNLearner, PNNLearner
from shoal.local.prototypes import CounterpropagationLearner, LVQLearner
from shoal.local.rbf import RBFClassifierLearner, RBFRegressorLearner
from shoal.selforganizing.artmap import ARTMAPLearner


class _Local(Supervised):
    @property
    def centres_(self) -> Array:
        """Centres × inputs, in the data's units."""
        return self._fitted.units()[0]


class _Prototypes(Classifier, _Local):
    @property
    def centre_classes_(self) -> Array:
        return self.classes_[self._fitted.units()[1]]


class _Kernels(_Local):
    @property
    def widths_(self) -> Array:
        """In the data's units: one for each input, or in an RBF network for each centre and input."""
        return self._fitted.widths


class _RBF(_Kernels):
    @property
    def ridge_(self) -> float:
        return self._fitted.ridge


class RBFRegressor(IntervalRegressor, _RBF, RBFRegressorLearner):
    """A radial basis function network for one or several numeric targets.

    By default it is a Gaussian process (kriging), with a width for each input and the noise set by the evidence. With a
    `width`, `ridge`, `goal`, `trainer`, `normalized`, "ols" or one of the last two bases it is the classical network.

    Parameters
    ----------
    centres : "auto", "all", "kmeans" or "ols"
        Every row, cluster means, or rows picked by orthogonal least squares (MATLAB's newrb). "auto" is "all" up to
        2,000 rows, and "kmeans" beyond. With ridge=0, "all" interpolates exactly.
    n_centres : int, optional
    goal : float, optional
        The mean squared error, in the data's units, at which "ols" stops adding centres.
    basis : "auto", "gaussian", "matern", "multiquadric" or "thin_plate"
        "auto" mixes Gaussian, Matérn and exponential bases by the evidence. In a classical network it is "gaussian".
    width : "auto", float or array
        A classical network's is by leave-one-out error on the standardized inputs, or given in the data's units.
    ridge : "auto" or float
    normalized : bool
        Whether the Gaussians are divided by their sum.
    trainer : str or Trainer, optional
        If given, it goes on to train centres, widths and output weights together, for `max_iter` steps.
    """


class RBFClassifier(ProbabilisticClassifier, _RBF, RBFClassifierLearner):
    """A radial basis function network for classes. Parameters are those of `RBFRegressor`, and:

    Outputs are fitted to 0/1 targets by least squares, and become probabilities by a softmax whose sharpness is
    fitted to their leave-one-out values.

    Parameters
    ----------
    centres
        May also be "dda": dynamic decay adjustment, which gives each unit a class and its own width.
    thresholds : (float, float)
        For "dda": no unit answers another class's row above the first, and one answers each row above the second.
    """


class GRNN(StreamRegressor, _Kernels, GRNNLearner):
    """The general regression network: Nadaraya-Watson regression with the kernel exp(−½ Σ (distance / width)²).

    `partial_fit` keeps further rows. Widths and prototypes are chosen again whenever the rows have doubled.

    Parameters
    ----------
    width : "auto", "single", float or array
        By leave-one-out error, one per input or a single one for the standardized inputs; or given in the data's
        units.
    n_prototypes : int, optional
        Keep this many cluster means in place of the rows.
    precision : "auto" or "double"
        With over 2,000 rows, "auto" uses float32 for the queries where its error stays under 1e-5.
    """


class PNN(ProbabilisticClassifier, StreamClassifier, _Kernels, PNNLearner):
    """The probabilistic network: Bayes' rule on a kernel density for each class. Parameters are `GRNN`'s, and:

    Parameters
    ----------
    priors : "uniform", dict or list, optional
        Each class's probability before the inputs are seen. By default, its share of the rows.
    """


class CMAC(StreamRegressor, CMACLearner):
    """The answer is the mean of one table entry from each of several offset grids.

    Outside its `bounds` it answers as at their edge. Where it has seen no rows it answers with the mean target.

    Parameters
    ----------
    n_tilings : int
    cells : "auto" or int
        Along each input in each tiling; fewer generalize further. "auto" picks on held-out rows for least squares,
        and is 8 for LMS.
    basis : "binary" or "bspline"
        Whether an active cell counts fully, or less toward its edges, which makes the answer continuous.
    solver : "least_squares" or "lms"
        For `fit`. `partial_fit` always uses LMS.
    rate : float
        The share of a row's error that LMS removes.
    ridge : "auto" or float
    bounds : (lows, highs), optional
        By default the range of the training rows; for `partial_fit`, of the first 100.
    table_size : int, optional
        The most entries. With more cells than that they are hashed. By default 262,144.
    max_iter : int
        Epochs of LMS in `fit`, over which the rate falls.
    """


class Counterpropagation(Regressor, _Local, CounterpropagationLearner):
    """Hecht-Nielsen's network: a competitive layer finds the nearest unit, and an outstar gives that unit's target.

    Both layers are taken straight to the state that their rules settle in: cluster centres, and each cluster's mean.

    Parameters
    ----------
    n_units : int, optional
        By default a quarter of the rows, up to 1,000.
    full : bool
        Whether units compete on inputs and targets together, which gives `inverse_predict`.
    winners : int
        1 is winner-take-all. More interpolate, by inverse squared distance.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # where most inputs are noise, so is the nearest unit
        return tags

    @property
    def outstars_(self) -> Array:
        return self._fitted.outstars

    def inverse_predict(self, y: Any) -> Array:
        """The inputs that go with these targets. Where several do, use winners=1, or they are averaged."""
        return self._fitted.inverse().predict(self.model_.task.truth(y, len(y)))


class LVQ(_Prototypes, LVQLearner):
    """Kohonen's learning vector quantization: each class has prototypes, and the nearest one decides.

    Parameters
    ----------
    rule : "glvq", "lvq1" or "lvq2.1"
        Sato and Yamada's generalized rule, or Kohonen's. LVQ2.1 only refines borders, and drifts if run long, so
        it takes over from LVQ1 for the last fifth of the epochs.
    n_prototypes : int, optional
        For each class. By default half the square root of its rows, up to 100. They start as its cluster centres.
    rate : float
        It falls to zero over `max_iter` epochs.
    window : float
        LVQ2.1's relative width around the border.
    max_iter : int, optional
        Epochs. By default 30, or for a long table as many as present a million rows, and at least 5.
    """


class ARTMAP(StreamClassifier, _Prototypes, ARTMAPLearner):
    """ART with a class for each category. A wrong answer raises the vigilance until a right category is found or made.

    It learns every training row, noise included, so weights matter only where they are zero. `centres_` are
    those of the first network. The parameters are those of `ART`, and:

    Parameters
    ----------
    vigilance : float
        Where it starts for each row.
    n_networks : int
        So many vote, each having seen the rows in another order.
    shuffle : bool
        False keeps the rows' order, and so trains one network.
    """

    @property
    def templates_(self) -> list[Array]:
        return self._fitted.templates
