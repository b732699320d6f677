"""Networks that answer from their nearest prototypes: counterpropagation and learning vector quantization."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import flag, number, one_of, seed_from, whole
from shoal.common.text import paragraph
from shoal.core.distances import group_means, k_means, nearest
from shoal.core.scaling import Scaling, standard_scaling
from shoal.core.targets import NumericTargets
from shoal.local.base import ClassTargets, LocalModel
from shoal.training.epochs import LearnsByEpochs, n_epochs

_RULES = ("lvq1", "lvq2.1", "glvq")  # in the order of the kernel's codes


class Counterpropagation(NumericTargets, LocalModel):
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

    saved: ClassVar[dict[str, Any]] = {"centres_": np.ndarray, "outstars_": np.ndarray, "target_scaling_": Scaling}
    n_units: int | None
    full: bool
    winners: int

    def __init__(
        self,
        n_units: int | None = None,
        *,
        full: bool = False,
        winners: int = 3,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # where most inputs are noise, so is the nearest unit
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._all_or_nothing():
            rows = self._cases(X, y, sample_weight).rows
            self.scaling_, self.target_scaling_ = (
                self._standard(rows),
                standard_scaling(rows.targets, rows.weights, tame=True),
            )
            seen = [self.scaling_.apply(rows.inputs)] + [self.target_scaling_.apply(rows.targets)] * flag(
                "full", self.full
            )
            size = min(len(rows) // 4 + 1, 1000) if self.n_units is None else whole("n_units", self.n_units)
            whole("winners", self.winners)
            group = k_means(np.hstack(seen), rows.weights, size, np.random.default_rng(seed_from(self.random_state)))[1]
            self.centres_, self.outstars_ = (
                group_means(group, part, rows.weights, group.max() + 1)[0] for part in (rows.inputs, rows.targets)
            )
        return self

    def predict(self, X: Any) -> Array:
        inputs = self._inputs(X)
        return self._shaped(self._recall(inputs, self.scaling_, self.centres_, self.outstars_))

    def inverse_predict(self, y: Any) -> Array:
        """The inputs that go with these targets. Where several do, use winners=1, or they are averaged."""
        check_is_fitted(self)
        if not self.full:
            raise ParameterError("The inverse mapping needs units that saw the targets. Fit with full=True.")
        return self._recall(self._targets(y, len(y)), self.target_scaling_, self.outstars_, self.centres_)

    def _recall(self, cues: Array, scaling: Scaling, keys: Array, values: Array) -> Array:
        cues, keys = scaling.apply(cues).clip(-1e100, 1e100), scaling.apply(keys)
        places = nearest(cues, keys, min(self.winners, len(keys)))
        shares = 1 / (np.transpose([((cues - keys[own]) ** 2).sum(axis=1) for own in places.T]) + 1e-30)
        return np.einsum("nk,nkj->nj", shares / shares.sum(axis=1, keepdims=True), values[places])

    def describe(self) -> str:
        kind = "full" if self.full else "forward-only"
        return paragraph(
            f"A {kind} counterpropagation network of {count(len(self.centres_), 'unit')}, with "
            f"{count(self.winners, 'winner')}."
        )


class LVQ(ClassTargets, LearnsByEpochs, LocalModel):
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

    saved: ClassVar[dict[str, Any]] = {
        "centres_": np.ndarray,
        "centre_classes_": np.ndarray,
    }
    rule: str
    n_prototypes: int | None
    rate: float
    window: float
    max_iter: int | None

    def __init__(
        self,
        rule: str = "glvq",
        *,
        n_prototypes: int | None = None,
        rate: float = 0.05,
        window: float = 0.3,
        max_iter: int | None = None,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from shoal.local.kernels import lvq_sweep

        with self._all_or_nothing():
            rows, rng = self._cases(X, y, sample_weight).rows, np.random.default_rng(seed_from(self.random_state))
            rule, epochs = (
                _RULES.index(one_of("rule", self.rule, _RULES)),
                n_epochs(self.max_iter, len(rows), 1_000_000, 30, 5),
            )
            rates, window = (
                number("rate", self.rate, high=1) * rows.weights / rows.weights.mean(),
                number("window", self.window, high=1),
            )
            self.scaling_ = self._standard(rows)
            inputs, codes, starts = (
                np.ascontiguousarray(self.scaling_.apply(rows.inputs)),
                rows.targets.argmax(axis=1),
                {},
            )
            for code in np.unique(codes):
                own = codes == code
                size = (
                    min(int(np.sqrt(own.sum()) / 2 + 1), 100)
                    if self.n_prototypes is None
                    else whole("n_prototypes", self.n_prototypes)
                )
                starts[code] = k_means(inputs[own], rows.weights[own], size, rng)[0]
            prototypes, owners = (
                np.vstack(list(starts.values())),
                np.repeat(list(starts), [len(each) for each in starts.values()]),
            )

            def sweep(epoch: int) -> float:
                now = 0 if self.rule == "lvq2.1" and epoch < 0.8 * epochs - 0.5 else rule
                order, slowed = rng.permutation(len(rows)), rates * (1 - epoch / epochs)
                return lvq_sweep(prototypes, owners, inputs, codes, slowed, order, now, window) / len(rows)

            self._run_epochs(map(sweep, range(epochs)), epochs)
            self.centres_, self.centre_classes_ = self.scaling_.invert(prototypes), self.classes_[owners]
        return self

    def predict(self, X: Any) -> Array:
        inputs = self._inputs(X)
        return self.centre_classes_[nearest(self.scaling_.apply(inputs), self.scaling_.apply(self.centres_))[:, 0]]

    def describe(self) -> str:
        return paragraph(
            f"{count(len(self.centres_), 'prototype')}, trained by {self.rule} for {count(self.n_iter_, 'epoch')}."
        )
