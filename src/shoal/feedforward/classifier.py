"""The multilayer perceptron for classes."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError
from shoal.core.activations import Activation, Identity, Logistic
from shoal.core.labels import class_emphasis, coded_classes, known_codes, stream_classes
from shoal.core.likelihoods import BinaryCrossEntropy, SoftmaxCrossEntropy, ZeroOne
from shoal.core.loss_names import as_loss
from shoal.core.losses import Loss
from shoal.core.scaling import Scaling
from shoal.feedforward.base import BaseMLP
from shoal.feedforward.streaming import can_stream
from shoal.tasks.scores import Scores, class_scores
from shoal.training.loop import StopReason
from shoal.validation.cases import Cases
from shoal.validation.problem import Problem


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
        grow: Any = None,
        prune: Any = None,
        max_iter: int | None = None,
        tol: float | None = None,
        gradient_tol: float | None = None,
        target_loss: float | None = None,
        max_time: float | None = None,
        validation_fraction: float = 0.0,
        patience: int | None = None,
        callback: Any = None,
        scale: bool = True,
        init: str = "random",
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
        return (probabilities > 0.5).astype(int) if self.multilabel_ else self.classes_[probabilities.argmax(axis=1)]

    def _answers(self, predictions: Array) -> Array:
        outputs = predictions.clip(0, 1)
        if self.multilabel_:
            return outputs
        if outputs.shape[1] == 1:
            return np.concatenate([1 - outputs, outputs], axis=1)
        outputs += 1e-300
        return outputs / outputs.sum(axis=1, keepdims=True)

    @available_if(can_stream)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over the rows in their order. The first call needs `classes`, unless `y` has them all."""
        if isinstance(self.class_weight, str):
            raise ParameterError("class_weight='balanced' needs all rows at once. For partial_fit, give a dict.")
        with self._all_or_nothing():
            if self.__sklearn_is_fitted__():
                stream_classes(y, classes, self.classes_)
            elif np.ndim(y) == 2 and np.shape(y)[1] > 1:
                self._learn_targets(y, np.ones(len(y)))
            else:
                self._set_classes(stream_classes(y, classes, None), y, multilabel=False)
            return self._stream(X, y, sample_weight)

    def _learn_targets(self, y: Any, weights: Array) -> None:
        classes, codes = coded_classes(y, weights)
        self._set_classes(classes, y, multilabel=codes.ndim == 2)

    def _set_classes(self, classes: Array, y: Any, *, multilabel: bool) -> None:
        if self._previous_committee() and not np.array_equal(classes, self.classes_):
            raise ParameterError("warm_start needs the same classes in y as before. Set warm_start=False.")
        was_given = (
            getattr(self, "stop_reason_", None) == StopReason.GIVEN and getattr(self, "start_weights", None) is not None
        )
        if was_given and len(classes) != len(self.classes_):
            raise DataError(
                f"The network has {len(self.classes_)} classes, and y has {len(classes)}. Give rows of each."
            )
        self.classes_: Array = classes
        self.multilabel_ = multilabel

    def _targets(self, y: Any, n_rows: int) -> Array:
        if self.multilabel_:
            labels, columns = coded_classes(y, np.ones(n_rows))
            if columns.shape != (n_rows, len(self.classes_)):
                raise DataError(f"y must have a 0/1 column for each of {len(self.classes_)} labels, not {len(labels)}.")
            return columns.astype(float)
        one_output = len(self.classes_) == 2 and not isinstance(self._loss(), SoftmaxCrossEntropy)
        return (known_codes(y, self.classes_, n_rows)[:, None] == np.arange(one_output, len(self.classes_))).astype(
            float
        )

    def _classes(self, targets: Array) -> Indices | None:
        if self.multilabel_:
            return None
        return targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0].astype(int)

    def _emphasis(self, cases: Cases) -> Array:
        return class_emphasis(self.class_weight, self.classes_, cases.classes, cases.rows.weights)

    def _problem(self, cases: Cases, *, stream: bool = False) -> Problem:
        return Problem(cases, self._loss(), Scaling.identity(cases.rows.targets.shape[1]), self._emphasis(cases))

    def _loss(self) -> Loss:
        one_of_many = not self.multilabel_ and len(self.classes_) > 2
        if isinstance(self.loss, str) and self.loss == "auto":
            return SoftmaxCrossEntropy() if one_of_many else BinaryCrossEntropy()
        loss = as_loss(self.loss)
        if not (loss.scalable or loss.degree is None) or (self.multilabel_ and isinstance(loss, SoftmaxCrossEntropy)):
            raise ParameterError(f"The {loss} loss does not suit these classes. Use loss='auto'.")
        return ZeroOne(one_of_many) if isinstance(loss, ZeroOne) else loss

    def _output_activation(self, n_outputs: int) -> Activation:
        return Identity() if self._loss().degree is None else Logistic()

    def _scores(self, answers: Array, targets: Array, weights: Array) -> Scores:
        return class_scores(answers, self._answers(targets), weights, exclusive=not self.multilabel_)

    def score_labels(self) -> list[str]:
        return [str(label) for label in self.classes_]

    def _exclusive_classes(self) -> bool:
        return not self.multilabel_
