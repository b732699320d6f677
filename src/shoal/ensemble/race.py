"""Choosing and mixing a committee on out-of-fold predictions.

The finalists of the heats finish the other folds. Each learner then pools its predictors from the folds into its part
of the committee.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shoal.core.stopping import StopReason
from shoal.ensemble.committee import Committee, mixed_variance
from shoal.ensemble.effort import Effort
from shoal.ensemble.fence import Fence
from shoal.ensemble.heats import Heats
from shoal.ensemble.lapses import without_lapse
from shoal.runtime.workers import Workers
from shoal.validation.crossvalidation import CrossValidation
from shoal.validation.folds import Folds
from shoal.validation.held_out import OutOfFold
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

Lineup = list[tuple[Learner, float]]  # what would make the same kind of model of other rows, with the shares


def race(
    entrants: Sequence[Learner], problem: Problem, folds: Folds, workers: Workers, effort: Effort
) -> tuple[Committee, OutOfFold, Lineup]:
    """The baselines run too, and may earn shares, except beside an entrant that is alone or monotone."""
    heats = Heats(entrants, problem, folds, workers, effort)
    trials, running = heats.trials, heats.pilots()
    finalists, n_folds = heats.finalists(running)
    finished = trials.run(finalists, n_folds, "Training the ensemble")
    if workers.interrupted.is_set():
        finished, n_folds = running, heats.n_pilots
    finished = finished[-1:] if len(entrants) == 1 else heats.mixable(finished)
    shares = (final := heats.stacker(finished, n_folds)).shares()
    chosen = [(finished[k], float(shares[k])) for k in np.argsort(-shares, kind="stable") if shares[k]]
    committee = _committee(trials, chosen, problem, folds, n_folds)
    if heats.was_hurried:
        committee = replace(committee, log=replace(committee.log, stop_reason=StopReason.MAX_TIME.value))
    answers = trials.with_baselines(final.held_out(folds.fold[np.concatenate(folds.held(n_folds))]), n_folds)
    variance = mixed_variance(trials.variances(finished, n_folds), shares.tolist())
    held = OutOfFold.of(problem, folds, n_folds, answers, variance)
    if fence := fence_around(problem):
        linear, errors = (held.root_mean_squares(name) for name in ("linear", "model"))
        fence = fence.following(committee, problem.cases.rows, errors, straight=bool((linear < 1.03 * errors).all()))
    lineup = [(trials.learners[number], share) for number, share in sorted(chosen)]
    return replace(committee, fence=fence), held, lineup


def _committee(
    trials: CrossValidation, chosen: list[tuple[int, float]], problem: Problem, folds: Folds, n_folds: int
) -> Committee:
    """Of these learners with these shares."""
    # What goes on to train on all rows is judged on the fold that the first predictors have not seen.
    unseen = (rows := problem.of_cases(folds.parts).rows())[folds.split(0)[1]]
    judged, parts = replace(problem, merged=problem.cases, finds_replicates=False, validation=unseen), []
    for number, share in chosen:
        own: list[Any] = [trial.predictor for trial in trials.trials(number, n_folds)]
        pooled = (learner := trials.learners[number]).pooled(own, judged, trials.workers)
        if not learner.is_trained:
            held = rows[np.concatenate(folds.held(n_folds))], trials.answers(number, n_folds)
            pooled = [without_lapse(each, own, learner, judged, held, trials.workers) for each in pooled]
        parts += [(part, share / len(pooled)) for part in pooled]
    # Layered networks come first, since whoever asks for a member mostly wants to see its weights.
    parts.sort(key=lambda pair: pair[0].members[0].as_network() is None)
    stops = tuple(reason for part, _ in parts for reason in part.log.member_stops)
    log = replace(
        parts[0][0].log, member_stops=stops, n_folds=0 if problem.blocks else n_folds, all_folds=folds.n_folds
    )
    bare = tuple(replace(part, log=replace(part.log, history={})) for part, _ in parts)
    return Committee(bare, tuple(share for _, share in parts), problem.task.loss, log=log)


def fence_around(problem: Problem) -> Fence | None:
    """Probabilities and answers with a link are in range anyway, and angles have no straight lines."""
    task = problem.task
    if not (task.has_intervals and task.loss.scalable) or problem.is_relative:
        return None
    return Fence.around(problem.cases.rows, n_open=int(task.has_offset))
