"""The levels of a text column, where "Male" and "male " are one."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, suggest
from shoal.tables.reading.spelling import BOOLEANS, folded, level_key, spelled, tidy

Spellings = dict[str, dict[str, int]]  # by folded level, the rows that each of its spellings has
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1 ?){1,8}")
_REGIONS = {"EU", "AS", "AF", "SA", "OC", "AN", "AP", "LA", "ME", "EMEA", "APAC", "APJ", "LATAM", "MEA", "ANZ", "ROW"}
_COUNTRIES = {
    "US",
    "GB",
    "UK",
    "FR",
    "IT",
    "ES",
    "CH",
    "JP",
    "CN",
    "BR",
    "AU",
    "ZA",
    "ZM",
    "ZW",
    "BW",
    "KE",
    "NG",
    "AO",
}


def plain_levels(cells: Any, gaps: Collection[str]) -> pd.Categorical | None:
    """A short cut for the usual column: None unless each level has one spelling, which needs no tidying."""
    coded = pc.dictionary_encode(cells).combine_chunks()
    words = coded.dictionary
    is_tidy = pc.all(pc.match_substring_regex(words, r"^([!-&(-~]( ?[!-~])*)?$")).as_py()
    if not is_tidy or pc.any(pc.or_(pc.ends_with(words, "."), pc.equal(words, "NA"))).as_py():
        return None
    if len(pc.ascii_lower(words).unique()) < len(words):
        return None
    order = pc.sort_indices(words).to_numpy()
    order = order[~pc.is_in(words, pa.array(list(gaps))).to_numpy(zero_copy_only=False)[order]]
    places = np.full(len(words), -1)
    places[order] = np.arange(len(order))
    return pd.Categorical.from_codes(places[coded.indices.to_numpy()], words.take(order).to_pandas())


def spellings_of(codes: Indices, words: list[str]) -> Spellings:
    spellings: Spellings = defaultdict(dict)
    for word, rows in zip(words, np.bincount(codes + 1, minlength=len(words) + 1)[1:].tolist(), strict=True):
        counts = spellings[folded(word)]
        counts[word] = counts.get(word, 0) + rows
    return spellings


def cased_levels(spellings: Spellings) -> list[str]:
    """The short codes in which letter case carries meaning, as in the genotypes AA, Aa and aa."""
    several = {key: sorted(counts.values()) for key, counts in spellings.items() if len(counts) > 1}
    if spellings.keys() <= BOOLEANS.keys():
        return []
    mixed = any(word not in (word.lower(), word.upper()) for key in several for word in spellings[key])
    if mixed and all(map(_GENOTYPE.fullmatch, spellings)):
        return sorted(several)
    short = {key: rows for key, rows in several.items() if len(key) <= 2}
    # Slips are rare. Nor does anyone record a column that has one value.
    meant = len(spellings) == 1 or any(rows[-2] >= max(5, rows[-1] / 4) for rows in short.values())
    return sorted(short) if meant else []


def categorical(codes: Indices, words: list[str], spellings: Spellings, cased: Collection[str]) -> pd.Categorical:
    """Each level that is not `cased` takes its commonest spelling. Levels are sorted."""
    level_of: dict[str, str] = {}
    for key, counts in spellings.items():
        usual = min(counts, key=lambda word: (-counts[word], word))
        level_of |= {word: word if key in cased else usual for word in counts}
    levels = sorted(set(level_of.values()))
    place = {level: number for number, level in enumerate(levels)}
    return pd.Categorical.from_codes(np.array([place[level_of[word]] for word in words] + [-1])[codes], levels)


def na_is_a_place(levels: Collection[str]) -> bool:
    """Whether NA, beside these levels, is North America or Namibia."""
    others = set(levels)
    countries = all(re.fullmatch("[A-Z]{2}", level) for level in others) and len(others & _COUNTRIES) >= 2
    return countries or 2 * len(others & _REGIONS) > len(others)


def in_order(values: pd.Categorical, levels: Sequence[object], place: Callable[[int], str]) -> pd.Categorical:
    names = order_names(levels)
    codes = match_levels(values, names)
    if (codes == -2).any():
        row = int((codes == -2).argmax())
        raise DataError(f"{values[row]!r} in {place(row)} is not in the given order. {suggest(values[row], names)}")
    present, firsts = np.unique(codes, return_index=True)
    own = dict(zip(present.tolist(), values[firsts], strict=True))  # the data's spelling, where it has the level
    return pd.Categorical.from_codes(codes, [spelled(own.get(k, name)) for k, name in enumerate(names)], ordered=True)


def order_names(levels: Sequence[object]) -> list[str]:
    is_list = hasattr(levels, "__iter__") and not isinstance(levels, str)
    names = [tidy(spelled(level)) for level in levels] if is_list else []
    if not names or len(set(names)) < len(names):
        raise ParameterError(f"An order must list each level once, lowest first, not {levels!r}.")
    return names


def level_names(values: pd.Categorical) -> list[str]:
    return [tidy(spelled(level)) for level in values.categories.tolist()]


def level_places(known: Sequence[str]) -> dict[str, int]:
    """The place of each known level, under its own spelling and under each key that no other level shares."""
    sharing: dict[str, set[int]] = defaultdict(set)
    for place, level in enumerate(known):
        sharing[level_key(level)].add(place)
        if re.fullmatch(r"-?\d+\.\d*[1-9]0+", level):  # a program that took 1.10 for a number wrote 1.1
            sharing[level.rstrip("0")].add(place)
    loose = {key: min(places) for key, places in sharing.items() if len(places) == 1}
    return loose | {level: place for place, level in enumerate(known)}


def match_levels(values: pd.Categorical, known: Sequence[str]) -> Indices:
    """Each value's place among the `known` levels; −1 for a gap and −2 for an unseen level."""
    names, places = level_names(values), {level: place for place, level in enumerate(known)}
    if not places.keys() >= set(names):
        places = level_places(known)
    found = [places[name] if name in places else places.get(level_key(name), -2) for name in names]
    return np.array([*found, -1])[values.codes]


def numbers_as_levels(values: Array) -> pd.Categorical:
    codes, levels = pd.factorize(values, sort=True)
    return pd.Categorical.from_codes(codes, levels)
