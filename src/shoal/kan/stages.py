"""Training in stages: an additive fit, then hidden layers of rising width, each on ever finer grids."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shoal.common.arrays import Array
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason
from shoal.kan.grids import Grid, grid_for
from shoal.kan.judging import evidence_score
from shoal.kan.network import SplineNetwork
from shoal.kan.plan import Plan
from shoal.kan.refining import SplineFit, deepened, regridded
from shoal.runtime.workers import Workers
from shoal.training.config import NetworkConfig, Trained, fit_network, predict_one
from shoal.training.loop import Run
from shoal.training.sizing.search import SizeSearch

_SEARCH_ROWS = 10_000  # the shape is chosen on so many, and then trained on all
# Mean losses on standardized targets.
_QUIET = 2e-2  # below this, what is left may be structure that a second hidden layer finds
_CLOSE = 1e-7  # not worth a larger shape
_EXACT = 1e-14  # not worth anything more


class HeldOutRows(NamedTuple):
    """Rows that a network predicted without being trained on them."""

    rows: Rows
    predictions: Array


@dataclass(frozen=True, eq=False)
class Stage:
    config: NetworkConfig
    trained: Trained
    state: SplineFit
    intervals: int
    cost: float  # minus the evidence score, or the validation loss; NaN if there is nothing to choose
    histories: tuple[dict[str, Array], ...]  # of the stages that led here, and its own
    table: dict[str, Array] | None = None  # of all the stages that were compared; the final stage has it
    held_out: HeldOutRows | None = None  # the validation rows, from before they joined the training

    @property
    def loss(self) -> float:
        return abs(self.trained.run.best.loss) / self.trained.objective.total_weight

    def predict(self, inputs: Array) -> Array:
        loss = self.trained.objective.loss
        return predict_one(self.config, self.state.weights, loss, inputs)

    @property
    def was_cut_short(self) -> bool:
        return self.trained.run.stop_reason in (StopReason.MAX_TIME, StopReason.INTERRUPTED)

    @property
    def run(self) -> Run:
        """All stages as one. A change of grid is not a step."""
        first, *later = self.histories
        history = {key: np.concatenate([first[key], *(each[key][1:] for each in later)]) for key in first}
        return replace(self.trained.run, history=history)


def train_in_stages(plan: Plan, key: list[int], start: SplineFit | None, workers: Workers) -> Stage:
    rng = np.random.default_rng(key)
    course = _Course(plan, plan.rows[:_SEARCH_ROWS], rng, workers)
    best = course.continued(start) if start else course.searched()
    if plan.prune and not course.cut_short:
        best = course.refined(course.pruned(best))
    if len(plan.all_rows) == len(course.rows):
        best = course.polished(best)
    elif not course.cut_short:
        last, held_out = _Course(replace(plan, chooses=False), plan.all_rows, rng, workers), None
        if (held := plan.validation) and plan.rows is not plan.all_rows:
            held_out = HeldOutRows(held, best.predict(held.inputs))
        best = replace(last.stage(best.state, best.intervals, best), cost=best.cost, held_out=held_out)
    if course.cut_short:  # the stage that was kept may have ended before that
        run = replace(best.trained.run, stop_reason=course.cut_short)
        best = replace(best, trained=replace(best.trained, run=run))
    return replace(best, table=course.table())


class _Course:
    """The stages on one set of rows."""

    def __init__(self, plan: Plan, rows: Rows, rng: np.random.Generator, workers: Workers) -> None:
        self.plan, self.rows, self.rng, self.workers = plan, rows, rng, workers
        self.scaled = replace(rows, inputs=plan.scaling.apply(rows.inputs))
        self.cut_short: StopReason | None = None
        self._grids: dict[int, tuple[Grid, ...]] = {}
        self._tried: list[tuple[str, int, int, float]] = []

    def searched(self) -> Stage:
        plan, additive = self.plan, self.additive()
        if len(plan.shapes) == 1:
            return self.refined(self.begun(plan.shapes[0], additive) or additive, patience=2)
        best = self.refined(additive, patience=2)
        if (1,) in plan.shapes and not self.is_over(best) and (narrow := self.begun((1,), additive)):
            best = self.better(best, self.refined(narrow, rival=best))  # cheap, and exact for many laws
        wide = self.raced(additive, best)
        if wide and wide.intervals > additive.intervals:
            wide = self.refined(wide, rival=best)
        return self.better(best, wide) if wide else best

    def raced(self, additive: Stage, narrow: Stage) -> Stage | None:
        """The best of the larger shapes on the two coarsest grids."""
        plan = self.plan

        def entered(hidden: tuple[int, ...], leader: Stage | None) -> Stage | None:
            if self.is_over(narrow) or not (found := self.begun(hidden, additive)):
                return leader
            found = self.refined(found, rival=leader, most=plan.grids[1] if plan.free_grid else None)
            return self.better(leader, found) if leader else found

        leader = None
        for number, hidden in enumerate(shape for shape in plan.shapes if len(shape) == 1 and shape[0] > 1):
            before, leader = leader, entered(hidden, leader)
            if not leader or (number and (leader is before or leader.cost > narrow.cost or leader.loss < _CLOSE)):
                break
        for deep in (shape for shape in plan.shapes if len(shape) > 1):
            if leader and _CLOSE < leader.loss < _QUIET:
                leader = entered(deep, leader)
        return leader

    def additive(self) -> Stage:
        """On the coarsest grid. A decay for each input must earn its place against one for all."""
        plan, coarse = self.plan, self.plan.grids[0]
        network = SplineNetwork((self.input_grids(coarse),), self.rows.targets.shape[1])
        weights = np.zeros(network.n_weights)
        weights[network.output_biases] = plan.loss.constant(self.rows.targets, self.rows.weights)
        blank = SplineFit(network, weights, np.ones(len(weights), bool), plan.per_input)
        stages = [self.stage(blank, coarse, None)]
        if () in plan.shapes and plan.weight_decay == "auto" and plan.per_input and plan.chooses and not self.cut_short:
            stages.append(self.stage(replace(blank, per_input=False), coarse, None))
        return min(stages, key=lambda stage: stage.cost)

    def begun(self, hidden: tuple[int, ...], additive: Stage) -> Stage | None:
        """The first stage of a shape with hidden layers, unless it is too dear."""
        inputs = self.plan.affordable_inputs(hidden, additive.state, self.rows) if hidden else None
        if inputs is None:
            return None
        state = deepened(replace(additive.state, per_input=self.plan.per_input), hidden, inputs, self.rng)
        return self.stage(state, additive.intervals, None)

    def continued(self, start: SplineFit) -> Stage:
        now, grids = start.network.intervals, self.plan.grids
        first = next((each for each in grids if each >= now), now if self.plan.free_grid else grids[-1])
        return self.refined(self.stage(start, first, None))

    def refined(self, best: Stage, *, rival: Stage | None = None, patience: int = 1, most: int | None = None) -> Stage:
        """On to the grid that was asked for, or else to finer ones for as long as that pays."""
        last = best
        for intervals in [each for each in self.plan.grids if best.intervals < each <= (most or each)]:
            if self.cut_short:
                break
            if not self.plan.free_grid:
                best = self.stage(best.state, intervals, best)
                continue
            if self.is_over(best) or not self.plan.affords_finer(last.state, intervals, self.rows):
                break
            last = self.stage(last.state, intervals, last)
            if self.better(best, last) is last:
                gain, best = best.cost - last.cost, last
                if rival and best.cost - 3 * gain > rival.cost:  # it will not catch up
                    break
            elif not (patience := patience - 1):
                break
        return best

    def pruned(self, stage: Stage) -> Stage:
        assert self.plan.prune
        validation = None if self.plan.prune.by == "evidence" else self.plan.validation
        search = SizeSearch(self.plan.loss, self.rows, validation, self.rng, self.workers)
        self.plan.prune.run(self.plan.config(stage.state, self.rows, stage.loss), search)
        trained = search.result()[1]
        state = replace(stage.state, weights=trained.weights, free=trained.free, decay=trained.decay)
        return self.stage(state, stage.intervals, stage)

    def polished(self, best: Stage) -> Stage:
        """The winner gets steps that the search could not spend on every shape."""
        if not self.plan.chooses or self.is_over(best) or best.trained.run.stop_reason != StopReason.MAX_ITER:
            return best
        longer = self.stage(best.state, best.intervals, best)
        return best if longer.cost > best.cost else longer

    def stage(self, state: SplineFit, intervals: int, before: Stage | None) -> Stage:
        try:
            stage = self._trained(state, intervals, before)
        except KeyboardInterrupt:  # outside the training loop, which now knows to be brief
            self.workers.interrupted.set()
            stage = self._trained(state, intervals, before)
        if stage.was_cut_short:
            self.cut_short = stage.trained.run.stop_reason
        return stage

    def _trained(self, state: SplineFit, intervals: int, before: Stage | None) -> Stage:
        plan, state = self.plan, regridded(state, self.scaled, self.input_grids(intervals), intervals)
        config, network, cost = plan.config(state, self.rows, before.loss if before else None), state.network, np.nan
        if plan.chooses and plan.validation:
            search = SizeSearch(plan.loss, self.rows, plan.validation, self.rng, self.workers)
            trained, cost = search.train(config), float(np.nan_to_num(search.stages[0].cost, nan=np.inf))
        else:
            trained = fit_network(config, plan.loss, self.rows, self.rng, self.workers)
            if plan.chooses:
                cost = -evidence_score(trained, max(network.sizes[0] - 2, 0) * (config.weight_decay == "relevance"))
        self._tried.append((str(network), intervals, int(state.free.sum()), cost))
        reached = replace(state, weights=trained.weights, decay=trained.decay)
        histories = (*(before.histories if before else ()), trained.run.history)
        return Stage(config, trained, reached, intervals, cost, histories)

    def input_grids(self, intervals: int) -> tuple[Grid, ...]:
        if intervals not in self._grids:
            self._grids[intervals] = tuple(
                grid_for(column, self.rows.weights, intervals, self.plan.degree) for column in self.scaled.inputs.T
            )
        return self._grids[intervals]

    def better(self, simpler: Stage, other: Stage) -> Stage:
        """The other must win by odds of 20 to 1, or by a hundredth of the validation loss."""
        margin = 0.01 * abs(simpler.cost) if self.plan.validation else 3
        return other if other.cost < simpler.cost - margin else simpler

    def is_over(self, best: Stage) -> bool:
        """A loss of zero ends the search only if there were rows to spare."""
        return bool(self.cut_short or (best.loss < _EXACT and best.state.free.sum() < self.rows.targets.size))

    def table(self) -> dict[str, Any] | None:
        if not self.plan.chooses:
            return None
        shapes, grids, sizes, costs = map(np.array, zip(*self._tried, strict=True))
        score = {"validation_loss": costs} if self.plan.validation else {"log_evidence": -costs}
        return {"shape": shapes, "grid": grids, "n_weights": sizes} | score
