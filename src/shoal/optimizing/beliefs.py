"""What is believed about an answer at settings that have not been run: a normal distribution for each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError
from shoal.core.rows import Rows
from shoal.core.scaling import Scaling
from shoal.explain.subject import Subject
from shoal.kriging.evidence import LEAST_NOISE, KernelEvidence, Prior
from shoal.kriging.kernel import LINEAR, MATERN, NOISE, Kernel
from shoal.kriging.surface import Surface, exact
from shoal.validation.cases import distinct_rows
from shoal.validation.stretch import Stretch

_MOST_RUNS = 500
_PRIOR = Prior((MATERN, LINEAR, NOISE), bend_spread=0)


class Belief(ABC):
    """Its means and standard deviations are on a scale of its own, which rises with the answer."""

    noise: float = 0.0  # the standard deviation of a run
    runs: Array  # the inputs of those that have been made or planned

    @abstractmethod
    def __call__(self, inputs: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def planning(self, inputs: Array) -> "Belief":
        """As it will be once these runs have been made, if they turn out as expected."""

    @abstractmethod
    def on_scale(self, value: float) -> float: ...


@dataclass(frozen=True, eq=False)
class Process(Belief):
    """A Gaussian process through the runs. It is surer at each of them, which a committee of networks is not."""

    scaling: Scaling
    stretch: Stretch | None
    centre: float
    unit: float
    kernel: Kernel
    rows: Rows  # scaled
    surface: Surface

    @classmethod
    def of(cls, rows: Rows, scaling: Scaling, way: float) -> "Process":
        """A few very bad runs would hide the differences among the good ones, which lie low if `way` is +1. So the
        evidence may choose a logarithm that stretches that end."""
        y, span = rows.targets[:, 0], float(np.ptp(rows.targets))
        gap = float(np.median(way * y) - (way * y).min())
        ends = [(y.min() - gap, np.inf) if way > 0 else (-np.inf, y.max() + gap)] if 0 < gap < 0.3 * span else []
        found: list[tuple[float, int, Process]] = []
        for stretch in None, *(Stretch(low, high, span) for low, high in ends):
            values = stretch.apply(y) if stretch else y
            centre, unit = float(values.mean()), float(values.std()) or 1.0
            scaled = Rows(scaling.apply(rows.inputs), (values[:, None] - centre) / unit, rows.weights)
            best = KernelEvidence([scaled[:300]], _PRIOR, np.zeros(0, int)).best(None)
            slopes = 1 / (np.minimum(y - stretch.low, stretch.high - y) if stretch else np.ones(len(y))) / unit
            kernel = best.kernel
            if kernel.noise < 3 * LEAST_NOISE * kernel.variances.sum():  # one solve can bear less than the search could
                kernel = kernel.with_noise(kernel.noise / 1000)
            process = cls(scaling, stretch, centre, unit, kernel, scaled, exact(kernel, scaled).surface)
            found.append((best.log_evidence + np.log(slopes[:300]).sum(), len(found), process))
        return max(found)[-1]

    @property
    def noise(self) -> float:  # type: ignore[override]
        return float(np.sqrt(self.surface.noise * self.surface.scale[0]))

    @property
    def runs(self) -> Array:  # type: ignore[override]
        return self.scaling.invert(self.rows.inputs)

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        scaled, surface = self.scaling.apply(inputs), self.surface
        return surface.terms.values(scaled) @ surface.heights[0], np.sqrt(surface.variance(scaled)[:, 0])

    def planning(self, inputs: Array) -> "Process":
        # As if made many times, so that noise does not draw the whole batch to one spot.
        planned = Rows(self.scaling.apply(inputs), self(inputs)[0][:, None], np.full(len(inputs), 30.0))
        rows = Rows.joined([self.rows, planned])
        return replace(self, rows=rows, surface=replace(exact(self.kernel, rows).surface, scale=self.surface.scale))

    def on_scale(self, value: float) -> float:
        if np.isinf(value):
            return value
        return float(((self.stretch.apply(np.array(value)) if self.stretch else value) - self.centre) / self.unit)


@dataclass(frozen=True, eq=False)
class OwnDoubt(Belief):
    """The model's answer, with the interval of its mean or its members' disagreement, and none at a planned run."""

    subject: Subject
    output: int
    scaling: Scaling
    runs: Array
    n_made: int

    def __call__(self, inputs: Array) -> tuple[Array, Array]:
        subject, k = self.subject, self.output
        if subject.fitted.has_intervals:
            low, high = subject.in_own_units(subject.fitted.interval(inputs, 0.6827, of="mean"))[:, k].T
            mean, std = subject.answers(inputs)[:, k], abs(high - low) / 2
        else:
            *members, mean = subject.member_answers(inputs)[:, :, k]
            doubt = 8 * subject.shares @ (np.array(members) - mean) ** 2
            std = np.sqrt(doubt if len(members) > 1 else 0.05 * mean * (1 - mean))
        for run in self.scaling.apply(self.runs[self.n_made :]):
            std = std * -np.expm1(-2 * ((self.scaling.apply(inputs) - run) ** 2).mean(axis=1))
        return mean, std + 1e-12 * (abs(mean) + 1e-100)

    def planning(self, inputs: Array) -> "OwnDoubt":
        return replace(self, runs=np.vstack([self.runs, inputs]))

    def on_scale(self, value: float) -> float:
        return value


def belief_about(subject: Subject, k: int, around: Array, way: float) -> Belief:
    """`around` has inputs that cover the region of the search."""
    known = np.zeros((0, around.shape[1])) if subject.rows is None else subject.inputs
    spread = np.vstack([around, known]).std(axis=0)
    scaling = Scaling(around.mean(axis=0), np.where(spread > 1e-12 * abs(around).max(axis=0), spread, 0))
    if subject.known is not None and not subject.task.probabilities and 2 < len(known) <= _MOST_RUNS:
        weights = subject.weights * (subject.counts.sum() / subject.weights.sum())
        order = np.argsort(distinct_rows(known)[1], kind="stable")
        return Process.of(Rows(known, subject.truth[:, [k]], weights)[order], scaling, way)
    if not (subject.fitted.has_intervals or subject.fitted.has_probabilities):
        raise DataError(
            "This model has no estimate of its uncertainty. Give its runs as data, or fit it with shoal.fit."
        )
    return OwnDoubt(subject, k, scaling, known[:2000], len(known[:2000]))
