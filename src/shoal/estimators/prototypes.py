"""Networks that answer from their nearest prototypes."""

from typing import Any

from sklearn.utils import Tags

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.estimators.base import (
    Classifier,
    Regressor,
    StreamClassifier,
)
from shoal.estimators.local import LocalNetwork
from shoal.local.prototypes import CounterpropagationLearner, LVQLearner
from shoal.selforganizing.art import ART
from shoal.selforganizing.artmap import ARTMAPLearner


class _Prototypes(Classifier, LocalNetwork):
    """Units that each have a centre and a class.

    Attributes
    ----------
    centre_classes_ : array of shape (units,)
        The class of each of `centres_`.
    history_ : dict of arrays
        The learning curve: "loss" has a value for each epoch.
    n_iter_ : int
        The epochs that training took.
    stop_reason_ : str
        Why training stopped, such as "converged" or "max_iter".
    """

    @property
    def centre_classes_(self) -> Array:
        return self.classes_[self._fitted.units()[1]]


@documented()
class Counterpropagation(Regressor, LocalNetwork, CounterpropagationLearner):
    """Hecht-Nielsen's network: a competitive layer finds the nearest unit, and an outstar gives that unit's target.

    Both layers are taken straight to the state that their rules settle in: cluster centres, and each cluster's mean.

    Parameters
    ----------
    n_units : int or None
        The number of competitive (Kohonen) units. By default a quarter of the rows, up to 1,000.
    full : bool
        Whether units compete on inputs and targets together, which gives `inverse_predict`.
    winners : int
        How many of the nearest units answer. 1 is winner-take-all. More interpolate, by inverse squared distance.
    bounds, scale, random_state

    Attributes
    ----------
    centres_
    outstars_ : array of shape (units, targets)
        The weights of the outstar (Grossberg) layer: the mean target of each unit's rows.
    held_out_, history_, n_iter_, stop_reason_, target_names_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Hecht-Nielsen (1987). Counterpropagation networks. Applied Optics 26.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> X = np.linspace(0, 4, 400)[:, None]
    >>> model = shoal.Counterpropagation(full=True).fit(X, X[:, 0] ** 2)
    >>> model.predict([[2.0]]).round()
    array([4.])
    >>> model.inverse_predict([9.0]).round()
    array([[3.]])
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


@documented()
class LVQ(_Prototypes, LVQLearner):
    """Kohonen's learning vector quantization: each class has prototypes, and the nearest one decides.

    Parameters
    ----------
    rule : "glvq", "lvq1" or "lvq2.1"
        Sato and Yamada's generalized rule, or Kohonen's. LVQ2.1 only refines borders, and drifts if run long, so it
        takes over from LVQ1 for the last fifth of the epochs.
    n_prototypes : int or None
        The prototypes (codebook vectors) of each class. By default half the square root of its rows, up to 100. They
        start as its k-means cluster centres.
    rate : float
        The first learning rate. It falls to zero over `max_iter` epochs.
    window : float
        LVQ2.1's relative width around the border.
    max_iter : int or None
        Epochs. By default 30, or for a long table as many as present a million rows, and at least 5.
    scale, random_state

    Attributes
    ----------
    classes_, centres_, centre_classes_, held_out_, history_, n_iter_, stop_reason_
    n_features_in_, feature_names_in_, model_

    References
    ----------
    - Kohonen (1990). The self-organizing map. Proceedings of the IEEE 78.
    - Sato and Yamada (1996). Generalized learning vector quantization. Advances in Neural Information Processing
      Systems 8.

    Examples
    --------
    >>> import shoal
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(100, centers=[[2, 2], [6, 8]], cluster_std=0.5, random_state=0)
    >>> model = shoal.LVQ(n_prototypes=1).fit(X, y)
    >>> model.centres_.round()
    array([[2., 2.],
           [6., 8.]])
    >>> model.predict([[5.0, 7.0]])
    array([1])
    """


@documented(ART)
class ARTMAP(StreamClassifier, _Prototypes, ARTMAPLearner):
    """Supervised adaptive resonance: `ART` with a class for each category.

    A wrong answer raises the vigilance until a right category is found or made (match tracking). It learns every
    training row, noise included, so sample weights matter only where they are zero.

    Parameters
    ----------
    vigilance : float
        From 0 to 1: the baseline vigilance, at which each row starts. Higher makes more, smaller categories.
    rule, choice, rate
    bounds : (lowest, highest) or None
        The inputs' range: numbers, or one of each per column. By default the training range, which grows with a stream.
    n_networks : int
        The size of the ensemble. So many networks vote, each having seen the rows in another order.
    shuffle : bool
        False keeps the rows' order, and so trains one network.
    max_iter, n_jobs, random_state

    Attributes
    ----------
    classes_
    centres_ : array of shape (categories, inputs)
        The middle of each category of the first network, in the data's units.
    centre_classes_
    templates_ : list of arrays
        For each network, the weights of its categories, as in `ART`.
    held_out_, history_, n_iter_, stop_reason_, n_features_in_, feature_names_in_, model_

    References
    ----------
    - Carpenter, Grossberg, Markuzon, Reynolds and Rosen (1992). Fuzzy ARTMAP: a neural network architecture for
      incremental supervised learning of analog multidimensional maps. IEEE Transactions on Neural Networks 3.

    Examples
    --------
    >>> import shoal
    >>> X = [[0.0], [1.0], [4.0], [5.0], [9.0], [10.0]]
    >>> model = shoal.ARTMAP(shuffle=False).fit(X, ["out", "out", "in", "in", "out", "out"])
    >>> model.centres_.ravel().round(1), model.centre_classes_.tolist()
    (array([0.5, 4.5, 9.5]), ['out', 'in', 'out'])
    """

    @property
    def templates_(self) -> list[Array]:
        return self._fitted.templates
