"""Specht's networks, which keep their rows and answer with a kernel-weighted mean of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.distances import group_means, k_means, kernel_means
from shoal.core.labels import class_emphasis, stream_classes
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.targets import NumericTargets
from shoal.local.base import ClassTargets, LocalModel, given_widths, share_left_out
from shoal.local.widths import LeaveOneOut, best_widths
from shoal.runtime.workers import Workers, start_workers
from shoal.validation.cases import Cases, distinct_cases


class _KernelNetwork(LocalModel):
    saved: ClassVar[dict[str, Any]] = {"stored_": Rows, "n_tuned_": int}
    stored_: Rows
    width: Any
    n_prototypes: int | None
    precision: str
    n_jobs: int | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows with the same label in `groups` are left out together when the width is chosen."""
        with self._all_or_nothing():
            self._learn(self._cases(X, y, sample_weight, groups))
        return self

    def _add(self, rows: Rows, *, first: bool) -> None:
        if not first:
            rows = Rows.joined([self.stored_, rows[rows.weights > 0]])
        if first or len(rows) >= 2 * self.n_tuned_:
            self._learn(distinct_cases(rows))
        else:
            self.stored_ = rows

    def _learn(self, cases: Cases) -> None:
        rows, classes = cases.rows, isinstance(self, ClassTargets)
        with start_workers(self.n_jobs) as workers:
            if isinstance(self.width, str):
                per_input, standard = one_of("width", self.width, ("auto", "single")) == "auto", self._standard(rows)
                targets = (
                    rows.targets
                    if classes
                    else standard_scaling(rows.targets, rows.weights, tame=False).apply(rows.targets)
                )
                scaled = Rows(standard.apply(rows.inputs), targets, rows.weights)
                error = LeaveOneOut(scaled, share_left_out(cases), cases.groups, classes=classes, workers=workers)
                # Widths found among a sample of the rows shrink for all of them at the usual rate.
                shrink = (len(error.rows) / len(rows)) ** (1 / (4 + rows.inputs.shape[1]))
                self.scaling_ = Scaling(
                    standard.centre, standard.unit * best_widths(error, per_input=per_input) * shrink
                )
            else:
                self.scaling_ = given_widths(self.width, rows)
            self.stored_ = rows
            if self.n_prototypes is not None and whole("n_prototypes", self.n_prototypes) < len(rows):
                self._reduce(rows, self.n_prototypes, workers)
        self.n_tuned_ = len(self.stored_)

    def _reduce(self, rows: Rows, n_prototypes: int, workers: Workers) -> None:
        """Replace the rows by the means of clusters, each class's apart, and widen the kernel to suit them."""
        rng, parts = np.random.default_rng(seed_from(self.random_state)), []
        for own in (rows[column > 0] for column in rows.targets.T) if isinstance(self, ClassTargets) else [rows]:
            if len(own):
                size = max(n_prototypes * len(own) // len(rows), 1)
                group = k_means(self.scaling_.apply(own.inputs), own.weights, size, rng, steps=5)[1]
                means, totals = group_means(group, np.hstack([own.inputs, own.targets]), own.weights, group.max() + 1)
                parts.append(Rows(means[:, : own.inputs.shape[1]], means[:, own.inputs.shape[1] :], totals))
        self.stored_, sample = Rows.joined(parts), rows[:2000]

        def error(scaling: Scaling) -> float:
            stored = self.stored_
            means = kernel_means(
                scaling.apply(sample.inputs),
                scaling.apply(stored.inputs),
                stored.targets,
                stored.weights,
                workers,
                single=False,
            )
            return float(sample.weights @ ((means - sample.targets) ** 2).sum(axis=1))

        if isinstance(self.width, str):
            self.scaling_ = min(
                (replace(self.scaling_, unit=self.scaling_.unit * 1.25**k) for k in range(-1, 9)), key=error
            )

    def stored_weights(self) -> Array:
        return self.stored_.weights

    def _means(self, X: Any) -> Array:
        inputs, stored = self._inputs(X), self.stored_
        single = one_of("precision", self.precision, ("auto", "double")) == "auto" and len(stored) > 2000
        given = self.scaling_.apply(inputs), self.scaling_.apply(stored.inputs), stored.targets, self.stored_weights()
        if len(inputs) * len(stored) < 10**6:
            return kernel_means(*given, Workers(), single=single)
        with start_workers(self.n_jobs) as workers:
            means = kernel_means(*given, workers, single=single)
        workers.pass_on_interrupt()
        return means

    @property
    def widths_(self) -> Array:
        """In the data's units. A constant input's is infinite."""
        return np.where(self.scaling_.unit > 0, self.scaling_.unit, np.inf)

    @property
    def centres_(self) -> Array:
        return self.stored_.inputs

    def describe(self) -> str:
        how = "chosen by leave-one-out error" if isinstance(self.width, str) else "as given"
        widths = ", ".join(f"{width:.3g}" for width in self.widths_[:12]) + ", ..." * (len(self.widths_) > 12)
        return paragraph(
            f"A {type(self).__name__} that keeps {count(len(self.stored_), 'row')}. Widths, {how}: {widths}."
        )


class GRNN(NumericTargets, _KernelNetwork):
    """The general regression network: Nadaraya-Watson regression with the kernel exp(−½ Σ (distance / width)²).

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

    def __init__(
        self,
        width: Any = "auto",
        *,
        n_prototypes: int | None = None,
        precision: str = "auto",
        scale: bool = True,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep these rows too. Widths and prototypes are chosen again whenever the rows have doubled."""
        with self._all_or_nothing():
            first = not self.__sklearn_is_fitted__()
            self._add(self._rows(X, y, sample_weight, first=first), first=first)
        return self

    def predict(self, X: Any) -> Array:
        return self._shaped(self._means(X))


class PNN(ClassTargets, _KernelNetwork):
    """The probabilistic network: Bayes' rule on a kernel density for each class. Parameters are `GRNN`'s, and:

    Parameters
    ----------
    priors : "uniform", dict or list, optional
        Each class's probability before the inputs are seen. By default, its share of the rows.
    """

    priors: Any

    def __init__(
        self,
        width: Any = "auto",
        *,
        priors: Any = None,
        n_prototypes: int | None = None,
        precision: str = "auto",
        scale: bool = True,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Keep these rows too. The first call needs `classes`, unless `y` has them all."""
        with self._all_or_nothing():
            first = not self.__sklearn_is_fitted__()
            self.classes_ = stream_classes(y, classes, None if first else self.classes_)
            if first:
                self._training_inputs(X)
            self._add(self._rows(X, y, sample_weight, first=False), first=first)
        return self

    def _learn(self, cases: Cases) -> None:
        super()._learn(cases)
        self.stored_weights()

    def stored_weights(self) -> Array:
        priors, weights, codes = self.priors, self.stored_.weights, self.stored_.targets.argmax(axis=1)
        if priors is None:
            return weights
        if isinstance(priors, str):
            priors = dict.fromkeys(self.classes_.tolist(), 1.0) if one_of("priors", priors, ["uniform"]) else {}
        if not hasattr(priors, "__len__") or len(priors) != len(self.classes_):
            raise ParameterError(f"priors must be 'uniform' or have an entry for each of {len(self.classes_)} classes.")
        priors = priors if isinstance(priors, Mapping) else dict(zip(self.classes_.tolist(), priors, strict=True))
        return weights * class_emphasis(priors, self.classes_, codes, weights) / np.bincount(codes, weights)[codes]

    def predict_proba(self, X: Any) -> Array:
        chances = self._means(X).clip(1e-15, 1)
        return chances / chances.sum(axis=1, keepdims=True)
