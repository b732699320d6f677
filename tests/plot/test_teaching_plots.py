import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import shoal
from shoal import plot

CORNERS, AND, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1], [0, 1, 1, 0]
X, Y = make_moons(60, noise=0.2, random_state=0)


@pytest.fixture
def ax():
    pyplot.switch_backend("agg")
    yield Figure().subplots()
    pyplot.close("all")


def keys(ax):
    return [text.get_text().strip() for text in ax.get_legend().texts]


def test_histories_on_one_axis_get_their_own_colours_and_names(ax):
    first, second = (shoal.MLPClassifier((2,), trainer=name, max_iter=9).fit(X, Y) for name in ("lm", "bfgs"))
    assert plot.history(first, ax=ax).get_legend() is None
    plot.history({"_b": second, "c": first}, ax=ax)
    plot.history([second, second], ax=ax)
    assert keys(ax) == ["Levenberg-Marquardt", "_b", "c", "BFGS (4)", "BFGS (5)"]
    assert len({line.get_color() for line in ax.lines}) == 5
    assert ax.lines[1].get_ydata() == pytest.approx(second.history_["loss"])


@pytest.mark.parametrize("inches", [(2.5, 2.5), (4, 3), (9, 4)])
def test_a_diagram_keeps_its_weights_off_the_units_and_its_units_whole(inches):
    ax = plot.network(shoal.MLPClassifier((2,)).fit(CORNERS, XOR), ax=Figure(inches).subplots())
    ax.figure.draw_without_rendering()
    weights = [text.get_window_extent() for text in ax.texts if text.get_bbox_patch()]
    assert len(weights) == 6
    for units in ax.collections[1:]:
        radius = units.get_sizes()[0] ** 0.5 / 2 * ax.figure.dpi / 72
        for x, y in ax.transData.transform(units.get_offsets()):
            assert ax.bbox.x0 <= x - radius < x + radius <= ax.bbox.x1
            assert all(np.hypot(x - np.clip(x, b.x0, b.x1), y - np.clip(y, b.y0, b.y1)) > radius for b in weights)


def test_every_unit_and_input_is_shown(ax):
    model = shoal.CompetitiveNetwork(49, max_iter=1).fit(np.random.default_rng(0).random((100, 40)))
    assert plot.units(model, ax=ax).images[0].get_array().shape == (49, 40)


def test_the_energy_has_a_point_for_each_flip(ax):
    patterns = np.random.default_rng(0).choice([-1, 1], (3, 60))
    found = shoal.Hopfield().fit(patterns).recall(patterns[0] * np.where(np.arange(60) < 9, -1, 1))
    assert len(plot.energy(found, ax=ax).lines[0].get_ydata()) == 10


@pytest.mark.parametrize(("grid", "n_links"), [("rectangular", 17), ("hexagonal", 23)])
def test_the_lattice_joins_neighbours_at_their_weights(grid, n_links, ax):
    som = shoal.SOM((3, 4), grid=grid).fit(X)
    rows, links, units = plot.lattice(som, X, columns=[1, 0], ax=ax).collections
    assert (len(rows.get_offsets()), len(links.get_segments())) == (60, n_links)
    assert np.allclose(units.get_offsets(), som.weights_.reshape(-1, 2)[:, ::-1])
    stages = plot.lattice_stages(som, X, [0, 20])
    assert [each.get_title() for each in stages] == ["Start", "Epoch 20"]
    assert np.allclose(stages[1].collections[2].get_offsets(), som.weights_.reshape(-1, 2))


@pytest.mark.usefixtures("ax")
def test_the_perceptrons_steps_end_on_the_fitted_line():
    inputs = np.multiply(CORNERS, [10, 3]) + 5
    model = shoal.Perceptron(rate=0.5).fit(inputs, AND)
    last = plot.perceptron_steps(model, inputs, AND, most=2)[-1]
    assert last.get_title().startswith(f"Update {model.n_updates_}:")
    assert model.decision_function(last.collections[-4].get_paths()[0].vertices) == pytest.approx(0, abs=1e-9)
    with pytest.raises(shoal.DataError, match="two inputs and two classes"):
        plot.perceptron_steps(model, inputs, [0, 1, 2, 2])
    with pytest.raises(shoal.ParameterError, match="needs a Perceptron"):
        plot.perceptron_steps(shoal.Adaline(), inputs, AND)
