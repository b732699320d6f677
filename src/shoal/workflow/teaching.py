"""What a model teaches its copy: answers at real and made-up rows, and how far to trust them."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.core.distances import nearest
from shoal.core.rows import Rows
from shoal.core.scaling import is_varied, standard_scaling
from shoal.ensemble.model import Model, Situation
from shoal.runtime.workers import start_workers
from shoal.validation.errors import Errors
from shoal.validation.intervals import calibrate
from shoal.validation.learner import Learner
from shoal.validation.novelty import Novelty
from shoal.validation.offsets import with_offset
from shoal.validation.problem import Problem

_NEIGHBOURS, _DRAWS, _N_PARTS = 8, 4000, 16
# Real rows have patterns that drawn ones lack, and that the original has learned. So on them a copy that was taught on
# drawn rows loses about this many times as much, in squared error or log loss.
_MADE_UP_LOSS = 2.5


def drawn_rows(novelty: Novelty, rng: np.random.Generator) -> Array:
    """Like the training rows, for want of any: from the mixture that sums them up."""
    mixture = novelty.mixture
    shares = np.exp(
        (np.log(mixture.variances).sum(axis=1) - mixture.penalties) / 2
        - np.log(mixture.variances).sum(axis=1).max() / 2
    )
    parts = [
        centre + (rng.standard_normal((n, len(variances))) * np.sqrt(variances - mixture.rest)) @ axes.T
        for centre, axes, variances, n in zip(
            mixture.centres,
            mixture.axes,
            mixture.variances,
            rng.multinomial(_DRAWS, shares / shares.sum()),
            strict=True,
        )
    ]
    scaled = np.vstack(parts) + np.sqrt(mixture.rest) * rng.standard_normal((_DRAWS, len(novelty.low)))
    rows = mixture.scaling.invert(scaled).clip(novelty.low, novelty.high)
    return np.where(novelty.whole, rows.round(), rows)


def between(rows: Array, n_rows: int, teacher: Model, rng: np.random.Generator) -> Array:
    """The rows, and new ones near them: each column keeps its value, or is drawn around a neighbour's."""
    points = standard_scaling(rows, np.ones(len(rows)), tame=True).apply(rows)
    own = rng.integers(len(rows), size=max(n_rows - len(rows), 0))
    neighbours = nearest(points, points, min(_NEIGHBOURS + 1, len(rows)))[own]
    first = rows[own]
    second = rows[neighbours[np.arange(len(own)), rng.integers(1, neighbours.shape[1], size=len(own))]]
    two_valued = ~is_varied(rows)
    shares = np.where(two_valued, rng.integers(2, size=(len(own), 1)), rng.uniform(-0.5, 1.5, first.shape))
    shares *= two_valued | (rng.random(first.shape) < rng.choice([0.5, 1], (len(own), 1)))
    new = (first + shares * (second - first)).clip(rows.min(axis=0), rows.max(axis=0))
    # Columns such as x and x² must move together, or the teacher's answers there are nothing like its real ones.
    usual, answers = teacher.answers(rows), teacher.answers(new[:2000]) if len(new) else 0
    if np.mean(abs(answers - usual.mean(axis=0)) > 1.5 * np.ptp(usual, axis=0)) > 0.02:
        new = first + np.where(two_valued, 0, rng.random((len(own), 1))) * (second - first)
    return np.vstack([rows, new])


def taught(learner: Learner, teacher: Model, inputs: Array, previous: Model | None, rng: np.random.Generator) -> Model:
    task, answers = teacher.task, teacher.answers(inputs)
    rows = Rows(inputs, answers, np.ones(len(inputs)))
    if task.exclusive:  # a row counts for each class by its probability, and every class must appear
        row, label = np.nonzero((answers > 0.002) | (answers == answers.max(axis=0)))
        rows = Rows(inputs[row], np.eye(answers.shape[1])[label], np.maximum(answers[row, label], 1e-6))
    elif task.probabilities:
        levels = (np.arange(4)[:, None, None] + rng.random(answers.shape)) / 4
        rows = Rows(np.tile(inputs, (4, 1)), np.concatenate(levels < answers) * 1.0, np.ones(4 * len(inputs)))
    # The copy answers as the original does, under a loss of its own.
    own = learner.task_for(rows.targets.argmax(axis=1) if task.exclusive else rows.targets, rows.weights)
    task = task if type(task.loss) is type(own.loss) else replace(task, loss=own.loss)
    # The original's answers have any class weights in them already.
    problem = Problem(task, replace(rows, weights=rows.weights**2 / task.weighted(rows.targets, rows.weights)))
    with start_workers(learner.n_jobs, learner.verbose) as workers:
        predictor = with_offset(learner, task).learn(
            replace(problem, previous=previous.predictor if previous else None), workers
        )
    return Model(task, predictor, inputs.shape[1])


