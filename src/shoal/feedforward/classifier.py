"""The multilayer perceptron for classes."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from shoal.core.activations import Activation, Identity, Logistic
from shoal.core.arrays import Array, Indices
from shoal.core.errors import ParameterError
from shoal.core.labels import class_emphasis, coded_classes
from shoal.core.losses import BinaryCrossEntropy, Loss, SoftmaxCrossEntropy, as_loss
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.feedforward.base import BaseMLP
from shoal.training.cases import distinct_cases
from shoal.training.problem import Problem
from shoal.training.scores import Scores, class_scores


class MLPClassifier(ClassifierMixin, BaseMLP):
    """A multilayer perceptron, or by default a committee of them, for classes.

    `y` holds one label per row, or a 0/1 column for each of several labels. With `hidden=()` this is logistic
    or multinomial regression. Parameters and attributes are those of `MLPRegressor`, and:

    Parameters
    ----------
    loss : str or Loss
        "auto" is "binary_cross_entropy" for two classes and "softmax_cross_entropy" for more. Any loss on
        errors, such as "squared", is applied to logistic outputs.
    class_weight : dict, "balanced" or None
        A factor on each class's rows in training. It shifts the probabilities toward the heavier classes.

    Attributes
    ----------
    classes_ : array
        The labels, sorted. Of two, the second is the positive class.
    """

    class_weight: Any
    saved: ClassVar[dict[str, Any]] = {"classes_": np.ndarray, "multilabel_": bool}

    def __init__(
        self,
        hidden: Any = "auto",
        *,
        activation: Any = "auto",
        skip: Any = False,
        loss: Any = "auto",
        class_weight: Any = None,
        trainer: Any = "auto",
        weight_decay: float | str = "auto",
        n_networks: int = 1,
        restarts: int = 1,
        max_iter: int | None = None,
        tol: float | None = None,
        validation_fraction: float = 0.0,
        scale: bool = True,
        start_weights: Any = None,
        absent: Any = None,
        frozen: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict_proba(self, X: Any) -> Array:
        """Rows × classes, in the order of `classes_`. Rows sum to 1, unless each may have several labels."""
        inputs = self._inputs(X)
        return self._answers(self.committee_.predict(inputs))

    def predict(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        return (
            (probabilities > 0.5).astype(int)
            if self.multilabel_
            else self.classes_[probabilities.argmax(axis=1)]
        )

    def _answers(self, predictions: Array) -> Array:
        outputs = predictions.clip(0, 1)
        if self.multilabel_:
            return outputs
        if outputs.shape[1] == 1:
            return np.concatenate([1 - outputs, outputs], axis=1)
        outputs += 1e-300
        return outputs / outputs.sum(axis=1, keepdims=True)

    def _problem(self, inputs: Array, y: Any, weights: Array, groups: Indices | None) -> Problem:
        classes, codes = coded_classes(y, weights)
        if self._previous_committee() and not np.array_equal(classes, self.classes_):
            raise ParameterError("warm_start needs the same classes in y as before. Set warm_start=False.")
        self.classes_: Array = classes
        self.multilabel_ = codes.ndim == 2
        loss = self._loss()
        if self.multilabel_:
            cases = distinct_cases(Rows(inputs, codes.astype(float), weights), groups)
        else:
            one_output = len(classes) == 2 and not isinstance(loss, SoftmaxCrossEntropy)
            targets = codes[:, None] == np.arange(one_output, len(classes))
            cases = distinct_cases(Rows(inputs, targets.astype(float), weights), groups, codes)
        emphasis = class_emphasis(self.class_weight, classes, cases.classes, cases.rows.weights)
        return Problem(cases, loss, Scaling.identity(cases.rows.targets.shape[1]), emphasis)

    def _loss(self) -> Loss:
        if isinstance(self.loss, str) and self.loss == "auto":
            return (
                BinaryCrossEntropy() if self.multilabel_ or len(self.classes_) == 2 else SoftmaxCrossEntropy()
            )
        loss = as_loss(self.loss)
        if not (loss.scalable or loss.degree is None) or (
            self.multilabel_ and isinstance(loss, SoftmaxCrossEntropy)
        ):
            raise ParameterError(f"The {loss} loss does not suit these classes. Use loss='auto'.")
        return loss

    def _output_activation(self, n_outputs: int) -> Activation:
        return Identity() if self._loss().degree is None else Logistic()

    def _scores(self, answers: Array, targets: Array, weights: Array) -> Scores:
        return class_scores(answers, self._answers(targets), weights, exclusive=not self.multilabel_)

    def score_labels(self) -> list[str]:
        return [str(label) for label in self.classes_]

    def _exclusive_classes(self) -> bool:
        return not self.multilabel_
