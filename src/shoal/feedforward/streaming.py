"""`partial_fit` for the MLP estimators."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shoal.common.errors import ParameterError
from shoal.common.parameters import seed_from
from shoal.core.estimator import checked_weights
from shoal.core.rows import Rows
from shoal.core.streams import recent_losses, warm_up
from shoal.ensemble.committee import Committee, Team
from shoal.feedforward import architecture, single
from shoal.training.config import checked_decay
from shoal.training.stream import Stream, online_trainer
from shoal.validation.cases import Cases

if TYPE_CHECKING:
    from shoal.feedforward.base import BaseMLP


def can_stream(model: "BaseMLP") -> bool:
    if architecture.is_auto(model.hidden) or model.n_networks != 1 or model.grow or model.prune:
        raise AttributeError("partial_fit trains one network of a fixed size. Set hidden, such as hidden=(10,).")
    try:
        return bool(online_trainer(model.trainer))
    except ParameterError as error:
        raise AttributeError(str(error)) from None


def learn_batch(model: "BaseMLP", X: Any, y: Any, sample_weight: Any) -> None:
    first = "committee_" not in vars(model)
    trainer, decay = online_trainer(model.trainer), checked_decay(model.weight_decay)
    if decay in ("evidence", "relevance"):
        raise ParameterError(f"weight_decay={decay!r} needs all rows at once. For partial_fit, give a number.")
    inputs = model._validated(X, reset=True) if first else model._inputs(X)
    rows = Rows(inputs, model._targets(y, len(inputs)), checked_weights(sample_weight, len(inputs)))
    rows = rows[rows.weights > 0]
    rows = replace(rows, weights=rows.weights * model._emphasis(as_cases(model, rows)))
    stream = (None if first else model.stream_) or Stream("", {})
    if first or stream.warm_up:
        rows, kept = warm_up(stream.warm_up, rows)
        committee, stream = _untrained(model, rows, trainer.title), Stream("", {}, warm_up=kept)
    elif len(model.committee_.shares) > 1:
        raise ParameterError("partial_fit cannot continue a committee. Start from an unfitted model.")
    else:
        committee = model.committee_
    stream, committee, loss = stream.advanced(committee, trainer, rows, 0 if isinstance(decay, str) else decay)
    model._adopt(committee)
    model.stream_, model.stop_reason_ = stream, committee.teams[0].stop_reasons[0]
    model.history_ = {"loss": np.array([*recent_losses(model), loss])}
    model.n_iter_ = 1 if first else model.n_iter_ + 1


def _untrained(model: "BaseMLP", rows: Rows, trainer: str) -> Committee:
    problem = model._problem(as_cases(model, rows), stream=True)
    config = single.configs_for(model, problem, stream=True)[0]
    rng = np.random.default_rng([seed_from(model.random_state), 0, 0])
    start = config.start_weights(problem.loss, problem.rows(), rng)
    team = Team(config.network, config.scaling, start[None], 1.0, str(config), trainer, ("",), config.free)
    return Committee((team,), problem.loss, problem.target_scaling)


def as_cases(model: "BaseMLP", rows: Rows) -> Cases:
    """In their order, with no copies merged."""
    return Cases(rows, np.arange(len(rows)), None, model._classes(rows.targets), counted=True)
