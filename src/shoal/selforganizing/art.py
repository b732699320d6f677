"""Carpenter and Grossberg's adaptive resonance: categories that are made as needed, and never forgotten."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, ClusterMixin

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.parameters import flag, networks, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.estimator import Estimator, checked_weights
from shoal.core.labels import coded_classes, known_codes, stream_classes
from shoal.core.rows import Rows
from shoal.runtime.workers import start_workers
from shoal.selforganizing.base import MapModel
from shoal.training.epochs import LearnsByEpochs
from shoal.validation.cases import distinct_cases

MOST_CATEGORIES = 20_000
_TILE_ROWS = 2048


class _Resonance(LearnsByEpochs, Estimator):
    saved: ClassVar[dict[str, Any]] = {"rule_": str, "bounds_": np.ndarray}
    vigilance: float
    rule: str
    choice: float
    rate: float
    bounds: Any
    max_iter: int

    def _learn_coding(self, inputs: Array) -> None:
        binary = bool(((inputs == 0) | (inputs == 1)).all())
        auto = "art1" if binary and inputs.any(axis=1).all() and self.bounds is None else "fuzzy"
        self.rule_ = auto if one_of("rule", self.rule, ("auto", "art1", "fuzzy")) == "auto" else self.rule
        given = (
            self.bounds if self.bounds is not None else (0, 1) if binary else (inputs.min(axis=0), inputs.max(axis=0))
        )
        try:
            low, high = self.bounds_ = np.array(
                [np.broadcast_to(np.asarray(end, float), inputs.shape[1]) for end in given]
            )
            np.asarray_chkfinite(np.sqrt(high - low) if (high >= low).all() else np.nan)
        except (TypeError, ValueError):
            raise ParameterError(
                f"bounds must be (lowest, highest), each a number or one per column, not {self.bounds!r}."
            ) from None

    def _patterns(self, inputs: Array, first_row: int) -> Array:
        if self.rule_ == "fuzzy":  # with its complement, every pattern has the same size
            low, high = self.bounds_
            shares = ((inputs - low) / np.where(high > low, high - low, 1)).clip(-1e3, 1e3)
            return np.ascontiguousarray(np.hstack([shares, 1 - shares]))
        if (bad := ((inputs != 0) & (inputs != 1)).any(axis=1) | ~inputs.any(axis=1)).any():
            raise DataError(
                f"ART1 needs rows of 0 and 1 with at least one 1, and row {first_row + bad.argmax()} (counting from 0) "
                "is not. Use rule='fuzzy'."
            )
        return np.array(inputs, order="C")

    def _present(
        self, inputs: Array, labels: Indices | None, templates: Array, owners: Indices, vigilance: float
    ) -> tuple[Array, Indices, Indices, int]:
        """The templates and their labels after one pass, each row's category, and the number of changes.

        Without `labels`, nothing is learned.
        """
        from shoal.selforganizing.art_kernel import sweep

        rate = number("rate", self.rate, high=1 + 1e-12) * (labels is not None)
        settings = number("vigilance", vigilance, high=1 + 1e-12, closed=True), number("choice", self.choice), rate
        used, found, changes = len(templates), np.empty(len(inputs), np.int64), 0
        for first in range(0, len(inputs), _TILE_ROWS):
            tile = slice(first, first + _TILE_ROWS)
            patterns = self._patterns(inputs[tile], first)
            room = min(len(patterns) * bool(rate), max(MOST_CATEGORIES - used, 0))
            columns = np.zeros((patterns.shape[1], used + room))
            columns[:, :used], owners = templates.T, np.append(owners[:used], np.zeros(room)).astype(np.int64)
            wanted = np.zeros(len(patterns), np.int64) if labels is None else labels[tile].astype(np.int64)
            used, new = sweep(patterns, wanted, columns, owners, used, settings, found[tile])
            if used < 0:
                raise ParameterError(
                    f"The rows need more than {MOST_CATEGORIES:,} categories. Lower the vigilance, or use fewer rows."
                )
            templates, changes = columns[:, :used].T, changes + new
        return templates.copy(), owners[:used], found, changes

    def _widened(self, inputs: Array, templates: list[Array]) -> list[Array]:
        """Let the bounds grow to hold a stream's new rows, and give the same boxes in the new coding."""
        low, high = self.bounds_
        if self.rule_ == "art1" or self.bounds is not None or (inputs.clip(low, high) == inputs).all():
            return list(templates)
        new_low, new_high = self.bounds_ = np.array(
            [np.minimum(low, inputs.min(axis=0)), np.maximum(high, inputs.max(axis=0))]
        )
        span = np.where(new_high > new_low, new_high - new_low, 1)
        shrink, below = (high - low) / span, (low - new_low) / span
        return [each * np.tile(shrink, 2) + np.append(below, 1 - below - shrink) for each in templates]

    def _no_templates(self) -> Array:
        return np.zeros((0, self.n_features_in_ * (2 if self.rule_ == "fuzzy" else 1)))

    def _centres(self, templates: Array) -> Array:
        if self.rule_ == "art1":
            return templates
        lower, complement = np.hsplit(templates, 2)
        return self.bounds_[0] + (lower + 1 - complement) / 2 * (self.bounds_[1] - self.bounds_[0])

    def _check_templates(self, templates: Array) -> None:
        if templates.shape[1:] != self._no_templates().shape[1:] or self.bounds_.shape != (2, self.n_features_in_):
            raise ValueError("the templates do not fit the inputs")


