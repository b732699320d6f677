"""Choosing and mixing a committee on out-of-fold predictions.

Every config is trained on the complements of two pilot folds. The one that earns the largest share there
brings in its dearer successor. Recipes that clearly lose are dropped, and the rest finish the other folds.
The networks trained on the folds are the committee; nothing is trained again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from shoal.common.arrays import Array, Indices, Mask
from shoal.core.losses import Loss
from shoal.core.rows import Rows
from shoal.ensemble.committee import Team, predict_one
from shoal.ensemble.stacking import Mixer
from shoal.runtime.workers import Workers
from shoal.training.config import Fitted, NetworkConfig, fit_network
from shoal.training.loop import Run
from shoal.validation.folds import Folds

_PILOT_FOLDS = 2
_N_BASELINES = 2


@dataclass(frozen=True, eq=False)
class _Member:
    fitted: Fitted
    held_out: Array  # its predictions for its own fold


@dataclass(frozen=True, eq=False)
class Selection:
    teams: tuple[Team, ...]
    scored: Indices  # the rows that have out-of-fold predictions
    predictions: dict[str, Array]  # on those rows, of the "model" and the "constant" and "linear" baselines
    n_folds: int  # how many of the folds were used
    leading_run: Run  # of a member of the largest team


def select_committee(
    configs: Sequence[NetworkConfig],
    loss: Loss,
    rows: Rows,
    folds: Folds,
    seed: int,
    workers: Workers,
    inputs_for: Callable[[Mask], Array] | None = None,
) -> Selection:
    """The first two configs are the constant and the linear baseline.

    `inputs_for(training)` gives the inputs of all rows where they depend on which rows are trained on.
    """
    race = _Race(list(configs), loss, rows, folds.fold, seed, workers, inputs_for)
    n_folds = folds.affordable
    running = race.advance(range(len(configs)), _PILOT_FOLDS, "Trying sizes")
    leader = configs[running[int(race.mixer(running, _PILOT_FOLDS).shares().argmax())]]
    if leader.successor:
        same = str(leader.successor) == str(leader)
        race.configs.append(replace(leader.successor, label=f"{leader}, trained longer") if same else leader.successor)
        running = race.advance([*running, len(configs)], _PILOT_FOLDS, "Trying a larger size")
    finished = race.advance(race.contenders(running), n_folds, "Training the committee")
    if workers.interrupted.is_set():
        finished, n_folds = running, _PILOT_FOLDS
    return race.result(finished, n_folds)


def _train_member(
    config: NetworkConfig,
    loss: Loss,
    rows: Rows,
    held: Mask,
    rng: np.random.Generator,
    optional: bool,
    workers: Workers,
) -> _Member | None:
    if optional and workers.interrupted.is_set():
        return None
    trained = fit_network(config, loss, rows[~held], rng, workers)
    with np.errstate(all="ignore"):
        held_out = predict_one(config.network, config.scaling, trained.weights, loss, rows.inputs[held])
    if optional and not np.isfinite(held_out).all():
        return None
    return _Member(trained.without_data(), np.nan_to_num(held_out).clip(-1e100, 1e100))


class _Race:
    def __init__(
        self,
        configs: list[NetworkConfig],
        loss: Loss,
        rows: Rows,
        fold: Indices,
        seed: int,
        workers: Workers,
        inputs_for: Callable[[Mask], Array] | None,
    ) -> None:
        self.configs, self.loss, self.rows, self.fold = configs, loss, rows, fold
        self.seed, self.workers = seed, workers
        self.inputs = cache(lambda k: inputs_for(fold != k) if inputs_for else rows.inputs)
        self.members: dict[tuple[int, int], _Member | None] = {}

    def advance(self, entrants: Sequence[int], n_folds: int, stage: str) -> list[int]:
        """Train what is missing on the first `n_folds` folds. Returns the entrants that got through them."""
        tasks = [(r, k) for r in entrants for k in range(n_folds) if (r, k) not in self.members]
        # The baselines, which an interrupted fit falls back on; then the dearest, so workers finish together.
        tasks.sort(key=lambda task: (task[0] >= _N_BASELINES, -self.configs[task[0]].network.n_weights))
        self.members.update(zip(tasks, self.workers.spread(stage, self._job, tasks), strict=True))
        return [r for r in entrants if all(self.members[r, k] for k in range(n_folds))]

    def _job(self, task: tuple[int, int]) -> partial[_Member | None]:
        number, k = task
        rows, rng = replace(self.rows, inputs=self.inputs(k)), np.random.default_rng([self.seed, number, k])
        return partial(
            _train_member, self.configs[number], self.loss, rows, self.fold == k, rng, number >= _N_BASELINES
        )

    def _team(self, number: int, n_folds: int) -> list[_Member]:
        return [member for k in range(n_folds) if (member := self.members[number, k])]

    def _scored(self, n_folds: int) -> Indices:
        return np.concatenate([np.flatnonzero(self.fold == k) for k in range(n_folds)])

    def _held_out(self, number: int, n_folds: int) -> Array:
        return np.concatenate([member.held_out for member in self._team(number, n_folds)])

    def mixer(self, entrants: Sequence[int], n_folds: int) -> Mixer:
        scored = self._scored(n_folds)
        predictions = np.array([self._held_out(number, n_folds) for number in entrants])
        return Mixer(self.loss, predictions, self.rows.targets[scored], self.rows.weights[scored])

    def contenders(self, entrants: Sequence[int]) -> list[int]:
        """The baselines, those with a share in the pilot, and those it is too small to tell from the best."""
        mixer, weights = self.mixer(entrants, _PILOT_FOLDS), self.rows.weights[self._scored(_PILOT_FOLDS)]
        shares, losses, weights = mixer.shares(), mixer.row_losses(), weights / weights.sum()
        excess = losses - losses[(losses @ weights).argmin()]
        mean, error = excess @ weights, np.sqrt(excess**2 @ weights**2)
        undecided = (mean <= error) & (len(weights) < 500)
        return [r for i, r in enumerate(entrants) if r < _N_BASELINES or shares[i] > 0.05 or undecided[i]]

    def result(self, entrants: Sequence[int], n_folds: int) -> Selection:
        mixer, scored = self.mixer(entrants, n_folds), self._scored(n_folds)
        shares = mixer.shares()
        ranked = [(entrants[i], float(shares[i])) for i in np.argsort(-shares, kind="stable") if shares[i]]
        teams = [Team.of(self.configs[r], [one.fitted for one in self._team(r, n_folds)], share) for r, share in ranked]
        predictions = {
            "model": mixer.held_out(self.fold[scored]),
            "constant": self._held_out(0, n_folds),
            "linear": self._held_out(1, n_folds),
        }
        return Selection(tuple(teams), scored, predictions, n_folds, self._team(ranked[0][0], n_folds)[0].fitted.run)
