import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from support import assert_matches, plants

import shoal
from shoal.cli import main
from shoal.tables.reading import sources
from shoal.workflow import predicting


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Runs the command in a folder that holds plants.csv and m.shoal. Returns its output, or else its error."""
    monkeypatch.chdir(tmp_path)
    plants().to_csv("plants.csv", index=False)
    shoal.save(shoal.fit("plants.csv", "height", hidden=(3,), validate=False), "m.shoal")

    def run(line, *more, fails=False):
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), *more])
        assert bool(ending.value.code) == fails
        return str(ending.value.code) if fails else capfd.readouterr().out

    return run


@pytest.mark.parametrize("name", ["reactor.csv", "diabetes.csv", "sales.csv", "mine.csv"])
def test_each_example_suggests_a_command_that_works(name, run, capfd):
    with pytest.raises(SystemExit):
        main(["example", name])
    line = capfd.readouterr().err.split("Try: shoal ")[1]
    assert ("cultivar" in line) == (name == "mine.csv")
    assert run(line + " --set hidden=2")


def test_the_main_job(run):
    run("example wine.csv")
    assert "Held-out score" in run("fit wine.csv cultivar -o wine.shoal")
    facts = json.loads(run("show wine.shoal --json"))
    assert facts["held_out"]["model"]["accuracy"] > 0.95
    run("predict wine.shoal wine.csv -o out.csv --keep cultivar")
    out = pd.read_csv("out.csv")
    assert list(out) == ["cultivar", "predicted_cultivar", *(f"probability_{label}" for label in "ABC"), "novelty"]
    accuracy = json.loads(run("evaluate wine.shoal wine.csv --json"))["accuracy"]
    assert accuracy == pytest.approx((out.cultivar == out.predicted_cultivar).mean())
    assert "Recall of B" in run("evaluate wine.shoal wine.csv")


def test_settings_reach_the_estimator(run):
    facts = json.loads(
        run("fit plants.csv --set hidden=3,2 --set skip=true --set trainer=rprop+ --json", "height ~ dose")
    )
    assert [facts["parameters"][name] for name in ("hidden", "skip", "trainer")] == [[3, 2], True, "rprop+"]
    assert "perceptron" in run("models")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.xlsx", "out.parquet"])
def test_predictions_stream_in_order_to_every_format(run, name, monkeypatch):
    monkeypatch.setattr(sources, "_BLOCK", 500)
    monkeypatch.setattr(predicting, "_BATCH_ROWS", 20)
    run(f"predict m.shoal plants.csv --interval 0.9 --keep dose -o {name}")
    out, model = shoal.read_table(name), shoal.load("m.shoal")
    assert_matches(out.dose, plants().dose)
    assert_matches(out.predicted_height, model.predict(plants()))
    assert_matches(out[["lower_height", "upper_height"]], model.predict_interval(plants(), 0.9))
    assert_matches(
        [row["predicted_height"] for row in json.loads(run("predict m.shoal plants.csv --json"))], out.predicted_height
    )


def test_labels_are_spelled_as_in_the_data(run):
    for low, high in ("FALSE", "TRUE"), ("01", "02"), ("N", "Y"):
        Path("t.csv").write_text("x,y\n" + "".join(f"{k},{high if k > 9 else low}\n" for k in range(20)))
        run("fit t.csv y -o t.shoal --model perceptron")
        lines = run("predict t.shoal t.csv").split()
        assert [line.split(",")[0] for line in lines] == ["predicted_y", *[low] * 10, *[high] * 10]


def test_text_that_a_spreadsheet_would_run_stays_text(run):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "{=A1}", "-2.5", 'a "b", c']
    plants(6).assign(**{"=note": notes}).to_csv("new.csv", index=False)
    for name in "out.csv", "out.xlsx":
        run(f"predict m.shoal new.csv --keep =note -o {name}")
    assert pd.read_csv("out.csv")["'=note"].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", *notes[3:]]
    assert shoal.read_table("out.csv")["=note"].tolist() == notes
    cells = openpyxl.load_workbook("out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=note", *notes]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv height", "absent.csv: No such file"),
        ("fit plants.csv hieght", "Did you mean 'height'"),
        ("fit plants.csv height --set hiden=3", "Did you mean 'hidden'"),
        ("fit plants.csv height --set hidden", "NAME=VALUE"),
        ("fit plants.csv height --model mpl", "Did you mean 'mlp'"),
        ("fit plants.csv height -o nowhere/m.shoal", "folder that does not exist"),
        ("fit plants.csv height -o ./plants.csv", "would be overwritten"),
        ("predict m.shoal plants.csv -o plants.csv", "would be overwritten"),
        ("predict m.shoal plants.csv -o m.shoal", "would be overwritten"),
        ("predict m.shoal plants.csv --interval 95", "below 1"),
        ("predict plants.csv m.shoal", "not a Shoal model file"),
        ("example plants.csv", "would be overwritten"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(run, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_nothing_heavy_and_errors_exit_with_1():
    command = [sys.executable, "-X", "importtime", "-m", "shoal"]
    helped = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    assert "predict" in helped.stdout
    assert "numpy" not in helped.stderr
    failed = subprocess.run([*command, "show", "absent.shoal"], capture_output=True, text=True)
    assert failed.returncode == 1
    assert "Traceback" not in failed.stderr
