"""A fitted model behind the encoding of its table: what `shoal.fit` returns."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.text import Text, paragraph
from shoal.ensemble.model import Model, Situation, StoredEstimator, checked_levels
from shoal.tables.display import notebook_view
from shoal.tables.encoded import EncodedModel
from shoal.tables.encoding.directions import describe_directions, slope_of
from shoal.tables.encoding.encoder import Oddities
from shoal.tables.encoding.response import Response
from shoal.tables.encoding.rows import Roles, UsableRows, usable_rows
from shoal.tables.reading.table import Table
from shoal.tables.scope import Scope
from shoal.tasks.scores import Scores
from shoal.validation.held_out import HeldOut, OutOfFold, scores_of
from shoal.validation.learner import Learner
from shoal.validation.summary import describe_held_out

STRANGE = 0.75  # half as far again as the most unusual training row


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a model was fitted to, for explanations and the report. They are never saved or pickled."""

    frame: pd.DataFrame
    used: UsableRows
    out_of_fold: OutOfFold | None
    subjects: Indices | None
    on_all_folds: Callable[[], OutOfFold | None] | None = None  # cross-validates again, if the fit has spared folds

    @cached_property
    def all_out_of_fold(self) -> OutOfFold | None:
        return self.out_of_fold and ((self.on_all_folds and self.on_all_folds()) or self.out_of_fold)


def fingerprint(frame: pd.DataFrame, targets: Array) -> str:
    """Tells the training table from another, whatever the order of its rows."""
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy() ^ pd.util.hash_array(targets[:, 0] * 1.0)
    return f"{int(pd.util.hash_array(hashes).sum()):x}"


