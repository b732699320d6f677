import numpy as np
import pytest
from scipy.stats import multivariate_normal
from support import curve

import shoal


def test_a_linear_models_evidence_is_the_exact_marginal_likelihood_at_its_peak():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 5))
    y = X @ rng.normal(0, 0.5, 5) + rng.standard_normal(60)
    model = shoal.MLPRegressor((), weight_decay="evidence", scale=False, tol=1e-12).fit(X, y)
    design, noise = np.column_stack([np.ones(60), X]), model.evidence_.noise[0]

    def marginal(decay):
        return multivariate_normal(cov=noise**2 * (np.eye(60) + design / decay @ design.T)).logpdf(y)

    assert model.evidence_.log_evidence == pytest.approx(marginal(model.decay_), abs=0.01)
    for factor in 0.5, 2:
        assert marginal(model.decay_ * [1, *[factor] * 5]) < marginal(model.decay_)
    hat = design @ np.linalg.solve(design.T @ design + np.diag(model.decay_), design.T)
    assert model.evidence_.n_effective == pytest.approx(np.trace(hat), abs=1e-3)


def test_the_noise_level_is_found_by_an_oversized_network():
    X, y = curve(500, noise=0.3)
    evidence = shoal.MLPRegressor((20,), weight_decay="evidence").fit(X, 10 * y).evidence_
    assert evidence.noise[0] == pytest.approx(3, rel=0.1)
    assert evidence.n_effective < 70  # of 101
