"""`shoal.suggest`: the runs to make next."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import erfcx, log_ndtr, ndtr

from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import ParameterError, ShoalWarning, count
from shoal.common.parameters import flag, number, seed_from
from shoal.optimizing.beliefs import Belief, belief_about
from shoal.optimizing.best import checked_size, optimize, refuse_unmet, starting_points
from shoal.optimizing.question import Batch, Output, Quantity, Question, slacks, units_of
from shoal.optimizing.search import Search, Values
from shoal.runtime.blas import one_blas_thread

_N_POINTS, _N_NEAR, _N_STARTS = 1024, 256, 3
_MANY_RUNS = 200
_SAME = 1e-4  # of each input's range: runs that are closer are one


@documented(optimize)
def suggest(
    model: Any,
    n: int = 1,
    *,
    maximize: Any = None,
    minimize: Any = None,
    target: dict[str, float] | None = None,
    subject_to: dict[str, Any] | None = None,
    bounds: dict[str, Any] | None = None,
    fixed: dict[str, Any] | None = None,
    whole: Any = None,
    supported: bool = True,
    level: float = 0.95,
    data: Any = None,
    y: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """The next runs of an experiment, by Bayesian optimization: those with the most expected improvement.

    Without a goal they are where the model is least sure (active learning).

    Parameters
    ----------
    model
    n : int
        How many runs to suggest.
    maximize, minimize, target
    subject_to : dict or None
        Constraints, as for `optimize`. A limit on an answer counts by the chance that it is met.
    bounds, fixed, whole
    supported : bool
        Whether the inputs must go together as they did in training. With under 200 runs, it keeps only exact relations
        among them, such as a mixture's sum.
    level
    data : path, frame, array or None
        The runs so far. A loaded model does better with them, and an estimator needs them: this is its X.
    y : array or None
        For an estimator, the targets of those runs.
    random_state

    Returns
    -------
    DataFrame
        A row for each run, best first.

    References
    ----------
    - Jones, Schonlau and Welch (1998). Efficient global optimization of expensive black-box functions. Journal of
      Global Optimization 13.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> heat = np.array([140.5, 148.0, 155.0, 161.0, 178.0, 183.0, 190.0, 199.5])
    >>> model = shoal.fit({"heat": heat, "made": 80 - ((heat - 170) / 10) ** 2}, "made", "rbf")
    >>> shoal.suggest(model, maximize="made")["heat"].round(-1).tolist()
    [170.0]
    """
    question = Question.of(model, data, y, (maximize, minimize, target), subject_to, bounds, fixed, whole)
    n_runs, domain, chosen = checked_size(n, 1), question.domain, list[Array]()
    number("level", level, high=1)
    n_made = sum(len(each.counts) for each in question.subjects)
    rng = np.random.default_rng([seed_from(random_state), n_made])
    with one_blas_thread(), np.errstate(all="ignore"):
        points = starting_points(question, _N_POINTS, rng)
        made, plan = points[_N_POINTS:], _Plan(question, Batch(domain, points), flag("supported", supported))
        for _ in range(n_runs):
            plan.aim(rng, made if len(made) else points)
            search = Search(domain, plan.values, max_iter=15)
            best = points[np.argsort(plan.expected_costs(plan.batch)[-len(made) :])[:4] - len(made)]
            near = best.repeat(_N_NEAR // 4, axis=0)
            near = near + rng.normal(size=near.shape) * rng.choice([0.002, 0.01, 0.05, 0.15], (len(near), 1)) * (
                domain.is_free & (domain.n_levels == 0)
            )
            near = domain.snapped(np.where(domain.n_levels > 0, near, near.clip(0, 1)))
            found = search.run(every := np.vstack([points[:_N_POINTS], near]), _N_STARTS)
            if found[0].miss:
                refuse_unmet(question, plan.certain, found[0], plan.units)
            values = plan.values(every)
            spare = every[np.argsort(values.cost)][values.miss[np.argsort(values.cost)] < 1e-5]
            options = [*(np.array(each.point) for each in found if not each.miss), *spare]
            taken = np.vstack([made[:0] if plan.is_noisy else made, *chosen])
            point = next((each for each in options if not (search.distances(taken, each) < _SAME).any()), None)
            if point is None and chosen:
                warnings.warn(
                    f"The constraints leave only {count(len(chosen), 'new run')}.", ShoalWarning, stacklevel=2
                )
                break
            chosen.append(options[0] if point is None else point)
            if len(chosen) == 1 and plan.log_chance(Batch(domain, chosen[0][None]))[0] < np.log(0.01):
                limits = " and ".join(map(str, plan.uncertain))
                words = f"No run has even a 1% chance of meeting {limits}. These are the nearest misses."
                warnings.warn(words, ShoalWarning, stacklevel=2)
            plan.add(chosen[-1])
        return question.table(np.array(chosen), level, "observation")


@dataclass(eq=False)
class _Plan:
    """Beliefs about the answers that matter, and what a further run is worth under them."""

    question: Question
    batch: Batch
    supported: bool

    def __post_init__(self) -> None:
        question = self.question
        for quantity in question.aims:
            if quantity.outputs and not quantity.output:
                raise ParameterError(f"suggest has no uncertainty for {quantity.name}. Make it a column, and fit that.")
        self.aims: list[Any] = list(question.goals or question.targets)
        limits = question.limits + (question.targets if question.goals else [])
        self.uncertain = [each for each in limits if each.quantity.output and each.low < each.high]
        self.certain = [each for each in limits if each not in self.uncertain]
        self.units = units_of([each.quantity for each in self.certain], self.batch)
        ways = {each.quantity.output: 0.0 for each in [*self.uncertain, *question.targets]}
        ways |= {quantity.output: sign for quantity, sign in question.goals}
        if not any(each.output for each in question.aims):
            ways |= {Output(s, k): 0.0 for s in question.subjects for k in s.telling_outputs[:6] if not self.aims}
        self.beliefs: dict[Output, Belief] = {
            own: belief_about(*own, self.batch.inputs(own.subject), way) for own, way in ways.items() if own
        }
        self.planned = np.zeros((0, len(question.domain.factors)))
        self.spreads = np.array([self.believed(each.quantity, self.batch)[0].std() or 1 for each in self.aims])

    @property
    def is_young(self) -> bool:
        """Whether the runs are so few that their loose relations show only where the campaign has been."""
        return all(each.fitted.novelty.n_rows < _MANY_RUNS for each in self.question.subjects if each.fitted.novelty)

    @property
    def is_noisy(self) -> bool:
        return any(each.noise > 0.05 for each in self.beliefs.values())

    def believed(self, quantity: Quantity, batch: Batch) -> tuple[Array, Array]:
        if own := quantity.output:
            return self.beliefs[own](batch.inputs(own.subject))
        return (values := quantity(batch)), 1e-9 * (abs(values) + 1e-9)

    def on_scale(self, quantity: Quantity, value: float) -> float:
        return self.beliefs[quantity.output].on_scale(value) if quantity.output else value

    def aim(self, rng: np.random.Generator, made: Array) -> None:
        """Draw this run's weights for several goals, and find what the best run so far achieves under them."""
        self.weights = rng.dirichlet(np.ones(len(self.aims))) if self.question.goals else np.ones(len(self.aims))
        if not self.aims:
            return
        batch = Batch(self.question.domain, np.vstack([made, self.planned]))
        mean, std = self._cost(batch)
        above, level = slacks(self.certain, batch, self.units)
        is_met = (self.log_chance(batch) > np.log(0.4)) & (Values(mean, above, level).miss < 0.05)
        # Without the runs themselves, the best is the one that the model is fairly sure of.
        costs = self.expected_costs(batch) + std * (not any(each.rows is not None for each in self.question.subjects))
        self.best = float(costs[is_met].min() if is_met.any() else costs.max())

    def _cost(self, batch: Batch) -> tuple[Array, Array]:
        """Its mean and standard deviation. For one target it is the signed miss, and for several their distance."""
        parts = np.array([self.believed(each.quantity, batch) for each in self.aims])
        means, stds = (own.T * self.weights / self.spreads for own in parts.transpose(1, 0, 2))
        if self.question.goals:
            return means @ [each.sign for each in self.question.goals], np.linalg.norm(stds, axis=1)
        means = means - np.array([self.on_scale(own, value) for own, value, _ in self.question.targets]) / self.spreads
        return np.linalg.norm(means, axis=1), np.linalg.norm(stds, axis=1) / np.sqrt(len(self.aims))

    def expected_costs(self, batch: Batch) -> Array:
        if not self.aims:
            return np.zeros(batch.size)
        mean, std = self._cost(batch)
        return mean if self.question.goals else np.hypot(mean, std)

    def log_chance(self, batch: Batch) -> Array:
        """That all limits on answers are met."""
        total = np.zeros(batch.size)
        for quantity, low, high in self.uncertain:
            mean, std = self.believed(quantity, batch)
            a, b = ((self.on_scale(quantity, end) - mean) / std for end in (low, high))
            a, b = np.where(a > 0, -b, a), np.where(a > 0, -a, b)  # the lower tail keeps its digits
            total += log_ndtr(b) + np.log1p(-np.exp(log_ndtr(a) - log_ndtr(b)).clip(0, 1 - 1e-12))
        return total

    def _log_worth(self, batch: Batch) -> Array:
        if not self.aims:
            return np.mean(
                [np.log(belief(batch.inputs(own.subject))[1]) for own, belief in self.beliefs.items()], axis=0
            )
        mean, std = self._cost(batch)
        worth = np.log(std) + _log_improvement((self.best - mean) / std)
        if not self.question.goals:  # what overshoots the target is no gain
            lost = np.exp(_log_improvement(np.array([-mean, -self.best - mean]) / std) + np.log(std) - worth)
            worth += np.log((1 - 2 * lost[0] + lost[1]).clip(1e-12))
        noises = [self.beliefs[own].noise if (own := each.quantity.output) else 0 for each in self.aims]
        noise = float(np.linalg.norm(noises * self.weights / self.spreads))
        # Huang and others' factor: a noisy run teaches little where the mean is already well known.
        return worth + np.log((1 - noise / np.hypot(std, noise)).clip(1e-12))

    def values(self, points: Array) -> Values:
        batch = Batch(self.question.domain, points)
        above, level = slacks(self.certain, batch, self.units)
        above = np.hstack([above, self.question.support(batch, exact_only=self.is_young)]) if self.supported else above
        return Values(np.arcsinh(-self._log_worth(batch) - self.log_chance(batch)), above, level)

    def add(self, point: Array) -> None:
        self.planned = np.vstack([self.planned, point])
        batch = Batch(self.question.domain, point[None])
        self.beliefs = {own: belief.planning(batch.inputs(own.subject)) for own, belief in self.beliefs.items()}


def _log_improvement(z: Array) -> Array:
    """log E max(z − Z, 0) for a standard normal Z, also where that underflows."""
    low = np.minimum(z, -1).clip(-1e5)
    tail = -(low**2) / 2 + np.log((1 + low * np.sqrt(np.pi / 2) * erfcx(-low / np.sqrt(2))).clip(1e-300))
    near = np.log(np.maximum(z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), 1e-300))
    return np.where(z > -1, near, tail - np.log(2 * np.pi) / 2)
