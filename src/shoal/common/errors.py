"""Shoal's errors and warnings. Each message names the place and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import SupportsFloat


class ShoalError(ValueError):
    """A mistake that the user can put right. The command prints it without a traceback."""


class DataError(ShoalError):
    """The data cannot be used as it is."""


class ParameterError(ShoalError):
    """A parameter is unknown, out of range or at odds with another."""


class ModelFileError(ShoalError):
    """A model file cannot be read or written."""


class ShoalWarning(UserWarning):
    """The result is usable, but something about it needs a look."""


def suggest(word: object, choices: Iterable[object]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or else lists the choices."""
    names = {str(choice).casefold(): str(choice) for choice in choices}
    if nearest := get_close_matches(str(word).casefold(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from {listing(names.values(), 20)}."


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, quoted, and a count of the rest."""
    names = [repr(str(item)) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def count(number: SupportsFloat, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    plural = "es" if noun.endswith(("s", "tch", "nch", "rch")) else "s"
    return f"{float(number):,.0f} {noun}{'' if number == 1 else plural}"
