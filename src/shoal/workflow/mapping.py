"""`shoal.fit_map`: from a table without a target to a map, clusters or components."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from shoal.common import registry
from shoal.common.arrays import Array
from shoal.common.docstrings import documented
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.parameters import named
from shoal.core.estimator import Estimator
from shoal.selforganizing.quantizer import Quantizer
from shoal.tables.encoding.encoder import learn_encoding
from shoal.tables.encoding.formula import Formula
from shoal.tables.encoding.rows import Roles, check_several_rows, usable_rows
from shoal.tables.mapped import TableMap
from shoal.tables.reading.levels import level_names
from shoal.tables.reading.reader import read_options
from shoal.tables.reading.table import Table, open_table
from shoal.workflow.fitting import fit, origin_of


@documented(fit)
def fit_map(
    data: Any,
    columns: str = ".",
    model: Any = "som",
    *,
    label: str | None = None,
    n_clusters: int | None = None,
    sample_weight: Any = None,
    read: dict[str, Any] | None = None,
    **parameters: Any,
) -> TableMap:
    """Fit a model without a target to a table as it is: a self-organizing map, clusters or components.

    Parameters
    ----------
    data : path, or pandas or polars frame
        The table. A file may be of any kind that `read_table` reads.
    columns : str
        The right side of a formula, such as ". - year" or "log(mass) + length".
    model : "som", "competitive", "pca", "ica", "art" or estimator
        `SOM`, `CompetitiveNetwork`, `HebbianPCA`, `ICA` or `ART`.
    label : str or None
        A column of classes. It is no input; the units are labelled by it afterwards.
    n_clusters : int or None
        How many clusters a map's units are grouped into. By default the silhouette decides.
    sample_weight : column name, array or None
        How much each row matters, for "som" and "competitive".
    read
    **parameters : keywords
        The estimator's parameters, such as shape=(10, 10).

    Returns
    -------
    TableMap
        The fitted model.

    Examples
    --------
    >>> import shoal
    >>> from sklearn.datasets import load_iris
    >>> flowers = load_iris(as_frame=True).data
    >>> model = shoal.fit_map(flowers, shape=(4, 6), n_clusters=3)
    >>> model.transform(flowers).columns.tolist()
    ['unit', 'map_row', 'map_column', 'cluster', 'outlier_score']
    """
    estimator = _estimator(model, parameters)
    if sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise ParameterError(f"{type(estimator).__name__} takes no sample weights. Repeat the rows instead.")
    if n_clusters is not None and not estimator.has_grid:
        raise ParameterError("n_clusters groups the units of a map. For a competitive network, set n_units.")
    if label and estimator.answer != "unit":
        raise ParameterError(
            f"{type(estimator).__name__} has no units to label. To leave a column out, use columns='. - NAME'."
        )
    table = open_table(data, read_options(read))
    table.drop_total()
    check_several_rows(table)
    used, label = usable_rows(table, None, Roles(sample_weight)), label and table.find(label)
    formula = Formula.of_inputs(str(columns), table)
    reserved = used.reserved | ({label: "it holds the labels"} if label else {})
    learned = learn_encoding(table, formula, used.rows, None, used.weights, None, reserved)
    encoding = learned.encoding.for_distances(keep_gaps=estimator.takes_gaps)
    inputs, notes, clusters = encoding.encode(learned.values), [], None
    estimator.fit(inputs, **{} if sample_weight is None else {"sample_weight": used.weights})
    if estimator.has_grid:
        clusters = estimator.clusters(n_clusters)
        shares = np.bincount(clusters.ravel(), estimator.hits_.ravel()) / estimator.hits_.sum()
        sizes = ", ".join(f"{share:.0%}" for share in shares[:12])
        caveat = (
            " Any data can be split into clusters: check that the U-matrix shows their borders."
            if n_clusters is None
            else ""
        )
        notes.append(f"The units fall into {count(len(shares), 'cluster')}, with {sizes} of the rows.{caveat}")
    if label:
        notes.append(_label(estimator, table, label, inputs, used.rows, used.weights))
    origin = origin_of(data, table, str(columns), model, "auto", Roles(sample_weight), {}, "")
    return TableMap(encoding, len(inputs), notes, table.habits, origin, estimator, label, n_clusters, clusters)


def _estimator(model: Any, parameters: dict[str, Any]) -> Any:
    if not isinstance(model, Estimator):
        kind = registry.resolve(named("model", model, registry.MAP_MODELS).estimators["map"])
        return kind(**kind.table_defaults | parameters)
    if model.purpose != "map":
        raise ParameterError(f"{type(model).__name__} is not a self-organizing model. For a target, use shoal.fit.")
    return clone(model).set_params(**parameters)


def _label(model: Quantizer, table: Table, name: str, inputs: Array, rows: Array, weights: Array) -> str:
    """Label the units, and say how well labels from half of the rows classify the other half."""
    levels = table.column(name, "text")[rows]
    known = np.intersect1d(np.flatnonzero(levels.codes >= 0), model.placeable(inputs))
    inputs, labels, weights = inputs[known], np.array(level_names(levels), str)[levels.codes[known]], weights[known]
    if not 2 <= len(np.unique(labels)) <= min(1000, max(len(labels) // 2, 2)):
        raise DataError(
            f"Column {name!r} has {count(len(np.unique(labels)), 'label')}. Label by a few classes that repeat."
        )
    half, right = np.random.default_rng(0).permutation(len(known)) % 2 == 0, np.zeros(len(known))
    for part in half, ~half:
        guesses = (
            model.label(inputs[part], labels[part], weights[part]).classify(inputs[~part])
            if len(set(labels[part])) > 1
            else labels[part][0]
        )
        right[~part] = guesses == labels[~part]
    model.label(inputs, labels, weights)
    commonest = np.bincount(levels.codes[known], weights).max() / weights.sum()
    return (
        f"The units are labelled by {name!r}. Labels from half of the rows classify "
        f"{np.average(right, weights=weights):.1%} of the other half correctly; always guessing the commonest class "
        f"would get {commonest:.1%}."
    )
