"""Completes numpydoc docstrings, so that what several of them share is written once."""

import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from shoal.common import glossary

Documented = TypeVar("Documented")
_SECTION = re.compile(r"^((?:Parameters|Attributes)\n-+\n)((?:.+\n?)+)", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*?)(?: : (.*?)(?:, default=.*)?)?$((?:\n .*)*)", re.MULTILINE)


def documented(*sources: Any) -> Callable[[Documented], Documented]:
    """Under Parameters and Attributes, a line of bare names stands for their entries, and defaults are filled in.

    An entry is looked for in the docstrings of the base classes, then in those of `sources`, then in the glossary.
    """

    def decorate(target: Any) -> Any:
        if not target.__doc__:  # python -OO
            return target
        known: dict[str, tuple[str, str]] = {}
        for source in reversed([*getattr(target, "__mro__", ()), *sources, glossary]):
            known |= entries_of(source.__doc__ or "")
        text = inspect.cleandoc(target.__doc__)
        known |= entries_of(text)
        parameters = inspect.signature(target).parameters.values()
        defaults = {each.name: f", default={each.default!r}" for each in parameters if each.default is not each.empty}

        def written(name: str) -> str:
            kind, meaning = known[name]
            return f"{name} : {kind}" + defaults.get(name, "").replace("'", '"') + meaning

        def entry(found: re.Match[str]) -> str:
            return "\n".join(map(written, found[1].rstrip(",").split(", ")))

        target.__doc__ = _SECTION.sub(lambda section: section[1] + _ENTRY.sub(entry, section[2]), text)
        return target

    return decorate


@cache
def entries_of(docstring: str) -> dict[str, tuple[str, str]]:
    """The type and the meaning of each parameter and attribute that is written out."""
    bodies = "\n".join(body for _, body in _SECTION.findall(inspect.cleandoc(docstring)))
    return {name: (kind, meaning) for name, kind, meaning in _ENTRY.findall(bodies) if kind}
