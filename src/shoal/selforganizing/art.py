"""Carpenter and Grossberg's adaptive resonance: categories that are made as needed, and never forgotten."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from shoal.common.arrays import Array, Indices
from shoal.common.docstrings import documented
from shoal.common.parameters import whole
from shoal.common.text import paragraph
from shoal.runtime.workers import start_workers
from shoal.selforganizing.base import MapModel
from shoal.selforganizing.resonance import Resonance
from shoal.training.epochs import LearnsByEpochs


@documented()
@dataclass(eq=False, repr=False)
class ART(ClusterMixin, LearnsByEpochs, MapModel):
    """Clustering by adaptive resonance theory: a row joins the best category that matches it, or starts a new one.

    Parameters
    ----------
    vigilance : float
        From 0 to 1: the share of a row's pattern that its category must hold. Higher makes more categories. In fuzzy
        ART, a category is a box whose sides average at most 1 − vigilance of the columns' ranges.
    rule : "auto", "art1" or "fuzzy"
        Fuzzy ART takes any numbers. ART1 compares the ones in rows of 0 and 1; "auto" takes it for such rows, unless
        one is all zeros.
    choice : float
        The choice parameter α. Larger values favour more specific categories.
    rate : float
        The learning rate β, up to 1, which is fast learning.
    bounds : (lowest, highest) or None
        The inputs' range: numbers, or one of each per column. By default the training range, which grows with a stream.
    max_iter : int
        The most epochs. Training ends with the first that changes nothing.

    Attributes
    ----------
    templates_ : array of shape (categories, pattern size)
        Each category's weights. A fuzzy pattern is the row scaled to 0-1, followed by its complement.
    centres_ : array of shape (categories, inputs)
        The middle of each category, in the data's units.
    labels_ : array of shape (rows,)
        Each training row's category. It is not saved.
    rule_ : str
        The rule that was used.
    bounds_ : array of shape (2, inputs)
        The range that was used.
    history_ : dict of arrays
        "loss" is the share of rows that changed a category in each epoch.
    n_iter_, stop_reason_, n_features_in_, feature_names_in_

    References
    ----------
    - Carpenter and Grossberg (1987). A massively parallel architecture for a self-organizing neural pattern recognition
      machine. Computer Vision, Graphics, and Image Processing 37.
    - Carpenter, Grossberg and Rosen (1991). Fuzzy ART: fast stable learning and categorization of analog patterns by an
      adaptive resonance system. Neural Networks 4.

    Examples
    --------
    >>> import shoal
    >>> model = shoal.ART(vigilance=0.8).fit([[0.0], [1.0], [9.0], [10.0]])
    >>> model.labels_
    array([0, 0, 1, 1])
    >>> model.predict([[0.5], [5.0]])  # the second matches no category
    array([ 0, -1])
    """

    saved: ClassVar[dict[str, Any]] = {"rule_": str, "bounds_": np.ndarray, "templates_": np.ndarray}
    answer = "category"
    vigilance: float = 0.6
    _: KW_ONLY
    rule: str = "auto"
    choice: float = 1e-6
    rate: float = 1.0
    bounds: Any = None
    max_iter: int = 100

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn categories from the rows, in their order. `y` is ignored."""
        with self._all_or_nothing(), start_workers(1) as workers:
            self._start(inputs := self._training_inputs(X))
            self._run_epochs(self._passes(inputs), whole("max_iter", self.max_iter), workers)
        return self

    def _start(self, inputs: Array) -> None:
        resonance = Resonance.of(inputs, self.rule, self.bounds, self.choice, self.rate)
        self.rule_, self.bounds_ = resonance.rule, resonance.bounds
        self.templates_: Array = resonance.no_templates()

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One pass over the rows in their order."""
        with self._all_or_nothing():
            if not self.__sklearn_is_fitted__():
                self._start(self._training_inputs(X))
            inputs = self._inputs(X)
            if self.bounds is None:
                resonance, [self.templates_] = self._resonance.widened(inputs, [self.templates_])
                self.bounds_ = resonance.bounds
            self._record_batch(next(self._passes(inputs)))
        return self

    @property
    def _resonance(self) -> Resonance:
        return Resonance(self.rule_, self.bounds_, self.choice, self.rate)

    def _passes(self, inputs: Array) -> Iterator[float]:
        changes, none = 1, np.zeros(len(inputs), int)
        while changes:
            owners = np.zeros(len(self.templates_), int)
            self.templates_, _, self.labels_, changes = self._resonance.present(
                inputs, none, self.templates_, owners, self.vigilance
            )
            yield changes / len(inputs)

    def predict(self, X: Any) -> Indices:
        """Each row's category, or −1 if none matches it well enough: it is new."""
        inputs = self._inputs(X)
        owners = np.zeros(len(self.templates_), int)
        return self._resonance.present(inputs, None, self.templates_, owners, self.vigilance)[2]

    @property
    def centres_(self) -> Array:
        return self._resonance.centres(self.templates_)

    def profiles(self) -> Array:
        return self.centres_

    def check_state(self) -> None:
        self._resonance.check(self.templates_)
        if self.bounds_.shape != (2, self.n_features_in_):
            raise ValueError("the bounds do not fit the inputs")

    def describe(self) -> str:
        kind, size = "ART1" if self.rule_ == "art1" else "Fuzzy ART", len(self.templates_)
        return paragraph(
            f"{kind} with {size:,} {'category' if size == 1 else 'categories'} at vigilance {self.vigilance:g}. "
            f"{self._describe_stop()}"
        )
