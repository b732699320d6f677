import numpy as np
import pandas as pd
import pytest
from support import assert_matches, curve, oracle

import shoal


def test_polr_oracle():
    case = oracle("polr_housing")
    X, y, counts = np.array(case["X"], float), case["y"], case["case_weights"]
    model = shoal.MLPOrdinal((), weight_decay=0, tol=0).fit(X, y, counts)
    assert_matches(model.coefs_[0][:, 0], case["coefficients"], 1e-6)
    assert_matches(model.cut_points_, case["cut_points"], 1e-6)
    assert_matches(model.predict_proba(X), case["fitted_probabilities"], 1e-6)


@pytest.mark.parametrize("hidden", ["auto", (5,)])
def test_it_learns_a_curved_scale_in_the_given_order(hidden):
    levels = np.array(["poor", "fair", "good", "excellent"])
    (X, y), (new_X, new_y) = ((X, np.digitize(y, [-0.2, 0.5, 1.2])) for X, y in (curve(300, 0.2), curve(900, 0.2, 1)))
    model = shoal.MLPOrdinal(hidden).fit(X, pd.Series(pd.Categorical(levels[y], levels, ordered=True)))
    assert model.classes_.tolist() == levels.tolist()
    assert model.score(new_X, levels[new_y]) > 0.76
    assert_matches(model.predict_proba(10 * new_X).sum(axis=1), 1)


def test_words_need_their_order():
    with pytest.raises(shoal.ParameterError, match="lowest first"):
        shoal.MLPOrdinal().fit([[0], [1], [2]], ["low", "mid", "high"])
