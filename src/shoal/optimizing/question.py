"""What a search is asked: its goals and limits, on the models' answers or on arithmetic of the inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, listing, suggest
from shoal.explain.subject import Subject
from shoal.optimizing.domain import Domain
from shoal.tables.encoding.expression import Expression, parse
from shoal.tables.reading.spelling import folded


class Batch:
    """Points, with what has been worked out about them."""

    def __init__(self, domain: Domain, points: Array) -> None:
        self.columns, self.size = domain.columns(points), len(points)
        self._inputs: dict[Subject, Array] = {}
        self._answers: dict[Subject, Array] = {}

    def inputs(self, subject: Subject) -> Array:
        if subject not in self._inputs:
            self._inputs[subject] = (
                table.encoding.of_columns(self.columns)
                if (table := subject.table_model)
                else np.column_stack([self.columns[name] for name in subject.input_names])
            )
        return self._inputs[subject]

    def answers(self, subject: Subject) -> Array:
        if subject not in self._answers:
            self._answers[subject] = subject.answers(self.inputs(subject))
        return self._answers[subject]


class Output(NamedTuple):
    subject: Subject
    place: int


@dataclass(frozen=True, eq=False)
class Quantity:
    """An answer, an input, or arithmetic on those."""

    name: str
    expression: Expression
    outputs: dict[str, Output]  # those that it uses

    @property
    def output(self) -> Output | None:
        """If it is just one."""
        return self.outputs.get(self.expression.text) if self.expression.form == "column" else None

    def __call__(self, batch: Batch) -> Array:
        def column(name: str) -> Array:
            own = self.outputs.get(name)
            return batch.answers(own.subject)[:, own.place] if own else batch.columns[name].astype(float)

        return self.expression.evaluate(column) * 1.0


class Goal(NamedTuple):
    quantity: Quantity
    sign: float  # of what is minimized


class Limit(NamedTuple):
    quantity: Quantity
    low: float
    high: float

    def __str__(self) -> str:
        name = self.quantity.name
        if self.low == self.high:
            return f"{name} = {self.low:g}"
        if np.isfinite([self.low, self.high]).all():
            return f"{name} from {self.low:g} to {self.high:g}"
        return f"{name} at least {self.low:g}" if self.low > -np.inf else f"{name} at most {self.high:g}"


@dataclass(frozen=True, eq=False)
class Question:
    subjects: list[Subject]
    domain: Domain
    goals: list[Goal]
    targets: list[Limit]
    limits: list[Limit]

    @classmethod
    def of(
        cls, model: Any, data: Any, y: Any, goals: tuple[Any, Any, Any], subject_to: Any, *inputs: Any
    ) -> "Question":
        """`goals` are what to maximize, to minimize and to hit, and `inputs` the bounds, the fixed and the whole."""
        subjects = [Subject.of(each, data, y) for each in (model if isinstance(model, list | tuple) else [model])]
        if not subjects:
            raise ParameterError("Give a fitted model, or a list of them.")
        names = _Names(subjects, domain := Domain.of(subjects, *inputs))
        (maximize, minimize, target), ways = goals, []
        for parameter, given, sign in ("maximize", maximize, -1), ("minimize", minimize, 1):
            listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
            ways += [Goal(names.quantity(parameter, each), sign) for each in listed]
        if len({each.quantity.expression for each in ways}) < len(ways):
            raise ParameterError("A goal is named twice in maximize and minimize. Keep one.")
        targets, limits = names.limits("target", target), names.limits("subject_to", subject_to)
        if any(each.low != each.high for each in targets):
            raise ParameterError("target takes one number for each name. Give a range in subject_to.")
        return cls(subjects, domain, ways, targets, limits)

    @property
    def aims(self) -> list[Quantity]:
        return [each.quantity for each in self.goals] + [each.quantity for each in self.targets]

    def support(self, batch: Batch, *, exact_only: bool = False) -> Array:
        """Points × conditions, each 0 or more where the data supports the models."""
        known = [(each, novelty) for each in self.subjects if (novelty := each.fitted.novelty)]
        margins = (novelty.margins(batch.inputs(each), exact_only=exact_only) for each, novelty in known)
        return np.hstack([np.zeros((batch.size, 0)), *margins])

    def table(self, points: Array, level: float, of: str) -> pd.DataFrame:
        """The inputs, then each model's answers as `shoal predict` names them, then any arithmetic and the novelty."""
        batch, shown, columns = Batch(self.domain, points), self.domain.shown(points), dict[str, Any]()
        for subject in self.subjects:
            own = subject.answer_columns(shown, batch.inputs(subject), level, of)
            columns |= {name if name not in columns else f"{name}_{len(columns)}": each for name, each in own.items()}
        quantities = [*self.aims, *(each.quantity for each in self.limits)]
        columns |= {each.name: each(batch) for each in quantities if each.expression.form != "column"}
        novelty = [each.fitted.novelty(batch.inputs(each)) for each in self.subjects if each.fitted.novelty]
        columns |= {"novelty": np.max(novelty, axis=0)} if novelty else {}
        return shown.assign(**{f"{name}_" if name in shown else name: each for name, each in columns.items()})


