"""The KAN estimators. Targets, probabilities, intervals and summaries are those of the MLP estimators."""

from dataclasses import replace
from typing import Any, ClassVar, NoReturn

import numpy as np
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array, Mask
from shoal.common.errors import ParameterError, count
from shoal.common.parameters import at_most, networks, seed_from
from shoal.common.text import Text, paragraph
from shoal.core.rows import Rows
from shoal.core.scaling import standard_scaling
from shoal.ensemble.committee import Team
from shoal.feedforward.architecture import is_auto
from shoal.feedforward.base import BaseMLP
from shoal.feedforward.classifier import MLPClassifier
from shoal.feedforward.regressor import MLPRegressor
from shoal.feedforward.single import Outcome, as_sizer, checked_fraction
from shoal.kan import plan as planning
from shoal.kan.grids import MOST_DEGREE, Edges
from shoal.kan.members import companions, train_members, wants_companions
from shoal.kan.network import EdgeLayer, SplineNetwork
from shoal.kan.plan import Plan
from shoal.kan.refining import SplineFit
from shoal.runtime.workers import Workers
from shoal.training import laplace
from shoal.training.config import checked_decay
from shoal.training.continuing import continued
from shoal.training.loop import Run
from shoal.training.restarts import split_off_validation
from shoal.training.sizing.pruning import Prune
from shoal.training.trainers.choice import as_trainer
from shoal.validation.folds import make_folds
from shoal.validation.problem import Problem

_STOPPING = "max_iter", "tol", "max_time"


