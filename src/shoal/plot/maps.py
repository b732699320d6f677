"""Plots of self-organizing models, from `shoal.fit_map` or bare."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator
from sklearn.utils.validation import check_is_fitted

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, suggest
from shoal.common.registry import purpose_of
from shoal.plot.style import BLUE, COLOURS, GREY, MOST_POINTS, RED, axes, legend, panels, text
from shoal.selforganizing.som import SOM
from shoal.tables.mapped import TableMap

MOST_PLANES, _MOST_SHOWN = 24, 30


def _parts(model: Any) -> tuple[Any, list[str]]:
    """The estimator and the names of its inputs."""
    check_is_fitted(estimator := getattr(model, "estimator", model))
    numbered = [f"x{j}" for j in range(estimator.n_features_in_)]
    return estimator, estimator.known_names or numbered if estimator is model else model.input_names


def _som(model: Any) -> SOM:
    if purpose_of(som := _parts(model)[0]) != "map" or not som.has_grid:
        raise ParameterError(f"This plot needs a SOM, not a {type(som).__name__}. Use shoal.plot.units.")
    return som


def _place(column: str | int, names: list[str]) -> int:
    if column not in (*names, *range(len(names))):
        raise ParameterError(f"The map has no input {column!r}. {suggest(column, names)}")
    return names.index(column) if isinstance(column, str) else column


def _cells(som: SOM, ax: Axes | None, title: str, **looks: Any) -> tuple[Axes, PolyCollection]:
    lattice, ax = som.lattice_, axes(ax)
    turns = np.arange(6) * np.pi / 3 + np.pi / 6 if lattice.hexagonal else np.arange(4) * np.pi / 2 + np.pi / 4
    corners = np.column_stack([np.cos(turns), np.sin(turns)]) / np.sqrt(3 if lattice.hexagonal else 2)
    shapes = lattice.positions[:, None] + corners
    usual: dict[str, Any] = {"edgecolors": "face", "linewidths": 0.3, "rasterized": lattice.size > 200}
    ax.add_collection(cells := PolyCollection(list(shapes), **usual | looks))
    (left, top), (right, bottom) = shapes.min(axis=(0, 1)), shapes.max(axis=(0, 1))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", title=title)
    for axis, size, step in (ax.xaxis, lattice.columns, 1), (ax.yaxis, lattice.rows, lattice.row_height):
        marks = np.arange(0, size, max(size // 20 * 5, 2 if size < 11 else 5))
        axis.set_ticks(marks * step, map(str, marks), fontsize="small")
    ax.spines[:].set_visible(False)
    return ax, cells


def _shaded(som: SOM, values: Array, title: str, colours: str, ax: Axes | None, **bar: Any) -> Axes:
    ax, cells = _cells(som, ax, title, array=np.ma.masked_invalid(values.ravel()), cmap=colours)
    ax.figure.colorbar(cells, cax=ax.inset_axes((1.04, 0, 0.04, 1)), **bar).outline.set_visible(False)
    return ax


def _coloured(som: SOM, codes: Array, strengths: Array, names: list[str], title: str, ax: Axes | None) -> Axes:
    """Up to eight classes get a colour each. With more, colours repeat, so each patch also carries its number."""
    colours = [
        (COLOURS[code % len(COLOURS)], strength)
        for code, strength in zip(codes.ravel(), strengths.ravel(), strict=True)
    ]
    ax = _cells(som, ax, title, facecolors=colours, edgecolors="white")[0]
    many = len(names) > len(COLOURS)
    for (x, y), code in zip(som.lattice_.positions, codes.ravel(), strict=True) if many and codes.size <= 1600 else ():
        ax.text(x, y, str(code), ha="center", va="center", fontsize=min(8, 110 / max(som.lattice_.shape)))
    shown = [(f"{k}: " if many else "") + text(name, 18) for k, name in enumerate(names[:_MOST_SHOWN])]
    marks = [Patch(color=COLOURS[k % len(COLOURS)], alpha=0.8) for k in range(len(shown))]
    legend(ax, marks, shown, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(shown) // 14, handlelength=1)
    return ax


def u_matrix(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each unit's distance from its neighbours. Clusters are light valleys between dark ridges."""
    return _shaded(_som(model), _som(model).u_matrix(), "Distance to neighbours", "bone_r", ax)


