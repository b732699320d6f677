"""Minimizing over numbers, whole numbers and categories, under constraints, with a function that is cheap in batches.

Sobol' points show where to start. From the best few, SLSQP moves the numbers, and scans along each input in turn change
the levels and jump between local minima.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.stats.qmc import Sobol

from shoal.common.arrays import Array, Mask
from shoal.optimizing.domain import Domain

TOLERANCE = 1e-5  # on a constraint, in units of its spread
_STEP, _SCAN_POINTS, _PENALTY = 1e-5, 21, 3.0


class Values(NamedTuple):
    """For each point."""

    cost: Array
    above: Array  # × conditions that must be 0 or more
    level: Array  # × conditions that must be 0

    @property
    def miss(self) -> Array:
        total = (-self.above).clip(0).sum(axis=1) + abs(self.level).sum(axis=1)
        return np.where(np.isfinite(total + self.cost), total, np.inf)

    @property
    def promise(self) -> Array:
        """A small miss can be mended, and so is no bar to being a start."""
        return np.nan_to_num(self.cost + _PENALTY * self.miss, nan=np.inf, posinf=np.inf)


class _StalledError(Exception):
    """Line searches go on and on, as at a kink."""


class Found(NamedTuple):
    """Ordered with the best first."""

    miss: float  # 0 if within the tolerance
    cost: float
    point: tuple[float, ...]


def sample(domain: Domain, n_points: int, rng: np.random.Generator) -> Array:
    return domain.spread(Sobol(len(domain.factors), seed=rng).random(n_points))


@dataclass(frozen=True, eq=False)
class Search:
    domain: Domain
    function: Callable[[Array], Values]
    max_iter: int = 40

    def run(self, points: Array, n_starts: int, enough: float = -np.inf) -> list[Found]:
        """What was reached from the most promising `points` that lie apart, until a cost is low `enough`. If the
        constraints cannot be met, the nearest miss."""
        values = self.function(points)
        promise, found = values.promise, [self.nearest_to_feasible(points, values)]
        if found[0].miss:
            return found
        for _ in range(n_starts):
            if not np.isfinite(promise[start := promise.argmin()]) or min(found).cost < enough:
                break
            found.append(self.descend(points[start], found[1:]))
            for reached in points[start], np.array(found[-1].point):
                promise = np.where(self.distances(points, reached) < 0.25, np.inf, promise)
        if min(found) == found[0] and values.level.size:
            found.append(self.descend(np.array(found[0].point)))
        return sorted(found)

    def nearest_to_feasible(self, points: Array, values: Values) -> Found:
        """SLSQP labours long over constraints that cannot be met, so this is found out first."""
        if not (best := self._best(points, values)).miss:
            return best

        def squared(points: Array) -> Values:
            _, above, level = own = self.function(points)
            cost = np.sqrt(((-above).clip(0) ** 2).sum(axis=1) + (level**2).sum(axis=1) + 1e-10) + 0 * own.cost
            return Values(cost, above[:, :0], level[:, :0])

        reached = np.array([each.point for each in Search(self.domain, squared, 60).run(points, 4, enough=1e-3)])
        if (best := self._best(reached, self.function(reached))).miss < 0.02:
            return self._settled(np.array(best.point))
        return best

    def distances(self, points: Array, point: Array) -> Array:
        """The largest change of any input, with 1 for another level."""
        return abs(points - point).clip(0, 1).max(axis=1)

    def descend(self, start: Array, earlier: Sequence[Found] = ()) -> Found:
        """It ends early where an `earlier` descent has been."""
        if (best := self._settled(start, relax=True)).miss:
            return best
        for _ in range(3 + int(np.count_nonzero(self.domain.n_levels > 1) + np.count_nonzero(self.domain.steps))):
            others = self._scan(point := np.array(best.point))
            if not len(others) or any(self.distances(np.array([each.point]), point) < 0.02 for each in earlier):
                break
            values, is_discrete = self.function(others), (self.domain.n_levels > 0) | (self.domain.steps > 0)
            starts = [np.array(plain.point)] if (plain := self._best(others, values)) < _bar(best) else []
            if not starts and (values.above.size or values.level.size):
                # Another level may be better once the numbers have been moved to meet the constraints again.
                changed = np.flatnonzero((others != point)[:, is_discrete].any(axis=1))
                hopes = (values.cost + 0.3 * values.miss)[changed]
                starts = [
                    others[changed[k]] for k in np.argsort(hopes)[: 2 if earlier else 3] if hopes[k] < best.cost + 0.3
                ]
            if not (starts and (better := min(self._settled(each) for each in starts)) < _bar(best)):
                break
            best = better
        return best

    def _settled(self, start: Array, *, relax: bool = False) -> Found:
        """With `relax`, whole numbers first move as if they were not."""
        numbers, is_whole = self.domain.is_free & (self.domain.n_levels == 0), self.domain.steps > 0
        moved = self.domain.snapped(self._polished(start, numbers)) if relax and is_whole.any() else start
        points = np.array([start, moved, self._polished(moved, numbers & ~is_whole)])
        return self._best(points, self.function(points))

    def _polished(self, start: Array, moving: Mask) -> Array:
        if not moving.any():
            return start

        @lru_cache(2)
        def around(key: bytes) -> tuple[Values, Array]:
            """A point and a step along each input, in one batch."""
            if around.cache_info().misses > 2 * self.max_iter:
                raise _StalledError
            x, points = np.frombuffer(key).clip(0, 1), np.tile(start, (1 + int(moving.sum()), 1))
            steps = np.where(x > 0.5, -_STEP, _STEP)
            points[:, moving] = x + np.vstack([0 * x, np.diag(steps)])
            return Values(
                *(np.nan_to_num(part, nan=1e6, posinf=1e6, neginf=-1e6) for part in self.function(points))
            ), steps

        def value(x: Array, part: int) -> Array:
            return around(x.tobytes())[0][part][0]

        def slopes(x: Array, part: int) -> Array:
            values, steps = around(x.tobytes())
            return np.ascontiguousarray((values[part][1:] - values[part][0]).T / steps)

        # SLSQP cannot bear an equality that these inputs do not move.
        live = abs(slopes(start[moving], 2)).max(axis=1, initial=0) > 1e-9
        kinds = [("ineq", 1, slice(None))] * bool(value(start[moving], 1).size) + [("eq", 2, live)] * bool(live.any())
        constraints = [
            {
                "type": kind,
                "fun": lambda x, p, own: value(x, p)[own],
                "jac": lambda x, p, own: slopes(x, p)[own],
                "args": args,
            }
            for kind, *args in kinds
        ]
        options, box = {"maxiter": self.max_iter, "ftol": 1e-6}, [(0, 1)] * moving.sum()
        point = start.copy()

        def keep(x: Array) -> None:
            point[moving] = np.nan_to_num(x).clip(0, 1)

        with suppress(_StalledError):
            settings = {"bounds": box, "constraints": constraints, "callback": keep, "options": options}
            keep(minimize(value, start[moving], (0,), "SLSQP", slopes, **settings).x)
        return point

    def _scan(self, point: Array) -> Array:
        """Points that differ in one input, or by a step up in one whole number and down in another."""
        domain, rows = self.domain, [np.zeros((0, len(point)))]
        for j in np.flatnonzero(domain.is_free):
            near = point[j] + domain.steps[j] * np.array([-1, 1])
            grid = (
                np.arange(domain.n_levels[j])
                if domain.n_levels[j]
                else [*np.linspace(0, 1, _SCAN_POINTS), *near.clip(0, 1)]
            )
            rows.append(np.where(np.arange(len(point)) == j, np.array(grid)[:, None], point))
        steps = np.diag(domain.steps)[domain.steps > 0][:20]
        swaps = point + (steps[:, None] - steps).reshape(-1, len(point))
        rows.append(np.where(domain.steps > 0, swaps.clip(0, 1), swaps))
        others = np.unique(domain.snapped(np.vstack(rows)), axis=0)
        return others[self.distances(others, point) > 1e-9]

    def _best(self, points: Array, values: Values) -> Found:
        miss = np.where(values.miss > TOLERANCE, values.miss, 0)
        k = np.lexsort([values.cost, miss])[0]
        return Found(float(miss[k]), float(values.cost[k]), tuple(points[k]))


def _bar(best: Found) -> Found:
    """What a step must beat to be worth going on from."""
    return best._replace(cost=best.cost - 1e-4)
