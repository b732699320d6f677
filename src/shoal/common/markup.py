"""Pieces of a page. Every function escapes the text it is given."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

_STYLE = """
body{font:16px/1.5 system-ui,sans-serif;color:#1c2229;background:#fff;max-width:64rem;margin:0 auto;padding:1rem;
overflow-wrap:anywhere}
h1{font-size:1.6rem;line-height:1.25}h2{font-size:1.2rem;margin-top:2.2rem;border-bottom:1px solid #d5dae0}
.verdict{background:#eef5fa;border-left:5px solid #0072b2;padding:.2rem 1rem}
.verdict>p:first-child{font-size:1.15rem;font-weight:600}
.warning{background:#fdf3e7;border-left:5px solid #d55e00;padding:.6rem 1rem}
.scroll{overflow-x:auto;margin:1rem 0}table{border-collapse:collapse;font-variant-numeric:tabular-nums}
td,th{padding:.2rem .7rem;border-bottom:1px solid #e3e7eb;text-align:left;vertical-align:top;min-width:3.5rem}
.number{text-align:right;white-space:nowrap}
.figures{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,19rem),1fr));gap:1rem}
figure{margin:0}figure.wide{grid-column:1/-1}img{max-width:100%}figcaption{font-size:.88rem;color:#4b5560}
pre{background:#f4f6f8;padding:.8rem;white-space:pre-wrap;font-size:.85rem}
"""


def page(title: str, parts: Iterable[str]) -> str:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n<style>{_STYLE}</style></head>\n'
        f"<body>{element('h1', title)}\n" + "\n".join(parts) + "\n</body></html>\n"
    )


def element(tag: str, text: Any, style: str = "") -> str:
    return box(tag, [escape(str(text))], style)


def box(tag: str, parts: Iterable[str], style: str = "") -> str:
    """Around parts that are markup already."""
    attribute = f' class="{style}"' if style else ""
    return f"<{tag}{attribute}>{''.join(parts)}</{tag}>"


def table(rows: Sequence[Sequence[Any]], align: str) -> str:
    """The first row is the heading. `align` has a < or > for each column."""
    lines = (
        box(
            "tr",
            (
                element("td" if number else "th", cell, "number" if side == ">" else "")
                for cell, side in zip(row, align, strict=True)
            ),
        )
        for number, row in enumerate(rows)
    )
    return box("div", [box("table", lines)], "scroll")


def figure(draw: Callable[..., Any], caption: str, size: tuple[float, float] | None = None) -> str:
    """`draw(ax=...)` as an image, inside which nothing can run. A `size` makes it span the page."""
    import matplotlib
    from matplotlib.figure import Figure

    canvas, drawing = Figure(size or (4.2, 3.3), layout="constrained"), io.BytesIO()
    draw(ax=canvas.subplots())
    # The browser sets the text, so letters that Matplotlib's font lacks do no harm.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "shoal"}),
        warnings.catch_warnings(action="ignore"),
    ):
        canvas.savefig(drawing, format="svg", dpi=150, metadata={"Date": None})
    image = (
        f'<img alt="{escape(caption)}" src="data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}">'
    )
    return box("figure", [image, element("figcaption", caption)], "wide" if size else "")
