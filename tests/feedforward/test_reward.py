import numpy as np
import pytest
from support import rings

import shoal


def play(model, seed, rounds, payoff=1.0):
    rng = np.random.default_rng(seed)
    for _ in range(rounds):
        X = rng.uniform(-500, 500, (8, 2))
        model.reward(payoff * (model.act(X) == np.where(X[:, 0] * X[:, 1] > 0, "left", "right")))
    return model


@pytest.mark.parametrize(("rule", "payoff"), [("reward_penalty", 1), ("reinforce", 1), ("reinforce", 1e4)])
def test_it_learns_from_right_or_wrong_alone(rule, payoff):
    rewards = (
        play(shoal.RewardNetwork(["left", "right", "stay"], rule=rule), 0, 1500, payoff).history_["reward"] / payoff
    )
    assert rewards[:10].mean() < 0.6
    assert rewards[-100:].mean() > 0.88


def test_fit_plays_the_game_on_a_table():
    assert shoal.RewardNetwork().fit(*rings(600)).score(*rings(600, seed=1)) > 0.9


def test_a_saved_game_goes_on_unchanged(tmp_path):
    model = play(shoal.RewardNetwork(["left", "right"]), 0, 5)
    shoal.save(model, tmp_path / "m.shoal")
    resumed = play(shoal.load(tmp_path / "m.shoal"), 1, 20)
    assert (resumed.model_.predictor.memory["weights"] == play(model, 1, 20).model_.predictor.memory["weights"]).all()


def test_rewards_are_checked():
    model = shoal.RewardNetwork()
    with pytest.raises(shoal.DataError, match="Call act first"):
        model.reward(1)
    model.act([[0.0]])
    with pytest.raises(shoal.DataError, match="from 0 to 1"):
        model.reward(-1)
