"""A learner: settings, and the rule that turns a problem into a predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from shoal.common import registry
from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, listing
from shoal.common.parameters import check_names, named
from shoal.core.losses import CustomLoss
from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.runtime.workers import Workers
from shoal.tasks.regression import Regression
from shoal.tasks.task import Task
from shoal.validation.errors import Errors
from shoal.validation.problem import Problem


class Learner(ABC):
    """Derive a dataclass whose fields are the settings, and write `learn`. Learning never changes the learner."""

    task: ClassVar[type[Task]] = Regression
    trains_on_blocks: ClassVar[bool] = False  # whether it can go on from a sample to rows that are not in memory
    follows_loss: ClassVar[bool] = False  # whether it minimizes whatever loss the task has
    is_trained: ClassVar[bool] = True  # False if it is solved for, so that more effort would gain it nothing
    is_dear: ClassVar[bool] = False  # whether a fit takes so long that no more folds are run than its score needs
    smoothing: ClassVar[tuple[str, ...]] = ()  # settings that, given as numbers, can flatten it to a constant
    is_monotone: bool = False  # whether its answers keep an order, so that nothing may be mixed in that does not
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = 0
    warm_start: bool = False

    @abstractmethod
    def learn(self, problem: Problem, workers: Workers) -> Predictor: ...

    def learn_with_errors(self, problem: Problem, workers: Workers) -> tuple[Predictor, Errors | None]:
        """For the final fit, with any estimate of its own of the errors on new rows, such as by leaving one out."""
        return self.learn(problem, workers), None

    def can_relearn(self, problem: Problem) -> bool:
        """Whether `relearn` would save most of its work on such rows."""
        return False

    def relearn(self, tuned: Any, problem: Problem, workers: Workers) -> Predictor:
        """With the widths or the kernel of `tuned`, which it has learned from about half of these rows."""
        raise NotImplementedError

    def update(self, previous: Any, task: Task, rows: Rows) -> Predictor:
        """For a learner of streams: the predictor after one more batch. `previous` is None before the first."""
        raise NotImplementedError

    def check_streams(self) -> None:
        """Fail if these settings cannot learn from a stream."""
        return

    def task_options(self) -> dict[str, Any]:
        """The settings that belong to the task, such as the loss."""
        return {}

    @property
    def target_bounds(self) -> Any:
        """As `bounds` takes them: None has the limits of numeric targets looked for, and False has none."""
        return None

    def task_for(self, y: Any, weights: Array, kind: type[Task] | None = None) -> Task:
        task = (kind or self.task).of(y, weights, **self.task_options())
        if isinstance(task.loss, CustomLoss) and not self.follows_loss and name_of(self) in registry.LEARNERS:
            raise ParameterError(f"{name_of(self)} cannot be trained on your own loss. Use an MLP or a KAN.")
        return task

    def entrants(self, problem: Problem) -> list["Learner"]:
        """For a committee: those that race for its shares."""
        return []

    @property
    def racing_effort(self) -> Any:
        """For a committee: the `Effort` of its race, if not the default one."""
        return None

    def is_promising(self, over_constant: float, over_linear: float) -> bool:
        """Whether to enter a race in which the least loss so far is such a share of the baselines'.

        It is asked at the start, with shares of 1, and if it declined, again after the pilot folds.
        """
        return True

    def successor(self) -> "Learner | None":
        """A dearer one, for a committee to try if this one leads."""
        return None

    @property
    def cost(self) -> float:
        """The dearest entrants start first, so that the workers finish together."""
        return float("inf")

    def favour(self, predictors: list[Any]) -> float:
        """Its prior odds for a share, given its predictors on the folds. They count while the rows are few."""
        return 1.0

    def pooled(self, predictors: list[Any], problem: Problem, workers: Workers) -> list[Predictor]:
        """What joins a committee, from this learner's predictors on the folds."""
        return predictors

    def plain(self, **changes: Any) -> "Learner":
        """A copy with some settings changed. An estimator gives its bare learner."""
        return _made(type(self), self.settings() | changes)

    def for_folds(self) -> "Learner":
        """A copy for cross-validation, which keeps to one core and calls no one back."""
        quiet = {"n_jobs": 1, "callback": None}
        return self.plain(**{name: quiet[name] for name in quiet.keys() & self.settings().keys()})

    @property
    def literal_weights(self) -> bool:
        """Whether it has a penalty that is measured against the rows' weights as they are given."""
        return False

    @property
    def is_pretrained(self) -> bool:
        """Whether it starts from a whole model, which may have seen any rows, so that none can be held out."""
        return False

    @property
    def chooses_on_a_sample(self) -> bool:
        """Whether it saves time to start on a sample of many rows even if they do fit in memory."""
        return False

    @property
    def chooses_its_shape(self) -> bool:
        """Whether nobody counts on its being one network, so that each target may get its own."""
        return False

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]


@dataclass(eq=False, repr=False, kw_only=True)
class Bounded(Learner):
    """A learner of numbers, whose range the user may state."""

    bounds: Any = None

    @property
    def target_bounds(self) -> Any:
        return self.bounds


@dataclass(eq=False, repr=False, kw_only=True)
class Deciding(Learner):
    """A learner of probabilities, from which the user may have the class chosen in another way."""

    threshold: Any = None
    costs: Any = None

    def task_options(self) -> dict[str, Any]:
        return {name: value for name in ("threshold", "costs") if (value := vars(self)[name]) is not None}


def learner_for(model: Any, task: str, parameters: dict[str, Any]) -> Learner:
    """From a name that `shoal models` lists, or as a copy of a learner or an estimator."""
    if isinstance(model, Learner):
        if model.task.probabilities != registry.task_named(task).probabilities:
            raise ParameterError(f"{name_of(model)} does not do {task}. Leave task='auto', or pass another model.")
        return model.plain(**parameters)
    served = named("model", model, registry.MODELS).estimators
    # A task that a model does not know is served as the one that it refines, so ordered classes as plain ones.
    for kind in registry.task_named(task).__mro__:
        if vars(kind).get("name") in served:
            return _made(registry.learner_named(served[kind.name]), parameters)
    able = [name for name, entry in registry.MODELS.items() if task in entry.estimators]
    raise ParameterError(f"The model {model!r} does not do {task}. Choose from {listing(able, 20)}.")


def name_of(learner: object) -> str:
    """That of its estimator, or of a user's own learner."""
    name = type(learner).__name__
    return name if name in registry.REGISTERED else name.removesuffix("Learner")


def _made(kind: Any, settings: dict[str, Any]) -> Learner:
    check_names(kind.__name__.removesuffix("Learner"), settings, [field.name for field in fields(kind)])
    return kind(**settings)
