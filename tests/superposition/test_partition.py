import numpy as np
import pytest

import shoal
from shoal.superposition import approximate, partition

SQUARE = [(0, 1), (-1, 1)]


def sectors(x, y):
    return 10 * (x > 0.5) + 3 * (y > x)


def test_the_error_is_the_share_of_fresh_points_in_the_wrong_class():
    network = partition(sectors, SQUARE, tol=0.02)
    points = np.random.default_rng(5).uniform([0, -1], [1, 1], (40_000, 2))
    wrong = np.mean(network.classify(points) != sectors(*points.T))
    assert network.reached
    assert wrong == pytest.approx(network.error, abs=0.003)
    assert network.classes.tolist() == [0, 3, 10, 13]
    assert network.classify(0.9, -0.5) == 10
    assert network.to_mlp().predict(points[:9]) == pytest.approx(network(points[:9]), abs=1e-6)


def test_a_miss_names_the_share_and_approximate_points_here():
    with pytest.warns(shoal.ShoalWarning, match="share of the box"):
        partition(sectors, SQUARE, tol=1e-4, max_units=8)
    with pytest.warns(shoal.ShoalWarning, match="superposition.partition"):
        approximate(sectors, SQUARE, max_units=8)


@pytest.mark.parametrize(
    ("f", "words"),
    [(np.add, "use approximate"), (lambda x, y: 0 * x, "1 different"), (lambda x, y: (x, y), "2 values")],
)
def test_what_is_no_partition_is_refused(f, words):
    with pytest.raises(shoal.DataError, match=words):
        partition(f, SQUARE)
