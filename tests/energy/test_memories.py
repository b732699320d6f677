import warnings

import numpy as np
import pandas as pd
import pytest
from support import assert_matches

import shoal
from shoal.energy.unit_kernel import update_in_turn

pytestmark = pytest.mark.filterwarnings("error::shoal.ShoalWarning")


def signs(*shape, seed=0):
    return np.random.default_rng(seed).choice([-1, 1], shape)


def damaged(patterns, share, seed=1):
    return np.where(np.random.default_rng(seed).random(patterns.shape) < share, -patterns, patterns)


def overloaded(model, *data):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(*data)


def test_the_rules_follow_their_formulas():
    X, off = signs(3, 24), 1 - np.eye(24)
    assert_matches(shoal.Hopfield("hebb").fit(X).weights_, off * sum(np.outer(x, x) for x in X) / 24)
    assert_matches(shoal.Hopfield().fit(X).weights_, off * (X.T @ np.linalg.inv(X @ X.T) @ X))
    W = np.zeros((24, 24))
    for x in X:
        h = np.array(
            [[sum(W[i, k] * x[k] for k in range(24) if k not in (i, j)) for j in range(24)] for i in range(24)]
        )
        W = W + off * (np.outer(x, x) - x[:, None] * h.T - h * x) / 24
    assert_matches(shoal.Hopfield("storkey").fit(X).weights_, W)


@pytest.mark.parametrize("rule", ["projection", "hebb", "storkey"])
@pytest.mark.parametrize("dynamics", ["asynchronous", "synchronous", "continuous"])
def test_damaged_and_partial_cues_are_restored(rule, dynamics):
    X = signs(6, 120)
    model, cues = shoal.Hopfield(rule, dynamics=dynamics).fit(X), damaged(X, 0.1).astype(float)
    cues[::2, :50] = np.nan
    found = model.recall(cues)
    assert (found.pattern == X).all()
    assert (model.predict(cues) == X).all()
    assert (found.outcome == "stored").all()
    assert (found.address == np.arange(6)).all()


@pytest.mark.parametrize("settings", [{}, {"dynamics": "continuous"}, {"dynamics": "continuous", "gain": 1.5}])
def test_energy_never_rises(settings):
    cues = np.where(signs(30, 60, seed=2) + signs(30, 60, seed=3), signs(30, 60, seed=1), np.nan)
    found = overloaded(shoal.Hopfield("hebb", **settings), signs(20, 60)).recall(cues)
    assert found.steps.max() > 3
    assert (np.diff(found.energy) < 1e-9).all()


def test_no_single_update_raises_the_energy():
    model, states = shoal.Hopfield().fit(signs(10, 40)), signs(20, 40, seed=1).astype(float)
    fields, trace = states @ model.weights_, [model.energy(states)]
    for unit in np.random.default_rng(0).integers(40, size=(200, 1)):
        update_in_turn(model.weights_, states, fields, np.zeros_like(states), unit, -1.0)
        trace.append(model.energy(states))
    assert (np.diff(trace, axis=0) < 1e-12).all()
    assert (trace[-1] < trace[0] - 1).all()


def test_hebbian_capacity_is_near_the_published_value():
    def recalled(load):
        X = signs(int(load * 1000), 1000)
        return ((overloaded(shoal.Hopfield("hebb"), X).predict(X[:40]) * X[:40]).mean(axis=1) > 0.9).mean()

    assert recalled(0.12) > 0.9
    assert recalled(0.19) < 0.3


def test_projection_holds_half_as_many_correlated_patterns_as_units():
    X = damaged(np.tile(signs(1, 100), (50, 1)), 0.2)
    assert (shoal.Hopfield().fit(X).recall(X).steps == 0).all()
    with pytest.warns(shoal.ShoalWarning, match="too alike: 10 of the 10.*rule='projection'"):
        shoal.Hopfield("hebb").fit(X[:10])


def test_other_outcomes_are_told_apart():
    X = signs(3, 200)
    mixture = shoal.Hopfield("hebb").fit(X).recall([np.sign(X.sum(axis=0)), -X[0]])
    assert (list(mixture.outcome), list(mixture.address)) == (["spurious"] * 2, [-1, -1])
    assert shoal.Hopfield(dynamics="synchronous").fit([[1, -1]]).recall([1, 1]).outcome == "cycle"
    assert shoal.Hopfield(max_iter=1).fit(X).recall(signs(200, seed=5)).outcome == "unsettled"


