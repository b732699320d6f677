"""Why a trained network has learned nothing from its inputs."""

from shoal.core.predictor import Predictor
from shoal.core.rows import Rows
from shoal.core.stopping import StopReason
from shoal.training.config import Trained
from shoal.validation.flatness import SAME_ANSWER, is_flat


def constant_warning(predictor: Predictor, trained: Trained, rows: Rows) -> str:
    """Empty unless the answers on the training `rows` are all but constant."""
    run = trained.run
    if run.stop_reason in (StopReason.DIVERGED, StopReason.INTERRUPTED) or not trained.free.any():
        return ""
    if not (run.n_iter or run.stop_reason == StopReason.CONVERGED) or not is_flat(predictor, rows):
        return ""
    if trained.by_evidence:
        has_hidden = trained.objective.network.weight_groups("layer").any()
        remedy = "Check any start_weights or scale=False. If the data has no noise, set weight_decay=1e-4."
        return f"{SAME_ANSWER} It found no pattern that stands out from noise. {remedy}" if has_hidden else ""
    if trained.decay.max(initial=0) > 0.01:
        return f"{SAME_ANSWER} The weight decay may be too strong: lower it, or leave weight_decay='auto'."
    return (
        f"{SAME_ANSWER} Its units may be dead or saturated, or it has hardly been trained. Try the default activation, "
        "trainer, start weights and scaling."
    )
