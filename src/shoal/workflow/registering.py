"""Adding a model or a task of your own."""

from dataclasses import is_dataclass

from shoal.common import registry
from shoal.common.errors import ParameterError
from shoal.tasks.task import Task
from shoal.validation.learner import Learner


def register_model(name: str, learner: type[Learner], *parts: type, description: str = "") -> None:
    """Offer a learner to `shoal.fit`, `shoal.compare` and a committee's `candidates`.

    Parameters
    ----------
    name : str
        The name by which it is asked for.
    learner : type
        A dataclass that derives from `Learner`.
    *parts : type
        Its predictor and any other dataclasses that a model file must hold. Register them before loading too.
    description : str
        One line for the list of models.
    """
    if name in registry.ALL_MODELS:
        raise ParameterError(f"Shoal has a model named {name!r}. Choose another name.")
    _register(learner, *parts)
    registry.MODELS[name] = registry.Model(description, {learner.task.name: learner.__name__})


def register_task(task: type[Task]) -> None:
    """Offer a task to `shoal.fit`, by its `name`.

    Parameters
    ----------
    task : type
        A class that derives from a `Task`, whose models then serve it.
    """
    if registry.TASKS.get(task.name) in registry.INTERNAL:
        raise ParameterError(f"Shoal has a task named {task.name!r}. Give yours another name.")
    _register(task)
    registry.TASKS[task.name] = task.__name__


def _register(*kinds: type) -> None:
    for kind in kinds:
        if not is_dataclass(kind) or kind.__name__ in registry.PUBLIC | registry.INTERNAL:
            raise ParameterError(f"{kind.__name__} must be a dataclass, with a name that Shoal does not use itself.")
    registry.REGISTERED.update({kind.__name__: kind for kind in kinds})
