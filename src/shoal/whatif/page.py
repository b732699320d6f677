"""The page around a model's JavaScript."""

import base64
import hashlib
import json
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any

from shoal import __version__
from shoal.common.errors import ParameterError
from shoal.common.registry import purpose_of
from shoal.tables.encoding.codings import LevelCoding
from shoal.tables.encoding.response import plain_response
from shoal.tables.model import TableModel
from shoal.validation.summary import how_scored, score_columns, score_rows, verdict

ASSETS = files("shoal.whatif") / "assets"
MOST_INPUTS = 500
_START = """
whatIf({{ INPUTS, OUTPUTS, STATUSES, assess, CLASSES: typeof CLASSES === "undefined" ? null : CLASSES,
    LEVEL: typeof LEVEL === "undefined" ? null : LEVEL }}, {facts});
"""


def menus_of(model: Any) -> dict[str, list[Any]]:
    """The levels of each column that counts as a category, even if it holds numbers."""
    variables = model.encoding.variables if isinstance(model, TableModel) else ()
    return {
        name: list(each.coding.levels)
        for each in variables
        if isinstance(each.coding, LevelCoding)
        and not model.encoding.is_continuous(name := next(each.expression.columns()))
    }


def score_facts(model: Any) -> dict[str, Any]:
    """Without the model's notes and remarks, which may quote cells."""
    task, held = model.model_.task, model.model_.held_out
    response = model.response if isinstance(model, TableModel) else plain_response(task)
    facts = {"targets": list(response.names), "verdict": "The model has no held-out score.", "scores": []}
    if not held:
        return facts | {"method": "Evaluate it on rows that it was not trained on."}
    return facts | {
        "verdict": verdict(held),
        "method": how_scored(held),
        "scores": score_rows(score_columns(held), list(response.spellings) or response.names, exclusive=task.exclusive),
    }


def check_predicts(model: Any) -> None:
    if purpose_of(model) != "target":
        raise ParameterError("A what-if page is for a model that predicts a target from a row. Export this one as .js.")
    if (size := len(model.encoding.kinds) if isinstance(model, TableModel) else model.model_.n_inputs) > MOST_INPUTS:
        raise ParameterError(f"A what-if page takes up to {MOST_INPUTS} inputs, not {size:,}. Fit to fewer columns.")


def page_source(model: Any, module: str, notes: Sequence[str]) -> str:
    """`module` is the model's JavaScript export. The page may run its own two scripts, and load nothing."""
    facts = score_facts(model)
    facts |= {"menus": list(menus_of(model).items()), "notes": notes, "version": __version__}
    facts["key"] = _digest(module)  # under which a tab keeps its settings
    own, style = (
        "\n".join((ASSETS / name).read_text("utf-8") for name in names)
        for names in [
            ("elements.js", "inputs.js", "profiles.js", "contour.js", "pins.js", "page.js"),
            ("theme.css", "page.css"),
        ]
    )
    module += _START.format(facts=json.dumps(facts, default=str).replace("<", "\\u003c"))
    scripts = " ".join(f"'sha256-{_digest(text)}'" for text in (own, module))
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {scripts}"
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f'<meta name="generator" content="A what-if page, exported by Shoal {__version__}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">\n'
        f"<title>What if: {escape(' and '.join(facts['targets']))}</title>\n<style>{style}</style></head>\n"
        "<body><noscript>This page computes its answers with JavaScript. Open it in a browser.</noscript>\n"
        f'<script>{own}</script>\n<script type="module">{module}</script>\n</body></html>\n'
    )


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
