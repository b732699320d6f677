import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import assert_matches

import shoal
from shoal.cli import main

U = np.random.default_rng(0).normal(size=200)
LOG = pd.DataFrame({"time": np.arange(200) / 10, "valve": U, "<b>level": lfilter([0, 1], [1, -0.7], U)})
IDENTIFY = "identify log.csv --input Valve --output <b>level --set hidden=() -o m.shoal"


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, frame):
        frame.to_csv("log.csv", index=False)
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        return ending.value.code or capfd.readouterr().out

    return run


def test_identify_simulate_and_forecast(run):
    facts = json.loads(run(f"{IDENTIFY} --json --report r.html", LOG.drop(range(80, 90))))
    assert facts["held_out"]["free_run"]["model"][0] < 1e-5  # so the lags did not reach across the gap
    assert Path("r.html").read_text().count("<img") == 4
    assert "<b>" not in Path("r.html").read_text()
    run("simulate m.shoal log.csv -o out.csv --start 5", LOG)
    assert_matches(pd.read_csv("out.csv").iloc[:, 0], LOG["<b>level"], 1e-5)
    future = LOG.assign(**{"<b>level": LOG["<b>level"][:190]})
    assert_matches(
        [row["forecast_<b>level"] for row in json.loads(run("forecast m.shoal log.csv --json", future))],
        LOG["<b>level"][190:],
        1e-5,
    )
    run("forecast log.csv --output y --steps 6 -o out.csv", pd.DataFrame({"y": np.sin(np.arange(120) / 2)}))
    assert_matches(shoal.read_table("out.csv").forecast_y, np.sin(np.arange(120, 126) / 2), 1e-3)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LOG.iloc[[0, 2, 1, *range(3, 200)]], "column 'time', row 4 is not after"),
        (LOG.assign(time=LOG.time + 0.04 * (LOG.index > 9)), "row 12 is 1.40 times the usual"),
        (LOG.head(2), "longer"),
    ],
)
def test_bad_time_is_named(run, frame, message):
    assert message in run(IDENTIFY, frame)