@dataclass(eq=False, repr=False)
class TableModel(EncodedModel):
    """What `shoal.fit` returns: a fitted model behind the encoding of its table.

    Methods take a path or a frame, match its columns by name, and answer for every row, in order. Their keyword
    arguments are those of `shoal.read_table`. The estimator's fitted attributes, such as `weights_`, can be read here
    too.

    Attributes
    ----------
    held_out_ : HeldOut or None
        Cross-validated scores, as the dicts `model`, `linear` and `constant`; the last two are baselines.
    task : str
        "regression", "classification" or "ordinal".
    classes_ : array
        Only for classes: the labels, in the order of `predict_proba`.
    estimator : estimator
        The scikit-learn estimator, which takes encoded inputs.
    input_names : list of str
        What those inputs stand for, such as the one-hot columns of a category.
    n_rows : int
        How many rows it was fitted to.
    notes : list of str
        What the summary has to say about the table and the fit.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 10, 400)
    >>> model = shoal.fit({"x": x, "y": 20 + 2 * x + rng.normal(0, 0.5, 400)}, "y", hidden=())
    >>> model.predict({"x": [5.0]}).round()
    array([30.])
    >>> model.predict_interval({"x": [5.0]}, level=0.95).round()
    array([[29., 31.]])
    """

    response: Response
    learner: Learner
    fitted: Model
    scope: Scope = field(default_factory=Scope)
    training: Training | None = field(default=None, init=False)
    purpose = "target"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"training": None}

    @cached_property
    def estimator(self) -> Any:
        """The scikit-learn estimator, which takes encoded inputs."""
        return StoredEstimator(self.learner, self.fitted).estimator()

    @property
    def model_(self) -> Model:
        """With anything that its estimator has learned since."""
        return self.estimator.model_ if "estimator" in vars(self) else self.fitted

    def stored(self) -> "TableModel":
        return replace(self, fitted=self.model_)

    @property
    def held_out_(self) -> HeldOut | None:
        return self.model_.held_out

    @property
    def stop_reason_(self) -> str | None:
        return self.model_.predictor.log.stop_reason

    @property
    def task(self) -> str:
        return self.model_.task.name

    @property
    def classes_(self) -> Array:
        if not self.model_.task.probabilities:
            raise AttributeError("A regression has no classes.")
        return np.array(self.response.names, object) if self.response.classes is None else self.response.classes

    @property
    def score_labels(self) -> list[str]:
        return list(self.response.spellings) or self.response.names

    def transform(self, data: Any, **options: Any) -> Array:
        """The estimator's inputs."""
        return self.encode(data, **options)

    def inputs_of(self, table: Table, oddities: Oddities) -> Array:
        inputs = super().inputs_of(table, oddities)
        if (novelty := self.model_.novelty) and (n_rows := int((novelty.stray(inputs) > STRANGE).sum())):
            oddities["", "with a combination of values unlike any in training (see novelty)"] += n_rows
        return inputs

    def novelty(self, data: Any, **options: Any) -> Array:
        """For each row, from 0 to 1: the share of training rows whose inputs, taken together, are more usual."""
        return self.model_.novelty_of(self.encoding.transform(self.open(data, **options), Counter()))

    def answers(self, inputs: Array) -> Array:
        """Rows × targets in their own units, or rows × classes, for inputs that are already encoded."""
        return self.response.in_own_units(self.model_.answers(inputs))

    def choose(self, answers: Array) -> Indices:
        """The place of each row's class."""
        task: Any = self.model_.task
        return task.choose(answers)

    def predict(self, data: Any, return_std: bool = False, **options: Any) -> Any:
        """Predictions, and with `return_std` the standard deviation of a new observation about each."""
        inputs, model, classes = self.encode(table := self.open(data, **options)), self.model_, self.response.classes
        if not return_std:
            answers = self.answers(inputs)
            return model.task.decide(answers) if classes is None else classes[self.choose(answers)]
        if self.response.is_transformed:
            raise ParameterError("The errors of a transformed response are skewed. Use predict_interval.")
        return tuple(map(model.task.decide, model.answers_with_std(inputs, self.scope.situation(table, inputs))))

    def predict_proba(self, data: Any, **options: Any) -> Array:
        """Rows × classes, in the order of `classes_`."""
        if not self.model_.has_probabilities:
            raise ParameterError(f"This model ({self.model_.predictor}) gives no class probabilities. Use predict.")
        return self.answers(self.encode(data, **options))

    def predict_interval(self, data: Any, level: float = 0.95, of: str = "observation", **options: Any) -> Array:
        """Rows × (lower, upper), or rows × targets × (lower, upper), `of` a new "observation" or of the "mean"."""
        inputs = self.encode(table := self.open(data, **options))
        return self.model_.task.decide(self.interval(inputs, level, self.scope.situation(table, inputs), of))

    def predict_quantiles(self, data: Any, levels: Any = (0.1, 0.5, 0.9), **options: Any) -> Array:
        """Rows × levels, or rows × targets × levels, of a new observation. They never cross."""
        inputs = self.encode(table := self.open(data, **options))
        return self.model_.task.decide(self.quantiles(inputs, levels, self.scope.situation(table, inputs)))

    def quantiles(self, inputs: Array, levels: Any, situation: Situation, of: str = "observation") -> Array:
        """Rows × targets × levels, for inputs that are already encoded."""
        levels, own = checked_levels(levels), self.response.in_own_units
        if not self.response.is_transformed:
            return self.model_.quantiles(inputs, levels, situation, of)
        values = self.model_.quantiles(inputs, np.concatenate([levels, 1 - levels]), situation, of)
        rising, falling = np.split(own(values), 2, axis=-1)
        return np.where(np.array([slope_of(each) < 0 for each in self.response.expressions])[:, None], falling, rising)

    def interval(self, inputs: Array, level: float, situation: Situation, of: str = "observation") -> Array:
        """Rows × targets × (lower, upper), for inputs that are already encoded."""
        return np.sort(self.response.in_own_units(self.model_.interval(inputs, level, situation, of)), axis=-1)

    def answer_columns(self, answers: Array, extras: dict[str, Array] | None = None) -> dict[str, Array]:
        """As `shoal predict` writes them, with `extras` of rows × targets, such as bounds.

        A class is spelt as in the data."""
        model, names, columns = self.model_, self.response.names, {}
        if model.task.exclusive:
            columns[f"predicted_{names[0]}"] = np.array(self.response.spellings, object)[self.choose(answers)]
        else:
            for k, values in enumerate(model.task.decide(answers).reshape(len(answers), -1).T):
                columns[f"predicted_{names[k]}"] = values
                columns |= {f"{prefix}_{names[k]}": own[:, k] for prefix, own in (extras or {}).items()}
        if model.has_probabilities:
            columns |= {f"probability_{label}": answers[:, k] for k, label in enumerate(self.score_labels)}
        return columns

    def held_out_predictions(self) -> pd.DataFrame:
        """For each training row: its target, the `fold` that held it out, and its prediction from the other folds.

        Columns are named as by `shoal predict`. In a long table only some folds are run, and the other rows are empty.
        If the fit has spared a slow model some folds, the first call cross-validates it again on them all.
        """
        if not (self.training and (held := self.training.all_out_of_fold)):
            raise DataError(
                "Held-out predictions come with a model fresh from shoal.fit that was cross-validated. They are not "
                "saved, since they would reveal the rows."
            )
        response, targets, scored = self.response, self.training.used.targets, np.flatnonzero(held.part_of_row >= 0)
        answers = response.in_own_units(held.answers["model"][held.part_of_row[scored]])
        columns = {"fold": pd.array(held.fold[held.part_of_row[scored]] + 1), **self.answer_columns(answers)}
        actual = response.in_own_units(targets)
        if response.classes is not None:
            actual = response.classes[targets.astype(int)]
            columns[f"predicted_{response.names[0]}"] = response.classes[self.choose(answers)]
        parts = pd.DataFrame(actual, columns=response.names), pd.DataFrame(columns, scored)
        return pd.concat(parts, axis=1).sort_index().set_axis(self.training.frame.index)

    def rows_with_target(
        self, table: Table, sample_weight: Any = None, counts: Any = None, groups: Any = None
    ) -> UsableRows:
        """The columns that held the weights and the counts in training do so again, if the table has them."""
        weights, numbers = [
            trained if given is None and trained and table.has(trained) else given
            for given, trained in [(sample_weight, self.origin.sample_weight), (counts, self.origin.counts)]
        ]
        subjects = self.scope.subjects.column if self.scope.subjects else self.origin.groups
        used = usable_rows(table, self.response, Roles(weights, numbers, groups))
        if groups is None and isinstance(subjects, str) and subjects and table.has(subjects):
            codes = table.column(subjects, "text").codes[used.rows].astype(int)
            return replace(used, groups=np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes))
        return used

    def evaluate(self, data: Any, sample_weight: Any = None, *, counts: Any = None, **options: Any) -> Scores:
        """Scores on a table that holds the target too.

        `sample_weight` and `counts` are each a column's name or an array, and by default the columns used in training.
        """
        table = self.open(data, **options)
        table.drop_total()
        used, model = self.rows_with_target(table, sample_weight, counts), self.model_
        inputs, truth = (every := self.encode(table))[used.rows], self.response.as_columns(used.targets)
        scores = self.scores(self.answers(inputs), self.response.in_own_units(truth), used.weights)
        if model.has_intervals:
            bounds = model.interval(inputs, 0.95, self.scope.situation(table, every).part(used.rows))
            inside = (bounds[..., 0] <= truth) & (truth <= bounds[..., 1])
            weights = used.counts if model.task.loss.weighs_trials else used.weights
            scores["coverage"] = np.average(inside, axis=0, weights=weights).squeeze().tolist()
        return {"n_rows": int(used.counts.sum()), **scores}

    def scores(self, answers: Array, truth: Array, weights: Array) -> Scores:
        return scores_of(self.model_.task, answers, truth, weights, probabilistic=self.model_.predictor.probabilistic)

    def describe_task(self) -> str:
        names, classes = self.response, self.response.classes
        kinds = "" if classes is None else f" ({count(len(classes), 'class')})"
        return (
            f"{self.model_.task.title} of {names}{kinds} on {count(len(self.encoding.kinds), 'column')}, "
            f"fitted to {count(self.n_rows, 'row')}."
        )

    def describe_answers(self) -> str:
        """What was stated or assumed about them."""
        words = self.model_.task.describe(self.score_labels, self.response.in_own_units)
        return " ".join(filter(None, [words, describe_directions(self.origin.by_label.get("monotone", {}))]))

    def summary(self) -> Text:
        """The held-out score, what was built, and what was done with each column."""
        held_out = describe_held_out(self.held_out_, self.score_labels, exclusive=self.model_.task.exclusive)
        parts = [paragraph(self.describe_task()), held_out, self.model_.describe(), self.encoding.describe()]
        parts[2:2] = [paragraph(words)] if (words := self.describe_answers()) else []
        return Text("\n\n".join(parts + [paragraph(f"Note: {note}") for note in self.notes]))

    def check_state(self) -> None:
        self.check_encoding(self.fitted.n_inputs)
        self.fitted.check_state()
        if len(self.fitted.task.labels) != len(self.score_labels):
            raise ValueError("the targets do not fit the model")

    def _repr_html_(self) -> str:
        return notebook_view(self)
