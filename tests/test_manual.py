import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

from shoal.cli import main
from shoal.common import registry

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "MODELS", "TASKS", "REGISTERED":
        monkeypatch.setattr(registry, name, dict(getattr(registry, name)))
    pyplot.switch_backend("agg")
    text, names = page.read_text(), {"__name__": "manual"}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"(?m)(?:^|/bin/)shoal ([^&\n]*)", code) if language == "sh" else ():
            with pytest.raises(SystemExit, match=r"^0$"):
                main(shlex.split(line))
    pyplot.close("all")
    for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", re.sub(r"(?s)```.*?```", "", text)):
        linked = page.parent / target
        assert linked.exists()
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"#+ (.*)", linked.read_text())
        ]


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"::: (shoal\.\S+)\.(\w+)", (ROOT / "docs" / "api.md").read_text())
    assert {name: module for module, name in listed} == registry.PUBLIC


STANDARD_TERMS = {
    "mlp.md": "ensemble, stacking, regularization, early stopping, learning rate, prediction interval, conformal, "
    "extrapolation, standardization, hyperparameter",
    "tables.md": "one-hot, missing value, imputation, target encoding, leakage",
    "validation.md": "cross-validation, outlier, repeated measures",
    "explain.md": "feature importance, marginal effects, shapley",
    "knowledge.md": "class imbalance, monotonic",
}


@pytest.mark.parametrize("name", STANDARD_TERMS)
def test_a_search_for_a_standard_term_finds_the_page_that_explains_it(name):
    text = " ".join((ROOT / "docs" / name).read_text().lower().split())
    assert [term for term in STANDARD_TERMS[name].split(", ") if term not in text] == []
