"""Telling whether rows belong to subjects, whose errors they share.

A held-out row scores too well if other rows of its subject were trained on. The test is the intraclass correlation of
the errors of a quick nonlinear fit that has not seen the subject.
"""

from functools import cached_property

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.core.scaling import standard_scaling
from shoal.validation.cases import distinct_rows

FEWEST_SUBJECTS = 15
_MOST_ROWS, _MOST_INPUTS, _MOST_UNITS, _MOST_TARGETS = 20_000, 200, 120, 8
_LEAST_CORRELATION, _MOST_PAIRS = 0.15, 2000


class Probe:
    """Ridge regression on the inputs and on random tanh units, for a sample of the rows."""

    def __init__(self, inputs: Array, targets: Array) -> None:
        self.rows = np.sort(np.random.default_rng(0).permutation(len(inputs))[:_MOST_ROWS])
        self._inputs, self._given = inputs, targets[self.rows]

    @cached_property
    def _targets(self) -> Array:
        return _standardized(self._given[:, np.argsort(-self._given.var(axis=0), kind="stable")[:_MOST_TARGETS]])

    @cached_property
    def _scaled(self) -> tuple[Array, Indices]:
        """The inputs that go most with the targets, and their places."""
        inputs = _standardized(self._inputs[self.rows])
        kept = np.sort(np.argsort(-np.abs(inputs.T @ self._targets).max(axis=1), kind="stable")[:_MOST_INPUTS])
        return inputs[:, kept], kept

    def _features(self, without: Indices, n_units: int) -> Array:
        inputs, rng = self._scaled[0][:, ~np.isin(self._scaled[1], without)], np.random.default_rng(0)
        net = inputs @ (rng.standard_normal((inputs.shape[1], n_units)) * rng.uniform(0.3, 2, n_units))
        net = (net - net[rng.integers(len(net), size=n_units), np.arange(n_units)]) / np.sqrt(inputs.shape[1] or 1)
        return _standardized(np.hstack([inputs, np.tanh(net)]))

    @cached_property
    def linear_errors(self) -> Array:
        """Of a strongly shrunk fit, which cannot have learned the subjects. They screen many columns cheaply."""
        inputs = self._scaled[0]
        ridge = max(10 * inputs.shape[1], 0.1 * len(inputs)) * np.eye(inputs.shape[1])
        return self._targets - inputs @ np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ self._targets)

    def errors(self, codes: Indices, without: Indices) -> Array:
        """For subjects that were held out, from all inputs but those `without`."""
        features, targets = self._features(without, min(len(codes) // 10, _MOST_UNITS)), self._targets
        fold, ridges = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % 4, 10.0 ** np.arange(-2, 6)
        errors = np.empty((len(ridges), *targets.shape))
        for held in (fold == k for k in range(4)):
            centre, level = features[~held].mean(axis=0), targets[~held].mean(axis=0)
            known = features[~held] - centre
            strengths, axes = np.linalg.eigh(known.T @ known)
            new, moments = (features[held] - centre) @ axes, axes.T @ (known.T @ targets[~held])
            errors[:, held] = [targets[held] - level - new @ (moments / (strengths + r)[:, None]) for r in ridges]
        return errors[(errors**2).sum(axis=(1, 2)).argmin()]


def _standardized(values: Array) -> Array:
    return (
        standard_scaling(values, np.ones(len(values)), tame=True).apply(values).clip(-5, 5) if values.size else values
    )


def repeats_enough(codes: Indices, fewest: int) -> bool:
    """Whether there are so many subjects, with enough rows in common to judge by, and none is most of the table."""
    sizes = np.bincount(codes)
    shared = int(sizes[sizes > 1].sum())
    return len(sizes) >= fewest and shared >= max(min(len(codes) / 5, 1000), 16) and int(sizes.max()) <= len(codes) / 4


def marks_subjects(values: Array, codes: Indices, others: Array) -> bool:
    """Whether rows have the same value of a measurement because they are of one subject, and not because it is a
    round or standard size. Then the values have many digits or about equally many rows each, or a value's rows are
    neighbours in the table or agree in one of the `others`.
    """
    sizes, rng = np.bincount(codes), np.random.default_rng(0)
    order = (order := rng.permutation(len(codes)))[np.argsort(codes[order], kind="stable")]
    pairs = rng.permutation(np.flatnonzero(np.diff(codes[order]) == 0))
    in_runs = (np.diff(codes) == 0).sum() > 0.7 * len(pairs)
    first, second = order[pairs[:_MOST_PAIRS]], order[pairs[:_MOST_PAIRS] + 1]
    has_digits = np.mean([float(f"{value:.4g}") != value for value in values[first]]) > 0.8
    if in_runs or has_digits or (sizes.mean() >= 2 and sizes.std() < 0.6 * sizes.mean()):
        return True
    within, by_chance = ((others[first] != others[own]).sum(axis=0) for own in (second, rng.permutation(second)))
    return bool(((by_chance >= 10) & (within < 0.1 * by_chance)).any())


def agree_beyond_chance(columns: Array) -> bool:
    """Whether most rows that agree in all `columns` would not, if any one of those were shuffled."""

    def chance(own: Array) -> float:
        sizes = np.bincount(distinct_rows(own)[1])
        return float(sizes @ (sizes - 1.0) / (len(own) * (len(own) - 1)))

    some = columns[np.random.default_rng(0).permutation(len(columns))[:_MOST_ROWS]]
    # With more columns than these, hardly any rows agree by chance.
    apart = (chance(some[:, [k]]) * chance(np.delete(some, k, axis=1)) for k in range(min(some.shape[1], 5)))
    return chance(some) >= 2.5 * max(apart)


def shared_error(errors: Array, codes: Indices, *, ordered: bool = False) -> float:
    """The intraclass correlation, or 0 if it is slight or may be chance.

    For `ordered` codes, what neighbouring values have in common is taken off: that is a smooth effect, not a subject's.
    """
    errors = np.tanh((errors - errors.mean(axis=0)) / (2 * errors.std(axis=0) + 1e-9))  # so that no single row decides
    errors, sizes = errors - errors.mean(axis=0), np.bincount(codes)
    sums = np.column_stack([np.bincount(codes, column) for column in errors.T])
    squares, several = np.bincount(codes, (errors**2).sum(axis=1)), sizes > 1
    # Each row's error times the mean error of its subject's other rows, summed.
    together = float((((sums**2).sum(axis=1) - squares)[several] / (sizes[several] - 1)).sum())
    correlation = together / (squares[several].sum() + 1e-12)
    if ordered:
        means = sums / sizes[:, None]
        correlation -= max(float((sums[1:] * means[:-1]).sum()) / (squares.sum() + 1e-12), 0)
    by_chance = np.sqrt((2 * sizes[several] / (sizes[several] - 1)).sum()) / max(sizes[several].sum(), 1)
    return float(correlation) if correlation > max(_LEAST_CORRELATION, 4 * by_chance) else 0.0


def continuous_inputs(inputs: Array, n_points: int) -> Mask:
    """Those with a value of their own for most of `n_points`, unlike the factors of a design."""
    some = inputs[:: len(inputs) // _MOST_ROWS + 1]
    return (np.diff(np.sort(some, axis=0), axis=0) > 0).sum(axis=0) + 1 >= np.clip(n_points / 2, FEWEST_SUBJECTS, 25)


def replicates(inputs: Array, targets: Array) -> tuple[Indices, float] | None:
    """Groups of rows with the same continuous inputs, if they share their errors, and the design effect of that.

    `inputs` and `targets` are those of distinct rows.
    """
    first, codes = distinct_rows(inputs)
    if not (repeats_enough(codes, FEWEST_SUBJECTS) and continuous_inputs(inputs, len(first)).any()):
        return None
    own = np.unique(codes[(probe := Probe(inputs, targets)).rows], return_inverse=True)[1]
    correlation, sizes = shared_error(probe.errors(own, own[:0]), own), np.bincount(codes)
    return (codes, 1 + correlation * float(sizes @ sizes / sizes.sum() - 1)) if correlation else None
