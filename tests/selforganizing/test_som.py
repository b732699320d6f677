import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from support import assert_matches

import shoal

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 6)) * [1, 2, 3, 1, 2, 3] + 4
GAPPY = np.where(RNG.random(X.shape) < 0.15, np.nan, X)
GRIDS = list(itertools.product([(11, 7), (4, 6), (1, 5)], ["rectangular", "hexagonal"], [False, True]))


def grid_distances(shape, grid, toroidal):
    """Between all units, with the torus as copies of the sheet laid side by side."""
    hexagonal = grid == "hexagonal"
    height = np.sqrt(3) / 2 if hexagonal else 1

    def places(down, across):
        rows, columns = range(down * shape[0], (down + 1) * shape[0]), range(across * shape[1], (across + 1) * shape[1])
        twist = hexagonal * down * (shape[0] % 2) / 2
        return [(c + twist + hexagonal * (r % shape[0] % 2) / 2, r * height) for r in rows for c in columns]

    copies = itertools.product(range(-2, 3), repeat=2) if toroidal else [(0, 0)]
    return np.min([cdist(places(0, 0), places(*copy)) for copy in copies], axis=0)


def influence(settings, radius):
    apart = grid_distances(settings["shape"], settings["grid"], settings["toroidal"])
    return apart <= radius if settings["neighbourhood"] == "bubble" else np.exp(-(apart**2) / (2 * radius**2))


def winner(row, weights, metric="euclidean"):
    known = ~np.isnan(row)
    return cdist([row[known]], weights[:, known], {"manhattan": "cityblock"}.get(metric, metric)).argmin()


def one_epoch(rows, trainer, start, sample_weight=None, **settings):
    som = shoal.SOM(
        trainer=trainer, init=start, max_iter=1, radius=1.6, rate=0.3, shuffle=False, scale=False, **settings
    )
    return som.fit(rows, sample_weight=sample_weight).weights_.reshape(start.shape)


@pytest.mark.parametrize(("shape", "grid", "toroidal"), GRIDS)
@pytest.mark.parametrize("neighbourhood", ["gaussian", "bubble"])
@pytest.mark.parametrize(("rows", "metric"), [(X, "euclidean"), (GAPPY, "euclidean"), (GAPPY, "manhattan")], ids="abc")
def test_one_epoch_equals_brute_force(shape, grid, toroidal, neighbourhood, rows, metric):
    settings = {"shape": shape, "grid": grid, "toroidal": toroidal, "neighbourhood": neighbourhood, "metric": metric}
    start, counts, h = X[: np.prod(shape)] * 0.8, np.arange(len(X)) % 3, influence(settings, 1.6)

    shares = np.array([h[winner(row, start, metric)] for row in rows]).T * counts
    totals = shares @ ~np.isnan(rows)
    batch = np.where(totals > 0, shares @ np.nan_to_num(rows) / np.where(totals > 0, totals, 1), start)
    assert_matches(one_epoch(rows, "batch", start, counts, **settings), batch)

    online = start.copy()
    for row in rows:
        online += 0.3 * h[winner(row, online, metric)][:, None] * np.nan_to_num(row - online)
    assert_matches(one_epoch(rows, "online", start, **settings), online)


def test_a_large_epoch_in_single_precision_equals_brute_force():
    rows = np.random.default_rng(1).normal(size=(45_000, 12))
    settings = {"shape": (6, 5), "grid": "hexagonal", "toroidal": False, "neighbourhood": "gaussian"}
    shares = influence(settings, 1.6)[cdist(rows, rows[:30]).argmin(axis=1)].T
    assert_matches(one_epoch(rows, "batch", rows[:30], **settings), shares @ rows / shares.sum(axis=1)[:, None], 1e-4)


@pytest.mark.parametrize(("n_columns", "rank"), [(5, 5), (90, 12)])
def test_several_epochs_equal_brute_force_also_along_a_wide_tables_axes(n_columns, rank):
    rng, settings = np.random.default_rng(2), {"shape": (12, 11), "grid": "rectangular", "toroidal": False}
    rows, counts = rng.normal(size=(900, rank)) @ rng.normal(size=(rank, n_columns)), rng.uniform(1, 3, 900)
    units, losses = shoal.SOM(max_iter=0, scale=False, **settings).fit(rows, sample_weight=counts).profiles(), []
    for radius in 4, 2, 1:
        apart = cdist(rows, units)
        shares = influence(settings | {"neighbourhood": "gaussian"}, radius)[apart.argmin(axis=1)].T * counts
        units, losses = shares @ rows / shares.sum(axis=1)[:, None], [*losses, np.average(apart.min(axis=1), 0, counts)]
    som = shoal.SOM(radius=(4, 1), max_iter=3, scale=False, **settings)
    assert_matches(som.fit(rows, sample_weight=counts).profiles(), units, 1e-3)
    assert som.history_["loss"] == pytest.approx(losses, rel=1e-3)


