"""`shoal.compare`: several models and three baselines, on the same folds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import one_of, seed_from, whole
from shoal.core.predictor import Predictor
from shoal.runtime.workers import Workers, start_workers
from shoal.tables.encoding.rows import Roles, UsableRows, usable_rows
from shoal.tables.reading.reader import read_options
from shoal.tables.reading.table import open_table
from shoal.tasks.task import Task
from shoal.validation.crossvalidation import CrossValidation, Split
from shoal.validation.folds import make_folds
from shoal.validation.learner import Learner
from shoal.validation.offsets import baseline_named, with_offset
from shoal.validation.problem import Problem
from shoal.workflow.boosting import Boosting
from shoal.workflow.fitting import fit
from shoal.workflow.preparing import Prepared, prepare, takes_trials, wants_numbers

Parts = tuple[UsableRows, UsableRows]  # to train on, and to test on


@dataclass(eq=False)
class _Contestant(Learner):
    """A learner, or the name of one of the task's baselines, with the task as it poses it."""

    learner: Learner | str
    own_task: Task

    def learn(self, problem: Problem, workers: Workers) -> Predictor:
        problem, learner = replace(problem, task=self.own_task), self.learner
        return (baseline_named(learner, problem) if isinstance(learner, str) else learner).learn(problem, workers)

    @property
    def is_pretrained(self) -> bool:
        return not isinstance(self.learner, str) and self.learner.is_pretrained


