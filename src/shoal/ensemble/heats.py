"""Who goes on in a race, judged on a few pilot folds.

Every entrant is trained on the complement of one fold, and all but the hopeless on the others. Dearer ones enter only
if the table shows that they may pay, or as the successor of a leader. Those that then clearly lose are dropped.
"""

from collections.abc import Sequence
from itertools import compress
from time import perf_counter

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError
from shoal.ensemble.effort import Effort
from shoal.ensemble.stacking import Stacker
from shoal.runtime.workers import Workers
from shoal.validation.crossvalidation import CrossValidation
from shoal.validation.folds import Folds
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

_SHORT, _TINY_COST = 250, 70
_PILOT_TIME = 0.35  # the share of max_time after which nobody enters


class Heats:
    """Learners are known by their numbers in `trials`. The constant and the linear model are 0 and 1."""

    def __init__(
        self, entrants: Sequence[Learner], problem: Problem, folds: Folds, workers: Workers, effort: Effort
    ) -> None:
        self.is_alone, self.is_monotone = len(entrants) == 1, entrants[0].is_monotone
        self.trials = CrossValidation.on_folds(entrants, problem, folds, workers, keep=True, mixed=not self.is_alone)
        self.learners, self.n_baselines = self.trials.learners, len(self.trials.baselines)
        self.folds, self.effort, self.rows = folds, effort, problem.of_cases(folds.parts).rows()
        self.coding = (problem.is_relative and problem.link_coding) or problem.coding
        self.n_pilots = max(min(effort.n_pilots, folds.affordable // 2), 2)
        self.was_hurried = False  # whether max_time has kept anyone out
        self._stackers: dict[tuple[int, ...], Stacker] = {}

    def mixable(self, numbers: Sequence[int]) -> list[int]:
        """The constant keeps any order."""
        return [k for k in numbers if not (self.is_monotone and 0 < k < self.n_baselines)]

    def stacker(self, numbers: Sequence[int], n_folds: int) -> Stacker:
        if (key := (n_folds, *numbers)) not in self._stackers:
            answers = np.array([self.trials.answers(k, n_folds) for k in numbers])
            own = ([trial.predictor for trial in self.trials.trials(k, n_folds)] for k in numbers)
            favour = np.array([self.learners[k].favour(each) for k, each in zip(numbers, own, strict=True)])
            rows = self.rows[np.concatenate(self.folds.held(n_folds))]
            self._stackers[key] = Stacker(self.coding, answers, rows, favour)
        return self._stackers[key]

    def pilots(self) -> list[int]:
        """Those that have run the pilot folds."""
        waiting = [k for k, learner in enumerate(self.learners) if not learner.is_promising(1, 1)]
        running = self._enter([], [k for k in range(len(self.learners)) if k not in waiting], "Comparing architectures")
        succeeded = set()
        for _ in range(self.effort.n_rounds):
            standing, shares = self._standing(running), self._shares(running)
            late = [k for k in waiting if self.learners[k].is_promising(*standing)]
            leaders = [k for k, share in shares.items() if share >= 0.5 * max(shares.values()) and k not in succeeded]
            found = ((k, self.learners[k].successor()) for k in leaders)
            leader, dearer = next(((k, new) for k, new in found if new and new.is_promising(*standing)), (0, None))
            if dearer:
                succeeded.add(leader)
                late.append(len(self.learners))
                self.learners.append(dearer)
            if not late:
                break
            running, waiting = (
                self._enter(running, late, "Trying larger networks"),
                [k for k in waiting if k not in late],
            )
            if dearer and late[-1] in running:  # the two are much alike
                running.remove(min(late[-1], leader, key=self._shares(running).__getitem__))
        return running

    def finalists(self, running: Sequence[int]) -> tuple[list[int], int]:
        """With the number of folds that they are to run."""
        staying = self._staying(running, self.n_pilots)
        ranked = [k for k in self._shares(staying) if k >= self.n_baselines]
        dear = [k for k in ranked if self.learners[k].is_trained and self.learners[k].cost > _TINY_COST]
        ranked = [k for k in ranked if k not in dear[self.effort.n_finalists + (len(self.rows) <= _SHORT) :]]
        numbers, n_folds = [*(k for k in staying if k < self.n_baselines), *ranked], self.folds.affordable
        # Short of time, the least of them leave first, and then folds.
        while self._time_used(self._seconds(numbers, n_folds)) > 1 and n_folds > self.n_pilots:
            self.was_hurried = True
            if len(ranked) > 1 and n_folds <= self.folds.affordable / 2 + len(ranked):
                numbers.remove(ranked.pop())
            else:
                n_folds -= 1
        return sorted(numbers), n_folds

    def _enter(self, running: Sequence[int], new: Sequence[int], stage: str) -> list[int]:
        """The `new` run one fold, and all but the hopeless among them the other pilot folds."""
        tried = self.trials.run([*running, *self._in_time(new, stage)], 1, stage)
        for pilot in (self.trials.trials(number, 1)[0] for number in tried):
            if not pilot.probabilistic:
                raise ParameterError(
                    f"An ensemble averages probabilities, which {pilot.predictor} does not give. Fit it alone."
                )
        return self.trials.run(sorted({*running, *self._staying(tried, 1)}), self.n_pilots, stage)

    def _in_time(self, numbers: Sequence[int], stage: str) -> Sequence[int]:
        """Those that get to run the first fold, the cheapest first."""
        if self.effort.max_time is None or self.is_alone:
            return numbers
        entered = [k for k in numbers if k < self.n_baselines]
        for k in sorted(set(numbers) - set(entered), key=lambda k: self.learners[k].cost):
            self.trials.run(entered, 1, stage)
            # A monotone committee may not use the linear baseline, so it needs one entrant.
            has_only_baselines = bool(entered) and max(entered) < self.n_baselines
            if self._time_used() < _PILOT_TIME or (self.is_monotone and has_only_baselines):
                entered.append(k)
            else:
                self.was_hurried = True
        return sorted(entered)

    def _staying(self, numbers: Sequence[int], n_folds: int) -> list[int]:
        """What is solved for costs little more on each fold, and errs differently, which a few rows may not show."""
        stacker = self.stacker(mixed := self.mixable(numbers), n_folds)
        losses, is_solved = stacker.plain_losses(), np.array([not self.learners[k].is_trained for k in mixed])
        is_near = (losses < 1.5 * losses.min()) | (len(self.rows) <= _SHORT)
        contenders = set(compress(mixed, stacker.contenders(early=n_folds < self.n_pilots) | (is_solved & is_near)))
        return [k for k in numbers if k in contenders or k < self.n_baselines or self.is_alone]

    def _shares(self, numbers: Sequence[int]) -> dict[int, float]:
        """The largest first."""
        shares = self.stacker(mixed := self.mixable(numbers), self.n_pilots).shares()
        return {mixed[k]: float(shares[k]) for k in np.argsort(-shares, kind="stable")}

    def _standing(self, numbers: Sequence[int]) -> Array:
        """The least loss, over that of the constant and that of the linear model."""
        losses = self.stacker(numbers, self.n_pilots).plain_losses()
        return np.minimum(losses.min() / (abs(losses[:2]) + 1e-300), 1)

    def _seconds(self, numbers: Sequence[int], n_folds: int) -> float:
        """That are still needed. What is solved for is then solved once more, and more finely."""
        each = {k: min(trial.seconds for trial in self.trials.trials(k, self.n_pilots)) for k in numbers}
        last = sum(6 * seconds for k, seconds in each.items() if not self.learners[k].is_trained)
        return 1.2 * sum(each.values()) * (n_folds - self.n_pilots) / self.trials.workers.n_threads**0.7 + last

    def _time_used(self, more: float = 0) -> float:
        """As a share of what there is, after so many `more` seconds."""
        if self.effort.max_time is None:
            return 0
        return (perf_counter() - self.trials.workers.started + more) / max(self.effort.max_time, 1e-9)