@pytest.mark.parametrize("kind", [shoal.Hopfield, shoal.AssociativeMemory])
@pytest.mark.parametrize(
    "levels", [np.uint8([0, 255]), np.array([False, True]), np.array([0, 1]), np.float32([0.1, 0.4])]
)
def test_images_come_back_in_their_coding(kind, levels, tmp_path):
    X = signs(4, 9, 12)
    images, cues = levels[(X + 1) // 2], levels[(damaged(X, 0.1) + 1) // 2]
    shoal.save(kind().fit(images), tmp_path / "m.shoal")
    model = shoal.load(tmp_path / "m.shoal")
    np.testing.assert_array_equal(model.predict(cues), images, strict=True)
    np.testing.assert_array_equal(model.predict(cues[2]), images[2], strict=True)
    with pytest.raises(shoal.DataError, match=r"shape \(12, 9\)"):
        model.predict(cues.transpose(0, 2, 1))


def test_a_row_of_a_frame_is_a_cue():
    frame = pd.DataFrame(signs(3, 20), columns=[f"c{k}" for k in range(20)])
    assert shoal.Hopfield().fit(frame).recall(frame.iloc[1]).address == 1


@pytest.mark.parametrize(
    "model",
    [
        *map(shoal.Hopfield, ["hebb", "storkey", "projection"]),
        *map(shoal.AssociativeMemory, ["pseudoinverse", "bidirectional"]),
    ],
    ids=repr,
)
def test_too_many_patterns_are_reported(model):
    with pytest.warns(shoal.ShoalWarning, match="Too many patterns.*Store fewer"):
        model.fit(signs(40, 30))
    assert "Too many" in model.summary()


def test_linear_memories_follow_their_formulas():
    rng = np.random.default_rng(0)
    keys, values, cues = rng.normal(size=(5, 30)), rng.normal(size=(5, 4)), rng.normal(size=(3, 30))
    model = shoal.AssociativeMemory().fit(keys, values)
    assert_matches(model.predict(cues), cues @ np.linalg.lstsq(keys, values)[0])
    assert_matches(model.predict(np.where(rng.random((5, 30)) < 0.6, np.nan, keys)), values)
    orthogonal = 3 * np.linalg.qr(keys.T)[0].T
    model = shoal.AssociativeMemory("correlation").fit(orthogonal, values)
    assert_matches(model.weights_, orthogonal.T @ values / 9)
    assert_matches(model.predict(orthogonal), values)


@pytest.mark.parametrize("rule", ["pseudoinverse", "correlation", "bidirectional"])
def test_pairs_are_recalled_both_ways(rule):
    keys, values = signs(4, 100), signs(4, 8, 8, seed=2)
    model = shoal.AssociativeMemory(rule).fit(keys, values > 0)
    assert (model.predict(damaged(keys, 0.15)) == (values > 0)).all()
    assert (model.inverse_predict(damaged(values, 0.05) > 0) == keys).all()
    assert (model.inverse_predict(values[1] > 0) == keys[1]).all()


def test_bidirectional_recall_mends_what_one_pass_leaves():
    keys, values = signs(8, 100), signs(8, 100, seed=2)
    cues = damaged(keys.repeat(10, axis=0), 0.25)
    once, resonant = (
        (shoal.AssociativeMemory(rule).fit(keys, values).predict(cues) != values.repeat(10, axis=0)).mean()
        for rule in ("correlation", "bidirectional")
    )
    assert resonant < once / 3


def test_lookup_gives_the_nearest_key_in_the_known_entries():
    rng = np.random.default_rng(0)
    keys, cues = (1e9 + rng.normal(size=(size, 6)) for size in (200, 50))
    cues[:, 1:][rng.random((50, 5)) < 0.4] = np.nan
    model = overloaded(shoal.AssociativeMemory(), keys)
    assert (model.lookup(cues) == np.nansum((cues[:, None] - keys) ** 2, axis=2).argmin(axis=1)).all()
    assert model.lookup(keys[17]) == 17


def test_the_energy_by_flip_falls_through_the_energies_of_the_sweeps():
    rng = np.random.default_rng(0)
    patterns = rng.choice([-1.0, 1.0], (8, 80))
    cues = patterns[:3] * np.where(rng.random((3, 80)) < 0.35, -1, 1)
    cues[2, :20] = np.nan
    found = shoal.Hopfield("hebb", random_state=None).fit(patterns).recall(cues)
    for cue in range(3):
        energies, flips = found.energy_by_flip(cue), (np.diff(found.path[cue], axis=0) != 0).sum(axis=1)
        assert (np.diff(energies) < 1e-9).all()
        assert energies[[0, -1]] == pytest.approx(found.energy[cue, [0, -1]])
        if cue < 2:  # an unknown unit may change twice in the first sweep
            assert energies[flips.cumsum()] == pytest.approx(found.energy[cue, 1:])
    with pytest.raises(shoal.ParameterError, match="asynchronous"):
        shoal.Hopfield(dynamics="synchronous").fit(patterns).recall(cues).energy_by_flip()