@documented(fit)
def compare(
    data: Any,
    target: Any,
    models: Any = ("mlp",),
    *,
    folds: str = "auto",
    n_folds: int = 5,
    groups: Any = None,
    time: str | None = None,
    test: Any = None,
    task: str = "auto",
    sample_weight: Any = None,
    counts: Any = None,
    read: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Compare models by cross-validation, beside a constant, a linear model and gradient boosting.

    The encoding is learned again inside each fold.

    Parameters
    ----------
    data, target
    models : list or dict
        Names from `shoal models`, estimators, or (name, parameters) pairs. A dict gives each a label.
    folds : "auto", "plain", "stratified", "grouped" or "time"
        "auto" is as in `shoal.fit`. "time" trains on the past and tests on the next stretch, in the order of the `time`
        column or else of the rows.
    n_folds : int
        The k of k-fold cross-validation.
    groups
    time : column name or None
        The dates or numbers that order the rows. It implies folds="time".
    test : path, frame or None
        A fixed test set, in place of folds.
    task, sample_weight, counts, read, n_jobs, random_state

    Returns
    -------
    DataFrame
        A row per model, best first: each score's mean over folds and its standard error (`_se`), the standard error of
        the first score's difference from the best model's (`gap_se`), and the seconds that a fit takes on one core.
        `attrs["method"]` describes the folds.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> x = np.random.default_rng(0).uniform(0, 6, 60)
    >>> scores = shoal.compare({"x": x, "y": np.sin(x)}, "y", ["rbf"], n_folds=3, n_jobs=1)
    >>> scores.index.tolist()
    ['rbf', 'boosting (baseline)', 'linear (baseline)', 'constant (baseline)']
    """
    one_of("folds", folds, ("auto", "plain", "stratified", "grouped", "time"))
    table, rng = open_table(data, options := read_options(read)), np.random.default_rng(seed_from(random_state))
    finds_groups = folds == "auto" and not time and test is None
    roles = Roles(sample_weight, counts, False if groups is None and not finds_groups else groups, time)
    if not isinstance(models, Mapping):
        models = {_label(model): model for model in (models if isinstance(models, list | tuple) else [models])}
    entries = {str(label): model if isinstance(model, tuple) else (model, {}) for label, model in models.items()}
    task = "regression" if task == "auto" and any(starmap(wants_numbers, entries.values())) else task
    prepared = prepare(table, target, task, roles, binomial=all(starmap(takes_trials, entries.values())))[0]
    response, task = prepared.response, prepared.response.task if task == "auto" else task
    contestants, usual = _contestants(entries, prepared, task)
    if test is None:
        n_folds = whole("n_folds", n_folds, least=2)
        new_table, (splits, method) = table, _splits(prepared, usual, "time" if time else folds, n_folds, time, rng)
        for label, each in contestants.items():
            if each.is_pretrained:
                raise ParameterError(
                    f"The start weights of {label[:40]} may have been trained on these rows, so no fold would be "
                    "held out. Give new rows as test, or set start_weights=None."
                )
    else:
        new_table = open_table(test, options, table.habits)
        roles = Roles(*(each if isinstance(each, str) else None for each in (sample_weight, counts)))
        splits = [(prepared.used, usable_rows(new_table, response, roles))]
        method = "a fixed test set; standard errors are from ten parts of it"

    @lru_cache(2)
    def split(k: int) -> Split:
        own = prepared.on(splits[k][0])
        return own.problem(usual), own.learned.encoding.transform(new_table, Counter())[splits[k][1].rows]

    with start_workers(n_jobs) as workers:
        trials = CrossValidation(list(contestants.values()), split, workers)
        trials.run(range(len(contestants)), len(splits), "Comparing")
    workers.pass_on_interrupt()
    records = []
    for number, (label, contestant) in enumerate(contestants.items()):
        for k, (trial, (_, held)) in enumerate(zip(trials.trials(number, len(splits)), splits, strict=True)):
            own_task = contestant.own_task
            answers, truth = map(
                response.in_own_units, (own_task.finished(trial.answers), response.as_columns(held.targets))
            )
            order = np.random.default_rng(0).permutation(len(truth))
            for part, rows in enumerate([order, *([] if test is None else np.array_split(order, min(10, len(order))))]):
                judge = usual if own_task.loss.own_score or usual.loss.own_score else own_task
                scores = judge.scores(answers[rows], truth[rows], held.weights[rows])
                shown = (
                    [key for key in scores if key not in ("recall", "precision")]
                    if trial.probabilistic
                    else ["accuracy"]
                )
                plain = {key: np.array(scores[key], float).mean() for key in shown}
                records.append(
                    {"model": label, "part": k + part, "whole": not part, "fit_seconds": trial.seconds} | plain
                )
    return _summarized(pd.DataFrame(records), method)


def _contestants(entries: dict[str, Any], prepared: Prepared, task: str) -> tuple[dict[str, _Contestant], Task]:
    """The baselines come first. They pose the task as the default model does, or under a deviance that all share."""

    def posed(model: Any, parameters: dict[str, Any]) -> _Contestant:
        own = prepared.task_of(learner := prepared.learner_of(model, task, parameters)[0], task)
        if own.needs_held_out:
            raise ParameterError("compare ranks by probabilities, and tunes no threshold. Give a number, or none.")
        own = own.settled(prepared.problem(own).table)
        return _Contestant(with_offset(learner.for_folds(), own), own)

    given = {label: posed(*entry) for label, entry in entries.items()}
    losses = [each.own_task.loss for each in given.values()]
    is_shared = losses and losses[0].own_score and all(loss == losses[0] for loss in losses)
    usual = posed("mlp", {"loss": losses[0]} if is_shared else {}).own_task
    contestants = {f"{name} (baseline)": _Contestant(name, usual) for name in usual.baselines()} | given
    if usual.exclusive or not usual.probabilities:
        contestants["boosting (baseline)"] = _Contestant(Boosting(), usual)
    return contestants, usual


def _label(model: Any) -> str:
    if isinstance(model, tuple):
        return " ".join([str(model[0]), *(f"{name}={value}" for name, value in model[1].items())])
    return " ".join(str(model).split())


def _splits(
    prepared: Prepared, task: Task, kind: str, n_folds: int, time: str | None, rng: np.random.Generator
) -> tuple[list[Parts], str]:
    used, table = prepared.used, prepared.table
    if kind != "auto" and (kind == "grouped") != (used.groups is not None):
        raise ParameterError("groups goes with folds='grouped' or 'auto', and folds='grouped' needs groups.")
    if kind == "stratified" and prepared.response.classes is None:
        raise ParameterError("Stratified folds need classes. Use folds='plain'.")
    if kind == "time":
        stamps = table.column(time)[used.rows] if time else np.arange(len(used.rows))
        if time and (table.kind(time) == "text" or pd.isna(stamps).any()):
            raise DataError(f"Column {time!r} must hold a date or a number in every row, to order the rows by.")
        order, ordered = np.argsort(stamps, kind="stable"), np.sort(stamps)
        stretch = np.searchsorted(ordered, ordered) * (n_folds + 1) // len(order)  # equal times stay together
        if not (later := np.unique(stretch)[1:]).size:
            raise DataError(f"Column {time!r} has too few different times to split the rows by.")
        pairs = [(used[order[stretch < k]], used[order[stretch == k]]) for k in later]
        return pairs, f"{len(pairs)} time-ordered folds, each predicted from all earlier rows"
    subjects = prepared.subjects if prepared.subjects and prepared.subjects.use != "category" else None
    problem = (replace(prepared, used=replace(used, groups=subjects.codes)) if subjects else prepared).problem(task)
    # Rows of different rare levels are alike now, but not once the encoding is learned again.
    levels = [each.codes for each in prepared.learned.values if isinstance(each, pd.Categorical)]
    cases = replace(
        problem, table=replace(problem.table, inputs=np.column_stack([problem.table.inputs, *levels]))
    ).cases
    folds = make_folds(
        replace(cases, strata=None) if kind == "plain" else cases, rng, n_folds, find_logs=kind == "auto"
    )
    order = np.argsort(folds.parts.source, kind="stable")
    parts, fold = folds.parts[order], folds.fold[order]
    rows = replace(used[parts.source], weights=parts.rows.weights, counts=parts.counts)
    return [(rows[fold != k], rows[fold == k]) for k in range(folds.n_folds)], folds.method


def _summarized(records: pd.DataFrame, method: str) -> pd.DataFrame:
    scores = list(records.columns[4:])
    means = (
        records[records["whole"]].groupby("model", sort=False)[[*scores, "fit_seconds"]].mean().sort_values(scores[0])
    )
    parts = records if records["whole"].all() else records[~records["whole"]]
    errors = parts.groupby("model")[scores].sem().add_suffix("_se")
    first = parts.pivot(index="part", columns="model", values=scores[0])
    table = means.join(errors).assign(gap_se=first.sub(first[means.index[0]], axis=0).sem())
    table = table[[*(name + suffix for name in scores for suffix in ("", "_se")), "gap_se", "fit_seconds"]]
    table.attrs["method"] = method
    return table
