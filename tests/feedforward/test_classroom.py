import itertools
import warnings

import numpy as np
import pytest
from sklearn.datasets import make_moons

import shoal

CONSTANT = "almost the same answer"


def parity(bits, copies=1):
    X = np.array(list(itertools.product([0, 1], repeat=bits)) * copies)
    return X, X.sum(axis=1) % 2


def curved():
    X = np.random.default_rng(0).normal(size=(80, 2))
    return X, X[:, 0] + X[:, 1] ** 2


@pytest.mark.parametrize("kind", [shoal.MLPClassifier, shoal.MLPRegressor])
@pytest.mark.parametrize(("bits", "copies", "n_seeds"), [(2, 1, 20), (2, 25, 5), (3, 1, 8), (4, 1, 8)])
def test_parity_is_solved_from_every_seed(kind, bits, copies, n_seeds):
    X, y = parity(bits, copies)
    for seed in range(n_seeds):
        assert kind((bits,), random_state=seed).fit(X, y).predict(X) == pytest.approx(y, abs=0.1)


@pytest.mark.parametrize("given", [{"restarts": 1}, {"callback": lambda step: False}])
def test_one_run_that_was_asked_for_may_end_in_a_local_minimum(given):
    X, y = parity(2)
    fits = [shoal.MLPClassifier((2,), random_state=seed, **given).fit(X, y) for seed in range(6)]
    assert all(each.restarts_ is None for each in fits)
    assert min(each.score(X, y) for each in fits) < 1


def test_early_stopping_and_a_generous_max_iter_get_the_second_start():
    X, y = make_moons(100, noise=0.15, random_state=1)
    assert shoal.MLPClassifier((4,), max_iter=500).fit(X, y).score(X, y) > 0.97
    assert (
        shoal.MLPClassifier((4,)).fit(X, y, validation_set=make_moons(60, noise=0.15, random_state=2)).score(X, y)
        > 0.95
    )


def test_a_fit_that_is_not_stuck_or_was_cut_short_starts_once():
    assert shoal.MLPClassifier((2,), max_iter=2).fit(*parity(2)).restarts_ is None
    assert shoal.MLPRegressor((4,)).fit(*curved()).restarts_ is None


@pytest.mark.parametrize("trainer", ["auto", "rprop+", "irprop+", "quickprop", "lbfgs", "scg"])
def test_the_evidence_does_not_flatten_two_moons_to_a_line(trainer):
    X, y = make_moons(100, noise=0.15, random_state=1)
    for seed in range(2):
        assert shoal.MLPClassifier((4,), trainer=trainer, random_state=seed).fit(X, y).score(X, y) > 0.97


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (shoal.MLPRegressor((4,), weight_decay=1e4), "weight decay may be too strong"),
        (shoal.KANRegressor((2,), weight_decay=1e7), "weight decay may be too strong"),
        (shoal.MLPRegressor((4,), start_weights=np.zeros(17), weight_decay=0), "dead or saturated"),
        (shoal.MLPRegressor((4,), start_weights=np.zeros(17)), "start_weights"),
        (shoal.RBFRegressor(ridge=1e9), "Check ridge,"),
        (shoal.GRNN(width=1e4), "Check width,"),
        (shoal.CMAC(ridge=1e9), "Check ridge,"),
    ],
)
def test_a_constant_fit_warns_once_with_its_cause(model, cause):
    with pytest.warns(shoal.ShoalWarning, match=f"{CONSTANT}.*{cause}") as caught:
        model.fit(*curved())
    said = [str(each.message) for each in caught if each.category is not ResourceWarning]  # other tests' garbage
    assert len(said) == 1, said


def test_the_remedy_for_a_pattern_taken_for_noise_works():
    X, y = (part[1:] for part in parity(5))  # no longer a whole truth table
    with pytest.warns(shoal.ShoalWarning, match="weight_decay=1e-4"):
        shoal.MLPClassifier((8,)).fit(X, y)
    assert shoal.MLPClassifier((8,), weight_decay=1e-4).fit(X, y).score(X, y) == 1


def test_a_wild_or_constant_target_is_no_constant_fit():
    X, y = curved()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", f".*{CONSTANT}")
        shoal.MLPRegressor((4,), loss="absolute").fit(X, np.append(1e5, y[1:]))
        shoal.MLPRegressor((4,)).fit(X, np.ones(len(X)))