class ART(ClusterMixin, _Resonance, MapModel):
    """Each row joins the best category that matches it well enough, or else starts a new one.

    Parameters
    ----------
    vigilance : float
        From 0 to 1: the share of a row's pattern that its category must hold. Higher makes more categories.
        In fuzzy ART, a category is a box whose sides average at most 1 − vigilance of the columns' ranges.
    rule : "auto", "art1" or "fuzzy"
        ART1 compares the ones in rows of 0 and 1. "auto" takes it for such rows, unless one is all zeros.
    choice : float
        Larger values favour more specific categories.
    rate : float
        1 is fast learning.
    bounds : (lowest, highest), optional
        Numbers, or one of each per column. By default the training range, which grows with a stream.
    max_iter : int
        The most passes. Training ends with the first that changes nothing.

    Attributes
    ----------
    templates_ : array of shape (categories, pattern size)
        A fuzzy pattern is the row scaled to 0-1, followed by its complement.
    centres_ : array of shape (categories, inputs)
        In the data's units.
    labels_ : array
        Each training row's category. It is not saved.
    """

    saved: ClassVar[dict[str, Any]] = {"templates_": np.ndarray}
    answer = "category"
    templates_: Array

    def __init__(
        self,
        vigilance: float = 0.6,
        *,
        rule: str = "auto",
        choice: float = 1e-6,
        rate: float = 1.0,
        bounds: Any = None,
        max_iter: int = 100,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        with self._all_or_nothing(), start_workers(1) as workers:
            self._learn_coding(inputs := self._training_inputs(X))
            self.templates_ = self._no_templates()
            self._run_epochs(self._passes(inputs), whole("max_iter", self.max_iter), workers)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One pass over the rows in their order."""
        with self._all_or_nothing():
            if self.__sklearn_is_fitted__():
                [self.templates_] = self._widened(inputs := self._inputs(X), [self.templates_])
            else:
                self._learn_coding(inputs := self._training_inputs(X))
                self.templates_ = self._no_templates()
            self._record_batch(next(self._passes(inputs)))
        return self

    def _passes(self, inputs: Array) -> Iterator[float]:
        changes, none = 1, np.zeros(len(inputs), int)
        while changes:
            owners = np.zeros(len(self.templates_), int)
            self.templates_, _, self.labels_, changes = self._present(
                inputs, none, self.templates_, owners, self.vigilance
            )
            yield changes / len(inputs)

    def predict(self, X: Any) -> Indices:
        """Each row's category, or −1 if none matches it well enough: it is new."""
        inputs = self._inputs(X)
        return self._present(inputs, None, self.templates_, np.zeros(len(self.templates_), int), self.vigilance)[2]

    @property
    def centres_(self) -> Array:
        return self._centres(self.templates_)

    def profiles(self) -> Array:
        return self.centres_

    def check_state(self) -> None:
        self._check_templates(self.templates_)

    def describe(self) -> str:
        kind, size = "ART1" if self.rule_ == "art1" else "Fuzzy ART", len(self.templates_)
        return paragraph(
            f"{kind} with {size:,} {'category' if size == 1 else 'categories'} at vigilance {self.vigilance:g}. "
            f"{self._describe_stop()}"
        )


class ARTMAP(ClassifierMixin, _Resonance):
    """ART with a class for each category. A wrong answer raises the vigilance until a right category is found or made.

    It learns every training row, noise included. The parameters are those of `ART`, and:

    Parameters
    ----------
    vigilance : float
        Where it starts for each row.
    n_networks : int
        So many vote, each having seen the rows in another order.
    shuffle : bool
        False keeps the rows' order, and so trains one network.
    """

    saved: ClassVar[dict[str, Any]] = {
        "classes_": np.ndarray,
        "templates_": list[np.ndarray],
        "owners_": list[np.ndarray],
    }
    templates_: list[Array]
    owners_: list[Indices]
    n_networks: int
    shuffle: bool
    n_jobs: int | None
    random_state: Any

    def __init__(
        self,
        vigilance: float = 0.75,
        *,
        rule: str = "fuzzy",
        choice: float = 0.1,
        rate: float = 1.0,
        bounds: Any = None,
        n_networks: int = 5,
        shuffle: bool = True,
        max_iter: int = 10,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row is learned however often it comes, so weights matter only where they are zero."""
        with self._all_or_nothing(), start_workers(self.n_jobs) as workers:
            inputs, rng = self._training_inputs(X), np.random.default_rng(seed_from(self.random_state))
            weights = checked_weights(sample_weight, len(inputs))
            self.classes_, codes = coded_classes(y, weights, several=False)
            orders = [np.flatnonzero(weights)]
            self._learn_coding(inputs[orders[0]])
            if self.rule_ == "art1":  # before the shuffle, so that a fault names the user's row
                self._patterns(inputs, 0)
            if flag("shuffle", self.shuffle):
                distinct = distinct_cases(Rows(inputs, codes[:, None], weights)).source
                orders = [rng.permutation(distinct) for _ in range(networks("n_networks", self.n_networks))]
            self._forget(len(orders))

            def passes() -> Iterator[float]:
                changes = np.ones(len(orders))
                while len(moving := np.flatnonzero(changes).tolist()):
                    changes[moving] = workers.map(lambda k: self._teach(k, inputs[orders[k]], codes[orders[k]]), moving)
                    yield float(changes.mean())

            self._run_epochs(passes(), whole("max_iter", self.max_iter), workers)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """One pass over the rows in their order. A stream has only that order, so it starts one network."""
        with self._all_or_nothing():
            first = not self.__sklearn_is_fitted__()
            inputs = self._training_inputs(X) if first else self._inputs(X)
            self.classes_ = stream_classes(y, classes, None if first else self.classes_)
            if first:
                self._learn_coding(inputs)
                self._forget(1)
            self.templates_, self.owners_ = self._widened(inputs, self.templates_), list(self.owners_)
            codes = known_codes(y, self.classes_, len(inputs))
            self._record_batch(float(np.mean([self._teach(k, inputs, codes) for k in range(len(self.owners_))])))
        return self

    def _forget(self, n_networks: int) -> None:
        self.templates_ = [self._no_templates()] * n_networks
        self.owners_ = [np.zeros(0, int)] * n_networks

    def _teach(self, k: int, inputs: Array, codes: Indices) -> float:
        self.templates_[k], self.owners_[k], _, changes = self._present(
            inputs, codes, self.templates_[k], self.owners_[k], self.vigilance
        )
        return changes / len(inputs)

    def predict(self, X: Any) -> Array:
        inputs = self._inputs(X).clip(*self.bounds_)
        votes = np.zeros((len(inputs), len(self.classes_)))
        for templates, owners in zip(self.templates_, self.owners_, strict=True):
            found = self._present(inputs, None, templates, owners, 0.0)[2]
            votes[np.arange(len(inputs)), owners[found]] += found >= 0
        return self.classes_[votes.argmax(axis=1)]

    @property
    def centres_(self) -> Array:
        """Of the first network's categories, in the data's units."""
        return self._centres(self.templates_[0])

    @property
    def centre_classes_(self) -> Array:
        return self.classes_[self.owners_[0]]

    def check_state(self) -> None:
        for templates, owners in zip(self.templates_, self.owners_, strict=True):
            self._check_templates(templates)
            if len(self.classes_[owners]) != len(templates) or not len(templates):
                raise ValueError("the classes do not fit the templates")

    def describe(self) -> str:
        sizes = [len(each) for each in self.templates_]
        return paragraph(
            f"{count(len(sizes), 'ARTMAP network')} of about {np.mean(sizes):,.0f} categories. {self._describe_stop()}"
        )
