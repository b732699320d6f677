"""What the app says in the library's words."""

import re

import numpy as np
import pytest

import shoal
from shoal.app.wording import for_the_app
from shoal.dynamic.assessment import TimeScores


@pytest.mark.parametrize(("linear", "said"), [(25.89, "model's error is 22% lower."), (33.0, "last season.")])
def test_a_seasonal_verdict_names_a_better_linear_model(linear, said):
    errors = {"model": [33.08], "linear": [linear], "last_value": [90.0], "last_season": [39.0]}
    verdict = for_the_app(TimeScores(36, False, errors, errors, 12).verdict())
    assert verdict.startswith("The model's error is 15% below")
    assert verdict.endswith(said)


@pytest.mark.parametrize(
    ("linear", "said"), [(7.5, "a linear model's is 25% lower."), (10.0, "below a linear model's.")]
)
def test_a_verdict_on_one_step_says_if_a_linear_model_is_better_further_ahead(linear, said):
    one_step = {"model": [0.8], "linear": [1.0], "last_value": [3.0]}
    free_run = {"model": [10.0], "linear": [linear], "last_value": [30.0]}
    assert for_the_app(TimeScores(36, False, one_step, free_run).verdict()).endswith(said)


def test_no_advice_to_use_pandas(tmp_path):
    (path := tmp_path / "table.csv").write_text('[{"a": 1}, {"a": 2}]')
    with pytest.raises(shoal.DataError, match="pandas") as refusal:
        shoal.read_table(path)
    assert for_the_app(str(refusal.value)).endswith("Save it as CSV.")


def test_findings_stay_and_options_go():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(30), 6)
    x, y = rng.normal(size=180), np.exp(rng.normal(size=30)[who] + rng.normal(0, 0.1, 180))
    y[7] = -999
    summary = shoal.fit({"patient": [f"P{k}" for k in who], "x": x, "y": y}, "y", hidden=(1,), n_jobs=1).summary()
    options = re.compile(r"\w=\w|--\w")
    assert len(options.findall(summary)) > 6
    told = " ".join(for_the_app(summary).split())
    assert not options.search(told)
    for finding in "inferred from the data", "-999 in 'y'", "repeated measures", "Choosing None as the groups":
        assert finding in told
