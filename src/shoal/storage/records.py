"""The records of model file format 2, and the classes that hold them in memory. docs/model-file.md explains each.

The names here are the file's, and never change. A class may move or be renamed, and so may a field, by being listed as
`name:attribute`. A new field needs a default.
"""

from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from shoal.common import registry
from shoal.common.errors import ModelFileError
from shoal.core.activations import ACTIVATIONS
from shoal.core.likelihoods import CumulativeLogit
from shoal.core.loss_names import LOSSES

_NETWORKS = "scaling network weights coding label free decay posterior log"
_RADIAL = "scaling network weights target_scaling ridge sharpness log"
_TABLE = "encoding n_rows notes habits origin"
RECORDS = {
    "table_model": f"tables.model.TableModel {_TABLE} response settings:learner model:fitted scope",
    "imported_model": f"importing.model.ImportedModel {_TABLE} response settings:learner model:fitted scope source "
    "in_order",
    "largest_output": "importing.classifiers.LargestOutput scores log",
    "table_map": f"tables.mapped.TableMap {_TABLE} estimator label n_clusters clusters:clusters_",
    "estimator": "ensemble.model.StoredEstimator settings:learner model input_names",
    "model": "ensemble.model.Model task predictor n_inputs intervals held_out distillation known_intervals drift "
    "novelty new_levels",
    "joined_models": "ensemble.apart.JoinedModels task n_inputs intervals held_out distillation known_intervals "
    "drift novelty new_levels models targets",
    "regression": "tasks.regression.Regression loss names flat has_offset limits",
    "labels": "tasks.classes.Labels loss classes has_offset",
    "classes": "tasks.classes.Classes loss classes class_weights has_offset decision rare",
    "ordered_classes": "tasks.classes.OrderedClasses loss classes class_weights has_offset decision rare",
    "limits": "tasks.limits.Limits ends margins stated total",
    "decision": "tasks.decisions.Decision positive threshold goal level costs emphasis",
    "intervals": "validation.intervals.Intervals targets scaling coefficients multipliers low high growth held_out "
    "model_factors slack stretches skews missed between",
    "stretch": "validation.stretch.Stretch low high top",
    "scores": "validation.held_out.HeldOut method n_rows model constant linear remarks of others quadratic lack_of_fit",
    "novelty": "validation.novelty.Novelty mixture relations usual quantiles n_rows low high whole has_holes",
    "mixture": "validation.novelty.Mixture scaling centres axes variances rest penalties",
    "relations": "validation.novelty.Relations scaling weights reach",
    "new_levels": "validation.levels.NewLevels places variances subject",
    "drift": "validation.intervals.Drift horizon spread",
    "scope": "tables.scope.Scope seen subjects last ranges is_design",
    "seen_rows": "tables.scope.SeenRows sketch with_targets repeats complete",
    "known_subjects": "tables.scope.KnownSubjects column kind places sketch",
    "last_time": "tables.scope.LastTime column kind time usual_lead",
    "sketch": "core.sketch.Sketch bits n_hashes",
    "committee": "ensemble.committee.Committee parts shares:part_shares loss fence log",
    "offset": "validation.offsets.Offset inner loss signs log",
    "fence": "ensemble.fence.Fence low high slopes reach",
    "layered_networks": f"feedforward.predictor.LayeredNetworks {_NETWORKS} stream",
    "spline_networks": f"kan.predictor.Splines {_NETWORKS} ranges",
    "threshold_units": "feedforward.threshold.ThresholdUnits scaling weights rule memory warm_up log",
    "policy": "feedforward.reward.Policy scaling network memory rule warm_up log",
    "radial_bases": f"local.radial.RadialBases {_RADIAL}",
    "surfaces": "kriging.predictor.Surfaces scaling surfaces target_scaling link columns limit log",
    "surface": "kriging.surface.Surface terms heights scale noise spread weights",
    "radial_terms": "kriging.terms.RadialTerms kernel centres",
    "quadratic_terms": "kriging.terms.QuadraticTerms pairs",
    "kernel": "kriging.kernel.Kernel widths bends variances",
    "radial_votes": f"local.radial.RadialVotes {_RADIAL}",
    "kernel_means": "local.kernel_networks.KernelMeans scaling rows:stored n_tuned chosen class_factors may_round "
    "n_jobs log",
    "lookup_table": "local.cmac.LookupTable scaling tilings table mean warm_up log",
    "outstars": "local.prototypes.Outstars scaling centres outstars target_scaling winners full log",
    "prototypes": "local.prototypes.Prototypes scaling centres owners n_classes rule log",
    "categories": "selforganizing.artmap.Categories resonance templates owners n_classes log",
    "training_log": "core.stopping.TrainingLog stop_reason history n_iter trainer member_stops n_folds evidence "
    "restarts sizes all_folds warning",
    "evidence": "training.evidence.Evidence n_effective noise log_evidence",
    "posterior": "training.laplace.Posterior places root dispersion",
    "stream": "training.stream.Stream trainer state seen warm_up",
    "plain_targets": "tasks.coding.TargetCoding loss scaling",
    "binary_targets": "tasks.coding.BinaryCoding loss scaling",
    "cumulative_targets": "tasks.coding.CumulativeCoding loss scaling",
    "scaled_loss": "core.losses.InDataUnits loss scaling",
    "unit_activations": "core.activations.PerUnit units",
    "scaling": "core.scaling.Scaling centre unit warp",
    "warp": "core.scaling.Warp columns knee width",
    "rows": "core.rows.Rows inputs targets weights offset",
    "layers": "feedforward.mlp.MLP sizes activations skips fixed_layers ramps",
    "ramps": "feedforward.ramps.Ramps columns middles gains means",
    "spline_layers": "kan.network.SplineNetwork grids n_outputs",
    "spline_grid": "kan.grids.Grid breaks degree modes",
    "radial_layer": "local.radial.RadialNetwork n_inputs n_centres n_outputs basis normalized",
    "tilings": "local.cmac.Tilings n_inputs n_tilings cells smooth most_entries:most",
    "resonance": "selforganizing.resonance.Resonance rule bounds choice rate",
    "encoding": "tables.encoding.encoder.Encoding kinds variables terms left_out gap_codes",
    "variable": "tables.encoding.encoder.Variable expression coding means",
    "expression": "tables.encoding.expression.Expression form text parts",
    "number_coding": "tables.encoding.codings.NumberCoding fill n_gaps low high gaps clamped cycles",
    "level_coding": "tables.encoding.codings.LevelCoding levels classes class_names shares ordered n_gaps equidistant "
    "n_unnamed",
    "response": "tables.encoding.response.Response expressions kinds task classes spellings gap_codes failures",
    "habits": "tables.reading.habits.Habits decimal dayfirst dayfirst_in names encoding delimiter header_words "
    "decimal_in grouped_in unit_in clock_in first_year_in cased_in not_missing_in",
    "origin": "tables.encoded.Origin file target model task sample_weight groups read by_label fingerprint counts "
    "time set_aside",
    "dynamic_ensemble": "dynamic.ensemble.Ensemble members input_scaling output_scaling difference delays",
    "forecaster": "dynamic.forecaster.Forecaster smoothers input_scaling effects means networks share",
    "smoother": "dynamic.smoothing.Smoother seasons settings shares is_positive",
    "dynamic_member": "dynamic.learning.Member recurrence:form weights",
    "recurrence": "dynamic.recurrence.Recurrence n_inputs n_targets input_lags n_states n_hidden n_outputs wiring "
    "gains present label start window rest gated squashed activation",
    "time_scores": "dynamic.assessment.TimeScores n_samples has_inputs one_step free_run season n_measured",
    "lattice": "selforganizing.lattice.Lattice rows columns hexagonal toroidal",
    "space": "selforganizing.space.Space scaling metric length",
    "template": "energy.cells.Template A B z initial",
    "pattern_coding": "energy.patterns.PatternCoding shape levels binary",
}
_TRAINING = "history n_iter stop_reason"
_UNITS = f"{_TRAINING} space weights hits quantization_error classes votes"
_COMPONENTS = f"{_TRAINING} mean components n_rows_seen"
# Estimators without a target. Each has its `parameters`, n_features_in and feature_names_in, and these attributes.
STATES = {
    **dict.fromkeys(
        [entry.estimators["signals"] for entry in registry.SIGNAL_MODELS.values()],
        f"{_TRAINING} ensemble held_out spread input_names output_names flat_output forecaster "
        "relative_spread input_range dead_times remarks sample_seconds output_range",
    ),
    "AdaptiveFilter": "state",
    "SOM": f"{_UNITS} lattice topographic_error",
    "CompetitiveNetwork": _UNITS,
    "HebbianPCA": f"{_COMPONENTS} weights lateral moments explained_variance unit total_variance",
    "ICA": f"{_COMPONENTS} whitening colouring unmixing moments rank rule warm_up",
    "ART": f"{_TRAINING} rule bounds templates",
    "Hopfield": "coding weights patterns stable",
    "AssociativeMemory": "coding keys values value_coding encoder stable",
    "BoltzmannMachine": f"{_TRAINING} coding weights biases means trainer",
    "CellularNetwork": "template error",
    "TableEncoder": "encoding habits",
}


