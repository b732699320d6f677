"""Each job of the app, in a browser."""

import shlex
import zipfile

import numpy as np
import pandas as pd
import pytest
from browsing import HEAT, SITE, SIZE, User, runs

import shoal
from shoal.app import tabs
from shoal.app.examples import EXAMPLES
from shoal.app.serving import running
from shoal.cli import main

pytestmark = pytest.mark.xdist_group("app")
WAYS = pytest.mark.parametrize("width", [1280, 360], ids=["laptop-mouse", "phone-keyboard"])


@pytest.fixture(scope="module")
def app():
    with running() as guard:
        yield guard


@pytest.fixture
def visit(browser, app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shoal.runtime.helpers.cores", lambda: 1)
    context = browser.new_context()

    def visit(width=1280):
        user = User(context.new_page(), app.address, by_keyboard=width < 400)
        user.page.set_viewport_size({"width": width, "height": 800})
        user.page.goto(app.address)
        user.sees("Start with a table")
        return user

    yield visit
    context.close()


def repeat(script):
    for line in script.read_text("utf-8").splitlines():
        with pytest.raises(SystemExit, match=r"^0$"):
            main(shlex.split(line)[1:])


@WAYS
@pytest.mark.filterwarnings("ignore:Some predictions are less")
def test_from_a_file_to_predictions(visit, tmp_path, width, capsys):
    table = runs().assign(day=[f"0{k % 9 + 1}/03/2024" for k in range(60)], batch=np.arange(60) // 3)
    table = table.assign(weight=np.random.default_rng(0).uniform(1, 2, 60), **{HEAT: ["broken", *table[HEAT][1:]]})
    table.to_csv("runs.csv", index=False)
    runs(5, seed=1).drop(columns="made").assign(**{SIZE: [2, 3, "lost", 5, 6]}).to_csv("new.csv", index=False)
    user, got = visit(width), tmp_path / "got"
    page = user.page

    user.upload("#table", "runs.csv")
    user.sees("Which comes first in day")
    user.press("button:text-is('The day')")
    user.sees("2024-03-01 to 2024-03-09")
    user.press("button:text-is('A missing value')")
    user.sees("1 missing")
    user.select("#kind-5", "Category or text")
    user.sees("20 levels")

    user.press("#next")
    user.select("#target", "made")
    user.press("#left_out-3", "Space")
    user.press("#roles")
    user.select("#groups", "batch")
    user.select("#time", "None")
    user.select("#sample_weight", "weight")
    user.press("#effort-default", "ArrowLeft") if user.by_keyboard else user.press("#effort-quick")
    user.sees(SIZE)
    user.press("#fit")
    read = {"dayfirst": True, "missing": {HEAT: ["broken"]}, "types": {"batch": "text"}}
    roles = {"groups": "batch", "time": False, "sample_weight": "weight"}
    user.sees("Held-out scores")
    model = shoal.fit("runs.csv", "made ~ . - day", read=read, effort="quick", **roles)
    assert page.inner_text(".score b") == f"{model.held_out_.model['rmse']:#.4g}"

    for screen, words in ("report", "Predicting made"), ("what_if", "What if: made"):
        user.press(f"#nav-{screen}")
        user.frame = page.wait_for_selector(f"iframe[src*={screen}]").content_frame()
        user.sees(words)
        if screen == "what_if":
            user.type("#input-0", 4)
            row = {
                SIZE: [4],
                HEAT: [float(user.frame.input_value("#input-1"))],
                SITE: [user.frame.input_value("#input-2")],
            }
            assert user.answers() == pytest.approx(model.predict(pd.DataFrame(row)))
        user.frame = page

    user.press("#nav-best")
    user.select("#output-0", "As high as possible")
    user.select("#input-1", "Between")
    user.type("#input-1-high", "150,0")
    user.select("#input-2", "Fixed at")
    user.select("#input-2-value", "south")
    user.type("#n", 1)
    goals = {"n": 1, "maximize": "made", "bounds": {HEAT: (None, 150)}, "fixed": {SITE: "south"}}
    for function, words in ("optimize", "The best settings found"), ("suggest", "The runs to make next"):
        user.press(f"#{function}")
        user.sees(words)
        found, wanted = pd.read_csv(user.download("#result button", got)), getattr(shoal, function)(model, **goals)
        assert found[[SIZE, HEAT, "predicted_made"]].to_numpy() == pytest.approx(
            wanted[[SIZE, HEAT, "predicted_made"]].to_numpy()
        )

    user.press("#nav-predict")
    user.upload("#rows", "new.csv")
    user.sees("What is “lost”")
    user.press("button:text-is('A missing value')")
    user.sees("5 predictions for new.csv")
    with pytest.warns(shoal.ShoalWarning):
        wanted = model.predict_interval("new.csv", missing={SIZE: ["lost"]})
    for suffix in "csv", "xlsx":
        found = shoal.read_table(user.download(f"[id='get-predictions.{suffix}']", got), types={SIZE: "text"})
        assert found[["lower_made", "upper_made"]].to_numpy() == pytest.approx(wanted)
    assert page.inner_text("#result td:nth-child(2)") == f"{wanted[0, 0]:.5g}"

    user.press("#nav-download")
    user.sees("Commands that repeat it all")
    names = ["model.shoal", "what-if.html", "model.c", "repeat.sh", "repeat.py"]
    saved, what_if, c, commands, python = (user.download(f"[id='get-{name}']", got) for name in names)
    assert shoal.load(saved).predict(runs()) == pytest.approx(model.predict(runs()))
    assert zipfile.ZipFile(c).namelist() == ["model.c", "model.h"]
    user.sees("shoal export model.shoal model.c")
    if user.by_keyboard:
        exec(python.read_text("utf-8"), {})
        assert str(wanted) in capsys.readouterr().out
    else:
        repeat(commands)
        assert (tmp_path / "predictions.csv").read_bytes() == (got / "predictions.csv").read_bytes()
        for name in "best-settings.csv", "next-runs.csv":
            assert pd.read_csv(name).predicted_made[0] == pytest.approx(
                pd.read_csv(got / name).predicted_made[0], rel=1e-3
            )
    assert (tmp_path / "what-if.html").read_bytes() == what_if.read_bytes()


@WAYS
def test_a_series_and_saved_models(visit, tmp_path, width, capsys):
    user, got = visit(width), tmp_path / "got"
    user.press("[id='example-sales.csv']")
    user.sees("72 rows")
    user.press("#to-forecast")
    user.type("#steps", 6)
    user.press("#forecast")
    user.sees("The next 6 steps")
    found = pd.read_csv(user.download("[id='get-forecast.csv']", got))
    sales = EXAMPLES["sales.csv"].make().set_index("month").sales
    assert found.forecast_sales.to_numpy() == pytest.approx(shoal.NARX().fit(None, sales).forecast(sales, steps=6))
    assert found.time[0] == "2025-01-01"
    user.press("#nav-download")
    user.download("#get-table", tmp_path)
    series = user.download("[id='get-series.shoal']", got)
    repeat(user.download("[id='get-repeat.sh']", got))
    assert (tmp_path / "forecast.csv").read_bytes() == (got / "forecast.csv").read_bytes()
    exec(user.download("[id='get-repeat.py']", got).read_text(), {})
    assert f"{found.forecast_sales[5]:.6f}" in capsys.readouterr().out

    user.press("#nav-data")
    user.upload("#open", series)
    user.sees("Steps ahead")
    assert user.page.input_value("#series") == "sales, by series.shoal"
    user.type("#steps", 3)
    user.press("#forecast")
    user.sees("The next 3 steps")
    pd.testing.assert_frame_equal(pd.read_csv(user.download("[id='get-forecast.csv']", got)), found[:3], rtol=1e-12)

    shoal.save(model := shoal.fit(runs(), SITE, "pnn"), "sites.shoal")
    runs(4, seed=2).to_csv("new.csv", index=False, sep=";", decimal=",")
    user.press("#nav-data")
    user.upload("#open", "sites.shoal")
    user.sees(model.describe_task())
    user.press("#nav-predict")
    user.upload("#rows", "sales.csv")
    user.sees("sales.csv lacks 3 of the model's inputs")
    user.upload("#rows", "new.csv")
    user.sees("4 predictions")
    kept = pd.read_csv(user.download("[id='get-predictions.csv']", got))
    assert kept.made.to_numpy() == pytest.approx(runs(4, seed=2).made)
    assert user.page.locator("#result td:first-child").all_inner_texts() == model.predict("new.csv").tolist()
    user.press("#nav-download")
    user.press("[id='get-what-if.html']")
    user.sees("keeps training rows")
    user.sees("shoal forecast")
    user.press("#nav-data")
    user.upload("#table", "new.csv")
    user.sees("4 rows")
    user.press("#nav-download")
    user.sees("shoal predict")
    assert "shoal forecast" not in user.page.inner_text("main")


def test_stop_keeps_the_best_so_far_also_after_a_reload(visit, tmp_path, monkeypatch):
    def held_up(job, stage, done=0, total=0, hear=tabs.Job.hear):
        hear(job, stage, done, total)
        assert stage != "Training the ensemble" or job.stop.wait(60)

    monkeypatch.setattr(tabs.Job, "hear", held_up)
    user = visit(360)
    user.press("[id='example-reactor.csv']")
    user.sees("120 rows")
    user.press("#next")
    user.press("#fit")
    user.page.get_by_text("Training the ensemble · 1 of").wait_for()
    user.page.reload()
    user.press("#stop")
    user.sees("The fit was stopped")
    user.press("#nav-download")
    model = shoal.load(user.download("[id='get-model.shoal']", tmp_path))
    user.sees("the model and its results will differ")
    assert model.stop_reason_ == "interrupted"
    assert min(model.evaluate(EXAMPLES["reactor.csv"].make())["r2"]) > 0.8


def test_a_bad_file_a_reload_and_other_tabs_lose_and_mix_nothing(visit, app, tmp_path):
    user, other = visit(), visit()
    page = user.page
    dropped = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'runs.csv')); return data; }",
        runs().to_csv(index=False),
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    user.sees("60 rows")
    user.select("#kind-1", "Category or text")
    user.sees("60 levels")
    user.press("#next")
    user.select("#target", "made")
    user.press("#left_out-0")
    other.press("[id='example-wine.csv']")
    other.sees("178 rows")

    user.press("#nav-data")
    for name, read in ("bad.csv", shoal.read_table), ("bad.xlsx", shoal.read_table), ("bad.shoal", shoal.load):
        (tmp_path / name).write_text("a,b\n1,2\n3,4\n5,6\n1,2,3,4\n7,8\n")
        with pytest.raises(shoal.ShoalError) as refusal:
            read(name)
        user.upload("#table", name)
        user.sees(str(refusal.value))
        assert page.inner_text("[role=alert] p") == str(refusal.value)
    user.press("#dismiss")
    page.wait_for_selector("[role=alert]", state="detached")
    page.reload()
    user.sees("60 levels")
    user.press("#nav-fit")
    assert page.input_value("#target") == "made"
    assert [page.is_checked(f"#left_out-{k}") for k in range(3)] == [False, True, True]

    with page.context.expect_page() as duplicate:  # which inherits the storage
        page.evaluate("open(location.href)")
    duplicate.value.get_by_text("No table yet").wait_for()
    other.page.reload()
    other.sees("178 rows")
    assert "runs.csv" not in other.page.inner_text("body")
