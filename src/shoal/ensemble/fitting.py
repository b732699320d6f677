"""From a learner and a problem to a fitted model, with its held-out score and its intervals."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import ParameterError, ShoalWarning
from shoal.common.parameters import seed_from
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason
from shoal.ensemble.committee import Committee, mixed_variance
from shoal.ensemble.effort import Effort
from shoal.ensemble.lapses import without_lapse
from shoal.ensemble.model import Model
from shoal.ensemble.race import Lineup, fence_around, race
from shoal.large.blocks import Blocks
from shoal.runtime.workers import Workers
from shoal.tasks.task import Task
from shoal.validation.crossvalidation import CrossValidation
from shoal.validation.errors import Errors
from shoal.validation.flatness import with_flat_warning
from shoal.validation.folds import Folds, MixedFolds, make_folds
from shoal.validation.held_out import OutOfFold
from shoal.validation.intervals import Drift, Intervals, calibrate
from shoal.validation.learner import Learner
from shoal.validation.misfit import with_misfit
from shoal.validation.novelty import Novelty
from shoal.validation.offsets import with_offset
from shoal.validation.problem import Problem
from shoal.validation.replicated import with_remarks_on_runs
from shoal.validation.rivals import with_rivals
from shoal.validation.structure import Scenario, Structure

_MATTERS = 1.08  # an error that is this many times another is more than a difference between folds
_PLAINLY_MATTERS = 1.25
_DESIGN_FOLDS = 20
_CUT_SHORT: dict[str, str] = {
    StopReason.MAX_TIME: "max_time cut the fit short, so this score is rough, and more time may give a better model.",
    StopReason.INTERRUPTED: (
        "The fit was stopped early, so this score comes from only part of the rows, and is imprecise."
    ),
}


def fit_model(
    learner: Learner,
    problem: Problem,
    workers: Workers,
    *,
    validate: bool,
    structure: Structure | None = None,
    units: Callable[[Array], Array] = np.asarray,
) -> tuple[Model, OutOfFold | None]:
    """A committee is always cross-validated, since that is how it is made. Another model is if `validate`.

    The folds follow the problem's seed. `structure` calls for further scores, and `units` takes answers to those in
    which they are scored.
    """
    # Only a regression has anything to settle, and a bare classifier may never need its cases.
    if not (task := problem.task).probabilities and (task := task.settled(problem.cases.rows)) is not problem.task:
        problem = replace(problem, task=task)
    learner = with_offset(learner, task)
    if task.needs_held_out and learner.is_pretrained:
        raise ParameterError("No rows can be held out from given start weights, so give threshold as a number.")
    predictor: Predictor
    held, errors, lineup = None, None, [(learner.for_folds(), 1.0)]
    effort = learner.racing_effort or Effort()
    if entrants := learner.entrants(problem):
        further = [problem.blocks, *(structure.kinds(problem) if structure and validate else ())]
        effort = effort.leaving_time_for(sum(map(bool, further)))
        predictor, held, lineup = race(entrants, problem, _folds(problem, effort), workers, effort)
    else:
        predictor, errors = learner.learn_with_errors(problem, workers)
        predictor = with_flat_warning(predictor, learner, problem)
    if workers.interrupted.is_set():
        predictor = replace(predictor, log=replace(predictor.log, stop_reason=StopReason.INTERRUPTED.value))
    elif (validate or task.needs_held_out) and not (held or learner.is_pretrained):
        held = cross_validate(lineup, Scenario("usual", problem, _folds(problem, effort), None), workers)
        if held and not problem.blocks:
            others, answers = _on_folds(lineup[0][0], problem, effort, workers), held.answers["model"]
            predictor = without_lapse(predictor, others, lineup[0][0], problem, (held.rows, answers), workers)
    # A bare estimator's one network is often fitted in less time than this takes.
    novelty = Novelty.of(problem.cases) if held or structure else None
    model = Model(task, predictor, problem.table.inputs.shape[1], novelty=novelty)
    if held:
        score = held.scores(task, probabilistic=predictor.probabilistic, units=units)
        score = with_remarks_on_runs(score, problem)
        if entrants and (remark := _CUT_SHORT.get(predictor.log.stop_reason or "")):
            score = replace(score, remarks=[*score.remarks, remark])
        model = replace(model, held_out=score, intervals=_intervals(model, problem, held, problem.groups))
        if validate and structure and not workers.interrupted.is_set():
            model, held = _with_scenarios(model, held, lineup, problem, structure, units, workers)
    elif errors:
        model = replace(model, intervals=_calibrated(model, problem, errors))
    if held or task.needs_held_out:
        model = replace(model, task=_tuned(task, held))
    predictor.log.warn(stacklevel=3)
    return model, held


def _on_folds(learner: Learner, problem: Problem, effort: Effort, workers: Workers) -> Iterator[Predictor]:
    """Fitted only as they are asked for, since that is rare."""
    folds = _folds(problem, effort)
    trials, own = CrossValidation.on_folds([learner], problem, folds, workers, keep=True), learner.can_relearn(problem)
    for k in range(folds.affordable):
        if own:  # as it was scored, with any search that the folds shared
            trials.run([number := len(trials.baselines)], k + 1, "Fitting again")
            yield from (trial.predictor for trial in trials.trials(number, k + 1)[-1:] if trial.predictor)
        else:
            yield learner.learn_with_errors(trials.split(k)[0], workers)[0]


def _tuned(task: Task, held: OutOfFold | None) -> Task:
    """An interrupted fit may have no held-out rows."""
    none = np.zeros((0, len(task.labels)))
    return (
        task.tuned(held.answers["model"], held.rows.targets, held.rows.weights)
        if held
        else task.tuned(none, none, none[:, 0])
    )


def _intervals(model: Model, problem: Problem, held: OutOfFold, subjects: Indices | None = None) -> Intervals | None:
    if not model.task.has_intervals:
        return None
    return _calibrated(model, problem, Errors.in_folds(model.predictor, model.task.loss, held, subjects))


def _calibrated(model: Model, problem: Problem, errors: Errors) -> Intervals:
    task, predictor = model.task, model.predictor
    intervals = calibrate(errors, problem.cases.rows, task, linear=predictor.is_linear, like=model.intervals)
    if problem.is_design:
        intervals = with_rivals(intervals, predictor, task, problem.pooled_rows())
    return with_misfit(intervals, errors, task.extremes)


def _with_scenarios(
    model: Model,
    held: OutOfFold,
    lineup: Lineup,
    problem: Problem,
    structure: Structure,
    units: Callable[[Array], Array],
    workers: Workers,
) -> tuple[Model, OutOfFold]:
    """The model with its most cautious score foremost, and intervals for each kind of row."""
    assert model.held_out
    usual, time_matters = model.intervals, False
    scored = partial(OutOfFold.scores, task=model.task, probabilistic=model.predictor.probabilistic, units=units)
    scores = {"usual" if problem.cases.groups is None else "new": model.held_out}
    for scenario in structure.scenarios(problem):
        fenced = len(lineup) > 1 and scenario.kind == "later" and bool(fence_around(problem))
        if not (found := cross_validate(lineup, scenario, workers, fenced=fenced)):
            break
        score = scored(found)
        if scenario.kind == "known":
            model = replace(model, known_intervals=_intervals(model, problem, found))
        elif scenario.kind == "new":
            if score.over(scores["usual"]) < _MATTERS:
                continue
            wider = _intervals(model, problem, found, structure.subjects)
            model = replace(model, intervals=wider, known_intervals=usual)
            held, scores = found, {"known": scores["usual"]}
        else:
            excess = score.over(at_any_time := scores.get("new") or scores["usual"])
            if _MATTERS < excess < _PLAINLY_MATTERS:
                # Fewer training rows make an error larger too, and that does not apply to the final model.
                control = scenario._replace(folds=MixedFolds(**vars(scenario.folds)), as_new=None)
                if mixed := cross_validate(lineup, control, workers):
                    excess /= max(scored(mixed).over(scored(held.for_rows(found.parts.source))), 1)
            time_matters = excess > _MATTERS + at_any_time.n_rows**-0.5
            if usual:
                answers, leads = found.answers["model"], structure.lead_times(scenario.folds, scenario.folds.affordable)
                residuals = model.task.loss.residual(answers, found.rows.targets)
                model = replace(model, drift=Drift.of(usual, replace(found.rows, targets=answers), residuals, leads))
        scores[scenario.kind] = score
    if len(scores) > 1:
        first = "later" if time_matters else "new" if "new" in scores else "usual"
        titled = {kind: replace(score, of=structure.title(kind)) for kind, score in scores.items()}
        model = replace(model, held_out=replace(titled.pop(first), others=list(titled.values())))
    return model, held


def learn_committee(learner: Learner, entrants: list[Learner], problem: Problem, workers: Workers) -> Predictor:
    """For a committee that is itself being cross-validated."""
    problem, effort = replace(problem, seed=(seed_from(learner.random_state),)), learner.racing_effort or Effort()
    return race(entrants, problem, _folds(problem, effort), workers, effort)[0]


def _folds(problem: Problem, effort: Effort) -> Folds:
    """A design can spare few runs at a time. Its standard order is no log."""
    n_folds, find_logs = (_DESIGN_FOLDS, False) if problem.is_design else (effort.n_folds, problem.finds_logs)
    return make_folds(problem.cases, np.random.default_rng(problem.seed[0]), n_folds, find_logs=find_logs)


def cross_validate(lineup: Lineup, scenario: Scenario, workers: Workers, *, fenced: bool = False) -> OutOfFold | None:
    """Of learners with settled shares, which are `fenced` if their committee is. None if it was interrupted."""
    (_, problem, folds, as_new), (learners, shares) = scenario, zip(*lineup, strict=True)
    trials = CrossValidation.on_folds(
        learners, problem, folds, workers, keep=fenced, as_new=as_new, mixed=len(lineup) > 1
    )
    finished = trials.run(range(len(trials.learners)), n_folds := folds.affordable, "Cross-validating")
    if workers.interrupted.is_set():
        warnings.warn("Cross-validation was interrupted, so a held-out score is missing.", ShoalWarning, stacklevel=4)
        return None
    if len(finished) < len(trials.learners):  # one had answers that are not finite, and so was not kept
        return cross_validate(lineup, scenario, workers)
    numbers = range(len(trials.baselines), len(trials.learners))
    answers = problem.task.loss.average(np.array([trials.answers(k, n_folds) for k in numbers]), np.array(shares))
    if fenced:
        answers = np.concatenate(list(_fenced_answers(trials, numbers, shares, n_folds)))
    variance = mixed_variance(trials.variances(numbers, n_folds), shares)
    held = OutOfFold.of(problem, folds, n_folds, trials.with_baselines(answers, n_folds), variance)
    if as_new:  # the noise model must meet the inputs that such rows will have
        rows = replace(held.parts.rows, inputs=np.vstack([trials.split(k)[1] for k in range(n_folds)]))
        held = replace(held, parts=replace(held.parts, rows=rows))
    return held


def _fenced_answers(
    trials: CrossValidation, numbers: Sequence[int], shares: tuple[float, ...], n_folds: int
) -> Iterator[Array]:
    for k, own in enumerate(zip(*(trials.trials(number, n_folds) for number in numbers), strict=True)):
        (problem, new), parts = trials.split(k), tuple(trial.predictor for trial in own if trial.predictor)
        committee, fence = Committee(parts, shares, problem.task.loss), fence_around(problem)
        if fence and (fence.inside(new) != new).any():
            errors = (committee.predict((rows := problem.cases.rows).inputs[:1000]) - rows.targets[:1000]).std(axis=0)
            committee = replace(committee, fence=fence.following(committee, rows, errors, straight=False))
        yield committee.predict(new)


def with_blocks(problem: Problem, learner: Learner, blocks: Blocks, workers: Workers) -> Problem:
    """A problem whose table is a sample of `blocks`. Classes are balanced by their totals in all rows."""
    task: Any = problem.task
    totals = blocks.sum(partial(_totals, task), workers)
    if not task.exclusive:
        task = task.with_limits(task.limits and task.limits.lifted(totals[1:]))
        return replace(problem, task=task, blocks=blocks, total_weight=float(totals[0]))
    one_of_each = np.eye(len(totals))
    if learner.task_options().get("class_weight") is not None:
        task = replace(learner.task_for(task.classes, totals, type(task)), has_offset=task.has_offset)
    return replace(problem, task=task, blocks=blocks, total_weight=float(task.weighted(one_of_each, totals).sum()))


def _totals(task: Task, rows: Rows, _: int) -> Array:
    truth = task.truth(rows.targets, len(rows))
    if task.exclusive:
        return rows.weights @ truth
    return np.append(
        rows.weights.sum(dtype=float), task.limits.breaches(truth[rows.weights > 0]) if task.limits else []
    )
