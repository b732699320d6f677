"""From a fitted model, with its table handling if it has any, to the program that the formats are written from."""

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from shoal import __version__
from shoal.common.errors import ParameterError
from shoal.core.estimator import Estimator
from shoal.core.graph import Node, join, row
from shoal.core.scaling import Scaling
from shoal.dynamic.base import DynamicModel
from shoal.exporting.networks import answer_of
from shoal.exporting.program import Column, Mapping, Stepper
from shoal.exporting.recurrences import stepper_of
from shoal.selforganizing.quantizer import Quantizer
from shoal.selforganizing.som import SOM
from shoal.tables.encoded import EncodedModel
from shoal.tables.encoding.codings import LevelCoding, NumberCoding
from shoal.tables.encoding.encoder import Variable
from shoal.tables.encoding.response import plain_response
from shoal.tables.reading.levels import level_places
from shoal.tables.reading.numbers import gap_numbers
from shoal.tables.reading.spelling import BOOLEANS, MISSING, NO_NUMBER


def program_of(model: Any) -> Mapping | Stepper:
    estimator, is_table = getattr(model, "estimator", model), isinstance(model, EncodedModel)
    if not isinstance(estimator, Estimator):
        remedy = " Convert it with to_mlp()." * hasattr(model, "to_mlp")
        raise ParameterError(f"shoal.export(model, path) takes a Shoal model, not a {type(model).__name__}.{remedy}")
    check_is_fitted(estimator)
    title = f"{type(estimator).__name__}, exported by Shoal {__version__}"
    if isinstance(estimator, DynamicModel):
        return stepper_of(estimator, title)
    by_name = is_table or hasattr(estimator, "feature_names_in_")
    columns = _columns(model) if is_table else _plain_columns(estimator)
    x = Node("input", len(columns), data="x")
    if not (answer := answer_of(estimator, _encoded(model, x) if is_table else x)):
        raise ParameterError(
            f"{type(estimator).__name__} cannot be exported. Save it with shoal.save, or if it predicts from a table, "
            "copy it into an MLP with shoal.distill."
        )
    mapping = Mapping(title, columns, by_name, is_table, answer[0], [], answer[1])
    if mapping.meaning == "features":
        return _with_features(mapping, model, estimator)
    response, values = model.response if is_table else plain_response(estimator), answer[0]
    if response.classes is None:
        if response.is_transformed:
            values = join(each.invert(values[k]) for k, each in enumerate(response.expressions))
        names = [f"{'predicted' if response.task == 'regression' else 'probability'}_{name}" for name in response.names]
        return replace(mapping, values=values, value_names=names, flat=getattr(estimator, "flat_target_", False))
    word = "probability" if mapping.meaning == "probabilities" else "score"
    return replace(
        mapping,
        value_names=[f"{word}_{label}" for label in response.spellings[-values.size :]],
        choice=values > 0 if values.size == 1 else values.reduced("argmax"),
        classes=tuple(response.classes.tolist()),
        choice_name=f"predicted_{response.names[0]}",
    )


def _with_features(mapping: Mapping, model: Any, estimator: Any) -> Mapping:
    if not isinstance(estimator, Quantizer):
        return replace(mapping, value_names=[f"component_{k + 1}" for k in range(mapping.values.size)])
    unit, numbers = mapping.values[0], np.arange(estimator.hits_.size)
    known: dict[str, Any] = {"unit": numbers}
    if isinstance(estimator, SOM):
        known["map_row"], known["map_column"] = np.divmod(numbers, estimator.lattice_.columns)
    if getattr(model, "clusters_", None) is not None:
        known["cluster"] = model.clusters_.ravel()
    places = row(np.transpose(list(known.values())), unit) + 0 * unit  # NaN where no unit is nearest
    mapping = replace(mapping, values=join([places, mapping.values[1]]), value_names=[*known, "outlier_score"])
    if not hasattr(estimator, "votes_"):
        return mapping
    choice, name = (
        row(estimator.votes_.argmax(axis=1), unit),
        f"predicted_{model.label if mapping.is_table else 'class'}",
    )
    return replace(mapping, choice=choice, classes=tuple(estimator.classes_.tolist()), choice_name=name)