@dataclass(frozen=True, eq=False)
class _Names:
    subjects: list[Subject]
    domain: Domain

    @cached_property
    def outputs(self) -> dict[str, Output]:
        """A class goes by its label, "target=label" or its column in the answers. The target is the second of two."""
        found: dict[str, Output] = {}
        for subject in self.subjects[::-1]:
            target = subject.model.response.names[0] if subject.table_model else "y"
            for k, label in enumerate(subject.outputs):
                is_class = subject.task.probabilities
                others = [f"{target}={label}", f"probability_{label}"] if is_class else [f"predicted_{label}"]
                found |= dict.fromkeys([label, *others], Output(subject, k))
            found |= {target: Output(subject, 1)} if subject.task.exclusive and len(subject.outputs) == 2 else {}
        return found

    def quantity(self, parameter: str, given: Any) -> Quantity:
        factors = {each.name: each for each in self.domain.factors}
        known = [*self.outputs, *factors]

        def found(name: str) -> str:
            own = [each for each in known if each == name] or [each for each in known if folded(each) == folded(name)]
            if not own and (classes := [each for each in known if each.startswith(f"{name}=")]):
                raise ParameterError(f"{parameter} names {name!r}, which has classes. Name one: {listing(classes)}.")
            if not own:
                raise ParameterError(f"{parameter} names {name!r}, which is no output or input. {suggest(name, known)}")
            factor = factors.get(own[0]) if own[0] not in self.outputs else None
            if factor and (factor.is_date or any(isinstance(level, str) for level in factor.levels)):
                raise ParameterError(f"{parameter} names {name!r}, which is no number. Use bounds or fixed for it.")
            return own[0]

        text = str(given)
        is_name = folded(text) in map(folded, known) or not any(sign in text for sign in "+-*/^(`")
        expression = (Expression("column", text) if is_name else parse(text)).renamed(found)
        if not any(expression.columns()):
            raise ParameterError(f"{parameter} has {text!r}, which names no output or input.")
        return Quantity(
            text, expression, {name: self.outputs[name] for name in expression.columns() if name in self.outputs}
        )

    def limits(self, parameter: str, given: Any) -> list[Limit]:
        if not isinstance(given, Mapping | None):
            raise ParameterError(f"{parameter} must be a dict, such as {{'y': 80}}, not {given!r}.")
        found = []
        for name, value in (given or {}).items():
            quantity = self.quantity(parameter, name)
            pair = list(value) if isinstance(value, list | tuple) and len(value) == 2 else [value, value]
            low, high = (blank if end is None else end for end, blank in zip(pair, (-np.inf, np.inf), strict=True))
            if not (
                isinstance(low, Real)
                and isinstance(high, Real)
                and low <= high
                and np.isfinite(np.array([low, high], float)).any()
            ):
                raise ParameterError(
                    f"{parameter} needs for {name!r} a number, or (lowest, highest) with None for an open end, not "
                    f"{value!r}."
                )
            found.append(Limit(quantity, float(low), float(high)))
        return found


def slacks(limits: list[Limit], batch: Batch, units: Array) -> tuple[Array, Array]:
    """Points × conditions: those that must be 0 or more, and those that must be 0."""
    above, level = [np.zeros((0, batch.size))], [np.zeros((0, batch.size))]
    for (quantity, low, high), unit in zip(limits, units, strict=True):
        values = quantity(batch)[None]
        if low == high:
            level.append((values - low) / unit)
        else:
            above += [sign * (values - end) / unit for sign, end in ((1, low), (-1, high)) if np.isfinite(end)]
    return np.vstack(above).T, np.vstack(level).T


def units_of(quantities: list[Quantity], batch: Batch) -> Array:
    """How much each varies."""
    values = [own[np.isfinite(own)] for own in (each(batch) for each in quantities)]
    return np.array([(own.std() or abs(own).max() or 1) if len(own) else 1 for own in values])
