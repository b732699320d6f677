import base64
import html
import re
import shlex
import shutil

import numpy as np
import pytest
from support import plants

import shoal
from shoal.cli import main

NAMES = {
    "dose": "<script>alert(1)</script>",
    "share": "coût $x$ \"a\" 'b'",
    "soil": "long" * 50,
    "height": "</title><b>y",
}
FRAME = plants().rename(columns=NAMES)


def report_text(model, path, *data):
    shoal.report(model, path, *data)
    return html.unescape(re.sub("<[^>]*>", " ", path.read_text()))


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, target = tmp_path_factory.mktemp("pages"), NAMES["height"]
    labels = np.array(["<img src=x>", "$5", "é" * 200])[np.digitize(FRAME[target], [5, 6])]
    shoal.report(shoal.fit(FRAME, target, max_iter=10), folder / "numbers.html")
    shoal.report(shoal.fit(FRAME.assign(**{target: labels}), target, hidden=(2,)), folder / "classes.html")
    return sorted(folder.iterdir())


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_pages_are_clean_in_a_browser(pages):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path in pages:
            for width in 1280, 360:
                page, events = browser.new_page(viewport={"width": width, "height": 800}), []
                for event in "console", "pageerror", "dialog", "request":
                    page.on(event, lambda what, events=events: events.append(getattr(what, "url", str(what))))
                page.goto(path.as_uri())
                assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert (
                    page.evaluate("[...document.images].filter(image => image.naturalWidth).length")
                    == path.read_text().count("<img")
                    > 10
                )
                assert all(name in page.inner_text("body") for name in NAMES.values())


def test_names_are_text_in_the_page_and_its_pictures(pages):
    for path in pages:
        pictures = "".join(base64.b64decode(data).decode() for data in re.findall('base64,([^"]*)', path.read_text()))
        assert "<script" not in path.read_text() + pictures
        assert "&lt;script&gt;" in pictures
        assert "coût $x$" in pictures


def test_noise_gets_a_plain_verdict(tmp_path):
    text = report_text(
        shoal.fit(plants().assign(height=np.random.default_rng(1).normal(size=120)), "height"), tmp_path / "r.html"
    )
    assert "The model is no better than a constant." in text
    assert "comes from held-out predictions" in text
    assert re.search(r"intervals.*covered 9\d\.\d%", text)


def test_a_loaded_model_never_passes_training_rows_off_as_new(tmp_path):
    model, path = shoal.fit(plants(), "height", hidden=(2,)), tmp_path / "r.html"
    shoal.save(model, tmp_path / "m.shoal")
    loaded = shoal.load(tmp_path / "m.shoal")
    assert "No held-out rows are available" in report_text(loaded, path)
    assert report_text(loaded, path, plants().iloc[::-1]) == report_text(model, path)
    assert "50 rows given for this report" in report_text(loaded, path, plants(50, seed=1))


def test_the_reports_command_fits_the_same_model(tmp_path, monkeypatch):
    def run(arguments):
        with pytest.raises(SystemExit, match="0"):
            main(arguments)

    monkeypatch.chdir(tmp_path)
    frame = plants().assign(
        **{"it's (x) & ~*": lambda rows: np.array(["low", "mid", "high"])[np.digitize(rows.height, [5, 6])]}
    )
    frame.drop(columns="height").to_csv("my data.csv", index=False)
    settings = [
        "--order",
        "it's (x) & ~*=low,mid,high",
        "--set",
        "hidden=2,2",
        "--set",
        "trainer=rprop+",
        "--set",
        "max_iter=30",
    ]
    run(["fit", "my data.csv", "it's (x) & ~*", *settings, "-o", "a.shoal", "--report", "a.html"])
    command = html.unescape(re.search("<pre>(shoal fit.*)</pre>", (tmp_path / "a.html").read_text())[1])
    run([*shlex.split(command)[1:], "-o", "b.shoal"])
    first, second = shoal.load("a.shoal"), shoal.load("b.shoal")
    assert (type(first.estimator), first.classes_.tolist()) == (shoal.MLPOrdinal, ["low", "mid", "high"])
    assert (first.predict_proba(frame) == second.predict_proba(frame)).all()


def test_a_notebook_shows_the_scores_and_other_models_report_too(tmp_path):
    model = shoal.fit(FRAME.assign(**{NAMES["height"]: FRAME[NAMES["height"]] > 5.3}), NAMES["height"], "perceptron")
    assert "Accuracy" in model._repr_html_()
    assert "<script" not in model._repr_html_()
    assert "perceptron did not separate" in report_text(model, tmp_path / "r.html")
