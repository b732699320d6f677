"""The levels of a text column, where "Male" and "male " are one."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, suggest
from shoal.tables.reading.spelling import BOOLEANS, folded, spelled, tidy


def categorical(codes: Indices, words: list[str]) -> pd.Categorical:
    """Each level takes its commonest spelling. Levels are sorted."""
    spellings: dict[str, dict[str, int]] = defaultdict(dict)
    for word, rows in zip(words, np.bincount(codes + 1, minlength=len(words) + 1)[1:].tolist(), strict=True):
        counts = spellings[folded(word)]
        counts[word] = counts.get(word, 0) + rows
    are_truths = spellings.keys() <= BOOLEANS.keys()
    level_of: dict[str, str] = {}
    for key, counts in spellings.items():
        usual, *others = sorted(counts, key=lambda word: (-counts[word], word))
        # In short codes case can carry meaning, as in the genotypes AA, Aa and aa. Slips are rare; those are not.
        meant = len(key) <= 2 and others and counts[others[0]] >= max(5, counts[usual] / 4) and not are_truths
        level_of |= {word: word if meant else usual for word in counts}
    levels = sorted(set(level_of.values()))
    place = {level: number for number, level in enumerate(levels)}
    return pd.Categorical.from_codes(np.array([place[level_of[word]] for word in words] + [-1])[codes], levels)


def in_order(values: pd.Categorical, levels: Sequence[object], place: Callable[[int], str]) -> pd.Categorical:
    names = [tidy(spelled(level)) for level in levels]
    if isinstance(levels, str) or len(set(names)) < len(names):
        raise ParameterError(f"An order must list each level once, lowest first, not {levels!r}.")
    codes = match_levels(values, names)
    if (codes == -2).any():
        row = int((codes == -2).argmax())
        raise DataError(f"{values[row]!r} in {place(row)} is not in the given order. {suggest(values[row], names)}")
    own = dict(zip(codes.tolist(), values, strict=True))  # the data's spelling, where it has the level
    return pd.Categorical.from_codes(codes, [spelled(own.get(k, name)) for k, name in enumerate(names)], ordered=True)


def level_names(values: pd.Categorical) -> list[str]:
    return [tidy(spelled(level)) for level in values.categories.tolist()]


def match_levels(values: pd.Categorical, known: Sequence[str]) -> Indices:
    """Each value's place among the `known` levels; −1 for a gap and −2 for an unseen level."""
    places = {_loosely(level): place for place, level in enumerate(known)}
    exact = {level: place for place, level in enumerate(known)}
    found = [exact[name] if name in exact else places.get(_loosely(name), -2) for name in level_names(values)]
    return np.array([*found, -1])[values.codes]


def _loosely(level: str) -> str | float:
    """A code that is a number matches however it is written: 7, 7.0 or 007."""
    try:
        return float(level)
    except ValueError:
        return folded(level)


def numbers_as_levels(values: Array) -> pd.Categorical:
    codes, levels = pd.factorize(values, sort=True)
    return pd.Categorical.from_codes(codes, levels)