def _plain_columns(estimator: Any) -> list[Column]:
    size = getattr(estimator, "n_features_in_", 0)
    owner = (
        estimator.committee_.teams[0] if hasattr(estimator, "committee_") else getattr(estimator, "space_", estimator)
    )
    scaling = getattr(owner, "scaling", getattr(owner, "scaling_", Scaling.identity(size)))
    typical = scaling.centre.copy()
    if warp := scaling.warp:
        typical[warp.columns] = warp.knee + warp.width * np.sinh(typical[warp.columns])
    names = getattr(estimator, "feature_names_in_", [f"x{j + 1}" for j in range(size)])
    return [Column(name, typical=float(value)) for name, value in zip(names, typical, strict=True)]


def _columns(model: EncodedModel) -> list[Column]:
    columns, habits, options = [], model.habits, model.read_options({})
    for name, kind in model.encoding.kinds.items():
        uses = [v for v in model.encoding.variables if name in v.expression.columns()]
        gaps = dict.fromkeys(sorted(habits.gap_words(options, name, MISSING if kind == "text" else NO_NUMBER)), np.nan)
        if kind == "text" and isinstance(coding := uses[0].coding, LevelCoding):
            codes = {word: float(place) for word, place in level_places(coding.levels).items()}
            columns.append(Column(name, kind, coding.levels, 0.0, codes | gaps))
        else:
            words = gaps | (BOOLEANS if kind == "boolean" else {})
            columns.append(
                Column(name, kind, (), _typical(uses), words, habits.decimal_in.get(name, habits.decimal) or ".")
            )
    return columns


def _typical(uses: list[Variable]) -> float:
    for variable in uses:
        if isinstance(variable.coding, LevelCoding):
            return float(variable.coding.levels[0]) if variable.coding.levels else np.nan
        try:
            with np.errstate(all="ignore"):
                return float(variable.expression.invert(np.array(variable.coding.fill)))
        except ParameterError:  # it is not a function of this column alone
            continue
    return 1.0


def _encoded(model: EncodedModel, x: Node) -> Node:
    """`EncodedModel.encode`."""
    encoding = model.encoding
    cells: dict[str, Any] = {name: x[j] for j, name in enumerate(encoding.kinds)}
    for name in (name for name, kind in encoding.kinds.items() if kind == "number"):
        for marker in gap_numbers(model.read_options({}).markers(name)):
            cells[name] = np.where(np.equal(cells[name], marker), np.nan, cells[name])
    values = [_value(variable, cells, encoding.kinds) for variable in encoding.variables]

    def factor(v: int, how: dict[str, bool]) -> Any:
        coding, value = encoding.variables[v].coding, values[v]
        if isinstance(coding, LevelCoding):
            return row(coding.encode(_every_case(coding), **how), value)
        if coding.gaps == "kept":
            return value
        gap = np.isnan(value)
        return join([np.where(gap, coding.fill, value), *[gap] * coding.has_flag(alone=how["alone"])])

    def products(left: Node, right: Node) -> Node:
        first, second = np.divmod(np.arange(left.size * right.size), max(right.size, 1))
        return left[first] * right[second] if len(first) else left[:0]

    terms = [reduce(products, (factor(v, how) for v, how in term)) for term in encoding.plan]
    pairs = zip(encoding.variables, values, strict=True)
    return join([*terms, *(row(np.pad(v.means, ((0, 1), (0, 0))), value) for v, value in pairs if v.means is not None)])


def _every_case(coding: LevelCoding) -> pd.Categorical:
    """Each level, a gap and an unseen level."""
    size = len(coding.levels)
    return pd.Categorical.from_codes([*range(size), -1, size], [*coding.levels, "?" + "?".join(coding.levels)])


def _value(variable: Variable, cells: dict[str, Any], kinds: dict[str, str]) -> Any:
    """A number, or for a category its place in `_every_case`."""
    expression, coding = variable.expression, variable.coding
    if isinstance(coding, NumberCoding):
        value = expression.evaluate(cells.__getitem__)
        return value if expression.form == "column" else value + 0 * value  # infinity is a gap too
    cell, size = cells[name := next(expression.columns())], len(coding.levels)
    code = cell
    if kinds[name] != "text" and size:
        code = (np.equal(cell, np.array(coding.levels, float)) * np.arange(1, size + 1)).reduced("sum") - 1
    return np.where(np.isnan(cell), size, np.where((code < 0) | (code >= size), size + 1, code))
