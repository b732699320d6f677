"""`shoal.optimize`: the inputs at which a model's answers are best."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.advice import Advice
from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError, ShoalWarning, listing
from shoal.common.parameters import flag, number, seed_from
from shoal.common.parameters import whole as whole_number
from shoal.optimizing.question import Batch, Limit, Question, slacks, units_of
from shoal.optimizing.search import Found, Search, Values, sample
from shoal.runtime.blas import one_blas_thread

_N_POINTS, _N_STARTS, _FRONT_POINTS, MOST_ROWS = 2048, 4, 10, 1000


@documented()
def optimize(
    model: Any,
    *,
    maximize: Any = None,
    minimize: Any = None,
    target: dict[str, float] | None = None,
    subject_to: dict[str, Any] | None = None,
    bounds: dict[str, Any] | None = None,
    fixed: dict[str, Any] | None = None,
    whole: Any = None,
    n: int | None = None,
    supported: bool = True,
    level: float = 0.95,
    of: str = "observation",
    data: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """The best settings of the inputs, with their predictions and intervals: response surface optimization.

    Parameters
    ----------
    model : a fitted regressor or classifier, or a list of them
        The models of a list share their inputs.
    maximize : str, list of str or None
        A target, a class (for its probability), an input, or arithmetic on those. With several goals the rows lie along
        their trade-off (Pareto) front.
    minimize : str, list of str or None
        Likewise.
    target : dict or None
        Values to hit, such as {"y": 80}. Beside another goal they are constraints.
    subject_to : dict or None
        Constraints on such names: a value, or (lowest, highest) with None for an open end. {"a + b + c": 1} is a
        mixture.
    bounds : dict or None
        For inputs: (lowest, highest), or a category's allowed levels. By default, the training range.
    fixed : dict or None
        Inputs that keep one value.
    whole : list, False or None
        The inputs that must be integers. By default those that always were, except in a designed experiment.
    n : int or None
        The most rows: different local optima, or points of the front. By default 1, or 10 for a front.
    supported : bool
        Whether the inputs must go together as they did in training.
    level : float
        The coverage of the intervals.
    of : "observation" or "mean"
        Whether the intervals are for a new observation, or for the mean response.
    data : path, frame, array or None
        Rows to take the inputs' ranges from, for a model that does not know them.
    random_state

    Returns
    -------
    DataFrame
        A row for each setting, best first. `edge` names what stops each from going further: inputs at the end of their
        training range, or the "data".

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> heat = np.linspace(140, 200, 20)
    >>> model = shoal.fit({"heat": heat, "made": 80 - ((heat - 175) / 10) ** 2}, "made", "rbf")
    >>> shoal.optimize(model, maximize="made")[["heat", "predicted_made"]].round().to_dict("records")
    [{'heat': 175.0, 'predicted_made': 80.0}]
    """
    question = Question.of(model, data, None, (maximize, minimize, target), subject_to, bounds, fixed, whole)
    if not question.aims:
        raise ParameterError("Give a goal: maximize='y', minimize='y' or target={'y': 80}.")
    _check_there_is_a_signal(question)
    n_rows = checked_size(n, _FRONT_POINTS if question.goals[1:] else 1)
    number("level", level, high=1)
    with one_blas_thread(), np.errstate(all="ignore"):
        points = starting_points(question, _N_POINTS, np.random.default_rng(seed_from(random_state)))
        solver = _Solver(question, points, flag("supported", supported))
        points = solver.front(n_rows) if question.goals[1:] else solver.optima(n_rows)
        table = question.table(points, level, of)
        margins = question.support(Batch(question.domain, points))
        # An exact relation, such as a mixture's sum, is no edge that more runs could move.
        n_tight = (margins < 1e-3).sum(axis=1) - (
            question.support(Batch(question.domain, points), exact_only=True) < 1e-3
        ).sum(axis=1)
    n_tight += np.asarray(table.get("novelty", 0)) > 0.99
    edges = [question.domain.at_edge(point) + ["data"] * bool(own) for point, own in zip(points, n_tight, strict=True)]
    table["edge_" if "edge" in table else "edge"] = [", ".join(each) for each in edges]
    for note in _notes(solver, points[0], [] if question.goals[1:] else edges[0]):
        warnings.warn(note, ShoalWarning, stacklevel=2)
    return table


def checked_size(n: Any, usual: int) -> int:
    if (size := usual if n is None else whole_number("n", n)) > MOST_ROWS:
        raise ParameterError(f"n can be up to {MOST_ROWS:,}, not {size:,}.")
    return size


def starting_points(question: Question, n_points: int, rng: np.random.Generator) -> Array:
    """Evenly spread ones, and then the training rows, which meet whatever relations the inputs have."""
    domain = question.domain
    known = [domain.points(each.sample(300).frame) for each in question.subjects if each.rows is not None]
    return np.vstack([sample(domain, n_points, rng), *known])


def _check_there_is_a_signal(question: Question) -> None:
    for quantity in question.aims:
        for name, (subject, k) in quantity.outputs.items():
            gain = held.gain(k) if (held := subject.fitted.held_out) else np.inf
            if not gain > 0.5:
                raise DataError(
                    f"The model predicts {name!r} no better than a constant, so there is nothing to optimize. Add "
                    f"inputs that affect it, or more runs. {Advice.SUGGEST}"
                )
            if gain <= 1:
                message = f"The model predicts {name!r} hardly better than a constant, so its optimum may be chance."
                warnings.warn(message, ShoalWarning, stacklevel=4)


def refuse_unmet(question: Question, limits: list[Limit], nearest: Found, units: Array) -> None:
    """Say which constraints the nearest miss breaks, and where it lies."""
    batch = Batch(question.domain, np.array([nearest.point]))
    values = [float(each.quantity(batch)[0]) for each in limits]
    broken = [
        f"{limit}, where it has {value:.6g}"
        for limit, value, unit in zip(limits, values, units, strict=True)
        if not limit.low - 1e-5 * unit <= value <= limit.high + 1e-5 * unit
    ]
    row = question.domain.shown(np.array([nearest.point])).iloc[0, :12]
    place = ", ".join(f"{name}={f'{value:.5g}' if isinstance(value, float) else value}" for name, value in row.items())
    reason = f"breaks {'; and '.join(broken)}" if broken else "is a combination of values unlike any in training"
    raise DataError(
        f"The constraints were not all met by any setting found. The nearest miss, at {place}, {reason}. Loosen them. "
        f"{Advice.UNSUPPORTED}"
    )


@dataclass(eq=False)
class _Solver:
    question: Question
    points: Array
    supported: bool

    def __post_init__(self) -> None:
        question, self._batch = self.question, Batch(self.question.domain, self.points)
        self.limits = question.limits + (question.targets if question.goals else [])
        self.limit_units = units_of([each.quantity for each in self.limits], self._batch)
        self.units = units_of(question.aims, self._batch)

    def costs(self, batch: Batch) -> Array:
        """Points × goals; or without any, the misses of the targets."""
        goals, targets = self.question.goals, self.question.targets
        own = [sign * each(batch) for each, sign in goals] or [each(batch) - value for each, value, _ in targets]
        return np.column_stack(own) / self.units[: len(own)]

    def values(self, weights: Array | None, caps: Array | None, points: Array) -> Values:
        """The goals count by `weights`, and must each stay under its cap. Without, the targets are to be hit."""
        batch = self._batch if points is self.points else Batch(self.question.domain, points)
        costs, (above, level) = self.costs(batch), slacks(self.limits, batch, self.limit_units)
        above = np.hstack([above, self.question.support(batch)]) if self.supported else above
        above = above if caps is None else np.hstack([above, (caps - costs)[:, np.isfinite(caps)]])
        if weights is not None:
            return Values(costs @ weights, above, level)
        # Many settings hit a target, and the one nearest the middle is surest.
        off_centre = ((points - 0.5)[:, self.question.domain.n_levels == 0] ** 2).sum(axis=1)
        if self._is_hit:
            return Values(off_centre, above, np.hstack([level, costs]))
        # The distance, since the square of a small miss is less than what a search counts as a gain.
        return Values(np.sqrt((costs**2).sum(axis=1) + 1e-10), above, level)

    _is_hit = True

    def solve(self, weights: Array | None, n_starts: int, caps: Array | None = None) -> list[Found]:
        return Search(self.question.domain, partial(self.values, weights, caps)).run(self.points, n_starts)

    def feasible(self, weights: Array | None, n_starts: int) -> list[Found]:
        found = self.solve(weights, n_starts)
        if found[0].miss and weights is None:
            self._is_hit = False
            found = self.solve(None, n_starts)
        if found[0].miss:
            refuse_unmet(self.question, self.limits, found[0], self.limit_units)
        return [each for each in found if not each.miss]

    def optima(self, n_rows: int) -> Array:
        found = self.feasible(np.ones(1) if self.question.goals else None, _N_STARTS + 2 * (n_rows - 1))
        return _apart(np.array([each.point for each in found]), 0.05)[:n_rows]

    def front(self, n_rows: int) -> Array:
        """Each goal's best; and between those, the first goal's best while each other stays under a cap."""
        n_goals = len(self.question.goals)
        favoured = np.eye(n_goals) + 1e-3
        found = np.array([self.feasible(weights, _N_STARTS - 1)[0].point for weights in favoured])
        ends = self.costs(Batch(self.question.domain, found))
        inner = np.linspace(0, 1, max(n_rows, 2))[1:-1]
        draws = np.random.default_rng(0).dirichlet(np.ones(n_goals), max(n_rows - n_goals, 0))
        for mix in draws if n_goals > 2 else np.column_stack([inner, 1 - inner]):
            self.points = np.vstack([self.points, found[-n_goals:]])
            self._batch = Batch(self.question.domain, self.points)
            best = self.solve(favoured[0], 2, np.append(np.inf, (mix @ ends)[1:]))[0]
            found = found if best.miss else np.vstack([found, best.point])
        costs = self.costs(Batch(self.question.domain, found))
        gaps = costs[:, None] - costs
        beaten = np.any((gaps.min(axis=2) >= -1e-9) & (gaps.max(axis=2) > 1e-6), axis=1)
        return _apart(found[~beaten][np.argsort(costs[~beaten, 0], kind="stable")], 1e-4)[:n_rows]


def _apart(points: Array, distance: float) -> Array:
    kept: list[Array] = []
    for point in points:
        kept += [point] * all(abs(point - other).max() > distance for other in kept)
    return np.array(kept)


def _notes(solver: _Solver, point: Array, edge: list[str]) -> list[str]:
    question, notes = solver.question, []
    batch = Batch(question.domain, point[None])
    is_met = not question.goals and abs(solver.costs(batch)).max() <= 1e-3
    if not question.goals and not is_met:
        reached = "; ".join(f"{each} gets {each.quantity(batch)[0]:.6g}" for each in question.targets)
        notes.append(f"The search found no setting that meets the target. Its nearest miss: {reached}.")
    if edge:
        names = [name for name in edge if name != "data"]
        where = [f"at or past the end of the training range of {listing(names)}"] * bool(names)
        where += ["at a combination of values that is rare or unseen in training"] * ("data" in edge)
        advice = "A better one may lie beyond, where the model would be extrapolating: run experiments there."
        advice = "It meets the target, but the model is less sure there: confirm it with a run." if is_met else advice
        notes.append(f"The best setting lies on the edge of the data, {', and '.join(where)}. {advice}")
    return notes
