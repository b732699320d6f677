from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from support import assert_matches, differences

import shoal
from shoal.energy import boltzmann
from shoal.energy.machine import Machine

STATES = (np.arange(1024)[:, None] >> np.arange(10) & 1).astype(float)
SHAPES = [(True, 6), (True, 3), (False, 6), (False, 10)]  # restricted, and how many of 10 units are visible


def random_machine(restricted, split):
    """With its states' log probabilities, by the definition."""
    rng = np.random.default_rng(0)
    W, biases = np.triu(rng.normal(0, 0.6, (10, 10)), 1), rng.normal(0, 0.4, 10)
    if restricted:
        W[:split, :split] = W[split:, split:] = 0
    logs = np.einsum("si,ij,sj->s", STATES, W, STATES) + STATES @ biases
    return Machine(W[:split, split:].copy() if restricted else W + W.T, biases, split), logs


def as_model(machine):
    model = shoal.BoltzmannMachine(1, max_iter=1).fit(STATES[[0, -1], : machine.n_visible])
    model.weights_, model.biases_, model.means_ = machine.weights, machine.biases, np.full(10, 0.4)
    return model


def fits(rows, chances):
    counts = np.bincount((rows @ 2 ** np.arange(rows.shape[1])).astype(int), minlength=len(chances))
    return stats.chisquare(counts, chances * len(rows)).pvalue > 0.001


@pytest.fixture(params=["exact", "sampled"])
def tolerance(request, monkeypatch):
    """The second makes a small machine take the ways of a large one."""
    if request.param == "sampled":
        monkeypatch.setattr(boltzmann, "_ONCE_BITS", -1)
        monkeypatch.setattr(boltzmann, "_OFTEN_BITS", 0)
    return 1e-9 if request.param == "exact" else 0.1


@pytest.mark.parametrize("shape", SHAPES[1:3])
def test_gibbs_sampling_gives_the_boltzmann_distribution(shape):
    (machine, logs), rng = random_machine(*shape), np.random.default_rng(0)
    states = np.zeros((60_000, 10))
    for _ in range(12):
        machine.gibbs(states, rng)
    assert fits(states, softmax(logs))
    assert not fits(states, softmax(1.1 * logs))


@pytest.mark.parametrize("shape", SHAPES)
def test_samples_likelihoods_and_completions_match_brute_force(shape, tolerance):
    (machine, logs), split = random_machine(*shape), shape[1]
    model, chances = as_model(machine), softmax(logs).reshape(-1, 2**split).sum(axis=0)
    rows = STATES[: 2**split, :split]
    assert fits(model.sample(20_000, steps=16), chances)
    estimate, error = model.log_partition(steps=200)
    assert abs(estimate - logsumexp(logs)) < 4 * error + 1e-9 < 0.1
    assert np.abs(model.score_samples(rows[:8], steps=400) - np.log(chances[:8])).max() < tolerance
    partial, agreeing = np.append([1, 0], np.full(split - 2, np.nan)), (rows[:, :2] == [1, 0]).all(axis=1)
    expected = np.average(rows[agreeing], axis=0, weights=chances[agreeing])
    assert np.abs(model.complete_proba(partial) - expected).max() < tolerance


@pytest.mark.parametrize("shape", SHAPES)
def test_moments_are_the_likelihoods_derivatives(shape):
    machine, rows, shares = random_machine(*shape)[0], STATES[[5, 300, 1001], : shape[1]], np.array([0.5, 0.3, 0.2])
    direction = random_machine(*shape)[0].weights ** 2

    def likelihood(step):
        moved = replace(machine, weights=machine.weights + step[0] * direction, biases=machine.biases + step[1:])
        return shares @ moved.clamped(rows, shares)[0] - logsumexp(moved.exact_logs())

    (_, *data), (_, *own) = machine.clamped(rows, shares), machine.exact_moments()
    along = np.vdot(data[1] - own[1], direction) / (1 if shape[0] else 2)
    assert_matches(differences(likelihood, np.zeros(11)), [along, *(data[0] - own[0])], 1e-6)


def test_hidden_units_are_needed_for_parity():
    even = np.tile([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], (100, 1))
    assert_matches(shoal.BoltzmannMachine((), restricted=False).fit(even).score(even), np.log(1 / 8), 1e-4)
    model = shoal.BoltzmannMachine((2,), restricted=False, weight_decay=0.01).fit(even)
    assert model.score(even) > np.log(1 / 4) - 0.05
    assert (np.diff(model.history_["loss"]) <= 0).all()
    assert model.complete([[1, np.nan, 1], [0, 1, np.nan]]).tolist() == [[1, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize("restricted", [True, False])
@pytest.mark.parametrize(("trainer", "share"), [("exact", 0.85), ("pcd", 0.85), ("mean_field", 0.8)])
def test_training_closes_the_gap_from_independent_units_to_the_truth(trainer, share, restricted):
    rng = np.random.default_rng(0)
    prototypes = STATES[[0b11110000, 0b00111100, 0b01010101], :8] > 0
    rows, new = np.split(prototypes[rng.integers(3, size=2000)] ^ (rng.random((2000, 8)) < 0.1), 2)
    wrong = (new[:, None] != prototypes).sum(axis=2)
    truth = np.log((0.1**wrong * 0.9 ** (8 - wrong)).mean(axis=1)).mean()
    independent = stats.bernoulli.logpmf(new, rows.mean(axis=0)).sum(axis=1).mean()
    model = shoal.BoltzmannMachine(3, restricted=restricted, trainer=trainer, max_iter=40).fit(np.where(rows, 1, -1))
    assert model.score(np.where(new, 1, -1)) > independent + share * (truth - independent)
    assert set(model.sample(50).ravel()) == {-1, 1}


def test_an_interrupted_exact_fit_keeps_its_last_step(monkeypatch):
    def two_steps(*arguments):
        next(train(*arguments[:3], 2, *arguments[4:]))
        raise KeyboardInterrupt
        yield

    train, expected = boltzmann.train_exactly, shoal.BoltzmannMachine(trainer="exact", max_iter=2).fit(STATES)
    monkeypatch.setattr(boltzmann, "train_exactly", two_steps)
    with pytest.warns(shoal.ShoalWarning, match="interrupted"):
        model = shoal.BoltzmannMachine(trainer="exact").fit(STATES)
    assert (model.stop_reason_, model.n_iter_) == ("interrupted", 2)
    assert (model.weights_ == expected.weights_).all()


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"trainer": "exact"}, np.eye(30), "30 units.*trainer='pcd'"),
        ({"hidden": ()}, np.eye(3), "restricted=False"),
        ({"hidden": (4, 4)}, np.eye(3), "one set of hidden units"),
        ({}, np.eye(3) * [1, 2, 1000], "column 0 runs from 0 to 1"),
    ],
)
def test_what_cannot_be_learned_is_refused(settings, X, message):
    with pytest.raises(shoal.ShoalError, match=message):
        shoal.BoltzmannMachine(**settings).fit(X)


@pytest.mark.parametrize(("trainer", "n_hidden", "restricted"), [("mean_field", 2, False), ("pcd", 4, True)])
def test_the_approximate_trainers_learn_parity(trainer, n_hidden, restricted):
    even = np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]] * 50)
    model = shoal.BoltzmannMachine((n_hidden,), restricted=restricted, trainer=trainer).fit(even)
    assert model.score(even) > np.log(1 / 6)  # chance is 1/8, and the truth 1/4
    for gap in np.eye(3, dtype=bool):
        assert (model.complete(np.where(gap, np.nan, even[:4])) == even[:4]).all()
