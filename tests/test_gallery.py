"""The examples themselves are run by `mkdocs build`. These tests are of the hook that does it."""

import json
import runpy
from pathlib import Path

import pytest

pytest.importorskip("mkdocs")
pytest.importorskip("jupytext")
HOOK = runpy.run_path(str(Path(__file__).parent.parent / "docs" / "gallery_hook.py"))
SCRIPT = """# %% [markdown]
# # Squares
#
# See [networks](../../docs/mlp.md).

# %%
import pathlib, warnings
import matplotlib.pyplot as plt
side = 7
pathlib.Path("left.txt").touch()

# %%
print(side**2, "<b>")
warnings.warn("mind this")
plt.plot([1, 4, 9])
plt.show()
"""


def built(folder, text):
    (script := folder / "squares.py").write_text(text)
    return dict(HOOK["built"](script, running=True))


@pytest.mark.filterwarnings("default")
def test_an_example_becomes_a_page_a_picture_and_a_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = built(tmp_path, SCRIPT)
    assert ">49 &lt;b&gt;\nUserWarning: mind this</pre>" in files[".md"]
    assert "(squares-1.png)" in files[".md"] and "[networks](../../mlp.md)" in files[".md"]
    assert files["-1.png"].startswith(b"\x89PNG")
    cells = json.loads(files[".ipynb"])["cells"]
    assert [cell["cell_type"] for cell in cells] == ["markdown", "code", "code"]
    assert cells[0]["source"][-1] == "See networks."
    assert not (tmp_path / "left.txt").exists()


def test_a_failing_example_stops_the_build(tmp_path):
    with pytest.raises(ZeroDivisionError):
        built(tmp_path, "# %% [markdown]\n# # Fails\n\n# %%\n1 / 0\n")


@pytest.mark.parametrize("script", HOOK["scripts"](), ids=lambda script: script.stem)
def test_each_example_opens_with_its_title(script):
    assert script.read_text("utf-8").startswith("# %% [markdown]\n# # ")
