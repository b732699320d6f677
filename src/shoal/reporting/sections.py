"""`shoal.report`: a verdict, the data's treatment, the plots, and how to fit the model again."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from shoal import __version__, explain, plot
from shoal.common.errors import DataError, ParameterError, ShoalWarning, count
from shoal.common.markup import box, element, figure, page, table
from shoal.common.registry import purpose_of
from shoal.core.stopping import STOP_WORDS, StopReason
from shoal.explain.subject import Subject
from shoal.importing.model import ImportedModel, for_table
from shoal.plot.diagram import diagram_size
from shoal.plot.edges import edges_size
from shoal.plot.effects import draw_importance, draw_profile, profile_table
from shoal.reporting.maps import map_sections
from shoal.reporting.reproduce import how_to_reproduce
from shoal.reporting.signals import signal_sections
from shoal.runtime.blas import one_blas_thread
from shoal.runtime.files import FilePath, replacing
from shoal.tables.display import score_markup
from shoal.tables.mapped import TableMap
from shoal.tables.model import TableModel, fingerprint
from shoal.validation.intervals import held_out_coverage
from shoal.validation.summary import OFF_CENTRE, how_scored, verdict
from shoal.workflow.fitting import fit

_MOST_PROFILES, _MOST_EFFECTS, _MOST_TABLE_WEIGHTS, _MOST_DRAWN_WEIGHTS = 6, 10, 150, 60


def report(model: Any, path: FilePath, data: Any = None, *, target: Any = None, **read: Any) -> None:
    """Write a self-contained HTML page on a model: its scores, plots and explanations.

    Parameters
    ----------
    model : a fitted model
        One from `shoal.fit` or `shoal.fit_map`, or a dynamic or imported one.
    path : path
        The page to write.
    data : path or frame, optional
        A loaded model holds no rows, so its plots need these: the training table, which is then cross-validated again,
        or new rows with the target.
    target : str or list of str, optional
        The target's column, for an imported network that does not know it.
    **read : keywords
        Options for `shoal.read_table`.
    """
    model = for_table(model, data, target, **read)
    if purpose_of(model) == "signals" and data is None:
        title, parts = f"Modelling {' and '.join(model.output_names_)}", list(signal_sections(model))
    elif isinstance(model, TableMap):
        title, parts = f"The structure of {model.origin.file or 'a table'}", [*map_sections(model), *_treatment(model)]
        parts += [element("h2", "To fit it again"), element("pre", how_to_reproduce(model))]
    elif isinstance(model, TableModel):
        title, parts = f"Predicting {' and '.join(model.response.names)}", _table_sections(model, data, read)
    else:
        raise ParameterError(
            "A report is about a model from shoal.fit or shoal.fit_map, or a dynamic one without data. Use shoal.plot."
        )
    content = page(title, [*parts, element("p", f"Made with Shoal {__version__}.")])
    with replacing(path) as file:
        file.write(content.encode(errors="replace"))


def _table_sections(model: TableModel, data: Any, read: dict[str, Any]) -> list[str]:
    subject, is_new, warning = Subject.of(model), False, ""
    if data is not None:
        subject, is_new, warning = _given_rows(model, data, read)
    with one_blas_thread():
        parts = [
            *_verdict(subject, is_new, warning),
            *_treatment(model),
            *_accuracy(subject, is_new),
            *_effects(subject, is_new),
        ]
        parts += _network(subject, is_new)
    if not isinstance(model, ImportedModel):
        parts += [element("h2", "To fit it again"), element("pre", how_to_reproduce(model))]
    return parts


def _given_rows(model: TableModel, data: Any, read: dict[str, Any]) -> tuple[Subject, bool, str]:
    """The rows to report on, whether they are new to the model, and what the reader must know of them."""
    source = model.open(data, **read)
    source.drop_total()
    subject, seen = Subject.of(model, source), model.scope.seen
    targets = model.rows_with_target(source).targets
    if isinstance(model, ImportedModel):
        return (
            subject,
            True,
            (
                "Shoal cannot tell which rows trained this network. If some are among those given, the scores are "
                "optimistic."
            ),
        )
    if fingerprint(subject.frame, targets) == model.origin.fingerprint:
        if model.training or not (model.model_.distillation or model.learner.is_pretrained):
            return Subject.of(model if model.training else _with_training(model, data, read)), False, ""
        return subject, False, ""
    if not seen:
        unknown = "This model's file does not tell its training rows from others, so the rows given are not scored."
        return subject, False, f"{unknown} Use `shoal evaluate`."
    new = seen.surely_new(subject.inputs, targets)
    if new.all():
        return subject, True, ""
    if new.sum() < max(10, 0.05 * len(new)):
        trained_on = "The table given holds rows that the model was trained on, so it is not scored as new."
        return Subject.of(model) if model.training else subject, False, trained_on
    in_part = f"The table given holds training rows. Only {count(new.sum(), 'row')} that are surely new were used."
    return subject[np.flatnonzero(new)], True, in_part


def _with_training(model: TableModel, data: Any, read: dict[str, Any]) -> TableModel:
    origin = model.origin
    if "" in (origin.sample_weight, origin.counts, origin.groups):
        raise DataError(
            "The weights or groups were given as arrays, so the folds cannot be made again. Report right after "
            "shoal.fit."
        )
    given = origin.read | {name: value for name, value in read.items() if value not in (None, {})}
    again = fit(
        data,
        origin.target,
        model.learner,
        task=model.task,
        counts=origin.counts,
        time=origin.time,
        set_aside=origin.set_aside,
        sample_weight=origin.sample_weight,
        groups=origin.groups,
        read=given,
        **origin.by_label,
    )
    copy = replace(model)
    copy.training = again.training
    return copy


def _verdict(subject: Subject, is_new: bool, warning: str) -> Iterator[str]:
    model, lines, warnings = subject.model, [], [*subject.model.notes, *filter(None, [warning])]
    held, seen = model.held_out_, model.training
    if held:
        lines += [verdict(held), how_scored(held), *held.remarks]
    else:
        lines.append("The model was not cross-validated, so there is no verdict on it.")
    if subject.fitted.intervals and seen and (folds := seen.out_of_fold):
        share = held_out_coverage(subject.predictor, subject.task, folds)
        lines.append(
            f"95% prediction intervals, calibrated on half of the folds, covered {share:.1%} of the rows in the other "
            "half."
        )
    lines += filter(None, [model.describe_answers()])
    if (reason := model.stop_reason_) in (
        StopReason.DIVERGED,
        StopReason.INTERRUPTED,
        StopReason.MAX_TIME,
    ):
        warnings.append(f"Training ended early: {STOP_WORDS[reason]}.")
    if held and held.n_rows < 50:
        warnings.append(f"With only {count(held.n_rows, 'row')}, the scores themselves are imprecise.")
    yield box("div", [element("p", line) for line in lines], "verdict")
    yield from (element("p", words, "warning") for words in warnings)
    extra = {}
    if is_new:
        sample = subject.sample(100_000)
        extra["Model, on the new rows"] = model.scores(sample.answers(sample.inputs), sample.truth, sample.weights)
    yield score_markup(model, extra)


def _treatment(model: TableModel | TableMap) -> Iterator[str]:
    treatments = model.encoding.treatments()
    yield element("h2", "The data")
    yield element("p", model.describe_task() + (" The first 300 columns are listed." if len(treatments) > 300 else ""))
    ranges = model.scope.ranges if isinstance(model, TableModel) else {}

    def span(name: str) -> str:
        if name not in ranges or not model.encoding.is_continuous(name) or model.encoding.kinds[name] == "boolean":
            return ""
        is_date, ends = model.encoding.kinds[name] == "date", ranges[name][:2]
        return " to ".join(str(np.datetime64(int(end // 1), "D")) if is_date else f"{end:.5g}" for end in ends)

    rows = [("Column", "Range", "Treatment"), *((name, span(name), how) for name, how in treatments[:300])]
    yield table(rows, "<<<") if ranges else table([row[::2] for row in rows], "<<")


def _accuracy(subject: Subject, is_new: bool) -> Iterator[str]:
    yield element("h2", "How well it predicts")
    if not (is_new or (subject.model.training and subject.model.training.out_of_fold)):
        yield element(
            "p", "No held-out rows are available. For these plots, give the report the training table or new rows."
        )
        return
    if is_new:
        yield element(
            "p", f"From {count(len(subject.frame), 'row')} given for this report, taken to be held out from training."
        )
        subject = subject.sample(100_000)
    else:
        method = subject.model.training.out_of_fold.method
        yield element(
            "p", f"Every figure here comes from held-out predictions: {method}. Scatter plots show up to 2,000 rows."
        )
    figures = []
    for name in subject.outputs[:4] if not subject.task.probabilities else ():
        figures.append(
            figure(
                partial(plot.predicted, subject, output=name),
                "Predicted against actual values. Good predictions lie on the line.",
            )
        )
        figures.append(
            figure(
                partial(plot.residuals, subject, output=name),
                "Residuals. A bend in the red line is a pattern that the model missed.",
            )
        )
    if subject.task.exclusive:
        figures.append(
            figure(partial(plot.confusion, subject), "Confusion matrix. Correct predictions lie on the diagonal.")
        )
    if subject.fitted.has_probabilities:
        figures.append(
            figure(
                partial(plot.roc, subject),
                "ROC curve. The nearer the top left corner, the better a class is separated.",
            )
        )
        if getattr(subject.task, "focus", None) is not None:
            caption = "Precision and recall. The dot is the model's threshold, and the flat line is random guessing."
            figures.append(figure(partial(plot.precision_recall, subject), caption))
        figures.append(
            figure(partial(plot.calibration, subject), "Calibration. Reliable probabilities lie on the line.")
        )
    yield box("div", figures, "figures")


def _effects(subject: Subject, is_new: bool) -> Iterator[str]:
    if subject.rows is None:
        return
    yield element("h2", "What it has learned")
    source = "the new rows" if is_new else "a sample of rows that it may have been trained on"
    yield element(
        "p",
        f"These describe the final model, on {source}. They show association, not cause. Bands are 95% "
        "confidence bands for the curve.",
    )
    # Shuffling costs rows × columns predictions, and a very wide table takes the cheaper measure.
    row = subject.sample(1).inputs
    is_smooth = subject.predictor.input_gradient(row, np.ones((1, len(subject.outputs)))) is not None
    method = "sensitivity" if len(subject.columns) > 60 and is_smooth else "permutation"
    ranking = explain.importance(
        subject, method=method, max_rows=int(np.clip(12_000 // len(subject.columns), 200, 1000))
    )
    figures = [
        figure(
            lambda ax: draw_importance(subject, ranking, method, ax),
            "Feature importance. Correlated columns share their importance.",
        )
    ]
    # Bands for one network need its training rows.
    shown = replace(subject, known=None) if is_new else subject
    profiles = {
        name: profile_table(shown, name, None, max_rows=100, points=25) for name in ranking.index[:_MOST_PROFILES]
    }
    every = pd.concat(profiles.values())[["lower", "mean", "upper"]].to_numpy()

    def draw(name: str, ax: Any) -> None:
        """On one scale, so that a small effect looks small."""
        draw_profile(subject, name, profiles[name], None, ax).update_datalim(
            [(0, np.nanmin(every)), (0, np.nanmax(every))], updatex=False
        )
        ax.autoscale_view(scalex=False)

    figures += [
        figure(partial(draw, name), "Partial dependence: the mean prediction as this column alone is changed.")
        for name in profiles
    ]
    for name in [name for name in ranking.index if subject.is_continuous(name)][:2]:
        with suppress(ParameterError):  # the model has no derivatives
            slopes = partial(plot.generalized_weights, subject.sample(600), name)
            figures.append(figure(slopes, "The slope at each row. A horizontal band means a linear effect."))
    pairs = explain.interactions(subject, n_rows=256).pairs if len(subject.columns) <= 60 else []
    if len(pairs) and (strongest := pairs.iloc[0])["share"] >= 0.01:  # type: ignore[union-attr]
        caption = (
            f"The strongest interaction: {strongest['share']:.0%} of the prediction's variance is due to the pair."
        )
        both = [strongest["first"], strongest["second"]]
        figures.append(figure(partial(plot.profile, shown, both, points=12, max_rows=150), caption))
    yield box("div", figures, "figures")
    if len(pairs) and strongest["share"] < 0.01:
        yield element("p", "No pair of columns interacts by as much as 1% of the prediction's variance.")
    with catch_warnings(record=True, action="always", category=ShoalWarning) as doubts:
        found = explain.effects(shown, columns=list(ranking.index[:_MOST_EFFECTS]), max_rows=300)[: 3 * _MOST_EFFECTS]
    rows = [
        (name, contrast, f"{value:.4g}", f"{low:.4g} to {high:.4g}" if np.isfinite(low) else "-")
        for name, contrast, value, _, low, high, *_ in found.itertuples(index=False)
    ]
    name = subject.captions[subject.output(None)]
    name = f"the probability of {name}" if subject.task.probabilities else name
    yield element(
        "p", f"Average marginal effects on {name}: the change per unit of a column, or between two levels. {OFF_CENTRE}"
    )
    yield table([("Column", "Contrast", "Effect", "95% interval"), *rows], "<<>>")
    yield from (element("p", each.message, "warning") for each in doubts if each.category is ShoalWarning)


def _network(subject: Subject, is_new: bool) -> Iterator[str]:
    yield element("h2", "The network")
    yield element("pre", subject.fitted.describe())
    members, several = subject.predictor.members, len(subject.shares) > 1
    drawable = (
        k
        for k, one in enumerate(members)
        if one.log.trainer and (own := one.layers()) and max(own.network.sizes[1:]) <= 40
    )
    member = next(drawable, 0)
    caption = (
        "One member, not the whole ensemble."
        if several
        else "Thicker lines are larger weights, on standardized inputs."
    )
    figures = []
    with suppress(ParameterError):  # each model has those of these plots that suit it
        diagram = figure(partial(plot.network, subject, member=member), caption, diagram_size(subject, member))
        if not several and subject.layers("A diagram", 0).network.n_weights <= _MOST_DRAWN_WEIGHTS:
            figures.append(diagram)
        else:
            yield box("details", [element("summary", "Network diagram"), diagram])
    with suppress(ParameterError):
        caption = "The splines on the edges that leave each node." + (" One member only." if several else "")
        figures.append(figure(partial(plot.edges, subject), caption, edges_size(subject)))
    with suppress(ParameterError):
        figures.append(figure(partial(plot.centres, subject), "The units, along two of the inputs."))
    with suppress(ParameterError):
        figures.append(
            figure(partial(plot.history, subject), "Training history. The training loss is optimistic about new rows.")
        )
    yield box("div", figures, "figures")
    with suppress(ParameterError, DataError):
        closed = explain.formula(subject)
        yield element(
            "p", "As a formula" + ("." if is_new else ". Its errors are on training rows, so both are optimistic.")
        )
        yield element("pre", str(closed))
    free = net.trained if (net := members[member].as_network()) else None
    if (
        is_new
        or subject.rows is None
        or free is None
        or free.sum() > _MOST_TABLE_WEIGHTS
        or len(subject.frame) * free.sum() ** 2 > 2e10
    ):
        return
    with suppress(ParameterError):
        statistics = explain.statistics(subject, member=member)
        rows = [
            (a, b, f"{value:.4g}", *((f"{se:.2g}", f"{low:.3g} to {high:.3g}") if known else ("-", "not identified")))
            for a, b, value, _, se, low, high, known in statistics.weights.itertuples(index=False)
        ]
        yield element("p", " ".join(["On the training rows:", statistics.criteria(), *statistics.notes]))
        weights = table([("From", "To", "Weight", "Sandwich s.e.", "95% interval"), *rows], "<<>>>")
        yield box("details", [element("summary", "The weights"), weights]) if several else weights
