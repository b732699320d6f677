"""How unlike the training rows a row is, jointly, from summaries that hold no row.

A row gets three scores: its distance in a mixture of Gaussians, and its largest breach of a linear relation among the
inputs, both as they are and after the warp of skewed ones. The largest score is ranked among those of held-out rows.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.core.scaling import Scaling, is_varied, standard_scaling, warped_scaling
from shoal.validation.cases import Cases

_MOST_ROWS, _MOST_CELLS, _N_FOLDS = 2000, 400_000, 4
_MOST_RELATED, _MOST_MIXED, _MOST_AXES = 150, 30, 30  # inputs
_LEAST_SPREAD = 0.02  # of an input's: what rounding may do to an exact relation
_RELATED = 0.6  # the most of its spread that an input may keep, given the others
_EXACT = 0.2  # of an input's spread
_ROWS_PER_COMPONENT = 40


class Detail(NamedTuple):
    """The most that is kept. A copy that must be small has less."""

    components: int = 8
    quantiles: int = 401
    relations: bool = True
    axes: int | None = None  # with one component
    warp: bool = True


FULL = Detail()


@dataclass(frozen=True, eq=False)
class Mixture:
    """Of Gaussians on warped inputs. With very many inputs there is one, and its variance off the axes is `rest`."""

    scaling: Scaling
    centres: Array  # components × inputs
    axes: Array  # components × inputs × axes
    variances: Array  # components × axes
    rest: float
    penalties: Array  # per component: what its size and share add to a squared distance

    def squares(self, scaled: Array) -> Array:
        """Components × rows."""
        found = []
        for centre, axes, variances in zip(self.centres, self.axes, self.variances, strict=True):
            along = ((centred := scaled - centre) @ axes) ** 2
            off = ((centred**2).sum(axis=1) - along.sum(axis=1)).clip(0) / self.rest if self.rest else 0
            found.append(along @ (1 / variances) + off)
        return (np.vstack(found).T + self.penalties).T

    def score(self, inputs: Array) -> Array:
        return np.sqrt(self.squares(self.scaling.apply(inputs).clip(-1e6, 1e6)).min(axis=0))

    @classmethod
    def of(cls, scaling: Scaling, scaled: Array, floor: Array, owner: Indices, n_axes: int | None = None) -> "Mixture":
        """With a component for each large enough set of rows that share an `owner`, or with only so many axes."""
        sizes, (n_rows, n_inputs) = np.bincount(owner), scaled.shape
        parts = [scaled[owner == k] for k in np.flatnonzero(sizes >= min(_ROWS_PER_COMPONENT / 2, float(sizes.max())))]
        centres = np.array([part.mean(axis=0) for part in parts])
        if n_inputs > min(_MOST_RELATED, n_rows / 2, n_inputs if n_axes is None else n_axes):
            some = (scaled - centres[0])[:400]
            variances, rows = np.linalg.eigh(some @ some.T / len(some))
            kept = np.argsort(-variances)[: min(_MOST_AXES if n_axes is None else n_axes, n_rows // 4, n_inputs - 1)]
            kept = kept[variances[kept] > 1e-9]
            rest = float((variances.sum() - variances[kept].sum()) / (n_inputs - len(kept)) + floor.mean())
            axes = some.T @ rows[:, kept] / np.sqrt(variances[kept] * len(some))
            return cls(scaling, centres[:1], axes[None], variances[None, kept] + rest, rest, np.zeros(1))
        overall = (scaled - scaled.mean(axis=0)).T @ (scaled - scaled.mean(axis=0)) / n_rows
        scatter = [
            ((own - mean).T @ (own - mean) + overall) / len(own) for own, mean in zip(parts, centres, strict=True)
        ]
        variances, axes = np.linalg.eigh(np.array(scatter) + np.diag(floor))
        penalties = np.log(variances).sum(axis=1) - 2 * np.log([len(part) for part in parts])
        return cls(scaling, centres, axes, variances, 0.0, penalties - penalties.min())


@dataclass(frozen=True, eq=False)
class Relations:
    """For each input that the others nearly determine: what is left of it after a linear regression on them."""

    scaling: Scaling
    weights: Array  # (1 + inputs) × relations
    reach: Array  # per relation: what hardly any held-out row leaves

    def residuals(self, inputs: Array) -> Array:
        return self.weights[0] + self.scaling.apply(inputs).clip(-1e6, 1e6) @ self.weights[1:]

    def score(self, inputs: Array) -> Array:
        """In about standard deviations."""
        return abs(self.residuals(inputs) / np.maximum(self.reach / 3, _LEAST_SPREAD)).max(axis=1, initial=-np.inf)

    @property
    def are_exact(self) -> Array:
        """But for rounding."""
        return self.reach < _EXACT

    @classmethod
    def of(cls, scaling: Scaling, inputs: Array, fold: Indices, rival: Array) -> tuple["Relations", Array, Array]:
        """Those that leave less of their input than the `rival` share. Also the held-out scores, and the shares."""
        scaled, varied = scaling.apply(inputs), is_varied(inputs)
        if not (1 < scaled.shape[1] <= _MOST_RELATED and len(scaled) > 4 * (scaled.shape[1] + 1) / 3 + 2):
            return cls(scaling, np.zeros((1 + scaled.shape[1], 0)), np.zeros(0)), np.full(len(scaled), -np.inf), rival

        def regressed(rows: Array) -> Array:
            centred = rows - rows.mean(axis=0)
            precision = np.linalg.inv(centred.T @ centred / len(rows) + 1e-8 * np.eye(rows.shape[1]))
            slopes = precision / precision.diagonal()
            return np.vstack([-rows.mean(axis=0) @ slopes, slopes])

        left = np.empty(scaled.shape)
        for own in fold == np.unique(fold)[:, None]:
            weights = regressed(scaled[~own])
            left[own] = abs(weights[0] + scaled[own] @ weights[1:])
        reach = np.maximum(np.quantile(left, 0.995, axis=0), 2.8 * np.sqrt((left.clip(0, 3) ** 2).mean(axis=0)))
        shares = np.sqrt((left**2).mean(axis=0)) / (scaled.std(axis=0) + 1e-300)
        related = varied & (shares < rival)
        found = cls(scaling, regressed(scaled)[:, related], reach[related] + 1e-3)
        return (
            found,
            (left[:, related] / np.maximum(found.reach / 3, _LEAST_SPREAD)).max(axis=1, initial=-np.inf),
            shares,
        )


@dataclass(frozen=True, eq=False)
class Novelty:
    mixture: Mixture
    relations: tuple[Relations, ...]
    usual: Array  # the mixture's median score, and what adds one to a row's score
    quantiles: Array  # of the held-out rows' scores, evenly from the least to the largest
    n_rows: int
    low: Array  # the range of the inputs
    high: Array
    whole: Array  # whether each input was a whole number in every row
    has_holes: bool  # whether the mixture knows more than the inputs' ranges, as of clusters or a curve

    @classmethod
    def of(cls, cases: Cases, detail: Detail = FULL) -> "Novelty":
        every = cases.rows.inputs
        inputs = every[: int(np.clip(_MOST_CELLS // every.shape[1], 100, _MOST_ROWS))]
        rng, ones = np.random.default_rng(0), np.ones(len(inputs))
        units = np.arange(len(inputs)) if cases.groups is None else cases.groups[: len(inputs)]
        codes = np.unique(units, return_inverse=True)[1]
        fold = (codes if codes.max() >= 2 * _N_FOLDS else np.arange(len(inputs))) % _N_FOLDS
        warped = warped_scaling(inputs, ones) if detail.warp else standard_scaling(inputs, ones, tame=False)
        mixture, distances = _mixture(warped, inputs, fold, rng, detail)
        rival = np.full(inputs.shape[1], _RELATED / (1 + 10 / len(inputs)) * detail.relations)
        found = [plain := Relations.of(standard_scaling(inputs, ones, tame=False), inputs, fold, rival)]
        found += [Relations.of(warped, inputs, fold, np.minimum(rival, 3 * plain[2]))] if warped.warp else []
        relations, breaches, _ = zip(*found, strict=True)
        middle, far = np.quantile(distances, [0.5, 0.99])
        usual = np.array([middle, max((far - middle) / 2.3, 0.2)])
        scores = np.max([0.7 + (distances - middle) / usual[1], *breaches], axis=0)
        quantiles = np.quantile(scores, np.linspace(0, 1, min(len(scores), detail.quantiles)))
        # Columns that have nothing to do with each other can be shuffled without harm.
        shuffled = mixture.score(rng.permuted(inputs[:500], axis=0))
        has_holes = len(inputs) >= 2 * _ROWS_PER_COMPONENT and np.mean(shuffled > far) > 0.1
        limits = every.min(axis=0), every.max(axis=0), (inputs % 1).max(axis=0) == 0
        return cls(mixture, relations, usual, quantiles, len(inputs), *limits, bool(has_holes))

    def distance(self, inputs: Array) -> Array:
        """The mixture's score, on the scale of the others."""
        return 0.7 + (self.mixture.score(inputs) - self.usual[0]) / self.usual[1]

    def __call__(self, inputs: Array) -> Array:
        """The share of training rows that are more usual. Past them all, it nears 1."""
        breaches = [each.score(inputs) for each in self.relations if len(each.reach)]
        score = reduce(np.maximum, breaches, self.distance(inputs))
        levels = np.linspace(1, self.n_rows, len(self.quantiles)) / (self.n_rows + 1)
        beyond = -np.expm1(-2 * (score - self.quantiles[-1]).clip(0)) / (self.n_rows + 1)
        return np.interp(score, self.quantiles, levels, left=0) + beyond

    def stray(self, inputs: Array) -> Array:
        """0 for a row whose values go together as in training, whatever their ranges; up to 6 if they do not."""
        scores = [each.score for each in self.relations if len(each.reach)] + [self.distance] * self.has_holes
        if not scores:
            return np.zeros(inputs[:, 0].shape)
        worst = reduce(np.maximum, [score(inputs.clip(self.low, self.high)) for score in scores])
        return 6 * np.tanh((worst / max(self.quantiles[-1], 4) - 1).clip(0) / 4)

    def margins(self, inputs: Array, *, exact_only: bool = False) -> Array:
        """Rows × conditions. All are 0 or more where the training rows support the combination of values."""
        inside, found = inputs.clip(self.low, self.high), [np.zeros((len(inputs), 0))]
        for each in self.relations:
            own = replace(each, weights=each.weights[:, each.are_exact], reach=each.reach[each.are_exact])
            own = own if exact_only else each
            found += [own.reach + sign * own.residuals(inside) for sign in (1, -1)]
        if self.has_holes and not exact_only:
            found.append((3 - self.distance(inside))[:, None] / 3)
        return np.hstack(found)