def hits(model: Any, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """How many rows each unit wins: of `data`, or else of the training rows. A unit without any is blank."""
    som = _som(model)
    counts = som.hits_.ravel()
    if data is not None:
        won = model.transform(data)["unit"].dropna().to_numpy(int) if isinstance(model, TableMap) else som.predict(data)
        counts = np.bincount(won, minlength=len(counts))
    return _shaded(som, np.where(counts > 0, counts, np.nan), "Rows per unit", "viridis_r", ax)


def component_plane(model: Any, column: str | int, *, ax: Axes | None = None) -> Axes:
    """One input's weights over the map, in its own units."""
    som, names = _som(model), _parts(model)[1]
    j = _place(column, names)
    is_date = isinstance(model, TableMap) and model.encoding.kinds.get(names[j]) == "date"
    looks = {"format": FuncFormatter(lambda days, _: str(np.datetime64(round(days), "D")))} if is_date else {}
    return _shaded(som, som.weights_[..., j], text(names[j]), "viridis", ax, **looks)


def component_planes(model: Any, columns: list[str | int] | None = None) -> Array:
    """A new figure with a plane for each of `columns`, by default all, up to 24. Returns its axes."""
    n_inputs, chosen = _som(model).n_features_in_, bool(columns)
    columns = columns or list(range(min(n_inputs, MOST_PLANES)))
    grid = panels(len(columns), (3.2, 2.5))
    if not chosen and len(columns) < n_inputs:
        grid[0].figure.suptitle(f"The first {len(columns)} of {n_inputs} inputs")
    return np.array([component_plane(model, column, ax=ax) for column, ax in zip(columns, grid, strict=True)])


def lattice(model: Any, data: Any = None, *, columns: Any = None, ax: Axes | None = None) -> Axes:
    """The units at their weights, joined as on the grid, over the rows of `data`.

    It shows two `columns`, by name or place; by default the first two.
    """
    return _net_over(model, _som(model).weights_, _inputs_of(model, data), columns, axes(ax, (5, 4.5)))


def lattice_stages(model: Any, data: Any, epochs: Any = None, *, columns: Any = None) -> Array:
    """A new figure of the `lattice` after each of `epochs`, where 0 is the start. Returns its axes.

    A copy of the map is trained on `data` for this. By default there are four stages, from the start to the end.
    """
    som, inputs = _som(model), _inputs_of(model, data)
    if inputs is None:
        raise ParameterError("Give the data that the map was fitted to.")
    if epochs is None:
        epochs = [0, *np.ceil(som.n_iter_ * np.array([0.1, 0.4, 1])).astype(int)]
    if not (np.iterable(epochs) and 0 < len(epochs := list(epochs)) <= MOST_PLANES):
        raise ParameterError(f"epochs must list 1 to {MOST_PLANES} epochs, such as [0, 5, 20].")
    stages = som.stages(inputs, epochs)
    grid = panels(len(stages), (3, 2.7), share=True)
    for ax, (epoch, weights) in zip(grid, stages.items(), strict=True):
        _net_over(model, weights, inputs, columns, axes(ax)).set_title(f"Epoch {epoch}" if epoch else "Start")
        ax.set_ylabel(ax.get_ylabel() if ax.get_subplotspec().is_first_col() else "")
    return grid


def _inputs_of(model: Any, data: Any) -> Array | None:
    if data is None:
        return None
    if isinstance(model, TableMap):
        return model.encode(data)
    _som(model).predict(data)  # for its checks
    return np.asarray(data, float)


def _net_over(model: Any, weights: Array, inputs: Array | None, columns: Any, ax: Axes) -> Axes:
    grid, names = _som(model).lattice_, _parts(model)[1]
    pair = [_place(column, names) for column in (range(min(len(names), 2)) if columns is None else columns)]
    if len(pair) != 2:
        raise ParameterError("The lattice is drawn over two columns. For one, use component_plane.")
    if inputs is not None:
        some = inputs[np.random.default_rng(0).permutation(len(inputs))[:MOST_POINTS]]
        ax.scatter(
            some[:, pair[0]], some[:, pair[1]], s=6, color=GREY, alpha=0.35, linewidths=0, rasterized=len(some) > 500
        )
    points, ends = weights.reshape(grid.size, -1)[:, pair], np.column_stack(grid.edges())
    ends = ends[(ends[:, 0] < ends[:, 1]) & (grid.squared_distances(*ends.T) < 1.1)]  # without the diagonals
    ax.add_collection(LineCollection(list(points[ends]), colors=BLUE, linewidths=1 if grid.size <= 400 else 0.4))
    ax.scatter(points[:, 0], points[:, 1], s=min(16, 900 / grid.size), color=RED, linewidths=0, zorder=3)
    ax.set(xlabel=text(names[pair[0]]), ylabel=text(names[pair[1]]), title="The map over its inputs")
    return ax


def labels(model: Any, *, ax: Axes | None = None) -> Axes:
    """Each unit's commonest class: paler where its rows are mixed, and faint where it has none."""
    if not (som := _som(model)).is_labelled:
        raise ParameterError("The units have no classes yet. Call label(X, y), or give fit_map a label.")
    strengths = np.where(som.hits_.ravel() > 0, 0.85 * som.votes_.max(axis=1) ** 2, 0.12)
    title = text(model.label if isinstance(model, TableMap) else "Classes")
    return _coloured(som, som.votes_.argmax(axis=1), strengths, list(map(str, som.classes_)), title, ax)


def clusters(model: Any, n_clusters: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Each unit's cluster, faint where it has no rows."""
    som, kept = _som(model), model.clusters_ if isinstance(model, TableMap) else None
    codes = som.clusters(n_clusters) if kept is None or n_clusters else kept
    names = [f"cluster {k}" for k in range(codes.max() + 1)]
    return _coloured(som, codes, np.where(som.hits_ > 0, 0.8, 0.25), names, "Clusters", ax)


def units(model: Any, *, ax: Axes | None = None) -> Axes:
    """A row for each unit, category or component, and a column for each input. Every one is shown."""
    (estimator, names), ax = _parts(model), axes(ax, (7, 4))
    if purpose_of(estimator) == "map":
        values, what = estimator.profiles(), estimator.answer.capitalize()
    elif purpose_of(estimator) == "target" and (found := estimator.model_.predictor.units()):
        values, what = found[0], "Category"
    else:
        raise ParameterError(f"A {type(estimator).__name__} has no units to show. Use shoal.plot.network.")
    if what == "Component":
        meaning, first = "Share of its largest weight", 1
        values = values / np.abs(values).max(axis=1, keepdims=True, initial=1e-300)
    else:
        meaning, first = "Standard deviations over all", 0
        values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12 * np.abs(values).max(axis=0) + 1e-300)
    reach, extent = np.abs(values).max(initial=1), (-0.5, values.shape[1] - 0.5, len(values) + first - 0.5, first - 0.5)
    blending = "nearest" if max(values.shape) <= 200 else "antialiased"  # a row may be thinner than a pixel
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", extent=extent, interpolation=blending
    )
    ax.figure.colorbar(image, ax=ax, label=meaning).outline.set_visible(False)
    named = range(0, values.shape[1], -(-values.shape[1] // _MOST_SHOWN))
    ax.set_xticks(named, [text(names[j], 20) for j in named], rotation=45, ha="right", fontsize="small")
    ax.set_xlabel(f"{values.shape[1]:,} inputs, of which one in {named.step} is named" if named.step > 1 else "")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_ylabel(what)
    return ax
