"""`shoal.distill`: one small network that copies a larger model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import seed_from, whole
from shoal.common.registry import purpose_of
from shoal.ensemble.model import Model, StoredEstimator
from shoal.exporting.formats import prepared
from shoal.feedforward.architecture import is_auto
from shoal.feedforward.monotone import places_for
from shoal.tables.model import TableModel
from shoal.training.trainers.adam import Adam
from shoal.validation.cases import distinct_rows
from shoal.validation.learner import Learner, learner_for
from shoal.workflow.budgets import Budget, Design, novelty_of, rounded
from shoal.workflow.teaching import Doubts, between, drawn_rows, given_up, taught

_ROWS, _MANY_ROWS, _MOST_CELLS = 10_000, 60_000, 4_000_000
_BATCH, _TRIAL_UPDATES, _FINAL_UPDATES = 256, 12_000, 48_000
_JUDGING_ROWS, _UNFINISHED = 4000, 0.7  # Adam's trial is short, and its difference falls by about this afterwards


def distill(
    model: Any,
    data: Any = None,
    hidden: Any = "auto",
    *,
    max_bytes: int | None = None,
    export: dict[str, Any] | None = None,
    random_state: Any = 0,
    **parameters: Any,
) -> Any:
    """Knowledge distillation: one small MLP, trained on `model`'s answers at the given rows and at rows between them.

    It has intervals, ranges and novelty of its own. Its `distillation_` and its summary say how much accuracy it gave
    up, measured on a fifth of the rows before it was shown those.

    Parameters
    ----------
    model : a fitted regressor or classifier, or a model from `shoal.fit`
        The model to copy (the teacher).
    data : path, frame or array, optional
        Typical inputs; no target is needed. A model fresh from `shoal.fit` has its own, and a loaded one makes some up.
    hidden : "auto" or tuple of int
        "auto" is (16, 8), or wider for many outputs. With `max_bytes`, it is the most accurate of several that fit.
    max_bytes : int, optional
        The flash memory that its C may take, with its intervals and novelty. A model that fits as it is stays whole.
    export : dict, optional
        The arguments of `shoal.export` that `max_bytes` is for, such as {"precision": "single"}. With a `path` of
        another format, the budget is that file's size.
    random_state : int, Generator or None
        The seed of the rows that are made up, and of the first weights.
    **parameters : keywords
        For the new `MLPRegressor` or `MLPClassifier`.

    References
    ----------
    - Buciluă, Caruana and Niculescu-Mizil (2006). Model compression. ACM SIGKDD International Conference on Knowledge
      Discovery and Data Mining.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> X = np.linspace(0, 3, 40)[:, None]
    >>> small = shoal.distill(shoal.RBFRegressor().fit(X, np.sin(X[:, 0])), X, hidden=(3,))
    >>> small.predict([[1.0]]).round(1)
    array([0.8])
    """
    if purpose_of(model) != "target":
        raise ParameterError(f"distill copies one of Shoal's regressors or classifiers, not a {type(model).__name__}.")
    if export and (max_bytes is None or not export.keys() <= {"path", "precision", "level", "bare"}):
        raise ParameterError("export goes with max_bytes, and may hold a path, precision, level and bare.")
    copier = _Copier(model, export or {}, parameters | {"random_state": random_state})
    if max_bytes is None:
        copier.take_rows(data)
        n_outputs = len(copier.teacher.task.labels)
        return copier.best([Design((max(16, 2 * n_outputs), max(8, n_outputs)) if is_auto(hidden) else hidden)])
    limit = whole("max_bytes", max_bytes)
    if is_auto(hidden) and not parameters and (kept := copier.whole_within(limit)) is not None:
        return kept
    copier.take_rows(data)
    budget = Budget(limit, copier.doubts, copier.untrained, copier.size)
    return copier.best(budget.designs(hidden), budget)


class _Copier:
    def __init__(self, model: Any, export: dict[str, Any], parameters: dict[str, Any]) -> None:
        self.model, self.stored, self.export = model, model.stored(), export
        self.table = model if isinstance(model, TableModel) else None
        self.teacher: Model = model.model_
        self.rng = np.random.default_rng(seed_from(parameters["random_state"]))
        order = self.stored.learner.settings().get("monotone")
        kept = {} if order is None else {"monotone": order if self.table else places_for(order, model.known_names)}
        self.parameters = kept | parameters

    def take_rows(self, data: Any) -> None:
        table, novelty = self.table, self.teacher.novelty
        data = table.training.frame if data is None and table and table.training else data
        if data is not None:
            inputs = table.encode(data) if table else self.model.checked_inputs(data)
        elif novelty:
            inputs = drawn_rows(novelty, self.rng)
        else:
            raise ParameterError("distill needs typical rows. Pass the training table or inputs as data (--data).")
        self.made_up = data is None
        if novelty and len(distinct_rows(inputs)[0]) < 10:  # a small design
            inputs, self.made_up = np.vstack([inputs, drawn_rows(novelty, self.rng)[:200]]), True
        self.rows = inputs[self.rng.permutation(distinct_rows(inputs)[0])[:_ROWS]]
        if len(self.rows) < 10:
            raise DataError(f"distill needs at least 10 different rows, and got {len(self.rows)}. Pass more.")
        self.doubts = Doubts(self.teacher, self.rows, self.rng, made_up=self.made_up)

    def wrapped(self, learner: Learner, fitted: Model) -> Any:
        """As the same kind of object as the original."""
        if not self.table:
            return StoredEstimator(learner, fitted, self.stored.input_names).estimator()
        copy = replace(self.table, learner=learner, fitted=fitted)
        copy.training = self.table.training and replace(self.table.training, out_of_fold=None)
        return copy

    def size(self, fitted: Model) -> int:
        settings: dict[str, Any] = {"path": "model.c"} | self.export
        path = Path(settings.pop("path"))
        return prepared(self.wrapped(self.stored.learner, fitted), path, **settings).size

    def whole_within(self, limit: int) -> Any:
        try:
            size = self.size(self.teacher)
        except ParameterError:  # a copy can be written where the original cannot
            return None
        figures = (self.teacher.distillation or {"whole": 1}) | {"bytes": size, "max_bytes": limit}
        return self.wrapped(self.stored.learner, replace(self.teacher, distillation=figures)) if size <= limit else None

    def _learner(self, design: Design, n_rows: int, updates: int) -> Learner:
        task = self.teacher.task
        settings: dict[str, Any] = {"hidden": design.hidden, "weight_decay": 1e-3, "tol": 1e-3}
        if design.deep:  # a small table has less to teach
            epochs = updates * min(len(self.rows) / 400, 1) * _BATCH / n_rows / (1 + task.probabilities)
            settings |= {"activation": design.deep, "trainer": Adam(0.01, _BATCH), "weight_decay": 0, "tol": 0}
            settings["max_iter"] = max(int(epochs), 20)
        if not (task.probabilities or task.loss.scalable):  # such a loss has a link, which keeps answers in range
            settings["loss"] = task.loss
        return learner_for("mlp", task.name, settings | self.parameters)

    def untrained(self, design: Design) -> Model:
        """Two rows count twice, so that its scaling is not the novelty's, with which it would then share room."""
        learner = self._learner(design, 1, 0).plain(max_iter=0, trainer="adam")
        return taught(learner, self.teacher, np.vstack([self.rows[:2], self.rows]), None, np.random.default_rng(0))

    def _trained(self, design: Design, rows: Array, updates: int, previous: Model | None) -> tuple[Learner, Model]:
        n_rows = min(20 * len(rows), _ROWS)
        n_rows = max(min(100 * len(rows), _MANY_ROWS, _MOST_CELLS // rows.shape[1]), n_rows) if design.deep else n_rows
        learner, inputs = self._learner(design, n_rows, updates), between(rows, n_rows, self.teacher, self.rng)
        return learner, taught(learner.plain(warm_start=previous is not None), self.teacher, inputs, previous, self.rng)

    def _tried(self, design: Design, budget: Budget | None) -> tuple[Model, dict[str, float]]:
        trial, rest = np.split(self.rows, [len(self.rows) // 5])
        first = self._trained(design, rest, _TRIAL_UPDATES, None)[1]
        answers = [each.answers(trial) for each in (self.teacher, rounded(first) if budget else first)]
        theirs, ours = map(self.table.response.in_own_units, answers) if self.table else answers
        return first, given_up(self.teacher, theirs, ours, made_up=self.made_up)

    def best(self, designs: list[Design], budget: Budget | None = None) -> Any:
        """The closest, once it has learned from the trial rows too. Those are too few to choose by."""
        trials = [(design, *self._tried(design, budget)) for design in designs]
        design, first, figures = trials[0]
        if trials[1:]:
            rest = self.rows[len(self.rows) // 5 :]
            new = between(rest, len(rest) + _JUDGING_ROWS, self.teacher, self.rng)[len(rest) :]
            truth = self.teacher.answers(new)
            design, first, figures = min(
                trials,
                key=lambda own: np.std(rounded(own[1]).answers(new) - truth) * (_UNFINISHED if own[0].deep else 1),
            )
        # A warm start would stay blind to a column that only the trial rows move.
        warm = (np.ptp(self.rows[len(self.rows) // 5 :], axis=0) > 0).sum() == (np.ptp(self.rows, axis=0) > 0).sum()
        learner, student = self._trained(design, self.rows, _FINAL_UPDATES, first if warm else None)
        if not design.deep:
            student.predictor.log.warn(stacklevel=3)
        if budget:
            student = budget.furnished(rounded(student))
            if (size := self.size(student)) > budget.limit:
                return self.best(budget.tightened(design, size), budget)
            figures |= {"bytes": size, "max_bytes": budget.limit, "coarser": int(budget.is_coarser)}
        else:
            student = replace(self.doubts.given_to(student), novelty=novelty_of(self.teacher, self.rows))
        figures |= self.doubts.widening(student)
        return self.wrapped(learner, replace(student, distillation=figures | ({"made_up": 1} if self.made_up else {})))