def test_a_wide_map_keeps_what_lies_off_the_leading_axes():
    rng = np.random.default_rng(0)
    blob, axes = rng.integers(10, size=1500), rng.normal(size=(10, 6, 100))
    rows = 10 * axes[blob, 0] + np.einsum("nk,nkd->nd", rng.normal(size=(1500, 5)), axes[blob, 1:])
    start = shoal.SOM((14, 14), max_iter=0, scale=False).fit(rows).weights_  # from a given one, all columns count
    usual, exact = (
        shoal.SOM((14, 14), init=init, radius=(3.5, None), scale=False).fit(rows) for init in ("pca", start)
    )
    assert usual.quantization_error_ < 1.015 * exact.quantization_error_


@pytest.mark.parametrize("shape", [(11, 7), (6, 5)])
def test_every_unit_of_a_hexagonal_torus_has_six_neighbours(shape):
    lattice = shoal.SOM(shape, grid="hexagonal", toroidal=True, max_iter=0).fit(X).lattice_
    assert (np.bincount(lattice.edges()[0]) == 6).all()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("trainer", ["batch", "online"])
def test_winners_and_errors_are_as_defined(metric, trainer):
    som = shoal.SOM((5, 4), metric=metric, trainer=trainer, scale=False).fit(X)
    weights = som.weights_.reshape(20, -1)
    distances = cdist(X, weights, {"manhattan": "cityblock"}.get(metric, metric))
    first, second = distances.argsort(axis=1)[:, :2].T
    assert (som.predict(X) == first).all()
    assert som.predict(GAPPY).tolist() == [winner(row, weights, metric) for row in GAPPY]
    assert (som.transform(X) @ [4, 1] == first).all()
    assert (som.hits_.ravel() == np.bincount(first, minlength=20)).all()
    assert_matches([som.quantization_error(X), som.quantization_error_], [distances.min(axis=1).mean()] * 2)
    apart = grid_distances((5, 4), "rectangular", False)
    assert_matches([som.topographic_error(X), som.topographic_error_], [(apart[first, second] > 1.5).mean()] * 2)
    between = cdist(weights, weights, {"manhattan": "cityblock"}.get(metric, metric))
    assert_matches(som.u_matrix().ravel(), np.average(between, axis=1, weights=(apart > 0) & (apart < 1.5)))


@pytest.mark.parametrize("trainer", ["batch", "online"])
@pytest.mark.parametrize("init", ["pca", "random"])
def test_a_map_unfolds_over_a_square_in_the_datas_units(trainer, init):
    square = np.random.default_rng(0).random((2000, 2)) * [1000, 0.01] + [5e6, 3]
    som = shoal.SOM((10, 10), trainer=trainer, init=init).fit(square)
    assert som.topographic_error_ < 0.02
    assert ((som.weights_ > square.min(axis=0)) & (som.weights_ < square.max(axis=0))).all()
    assert som.quantization_error_ < 1.15 * 0.3826 * np.sqrt(12) / 10  # the mean distance within a square cell


def test_clusters_labels_and_outliers():
    rows, blob = make_blobs(600, 5, centers=4, random_state=1)
    som = shoal.SOM().fit(rows)
    assert adjusted_rand_score(blob, som.clusters().ravel()[som.predict(rows)]) > 0.98
    assert som.outlier_score(rows).max() < 3 < som.outlier_score(np.add(rows[:5], [9, -9, 0, 9, 0])).min()
    flowers, species = load_iris(return_X_y=True)
    som.fit(flowers[::2]).label(flowers[::2], species[::2])
    assert (som.classify(flowers[1::2]) == species[1::2]).mean() > 0.88
    with pytest.raises(shoal.ParameterError, match="label"):
        som.fit(flowers).classify(flowers)