def given_up(teacher: Model, theirs: Array, ours: Array, *, made_up: bool = False) -> dict[str, float]:
    """The copy's distance from the original, and what that should add to the original's held-out error."""
    task, before = teacher.task, teacher.held_out.model if teacher.held_out else {}
    factor = _MADE_UP_LOSS if made_up else 1
    if not task.probabilities:
        figures = {"rms_difference": float(np.sqrt(np.mean(task.loss.residual(ours, theirs) ** 2)))}
        if "rmse" in before:
            error = float(np.sqrt(np.mean(np.square(before["rmse"]))))
            after = float(np.hypot(error, factor**0.5 * figures["rms_difference"]))
            figures |= {"rmse_before": error, "rmse_after": after}
        return figures
    chosen = task.decide(theirs), task.decide(ours)
    if not task.exclusive:
        theirs, ours = (np.column_stack([1 - each.ravel(), each.ravel()]) for each in (theirs, ours))
    added = float(np.mean((theirs * np.log(np.maximum(theirs, 1e-12) / np.maximum(ours, 1e-12))).sum(axis=1)))
    figures = {"disagreement": float(np.mean(chosen[0] != chosen[1])), "divergence": added}
    if "log_loss" in before:
        figures |= {"log_loss_before": before["log_loss"], "log_loss_after": before["log_loss"] + factor * added}
    return figures


class Doubts:
    """Observations that the original holds likely, at rows that a copy is not trained on.

    A copy's errors on these hold both the original's uncertainty and the copy's difference from it. So its intervals
    need no target, and a loaded model gives as good ones as a fresh one.
    """

    def __init__(self, teacher: Model, rows: Array, rng: np.random.Generator, *, made_up: bool = False) -> None:
        self.made_up = made_up
        self.teacher, self.training = teacher, Rows(rows, teacher.answers(rows), np.ones(len(rows)))
        self.inputs = between(rows, len(rows) + _DRAWS, teacher, rng)[len(rows) :] if teacher.has_intervals else rows
        self.draws = {"intervals": self._drawn(False, rng)} if teacher.has_intervals else {}
        self.draws |= {"known_intervals": self._drawn(True, rng)} if teacher.known_intervals else {}

    def _drawn(self, known: bool, rng: np.random.Generator) -> Array:
        """Each row at its own level. What a strange row adds is left out, since the copy adds that itself."""
        plain, parts = replace(self.teacher, novelty=None, new_levels=None), []
        levels = (rng.permutation(_DRAWS) + 0.5) / _DRAWS
        with warnings.catch_warnings(action="ignore"):
            for inputs, own in zip(np.split(self.inputs, _N_PARTS), np.split(levels, _N_PARTS), strict=True):
                situation = Situation(np.full(len(own), known), np.zeros(len(own)))
                parts.append(plain.quantiles(inputs, own, situation).diagonal(axis1=0, axis2=2).T)
        return np.vstack(parts)

    def widening(self, student: Model) -> dict[str, float]:
        """The median ratio of the copy's 95% intervals to the original's, at real rows."""
        if not self.draws:
            return {}
        inputs = self.training.inputs[:200]
        situation = Situation(np.full(len(inputs), False), np.zeros(len(inputs)))
        with warnings.catch_warnings(action="ignore"):
            ours, theirs = (
                np.ptp(each.quantiles(inputs, np.array([0.025, 0.975]), situation), axis=-1)
                for each in (student, self.teacher)
            )
        return {"interval_ratio": float(np.median(ours[theirs > 0] / theirs[theirs > 0]))} if theirs.max() > 0 else {}

    def given_to(self, student: Model, *, level: bool = False) -> Model:
        """With `level`, in the least room: one size of noise, and no narrower intervals for known subjects."""
        if not self.draws:
            return student
        teacher, answers = self.teacher, student.answers(self.inputs)
        found: dict[str, Any] = {"drift": teacher.drift, "new_levels": teacher.new_levels}
        held_out = all(part.intervals and part.intervals.held_out for part in teacher.parts)
        differences = teacher.task.loss.residual(answers, teacher.answers(self.inputs)) if self.made_up else 0
        for name, drawn in list(self.draws.items())[: 2 - level]:
            draws = (drawn - (_MADE_UP_LOSS**0.5 - 1) * differences).clip(*teacher.task.extremes)
            rows, like = Rows(self.inputs, answers, np.ones(len(answers))), vars(teacher)[name]
            errors = Errors(rows, teacher.task.loss.residual(answers, draws), 0 * answers, held_out)
            own = calibrate(errors, self.training, student.task, like=like)
            own = own.levelled(answers, draws) if level else own
            found[name] = replace(own, low=like.low, high=like.high, slack=like.slack) if like else own
        return replace(student, **found)
