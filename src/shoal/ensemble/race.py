"""Choosing and mixing a committee on out-of-fold predictions.

Every entrant is trained on the complements of two pilot folds. The one that earns the largest share there brings in its
dearer successor. Entrants that clearly lose are dropped, and the rest finish the other folds. The predictors trained on
the folds are the committee.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shoal.common.errors import ParameterError
from shoal.ensemble.committee import Committee
from shoal.ensemble.stacking import Stacker
from shoal.runtime.workers import Workers
from shoal.validation.crossvalidation import N_BASELINES, CrossValidation
from shoal.validation.folds import Folds
from shoal.validation.held_out import OutOfFold
from shoal.validation.learner import Learner
from shoal.validation.problem import Problem

_PILOT_FOLDS = 2
Lineup = list[tuple[Learner, float]]  # what would make the same kind of model of other rows, with the shares


def race(
    entrants: Sequence[Learner], problem: Problem, folds: Folds, workers: Workers
) -> tuple[Committee, OutOfFold, Lineup]:
    """The baselines run too, and may earn shares."""
    trials = CrossValidation.on_folds(entrants, problem, folds, workers, keep=True)
    learners, rows = trials.learners, problem.of_cases(folds.parts).rows()

    def stacker(numbers: Sequence[int], n_folds: int) -> Stacker:
        answers = np.array([trials.answers(number, n_folds) for number in numbers])
        return Stacker(problem.coding, answers, rows[np.concatenate(folds.held(n_folds))])

    running = trials.run(range(len(learners)), _PILOT_FOLDS, "Trying sizes")
    for pilot in (trials.trials(number, 1)[0] for number in running):
        if not pilot.probabilistic:
            raise ParameterError(
                f"A committee mixes probabilities, which {pilot.predictor} does not give. Fit it alone."
            )
    if successor := learners[running[int(stacker(running, _PILOT_FOLDS).shares().argmax())]].successor():
        learners.append(successor)
        running = trials.run([*running, len(learners) - 1], _PILOT_FOLDS, "Trying a larger size")
    contenders = stacker(running, _PILOT_FOLDS).contenders()
    n_folds = folds.affordable
    finished = [number for number, stays in zip(running, contenders, strict=True) if stays or number < N_BASELINES]
    finished = trials.run(finished, n_folds, "Training the committee")
    if workers.interrupted.is_set():
        finished, n_folds = running, _PILOT_FOLDS
    shares = (final := stacker(finished, n_folds)).shares()
    parts, part_shares = [], []
    lineup = [(learners[number], float(share)) for number, share in zip(finished, shares, strict=True) if share]
    # What goes on to train on all rows is judged on the fold that the first predictors have not seen.
    judged = replace(problem, merged=problem.cases, finds_replicates=False, validation=rows[folds.split(0)[1]])
    for place in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
        own = [trial.predictor for trial in trials.trials(finished[place], n_folds)]
        parts += (pooled := learners[finished[place]].pooled(own, judged, workers))
        part_shares += [float(shares[place]) / len(pooled)] * len(pooled)
    stops = tuple(reason for part in parts for reason in part.log.member_stops)
    log = replace(parts[0].log, member_stops=stops, n_folds=0 if problem.blocks else n_folds)
    parts = [replace(part, log=replace(part.log, history={})) for part in parts]
    answers = trials.with_baselines(final.held_out(folds.fold[np.concatenate(folds.held(n_folds))]), n_folds)
    committee = Committee(tuple(parts), tuple(part_shares), problem.task.loss, log=log)
    return committee, OutOfFold.of(problem, folds, n_folds, answers), lineup