def test_gaps_are_estimated_from_the_other_columns():
    t = np.random.default_rng(0).random(1000)
    rows = np.column_stack([t, np.sin(3 * t), t**2])
    holed = np.where(np.arange(rows.size).reshape(rows.shape) % 7 == 0, np.nan, rows)
    assert np.abs(shoal.SOM((1, 40)).fit(holed).quantize(holed) - rows)[np.isnan(holed)].mean() < 0.02


def test_tight_clusters_far_apart_survive_single_precision():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30_000, 4)) + 1e5 * rng.integers(2, size=(30_000, 1))
    som = shoal.SOM((10, 10), scale=False, radius=(None, 0.1)).fit(rows)
    assert som.quantization_error_ == pytest.approx(som.quantization_error(rows), rel=0.01)


@pytest.mark.parametrize(("size", "shape"), [((70_000, 8), (6, 6)), ((4000, 70), (25, 25))])
def test_the_map_does_not_depend_on_the_threads(size, shape):
    rows = np.random.default_rng(0).normal(size=size)
    one, two = (shoal.SOM(shape, max_iter=3, n_jobs=n).fit(rows).weights_ for n in (1, 2))
    assert (one == two).all()


@pytest.mark.parametrize("rule", ["distance", "inhibition", "neural_gas"])
def test_competitive_units_find_the_clusters(rule):
    centres = 10 * np.eye(5)
    rows, blob = make_blobs(1000, centers=centres, random_state=0)
    network = shoal.CompetitiveNetwork(5, rule=rule, init="random").fit(rows)
    assert adjusted_rand_score(blob, network.labels_) > 0.99
    assert cdist(centres, network.weights_, "cosine").min(axis=1).max() < 0.01


def test_the_conscience_revives_dead_units():
    start = np.vstack([X[:1], X[1:6] + 50])
    dead = [(shoal.CompetitiveNetwork(6, conscience=c, init=start).fit(X).hits_ == 0).sum() for c in (False, True)]
    assert dead == [5, 0]


@given(st.lists(st.integers(1, 10_000), min_size=2, max_size=40, unique=True))
def test_lateral_inhibition_leaves_only_the_most_excited(excitations):
    from shoal.selforganizing.kernels import settle

    settle(activities := np.array(excitations, float))
    assert np.flatnonzero(activities).tolist() == [np.argmax(excitations)]


def test_empty_rows_are_skipped_in_training_and_named_in_prediction():
    rows = np.vstack([X[:3], np.full(6, np.nan), X[3:]])
    som = shoal.SOM((3, 3)).fit(rows)
    assert_matches(som.weights_, shoal.SOM((3, 3)).fit(X).weights_)
    with pytest.raises(shoal.DataError, match="Row 3"):
        som.predict(rows)
    with pytest.raises(shoal.DataError, match="Column 1"):
        shoal.SOM().fit(X * [1, np.nan, 1, 1, 1, 1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": 10}, "rows, columns"),
        ({"shape": (5000, 5000)}, "smaller"),
        ({"grid": "hex"}, "hexagonal"),
        ({"radius": (1, 2, 3)}, "pair"),
        ({"trainer": "online", "rate": 3}, "rate"),
        ({"shape": (2, 2), "init": np.ones((3, 6))}, r"\(2, 2, 6\)"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(shoal.ParameterError, match=message):
        shoal.SOM(**settings).fit(X)


def test_at_a_radius_of_zero_each_unit_is_the_mean_of_its_own_rows():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    som = shoal.SOM((2, 2), radius=0, max_iter=60).fit(rows)
    means = [rows[som.predict(rows) == unit].mean(axis=0) for unit in range(4)]
    assert som.weights_.reshape(4, 2) == pytest.approx(np.array(means))


@pytest.mark.parametrize("trainer", ["batch", "online"])
def test_stages_run_from_the_start_to_the_fitted_map(trainer):
    rng = np.random.default_rng(0)
    X, start = rng.normal(5, 3, (200, 2)), rng.normal(size=(3, 4, 2))
    som = shoal.SOM((3, 4), trainer=trainer, init=start, max_iter=6)
    stages = som.stages(X, [6, 0, 2])
    assert not hasattr(som, "weights_")
    assert stages[0] == pytest.approx(start)
    assert stages[6] == pytest.approx(som.fit(X).weights_)
    assert stages[2] != pytest.approx(stages[6])
    with pytest.raises(shoal.ParameterError, match="no epoch 7"):
        som.stages(X, [7])
