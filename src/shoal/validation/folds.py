"""Folds for cross-validation that keep apart nothing that belongs together."""

from dataclasses import dataclass, replace

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.common.errors import DataError
from shoal.validation.cases import Cases
from shoal.validation.serial import is_serial

N_FOLDS, LONG_TABLE = 8, 50_000
_BLOCKS = "contiguous blocks"
_SCORED_ROWS, _SCORED_OF_A_CLASS, _SPREAD_GAP = 1000, 50, 0.12


@dataclass(frozen=True, eq=False)
class Folds:
    """One entry for each part of a case. A case is in several parts if it counts rows in several folds."""

    case: Indices
    parts: Cases
    fold: Indices
    n_folds: int
    method: str  # in words, for the summary

    def split(self, k: int) -> tuple[Mask, Mask]:
        """The parts to train on, and those that are held out."""
        return self.fold != k, self.fold == k

    def held(self, n_folds: int) -> list[Indices]:
        return [np.flatnonzero(self.split(k)[1]) for k in range(n_folds)]

    @property
    def contiguous(self) -> bool:
        return _BLOCKS in self.method

    @property
    def affordable(self) -> int:
        """How many of the folds to run. With many rows, a few of them give a score that is exact enough."""
        n_rows = len(self.case)
        most = min(self.n_folds, 4 if n_rows < 200_000 else 2) if n_rows >= LONG_TABLE else self.n_folds
        if not self.parts.is_sparing or self.contiguous or isinstance(self, ForwardFolds):  # those are not alike
            return most
        return next((k for k in range(2, most) if self._stand_for_all(self.fold < k)), most)

    def _stand_for_all(self, scored: Mask) -> bool:
        """Whether these parts are enough independent rows, of every class, with their share of any long tail."""
        parts, weights = self.parts, self.parts.rows.weights
        n_units = scored.sum() if parts.groups is None else len(np.unique(parts.groups[scored]))
        if min(n_units, weights[scored].sum() / parts.weight_per_observation) < _SCORED_ROWS:
            return False
        if parts.strata is not None:
            return bool(np.bincount(parts.strata, scored)[np.unique(parts.strata)].min() >= _SCORED_OF_A_CLASS)
        squares = (parts.rows.targets - np.average(parts.rows.targets, axis=0, weights=weights)) ** 2
        own, whole = (np.average(squares, axis=0, weights=each) for each in (weights * scored, weights))
        return bool((abs(own - whole) <= _SPREAD_GAP * whole).all())

    def describe(self, n_used: int) -> str:
        return self.method if n_used == self.n_folds else f"{n_used} of {self.method}"


class ForwardFolds(Folds):
    """Here `fold` numbers the tenths of the rows in time. Each split predicts two of them from all before."""

    def split(self, k: int) -> tuple[Mask, Mask]:
        first = self.origins[k]
        return (self.fold >= 0) & (self.fold < first), (self.fold >= first) & (self.fold < first + 2)

    @property
    def origins(self) -> list[int]:
        """The latest first, so that a long table runs those."""
        return [k for k in (8, 7, 6, 5) if np.isin(self.fold, (k, k + 1)).any() and self.fold[self.fold >= 0].min() < k]


class MixedFolds(ForwardFolds):
    """The control for forward folds: the same rows are predicted from as many others, of any time."""

    def split(self, k: int) -> tuple[Mask, Mask]:
        training, held = super().split(k)
        training[~held] = np.random.default_rng(k).permutation(training[~held])
        return training, held


def forward_folds(cases: Cases, times: Array) -> ForwardFolds | None:
    """Rows of the same time stay together. None if there are too few times."""
    known = np.sort(times[~np.isnan(times)])
    if len(known) < 30 or len(np.unique(known)) < 6:
        return None
    tenth = np.where(np.isnan(times), -1, np.searchsorted(known, times) * 10 // len(known))
    folds = ForwardFolds(np.arange(len(tenth)), cases, tenth, 0, "")
    n_folds = len(folds.origins)
    method = f"{n_folds} time-ordered folds, each predicted from all earlier rows"
    return replace(folds, n_folds=n_folds, method=method) if n_folds else None


def make_folds(cases: Cases, rng: np.random.Generator, n_folds: int = N_FOLDS, *, find_logs: bool = True) -> Folds:
    strata = np.zeros(len(cases.rows), int) if cases.strata is None else cases.strata
    case: Indices = np.arange(len(strata))
    parts, unit = cases, cases.rows_per_observation
    remarks = [] if cases.strata is None else ["stratified by class"]
    if cases.groups is not None:
        fold, kind = _by_group(cases.groups, strata, cases.counts, rng, n_folds), "folds of whole groups"
    elif find_logs and (not unit or len(case) > 0.8 * cases.counts.sum() / unit) and is_serial(cases):
        fold, kind, unit = _by_block(cases.source, strata, n_folds), _BLOCKS, 0
        remarks.append("because neighbouring rows' errors are correlated")
    elif unit:
        case, counts, fold = _by_count((cases.counts / unit).astype(int), strata, rng, n_folds)
        parts, kind = cases[case], "shuffled folds"
        weights = parts.rows.weights * (counts * unit / parts.counts)
        parts = replace(parts, rows=replace(parts.rows, weights=weights), counts=counts * float(unit))
        remarks.append("with repeated rows treated as independent observations")
    else:
        fold, kind = _deal(strata, rng.random(len(strata)), n_folds), "shuffled folds"
    if cases.groups is None and not unit and cases.counts.max() > 1:
        remarks.append("with duplicate rows kept in the same fold")
    used, fold = np.unique(fold, return_inverse=True)
    if len(used) < 2:
        raise DataError(
            "A held-out score needs at least 2 different rows or groups, but there is only 1 sample. "
            "Add data, or check `groups`."
        )
    return Folds(case, parts, fold, len(used), ", ".join([f"{len(used)} {kind}", *remarks]))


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
