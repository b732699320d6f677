"""Folds for cross-validation that keep apart nothing that belongs together."""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError
from shoal.validation.cases import Cases, distinct_rows
from shoal.validation.serial import is_serial

N_FOLDS = 8
_BLOCKS = "contiguous blocks"


@dataclass(frozen=True, eq=False)
class Folds:
    """One entry for each part of a case. A case is in several parts if it counts rows in several folds."""

    case: Indices
    weights: Array
    fold: Indices
    n_folds: int
    method: str  # in words, for the summary
    copies: float = 1.0  # how many rows the typical independent observation was entered as

    @property
    def contiguous(self) -> bool:
        return _BLOCKS in self.method

    @property
    def affordable(self) -> int:
        """How many of the folds to run. With many rows, a few of them give a score that is exact enough."""
        n_rows = len(self.case)
        return min(self.n_folds, 4 if n_rows < 200_000 else 2) if n_rows >= 50_000 else self.n_folds

    def describe(self, n_used: int) -> str:
        return self.method if n_used == self.n_folds else f"{n_used} of {self.method}"


def make_folds(cases: Cases, rng: np.random.Generator, n_folds: int = N_FOLDS, *, find_logs: bool = True) -> Folds:
    weights, n_cases = cases.rows.weights, len(cases.rows)
    strata = np.zeros(n_cases, int) if cases.classes is None else cases.classes
    balance = "" if cases.classes is None else ", stratified by class"
    repeated = cases.counted and weights.max() > 1
    if cases.groups is not None:
        fold, method = _by_group(cases.groups, strata, weights, rng, n_folds), "folds of whole groups"
    elif repeated and (unit := counting_unit(cases)):
        case, counts, fold = _by_count((weights / unit).astype(int), strata, rng, n_folds)
        method = f"shuffled folds{balance}, with counts and chance repeats taken as separate rows"
        return _numbered(case, counts * unit, fold, method, unit)
    elif find_logs and is_serial(cases):
        fold = _by_block(cases.source, strata, n_folds)
        method = f"{_BLOCKS}{balance}, because neighbouring rows' errors are correlated"
    else:
        fold, method = _deal(strata, rng.random(n_cases), n_folds), f"shuffled folds{balance}"
    if not repeated or cases.groups is not None:
        return _numbered(np.arange(n_cases), weights, fold, method + balance * (cases.groups is not None), 1.0)
    copies = float(weights @ weights / weights.sum())  # Kish's effective sample size
    return _numbered(np.arange(n_cases), weights, fold, f"{method}, identical rows together", copies)


def _numbered(case: Indices, weights: Array, fold: Indices, method: str, copies: float) -> Folds:
    used, fold = np.unique(fold, return_inverse=True)
    if len(used) < 2:
        raise DataError(
            "A held-out score needs at least 2 different rows or groups, but there is only 1 sample. "
            "Add data, or check `groups`."
        )
    return Folds(case, weights.astype(float), fold, len(used), f"{len(used)} {method}", copies)


def _deal(strata: Indices, priority: Array, n_folds: int) -> Indices:
    """Like cards, one stratum after another."""
    fold = np.empty(len(strata), int)
    fold[np.lexsort((priority, strata))] = np.arange(len(strata)) % n_folds
    return fold


def _by_group(groups: Indices, strata: Indices, weights: Array, rng: np.random.Generator, n_folds: int) -> Indices:
    """Groups are dealt by their usual class, largest first."""
    first, group = np.unique(groups, return_index=True, return_inverse=True)[1:]
    sizes, chance = np.bincount(group, weights), rng.random(len(groups))[first]  # so labels do not matter
    usual = np.rint(np.bincount(group, weights * strata) / sizes).astype(int)
    return _deal(usual, chance * sizes.min() / 2 - sizes, n_folds)[group]


def _by_block(source: Indices, strata: Indices, n_folds: int) -> Indices:
    order, sizes = np.lexsort((source, strata)), np.bincount(strata)
    place = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[strata[order]]
    fold = np.empty(len(order), int)
    fold[order] = place * n_folds // sizes[strata[order]]
    return fold


def _by_count(
    counts: Indices, strata: Indices, rng: np.random.Generator, n_folds: int
) -> tuple[Indices, Indices, Indices]:
    """Deal the counted rows as if the table had been written out and shuffled, without writing it out."""
    parts, dealt = [], 0
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        left, total = counts[members], int(counts[members].sum())
        for turn in range(n_folds):
            drawn = rng.multivariate_hypergeometric(left, len(range(turn, total, n_folds)))
            left, some = left - drawn, np.flatnonzero(drawn)
            parts.append((members[some], drawn[some], np.full(len(some), (dealt + turn) % n_folds)))
        dealt += total
    case, drawn, fold = (np.concatenate(part) for part in zip(*parts, strict=True))
    shuffle = rng.permutation(len(case))
    return case[shuffle], drawn[shuffle], fold[shuffle]


def counting_unit(cases: Cases) -> int:
    """How many identical rows make one observation, or 0 if repeats are copies of a single one.

    Rows of a questionnaire or contingency table coincide by chance, and fresh data would repeat them too.
    Holding out all of a cell's "yes" answers at once would then make a sound model look worse than a
    constant. Repeats are taken for chance if chance explains at least a tenth of the identical pairs.
    """
    rows = cases.rows
    unit = int(np.gcd.reduce(rows.weights.astype(int))) if len(rows) >= 20 else 1
    counts = rows.weights / unit
    identical, total = float(counts @ (counts - 1)), float(counts.sum())
    if not identical:
        return 0

    def agreement(columns: Array) -> float:
        """The chance that two rows, drawn with replacement, agree on these columns."""
        shares = np.bincount(distinct_rows(columns)[1], counts) / total
        return float(shares @ shares)

    same_target = agreement(rows.targets)
    if_independent = total**2 * same_target * np.prod([agreement(column[:, None]) for column in rows.inputs.T])
    only_targets_differ = total**2 * agreement(rows.inputs) - float(counts @ counts)
    if_unrelated_target = only_targets_differ * same_target / max(1 - same_target, 1e-9)
    return unit if max(if_independent, if_unrelated_target) > 0.1 * identical else 0
