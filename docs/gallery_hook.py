"""The MkDocs hook that runs each script in examples/, and makes its page, its pictures and its notebook."""

import contextlib
import html
import io
import os
import re
import tempfile
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jupytext
from matplotlib import pyplot
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from nbformat import NotebookNode

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
MANUAL_LINK = re.compile(r"\[([^]]+)\]\(\.\./\.\./docs/([^)]+)\)")


def scripts(folder: str = "*") -> list[Path]:
    return sorted(EXAMPLES.glob(f"{folder}/*.py"))


def address(script: Path) -> str:
    return f"gallery/{script.parent.name}/{script.stem}"


def title(script: Path) -> str:
    return jupytext.read(script, fmt="py:percent").cells[0].source.splitlines()[0].removeprefix("# ")


def notebook(script: Path) -> str:
    """The script as a notebook. It travels without the manual, so links to that become plain words."""
    book = jupytext.reads(MANUAL_LINK.sub(r"\1", script.read_text("utf-8")), fmt="py:percent")
    book.metadata = NotebookNode(kernelspec=KERNEL)
    return jupytext.writes(book, fmt="ipynb")


def run(code: str, names: dict[str, Any], where: str) -> tuple[str, list[bytes]]:
    """What a cell prints, with its warnings, and what it draws."""
    pyplot.switch_backend("agg")
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings():
        warnings.showwarning = lambda message, kind, *_: print(textwrap.fill(f"{kind.__name__}: {message}", 110))
        warnings.filterwarnings("ignore", "FigureCanvasAgg is non-interactive")
        exec(compile(code, where, "exec"), names)
    pictures = []
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(picture := io.BytesIO(), format="png", dpi=100)
        pictures.append(picture.getvalue())
    pyplot.close("all")
    return printed.getvalue().rstrip(), pictures


def built(script: Path, running: bool) -> Iterator[tuple[str, str | bytes]]:
    """The ending and the content of each file that an example adds to the site."""
    name, parts, pictures, names = script.stem, [], [], {"__name__": "__main__"}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for number, cell in enumerate(jupytext.read(script, fmt="py:percent").cells, 1):
            if cell.cell_type == "markdown":
                parts.append(MANUAL_LINK.sub(r"[\1](../../\2)", cell.source))
                continue
            parts.append(f"```python\n{cell.source}\n```")
            printed, drawn = run(cell.source, names, f"{script}, cell {number}") if running else ("", [])
            if printed:
                parts.append(f'<pre class="printed">{html.escape(printed)}</pre>')
            for picture in drawn:
                pictures.append(picture)
                parts.append(f"![What the code above draws]({name}-{len(pictures)}.png)")
    parts.insert(1, f"Download the [notebook]({name}.ipynb){{download}} or the [script]({name}.py){{download}}.")
    yield from {".md": "\n\n".join(parts), ".ipynb": notebook(script), ".py": script.read_bytes()}.items()
    yield from ((f"-{number}.png", picture) for number, picture in enumerate(pictures, 1))


def on_config(config: MkDocsConfig) -> None:
    """Put the examples in the place of their folders in the navigation."""
    for entry in config.nav:
        for section in entry.get("Gallery", []) if isinstance(entry, dict) else []:
            if isinstance(section, dict):
                section.update({key: [f"{address(s)}.md" for s in scripts(folder)] for key, folder in section.items()})


def on_files(files: Files, config: MkDocsConfig) -> None:
    for script in scripts():
        for ending, content in built(script, running=os.environ.get("EXAMPLES", "") in address(script)):
            files.append(File.generated(config, address(script) + ending, content=content))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """A link to a script leads to its page, and a line with a link to a folder becomes its thumbnails."""

    def card(script: Path) -> str:
        first = f"{address(script)}-1.png"
        return f"[{f'![]({first})' if first in files.src_uris else ''}{title(script)}]({address(script)}.md)"

    markdown = re.sub(r"\]\(\.\./examples/(\w+/\w+)\.py\)", r"](gallery/\1.md)", markdown)
    return re.sub(
        r"(?m)^.*\]\(\.\./examples/(\w+)\).*$",
        lambda found: "\n".join([*map(card, scripts(found[1])), "{.thumbnails}"]),
        markdown,
    )
