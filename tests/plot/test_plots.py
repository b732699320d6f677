from itertools import combinations

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import XOR, assert_matches, plants, rings

import shoal
from shoal import plot

FRAME = plants().rename(columns={"dose": r"$\frac{ cost $"})


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def words(ax):
    ax.figure.draw_without_rendering()  # where Matplotlib would choke on mathematics
    return [
        text.get_text() for text in (*ax.texts, *ax.get_yticklabels(), *ax.get_xticklabels(), ax.xaxis.label, ax.title)
    ]


@pytest.fixture(scope="module")
def regression():
    return shoal.fit(FRAME, "height", hidden=(2,))


def test_accuracy_plots_show_the_held_out_predictions(regression, ax):
    actual, predicted = plot.predicted(regression, ax=ax).collections[0].get_offsets().T
    assert_matches(np.sqrt(np.mean((actual - predicted) ** 2)), regression.held_out_.model["rmse"])
    assert "held-out" in ax.get_title()
    assert "given rows" in plot.residuals(regression, FRAME, ax=ax).get_title()


def test_class_plots_agree_with_the_scores(ax):
    model = shoal.fit(FRAME.assign(height=FRAME.height > 5.3), "height", hidden=(2,))
    counts = [int(text.get_text()) for text in plot.confusion(model, ax=ax).texts]
    assert_matches((counts[0] + counts[3]) / 120, model.held_out_.model["accuracy"])
    assert f"{model.held_out_.model['auc']:.3f}" in plot.roc(model, ax=ax).get_legend().texts[0].get_text()
    with pytest.raises(shoal.ParameterError, match="confusion, roc"):
        plot.residuals(model)


@pytest.mark.parametrize(
    "draw",
    [
        plot.importance,
        plot.network,
        lambda m, ax: plot.profile(m, 0, method="lek", ax=ax),
        lambda m, ax: plot.generalized_weights(m, 0, ax=ax),
    ],
)
def test_a_dollar_sign_stays_text(regression, draw, ax):
    assert r"\$\frac{ cost \$" in words(draw(regression, ax=ax))


def test_a_small_diagram_shows_every_weight_and_a_large_one_keeps_names_apart():
    model = shoal.MLPClassifier((2,)).fit(*XOR)
    shown = words(plot.network(model, ax=Figure().subplots()))
    assert {f"{weight:.3g}".replace("-", "−") for matrix in model.weights_ for weight in matrix.ravel()} <= set(shown)
    X = np.random.default_rng(0).normal(size=(60, 30))
    ax = plot.network(shoal.MLPClassifier((20, 10), max_iter=1).fit(X, np.arange(60) % 3))
    words(ax)
    assert len(ax.texts) == 33
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(ax.texts, 2))


def test_regions_show_the_predicted_class(ax):
    X, y = rings(200)
    image = plot.regions(shoal.MLPClassifier((4,)).fit(X, y), X, y, ax=ax).images[0].get_array()
    assert (image[80, 80], image[0, 0]) == (0, 1)
