"""How the MLP estimators take data that is mapped from a file, lies on a cluster, or has very many rows."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier

from shoal.common.arrays import Array, Indices, Mask
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.feedforward.architecture import is_auto
from shoal.large import sampling as large
from shoal.large.blocks import Blocks
from shoal.large.objective import AllRows
from shoal.runtime.workers import Workers
from shoal.validation.problem import Problem

if TYPE_CHECKING:
    from shoal.feedforward.base import BaseMLP, Recoder

_ROWS_FOR_ONE_NETWORK = 20_000


def is_wanted(model: "BaseMLP", X: Any, y: Any) -> bool:
    """Choosing sizes on a sample also saves time where the rows do fit in memory."""
    if y is None or large.is_outside_memory(X):
        return y is not None
    return is_auto(model.hidden) and getattr(X, "shape", [0])[0] > large.MANY_ROWS


def opened(model: "BaseMLP", X: Any, y: Any, sample_weight: Any, workers: Workers) -> tuple[Blocks, large.Sample]:
    inputs = X if large.is_outside_memory(X) else model._training_inputs(X)
    blocks, most = (
        large.open_blocks(inputs, y, sample_weight, workers),
        None if is_auto(model.hidden) else _ROWS_FOR_ONE_NETWORK,
    )
    return blocks, large.sample_of(
        blocks, X, y, large.sample_size(X.shape[1], most), workers, classes=is_classifier(model)
    )


@dataclass(frozen=True, eq=False)
class SampleRecoder:
    whole: "Recoder"
    places: Indices

    @property
    def marks(self) -> Indices:
        return self.whole.marks[self.places]

    def __call__(self, rows: Indices, weights: Array, training: Mask) -> Array:
        return self.whole(self.places[rows], weights, training)


def of_a_sample(n_sampled: int, n_rows: int) -> str:
    """What to add to the method of a held-out score."""
    cautious = f", in a sample of {n_sampled:,} of the {n_rows:,} rows, so a model trained on them all may do better"
    return cautious * (n_rows > 1.1 * n_sampled)


def all_rows(model: "BaseMLP", problem: Problem, blocks: Blocks, workers: Workers) -> AllRows:
    """Sample weights keep the unit that they have in the sample. Classes are balanced by their totals in all rows."""
    coder, cases = copy(model), problem.cases
    coder.callback = None  # it stays here
    n_classes = 1 if cases.classes is None else len(model.classes_)
    totals = blocks.sum(partial(_class_totals, coder, n_classes), workers)
    present, factors = np.flatnonzero(totals), np.zeros(n_classes)
    by_class = Rows(present[:, None], present[:, None], totals[present])
    factors[present] = model._emphasis(
        replace(cases, rows=by_class, classes=None if cases.classes is None else present)
    )
    trained = problem.rows(literal=not isinstance(model.weight_decay, str)).weights
    factors *= trained.sum() / (cases.rows.weights @ problem.emphasis)
    return AllRows(blocks, partial(_prepared, coder, problem.target_scaling, factors), float(factors @ totals))


def _prepared(coder: "BaseMLP", scaling: Scaling, factors: Array, rows: Rows) -> Rows:
    targets = coder._targets(rows.targets, len(rows))
    classes = coder._classes(targets)
    return Rows(rows.inputs, scaling.apply(targets), rows.weights * factors[0 if classes is None else classes])


def _class_totals(coder: "BaseMLP", n_classes: int, rows: Rows, _: int) -> Array:
    classes = coder._classes(coder._targets(rows.targets, len(rows)))
    return np.bincount(np.zeros(len(rows), int) if classes is None else classes, rows.weights, n_classes)