class BaseKAN(BaseMLP):
    saved: ClassVar[dict[str, Any]] = {"ranges_": list[list[np.ndarray]]}
    grid: Any
    degree: int
    n_networks: Any
    scale, output_activation = True, "identity"

    def _wants_committee(self, problem: Problem) -> bool:
        return False

    def _fit_networks(self, problem: Problem, validation: Rows | None, workers: Workers) -> Run:
        plan, seed = self._plan(problem, validation), seed_from(self.random_state)
        starts = self._starts(plan)
        attempts = train_members(
            [(plan, start) for start in starts], networks("restarts", self.restarts), seed, workers
        )
        leader, held_out = attempts[0][0], attempts[0][0].held_out
        kept = [leader, *(each[0] for each in attempts[1:] if not each[0].was_cut_short)]
        if is_auto(self.n_networks) and not (starts[0] or self.validation_fraction) and wants_companions(plan, leader):
            others, held_out = companions(plan, leader, problem, seed, workers)
            kept += others
        if problem.all_rows:
            kept = [
                replace(
                    one,
                    trained=continued(
                        one.config, one.trained, problem, plan.all_rows, validation, self.max_iter, workers
                    ),
                )
                for one in kept
            ]
        teams = tuple(Team.of(stage.config, [stage.trained], 1 / len(kept)) for stage in kept)
        trained, restarts = ([replace(one.trained, run=one.run) for one in some] for some in (kept, attempts[0]))
        unseen = plan.validation if plan.rows is plan.all_rows else None
        outcome = Outcome(leader.config, trained, restarts, plan.all_rows, unseen, leader.table)
        self._adopt_outcome(teams, outcome, problem)
        self.ranges_ = [_ranges(team, plan.all_rows.inputs) for team in teams]
        if held_out:  # real held-out errors size the intervals better than the leave-one-out approximation
            self._after_committee(*held_out)
        return trained[0].run

    def _plan(self, problem: Problem, validation: Rows | None) -> Plan:
        loss, decay, trainer = problem.loss, checked_decay(self.weight_decay), as_trainer(self.trainer)
        if not loss.differentiable:
            raise ParameterError(f"A KAN is trained by gradients, and the {loss} loss has none. Choose another loss.")
        at_most("degree", self.degree, MOST_DEGREE)
        prune = as_sizer(Prune, self.prune)
        hidden, grid = self.hidden, self.grid
        if problem.is_truth_table:  # nothing is left to generalize to, and the evidence would see only noise
            hidden, grid = (4,) if is_auto(hidden) else hidden, (12,) if is_auto(grid) else grid
            decay = 1e-4 if decay == "auto" else decay
        free_shape, free_grid = is_auto(hidden), is_auto(grid)
        shapes, grids = planning.shapes_for(hidden, self._n_outputs(problem)), planning.grids_for(grid)
        size = self._size(problem.cases.rows, shapes[0], grids[0] if free_grid else grids[-1])
        second_order = planning.within_budget(size, problem.cases.rows, 4 if free_shape else 20)
        has_evidence = (
            second_order
            and size <= laplace.MOST_WEIGHTS
            and decay != 0
            and loss.log_normalizer(1) is not None
            and (trainer is None or trainer.reaches_minima)
            and problem.cases.groups is None
            and not (prune and prune.by == "validation")
        )
        chooses = bool(free_shape or free_grid or prune or self.restarts != 1)
        rows, validation, all_rows = self._rows(problem, validation, needs_judge=chooses and not has_evidence)
        scaling = standard_scaling(all_rows.inputs, all_rows.weights, tame=True)
        if (previous := self._previous_committee()) and previous.teams[0].scaling.unit.shape == scaling.unit.shape:
            scaling = previous.teams[0].scaling
        return Plan(
            shapes=shapes,
            grids=grids,
            free_shape=free_shape,
            free_grid=free_grid,
            degree=int(self.degree),
            loss=loss,
            loss_unit=loss.unit(problem.target_scaling),
            scaling=scaling,
            trainer=trainer,
            second_order=second_order,
            weight_decay=decay,
            stopping={name: value for name in _STOPPING if (value := getattr(self, name)) is not None},
            prune=prune,
            chooses=chooses,
            rows=rows,
            validation=validation,
            all_rows=all_rows,
        )

    def _rows(self, problem: Problem, validation: Rows | None, *, needs_judge: bool) -> tuple[Rows, Rows | None, Rows]:
        """Those to search on, those that judge, and those to train on at the end."""
        seed, literal = seed_from(self.random_state), not isinstance(self.weight_decay, str)
        if fraction := checked_fraction(self, validation):
            rows, validation = split_off_validation(problem, fraction, seed, literal=literal)
            return rows, validation, rows
        rows = problem.rows(literal=literal)
        if not literal:  # rows that were entered several times must not pass for repeated confirmation
            copies = make_folds(problem.cases, np.random.default_rng(seed), find_logs=False).copies
            rows = replace(rows, weights=rows.weights / copies)
        if needs_judge and not validation:
            return *split_off_validation(problem, 0.2, seed, literal=literal), rows
        return rows, validation, rows

    def _size(self, rows: Rows, hidden: tuple[int, ...], intervals: int) -> int:
        per_edge = intervals + self.degree - 1
        n_modes = sum(min(max(len(np.unique(column)) - 1, 1), per_edge) for column in rows.inputs[:10_000].T)
        size = planning.n_weights(n_modes, per_edge, (*hidden, rows.targets.shape[1]))
        if size > planning.MOST_WEIGHTS:
            raise ParameterError(
                f"hidden={hidden} on {count(intervals, 'interval')} makes {size:,} weights, and the limit is "
                f"{planning.MOST_WEIGHTS:,}. Use fewer units, inputs or intervals."
            )
        return size

    def _starts(self, plan: Plan) -> list[SplineFit | None]:
        """For each network to be averaged, what a warm start continues."""
        previous = self._previous_committee()
        usual = len(previous.teams) if previous else 1
        n_networks = usual if is_auto(self.n_networks) else networks("n_networks", self.n_networks)
        if not previous:
            return [None] * n_networks
        starts: list[SplineFit | None] = []
        ends = plan.rows.inputs.shape[1], plan.rows.targets.shape[1]
        for team in previous.teams:
            sizes = (network := network_of(team)).sizes
            if (sizes[0], sizes[-1]) != ends or sizes[1:-1] not in plan.shapes or len(previous.teams) != n_networks:
                raise ParameterError(
                    f"warm_start cannot continue the {network}. Keep hidden, n_networks and the data's columns as "
                    "they were, or set warm_start=False."
                )
            decay = None if team.decay is None else team.decay[0]
            starts.append(SplineFit(network, team.weights[0], team.trained, plan.per_input, decay))
        return starts

    def check_state(self) -> None:
        super().check_state()
        for team, ranges in zip(self.committee_.teams, self.ranges_, strict=True):
            if [each.shape for each in ranges] != [(size, 2) for size in network_of(team).sizes[:-1]]:
                raise ValueError("the nodes' ranges do not fit the network")

    def edges(self, member: int = 0) -> list[EdgeLayer]:
        """The network as piecewise polynomials, from inputs in the data's units to its raw outputs.

        Those are the predictions, or for classes and counts their log-odds or logarithms.
        """
        check_is_fitted(self)
        team, weights = self.committee_.member(member)
        layers, inputs, targets = network_of(team).polynomials(weights), team.scaling, self.committee_.target_scaling
        powers = np.arange(network_of(team).degree, -1, -1)
        layers[0].edges[:] = [
            Edges(
                centre + (unit or 1) * each.breaks, each.coefficients * gain**powers if unit else 0 * each.coefficients
            )
            for each, centre, unit, gain in zip(layers[0].edges, inputs.centre, inputs.unit, inputs.gain, strict=True)
        ]
        layers[-1] = EdgeLayer(
            targets.invert(layers[-1].biases),
            [Edges(each.breaks, each.coefficients * targets.unit[:, None, None]) for each in layers[-1].edges],
        )
        return layers

    @property
    def network_(self) -> SplineNetwork:
        """On scaled inputs and targets; of several networks, the first."""
        check_is_fitted(self)
        return network_of(self.committee_.teams[0])

    @property
    def hidden_(self) -> tuple[int, ...]:
        return self.network_.sizes[1:-1]

    @property
    def grid_(self) -> int:
        return self.network_.intervals

    @property
    def inputs_used_(self) -> Mask:
        """Which inputs any edge leaves from."""
        check_is_fitted(self)
        teams = self.committee_.teams
        used = [network_of(team).live_edges(team.trained)[0].any(axis=1) & (team.scaling.unit > 0) for team in teams]
        return np.any(used, axis=0)

    def _in_data_units(self, team: Team, weights: Array) -> NoReturn:
        raise AttributeError("A KAN has a spline on each edge, not a weight. Use edges() or shoal.plot.edges.")

    @property
    def partial_fit(self) -> NoReturn:
        raise AttributeError("A KAN's grids need all rows at once. Use fit, with warm_start=True to continue.")

    def summary(self) -> Text:
        """What was built and why training stopped."""
        check_is_fitted(self)
        return Text(f"No held-out score: shoal.fit cross-validates a KAN.\n\n{self.describe()}")

    def describe(self) -> str:
        network, team = self.network_, self.committee_.teams[0]
        live = np.concatenate([mask.ravel() for mask in network.live_edges(team.trained)])
        pruned = "" if live.all() else f" Of {count(len(live), 'edge')}, {live.sum():,} were kept."
        whose = "Its" if len(self.committee_.teams) == 1 else "The first network's"
        edges = f"{whose} edges are splines of degree {network.degree} on up to {count(network.intervals, 'interval')}."
        return f"{super().describe()}\n{paragraph(edges + pruned)}"


