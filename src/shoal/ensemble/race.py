"""Choosing and mixing a committee on out-of-fold predictions.

Every entrant is trained on the complement of one fold, and all but the hopeless on a second. The network that earns the
largest share there brings in its dearer successor. Entrants that clearly lose are dropped, and the rest finish the
other folds. Each learner then pools its predictors from the folds into its part of the committee.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from shoal.common.errors import ParameterError
from shoal.ensemble.committee import Committee, mixed_variance
from shoal.ensemble.fence import Fence
from shoal.ensemble.stacking import Stacker
from shoal.runtime.workers import Workers
from shoal.validation.crossvalidation import CrossValidation
from shoal.validation.folds import Folds
from shoal.validation.held_out import OutOfFold
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

_PILOT_FOLDS, _SHORT = 2, 250
Lineup = list[tuple[Learner, float]]  # what would make the same kind of model of other rows, with the shares


def race(
    entrants: Sequence[Learner], problem: Problem, folds: Folds, workers: Workers
) -> tuple[Committee, OutOfFold, Lineup]:
    """The baselines run too, and may earn shares, except beside an entrant that is alone or monotone."""
    trials = CrossValidation.on_folds(entrants, problem, folds, workers, keep=True)
    learners, rows = trials.learners, problem.of_cases(folds.parts).rows()
    n_baselines, alone = len(trials.baselines), len(entrants) == 1
    coding = (problem.is_relative and problem.link_coding) or problem.coding

    def mixable(numbers: Sequence[int]) -> list[int]:
        """The first baseline is the constant, which keeps any order."""
        return [k for k in numbers if not (entrants[0].is_monotone and 0 < k < n_baselines)]

    def stacker(numbers: Sequence[int], n_folds: int) -> Stacker:
        answers = np.array([trials.answers(number, n_folds) for number in numbers])
        favour = [learners[k].favour([trial.predictor for trial in trials.trials(k, n_folds)]) for k in numbers]
        return Stacker(coding, answers, rows[np.concatenate(folds.held(n_folds))], np.array(favour))

    def staying(numbers: Sequence[int], n_folds: int, *, early: bool = False) -> list[int]:
        """What is solved for is cheap on a short table, and errs differently, which a few rows may not show."""
        contenders = set(compress(mixable(numbers), stacker(mixable(numbers), n_folds).contenders(early=early)))
        cheap = {k for k in numbers if k < n_baselines or alone or not (learners[k].is_trained or len(rows) > _SHORT)}
        return sorted(contenders | cheap)

    running = trials.run(range(len(learners)), 1, "Trying sizes")
    for pilot in (trials.trials(number, 1)[0] for number in running):
        if not pilot.probabilistic:
            raise ParameterError(
                f"A committee mixes probabilities, which {pilot.predictor} does not give. Fit it alone."
            )
    running = trials.run(staying(running, 1, early=True), _PILOT_FOLDS, "Trying sizes")
    shares = stacker(mixed := mixable(running), _PILOT_FOLDS).shares()
    leaders = [learners[mixed[k]] for k in np.argsort(-shares, kind="stable") if shares[k] >= 0.5 * shares.max()]
    if successor := next((each.successor() for each in leaders if each.is_trained), None):
        learners.append(successor)
        running = trials.run([*running, len(learners) - 1], _PILOT_FOLDS, "Trying a larger size")
    n_folds = folds.affordable
    finished = trials.run(staying(running, _PILOT_FOLDS), n_folds, "Training the committee")
    if workers.interrupted.is_set():
        finished, n_folds = running, _PILOT_FOLDS
    finished = finished[-1:] if alone else mixable(finished)
    shares = (final := stacker(finished, n_folds)).shares()
    chosen = [(finished[k], float(shares[k])) for k in np.argsort(-shares, kind="stable") if shares[k]]
    committee = _committee(trials, chosen, problem, folds, n_folds)
    answers = trials.with_baselines(final.held_out(folds.fold[np.concatenate(folds.held(n_folds))]), n_folds)
    variance = mixed_variance(trials.variances(finished, n_folds), shares.tolist())
    held = OutOfFold.of(problem, folds, n_folds, answers, variance)
    if fence := fence_around(problem):
        linear, errors = (held.root_mean_squares(name) for name in ("linear", "model"))
        fence = fence.following(committee, problem.cases.rows, errors, straight=bool((linear < 1.03 * errors).all()))
    return replace(committee, fence=fence), held, [(learners[number], share) for number, share in sorted(chosen)]


def _committee(
    trials: CrossValidation, chosen: list[tuple[int, float]], problem: Problem, folds: Folds, n_folds: int
) -> Committee:
    """Of these learners with these shares."""
    # What goes on to train on all rows is judged on the fold that the first predictors have not seen.
    unseen = problem.of_cases(folds.parts).rows()[folds.split(0)[1]]
    judged, parts = replace(problem, merged=problem.cases, finds_replicates=False, validation=unseen), []
    for number, share in chosen:
        own = [trial.predictor for trial in trials.trials(number, n_folds)]
        pooled = trials.learners[number].pooled(own, judged, trials.workers)
        parts += [(part, share / len(pooled)) for part in pooled]
    # Layered networks come first, since whoever asks for a member mostly wants to see its weights.
    parts.sort(key=lambda pair: pair[0].members[0].as_network() is None)
    stops = tuple(reason for part, _ in parts for reason in part.log.member_stops)
    log = replace(parts[0][0].log, member_stops=stops, n_folds=0 if problem.blocks else n_folds)
    bare = tuple(replace(part, log=replace(part.log, history={})) for part, _ in parts)
    return Committee(bare, tuple(share for _, share in parts), problem.task.loss, log=log)


def fence_around(problem: Problem) -> Fence | None:
    """Probabilities and answers with a link are in range anyway, and angles have no straight lines."""
    task = problem.task
    if not (task.has_intervals and task.loss.scalable) or problem.is_relative:
        return None
    return Fence.around(problem.cases.rows, n_open=int(task.has_offset))