class Record(NamedTuple):
    kind: Any
    attributes: dict[str, str]  # by their names in the file


_BY_CLASS = {entry.partition(" ")[0]: name for name, entry in RECORDS.items()}
_NAMED_PARTS = {type(each): f"activation/{each.name}" for each in ACTIVATIONS.values()} | {
    type(each): f"loss/{each.name}" for each in [*LOSSES.values(), CumulativeLogit()]
}


def _is_method(name: str) -> bool:
    return name in ("Grow", "Prune") or (name != "Trainer" and ".trainers." in registry.PUBLIC.get(name, ""))


@cache
def _listed(entry: str) -> Record:
    path, *names = entry.split()
    module, _, kind = path.rpartition(".")
    attributes = {each.partition(":")[0]: each.rpartition(":")[2] for each in names}
    return Record(getattr(import_module(f"shoal.{module}"), kind), attributes)


def record_named(name: str) -> Record:
    group, _, member = name.partition("/")
    if name in RECORDS:
        return _listed(RECORDS[name])
    if group == "fitted" and member in STATES:
        names = ["n_features_in", "feature_names_in", *STATES[member].split()]
        return Record(registry.resolve(member), {each: f"{each}_" for each in names})
    if group == "own" and member not in registry.REGISTERED:
        raise ModelFileError(f"This model holds your own {member!r}. Register it again before you load the file.")
    if group == "own" or (group == "settings" and member in registry.LEARNERS):
        own = registry.learner_named(member)
    elif group == "method" and _is_method(member):
        own = registry.resolve(member)
    elif not (own := next((kind for kind, known in _NAMED_PARTS.items() if known == name), None)):
        raise ModelFileError(f"This model holds a {name!r}, unknown here. Upgrade Shoal.")
    return Record(own, {field.name: field.name for field in fields(own) if field.init})


def name_for(kind: type) -> str | None:
    """None for a class that a file cannot hold."""
    own, path = kind.__name__, f"{kind.__module__}.{kind.__name__}".removeprefix("shoal.")
    if registry.REGISTERED.get(own) is kind:
        return f"own/{own}"
    if registry.LEARNERS.get(estimator := own.removesuffix("Learner")) == kind.__module__:
        return f"settings/{estimator}"
    if registry.PUBLIC.get(own) == kind.__module__ and (own in STATES or _is_method(own)):
        return f"{'fitted' if own in STATES else 'method'}/{own}"
    return _BY_CLASS.get(path) or _NAMED_PARTS.get(kind)