def network_of(team: Team) -> SplineNetwork:
    assert isinstance(team.network, SplineNetwork)
    return team.network


def _ranges(team: Team, inputs: Array) -> list[Array]:
    hidden = network_of(team).node_values(team.weights[0], team.scaling.apply(inputs[:20_000]))[1:-1]
    return [np.column_stack([values.min(axis=1), values.max(axis=1)]) for values in (inputs.T, *hidden)]


class KANRegressor(BaseKAN, MLPRegressor):
    """A Kolmogorov-Arnold network for one or several numeric targets: a learned spline on every edge.

    Parameters
    ----------
    hidden : "auto" or tuple of int
        The units in each hidden layer; () is an additive model. "auto" tries (), (1,), (2,), (4,) and so on, and
        on nearly noiseless rows (4, 2). It keeps the one that the evidence favours.
    grid : "auto", int or tuple of int
        The intervals of each spline. "auto" doubles them from 3 for as long as the evidence rises. A number is
        reached by doubling, and a tuple gives every stage.
    degree : int
        Of the splines, from 1 to 5.
    loss, trainer
        As for `MLPRegressor`. "auto" is Levenberg-Marquardt wherever that is affordable.
    weight_decay : float, "evidence", "relevance" or "auto"
        It penalizes the edges' slopes and roughness. "auto" is "relevance", which smooths each input's edges by as
        much as the data asks.
    n_networks : "auto" or int
        How many networks to average. "auto" is one, unless hidden="auto" has settled on two or more units and the
        fit is not all but exact: then up to five of that shape.
    restarts : int
        How many random starts each network is the best of.
    prune : bool, str or Prune, optional
        Remove whole edges, or with `Prune(remove=...)` units or inputs, and then refine what is left.
    max_iter, tol : optional
        The steps in each stage, and the relative gain per step that ends one.
    max_time : float, optional
        Seconds for the whole search.
    validation_fraction : float
        The share of rows set aside to choose the shape and the grid, in place of the evidence.
    warm_start : bool
        Whether a further `fit` continues from the fitted edges, on the `grid` and `degree` then set.
    n_jobs, verbose, random_state
        As for `MLPRegressor`.

    Attributes
    ----------
    hidden_, grid_
        The hidden layers and the number of intervals that were chosen.
    ranges_ : list
        For each network, and in it the inputs and each hidden layer: nodes × (lowest, highest) value in training.
    sizes_ : dict of arrays or None
        The shape, grid, number of weights and score of each stage of the search.
    evidence_ : Evidence or None
    history_, n_iter_, stop_reason_
        The course of training, through all the stages that led to the network that was kept.
    """

    def __init__(
        self,
        hidden: Any = "auto",
        *,
        grid: Any = "auto",
        degree: int = 5,
        loss: Any = "squared",
        trainer: Any = "auto",
        weight_decay: float | str = "auto",
        n_networks: int | str = "auto",
        restarts: int = 1,
        prune: Any = None,
        max_iter: int | None = None,
        tol: float | None = None,
        max_time: float | None = None,
        validation_fraction: float = 0.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())


class KANClassifier(BaseKAN, MLPClassifier):
    """A Kolmogorov-Arnold network for classes. Its outputs are log-odds.

    `loss`, `class_weight` and `classes_` are those of `MLPClassifier`, and the rest those of `KANRegressor`.
    """

    def __init__(
        self,
        hidden: Any = "auto",
        *,
        grid: Any = "auto",
        degree: int = 5,
        loss: Any = "auto",
        class_weight: Any = None,
        trainer: Any = "auto",
        weight_decay: float | str = "auto",
        n_networks: int | str = "auto",
        restarts: int = 1,
        prune: Any = None,
        max_iter: int | None = None,
        tol: float | None = None,
        max_time: float | None = None,
        validation_fraction: float = 0.0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def _loss(self) -> Any:
        if (loss := super()._loss()).degree is not None:
            raise ParameterError(f"A KAN's outputs are log-odds, which the {loss} loss does not suit. Use loss='auto'.")
        return loss
