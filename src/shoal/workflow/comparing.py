"""`shoal.compare`: several models and three baselines, on the same folds."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.multioutput import MultiOutputRegressor
from threadpoolctl import threadpool_limits

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import one_of, seed_from, whole
from shoal.core.rows import Rows
from shoal.feedforward.single import has_all_weights
from shoal.runtime.workers import Workers, start_workers
from shoal.tables.encoding.encoder import learn_encoding
from shoal.tables.encoding.formula import Formula
from shoal.tables.encoding.response import Response
from shoal.tables.encoding.rows import UsableRows, usable_rows
from shoal.tables.model import scores_of
from shoal.tables.reading.reader import read_options
from shoal.tables.reading.table import Table, open_table
from shoal.validation.folds import make_folds
from shoal.workflow.fitting import key_classes_by_place, linear_baseline, make_estimator, prepare
from shoal.workflow.validation import Prepared, fit_and_answer, outcome_columns

Part = tuple[Indices, Array]  # places among the usable rows, and their weights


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
    read: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Cross-validate models beside a constant, a linear model and gradient boosting.

    Returns a row per model, best first: each score's mean over folds and its standard error (`_se`), the standard
    error of the first score's difference from the best model's (`gap_se`), and the seconds a fit takes on one
    core. `attrs["method"]` describes the folds. The encoding is learned again inside each fold.

    Parameters
    ----------
    models : list or dict
        Names from `shoal models`, estimators, or (name, parameters) pairs. A dict gives each a label.
    folds : "auto", "plain", "stratified", "grouped" or "time"
        "auto" is as in `shoal.fit`. "time" trains on the past and tests on the next stretch, in the order of
        the `time` column or else of the rows.
    test : path or frame, optional
        A fixed test set, in place of folds.
    """
    one_of("folds", folds, ("auto", "plain", "stratified", "grouped", "time"))
    table, rng = open_table(data, options := read_options(read)), np.random.default_rng(seed_from(random_state))
    prepared, _ = prepare(table, target, task, sample_weight, groups)
    response, used, formula = prepared.response, prepared.used, Formula.of(target, table)
    estimators = _contestants(models, response)
    new_table, new = table, used
    if test is None:
        if started := [label for label, each in estimators.items() if has_all_weights(each)]:
            raise ParameterError(
                f"The start weights of {started[0][:40]} may have been trained on these rows, so no fold would be "
                "held out. Give new rows as test, or set start_weights=None."
            )
        splits, method = _splits(
            prepared, table, "time" if time else folds, whole("n_folds", n_folds, least=2), time, rng
        )
    else:
        new_table = open_table(test, options, table.habits)
        new = usable_rows(new_table, response, sample_weight if isinstance(sample_weight, str) else None, None)
        splits, method = [(_whole(used), _whole(new))], "a fixed test set; standard errors are from ten parts of it"

    @lru_cache(2)
    def encoded(k: int) -> tuple[Rows, Indices | None, Array]:
        (rows, weights), (held, _) = splits[k]
        own_groups, targets = None if used.groups is None else used.groups[rows], used.targets[rows]
        learned = learn_encoding(
            table, formula, used.rows[rows], outcome_columns(response, targets), weights, own_groups, used.reserved
        )
        return (
            Rows(learned.inputs, targets, weights),
            own_groups,
            learned.encoding.transform(new_table, Counter())[new.rows[held]],
        )

    tasks = [(k, name) for k in range(len(splits)) for name in estimators]
    with start_workers(n_jobs) as workers:
        results = workers.spread(
            "Comparing", lambda task: partial(_timed, estimators[task[1]], response, *encoded(task[0])), tasks
        )
    workers.pass_on_interrupt()
    records = []
    for (k, name), (answers, seconds) in zip(tasks, results, strict=True):
        (held, weights), truth = splits[k][1], new.targets[splits[k][1][0]]
        parts = (
            [] if test is None else np.array_split(np.random.default_rng(0).permutation(len(held)), min(10, len(held)))
        )
        for number, rows in enumerate([np.arange(len(held)), *parts]):
            scores = scores_of(estimators[name], response, answers[rows], truth[rows], weights[rows])
            plain = {key: np.array(value, float).mean() for key, value in scores.items() if key != "recall"}
            records.append({"model": name, "part": k + number, "whole": not number, **plain, "fit_seconds": seconds})
    return _summarized(pd.DataFrame(records), method)


def _timed(
    estimator: Any, response: Response, rows: Rows, groups: Indices | None, new: Array, workers: Workers
) -> tuple[Any, float]:
    with threadpool_limits(1, "openmp"):
        start = perf_counter()
        return fit_and_answer(estimator, response, rows, groups, new, workers), perf_counter() - start


def _contestants(models: Any, response: Response) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        models = {_label(model): model for model in listed}
    estimators = {}
    for label, model in models.items():
        model, parameters = model if isinstance(model, tuple) else (model, {})
        estimators[str(label)] = make_estimator(model, response.task, parameters)
        key_classes_by_place(estimators[str(label)], response)
    baselines = {"linear": linear_baseline(response.task), "constant": None}
    if response.classes is not None:
        baselines["boosting"] = HistGradientBoostingClassifier(random_state=0)
    elif response.task == "regression":
        boosting = HistGradientBoostingRegressor(random_state=0)
        baselines["boosting"] = boosting if len(response.names) == 1 else MultiOutputRegressor(boosting)
    return estimators | {f"{name} (baseline)": estimator for name, estimator in baselines.items()}


def _label(model: Any) -> str:
    if isinstance(model, tuple):
        return " ".join([str(model[0]), *(f"{name}={value}" for name, value in model[1].items())])
    return " ".join(str(model).split())


def _whole(used: UsableRows) -> Part:
    return np.arange(len(used.rows)), used.weights


def _splits(
    prepared: Prepared, table: Table, kind: str, n_folds: int, time: str | None, rng: np.random.Generator
) -> tuple[list[tuple[Part, Part]], str]:
    """For each fold, the training part and the held-out part."""
    used = prepared.used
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
            raise DataError(f"Column {time!r} has too few different times to part the rows by.")
        pairs = [(order[stretch < k], order[stretch == k]) for k in later]
        return [
            ((a, used.weights[a]), (b, used.weights[b])) for a, b in pairs
        ], f"{len(pairs)} stretches of time, each predicted from its past"
    cases = prepared.cases()
    folds = make_folds(
        replace(cases, classes=None) if kind == "plain" else cases, rng, n_folds, find_logs=kind == "auto"
    )
    order = np.argsort(cases.source[folds.case], kind="stable")
    rows, weights, fold = cases.source[folds.case][order], folds.weights[order], folds.fold[order]
    return [
        ((rows[fold != k], weights[fold != k]), (rows[fold == k], weights[fold == k])) for k in range(folds.n_folds)
    ], folds.method


def _summarized(records: pd.DataFrame, method: str) -> pd.DataFrame:
    scores = [name for name in ("rmse", "mae", "r2", "log_loss", "accuracy", "auc") if name in records]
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
