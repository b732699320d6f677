import numpy as np
import padasip
import pytest
from scipy.signal import lfilter
from support import assert_matches

import shoal

U = np.random.default_rng(0).normal(size=400)
RESPONSE = [0.5, -1, 0.25, 0.1]
DESIRED = lfilter(RESPONSE, 1, U) + np.random.default_rng(1).normal(0, 0.01, 400)


@pytest.mark.parametrize(
    ("rule", "peer"),
    [
        ("lms", lambda: padasip.filters.FilterLMS(4, mu=0.05, w="zeros")),
        ("nlms", lambda: padasip.filters.FilterNLMS(4, mu=0.05, eps=0.1, w="zeros")),
        ("rls", lambda: padasip.filters.FilterRLS(4, mu=0.98, eps=0.1, w="zeros")),
    ],
)
def test_filters_match_padasip_by_block_and_by_sample(rule, peer, tmp_path):
    expected = peer().run(DESIRED, padasip.input_from_history(np.append(np.zeros(3), U), 4))[0]
    ours = shoal.AdaptiveFilter(4, rule, rate=0.05, forgetting=0.98, epsilon=0.1)
    outputs = [*ours.adapt(U[:100], DESIRED[:100]), *map(ours.adapt, U[100:150], DESIRED[100:150])]
    shoal.save(ours, tmp_path / "f.shoal")
    assert_matches([*outputs, *shoal.load(tmp_path / "f.shoal").adapt(U[150:], DESIRED[150:])], expected)


@pytest.mark.parametrize("rule", ["lms", "nlms", "rls"])
@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_defaults_suit_any_amplitude(rule, size):
    model = shoal.AdaptiveFilter(4, rule).fit(size * U, size * DESIRED)
    assert_matches(model.weights_, RESPONSE, 0.03)
    assert_matches(model.predict(U), lfilter(model.weights_, 1, U))


@pytest.mark.parametrize("level", [0, 1])
def test_rls_survives_a_million_samples_without_news(level):
    model = shoal.AdaptiveFilter(4, "rls", forgetting=0.95).fit(U, DESIRED)
    model.adapt(np.full(10**6, level), np.full(10**6, level * sum(RESPONSE)))
    assert_matches(model.partial_fit(U, -DESIRED).weights_, np.negative(RESPONSE), 0.02)


def test_a_diverging_block_is_not_learned():
    model = shoal.AdaptiveFilter(4, "lms").fit(U, DESIRED)
    with pytest.raises(shoal.DataError, match=r"diverged at sample \d"):
        model.adapt(100 * U, DESIRED)
    assert_matches(model.weights_, RESPONSE, 0.03)