def _mixture(
    scaling: Scaling, inputs: Array, fold: Indices, rng: np.random.Generator, detail: Detail
) -> tuple[Mixture, Array]:
    """With each row's held-out score. Rows go wholly to their likeliest component, in a few rounds."""
    scaled, n_inputs = scaling.apply(inputs), inputs.shape[1]
    floor = np.where(is_varied(inputs), (2 * _LEAST_SPREAD) ** 2, 0.3)  # a rare level is not so very strange
    n_components = (
        min(len(inputs) // (_ROWS_PER_COMPONENT + 10 * n_inputs), detail.components) if n_inputs <= _MOST_MIXED else 1
    )

    def fitted(rows: Array) -> Mixture:
        owner, seeds = np.zeros(len(rows), int), rows[rng.permutation(len(rows))[:n_components]]
        for _ in range(4 * (n_components > 1)):
            owner = np.unique(((seeds**2).sum(axis=1) - 2 * rows @ seeds.T).argmin(axis=1), return_inverse=True)[1]
            seeds = np.array([rows[owner == k].mean(axis=0) for k in range(owner.max() + 1)])
        for _ in range(2 * (n_components > 1)):
            owner = Mixture.of(scaling, rows, floor, owner).squares(rows).argmin(axis=0)
        return Mixture.of(scaling, rows, floor, owner, detail.axes)

    whole = fitted(scaled)
    scores, owner = whole.score(inputs), whole.squares(scaled).argmin(axis=0)
    for own in fold == np.unique(fold)[:, None] if len(inputs) > 1 else ():
        scores[own] = Mixture.of(scaling, scaled[~own], floor, owner[~own], detail.axes).score(inputs[own])
    return whole, scores
