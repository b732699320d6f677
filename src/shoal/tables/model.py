"""An estimator behind the recipe that encodes a table for it: what `shoal.fit` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, count
from shoal.common.text import Text, paragraph
from shoal.core.estimator import Estimator
from shoal.core.loss_names import as_loss
from shoal.tables.encoded import EncodedModel
from shoal.tables.encoding.response import Response
from shoal.tables.encoding.rows import usable_rows
from shoal.tasks.scores import HeldOut, OutOfFold, Scores, class_scores, regression_scores
from shoal.validation.summary import describe_held_out


@dataclass(frozen=True, eq=False)
class Training:
    """The rows that a model was fitted to, for explanations and the report. They are never saved or pickled."""

    frame: pd.DataFrame
    targets: Array
    weights: Array
    out_of_fold: OutOfFold | None


def fingerprint(frame: pd.DataFrame, targets: Array) -> str:
    """Tells the training table from another, whatever the order of its rows."""
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy() ^ pd.util.hash_array(targets[:, 0] * 1.0)
    return f"{int(pd.util.hash_array(hashes).sum()):x}"


@dataclass(eq=False, repr=False)
class TableModel(EncodedModel):
    """Methods take a path or a frame, match its columns by name, and answer for every row, in order.

    Their keyword arguments are those of `shoal.read_table`. The estimator's fitted attributes, such as
    `weights_`, can be read here too.
    """

    response: Response
    held_out_: HeldOut | None
    training: Training | None = field(default=None, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"training": None}

    @property
    def task(self) -> str:
        return self.response.task

    @property
    def classes_(self) -> Array:
        if self.task == "regression":
            raise AttributeError("A regression has no classes.")
        return np.array(self.response.names, object) if self.response.classes is None else self.response.classes

    @property
    def score_labels(self) -> list[str]:
        return list(self.response.spellings) or self.response.names

    def transform(self, data: Any, **options: Any) -> Array:
        """The estimator's inputs."""
        return self.encode(data, **options)

    def predict(self, data: Any, return_std: bool = False, **options: Any) -> Any:
        if return_std:
            self._require("predict_interval")
            if self.response.is_transformed:
                raise ParameterError("The errors of a transformed response are lopsided. Use predict_interval.")
            return self.estimator.predict(self.transform(data, **options), return_std=True)
        answers = self.estimator.predict(self.transform(data, **options))
        return self.response.in_own_units(answers) if self.response.classes is None else self.response.classes[answers]

    def predict_proba(self, data: Any, **options: Any) -> Array:
        """Rows × classes, in the order of `classes_`."""
        return self._require("predict_proba")(self.transform(data, **options))

    def predict_interval(self, data: Any, level: float = 0.95, **options: Any) -> Array:
        """Rows × (lower, upper), or rows × targets × (lower, upper)."""
        return self.interval(self.transform(data, **options), level)

    def interval(self, inputs: Array, level: float) -> Array:
        """`predict_interval` for inputs that are already encoded."""
        return np.sort(self.response.in_own_units(self._require("predict_interval")(inputs, level)), axis=-1)

    def _require(self, method: str) -> Any:
        if not hasattr(self.estimator, method):
            offered = [
                name for name in ("predict", "predict_proba", "predict_interval") if hasattr(self.estimator, name)
            ]
            what = "class probabilities" if method == "predict_proba" else "prediction intervals"
            raise ParameterError(f"{type(self.estimator).__name__} gives no {what}. Use {' or '.join(offered)}.")
        return getattr(self.estimator, method)

    def evaluate(self, data: Any, sample_weight: Any = None, **options: Any) -> Scores:
        """Scores on a table that holds the target too. `sample_weight` is a column's name or an array."""
        table = self.open(data, **options)
        table.drop_total()
        used = usable_rows(table, self.response, sample_weight, None)
        inputs = self.transform(table)[used.rows]
        scores = scores_of(
            self.estimator, self.response, answers_of(self.estimator, inputs), used.targets, used.weights
        )
        if hasattr(self.estimator, "predict_interval"):
            bounds = self.estimator.predict_interval(inputs).reshape(len(inputs), -1, 2)
            inside = (bounds[..., 0] <= used.targets) & (used.targets <= bounds[..., 1])
            scores["coverage"] = np.average(inside, axis=0, weights=used.weights).squeeze().tolist()
        return {"n_rows": len(inputs), **scores}

    def describe_task(self) -> str:
        names, classes = " and ".join(map(str, self.response.expressions)), self.response.classes
        kinds = "" if classes is None else f" ({count(len(classes), 'class')})"
        return (
            f"{self.task.capitalize()}{' model' * (self.task == 'ordinal')} of {names}{kinds} "
            f"on {count(len(self.encoding.kinds), 'column')}, "
            f"fitted to {count(self.n_rows, 'row')}."
        )

    def summary(self) -> Text:
        """The held-out score, what was built, and what was done with each column."""
        held_out = describe_held_out(self.held_out_, self.score_labels, exclusive=self.response.classes is not None)
        parts = [paragraph(self.describe_task()), held_out, self.estimator.describe(), self.encoding.describe()]
        return Text("\n\n".join(parts + [paragraph(f"Note: {note}") for note in self.notes]))

    def check_state(self) -> None:
        super().check_state()
        answers = answers_of(self.estimator, np.zeros((1, len(self.input_names))))
        if answers.shape[1] != len(self.score_labels):
            raise ValueError("the targets do not fit the estimator")

    def _repr_html_(self) -> str:
        from shoal.reporting.scores import notebook_view

        return notebook_view(self)


def scores_of(estimator: Any, response: Response, answers: Array, targets: Array, weights: Array) -> Scores:
    """Of an estimator's `answers`, against targets as `Response.read` gives them."""
    if response.task == "regression":
        loss = as_loss(estimator.loss) if isinstance(estimator, Estimator) and hasattr(estimator, "loss") else None
        return regression_scores(response.in_own_units(answers), response.in_own_units(targets), weights, loss)
    scores = class_scores(answers, response.as_columns(targets), weights, exclusive=response.classes is not None)
    has_probabilities = estimator is None or hasattr(estimator, "predict_proba")
    return scores if has_probabilities else {key: scores[key] for key in ("accuracy", "recall")}


def answers_of(estimator: Any, inputs: Array) -> Array:
    """Rows × targets for numbers; for classes, rows × probabilities, which are 0 or 1 if it has none."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(inputs)
    answers = estimator.predict(inputs).reshape(len(inputs), -1)
    return (answers == estimator.classes_).astype(float) if hasattr(estimator, "classes_") else answers
